"""The report on Lee et al.'s experiments."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.formatting import format_count, format_percent
from bnn_vs_gp.report import style
from bnn_vs_gp.report.gp import build_uncertainty_plot
from bnn_vs_gp.report.layout import create_figure
from bnn_vs_gp.report.page import Block, Note, Page, Plot, Section, Table
from bnn_vs_gp.report.provenance import build_settings_section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bnn_vs_gp.results.lee import LeeStudyResult

_format_accuracy = partial(format_percent, decimals=2)


def build_lee_page(result: LeeStudyResult) -> Page:
    """Return the page of the deep GPs' accuracies and of the trained networks against width."""
    data, network = result.data_summary, result.settings["network"]
    rows = [
        [f"{width:,}", _format_accuracy(accuracies.mean())]
        for width, accuracies in result.trained_accuracies.items()
    ]
    (first_width, first_accuracy), (last_width, last_accuracy) = rows[0], rows[-1]
    gp_accuracy = _format_accuracy(result.gp_accuracy)
    headline = (
        f"Trained networks go from {first_accuracy} at width {first_width} to {last_accuracy} at "
        f"width {last_width}; their GP has {gp_accuracy}."
    )
    caption = (
        f"Finite {network['activation']} networks of depth {network['depth']}, trained on the "
        f"squared error for {result.settings['steps']:,} steps of Adam. Each dot is one training "
        "run."
    )
    blocks: list[Block] = [Plot("lee-width", caption, partial(_draw_accuracies, result))]
    if (bins := result.uncertainty) is not None:
        blocks.append(build_uncertainty_plot("lee-uncertainty", bins))
        headline += (
            " The deep ReLU GP's variance and its error have a correlation of "
            f"{bins.correlation:.2f}."
        )
    blocks.append(Table([*rows, ["GP", gp_accuracy]], header=["Width", "Mean test accuracy"]))
    return Page(
        title=f"Lee et al.'s experiments on {data.name}",
        subtitle=f"{format_count(data.train, 'training row')}, "
        f"{format_count(data.test, 'test row')}",
        headline=headline,
        sections=[
            Section("Deep GPs as classifiers", [*map(Note, result.notes), _build_gp_table(result)]),
            Section("Trained networks, and the GP's uncertainty", blocks),
            build_settings_section(result),
        ],
    )


def _build_gp_table(result: LeeStudyResult) -> Table:
    return Table(
        [
            [gp.label, _format_accuracy(gp.published), _format_accuracy(gp.reproduced)]
            for gp in result.deep_gp_accuracies
        ],
        "The paper's best GPs for 1,000 MNIST images. An accuracy depends a little on which "
        "1,000 are drawn. On other data the published figures do not apply.",
        header=["GP", "Published accuracy", "Accuracy here"],
    )


def _draw_accuracies(result: LeeStudyResult) -> Figure:
    """Draw the test accuracy of the trained networks against their width, and their GP's."""
    figure, axes = create_figure(width=style.HALF, height=3.2)
    widths = list(result.trained_accuracies)
    accuracies = np.array(list(result.trained_accuracies.values()))
    axes.plot(widths, accuracies, "o", color=style.NETWORK, alpha=0.5, markeredgewidth=0)
    axes.plot(widths, accuracies.mean(axis=1), **style.NETWORK_STYLE.line_options)
    axes.axhline(result.gp_accuracy, **style.GP_STYLE.line_options)
    axes.set(xscale="log", xlabel="Width", ylabel="Test accuracy")
    axes.set_xticks(widths, map(str, widths))
    axes.minorticks_off()
    axes.legend(loc="lower right")
    return figure
