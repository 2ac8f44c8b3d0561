"""The figures of the GP's report."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn_vs_gp.report import panels
from bnn_vs_gp.report.layout import create_figure
from bnn_vs_gp.report.style import (
    DIVERGING,
    FULL,
    GP,
    GP_STYLE,
    HALF,
    INK,
    MUTED,
    SEQUENTIAL,
    plain,
)
from bnn_vs_gp.results.prediction import add_output_axis

if TYPE_CHECKING:
    import pandas as pd
    from jaxtyping import Float
    from matplotlib.figure import Figure
    from numpy.typing import ArrayLike

    from bnn_vs_gp.metrics.scores import UncertaintyBins
    from bnn_vs_gp.results.gp import GPFitResult, PhaseMap

STAR: dict[str, Any] = {"marker": "*", "ms": 11, "color": "white", "mec": INK, "linestyle": ""}
MAX_ANNOTATED_CLASSES = 12


def draw_curve(result: GPFitResult) -> Figure:
    """Draw the posterior along the one input."""
    figure, axes = create_figure(height=3)
    data, (mean, sd) = result.stored_data, _get_first_output(result)
    panels.draw_band(axes, data.x_test[:, 0], mean, sd, GP_STYLE)
    panels.draw_points(axes, data.x_train[:, 0], data.y_train[:, 0], label="Training rows")
    axes.set(xlabel=plain(data.input_names[0]), ylabel=plain(data.target_names[0]))
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def draw_maps(result: GPFitResult) -> Figure:
    """Draw the posterior over the two inputs."""
    figure, all_axes = create_figure(1, 2, height=3, sharey=True)
    data, (mean, sd) = result.stored_data, _get_first_output(result)
    x_train = data.x_train[panels.select_random_indices(len(data.x_train), 200)]
    marker_size = 6 if len(x_train) < 30 else 4
    maps = [("Mean", mean, DIVERGING), ("Standard deviation", sd, SEQUENTIAL)]
    for axes, (title, values, colormap) in zip(all_axes, maps, strict=True):
        figure.colorbar(panels.draw_surface(axes, data.x_test, values, cmap=colormap))
        axes.plot(*x_train.T, "X", color=INK, mec="white", mew=0.4, ms=marker_size)
        axes.set(title=title, xlabel=plain(data.input_names[0]))
    all_axes[0].set_ylabel(plain(data.input_names[1]))
    return figure


def draw_errors(result: GPFitResult) -> Figure:
    """Draw predictions against targets, and the standardised errors."""
    figure, (left, right) = create_figure(1, 2, height=3)
    data = result.stored_data
    assert data.y_test is not None
    y, mean, sd = (v[data.is_scored] for v in (data.y_test[:, 0], *_get_first_output(result)))
    panels.draw_points(left, y, mean, GP)
    panels.draw_identity_line(left)
    left.set(xlabel=f"Observed {plain(data.target_names[0])}", ylabel="Posterior mean")
    z = (y - mean) / np.sqrt(sd**2 + np.atleast_1d(result.noise_var)[0] + result.jitter)
    limit, bin_count = max(3.5, np.abs(z).max()), np.clip(round(2 * len(z) ** 0.5), 10, 60)
    right.hist(z, bin_count, range=(-limit, limit), density=True, color=GP, alpha=0.45)
    right.plot(*panels.tabulate_normal_density(), "--", color=INK, label="Normal")
    right.legend()
    right.set(xlabel="Error / predictive standard deviation", ylabel="Density")
    return figure


def draw_moments(result: GPFitResult) -> Figure:
    """Draw each test row's standard deviation against its mean."""
    figure, axes = create_figure(width=HALF, height=3)
    panels.draw_points(axes, *_get_first_output(result), GP)
    target_name = plain(result.stored_data.target_names[0])
    axes.set(xlabel=f"Posterior mean of {target_name}", ylabel="Standard deviation")
    return figure


def draw_confusion(result: GPFitResult) -> Figure:
    """Draw the confusion matrix of the scored test rows."""
    data = result.stored_data
    assert data.y_test is not None
    classes = [plain(label, 12) for label in data.classes or ()]
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, tuple(y[data.is_scored].argmax(1) for y in (data.y_test, result.mean)), 1)
    figure, axes = create_figure(width=HALF, height=3.2)
    # The square root keeps rare mistakes visible beside the diagonal.
    axes.imshow(np.sqrt(counts), cmap="Blues", vmin=0)
    text_options = {"ha": "center", "va": "center", "size": 6 if len(classes) > 5 else 9}
    for row, column in np.argwhere(counts) if len(classes) <= MAX_ANNOTATED_CLASSES else ():
        color = "white" if counts[row, column] > 0.35 * counts.max() else INK
        axes.text(column, row, counts[row, column], color=color, **text_options)
    axes.set_xticks(range(len(classes)), classes, rotation=90 * (max(map(len, classes)) > 2))
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Predicted class", ylabel="True class")
    return figure


