import io
import re
import shutil
import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from report.pages import ParsedPage

from bnn_vs_gp import InputError
from bnn_vs_gp.report import render
from bnn_vs_gp.report.layout import create_figure
from bnn_vs_gp.report.page import Cell, Note, Page, Plot, Section, Table
from bnn_vs_gp.report.style import plain

NAMES = [
    "<script>alert(1)</script>",
    "$x^{$",
    "=1+1",
    r"\$a\$ $b$",
    "[/bold] :smile:",
    "{{ 7 * 7 }}",
    '"><img src=x>',
    "_hidden",
    "温度 °C",
]


def build_labelled_plot(name="x", points=3):
    def draw_scatter():
        figure, axes = create_figure()
        axes.scatter(*np.random.default_rng(0).normal(size=(2, points)), label=plain(name))
        axes.legend()
        return figure

    return Plot("cloud", f"caption {name}", draw_scatter)


def build_page(*blocks, name="Title"):
    return Page(name, name, "differs", [Section(name, blocks)], badge=name, subtitle=name)


@pytest.mark.parametrize("name", NAMES)
def test_text_stays_text_in_every_medium(name):
    table = Table([{name: Cell(name, hint=name)}], caption=name)
    page = build_page(name, Note(name), table, build_labelled_plot(name), name=name)
    plain_page = build_page(
        "a", Note("a"), Table([{"a": Cell("a", hint="a")}], "a"), build_labelled_plot()
    )

    for renderer, expected_count in [(render.to_html, 13), (render.to_notebook, 10)]:
        parsed = ParsedPage(renderer(page))
        assert parsed.text.count(name) == expected_count
        assert [tag for tag, _ in parsed.tags] == [
            t for t, _ in ParsedPage(renderer(plain_page)).tags
        ]
    assert render.to_text(page, 100).count(name) == 9
    assert name in map(str.strip, ParsedPage(render.to_html(page)).get_figure_labels()[0])


def test_control_characters_reach_neither_a_terminal_nor_a_figure():
    name = "a\x1b[2Jb\x07\x00\x9b"
    page = build_page(name, Table({name: name}), build_labelled_plot(name), name=name)
    assert all(c.isprintable() or c == "\n" for c in render.to_text(page))
    assert "a [2Jb" in map(str.strip, ParsedPage(render.to_html(page)).get_figure_labels()[0])


def test_every_form_of_table_gives_the_same_cells():
    rows = [{"name": "a", "gap": 0.123456}, {"name": "b", "gap": None}]
    forms = [
        Table(rows),
        Table(pd.DataFrame(rows)),
        Table(pd.DataFrame(rows).set_index("name")),
        Table([list(row.values()) for row in rows], header=["name", "gap"]),
    ]
    for table in forms:
        header, cells, numeric = table.build_grid()
        assert (header, numeric) == (["name", "gap"], [False, True])
        assert [[cell.text for cell in row] for row in cells] == [["a", "0.1235"], ["b", "–"]]
    assert "gap" in render.to_text(build_page(Table(pd.DataFrame(rows)[:0]), Table([])))


def test_the_file_fetches_nothing_and_links_only_to_relative_paths():
    table = Table([{"run": 1}] * 3, sortable=True, links=["a b#1/report.html", None, "data:x"])
    html = render.to_html(build_page(table, build_labelled_plot()))
    parsed = ParsedPage(html)
    assert parsed.get_attributes("a", "href") == ["a%20b%231/report.html", "data%3Ax"]
    assert parsed.get_attributes("script", "src") == [None]
    assert parsed.get_attributes("img", "src")[0].startswith("data:image/svg+xml")
    assert not re.search(r"https?:|url\(|@import", html)


