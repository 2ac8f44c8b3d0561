"""Gaussian expectations of any function of one variable, kinks and jumps included.

Gauss-Hermite nodes straddle kinks, and miss the middle of a function once the variance is large.
So the function is cut, once, into pieces on which it is a polynomial, and each expectation is a
Gauss-Legendre rule on those pieces.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.models.expectations.angles import compute_sd

if TYPE_CHECKING:
    from jaxtyping import Float

Function = Callable[[Array], Array]

MAX_Z = 10.0  # How many standard deviations a rule covers.
NODES, WEIGHTS = np.polynomial.legendre.leggauss(16)
MAX_PIECES = 96  # On each side of 0.
MAX_ARGUMENT = 1e30


class Rule(NamedTuple):
    """A quadrature rule for each variance, and the function's values at its nodes."""

    z: Float[Array, "*batch panel node"]  # The nodes, in standard deviations.
    weights: Float[Array, "*batch panel node"]  # For dz, without the normal density.
    values: Float[Array, "*batch panel node"]
    mean_square: Float[Array, "*batch"]  # E[function²], or NaN where the rule is inaccurate.


def build_rule(function: Function, var: Float[Array, "*batch"], panel_count: int = 20) -> Rule:
    """Return a rule for N(0, var): ``panel_count`` equal panels, each split at the breakpoints."""
    breakpoints, sd = jnp.asarray(find_breakpoints(function), var.dtype), compute_sd(var)[..., None]
    panel_edges = jnp.linspace(-MAX_Z, MAX_Z, panel_count + 1, dtype=var.dtype)
    # The breakpoints are clipped before the division, whose derivative could otherwise overflow.
    cuts = jnp.clip(_broadcast_last_axis(breakpoints, sd), -MAX_Z * sd, MAX_Z * sd) / jnp.where(
        sd == 0, 1, sd
    )
    edges = jnp.sort(jnp.concatenate([_broadcast_last_axis(panel_edges, sd), cuts], -1), -1)[
        ..., None
    ]
    half_width = jnp.diff(edges, axis=-2) / 2
    z = edges[..., :-1, :] + half_width * _broadcast_last_axis(NODES + 1, half_width)
    weights, values = (
        half_width * _broadcast_last_axis(WEIGHTS, half_width),
        function(sd[..., None] * z),
    )

    integrand = weights * compute_normal_density(z) * values**2
    total, outermost = (
        part.sum((-1, -2)) for part in (integrand, integrand * (abs(z) > MAX_Z - 1))
    )
    is_accurate = (MAX_Z * sd[..., 0] <= jnp.minimum(-breakpoints[0], breakpoints[-1])) & (
        outermost <= 1e-9 * total
    )
    return Rule(z, weights, values, jnp.where(is_accurate, total, jnp.nan))


def compute_normal_density(z: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Return the standard normal density."""
    return jnp.exp(-z * z / 2) / math.sqrt(2 * math.pi)


@functools.lru_cache(maxsize=64)
def differentiate_function(function: Function) -> Function:
    """Return the derivative of an elementwise function."""
    return lambda x: jax.jvp(function, (x,), (jnp.ones_like(x),))[1]


@functools.lru_cache(maxsize=64)
def find_breakpoints(function: Function) -> Float[np.ndarray, " breakpoint"]:
    """Return the sorted ends of intervals on which ``function`` is a polynomial to 1e-11."""
    # A new thread is outside whatever JAX is tracing in this one, so it gets concrete values.
    with ThreadPoolExecutor(1) as executor:
        left, right = executor.map(functools.partial(_scan_breakpoints, jax.jit(function)), (-1, 1))
    return np.array([*left[::-1], 0, *right])


@use_float64
def _scan_breakpoints(function: Function, direction: int) -> list[float]:
    """Advance from 0 in ``direction``, each time by the longest step that a polynomial fits."""
    probes = np.cos(np.linspace(0, np.pi, 129))
    basis, _ = np.linalg.qr(np.polynomial.chebyshev.chebvander(probes, len(NODES) - 1))

    def evaluate_probes(start: float, steps: np.ndarray) -> np.ndarray:
        return np.asarray(
            function(jnp.array(direction * (start + np.outer(steps, probes + 1) / 2)))
        )

    position, breakpoints = 0.0, list[float]()
    scale = np.abs(evaluate_probes(0, np.ones(32))).max()
    while position < MAX_ARGUMENT and len(breakpoints) < MAX_PIECES:
        # The shortest step is taken even if nothing fits, which passes a discontinuity.
        accepted_step, rejected_step = 1e-12 * max(position, 1), MAX_ARGUMENT
        for _ in range(10):
            steps = np.geomspace(accepted_step, rejected_step, 32)
            values = evaluate_probes(position, steps)
            with np.errstate(invalid="ignore", over="ignore"):
                residual = np.abs(values - values @ basis @ basis.T).max(1)
            is_fitted = np.isfinite(residual) & (
                residual <= 1e-11 * np.abs(values).max(1).clip(scale)
            )
            failure_index = max(is_fitted.argmin(), 1) if not is_fitted.all() else len(steps)
            accepted_step, rejected_step = (
                steps[failure_index - 1],
                steps[min(failure_index, len(steps) - 1)],
            )
        scale, position = max(scale, np.abs(values[0]).max()), position + accepted_step
        breakpoints.append(direction * position)
    return breakpoints


def _broadcast_last_axis(values: Array | np.ndarray, template: Array) -> Array:
    """Return ``values`` along the last axis, repeated over ``template``'s other axes."""
    return jnp.broadcast_to(
        jnp.asarray(values, template.dtype), (*template.shape[:-1], len(values))
    )
