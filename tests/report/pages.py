"""Reads a page back as a browser would, to see what is text and what is markup."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self.text += data

    def get_attributes(self, tag, attribute):
        return [attrs.get(attribute) for name, attrs in self.tags if name == tag]

    def get_figure_labels(self):
        """The pieces of text in each embedded figure."""
        images = (
            base64.b64decode(src.partition(",")[2]) for src in self.get_attributes("img", "src")
        )
        return [[t.text for t in ElementTree.fromstring(i).iterfind(".//{*}text")] for i in images]


def read_tables(result):
    """The text of a comparison's two main tables, by row name."""
    grids = [section.blocks[0].build_grid()[1] for section in result.page().sections[:2]]
    return {row[0].text: [cell.text for cell in row[1:]] for grid in grids for row in grid}


def find_line(axes, label):
    return next(line for line in axes.lines if line.get_label() == label)