@pytest.mark.slow
def test_a_click_sorts_by_value_in_a_browser(tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("needs chromium")
    gaps = {"a": 10.0, "b": None, "c": -np.inf, "d": 9.0, "e": np.nan, "f": 1e-7}
    table = Table([{"run": name, "gap": gap} for name, gap in gaps.items()], sortable=True)
    clicks = """<script>document.title = [1, 1, 0].map((column) => {
      document.querySelectorAll("th button")[column].click();
      return [...document.querySelectorAll("td:first-child")].map((c) => c.innerText).join("");
    })</script>"""
    file = tmp_path / "page.html"
    file.write_text(render.to_html(build_page(table)) + clicks, encoding="utf-8")
    flags = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync "
    flags += "--disable-background-networking --disable-component-update --dump-dom"
    command = [browser, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", file.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "<title>cfdabe,adfcbe,abcdef</title>" in dom


def test_a_summary_draws_nothing_and_leaves_out_detail():
    plot = Plot("never", "", lambda: pytest.fail("drawn"))
    long_table = Table([{"n": f"row{n}."} for n in range(100)])
    section = Section("Shown", [plot, long_table, Table({"aside": 1}, detail=True)])
    page = Page("Title", "Finding", sections=[section, Section("Hidden", ["x"], detail=True)])
    for text in (render.to_text(page), ParsedPage(render.to_notebook(page)).text):
        assert all(part in text for part in ("Finding", "row59.", "and 40 more rows"))
        assert not any(part in text for part in ("row60.", "Hidden", "aside"))


def test_a_narrow_terminal_wraps_and_loses_nothing():
    page = build_page("word " * 30, Table([{"name": "x" * 90, "gap": 0.25}]))
    text = render.to_text(page, 40)
    assert max(map(len, text.splitlines())) <= 40
    assert (text.count("word"), text.count("x"), text.count("0.25")) == (30, 90, 1)


def test_no_terminal_width_cuts_a_number():
    figure = Cell("-7,777.777 ± 0.777", value=1)
    header = ["data", "Log evidence difference", "gap", "Predictive difference", "Number of runs"]
    page = build_page(
        Table([["a table with a long name", figure, figure, figure, 7]], header=header)
    )
    for width in range(40, 130, 3):
        text = render.to_text(page, width)
        assert text.count("7") == 31
        assert width < 85 or text.count(figure.text) == 3


@pytest.mark.integration
def test_a_summary_imports_no_heavy_library():
    code = """
import sys
from bnn_vs_gp.report import comparison
from bnn_vs_gp.report import page
from bnn_vs_gp.report import render
render.to_text(page.Page("a", "b")), render.to_notebook(page.Page("a", "b"))
print({"matplotlib", "jax", "pandas", "scipy", "arviz_plots"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_figures_by_name():
    page = build_page(build_labelled_plot())
    assert list(render.draw_figures(page)) == ["cloud"]
    assert render.draw_figure(page)._repr_png_()[0].startswith(b"\x89PNG")
    with pytest.raises(InputError, match="The figures are: cloud"):
        render.draw_figure(page, "clod")


def test_figure_files_are_small_and_have_fonts_that_journals_accept(tmp_path):
    pdf, png = render.save_figures(build_page(build_labelled_plot(points=30_000)), tmp_path / "new")
    assert png.read_bytes().startswith(b"\x89PNG")
    assert b"/Type3" not in pdf.read_bytes()
    assert b"/Subtype /Image" in pdf.read_bytes()
    assert pdf.stat().st_size < 300_000


def test_a_figure_that_fails_while_it_is_saved_leaves_the_other_files(tmp_path):
    def draw_invalid_label():
        figure, axes = create_figure()
        axes.set_xlabel("$x^{$")
        return figure

    page = build_page(Plot("invalid", "", draw_invalid_label), build_labelled_plot())
    with pytest.warns(UserWarning, match="'invalid' could not be drawn. ValueError"):
        paths = render.save_figures(page, tmp_path)
    assert paths == sorted(tmp_path.iterdir()) == [tmp_path / "cloud.pdf", tmp_path / "cloud.png"]


def test_the_users_settings_neither_change_nor_change_the_figures():
    def render_outputs():
        # The canvas is what Jupyter's inline backend calls, in place of savefig.
        render.draw_figure(page).canvas.print_figure(buffer := io.BytesIO(), format="raw", dpi=50)
        return render.to_html(page), buffer.getvalue()

    page = build_page(build_labelled_plot())
    expected = render_outputs()
    user_settings = {"font.size": 30, "xtick.labelsize": 20, "text.usetex": True, "axes.grid": True}
    with mpl.rc_context(user_settings):
        before = dict(mpl.rcParams)
        assert render_outputs() == expected
        assert dict(mpl.rcParams) == before
