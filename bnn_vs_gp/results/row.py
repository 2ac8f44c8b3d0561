"""A comparison as one row of values, for tables of many comparisons."""

import math
from collections.abc import Collection
from typing import Any

from bnn_vs_gp.results.comparison import NETWORK_NAME, ComparisonResult
from bnn_vs_gp.results.fitted import GP_NAME

type ComparisonRow = dict[str, Any]
"""The value of each column. Which score columns exist depends on the comparison's methods."""

_DIFFERENCES = ("gap", "log_evidence_difference", "log_predictive_difference")
_SCORES = ("mean_log_predictive", "log_evidence", "rmse", "coverage", "accuracy")
_SCORE_ERRORS = ("mean_log_predictive_mcse", "log_evidence_se")
# `converged` also requires a closed evidence bracket, which the gap and predictions do not need.
FLAG_COLUMNS = ("converged", "chains_converged")


def _map_number_columns(posterior_names: Collection[str]) -> dict[str, tuple[str | None, str]]:
    """Return each numeric column's posterior (None for the assessment) and field, in order."""
    sources: list[tuple[str | None, str]] = [
        *((None, name + suffix) for name in _DIFFERENCES for suffix in ("", "_se")),
        *((name, score) for score in _SCORES for name in posterior_names),
        # The GP is exact, so it has no error columns.
        *((name, error) for error in _SCORE_ERRORS for name in posterior_names if name != GP_NAME),
        (None, "ess"),
        (None, "rhat"),
    ]
    return {f"{name}_{field}" if name else field: (name, field) for name, field in sources}


NUMBER_COLUMNS = tuple(_map_number_columns([NETWORK_NAME, GP_NAME]))
"""The numeric columns of a comparison without further methods."""


def build_comparison_row(result: ComparisonResult) -> ComparisonRow:
    """Return the verdict, the distances and every posterior's scores; NaN if not computed."""
    row: ComparisonRow = {"verdict": result.verdict}
    row |= {name: bool(getattr(result.assessment, name)) for name in FLAG_COLUMNS}
    for column, (name, field) in _map_number_columns(result.predictions).items():
        value = getattr(result.predictions[name] if name else result.assessment, field)
        row[column] = math.nan if value is None else float(value)
    return row | {"reason": result.reason}
