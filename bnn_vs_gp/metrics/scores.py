"""How well a posterior predicts the test rows. Every method is scored by the same code."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float

INTERVAL_PROBABILITY = 0.95


class Scores(NamedTuple):
    """The scores of `Prediction`. ``accuracy`` is None unless the targets are classes."""

    mean_log_predictive: float
    rmse: float
    coverage: float
    accuracy: float | None


class UncertaintyBins(NamedTuple):
    """Each bin's mean predictive variance and squared error, and the correlation of the two."""

    variance: Float[np.ndarray, " bin"]
    squared_error: Float[np.ndarray, " bin"]
    correlation: float


def compute_scores(
    y: Float[np.ndarray, "point output"],
    mean: Float[np.ndarray, "point output"],
    log_density: Float[np.ndarray, " point"],
    cdf: Float[np.ndarray, "point output"],
    *,
    is_one_hot: bool,
) -> Scores:
    """Score the predictive ``mean``, and the density and the ``cdf`` at the targets ``y``."""
    return Scores(
        mean_log_predictive=float(log_density.mean()),
        rmse=float(np.sqrt(np.mean((mean - y) ** 2))),
        # A target lies in the central interval just when its quantile does, whatever the law.
        coverage=float(np.mean(np.abs(cdf - 0.5) <= INTERVAL_PROBABILITY / 2)),
        accuracy=compute_accuracy(y, mean) if is_one_hot else None,
    )


def compute_accuracy(
    one_hot: Float[np.ndarray, "point output"], outputs: Float[np.ndarray, "point output"]
) -> float:
    """Return the share of rows whose largest output is the true class's."""
    return float(np.mean(outputs.argmax(1) == one_hot.argmax(1)))


def bin_errors_by_variance(
    errors: Float[np.ndarray, "point output"], variances: Float[np.ndarray, "point output"]
) -> UncertaintyBins | None:
    """Group the test rows by predictive variance, to see whether it foretells their errors.

    This is the check of Lee et al. (2018). It is None for too few rows, or one variance for all.
    """
    variance, squared_error = variances.mean(1), (errors**2).mean(1)
    # One squared error says next to nothing about a variance, so a bin needs many.
    bin_count = min(len(variance) // 20, 100)
    if bin_count < 5 or np.ptp(variance) <= 1e-9 * variance.mean() or not np.ptp(squared_error):
        return None
    bins = np.array_split(variance.argsort(), bin_count)
    means = np.array(
        [[values[rows].mean() for rows in bins] for values in (variance, squared_error)]
    )
    correlation = np.corrcoef(means / means.max(1, keepdims=True))[0, 1]
    return UncertaintyBins(means[0], means[1], float(correlation))
