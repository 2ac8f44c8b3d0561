"""Quick checks of the manual and of the notebooks as they are committed."""

import json
import re
import runpy
import tomllib
from urllib.parse import unquote, urlsplit

import pytest

import bnn_vs_gp as bg
from docs import manual


def list_cells(path, kind):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    return [cell for cell in notebook["cells"] if cell["cell_type"] == kind]


def read_source(path, kind="markdown"):
    if path.suffix == ".md":
        return path.read_text(encoding="utf-8")
    return "\n\n".join("".join(cell["source"]) for cell in list_cells(path, kind))


def generate_links(page):
    for token in manual.parse_markdown(read_source(page)):
        for child in token.children or []:
            if target := child.attrs.get("href") or child.attrs.get("src"):
                yield urlsplit(unquote(target))


def list_anchors(page):
    """The anchors that code hosts make from headings."""
    tokens = manual.parse_markdown(read_source(page))
    titles = [tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_relative_links_resolve():
    broken_links = []
    for page in [*manual.PAGES, *manual.NOTEBOOKS, manual.ROOT / "examples/README.md"]:
        for link in (link for link in generate_links(page) if not link.scheme):
            target = page.parent / link.path if link.path else page
            if not target.exists() or (link.fragment and link.fragment not in list_anchors(target)):
                broken_links.append(f"{page.name}: {link.geturl()}")
    assert not broken_links, "\n".join(broken_links)


def test_no_example_escapes_the_check_under_another_language():
    known_languages = {"python", "toml", "text", "json", "math", "mermaid", *manual.SHELLS}
    unknown = [
        f"{page.name}:{block.line}"
        for page in manual.PAGES
        for block in manual.list_blocks(read_source(page))
        if block.language not in known_languages
        or (block.language == "text" and re.search(r"^(bnn-vs-gp|python3?) ", block.code, re.M))
    ]
    assert not unknown


def test_the_manuals_suite_file_has_the_jobs_that_it_says(monkeypatch):
    monkeypatch.chdir(manual.ROOT / "examples")
    text = read_source(manual.ROOT / "docs/suites.md")
    suite = next(block.code for block in manual.list_blocks(text) if block.language == "toml")
    assert f"= {len(bg.suite_jobs(tomllib.loads(suite)))} jobs" in text


def test_the_api_reference_is_current():
    generated = runpy.run_path(str(manual.ROOT / "docs/make_api.py"))["build_reference"]()
    assert sorted(re.findall(r"^### (\w+)$", generated, re.M)) == sorted(bg.__all__)
    is_current = generated == read_source(manual.ROOT / "docs/api.md")
    assert is_current, "run python docs/make_api.py"


@pytest.mark.parametrize("path", manual.NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_uses_public_names_only(path):
    code = read_source(path, "code")
    assert re.findall(r".*bnn_vs_gp.*", code) == ["import bnn_vs_gp as bg"]
    assert set(re.findall(r"\bbg\.(\w+)", code + read_source(path))) <= set(bg.__all__)


@pytest.mark.parametrize("path", manual.NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_can_be_read_without_running_it(path):
    code = list_cells(path, "code")
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell["outputs"]]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not any(o["output_type"] == "error" or o.get("name") == "stderr" for o in outputs)
