"""The tables of a comparison: every posterior's scores, and the checks behind the verdict."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnn_vs_gp.formatting import (
    MISSING,
    format_count,
    format_number,
    format_percent,
    format_to_precision,
    format_with_error,
)
from bnn_vs_gp.report.convergence import mark_unconverged
from bnn_vs_gp.report.page import Cell, Table
from bnn_vs_gp.results.comparison import NETWORK_NAME, ComparisonResult
from bnn_vs_gp.results.fitted import GP_NAME

if TYPE_CHECKING:
    from bnn_vs_gp.report.posteriors import Posteriors
    from bnn_vs_gp.results.prediction import Prediction

HINTS = {
    "Log predictive density": "How probable each model found the test targets, in nats a row. "
    "Higher is better. The difference's error includes the luck of the test rows.",
    "RMSE": "The typical error of a prediction, in the target's units. Lower is better.",
    "RMSE of the median": "The typical error of the posterior median. Lower is better.",
    "95% coverage": "The share of test targets inside their 95% interval. Near 95% is best.",
    "Accuracy": "The share of test rows whose largest output is the true class.",
    "Mean posterior sd": "The posterior standard deviation before noise, averaged over test rows.",
    "Mean half 68% range": "Half the central 68% posterior interval before noise, averaged over "
    "test rows. For the GP, that is its standard deviation.",
    "Log evidence": "How probable each prior found the training targets, in nats. Higher is "
    "better; one nat is a factor of 2.7.",
    "Gap": "How many GP standard deviations the two posteriors lie apart, in mean and in spread.",
    "Log evidence difference": "The network's minus the GP's, in nats.",
    "Evidence bracket": "Annealing forwards and backwards bounds the network's log evidence from "
    "both sides. Once the ends meet, noise can put them in either order. An open bracket widens "
    "the error and withholds the verdict.",
    "Effective sample size": "How many independent draws the chains are worth, at the worst of "
    "the watched predictions.",
    "R-hat": "Near 1 when the chains agree with each other.",
    "Divergences": "Trajectories that the sampler could not follow.",
}


class _Score(NamedTuple):
    """A row of the table: each posterior's text by name, and the network's minus the GP's."""

    texts: Mapping[str, str]
    difference: str
    is_evidence: bool = False


def build_scores_table(posteriors: Posteriors) -> Table:
    """Return the side-by-side table, with a column for each posterior."""
    result, rows = posteriors.result, []
    for title, (texts, difference, is_evidence) in _format_scores(posteriors).items():
        cells = [
            mark_unconverged(text, result.has_converged(name, evidence=is_evidence))
            for name, text in (*texts.items(), (NETWORK_NAME, difference))
        ]
        rows.append(_build_row(title, *cells))
    header = ["", *result.labels.values(), "Network − GP" if result.methods else "Difference"]
    return Table(rows, _write_scores_caption(posteriors), header=header)


def build_checks_table(result: ComparisonResult) -> Table:
    """Return each distance and diagnostic, beside what the verdict gp-like requires of it."""
    assessment, evidence = result.assessment, result.evidence
    gap = format_with_error(assessment.gap, assessment.gap_se)
    gap = mark_unconverged(gap, result.has_converged(NETWORK_NAME))
    rows = [_build_row("Gap", gap, f"under {assessment.gap_tolerance:g}")]
    if evidence is not None:
        has_converged = result.has_converged(NETWORK_NAME, evidence=True)
        difference = mark_unconverged(_format_evidence_difference(result), has_converged)
        lower, upper = (
            format_to_precision(bound, evidence.se) for bound in (evidence.lower, evidence.upper)
        )
        bracket = f"{lower} to {upper}, {'closed' if evidence.closed else 'open'}"
        tolerance = f"within {assessment.evidence_tolerance:g}"
        rows += [
            _build_row("Log evidence difference", difference, tolerance),
            _build_row("Evidence bracket", bracket, "closed"),
        ]
    target_ess = f"{result.options.target_ess:,} or more"
    rows += [
        _build_row("Effective sample size", format_number(assessment.ess, 1), target_ess),
        _build_row("R-hat", f"{assessment.rhat:.3f}".replace("nan", MISSING), "under 1.01"),
        _build_row("Divergences", f"{assessment.divergences:,}", "few or none"),
    ]
    caption = (
        "The verdict is gp-like when the distances are inside their tolerances with two standard "
        "errors to spare, and differs when one is outside by as much. It is undecided in between, "
        "and whenever the run has not converged."
    )
    return Table(rows, caption, header=["", "Found", "For gp-like"])


