"""Estimates from batches of draws, each with its Monte Carlo error.

Batches are equal in size and nearly independent. A statistic is computed from all of them, and
again with each left out. The scatter of those replicates gives its error, however nonlinear it is
and however the test rows are correlated (Efron and Stein 1981). One batch has no error.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float

# The quantiles one standard deviation either side of a normal's mean.
QUANTILES = (0.15865525393145707, 0.5, 0.8413447460685429)


class Estimate(NamedTuple):
    """A statistic of all the batches, and of all but each one."""

    value: Float[np.ndarray, "*shape"]
    replicates: Float[np.ndarray, "batch *shape"]

    @property
    def se(self) -> Float[np.ndarray, "*shape"]:
        """The jackknife standard error."""
        return np.sqrt((len(self.replicates) - 1) * self.replicates.var(axis=0))

    @property
    def unbiased_value(self) -> Float[np.ndarray, "*shape"]:
        """The value without its bias of order 1 / draws."""
        return self.value - (len(self.replicates) - 1) * (self.replicates.mean(axis=0) - self.value)


def transform_estimates(function: Callable[..., np.ndarray], *estimates: Estimate) -> Estimate:
    """Return a function of estimates. It must broadcast over leading axes."""
    return Estimate(*(function(*parts) for parts in zip(*estimates, strict=True)))


def estimate_mean(batches: Float[np.ndarray, "batch *shape"]) -> Estimate:
    """Return the mean over the batches."""
    if len(batches) == 1:
        return Estimate(batches[0], batches)
    weights = (1 - np.eye(len(batches))) / (len(batches) - 1)
    return Estimate(batches.mean(axis=0), np.tensordot(weights, batches, axes=1))


def estimate_log_mean(log_batches: Float[np.ndarray, "batch *shape"]) -> Estimate:
    """Return the log of the mean over the batches, from logs."""
    offset, tiny = log_batches.max(axis=0), np.finfo(float).tiny
    mean = estimate_mean(np.exp(log_batches - offset))
    return transform_estimates(lambda values: offset + np.log(np.maximum(values, tiny)), mean)


def estimate_moments(
    mean: Float[np.ndarray, "batch *shape"], var: Float[np.ndarray, "batch *shape"]
) -> tuple[Estimate, Estimate]:
    """Return the mean and the standard deviation of all draws, from each batch's moments."""
    offsets = mean - mean.mean(axis=0)
    moments = estimate_mean(offsets), estimate_mean(var + offsets**2)
    sd = transform_estimates(lambda m, s: np.sqrt(np.maximum(s - m**2, 0)), *moments)
    return estimate_mean(mean), sd


def estimate_median_and_spread(
    f: Float[np.ndarray, "chain draw *shape"], batch_count: int
) -> tuple[Estimate, Estimate]:
    """Return what replaces `estimate_moments` under heavy tails, and equals it for a normal.

    The spread is half the width of the central 68% interval.
    """
    draws = f.reshape(-1, *f.shape[2:])
    batch = np.arange(len(draws)) * batch_count // len(draws)
    values = np.quantile(draws, QUANTILES, axis=0)
    replicates = np.stack(
        [np.quantile(draws[batch != b], QUANTILES, axis=0) for b in range(batch_count)]
    )
    # A quantile is not smooth, so the jackknife's estimate of its bias is noise larger than its
    # error. Centring the replicates keeps their scatter alone.
    replicates += values - replicates.mean(axis=0)
    low, median, high = map(Estimate, values, replicates.swapaxes(0, 1))
    return median, transform_estimates(lambda a, b: (b - a) / 2, low, high)


def estimate_paired_difference(
    log_predictive: Estimate, reference: Float[np.ndarray, " point"]
) -> tuple[float, float]:
    """Return the mean over test rows of ``log_predictive - reference``, and its standard error.

    The error covers both the sampling of the test rows and Monte Carlo noise.
    """
    differences = log_predictive.value - reference
    row_var = differences.var(ddof=1) / differences.size if differences.size > 1 else 0.0
    mcse = transform_estimates(lambda logs: logs.mean(axis=-1), log_predictive).se
    return float(differences.mean()), float(np.sqrt(row_var + mcse**2))
