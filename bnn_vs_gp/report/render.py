"""A page as an HTML file, as terminal text, in a notebook, and as figure files."""

from __future__ import annotations

import base64
import functools
import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp import report
from bnn_vs_gp.formatting import make_printable
from bnn_vs_gp.lazy import jinja2
from bnn_vs_gp.report.page import MAX_BRIEF_ROWS, Page, Plot
from bnn_vs_gp.report.style import HALF
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# More marks than this are stored as an image, which bounds the size of a vector file.
MAX_VECTOR_MARKS = 1000


def to_html(page: Page) -> str:
    """Return one self-contained HTML document, with its figures. It fetches nothing."""
    return render_html(page)[0]


def render_html(page: Page) -> tuple[str, dict[str, str]]:
    """Return the HTML document, and the error of each figure that it names as failed."""
    images, errors = _render_plots(page, _render_image)
    template = _load_templates().get_template("page.html")
    return template.render(page=page, images=images, errors=errors), errors


def to_notebook(page: Page) -> str:
    """An HTML fragment for Jupyter: the headline and the main tables, without figures."""
    template = _load_templates().get_template("notebook.html")
    return template.render(page=page, max_rows=MAX_BRIEF_ROWS)


def to_text(page: Page, width: int | None = None) -> str:
    """The headline and the main tables as plain text, ``width`` columns wide at most."""
    return report.terminal.format_page(page, width)


def draw_figure(page: Page, name: str | None = None) -> Figure:
    """Draw the figure called ``name``, or the page's first."""
    plots = page.plots
    if not plots:
        raise InputError("This result has no figures.")
    if name is not None and name not in plots:
        raise InputError(f"There is no figure {name!r}. The figures are: {', '.join(plots)}.")
    return _draw_plot(plots[name or next(iter(plots))])


def draw_figures(page: Page) -> dict[str, Figure]:
    """Draw every figure, by name. One that fails is left out, with a warning."""
    return _render_plots(page, _draw_plot)[0]


def save_figures(page: Page, output_directory: str | Path) -> list[Path]:
    """Write every figure into ``output_directory`` as PDF and as PNG, and return the paths.

    A figure that fails is left out, with a warning.
    """
    Path(output_directory).mkdir(parents=True, exist_ok=True)
    paths = []
    for files in _render_plots(page, _render_files)[0].values():
        for name, content in files.items():
            paths.append(Path(output_directory, name))
            paths[-1].write_bytes(content)
    return paths


def _render_plots[T](
    page: Page, render: Callable[[Plot], T]
) -> tuple[dict[str, T], dict[str, str]]:
    """Render each plot. Return the outputs and, for those that failed, the errors, by name."""
    outputs, errors = {}, {}
    for name, plot in page.plots.items():
        try:
            outputs[name] = render(plot)
        except Exception as error:  # No fault in a figure may cost the run or the other figures.
            errors[name] = make_printable(
                f"The figure {name!r} could not be drawn. {type(error).__name__}: {error}"
            )
            warnings.warn(errors[name], stacklevel=3)
    return outputs, errors


def _draw_plot(plot: Plot) -> Figure:
    figure = plot.draw_figure()
    for axes in figure.axes:
        for marks in axes.collections:
            offsets, colors = np.asarray(marks.get_offsets()), np.asarray(marks.get_array())
            if max(len(offsets), colors.size) > MAX_VECTOR_MARKS:
                marks.set_rasterized(True)
    return figure


def _render_files(plot: Plot) -> dict[str, bytes]:
    figure, files = _draw_plot(plot), {}
    for suffix in ("pdf", "png"):
        figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=300)
        files[f"{plot.name}.{suffix}"] = buffer.getvalue()
    return files


def _render_image(plot: Plot) -> dict[str, str | int]:
    figure = _draw_plot(plot)
    width, height = figure.get_size_inches()
    svg = report.canvas.to_svg(figure)
    return {
        "source": "data:image/svg+xml;base64," + base64.b64encode(svg).decode(),
        "width": round(120 * width),
        "height": round(120 * height),
        "size": "half" if width <= HALF else "full",
    }


@functools.cache
def _load_templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bnn_vs_gp.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment
