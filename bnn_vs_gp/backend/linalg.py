"""Small matrix factorisations that are safe under ``vmap`` and threads."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import solve_triangular

if TYPE_CHECKING:
    from jaxtyping import Float


def _serialize_cpu_batches[R](factorize: Callable[[Array], R]) -> Callable[[Array], R]:
    """Decorate ``factorize`` to loop over a batch of matrices on a CPU.

    JAX's batched LAPACK calls wait on the thread pool that they run in, so they deadlock when
    every core makes one.
    """

    @functools.wraps(factorize)
    def factorize_on_platform(matrix: Array) -> R:
        return jax.lax.platform_dependent(matrix, cpu=sequential_vmap(factorize), default=factorize)

    return factorize_on_platform


@_serialize_cpu_batches
def compute_cholesky(matrix: Float[Array, "row row"]) -> Float[Array, "row row"]:
    """Return the lower Cholesky factor."""
    return jnp.linalg.cholesky(matrix, symmetrize_input=False)


@_serialize_cpu_batches
def compute_inverse_cholesky(matrix: Float[Array, "row row"]) -> Float[Array, "row row"]:
    """Return the inverse of the lower Cholesky factor."""
    factor = jnp.linalg.cholesky(matrix, symmetrize_input=False)
    return solve_triangular(factor, jnp.eye(len(matrix), dtype=matrix.dtype), lower=True)


@_serialize_cpu_batches
def compute_eigh(
    matrix: Float[Array, "row row"],
) -> tuple[Float[Array, " row"], Float[Array, "row row"]]:
    """Return a symmetric matrix's eigenvalues, ascending, and its eigenvectors as columns."""
    values, vectors = jnp.linalg.eigh(matrix, symmetrize_input=False)
    return values, vectors
