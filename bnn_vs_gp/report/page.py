"""What a report says, apart from how it is shown. Every kind of result builds one ``Page``.

All strings are plain text: each renderer escapes them for its own medium.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

from bnn_vs_gp import report
from bnn_vs_gp.formatting import format_value
from bnn_vs_gp.report import convergence
from bnn_vs_gp.report.style import WARNING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Tone = Literal["neutral", "gp-like", "differs", "undecided", "failed"]
# A terminal or a notebook shows no more of a table than this.
MAX_BRIEF_ROWS = 60


@dataclass(frozen=True)
class Cell:
    """A table cell that is more than its text.

    Attributes:
        text: What is shown.
        value: The number to sort by. A column of such cells is aligned as numbers.
        link: The relative path of a file to link to.
        tone: Shows the text as a coloured badge.
        hint: A line of explanation under it, in the HTML file alone.
    """

    text: str
    value: float | None = None
    link: str | None = None
    tone: Tone | None = None
    hint: str = ""

    @classmethod
    def from_value(cls, content: object) -> "Cell":
        """The cell for any value."""
        if isinstance(content, Cell):
            return content
        if isinstance(content, Real) and not isinstance(content, bool):
            return cls(format_value(content), float(content))
        return cls(format_value(content))


@dataclass(frozen=True)
class Table:
    """A table of text, numbers and ``Cell`` values.

    Attributes:
        rows: A DataFrame, whose index is shown if it is named; a list of dicts, one for each row;
            a list of lists, with ``header``; or one dict, shown as names beside values.
        caption: A sentence under the table, which a terminal leaves out.
        header: The column names for a list of lists.
        sortable: Whether a click on a column's name sorts by it.
        links: For each row, the relative path that its first cell links to, or None.
        detail: Whether it is for the HTML file alone.
    """

    rows: Any
    caption: str = ""
    header: Sequence[str] = ()
    sortable: bool = False
    links: Sequence[str | None] = ()
    detail: bool = False

    def build_grid(self) -> tuple[list[str], list[list[Cell]], list[bool]]:
        """The column names (none for a plain dict), the cells, and which columns are numbers."""
        rows, header = self.rows, list(self.header)
        if hasattr(rows, "itertuples"):
            frame = rows.reset_index() if any(rows.index.names) else rows
            header, rows = list(frame.columns), frame.itertuples(index=False, name=None)
        elif isinstance(rows, Mapping):
            rows = rows.items()
        elif rows and isinstance(rows[0], Mapping):
            header = list(dict.fromkeys(name for row in rows for name in row))
            rows = [[row.get(name) for name in header] for row in rows]
        cells = [[Cell.from_value(content) for content in row] for row in rows]
        for row, link in zip(cells, self.links, strict=False):
            row[0] = replace(row[0], link=link)
        numeric = [
            bool(header) and any(cell.value is not None for cell in column)
            for column in zip(*cells, strict=True)
        ]
        return [str(name) for name in header], cells, numeric or [False] * len(header)

    def get_footnote(self) -> str:
        """Return the explanation of the unconverged mark, or nothing if no cell has one."""
        cells = (cell for row in self.build_grid()[1] for cell in row)
        return convergence.NOTE if any(convergence.has_mark(cell.text) for cell in cells) else ""


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn only when it is asked for.

    Attributes:
        name: Its key in ``figures()`` and the stem of its files, such as ``"predictions"``.
        caption: What it shows, and how to read it.
        draw: Makes the figure, starting from ``layout.create_figure``.
        is_converged: If false, the figure itself says so, and still does once it is exported.
    """

    name: str
    caption: str
    draw: "Callable[[], Figure]"
    is_converged: bool = True

    def draw_figure(self) -> "Figure":
        """Draw it in the package's style."""
        with report.canvas.use_theme():
            figure = self.draw()
            if not self.is_converged:
                figure.text(0.005, 0.01, convergence.LEGEND, color=WARNING, size=7.5, va="bottom")
            return figure


@dataclass(frozen=True)
class Note:
    """A paragraph that the reader must not miss, such as a caveat."""

    text: str


Block = str | Note | Table | Plot


@dataclass(frozen=True)
class Section:
    """A heading and what stands under it.

    Attributes:
        title: The heading.
        blocks: Paragraphs (strings), notes, tables and plots, in order.
        detail: Whether it is for the HTML file alone, and not for a terminal or a notebook.
    """

    title: str
    blocks: Sequence[Block]
    detail: bool = False


@dataclass(frozen=True)
class Page:
    """A whole report.

    Attributes:
        title: What was run, on which data.
        headline: The finding, in a plain sentence or two.
        tone: The headline's colour.
        sections: The body.
        badge: A word or two above the headline, such as the verdict.
        subtitle: A line under the title.
    """

    title: str
    headline: str
    tone: Tone = "neutral"
    sections: Sequence[Section] = ()
    badge: str = ""
    subtitle: str = ""

    @property
    def plots(self) -> dict[str, Plot]:
        """The figures by name, in order, not yet drawn."""
        blocks = (block for section in self.sections for block in section.blocks)
        return {block.name: block for block in blocks if isinstance(block, Plot)}

    def select_brief_sections(self) -> list[Section]:
        """What a terminal or a notebook shows: no figures and no detail."""

        def is_brief(part: Section | Block) -> bool:
            return not isinstance(part, Plot) and not getattr(part, "detail", False)

        sections = (
            Section(section.title, list(filter(is_brief, section.blocks)))
            for section in filter(is_brief, self.sections)
        )
        return [section for section in sections if section.blocks]
