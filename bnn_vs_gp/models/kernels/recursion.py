"""The kernel of an infinitely wide network, layer by layer, in pure JAX.

    K(x, x')  =  bias_var + input_weight_var x·x' / inputs       at the first layer, and then
    K(x, x')  ←  bias_var + weight_var E[φ(u) φ(v)],  (u, v) ~ N(0, K)

once for each hidden layer (Matthews et al. 2018, equations 9 and 13; Lee et al. 2018).
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bnn_vs_gp.models.activations import Activation, KernelMap, Moment
from bnn_vs_gp.models.expectations import hermite
from bnn_vs_gp.models.expectations.quadrature import build_rule, differentiate_function
from bnn_vs_gp.models.network import Variances

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

# The error allowed to a Hermite series, relative to sqrt(K(x, x) K(x', x')), after the last layer.
TOLERANCE = 1e-6


class Pairs(NamedTuple):
    """The statistics of two sets of inputs that the kernel depends on."""

    products: Float[Array, "row point"]  # x·x' / inputs.
    squares: Float[Array, " row+point"]  # x·x / inputs, for the first set and then the second.
    is_same: Bool[Array, "row point"]  # Whether x and x' are one point.


def build_pairs(
    dots: Float[Array, "row point"],
    norms: Float[Array, " row+point"],
    input_count: int | Float[Array, ""],
) -> Pairs:
    """Return `Pairs`, from the dot products x·x' and x·x of rows with ``input_count`` columns."""
    rounding = 4 * input_count**0.5 * jnp.finfo(dots.dtype).eps
    distance = abs(dots - norms[: len(dots), None]) + abs(dots - norms[None, len(dots) :])
    return Pairs(dots * (1 / input_count), norms * (1 / input_count), distance <= rounding * dots)


def compute_mean_square(phi: Activation, var: Float[Array, " row"]) -> Float[Array, " row"]:
    """Return E[φ(u)²] for u ~ N(0, var)."""
    if phi.kernel_map is None:
        return build_rule(phi.function, var).mean_square
    return phi.kernel_map(var, var, var)


def compute_expectations(
    kernel_map: KernelMap, cov: Moment, var1: Moment, var2: Moment
) -> tuple[Moment, Moment]:
    """Return E[φ(u) φ(v)] and E[φ'(u) φ'(v)], for u and v with these moments."""
    # By Price's theorem, the second is the slope of the first.
    return jax.jvp(lambda cov: kernel_map(cov, var1, var2), (cov,), (jnp.ones_like(cov),))


def compute_variance(
    phi: Activation,
    depth: int | Int[Array, ""],
    variances: Variances,
    squares: Float[Array, " row"],
) -> Float[Array, " row"]:
    """Return K(x, x) at the output, for inputs with these mean squares."""
    weight_var, bias_var, input_weight_var = (jnp.asarray(v, squares.dtype) for v in variances)
    return jax.lax.fori_loop(
        0,
        depth,
        lambda _, var: bias_var + weight_var * compute_mean_square(phi, var),
        bias_var + input_weight_var * squares,
    )


class _Layer(NamedTuple):
    """The state of the recursion. The last three are shaped as ``cov``, or None if unused."""

    cov: Float[Array, "row point"]
    var: Float[Array, " row+point"]
    ntk: Any
    cov_error: Any
    ntk_error: Any


def compute_covariance(
    phi: Activation,
    depth: int | Int[Array, ""],
    variances: Variances,
    pairs: Pairs,
    tangent: bool = False,
    margin: float | Float[Array, ""] = 4.0,
) -> Float[Array, "row point"]:
    """Return K(x, x') at the output or, with ``tangent``, the neural tangent kernel.

    A Hermite series aims at ``1 / margin`` of its layer's fraction of the tolerance. Its error
    bounds are carried through the later layers, and an entry that exceeds the tolerance is NaN.
    """
    products, squares, is_same = pairs
    weight_var, bias_var, input_weight_var = (jnp.asarray(v, squares.dtype) for v in variances)
    tolerance = max(TOLERANCE, 1000 * float(jnp.finfo(squares.dtype).eps))

    def split_variances(var: Array) -> tuple[Array, Array]:
        return var[: len(is_same), None], var[None, len(is_same) :]

    def advance_layer(_: Array, layer: _Layer) -> _Layer:
        moments = (
            _restore_variance(layer.cov, is_same, split_variances(layer.var)[0]),
            *split_variances(layer.var),
        )
        ntk, cov_error, ntk_error = layer[2:]
        if phi.kernel_map:
            mean, slope = compute_expectations(phi.kernel_map, *moments)
        else:
            layer_tolerance = jnp.asarray(tolerance / margin / depth, squares.dtype)
            mean, slope, error = hermite.compute_series(phi.function, *moments, layer_tolerance)
            cov_error = weight_var * (error + abs(slope) * layer.cov_error)
            if tangent:  # The slope converges later than the mean, so it gets its own series.
                slope, curvature, error = hermite.compute_series(
                    differentiate_function(phi.function), *moments, layer_tolerance
                )
                slope_error = error + abs(curvature) * layer.cov_error
                ntk_error = cov_error + weight_var * (
                    abs(slope * ntk_error) + abs(ntk) * slope_error
                )
        cov = bias_var + weight_var * mean
        if tangent:  # Jacot et al. (2018), theorem 1.
            ntk = cov + weight_var * slope * ntk
        var = bias_var + weight_var * compute_mean_square(phi, layer.var)
        return _Layer(cov, var, ntk, cov_error, ntk_error)

    cov, var = bias_var + input_weight_var * products, bias_var + input_weight_var * squares
    error = None if phi.kernel_map else jnp.zeros_like(cov)
    first = _Layer(cov, var, cov if tangent else None, error, error if tangent else None)
    last = jax.lax.fori_loop(0, depth, advance_layer, first)

    var1, var2 = split_variances(last.var)
    result = last.ntk if tangent else _restore_variance(last.cov, is_same, var1)
    if phi.kernel_map:
        return result
    # The tangent kernel's diagonal is at least the variance, and at least any of its entries.
    scale = jnp.maximum(jnp.sqrt(var1) * jnp.sqrt(var2), abs(result))
    error = last.ntk_error if tangent else last.cov_error
    return jnp.where(error <= tolerance * scale, result, jnp.nan)


@jax.custom_jvp
def _restore_variance(cov: Array, is_same: Array, var: Array) -> Array:
    """Remove the rounding from a point's covariance with itself: a chaotic prior amplifies it."""
    return jnp.where(is_same, var, cov)


_restore_variance.defjvp(lambda primals, tangents: (_restore_variance(*primals), tangents[0]))
