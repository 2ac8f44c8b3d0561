"""The report on the GP alone."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from bnn_vs_gp.formatting import (
    format_count,
    format_list,
    format_number,
    format_percent,
    format_value,
)
from bnn_vs_gp.metrics.scores import UncertaintyBins
from bnn_vs_gp.report import gp_figures
from bnn_vs_gp.report.page import Block, Cell, Note, Page, Plot, Section, Table
from bnn_vs_gp.report.provenance import (
    build_data_section,
    build_settings_section,
    describe_data,
    list_notes,
)
from bnn_vs_gp.results.gp import GPFitResult

# Past this many classes, a confusion matrix cannot be read.
MAX_CLASSES = 30


class _ScoreFormat(NamedTuple):
    title: str
    format_score: Callable[[float], str]
    hint: str


# By the name of each score's field in `Prediction`.
SCORE_FORMATS = {
    "accuracy": _ScoreFormat(
        "Test accuracy", partial(format_percent, decimals=2), "The largest output is the class."
    ),
    "rmse": _ScoreFormat(
        "Test RMSE", format_number, "The typical error of the posterior mean. Lower is better."
    ),
    "mean_log_predictive": _ScoreFormat(
        "Mean log predictive",
        format_number,
        "The log density of a test target, which rewards honest error bars. Higher is better.",
    ),
    "coverage": _ScoreFormat(
        "95% coverage", format_percent, "Test targets inside their 95% predictive interval."
    ),
    "log_evidence": _ScoreFormat(
        "Log evidence",
        partial(format_number, digits=5),
        "The log density of the training targets under the prior. Higher is better.",
    ),
}


def build_gp_page(result: GPFitResult) -> Page:
    """Describe the report of `fit_gp`. Nothing is drawn until a renderer asks for it."""
    network, notes = result.settings["network"], map(Note, list_notes(result))
    device = [f"Computed on {result.device}."] if result.device else []
    sections = [
        Section(
            "The fit", [*notes, _build_scores_table(result), _build_model_table(result), *device]
        ),
        Section("Predictions", _build_prediction_plots(result)),
        Section(
            "The choice of prior", [*_build_search_blocks(result), *_build_phase_plots(result)]
        ),
        build_data_section(result),
        build_settings_section(result),
    ]
    return Page(
        title=f"The GP on {result.stored_data.name}",
        subtitle=f"An infinitely wide {network['activation']} network of depth "
        f"{network['depth']}; {describe_data(result)}",
        headline=_write_headline(result),
        sections=[section for section in sections if section.blocks],
    )


def build_uncertainty_plot(name: str, bins: UncertaintyBins) -> Plot:
    """Return the plot of the squared error against the predictive variance."""
    ratio = bins.squared_error.mean() / bins.variance.mean()
    caption = (
        f"Test rows in {len(bins.variance)} bins of like predictive variance. The variance and the "
        f"squared error have a correlation of {bins.correlation:.3f}. The squared error "
        f"is {format_number(ratio, 2)} times the variance, where a calibrated GP has 1."
    )
    return Plot(name, caption, partial(gp_figures.draw_uncertainty, bins))


def _write_headline(result: GPFitResult) -> str:
    gp, rows = result.gp, format_count(int(result.stored_data.is_scored.sum()), "test row")
    if gp.accuracy is not None:
        return f"The GP classifies {format_percent(gp.accuracy, 2)} of {rows} correctly."
    if gp.rmse is not None:
        return (
            f"The GP predicts {rows} with an RMSE of {format_number(gp.rmse)}, and its 95% "
            f"intervals hold {format_percent(gp.coverage)} of the targets."
        )
    return (
        f"The GP's log evidence is {format_number(gp.log_evidence, 5)}. It predicts at {rows}, "
        "with no targets to score them by."
    )


def _build_scores_table(result: GPFitResult) -> Table:
    rows = [
        [Cell(title, hint=hint), format_score(score)]
        for name, (title, format_score, hint) in SCORE_FORMATS.items()
        if (score := getattr(result.gp, name)) is not None
    ]
    return Table(rows, "In the target's own units. The posterior is exact: nothing is sampled.")


def _build_model_table(result: GPFitResult) -> Table:
    network, noise_vars = result.settings["network"], np.atleast_1d(result.noise_var)
    names = ("depth", "weight_var", "bias_var", "input_weight_var")
    texts = {name: format_value(network[name]) for name in names if network[name] is not None}
    texts["noise_var"] = format_list(noise_vars if np.ptp(noise_vars) else noise_vars[:1])
    rows = [
        [name, text, "fitted" if name in result.fitted_names else "fixed"]
        for name, text in texts.items()
    ]
    return Table(rows, header=["Setting", "Value", "Source"])


def _build_prediction_plots(result: GPFitResult) -> list[Plot]:
    """Return the plots that suit the data. The first is "predictions", as in a comparison."""
    data, figures = result.stored_data, []
    has_targets, input_count = data.y_test is not None, len(data.input_names)
    output_note = " The first output is shown." * (len(data.target_names) > 1)
    if data.classes:
        if has_targets and len(data.classes) <= MAX_CLASSES:
            figures.append((gp_figures.draw_confusion, "Test rows by true and predicted class."))
    elif input_count == 1:
        caption = "The posterior mean, within two standard deviations of the latent function."
        figures.append((gp_figures.draw_curve, caption + output_note))
    elif input_count == 2:
        caption = "The posterior at the test rows. Crosses mark the training rows."
        figures.append((gp_figures.draw_maps, caption + output_note))
    if has_targets and not data.classes:
        caption = (
            "Left: predictions against targets. Right: errors in predictive standard deviations, "
            "which follow the normal curve if the GP's uncertainty is right."
        )
        figures.append((gp_figures.draw_errors, caption + output_note))
    if not figures:
        caption = "The posterior mean and standard deviation at each test row."
        figures.append((gp_figures.draw_moments, caption + output_note))
    plots = [
        Plot(name, caption, partial(draw, result))
        for name, (draw, caption) in zip(("predictions", "errors"), figures, strict=False)
    ]
    if (bins := result.uncertainty) is not None:
        plots.append(build_uncertainty_plot("uncertainty", bins))
    return plots


def _build_search_blocks(result: GPFitResult) -> list[Block]:
    if (search := result.search) is None:
        return []
    criterion, scored = result.settings["options"]["search"], search.dropna()
    caption = (
        f"The best of {format_count(len(scored), 'network')} by {criterion}. Validation leaves out "
        "one training row at a time; the test rows play no part."
    )
    blocks: list[Block] = [Table(scored.head(5).reset_index(drop=True), caption)]
    if failed_count := len(search) - len(scored):
        networks = format_count(failed_count, "network")
        blocks.append(Note(f"Left out because the kernel overflows: {networks}."))
    caption = "The search at each depth. Brighter is better, and the star marks the best of all."
    if result.phase is not None:
        caption += " The line is the critical one, between order (left) and chaos (right)."
    score_name = "log_evidence" if criterion == "evidence" else search.columns[-1]
    draw = partial(gp_figures.draw_search, search, score_name, result.phase)
    return [*blocks, Plot("search", caption, draw)]


def _build_phase_plots(result: GPFitResult) -> list[Plot]:
    if (phase := result.phase) is None:
        return []
    caption = (
        "How a deep layer scales the squared distance between two close inputs. Left of the "
        "critical line inputs merge (order); right of it they part (chaos), or the variance grows "
        "without bound. The deeper the network, the nearer to the line its variances must be."
    )
    network = result.settings["network"]
    draw = partial(gp_figures.draw_phase, phase, network["weight_var"], network["bias_var"])
    return [Plot("phase", caption, draw)]
