"""The figures of a prior study."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.report import style
from bnn_vs_gp.report.layout import create_figure

if TYPE_CHECKING:
    from jaxtyping import Int
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bnn_vs_gp.results.prior import PriorCurve, PriorStudyResult

SCHEDULE_LABELS = {
    "identity": "Widths H, …, H",
    "largest_first": "Widths DH, …, 2H, H",
    "largest_last": "Widths H, 2H, …, DH",
}
MEASURE_LABELS = {"mmd2": "Squared MMD", "kurtosis": "Excess kurtosis", "tail_ratio": "Tail ratio"}
_REFERENCE_STYLE = {"color": style.MUTED, "linestyle": "--", "linewidth": 0.9}


def has_unequal_widths(result: PriorStudyResult) -> bool:
    """Return whether any schedule is not ``identity``, so that schedules need labels."""
    return list(result.curves) != ["identity"]


def draw_mmd(result: PriorStudyResult) -> Figure:
    """Draw the squared MMD against width, with a panel for each schedule: the paper's figure 2."""
    figure, grid = create_figure(1, len(result.curves), height=3.1, sharey=True, squeeze=False)
    upper_ends = []
    for axes, (schedule, curves) in zip(grid[0], result.curves.items(), strict=True):
        for index, curve in enumerate(curves.values()):
            widths, values, errors = curve.widths, curve.values["mmd2"], curve.errors["mmd2"]
            line_style, is_positive = _get_line_style(index, curve), values > 2 * errors
            points = widths[is_positive], values[is_positive], 2 * errors[is_positive]
            axes.errorbar(*points, ms=3, lw=0.4, elinewidth=0.8, **line_style)
            upper_ends.append(values.clip(0) + 2 * errors)
            hollow_style = line_style | {"label": "", "ls": "", "mfc": "white"}
            points_at_zero = widths[~is_positive], upper_ends[-1][~is_positive]
            axes.plot(*points_at_zero, ms=3, mew=0.7, **hollow_style)
            span = np.array([curve.law.first_width, curve.law.last_width])
            fitted = curve.law.scale / span**curve.law.rate
            axes.plot(span, fitted, color=line_style["color"], linewidth=3, alpha=0.35)
        axes.axhline(result.calibration, label="Calibration", **_REFERENCE_STYLE)
        axes.set(yscale="log", title=SCHEDULE_LABELS[schedule] * has_unequal_widths(result))
        _format_width_axis(axes, widths)
    first_axes = grid[0, 0]
    # An interval that nearly reaches zero would stretch the axis over many empty decades.
    if (lowest_end := np.min(upper_ends)) > 0:
        first_axes.set_ylim(bottom=max(first_axes.get_ylim()[0], lowest_end / 5))
    first_axes.set_ylabel("Squared MMD to the GP")
    first_axes.legend()
    return figure


def draw_tails(result: PriorStudyResult, names: Sequence[str]) -> Figure:
    """Draw the measures ``names`` against width, under the first schedule."""
    figure, grid = create_figure(1, len(names), squeeze=False)
    schedule, curves = next(iter(result.curves.items()))
    for axes, name in zip(grid[0], names, strict=True):
        for index, curve in enumerate(curves.values()):
            points = curve.widths, curve.values[name], 2 * curve.errors[name]
            axes.errorbar(*points, ms=3.5, lw=0.8, **_get_line_style(index, curve))
        axes.axhline(int(name == "tail_ratio"), label="GP", **_REFERENCE_STYLE)
        # Linear near the GP's value and logarithmic above, where narrow networks lie.
        axes.set_yscale("symlog", linthresh=1, linscale=0.7)
        axes.autoscale_view()
        low, high = axes.get_ylim()
        steps = (1, 1.2, 1.5, 2, 3, 5) if high < 6 else (1, 3) if high < 1e3 else (1,)
        ticks = [0, 0.5, *(step * 10.0**power for power in range(9) for step in steps)]
        axes.set_yticks([tick for tick in ticks if low <= tick <= high])
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.set_ylabel(MEASURE_LABELS[name])
        _format_width_axis(axes, curve.widths)
    figure.suptitle(SCHEDULE_LABELS[schedule] * has_unequal_widths(result), fontsize=9)
    grid[0, -1].legend()
    return figure


def draw_functions(result: PriorStudyResult) -> Figure:
    """Draw the prior draws of a few widths beside the GP's."""
    positions, networks, gp = result.function_draws
    series = [(f"Width {width:,}", draws, style.NETWORK) for width, draws in networks.items()]
    series.append(("GP", gp, style.GP))
    figure, grid = create_figure(1, len(series), height=2.2, sharex=True, sharey=True)
    for axes, (title, draws, color) in zip(grid, series, strict=True):
        axes.plot(positions, draws.T, color=color, linewidth=0.9, alpha=0.8)
        axes.set(title=title, xlabel="Position")
    grid[0].set_ylabel("Output")
    return figure


def _get_line_style(index: int, curve: PriorCurve) -> dict[str, str]:
    return {
        "color": style.SERIES[index % len(style.SERIES)],
        "marker": style.MARKERS[index % len(style.MARKERS)],
        "label": f"Depth {curve.depth}",
    }


def _format_width_axis(axes: Axes, widths: Int[np.ndarray, " width"]) -> None:
    axes.set(xscale="log", xlabel="Width H")
    if len(widths) <= 6:
        axes.set_xticks(widths)
        axes.tick_params(axis="x", which="minor", bottom=False)
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter("")
