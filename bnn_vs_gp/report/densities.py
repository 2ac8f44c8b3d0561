"""Figures of predictive densities: at every test row, and in full at one of them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.report import panels
from bnn_vs_gp.report.layout import create_figure
from bnn_vs_gp.report.page import Plot
from bnn_vs_gp.report.posteriors import LargestGap, Posteriors, get_output_names
from bnn_vs_gp.report.style import HALF, INK, MARGINS, MUTED, SeriesStyle, plain
from bnn_vs_gp.results.comparison import NETWORK_NAME
from bnn_vs_gp.results.fitted import GP_NAME
from bnn_vs_gp.results.prediction import add_output_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def build_density_plots(posteriors: Posteriors) -> list[Plot]:
    """Return the log densities of the test targets, if there are any, and one marginal."""
    result, gap = posteriors.result, posteriors.find_largest_gap()
    caption = (
        f"The network's draws and the GP's normal density at test row {gap.point} (counting from "
        "0), before noise. Of the rows whose draws were kept, the two differ most at this one."
    )
    if result.methods:
        caption += " Any other posterior is drawn as a normal with its mean and variance."
    marginal = Plot("marginal", caption, partial(_draw_marginal, posteriors, gap))
    if result.stored_data.y_test is None:
        return [marginal]

    subject, pronoun = ("each posterior", "it") if result.methods else ("the network",) * 2
    caption = (
        f"How much more log density {subject} gave each test target than the GP did. Above zero "
        f"{pronoun} did better; targets that surprised the GP lie to the left."
    )
    if result.methods:
        caption += " The dotted lines are the means."
    if len(result.stored_data.x_test) > panels.MAX_POINTS:
        caption += f" Drawn are {panels.MAX_POINTS:,} rows at random, and the extremes."
    return [Plot("log-densities", caption, partial(_draw_log_densities, posteriors)), marginal]


def _draw_log_densities(posteriors: Posteriors) -> Figure:
    figure, axes = create_figure(width=HALF, margins=MARGINS)
    result = posteriors.result
    log_densities = {
        name: prediction.log_predictive[result.stored_data.is_scored]
        for name, prediction in result.predictions.items()
        if prediction.log_predictive is not None
    }
    gp = log_densities.pop(GP_NAME)
    axes.axhline(0, color=MUTED, linewidth=0.6)
    for name, values in log_densities.items():
        style = posteriors.series[name].style
        label = style.label if result.methods else "Test rows"
        panels.draw_points(axes, gp, values - gp, style.color, marker=style.marker, label=label)
        color, mean_label = (style.color, None) if result.methods else (INK, "Their mean")
        axes.axhline(np.mean(values - gp), color=color, lw=1, linestyle=":", label=mean_label)
    axes.set_xlabel("GP's log predictive density")
    axes.set_ylabel(f"{posteriors.compared_label} − GP (nats)")
    axes.locator_params(nbins=5)
    panels.add_legend_above(axes)
    return figure


def _draw_marginal(posteriors: Posteriors, gap: LargestGap) -> Figure:
    figure, axes = create_figure(width=HALF, margins=MARGINS)
    result, index = posteriors.result, (gap.point, gap.output)
    gp_mean = add_output_axis(result.predictions[GP_NAME].mean)[index]
    for name, prediction in result.predictions.items():
        style = posteriors.series[name].style
        mean, sd = (add_output_axis(values)[index] for values in (prediction.mean, prediction.sd))
        if name == NETWORK_NAME:
            draws = gap.draws[np.isfinite(gap.draws)]
            _draw_histogram(axes, draws if draws.size else np.array([gp_mean]), style)
        elif sd > 0:
            z, density = panels.tabulate_normal_density()
            axes.plot(mean + sd * z, density / sd, **style.line_options)
        else:
            axes.axvline(mean, **style.line_options)
    output_name = plain(get_output_names(result)[gap.output], 28)
    axes.set(xlabel=output_name, ylabel="Posterior density", ylim=(0, None))
    axes.locator_params(nbins=5)
    panels.add_legend_above(axes)
    return figure


def _draw_histogram(axes: Axes, draws: np.ndarray, style: SeriesStyle) -> None:
    # Heavy tails would squeeze the body into one bin, so the outermost draws fall off the axis.
    minimum, lower, upper, maximum = np.quantile(draws, [0, 0.16, 0.84, 1])
    margin = 2.5 * (upper - lower)
    low, high = max(minimum, lower - margin), min(maximum, upper + margin)
    if high - low > 1e-9 * abs(high):
        edges = np.linspace(low, high, int(np.clip(np.sqrt(draws.size) / 1.5, 4, 40)) + 1)
        density = np.histogram(draws, edges)[0] / (draws.size * np.diff(edges))
        axes.stairs(density, edges, fill=True, color=style.color, alpha=0.45, label=style.label)
    else:
        axes.axvline(low, **style.line_options)
