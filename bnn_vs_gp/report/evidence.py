"""The figure of the annealing runs, their bracket, and every posterior's evidence."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.report import panels
from bnn_vs_gp.report.layout import create_figure
from bnn_vs_gp.report.page import Plot
from bnn_vs_gp.report.style import FAINT, GP_STYLE, INK, NETWORK
from bnn_vs_gp.results.comparison import NETWORK_NAME
from bnn_vs_gp.results.fitted import GP_NAME

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from bnn_vs_gp.inference.ais.estimate import Evidence
    from bnn_vs_gp.report.posteriors import Posteriors

CAPTION = (
    "Left: the log weight of each annealing run. Runs from the prior fall short of the log "
    "evidence on average and runs back from the posterior overshoot it, so their two means "
    "bracket it. Right: the estimate, with two standard errors, beside the GP's exact value; "
    "the grey strip is the tolerance."
)


def build_evidence_plots(posteriors: Posteriors) -> list[Plot]:
    """Return the plot of annealed importance sampling, if the network's evidence was computed."""
    result = posteriors.result
    if result.evidence is None:
        return []
    draw = partial(_draw_evidence, posteriors, result.evidence)
    return [Plot("evidence", CAPTION, draw, result.has_converged(NETWORK_NAME, evidence=True))]


def _draw_evidence(posteriors: Posteriors, evidence: Evidence) -> Figure:
    result = posteriors.result
    estimates = {
        name: (prediction.log_evidence, prediction.log_evidence_se)
        for name, prediction in result.predictions.items()
        if prediction.log_evidence is not None
    }
    # From the bottom up: the user's methods, the GP and the network.
    styles = {name: posteriors.series[name].style for name in reversed(estimates)}
    label_width = 0.06 * max(len(style.label) for style in styles.values())
    figure, (run_axes, estimate_axes) = create_figure(
        1,
        2,
        height=max(2.2, 0.8 + 0.2 * len(styles)),
        margins=(0.76, 0.2, 0.48, 0.28),
        gaps=(0.4 + label_width, 0.65),
        width_ratios=[3, 2],
    )
    gp_value, tolerance = estimates[GP_NAME][0], result.assessment.evidence_tolerance
    _draw_annealing_runs(run_axes, evidence, gp_value)

    estimate_axes.use_sticky_edges = False
    estimate_axes.axvspan(gp_value - tolerance, gp_value + tolerance, color=FAINT, linewidth=0)
    estimate_axes.axvline(gp_value, **GP_STYLE.line_options)
    for index, (name, style) in enumerate(styles.items()):
        value, se = estimates[name]
        error = 2 * se if se is not None and np.isfinite(se) else None
        estimate_axes.errorbar(
            value, index, xerr=error, fmt=style.marker, color=style.color, capsize=3
        )
    estimate_axes.set(xlabel="Log evidence (nats)", ylim=(-0.6, len(styles) - 0.4), xmargin=0.1)
    estimate_axes.set_yticks(range(len(styles)), [style.label for style in styles.values()])
    for axes in (run_axes, estimate_axes):
        axes.locator_params(axis="x", nbins=4)
    return figure


def _draw_annealing_runs(axes: Axes, evidence: Evidence, gp_value: float) -> None:
    directions = [(1, evidence.log_weights, ">"), (0, evidence.reverse_log_weights, "<")]
    for height, log_weights, marker in directions:
        jitter = np.linspace(-0.25, 0.25, len(log_weights))
        panels.draw_points(axes, log_weights, height + jitter, INK, marker=marker)
    if np.isfinite([evidence.lower, evidence.upper]).all():
        label = f"Bracket ({'closed' if evidence.closed else 'open'})"
        axes.axvspan(evidence.lower, evidence.upper, color=NETWORK, alpha=0.15, lw=0, label=label)
    axes.axvline(evidence.log_evidence, color=NETWORK, label="Estimate")
    # A distant GP would squeeze the runs into a line, and the other panel shows it anyway.
    if axes.get_xlim()[0] < gp_value < axes.get_xlim()[1]:
        axes.axvline(gp_value, **GP_STYLE.line_options)
    axes.set(xlabel="Log weight (nats)", ylim=(-0.6, 1.6))
    axes.set_yticks([0, 1], ["Reverse", "Forward"])
    panels.add_legend_above(axes)
