"""The rate at which a distance falls with width."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float, Int


class PowerLaw(NamedTuple):
    """The fit value = scale * width^(-rate), from ``first_width`` to ``last_width``.

    Every field is NaN if there is no fit.
    """

    rate: float = math.nan
    rate_se: float = math.nan
    scale: float = math.nan
    first_width: float = math.nan
    last_width: float = math.nan


def fit_power_law(
    widths: Int[np.ndarray, " width"],
    values: Float[np.ndarray, " width"],
    errors: Float[np.ndarray, " width"],
) -> PowerLaw:
    """Fit the law by weighted least squares on the logarithms.

    The law only holds for wide networks, and a logarithm needs a value that is significantly
    positive. So the fit ends before the first value under three standard errors, and spans a
    factor of five in width.
    """
    end = int(np.cumprod((values > 3 * errors) & (errors > 0)).sum())
    if end < 2:
        return PowerLaw()
    span = slice(min(np.searchsorted(widths, widths[end - 1] / 5), end - 2), end)
    log_widths, log_values = np.log(widths[span]), np.log(values[span])
    weights = values[span] / errors[span]
    line, cov = np.polyfit(log_widths, log_values, 1, w=weights, cov="unscaled")
    # Residuals that exceed the points' errors increase the rate's error too.
    residuals = weights * (log_values - np.polyval(line, log_widths))
    reduced_chi_squared = np.sum(residuals**2) / max(len(residuals) - 2, 1)
    return PowerLaw(
        rate=-line[0],
        rate_se=math.sqrt(cov[0, 0] * max(reduced_chi_squared, 1)),
        scale=math.exp(line[1]),
        first_width=float(widths[span][0]),
        last_width=float(widths[span][-1]),
    )
