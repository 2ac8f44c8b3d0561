"""Whether the data can support ``gp-like``: two models can also agree for lack of information."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.lazy import scipy

if TYPE_CHECKING:
    from jaxtyping import Float

MIN_TEST_ROWS = 5
_ROW_REMEDY = "Give more test rows, for instance with test_fraction."


def check_test_row_count(row_count: int) -> str:
    """Return the reason if so few distinct test rows cannot represent a table, or else ""."""
    if row_count >= MIN_TEST_ROWS:
        return ""
    rows = f"{row_count} distinct test row{'s' * (row_count != 1)}"
    return f"It takes {MIN_TEST_ROWS} test rows to represent a table, not {rows}. {_ROW_REMEDY}"


def check_gap_spread(
    row_gaps: Float[np.ndarray, " point"], gap: float, gap_se: float, tolerance: float
) -> str:
    """Return why a sample of test rows cannot show the gap under ``tolerance``, or else "".

    ``row_gaps`` is each distinct row's own gap. The bound is one-sided, at 97.5%.
    """
    row_count = len(row_gaps)
    row_margin = (
        scipy.special.stdtrit(row_count - 1, 0.975)
        * np.std(row_gaps**2, ddof=1)
        / np.sqrt(row_count)
    )
    bound = np.sqrt(gap**2 + np.hypot(row_margin, (gap + 2 * gap_se) ** 2 - gap**2))
    if bound < tolerance:
        return ""
    return (
        f"The gap varies so much among the {row_count:,} test rows that on other rows of the "
        f"table it may reach {bound:.2g}. {_ROW_REMEDY}"
    )


def compute_constant_log_evidence(y: Float[np.ndarray, "row output"]) -> float:
    """Return the log evidence of ``y``, (rows, outputs), as a constant plus fitted noise.

    The constant's prior has the information of one row, as in the Bayesian information criterion.
    """
    with np.errstate(divide="ignore"):
        log_likelihood = -len(y) / 2 * (np.log(2 * np.pi * y.var(axis=0)) + 1)
    return float(np.sum(log_likelihood - np.log(len(y) + 1) / 2))


def check_signal(
    y_test: Float[np.ndarray, "point output"] | None,
    means: list[Float[np.ndarray, "point output"]],
    is_noise_only: bool,
) -> str:
    """Return the reason if no model predicts better than a constant, or else "".

    Args:
        y_test: The scored test targets, (points, outputs), if there are any.
        means: Each model's predictions of them, in the same units.
        is_noise_only: Whether a constant explains the training targets as well as the GP does.
            The test rows overrule that only by two standard errors.
    """
    is_better = not is_noise_only
    if y_test is not None and len(y_test) >= MIN_TEST_ROWS and np.ptp(y_test, axis=0).any():
        baseline = (y_test - y_test.mean(axis=0)) ** 2
        # Each output counts alike, whatever its units. A constant one has nothing to predict.
        weights = 1 / np.where(np.ptp(y_test, axis=0) > 0, baseline.mean(axis=0), np.inf)
        gains = np.array([(baseline - (y_test - mean) ** 2) @ weights for mean in means])
        margins = 2 * is_noise_only * gains.std(axis=1, ddof=1) / np.sqrt(len(y_test))
        is_better = bool(np.any(gains.mean(axis=1) > margins))
    if is_better:
        return ""
    return (
        "Neither model predicts better than a constant, so their agreement says nothing about the "
        "network. Check the target for a mistyped value, and the inputs for a signal."
    )
