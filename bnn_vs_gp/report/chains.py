"""Trace and rank plots, of the log likelihood and of one prediction."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.lazy import arviz_stats
from bnn_vs_gp.report import panels
from bnn_vs_gp.report.layout import create_figure
from bnn_vs_gp.report.page import Plot
from bnn_vs_gp.report.posteriors import Posteriors
from bnn_vs_gp.report.style import FAINT, MARGINS

if TYPE_CHECKING:
    from jaxtyping import Bool, Float
    from matplotlib.figure import Figure

MAX_TRACE_CHAINS = 8
MAX_TRACE_DRAWS = 400
MAX_RANK_CHAINS = 8
MIN_RANK_DRAWS = 8
RANK_GRID_SIZE = 100
# The 99% quantile of Kolmogorov's distribution, that of a Brownian bridge's largest deviation.
KOLMOGOROV_QUANTILE = 1.628


def build_chain_plots(posteriors: Posteriors) -> list[Plot]:
    """Return the trace plot and, given several chains and enough draws, the rank plot."""
    point, _, draws = posteriors.find_largest_gap()
    chain_count, draw_count = draws.shape
    stats, has_heavy_tails = posteriors.result.sample_stats, posteriors.has_quantiles
    series = {"Log likelihood": stats.total_log_likelihood, f"Test row {point}": draws}
    caption = (
        "Each colour is a chain, thinned for drawing. Chains that have mixed overlap and do not "
        "drift. Black ticks, if any, mark divergences."
    )
    if chain_count > MAX_TRACE_CHAINS:
        caption += f" Shown are {MAX_TRACE_CHAINS} of the {chain_count} chains."
    if has_heavy_tails:
        caption += " The prediction's heavy tails run off its panel."
    draw_traces = partial(_draw_traces, series, stats.diverging, has_heavy_tails)
    plots = [Plot("trace", caption, draw_traces)]
    if chain_count > 1 and draw_count >= MIN_RANK_DRAWS:
        caption = (
            "How far each chain's ranks among all draws deviate from uniform. A chain that has "
            "mixed stays inside the grey band, with a probability of about 99%; a chain that is "
            "stuck apart, or has another spread, leaves it."
        )
        if chain_count > MAX_RANK_CHAINS:
            caption += f" Shown are the {MAX_RANK_CHAINS} of {chain_count} that deviate most."
        plots.append(Plot("rank", caption, partial(_draw_ranks, series)))
    return plots


def _draw_traces(
    series: dict[str, Float[np.ndarray, "chain draw"]],
    diverging: Bool[np.ndarray, "chain draw"],
    has_heavy_tails: bool,
) -> Figure:
    figure, all_axes = create_figure(1, len(series), height=2.0, margins=MARGINS)
    # From every draw, since thinning would drop most of them.
    divergent = np.flatnonzero(diverging.any(0))
    divergent = divergent[panels.select_even_indices(len(divergent), 200)]
    for axes, (name, draws) in zip(all_axes, series.items(), strict=True):
        indices = panels.select_even_indices(draws.shape[1], MAX_TRACE_DRAWS)
        axes.plot(indices, draws[:MAX_TRACE_CHAINS, indices].T, linewidth=0.5, alpha=0.75)
        transform = axes.get_xaxis_transform()
        axes.plot(divergent, np.full(len(divergent), 0.02), "k|", transform=transform)
        axes.set(xlabel="Draw", ylabel=name, xmargin=0)
        axes.locator_params(nbins=4)
    if has_heavy_tails:
        low, high = panels.compute_extent(np.quantile(draws, [0.02, 0.98]))
        axes.set_ylim(axes.yaxis.get_major_locator().nonsingular(low, high))
    return figure


def _draw_ranks(series: dict[str, Float[np.ndarray, "chain draw"]]) -> Figure:
    """Draw the ECDF difference plot of Säilynoja et al. (2022), from every draw."""
    figure, all_axes = create_figure(1, len(series), height=2.0, margins=MARGINS)
    for axes, (name, draws) in zip(all_axes, series.items(), strict=True):
        ranks, deviations = _compute_rank_deviations(draws)
        largest = np.sort(np.argsort(-np.abs(deviations).max(1))[:MAX_RANK_CHAINS])
        half_width = _compute_band_half_width(draws)
        axes.use_sticky_edges = False
        axes.axhspan(-half_width, half_width, color=FAINT, linewidth=0)
        axes.plot(ranks, deviations[largest].T, linewidth=0.9)
        axes.set(xlabel="Fractional rank", ylabel="ECDF − uniform", title=name, xlim=(0, 1))
        axes.locator_params(nbins=4)
    return figure


def _compute_rank_deviations(
    draws: Float[np.ndarray, "chain draw"],
) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid of fractional ranks, and each chain's ECDF there minus that of all chains."""
    pooled = np.sort(draws, axis=None)
    thresholds = pooled[panels.select_even_indices(pooled.size, RANK_GRID_SIZE)]
    counts = [np.searchsorted(chain, thresholds, side="right") for chain in np.sort(draws)]
    ecdfs = np.pad(counts, ((0, 0), (1, 0))) / draws.shape[1]
    return ecdfs.mean(0), ecdfs - ecdfs.mean(0)


def _compute_band_half_width(draws: Float[np.ndarray, "chain draw"]) -> float:
    """Return the largest ECDF deviation that is expected of a chain that has mixed.

    The effective sample size is the median chain's own. That of all chains together falls when
    one is stuck, which would widen the band until it hid that chain.
    """
    chain_count, draw_count = draws.shape
    is_varying = np.isfinite(draws).all(1) & (draws != draws[:, :1]).any(1)
    sizes = [arviz_stats.ess(chain[None], method="median") for chain in draws[is_varying]]
    effective_count = np.fmin(np.median(sizes or [draw_count]), draw_count)
    return KOLMOGOROV_QUANTILE * float(np.sqrt((1 - 1 / chain_count) / effective_count))
