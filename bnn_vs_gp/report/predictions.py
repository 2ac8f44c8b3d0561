"""Figures of every posterior side by side, in the form that suits the number of inputs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn_vs_gp.lazy import matplotlib_patches
from bnn_vs_gp.report import panels
from bnn_vs_gp.report.layout import create_figure
from bnn_vs_gp.report.page import Plot
from bnn_vs_gp.report.posteriors import Posteriors, get_output_names
from bnn_vs_gp.report.style import (
    DIVERGING,
    FAINT,
    FULL,
    INK,
    MARGINS,
    MUTED,
    SEQUENTIAL,
    SERIES,
    plain,
)
from bnn_vs_gp.results.comparison import NETWORK_NAME
from bnn_vs_gp.results.fitted import GP_NAME

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_OUTPUTS = 3
# The quantiles that lie two standard deviations from a normal's mean.
BAND_QUANTILES = (0.02275, 0.97725)


def build_prediction_plots(posteriors: Posteriors) -> list[Plot]:
    """Return a plot for each output: bands for one input, maps for two, or else scatter plots."""
    data, names = posteriors.result.stored_data, get_output_names(posteriors.result)
    input_count, caption = len(data.input_names), _write_caption(posteriors)
    if data.classes and input_count > 2:
        caption += " Each class is an output, with a dot of its own."
        draw_all = partial(_draw_scatter, posteriors, slice(None), "every class's output")
        return [Plot("predictions", caption, draw_all)]

    draw_functions: dict[int, Callable[..., Figure]] = {1: _draw_bands, 2: _draw_maps}
    draw, outputs = draw_functions.get(input_count, _draw_scatter), list(range(len(names)))
    # Of two classes, either one's output mirrors the other's.
    max_count = 1 if data.classes and len(data.classes) == 2 else MAX_OUTPUTS
    if len(outputs) > max_count:
        outputs = np.argsort(-posteriors.compute_squared_gaps().mean(0))[:max_count].tolist()
        caption += (
            f" Of {len(names)} outputs, figures are drawn for the {max_count} furthest apart."
        )
    return [
        Plot(
            f"predictions-{index + 1}" if index else "predictions",
            f"The same for {names[output]}." if index else caption,
            partial(draw, posteriors, output, names[output]),
        )
        for index, output in enumerate(outputs)
    ]


def _write_caption(posteriors: Posteriors) -> str:
    x, has_methods = posteriors.result.stored_data.x_test, bool(posteriors.result.methods)
    (point_count, input_count), (center, spread) = x.shape, posteriors.statistic_names
    if input_count == 1:
        band = "its central 95% range" if posteriors.has_quantiles else "two standard deviations"
        caption = (
            f"Left: each model's posterior {center} with {band}, before noise. Right: "
            f"{posteriors.compared_label.lower()} minus GP, in GP standard deviations; the grey "
            "strip is the gap's tolerance."
        )
        if has_methods and posteriors.has_quantiles:
            caption += " Only the network's band is from its draws; the others assume a normal."
    elif input_count == 2:
        difference = "its difference from the GP's" if has_methods else "their difference"
        caption = (
            f"Each model's posterior {center} and {spread} at the test rows, before noise, and "
            f"{difference} in GP standard deviations. Crosses are training rows."
        )
    else:
        subject = "a posterior and the GP" if has_methods else "the two posteriors"
        dots = "the network's dots'" if has_methods else "the dots'"
        caption = (
            f"Each dot is a test row. Where {subject} agree in {center} and {spread}, before "
            "noise, it lies on the line. Right: the differences, in GP standard deviations. The "
            f"gap is {dots} root mean square distance from the centre, and the grey disc is its "
            "tolerance."
        )
    has_dots = input_count > 2 or (input_count == 2 and not panels.is_grid(x))
    if len(posteriors.points) < point_count:
        caption += f" Shown are the {len(posteriors.points)} test rows whose draws were kept."
    elif has_dots and point_count > panels.MAX_POINTS:
        caption += f" Drawn is a sample of about {panels.MAX_POINTS:,} dots."
    return caption


def _draw_bands(posteriors: Posteriors, output: int, output_name: str) -> Figure:
    figure, (left, right) = create_figure(
        1, 2, height=2.8, margins=MARGINS, sharex=True, width_ratios=[3, 2]
    )
    result, data = posteriors.result, posteriors.result.stored_data
    x, input_name = data.x_test[posteriors.points, 0], plain(data.input_names[0], 26)
    for name, (style, center, spread, has_quantiles) in posteriors.series.items():
        interval = None
        if name == NETWORK_NAME and has_quantiles:
            interval = np.quantile(result.draws.f[..., output], BAND_QUANTILES, axis=(0, 1))
        panels.draw_band(left, x, center[:, output], spread[:, output], style, interval)
    x_train, y_train = data.x_train[:, 0], data.y_train[:, output]
    panels.draw_points(left, x_train, y_train, label="Training rows", zorder=1.5)
    left.set(xlabel=input_name, ylabel=plain(output_name, 30))

    _draw_difference_curves(right, posteriors, x, output)
    right.set(xlabel=input_name, ylabel=f"{posteriors.compared_label} − GP, in GP sd")
    right.locator_params(nbins=5)
    panels.add_legend_above(left)
    panels.add_legend_above(right)
    return figure


def _draw_difference_curves(axes: Axes, posteriors: Posteriors, x: np.ndarray, output: int) -> None:
    tolerance = posteriors.result.assessment.gap_tolerance
    axes.axhspan(-tolerance, tolerance, color=FAINT, linewidth=0)
    axes.axhline(0, color=MUTED, linewidth=0.6)
    order = np.argsort(x)[panels.select_even_indices(len(x), 500)]
    statistic_styles: list[dict[str, Any]] = [{"linestyle": "-"}, {"linestyle": ":"}]
    if len(np.unique(x)) < panels.MIN_CURVE_POINTS:
        statistic_styles = [{"linestyle": "", "marker": marker} for marker in "os"]

    for index, statistic in enumerate(posteriors.statistic_names):
        options, label = statistic_styles[index], statistic.capitalize()
        curves = {
            name: posteriors.compute_differences(name)[index, order, output]
            for name in posteriors.compared
        }
        if not posteriors.result.methods:
            color = (INK, SERIES[2])[index]
            axes.plot(x[order], curves[NETWORK_NAME], color=color, label=label, **options)
            continue
        # Colour identifies the posterior, so the legend shows the statistic's style alone.
        axes.plot([], [], color=INK, label=label, **options)
        for name, curve in curves.items():
            axes.plot(x[order], curve, color=posteriors.series[name].style.color, **options)


def _draw_maps(posteriors: Posteriors, output: int, output_name: str) -> Figure:
    """Draw two rows for each compared posterior: its center and spread, beside the GP's."""
    result, data, gp = posteriors.result, posteriors.result.stored_data, posteriors.series[GP_NAME]
    statistics = ("median", "spread") if posteriors.has_quantiles else ("mean", "sd")
    rows = [
        (series.style.label, *row)
        for name, series in posteriors.compared.items()
        for row in zip(
            statistics,
            (series.center, series.spread),
            (gp.center, gp.spread),
            posteriors.compute_differences(name),
            strict=True,
        )
    ]
    # The right margin also holds the space that the last column moves over by, for a colour bar.
    colorbar_width, height = 0.7 / FULL, 0.5 + 1.925 * len(rows)
    figure, grid = create_figure(
        len(rows),
        3,
        height=height,
        margins=(0.76, 1.42, 0.58, 0.28),
        gaps=(0.14, 0.36),
        sharex=True,
        sharey=True,
    )
    x = data.x_test[posteriors.points]
    x_train = data.x_train[panels.select_random_indices(len(data.x_train), 300)]
    cross = {"marker": "P", "ms": 5 if len(x_train) <= 30 else 3, "mew": 0.4, "ls": ""}
    cross |= {"mfc": "white", "mec": INK, "zorder": 2 if panels.is_grid(x) else 0}

    for row_axes, (label, statistic, *arrays) in zip(grid, rows, strict=True):
        row_axes[2].set_position(row_axes[2].get_position().translated(colorbar_width, 0))
        values, gp_values, differences = (array[:, output] for array in arrays)
        low, high = panels.compute_extent(np.r_[values, gp_values])
        shared_scale = {"cmap": SEQUENTIAL, "vmin": low, "vmax": high}
        # Differences well inside the tolerance stay pale, however small the largest is.
        limit = max(result.assessment.gap_tolerance, *panels.compute_extent(np.abs(differences)))
        signed_scale = {"cmap": DIVERGING, "vmin": -limit, "vmax": limit}
        maps = [
            (f"{label} {statistic}", values, shared_scale, ""),
            (f"GP {statistic}", gp_values, shared_scale, plain(output_name, 22)),
            (f"{label} − GP", differences, signed_scale, "GP sd"),
        ]
        for axes, (title, map_values, color_scale, unit) in zip(row_axes, maps, strict=True):
            mappable = panels.draw_surface(axes, x, map_values, **color_scale)
            axes.plot(*x_train.T, **cross)
            axes.set_title(title)
            if unit:
                box = axes.get_position()
                bar = figure.add_axes((box.x1 + 0.008, box.y0, 0.011, box.height))
                figure.colorbar(mappable, cax=bar)
                bar.spines["outline"].set_visible(False)
                bar.set_ylabel(unit, fontsize=7.5, labelpad=2)
                bar.locator_params(nbins=4)
    x_label, y_label = (plain(name, 60) for name in data.input_names)
    figure.supxlabel(x_label, y=0.06525 / height, fontsize="medium")
    figure.supylabel(y_label, x=0.012, y=0.53, fontsize="medium")
    grid[0, 0].locator_params(nbins=4)
    return figure


