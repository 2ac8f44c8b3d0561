"""A difference between network and GP, drawn against width."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn_vs_gp.formatting import format_number
from bnn_vs_gp.report import style
from bnn_vs_gp.report.layout import create_figure

if TYPE_CHECKING:
    from jaxtyping import Float
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bnn_vs_gp.metrics.critical_width import Law
    from bnn_vs_gp.results.widths import WidthStudyResult

DIFFERENCES = {
    "gap": "Gap",
    "log_evidence_difference": "Log evidence difference",
    "log_predictive_difference": "Log predictive difference",
}
UNITS = dict(zip(DIFFERENCES, ("GP standard deviations", "nats", "nats a test row"), strict=True))


def has_converged(row: Mapping[str, Any], name: str) -> bool:
    """Return whether the column ``name`` of a comparison's row has converged. The GP's is exact."""
    # ``converged`` also requires a closed bracket, which only the evidence needs.
    return name.startswith("gp_") or row["converged" if "evidence" in name else "chains_converged"]


def format_law(coefficient: str, law: Law) -> str:
    """Return a fitted law as text, as in ``14 / (width + 8)``."""
    denominator = f"(width + {format_number(law.bend, 2)})" if law.bend else "width"
    return f"{coefficient} / {denominator}"


def draw_difference(result: WidthStudyResult, name: str, page_names: Sequence[str]) -> Figure:
    """Draw the difference ``name``, one of ``page_names``, with its law and the critical width."""
    rows, critical, options = result.rows, result.critical, result.options
    is_half_width = name != "gap" and len(page_names) == len(DIFFERENCES)
    figure, axes = create_figure(width=style.HALF if is_half_width else style.FULL, height=2.8)
    marked_widths = [*rows, critical.width or min(rows)]
    left, right = min(marked_widths) / 1.4, max(marked_widths) * 1.4

    widths = np.array(list(rows))
    values, errors = (
        np.array([row[column] for row in rows.values()]) for column in (name, name + "_se")
    )
    is_converged = np.array([has_converged(row, name) for row in rows.values()])
    for mask, face in ((is_converged, style.NETWORK), (~is_converged, "white")):
        points = widths[mask], values[mask], 2 * errors[mask]
        label = "Not converged" if face == "white" and mask.any() else ""
        axes.errorbar(*points, fmt="o", color=style.NETWORK, mfc=face, zorder=3, label=label)
    if law := result.laws.get(name):
        grid = np.geomspace(law.start, right)
        label = format_law(format_number(law.coefficient, 3), law)
        fitted = law.coefficient / (grid + law.bend)
        axes.plot(grid, fitted, color=style.INK, linewidth=0.8, label=label)

    if name == "gap":
        _format_gap_axis(axes, values[np.isfinite(values)], options.gap_tolerance)
    else:
        axes.axhline(0, color=style.GP, linestyle="--", label="GP")
    if name == "log_evidence_difference":
        tolerance = options.evidence_tolerance
        axes.axhspan(-tolerance, tolerance, color=style.FAINT, zorder=0, label="Tolerance")
    if critical.width and name != "log_predictive_difference":
        label = "Critical width" if name == "gap" else ""
        high = critical.high if math.isfinite(critical.high) else right
        axes.axvspan(critical.low, high, color=style.MUTED, alpha=0.2, linewidth=0)
        axes.axvline(critical.width, color=style.MUTED, linewidth=0.8, label=label)

    axes.set_title(DIFFERENCES[name])
    axes.set(xscale="log", xlim=(left, right), xlabel="Width", ylabel=UNITS[name])
    # The tried widths are the ticks if they span the axis and their labels do not overlap.
    min_spacing = np.diff(np.log(widths)).min(initial=np.inf) / np.log(right / left)
    if min_spacing > (0.13 if is_half_width else 0.05) and not critical.extrapolated:
        axes.set_xticks(widths)
        axes.minorticks_off()
    elif right / left < (100 if is_half_width else 3000):
        axes.locator_params(axis="x", subs=(1, 2, 5))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter("")
    # Every curve ends near zero, which leaves the right-hand corner across from zero free.
    is_mostly_negative = np.nan_to_num(values).min() < -np.nan_to_num(values).max()
    # The critical width's line can still cross that corner, so the legend is opaque.
    corner = "lower right" if is_mostly_negative else "upper right"
    axes.legend(loc=corner, frameon=True, framealpha=1, edgecolor="none")
    return figure


def _format_gap_axis(axes: Axes, gaps: Float[np.ndarray, " width"], tolerance: float) -> None:
    """Make the axis logarithmic, so that the law is a straight line, but linear near zero."""
    axes.axhline(tolerance, color=style.MUTED, linestyle=":", label="Tolerance")
    axes.set_yscale("symlog", linthresh=tolerance / 10, linscale=0.3)
    bottom = max(gaps.min(initial=tolerance) / 2 - tolerance / 20, 0)
    top = 1.6 * gaps.max(initial=tolerance)
    ticks = [digit * 10.0**power for power in range(-4, 7) for digit in (1, 2, 5)]
    axes.set_yticks([0, *(tick for tick in ticks if tolerance / 10 <= tick <= top)])
    axes.set_ylim(bottom, top)
    axes.yaxis.set_major_formatter("{x:,g}")