def draw_uncertainty(bins: UncertaintyBins) -> Figure:
    """Draw the squared error against the predictive variance, bin by bin."""
    figure, axes = create_figure(width=HALF, height=3.2)
    panels.draw_points(axes, bins.variance, bins.squared_error, GP)
    axes.set(xlabel="Predictive variance", ylabel="Mean squared error")
    axes.locator_params(axis="x", nbins=5)
    return figure


def draw_search(search: pd.DataFrame, score_name: str, phase: PhaseMap | None) -> Figure:
    """Draw a column of `GPFitResult.search` over the two variances, with a panel for each depth."""
    ranked = search.set_index(["depth", "weight_var", "bias_var"])[score_name]
    scores, (best_depth, *best_variances) = ranked.to_xarray(), ranked.index[0]
    depths, weight_vars, bias_vars = (scores[name].values for name in scores.dims)

    def locate_variances(weight_var: ArrayLike, bias_var: ArrayLike) -> tuple[np.ndarray, ...]:
        return _to_cell_positions(weight_var, weight_vars), _to_cell_positions(bias_var, bias_vars)

    columns = min(len(depths), 5)
    rows = math.ceil(len(depths) / columns)
    figure, grid = create_figure(rows, columns, height=0.4 + 1.8 * rows, sharey=True, squeeze=False)
    # The worst networks are so bad that they would leave the rest in one colour.
    lower_is_better = score_name == "validation_rmse"
    low, high = np.nanquantile(scores, [0, 0.75] if lower_is_better else [0.25, 1])
    color_scale = {"cmap": SEQUENTIAL + "_r" * lower_is_better, "vmin": low, "vmax": high}
    for axes in grid.flat[len(depths) :]:
        axes.set_axis_off()
    for axes, depth, values in zip(grid.flat, depths, scores.values, strict=False):
        image = axes.imshow(values.T, origin="lower", aspect="auto", **color_scale)
        axes.set(title=f"Depth {depth}", autoscale_on=False)
        for axis, variances, max_count in (axes.xaxis, weight_vars, 4), (axes.yaxis, bias_vars, 6):
            ticks = panels.select_even_indices(len(variances), max_count)
            axis.set_ticks(ticks, [f"{value:.3g}" for value in variances[ticks]])
        if phase is not None:
            axes.plot(*locate_variances(phase.critical_weight_var, phase.bias_var), color="white")
        if depth == best_depth:
            axes.plot(*locate_variances(*best_variances), **STAR)
    figure.supxlabel("weight_var", size="medium")
    figure.supylabel("bias_var", size="medium")
    extend = "max" if lower_is_better else "min"
    figure.colorbar(image, ax=grid, label=score_name, extend=extend, pad=0.02)
    return figure


def draw_phase(phase: PhaseMap, weight_var: float, bias_var: float) -> Figure:
    """Draw the order-to-chaos map, with a star at the network's two variances."""
    figure, axes = create_figure(width=FULL * 2 / 3, height=3)
    color_scale = {"norm": "log", "vmin": 0.5, "vmax": 2, "cmap": DIVERGING}
    slope = phase.slope.clip(0.5, 2)
    mesh = axes.pcolormesh(phase.weight_var, phase.bias_var, slope, rasterized=True, **color_scale)
    axes.set(xlabel="weight_var", ylabel="bias_var", xlim=axes.get_xlim(), ylim=axes.get_ylim())
    axes.plot(phase.critical_weight_var, phase.bias_var, color=INK, label="Critical line")
    axes.plot(weight_var, bias_var, label="This network", **STAR)
    bar = figure.colorbar(mesh, extend="both", label="Slope at the fixed point")
    bar.set_ticks([0.5, 1, 2], labels=["0.5 (order)", "1", "2 (chaos)"], color=MUTED)
    bar.minorticks_off()
    figure.legend(loc="outside upper left", ncols=2)
    return figure


def _get_first_output(
    result: GPFitResult,
) -> tuple[Float[np.ndarray, " point"], Float[np.ndarray, " point"]]:
    """Return the first output's posterior mean and standard deviation."""
    return add_output_axis(result.mean)[:, 0], add_output_axis(result.sd)[:, 0]


def _to_cell_positions(values: ArrayLike, grid_values: np.ndarray) -> np.ndarray:
    """Return where ``values`` lie on an axis with a cell of size 1 for each of ``grid_values``."""
    steps = np.diff(grid_values) if len(grid_values) > 1 else np.ones(1)
    knots = [grid_values[0] - steps[0], *grid_values, grid_values[-1] + steps[-1]]
    return np.interp(np.asarray(values), knots, np.arange(-1, len(grid_values) + 1))
