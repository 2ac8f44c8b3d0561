"""The kernel map of any function, by Mehler's formula, with a bound on its error.

    E[φ(u) φ(v)] = Σ_k a_k(var u) a_k(var v) c^k,

where c is the correlation, and a_k(var) = E[φ(√var z) h_k(z)] for the orthonormal Hermite
polynomials h_k. By Parseval's identity, the squares of the coefficients left out after K terms sum
to t = E[φ²] - Σ a_k², so the error is at most sqrt(t_u t_v) |c|^K. Terms are added until that is
small: a few dozen for a smooth function, thousands for a kink between nearly equal inputs.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial.chebyshev import chebpts1, chebvander

from bnn_vs_gp.models.expectations.angles import compute_correlation, is_aligned
from bnn_vs_gp.models.expectations.quadrature import (
    MAX_Z,
    Function,
    build_rule,
    compute_normal_density,
    differentiate_function,
)

if TYPE_CHECKING:
    from jaxtyping import Float

# The most terms on a coarse grid and, where those are too few, on a fine one.
MAX_COARSE_TERMS, MAX_FINE_TERMS = 512, 16_384
BLOCK_SIZE = 32  # Terms added at a time.
GRID = chebpts1(32)  # Where the Hermite functions are evaluated in each panel.
# On an accelerator, a float32 product would otherwise be rounded to TF32.
PRECISION = "highest"


class Series(NamedTuple):
    """E[φ(u) φ(v)] at each pair."""

    mean: Float[Array, "*pair"]
    slope: Float[Array, "*pair"]  # Its derivative in the covariance.
    error: Float[Array, "*pair"]  # A bound on its error.


class _PartialSum(NamedTuple):
    """A series after ``k`` terms."""

    k: Float[Array, ""]
    hermite: tuple[Array, Array]  # h_(k-1) and h_k on the grid, times the normal density.
    tail: Float[Array, " variance"]  # E[φ²] - Σ a².
    power: Float[Array, "*pair"]  # c^k.
    sums: list[Float[Array, "*pair"]]


def compute_series(
    function: Function,
    cov: Float[Array, "*pair"],
    var1: Float[Array, "*#pair"],
    var2: Float[Array, "*#pair"],
    tolerance: Float[Array, ""],
) -> Series:
    """Sum the series until its error is at most ``tolerance`` times sqrt(E[φ(u)²] E[φ(v)²])."""
    # Where u = v the series converges most slowly, and one-dimensional quadrature has the answer.
    mean_var = (var1 + var2) / 2
    is_same = is_aligned(cov / jnp.where(mean_var == 0, 1, mean_var)) & (cov > 0)
    off_diagonal = _compute_mehler_series(
        function, jnp.where(is_same, 0, cov), var1, var2, tolerance
    )
    var = jnp.append(var1, var2)
    mean_square = sum(_split_variances(build_rule(function, var).mean_square, var1, var2)) / 2
    slope = jax.lax.stop_gradient(build_rule(differentiate_function(function), var1).mean_square)
    slope = jnp.nan_to_num(slope)  # Keeps the mean finite if E[φ'²] is not.
    on_diagonal = Series(mean_square + slope * (cov - mean_var), slope, jnp.zeros_like(cov))
    return jax.tree.map(functools.partial(jnp.where, is_same), on_diagonal, off_diagonal)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _compute_mehler_series(function: Function, *arguments: Array) -> Series:
    (mean, slope), error = _sum_series(function, ((0, 0), (1, 1)), *arguments)
    return Series(mean, slope, error)


@_compute_mehler_series.defjvp
def _differentiate_mehler_series(
    function: Function, primals: tuple, tangents: tuple
) -> tuple[Series, Series]:
    # JAX cannot reverse a loop of unknown length, but the partial derivatives are series too:
    # E[φ'(u) φ'(v)] in the covariance, and E[φ''(u) φ(v)] / 2 in u's variance (Price's theorem).
    (mean, slope, curvature1, curvature2), error = _sum_series(
        function, ((0, 0), (1, 1), (2, 0), (0, 2)), *primals
    )
    tangent = slope * tangents[0] + (curvature1 * tangents[1] + curvature2 * tangents[2]) / 2
    return Series(mean, slope, error), Series(tangent, *[jnp.zeros_like(mean)] * 2)


def _sum_series(
    function: Function,
    orders: tuple[tuple[int, int], ...],
    cov: Float[Array, "*pair"],
    var1: Float[Array, "*#pair"],
    var2: Float[Array, "*#pair"],
    tolerance: Float[Array, ""],
) -> tuple[list[Float[Array, "*pair"]], Float[Array, "*pair"]]:
    """Return E[φ^(i)(u) φ^(j)(v)] for each (i, j) in ``orders``, and the error bound of (0, 0)."""
    c, sd1, sd2 = compute_correlation(cov, var1, var2)
    c = jnp.clip(c, -1, 1)
    var, sd = (jnp.append(a, b) for a, b in ((var1, var2), (sd1, sd2)))
    inverse_sd = jnp.where(sd == 0, 0, 1 / sd)[None]

    def split_variances(stacked: Array) -> tuple[Array, Array]:
        return _split_variances(stacked, var1, var2)

    def compute_geometric_mean(stacked: Array) -> Array:
        return jnp.multiply(*split_variances(jnp.sqrt(jnp.abs(stacked))))

    def sum_terms(max_term_count: int) -> tuple[list[Array], Array, Array]:
        mean_square, initial_hermite, compute_block = _prepare_coefficients(
            function, var, max_term_count
        )
        scale = compute_geometric_mean(mean_square)

        def bound_error(state: _PartialSum) -> Array:
            return compute_geometric_mean(state.tail) * jnp.abs(state.power)

        def exceeds_tolerance(state: _PartialSum) -> Array:
            # Early terms are cheap, so their tolerance is tighter.
            return jnp.any(
                bound_error(state) > scale * tolerance * jnp.minimum(state.k / 256, 1) ** 4
            )

        def add_block(state: _PartialSum) -> _PartialSum:
            hermite, a = compute_block(state.k, state.hermite)
            # The derivative's coefficients are sqrt(k + 1) a_(k+1) / sd.
            root = jnp.sqrt(state.k + jnp.arange(1, BLOCK_SIZE + 2, dtype=c.dtype))[:, None]
            slope = root * a[1:] * inverse_sd
            by_order = [
                split_variances(b[:BLOCK_SIZE])
                for b in (a, slope, root[:-1] * slope[1:] * inverse_sd)
            ]
            sums = [
                total + state.power * _evaluate_horner(by_order[i][0], by_order[j][1], c)
                for total, (i, j) in zip(state.sums, orders, strict=True)
            ]
            tail = state.tail - (a[:BLOCK_SIZE] ** 2).sum(0)
            return _PartialSum(
                state.k + BLOCK_SIZE, hermite, tail, state.power * c**BLOCK_SIZE, sums
            )

        zero = jnp.zeros_like(c)
        state = jax.lax.while_loop(
            lambda state: (state.k == 0) | ((state.k < max_term_count) & exceeds_tolerance(state)),
            add_block,
            _PartialSum(
                jnp.zeros((), c.dtype), initial_hermite, mean_square, zero + 1, [zero] * len(orders)
            ),
        )
        return state.sums, bound_error(state), exceeds_tolerance(state)

    *coarse, needs_more_terms = sum_terms(MAX_COARSE_TERMS)
    return jax.lax.cond(
        needs_more_terms, lambda: sum_terms(MAX_FINE_TERMS)[:2], lambda: tuple(coarse)
    )


def _prepare_coefficients(
    function: Function, var: Float[Array, " variance"], max_term_count: int
) -> tuple[Float[Array, " variance"], tuple[Array, Array], Callable]:
    """Return E[φ²] for each variance, and the state and step that give its a_k block by block.

    Each variance has nodes of its own, but the Hermite functions are polynomials on the equal
    panels that all share. So the integrand's weight is moved to one grid, and a block of
    coefficients is one matrix product.
    """
    # Each panel spans about three periods of the last Hermite function.
    panel_count = math.ceil(MAX_Z * (math.sqrt(max_term_count) + 3) / 10)
    half_width = MAX_Z / panel_count
    z, weights, values, mean_square = build_rule(function, var, panel_count)
    panel = jnp.clip((z.mean(-1) + MAX_Z) // (2 * half_width), 0, panel_count - 1)
    t, mass = (z + MAX_Z) / half_width - (2 * panel[..., None] + 1), weights * values
    _, moments = jax.lax.scan(  # Against each Chebyshev polynomial in turn.
        lambda pair, _: ((pair[1], 2 * t * pair[1] - pair[0]), pair[0].sum(-1)),
        (mass, mass * t),
        length=len(GRID),
    )
    sum_by_panel = functools.partial(jax.ops.segment_sum, num_segments=panel_count)
    moments = jax.vmap(sum_by_panel)(moments.transpose(1, 2, 0), panel.astype(int))
    to_grid = jnp.asarray(np.linalg.inv(chebvander(GRID, len(GRID) - 1)), var.dtype)
    masses = jnp.matmul(moments, to_grid, precision=PRECISION).reshape(len(var), -1)
    grid = jnp.asarray(
        np.add.outer(2 * np.arange(panel_count) + 1, GRID).ravel() * half_width - MAX_Z, var.dtype
    )

    def advance_hermite(pair: tuple[Array, Array], k: Array) -> tuple[tuple[Array, Array], Array]:
        previous, current = pair
        return (current, (grid * current - jnp.sqrt(k) * previous) / jnp.sqrt(k + 1)), current

    def compute_block(k: Array, pair: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
        """Return each variance's next block of coefficients, and 2 more for the derivatives."""
        _, hermite = jax.lax.scan(
            advance_hermite, pair, k + jnp.arange(BLOCK_SIZE + 2, dtype=var.dtype)
        )
        coefficients = jnp.matmul(hermite, masses.T, precision=PRECISION)
        return (hermite[BLOCK_SIZE - 1], hermite[BLOCK_SIZE]), coefficients

    return mean_square, (jnp.zeros_like(grid), compute_normal_density(grid)), compute_block


def _evaluate_horner(
    a: Float[Array, "term *#pair"], b: Float[Array, "term *#pair"], c: Float[Array, "*pair"]
) -> Float[Array, "*pair"]:
    """Return Σ_k a[k] b[k] c^k, unrolled so that XLA makes one pass over the pairs."""
    total = a[-1] * b[-1]
    for k in reversed(range(len(a) - 1)):
        total = total * c + a[k] * b[k]
    return total


def _split_variances(stacked: Array, var1: Array, var2: Array) -> tuple[Array, Array]:
    """Undo ``jnp.append(var1, var2)`` along the last axis."""
    first, second = jnp.split(stacked, [var1.size], axis=-1)
    batch_shape = stacked.shape[:-1]
    return first.reshape(batch_shape + var1.shape), second.reshape(batch_shape + var2.shape)