def _draw_scatter(posteriors: Posteriors, output: int | slice, output_name: str) -> Figure:
    figure, all_axes = create_figure(1, 3, height=2.45, margins=(*MARGINS[:3], 0.48))
    center_axes, spread_axes, difference_axes = all_axes
    gp, limit = posteriors.series[GP_NAME], posteriors.result.assessment.gap_tolerance
    difference_axes.add_patch(matplotlib_patches.Circle((0, 0), limit, color=FAINT, linewidth=0))
    for name, (style, center, spread, _) in posteriors.compared.items():
        differences = posteriors.compute_differences(name)
        pairs = [(gp.center, center), (gp.spread, spread), (differences[0], differences[1])]
        for axes, pair in zip(all_axes, pairs, strict=True):
            x, y = (values[:, output].ravel() for values in pair)
            panels.draw_points(axes, x, y, style.color, marker=style.marker, label=style.label)
        limit = max(limit, *panels.compute_extent(np.abs(differences[..., output])))

    titles = [statistic.capitalize() for statistic in posteriors.statistic_names]
    for axes, title in zip((center_axes, spread_axes), titles, strict=True):
        panels.draw_identity_line(axes)
        axes.set(xlabel="GP", ylabel=posteriors.compared_label, title=title)
    limits = (-1.1 * limit, 1.1 * limit)
    difference_axes.set(xlim=limits, ylim=limits, xlabel=titles[0], ylabel=titles[1])
    difference_axes.set_title("Difference, in GP sd")
    figure.suptitle(f"Posterior of {plain(output_name, 70)}", fontsize=9, color=MUTED)
    for axes in all_axes:
        axes.locator_params(nbins=4)
    if posteriors.result.methods:
        panels.add_legend_above(difference_axes, spans_figure=True)
    return figure
