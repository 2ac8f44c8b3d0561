"""The functions of an angle that the closed-form kernels are made of.

XLA's own float64 arccos takes most of a kernel's time on a CPU. Each function here is one square
root and one polynomial, accurate to rounding. Each also states its derivative, since autodiff
through the square root gives NaN at a correlation of ±1, where the true slope is often finite.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import Chebyshev, Polynomial

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

# E[u^n v^n] for standard normals, in powers of their correlation.
PRODUCT_MOMENTS = ((1.0,), (0.0, 1.0), (1.0, 0.0, 2.0), (0.0, 9.0, 0.0, 6.0))


def compute_sd(var: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Return the standard deviation. Its infinite slope at 0 is kept out of gradients."""
    return jnp.where(var == 0, 0, jnp.sqrt(jnp.where(var == 0, 1, var)))


def compute_correlation(
    cov: Float[Array, "*pair"], var1: Float[Array, "*#pair"], var2: Float[Array, "*#pair"]
) -> tuple[Float[Array, "*pair"], Float[Array, "*#pair"], Float[Array, "*#pair"]]:
    """Return the correlation and both standard deviations. A constant has correlation 0."""
    sd1, sd2 = compute_sd(var1), compute_sd(var2)
    return cov * (1 / jnp.where(sd1 == 0, 1, sd1)) * (1 / jnp.where(sd2 == 0, 1, sd2)), sd1, sd2


def is_aligned(c: Float[Array, "*pair"]) -> Bool[Array, "*pair"]:
    """Return whether a correlation is ±1 to within rounding."""
    return jnp.abs(c) >= 1 - max(1e-14, 4 * float(jnp.finfo(c.dtype).eps))


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def compute_arc_cosine(order: int, c: Float[Array, "*pair"]) -> Float[Array, "*pair"]:
    """Return E[max(u, 0)^order max(v, 0)^order] for standard normals with correlation ``c``.

    This is J(θ) / 2π of Cho and Saul (2009), with c = cos θ. Order 0 is the step.
    """
    t = jnp.maximum(1 - jnp.abs(c), 0)
    if order == 0:  # The slope is infinite at ±1, so rounding there would grow with each layer.
        t = jnp.where(is_aligned(c), 0, t)
    # The value at -|c|. Integrating arccos(1 - t) term by term, `order` times, gives this form.
    prefactor = math.factorial(order) ** 2 / math.gamma(order + 1.5) / math.sqrt(8 * math.pi)
    series = _fit_hypergeometric(order + 1.5, upper_bound=0.5, degree=14 if order else 17)
    at_negative = (
        t**order
        * jnp.sqrt(t)
        * _evaluate_polynomial([prefactor * a / 2**k for k, a in enumerate(series)], t)
    )
    # The four quadrants of (u, v) add up to a plain moment.
    moment = _evaluate_polynomial(PRODUCT_MOMENTS[order], c)
    return jnp.where(c > 0, moment / 2 - (-1) ** order * at_negative, at_negative)


@compute_arc_cosine.defjvp
def _differentiate_arc_cosine(
    order: int, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    (c,), (dc,) = primals, tangents
    if order > 0:
        return compute_arc_cosine(order, c), order**2 * compute_arc_cosine(order - 1, c) * dc
    # A correlation at its bound has no first-order change.
    slope = jax.lax.rsqrt(1 - jnp.where(is_aligned(c), 0, c) ** 2) / (2 * math.pi)
    return compute_arc_cosine(0, c), jnp.where(is_aligned(c), 0, slope) * dc


@jax.custom_jvp
def compute_arcsin(r: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Return the inverse sine. It keeps its relative precision near 0, as deep priors need."""
    magnitude = jnp.abs(r)
    # Past 1/2, use arcsin(r) = π/2 - 2 arcsin(sqrt((1 - r) / 2)).
    is_large, reduced = magnitude > 0.5, jnp.maximum(1 - magnitude, 0) / 2
    series = _evaluate_polynomial(
        _fit_hypergeometric(1.5, upper_bound=0.25, degree=12), jnp.where(is_large, reduced, r * r)
    )
    return jnp.where(
        is_large, jnp.copysign(math.pi / 2 - 2 * jnp.sqrt(reduced) * series, r), r * series
    )


@compute_arcsin.defjvp
def _differentiate_arcsin(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    (r,), (dr,) = primals, tangents
    return compute_arcsin(r), dr / compute_cosine(r)


def compute_cosine(r: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Return cos(arcsin r), for an ``r`` strictly between -1 and 1 to within rounding."""
    return jnp.sqrt(jnp.maximum(1 - r * r, jnp.finfo(r.dtype).eps))


@functools.cache
def _fit_hypergeometric(c: float, upper_bound: float, degree: int) -> tuple[float, ...]:
    """Fit a polynomial to Gauss's 2F1(1/2, 1/2; c; z) on [0, upper_bound], lowest power first."""
    k = np.arange(80)
    taylor = Polynomial(np.cumprod([1, *((k + 0.5) ** 2 / ((k + c) * (k + 1)))]))
    truncated = taylor.convert(domain=[0, upper_bound], kind=Chebyshev).cutdeg(degree)
    return tuple(np.real(truncated.convert(kind=Polynomial).coef).tolist())


def _evaluate_polynomial(coefficients: list[float] | tuple[float, ...], x: Array) -> Array:
    """Apply Horner's rule, unrolled so that XLA fuses it with the adjacent operations."""
    total = jnp.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total