def _build_row(title: str, *numbers: str) -> list[Cell]:
    return [Cell(title, hint=HINTS[title]), *(Cell(text, value=0) for text in numbers)]


def _format_scores(posteriors: Posteriors) -> dict[str, _Score]:
    """Return the scores that the run has, by title."""
    result, scores = posteriors.result, {}
    data = result.stored_data

    def collect_values[T](get_value: Callable[[Prediction], T]) -> dict[str, T]:
        return {name: get_value(prediction) for name, prediction in result.predictions.items()}

    if data.y_test is not None:
        estimates = collect_values(attrgetter("mean_log_predictive", "mean_log_predictive_mcse"))
        difference = format_with_error(
            result.log_predictive_difference, result.log_predictive_difference_se, sign=True
        )
        scores["Log predictive density"] = _Score(_format_estimates(estimates), difference)
        if posteriors.has_quantiles:
            rmses = _compute_center_rmses(posteriors, data.y_test)
            scores["RMSE of the median"] = _format_numbers(rmses)
        else:
            scores["RMSE"] = _format_numbers(collect_values(attrgetter("rmse")))
        scores["95% coverage"] = _format_fractions(collect_values(attrgetter("coverage")))
        if data.classes:
            scores["Accuracy"] = _format_fractions(collect_values(attrgetter("accuracy")))
    spreads = {name: series.spread.mean() for name, series in posteriors.series.items()}
    title = "Mean half 68% range" if posteriors.has_quantiles else "Mean posterior sd"
    scores[title] = _format_numbers(spreads)
    texts = _format_estimates(collect_values(attrgetter("log_evidence", "log_evidence_se")))
    scores["Log evidence"] = _Score(texts, _format_evidence_difference(result), is_evidence=True)
    return scores


def _format_estimates(estimates: Mapping[str, tuple[float | None, float | None]]) -> dict[str, str]:
    """Return each value with its standard error or, if it has none, at the network's precision."""
    # A large error on the network's value must not remove digits from an exact one.
    precision = min(estimates[NETWORK_NAME][1] or 0.01, 0.1)
    return {
        name: format_to_precision(value, precision) if se is None else format_with_error(value, se)
        for name, (value, se) in estimates.items()
    }


def _format_numbers(values: Mapping[str, float]) -> _Score:
    difference = values[NETWORK_NAME] - values[GP_NAME]
    texts = {name: format_number(value) for name, value in values.items()}
    return _Score(texts, "+" * bool(difference > 0) + format_number(difference, 3))


def _format_fractions(values: Mapping[str, float]) -> _Score:
    texts = {name: format_percent(value) for name, value in values.items()}
    return _Score(texts, f"{values[NETWORK_NAME] - values[GP_NAME]:+z.1%}")


def _format_evidence_difference(result: ComparisonResult) -> str:
    difference, se = result.log_evidence_difference, result.log_evidence_difference_se
    return format_with_error(difference, se, sign=True)


def _compute_center_rmses(posteriors: Posteriors, y_test: np.ndarray) -> dict[str, float]:
    is_scored = posteriors.result.stored_data.is_scored[posteriors.points]
    y = y_test[posteriors.points][is_scored]
    return {
        name: np.sqrt(np.mean((y - series.center[is_scored]) ** 2)) if y.size else np.nan
        for name, series in posteriors.series.items()
    }


def _write_scores_caption(posteriors: Posteriors) -> str:
    result = posteriors.result
    caption = "± is one standard error. The GP's figures are exact."
    if result.methods:
        caption += " The verdict concerns the network and the GP alone."
    if result.stored_data.y_test is None:
        caption += " The test rows have no targets, so predictions are not scored."
    if posteriors.has_quantiles:
        caption += f" Medians and ranges are at {format_count(len(posteriors.points), 'test row')}."
        for name, series in posteriors.compared.items():
            if not series.has_quantiles:
                caption += f" For {result.labels[name]}, they are its mean and standard deviation."
    if result.evidence is None:
        caption += " The network's evidence was not computed."
    return caption
