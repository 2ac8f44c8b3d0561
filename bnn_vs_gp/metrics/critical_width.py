"""From measurements at a few widths: the 1/width law, and the width from which a network is its GP.

Under the law, width × value is constant. Narrow networks deviate from it, so the critical width
does not assume the law. It assumes only that width × value is monotonic between two neighbouring
widths, and that beyond the widest the curve's slope tends to the law's.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnn_vs_gp.lazy import scipy
from bnn_vs_gp.limits import MAX_WIDTH

if TYPE_CHECKING:
    from jaxtyping import Float

_RESAMPLE_COUNT = 4000
_MIN_ERROR = 1e-12


class Curve(NamedTuple):
    """One difference between network and GP, measured at ascending widths.

    Attributes:
        widths: The measured widths.
        values: The difference at each width, which may have either sign.
        errors: The Monte Carlo standard error of each value.
        tolerance: The size that a GP-like network's difference stays under.
    """

    widths: Float[np.ndarray, " width"]
    values: Float[np.ndarray, " width"]
    errors: Float[np.ndarray, " width"]
    tolerance: float = math.inf


class Law(NamedTuple):
    """The fit ``value = coefficient / (width + bend)``, which holds from ``start`` up."""

    coefficient: float
    se: float
    bend: float
    start: int


class CriticalWidth(NamedTuple):
    """The width from which every curve stays within its tolerance.

    Attributes:
        width: The estimate. None if the measurements do not bound it from above.
        low: The lower end of an interval that holds the true width at least 95% of the time.
        high: The upper end, which may be infinite.
        extrapolated: Whether the estimate lies outside the measured widths.
    """

    width: int | None
    low: float
    high: float
    extrapolated: bool


def fit_law(curve: Curve) -> Law | None:
    """Fit the law to as many of the widest networks as pass a chi-squared test at 5%.

    The bend is fitted only if the plain law fails. Returns None unless the widths span a factor of
    two, and reach twice the bend: short of that, almost any curve fits.
    """
    widest = curve.widths.max(initial=1)
    for first in np.flatnonzero(curve.widths <= widest / 2):
        widths, values, errors = (column[first:] for column in curve[:3])
        weights = np.maximum(errors, _MIN_ERROR) ** -2.0
        for bends in (np.zeros(1), np.geomspace(0.01, widest / 2, 2000)):
            # Given the bend, the coefficient is a weighted least-squares fit.
            basis = 1 / (widths + bends[:, None])
            precisions = basis**2 @ weights
            coefficients = basis @ (weights * values) / precisions
            chi_squared = (values - coefficients[:, None] * basis) ** 2 @ weights
            best, degrees_of_freedom = chi_squared.argmin(), len(widths) - min(len(bends), 2)
            if (
                degrees_of_freedom > 0
                and scipy.special.chdtrc(degrees_of_freedom, chi_squared[best]) >= 0.05
            ):
                # One standard error is the coefficient's range while chi-squared grows by one.
                margin = 1 + chi_squared[best] - chi_squared
                is_within = margin >= 0
                se = abs(coefficients[is_within] - coefficients[best])
                se += np.sqrt(margin[is_within] / precisions[is_within])
                return Law(coefficients[best], se.max(), bends[best], int(widths[0]))
    return None


def locate_critical_width(curves: Sequence[Curve], *, converges: bool = True) -> CriticalWidth:
    """Return the width from which all ``curves``, which share their widths, stay in tolerance.

    The interval combines two uncertainties. Each curve is resampled within its Monte Carlo errors,
    and each sample gives the earliest and the latest crossing that its shape allows.

    Args:
        curves: The gap and, if it was computed, the evidence difference.
        converges: Whether the network is known to tend to the GP. If not, nothing is
            extrapolated to wider networks.
    """
    widths = curves[0].widths
    if len(widths) == 0:
        return CriticalWidth(None, 1, math.inf, False)
    rng = np.random.default_rng(0)
    earliest, latest = np.max([_sample_crossing_bounds(curve, rng) for curve in curves], axis=0)
    if not converges:
        earliest = np.minimum(earliest, widths[-1])
        latest = np.where(latest > widths[-1], np.inf, latest)
    low = float(np.floor(np.quantile(earliest, 0.025, method="lower")))
    high = float(np.ceil(np.quantile(latest, 0.975, method="higher")))
    high = high if high <= MAX_WIDTH else math.inf
    estimate = max(_estimate_crossing(curve) for curve in curves)
    if estimate > widths[-1] and math.inf in (estimate, high):
        return CriticalWidth(None, low, math.inf, False)
    width = math.ceil(min(max(estimate, low), high))
    return CriticalWidth(width, low, high, not widths[0] <= width <= widths[-1])


def _estimate_crossing(curve: Curve) -> float:
    """Return the point estimate of the width at which ``curve`` enters its tolerance."""
    widths = curve.widths
    # A value smaller than its standard error is not known to be zero.
    noise = np.clip(curve.errors / curve.tolerance, _MIN_ERROR, 0.5)
    ratio = np.maximum(np.abs(curve.values) / curve.tolerance, noise)
    outside = np.flatnonzero(ratio >= 1)
    if len(outside) == 0:
        return widths[0] * ratio[0]
    last = outside[-1]
    if last + 1 < len(widths):
        fraction = math.log(ratio[last]) / math.log(ratio[last] / ratio[last + 1])
        return widths[last] * (widths[last + 1] / widths[last]) ** fraction
    # Past the widest network, follow c / (width + b): the law, with its bend.
    start_index = _find_slope_start(widths)
    inverse_increase = 1 / ratio[-1] - 1 / ratio[start_index]
    if inverse_increase <= 0:
        return math.inf
    return widths[-1] + (1 - 1 / ratio[-1]) * (widths[-1] - widths[start_index]) / inverse_increase


def _sample_crossing_bounds(curve: Curve, rng: np.random.Generator) -> Float[np.ndarray, "2 draw"]:
    """Return the earliest and latest crossing of each resample of ``curve`` within its errors."""
    widths, draw_indices = curve.widths, np.arange(_RESAMPLE_COUNT)
    ratio = rng.normal(curve.values, curve.errors, (_RESAMPLE_COUNT, len(widths))) / curve.tolerance
    outside = np.abs(ratio) >= 1
    last = len(widths) - 1 - np.argmax(outside[:, ::-1], axis=1)
    next_index = np.minimum(last + 1, len(widths) - 1)
    ratio = ratio * np.sign(ratio[draw_indices, last])[:, None]

    # The law through a point crosses at width × ratio.
    by_last = widths[last] * ratio[draw_indices, last]
    by_next = np.clip(widths[next_index] * ratio[draw_indices, next_index], widths[last], None)
    between = np.minimum([by_last, by_next], widths[next_index])

    start_index = _find_slope_start(widths)
    with np.errstate(all="ignore"):
        slope = np.log(ratio[:, start_index] / ratio[:, -1]) / np.log(
            widths[-1] / widths[start_index]
        )
        by_slope = np.where(slope > 0, widths[-1] * ratio[:, -1] ** (1 / slope), np.inf)

    bounds = np.sort(np.where(outside[:, -1], [by_last, by_slope], between), axis=0)
    return np.where(outside.any(axis=1), bounds, [[1], [widths[0]]])


def _find_slope_start(widths: Float[np.ndarray, " width"]) -> int:
    """Return the index of the last width up to half the widest, so the slope exceeds the noise."""
    return max(int(np.searchsorted(widths, widths[-1] / 2, side="right")) - 1, 0)
