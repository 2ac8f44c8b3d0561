"""Order and chaos in deep networks (Poole et al. 2016; Schoenholz et al. 2017).

Layer by layer, a unit's variance q tends to a fixed point of q -> bias_var + weight_var E[phi^2].
There, each layer multiplies the squared distance between two close inputs by the slope
weight_var E[phi'^2]. Below 1 all inputs converge (order), and above 1 they diverge (chaos). Either
way a deep kernel loses its dependence on them, most slowly on the critical line, of slope 1.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np
import xarray as xr

from bnn_vs_gp.backend.devices import use_device
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.models.activations import Activation
from bnn_vs_gp.models.expectations.quadrature import build_rule, differentiate_function
from bnn_vs_gp.models.kernels.recursion import compute_expectations
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.validation import InputError, validate_positive

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike

# The variances at which the two expectations are tabulated; its ends represent 0 and infinity.
LOG_Q = np.linspace(-20, 20, 1001)
CRITICAL_BOUNDS = (1e-3, 1e3)


def phase_map(
    net: Network, weight_vars: ArrayLike | None = None, bias_vars: ArrayLike | None = None
) -> xr.Dataset:
    """The order-to-chaos map of ``net``'s activation, with its critical line.

    Args:
        net: Gives the activation, which must have a derivative.
        weight_vars: The map's columns. By default 50, from 0.1 to 5.
        bias_vars: The map's rows. By default 21, from 0 to 2.

    Returns:
        ``slope`` (bias_var, weight_var), below 1 where the network is ordered and above 1 where it
        is chaotic; ``variance``, the fixed point reached from 1, infinite where there is none; and
        ``critical_weight_var`` (bias_var,), where the slope passes 1, or NaN if it never does.
        ReLU's slope is ``weight_var / 2``, and past its line the variance grows without bound.
    """
    if not net.phi.differentiable:
        raise InputError(f"The activation {net.phi.name} has no derivative, so it has no slope.")
    weights = _validate_axis(
        "weight_vars", np.linspace(0.1, 5, 50) if weight_vars is None else weight_vars
    )
    biases = _validate_axis("bias_vars", np.linspace(0, 2, 21) if bias_vars is None else bias_vars)
    variance, slope = np.stack([_find_fixed_point(net, weights, bias) for bias in biases], axis=1)

    low, high = (np.full(len(biases), end) for end in CRITICAL_BOUNDS)
    for _ in range(30):
        is_ordered = _find_fixed_point(net, middle := np.sqrt(low * high), biases)[1] < 1
        low, high = np.where(is_ordered, middle, low), np.where(is_ordered, high, middle)
    critical = np.where((low > CRITICAL_BOUNDS[0]) & (high < CRITICAL_BOUNDS[1]), high, np.nan)
    axes = ("bias_var", "weight_var")
    return xr.Dataset(
        {
            "slope": (axes, slope),
            "variance": (axes, variance),
            "critical_weight_var": ("bias_var", critical),
        },
        coords={"bias_var": biases, "weight_var": weights},
    )


def _validate_axis(name: str, values: ArrayLike) -> Float[np.ndarray, " value"]:
    return np.array(
        [validate_positive(name, v, allow_zero=True) for v in np.ravel(values).tolist()]
    )


def _find_fixed_point(
    net: Network,
    weight_var: Float[np.ndarray, " case"],
    bias_var: float | Float[np.ndarray, " case"],
) -> Float[np.ndarray, "2 case"]:
    """Return the variance that the layers converge to from 1, and the slope there."""
    mean_square, derivative_mean_square = _tabulate_expectations(net.phi)
    start = len(LOG_Q) // 2
    growth = (
        np.log(np.reshape(bias_var, (-1, 1)) + np.outer(weight_var, mean_square) + 1e-300) - LOG_Q
    )
    # The variance follows the sign of its growth until that first changes.
    is_rising, index = growth[:, [start]] > 0, np.arange(len(LOG_Q))
    is_past_crossing = np.where(
        is_rising, (growth <= 0) & (index > start), (growth > 0) & (index < start)
    )
    left = np.where(
        is_rising[:, 0],
        is_past_crossing.argmax(1) - 1,
        index[-1] - is_past_crossing[:, ::-1].argmax(1),
    )
    left = left.clip(0, len(LOG_Q) - 2)
    before, after = np.take_along_axis(growth, left[:, None] + [[0, 1]], axis=1).T
    fraction = np.divide(before, before - after, out=np.zeros_like(before), where=before > after)
    crossing = LOG_Q[left] + fraction * (LOG_Q[1] - LOG_Q[0])
    log_q = np.where(is_past_crossing.any(1), crossing, np.where(is_rising[:, 0], np.inf, -np.inf))
    return np.stack([np.exp(log_q), weight_var * np.interp(log_q, LOG_Q, derivative_mean_square)])


@functools.lru_cache(maxsize=32)
@use_float64
def _tabulate_expectations(phi: Activation) -> Float[np.ndarray, "2 variance"]:
    """Return E[phi(u)^2] and E[phi'(u)^2] for u ~ N(0, q), at each q of the table."""

    def compute_table(q: jax.Array) -> Sequence[jax.Array]:
        if phi.kernel_map is not None:
            return compute_expectations(phi.kernel_map, q, q, q)
        # At u = v a Hermite series, which takes seconds to compile, is not needed.
        return [
            build_rule(f, q).mean_square
            for f in (phi.function, differentiate_function(phi.function))
        ]

    with use_device(None, prefers_accelerator=False):
        return np.array(jax.jit(compute_table)(np.exp(LOG_Q)))
