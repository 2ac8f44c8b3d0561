"""Single panels that several pages share. Each draws a bounded number of points."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn_vs_gp.report.style import INK, MUTED, NETWORK_STYLE, SeriesStyle

if TYPE_CHECKING:
    from jaxtyping import Float
    from matplotlib.axes import Axes
    from matplotlib.colorizer import ColorizingArtist
    from matplotlib.figure import Figure

MAX_POINTS = 3000
# With fewer distinct inputs than this, a line between them would suggest a shape that is not known.
MIN_CURVE_POINTS = 8
# Inches that a legend takes for a row, for an entry's handle, and for an average character.
LEGEND_ROW_HEIGHT, LEGEND_HANDLE_WIDTH, LEGEND_CHARACTER_WIDTH = 0.18, 0.38, 0.072


def select_even_indices(length: int, max_count: int = MAX_POINTS) -> np.ndarray:
    """At most ``max_count`` evenly spaced indices below ``length``, with the first and the last."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(int)


def select_random_indices(length: int, max_count: int = MAX_POINTS) -> np.ndarray:
    """Up to ``max_count`` indices below ``length``: random, as a stride would stripe a grid."""
    return np.sort(np.random.default_rng(0).choice(length, min(length, max_count), replace=False))


def compute_extent(values: np.ndarray) -> tuple[float, float]:
    """The least and the greatest finite value. A broken run may have none, and gets zeros."""
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def tabulate_normal_density() -> tuple[np.ndarray, np.ndarray]:
    """Return a grid from -3.5 to 3.5, and the standard normal density on it."""
    z = np.linspace(-3.5, 3.5, 141)
    return z, np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi)


def draw_points(
    axes: Axes,
    x: Float[np.ndarray, " point"],
    y: Float[np.ndarray, " point"],
    color: str = INK,
    **line_options: Any,
) -> None:
    """Scatter ``y`` against ``x``, smaller and fainter as the points grow in number."""
    indices = select_random_indices(len(x))
    if len(indices) < len(x):
        # A sample would miss the outliers, which are what a reader looks for.
        extremes = [np.argpartition(v, [20, -20])[np.r_[-20:20]] for v in (x, y, y - x)]
        indices = np.union1d(indices, extremes)
    size, alpha = (4.0, 0.85) if len(x) <= 30 else (3.0, 0.6) if len(x) <= 500 else (2.0, 0.35)
    options = {"marker": "o", "markersize": size, "alpha": alpha, "mew": 0, **line_options}
    axes.plot(x[indices], y[indices], linestyle="", color=color, rasterized=len(x) > 500, **options)


def draw_band(
    axes: Axes,
    x: Float[np.ndarray, " point"],
    mean: Float[np.ndarray, " point"],
    sd: Float[np.ndarray, " point"],
    style: SeriesStyle,
    interval: Float[np.ndarray, "2 point"] | None = None,
) -> None:
    """Draw ``mean`` along ``x``, in any order, in a band of two ``sd`` or else ``interval``."""
    low, high = (mean - 2 * sd, mean + 2 * sd) if interval is None else interval
    order = np.argsort(x)[select_even_indices(len(x), 500)]
    x, mean, low, high = x[order], mean[order], low[order], high[order]
    if len(np.unique(x)) >= MIN_CURVE_POINTS:
        axes.fill_between(x, low, high, color=style.color, alpha=0.15, linewidth=0)
        # Where bands coincide their tints blend, so each also gets an outline.
        axes.plot(x, np.c_[low, high], color=style.color, ls=style.linestyle, linewidth=0.5)
        axes.plot(x, mean, **style.line_options)
    elif style == NETWORK_STYLE:
        # The network's bar is broad and pale, so that the others show on top of it.
        axes.vlines(x, low, high, color=style.color, linewidth=6, alpha=0.3)
        axes.plot(x, mean, "_", markersize=10, mew=2, color=style.color, label=style.label)
    else:
        axes.vlines(x, low, high, color=style.color, linewidth=1)
        axes.plot(x, mean, style.marker, color=style.color, label=style.label)


def is_grid(x: Float[np.ndarray, "point 2"]) -> bool:
    """Whether the rows of ``x`` fill a grid that is large enough to draw as an image."""
    column_count, row_count = (len(np.unique(coordinates)) for coordinates in x.T)
    return min(column_count, row_count) >= 4 and column_count * row_count == len(x)


def draw_surface(
    axes: Axes,
    x: Float[np.ndarray, "point 2"],
    values: Float[np.ndarray, " point"],
    **color_scale: Any,
) -> ColorizingArtist:
    """Map ``values`` over ``x``: as an image on a grid, and otherwise as dots.

    ``color_scale`` holds ``cmap``, ``vmin`` and ``vmax``. Returns the mappable for a colour bar.
    """
    if is_grid(x):
        (xs, column), (ys, row) = (np.unique(side, return_inverse=True) for side in x.T)
        grid = np.full((len(ys), len(xs)), np.nan)
        grid[row, column] = values
        rows, columns = select_even_indices(len(ys), 200), select_even_indices(len(xs), 200)
        cells = grid[np.ix_(rows, columns)]
        mesh = axes.pcolormesh(xs[columns], ys[rows], cells, rasterized=True, **color_scale)
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        return mesh
    indices = select_random_indices(len(x))
    size, edge_width = np.clip(4000 / len(indices), 5, 32), 0.3 * (len(indices) <= 500)
    xs, ys = x[indices].T
    return axes.scatter(
        xs, ys, size, values[indices], edgecolors=MUTED, lw=edge_width, **color_scale
    )


def draw_identity_line(axes: Axes) -> None:
    """Give both axes the limits that hold all the data, and draw the line y = x."""
    ends = (*axes.get_xlim(), *axes.get_ylim())
    limits = (min(ends), max(ends))
    axes.plot(limits, limits, color=MUTED, linewidth=0.7, zorder=1)
    axes.set(xlim=limits, ylim=limits)


def add_legend_above(axes: Axes, *, spans_figure: bool = False) -> None:
    """Put the legend in the title's position. The figure grows if it needs several rows.

    With ``spans_figure``, it goes above the title, and may extend over the panels to the left.
    """
    figure, box = axes.get_figure(root=True), axes.get_position()
    assert figure is not None
    figure_width, figure_height = figure.get_size_inches()
    # A panel's legend may overhang its y axis's labels.
    max_width = box.x1 * figure_width if spans_figure else box.width * figure_width + 0.6
    labels = axes.get_legend_handles_labels()[1]
    widths = [LEGEND_HANDLE_WIDTH + LEGEND_CHARACTER_WIDTH * len(label) for label in labels]
    column_count = len(labels) if sum(widths) <= max_width else int(max_width // max(widths))
    column_count = max(column_count, 1)
    offset = 0.22 / (box.height * figure_height) if spans_figure else 0.01
    spacing = {"borderaxespad": 0, "columnspacing": 1.2, "handlelength": 1.7, "handletextpad": 0.5}
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1 + offset), ncols=column_count, **spacing)
    extra_row_count = math.ceil(len(labels) / column_count) - 1 + spans_figure
    if extra_row_count > 0:
        _extend_top_margin(figure, extra_row_count * LEGEND_ROW_HEIGHT)


def _extend_top_margin(figure: Figure, inches: float) -> None:
    """Make ``figure`` taller, with its panels' sizes and positions unchanged."""
    height, margins = figure.get_figheight(), figure.subplotpars
    scale = height / (height + inches)
    figure.set_figheight(height + inches)
    figure.subplots_adjust(bottom=margins.bottom * scale, top=margins.top * scale)
