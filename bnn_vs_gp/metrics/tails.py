"""How heavy the tails of draws are, averaged over the points. Their law is symmetric about zero."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.metrics.jackknife import Estimate, estimate_mean, transform_estimates

if TYPE_CHECKING:
    from jaxtyping import Float

# A normal's central 95% interval over its central 50% interval.
NORMAL_TAIL_RATIO = 1.959963984540054 / 0.6744897501960817


def estimate_excess_kurtosis(f: Float[np.ndarray, "repeat draw point"]) -> Estimate:
    """Return the excess kurtosis, which is 0 for a normal."""
    magnitudes = _compute_magnitudes(f)
    squares = np.square(magnitudes / magnitudes.max(axis=(0, 1)))
    second, fourth = (estimate_mean(power.mean(1)) for power in (squares, squares**2))
    return transform_estimates(lambda m2, m4: _average_points(m4 / m2**2) - 3, second, fourth)


def estimate_tail_ratio(f: Float[np.ndarray, "repeat draw point"]) -> Estimate:
    """Return the central 95% interval over the central 50% interval, relative to a normal's.

    It is not finite if ``f`` is zero in half the draws at some point, as the output of a narrow
    ReLU network with no bias can be.
    """
    median, tail = np.quantile(_compute_magnitudes(f), [0.5, 0.95], axis=1)
    return estimate_mean(_average_points(tail / median) / NORMAL_TAIL_RATIO)


def _compute_magnitudes(
    f: Float[np.ndarray, "repeat draw point"],
) -> Float[np.ndarray, "repeat draw nonzero_point"]:
    """Return the absolute values, without the points at which every draw is zero."""
    return np.abs(f[..., f.any(axis=(0, 1))])


def _average_points(values: Float[np.ndarray, "*shape point"]) -> Float[np.ndarray, "*shape"]:
    """Return the mean over the last axis, and NaN if that is empty."""
    return values.sum(-1) / values.shape[-1]
