"""The gap: how many of a reference posterior's standard deviations another posterior lies from it.

It is the root mean square, over (point, output), of the distance between the two pairs (mean, sd).
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnn_vs_gp.metrics.jackknife import Estimate, transform_estimates

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

# A standard deviation under this share of the predictions' size is lost in rounding.
RESOLUTION = 1e-6


class Reference(NamedTuple):
    """An exact posterior. ``origin`` is the value that its computation took for zero."""

    mean: Float[np.ndarray, "point output"]
    sd: Float[np.ndarray, "point output"]
    origin: Float[np.ndarray, " output"] | float = 0.0

    @property
    def is_uncertain(self) -> Bool[np.ndarray, "point output"]:
        """Where the standard deviation is more than rounding error, and so can be a unit."""
        return self.sd > RESOLUTION * np.hypot(self.mean - self.origin, self.sd).max(axis=0)


def estimate_gap(mean: Estimate, sd: Estimate, reference: Reference) -> tuple[float, float]:
    """Return the gap where the reference is uncertain, and its standard error.

    Monte Carlo noise only ever adds to a square, so its share is taken out.
    """
    is_used = reference.is_uncertain
    unit = reference.sd[is_used] * np.sqrt(is_used.sum())

    def compute_offsets(m: np.ndarray, s: np.ndarray) -> np.ndarray:
        return np.hstack([d[..., is_used] / unit for d in (m - reference.mean, s - reference.sd)])

    offsets = transform_estimates(compute_offsets, mean, sd)
    square = transform_estimates(lambda d: np.sum(d**2, axis=-1), offsets)

    # If the true square is t, its estimate has variance slope·t + 2 tr(C²), with C the covariance
    # of the offsets. The second term is a chi-squared's, and all that is left near zero.
    batch_count = len(offsets.replicates)
    noise = offsets.replicates - offsets.replicates.mean(axis=0)
    var_at_zero = 2 * np.sum((noise @ noise.T * (batch_count - 1) / batch_count) ** 2)
    slope = float(square.se**2 / square.value) if square.value else 0.0

    # So the interval is two standard errors either way on the scale sqrt(slope·t + 2 tr(C²)),
    # where the error is constant. For the gap it is asymmetric near zero: report its longer side.
    estimate = max(float(square.unbiased_value), 0.0)
    center, half_width = estimate + slope, 2 * np.sqrt(slope * estimate + var_at_zero)
    lower = max(center - half_width, 0.0) if half_width >= 2 * slope else 0.0
    low, value, high = np.sqrt([lower, estimate, center + half_width])
    return float(value), float(max(high - value, value - low) / 2)


def compute_row_gaps(
    mean: Float[np.ndarray, "point output"],
    sd: Float[np.ndarray, "point output"],
    reference: Reference,
) -> Float[np.ndarray, " point"]:
    """Return each test row's own gap. It is NaN where the reference is certain."""
    is_used = reference.is_uncertain
    distances = np.hypot(mean - reference.mean, sd - reference.sd)
    squares = (distances / np.where(is_used, reference.sd, 1)) ** 2
    with np.errstate(invalid="ignore"):
        return np.sqrt(squares.sum(axis=1, where=is_used) / is_used.sum(axis=1))
