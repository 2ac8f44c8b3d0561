"""Square roots of a layer's Gram matrix, which replace its weights when the rows are few."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array

from bnn_vs_gp.backend.linalg import compute_cholesky, compute_eigh

if TYPE_CHECKING:
    from jaxtyping import Float


def compute_spectrum(
    features: Float[Array, "feature row"],
) -> tuple[Float[Array, " row"], Float[Array, "row row"]]:
    """Return the singular values, with 0 for those below rounding, and right singular vectors."""
    values, vectors = compute_eigh(features.T @ features)
    threshold = values[-1] * len(values) * jnp.finfo(values.dtype).eps
    return jnp.sqrt(jnp.where(values > threshold, values, 0)), vectors


def invert_nonzero(values: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Return 1 / values, and 0 where they are 0."""
    return jnp.where(values > 0, 1 / jnp.where(values > 0, values, 1), 0)


@jax.custom_vjp
def compute_symmetric_root(features: Float[Array, "feature row"]) -> Float[Array, "row row"]:
    """Return the symmetric square root of ``features.T @ features``.

    ``z @ root`` has the distribution of ``z @ features`` at a cost linear in the width. Unlike a
    Cholesky factor, this root exists for repeated rows and dead units, and it is Lipschitz in the
    features, which keeps Hamiltonian trajectories stable.
    """
    return _compute_root_forward(features)[0]


def _compute_root_forward(features: Array) -> tuple[Array, tuple[Array, Array, Array]]:
    values, vectors = compute_spectrum(features)
    return (vectors * values) @ vectors.T, (features, values, vectors)


def _compute_root_backward(residuals: tuple[Array, Array, Array], cotangent: Array) -> tuple[Array]:
    # S dS + dS S = dK is diagonal in S's eigenbasis. Autodiff through eigh would divide by
    # differences of eigenvalues, which vanish.
    features, values, vectors = residuals
    rotated = vectors.T @ (cotangent + cotangent.T) @ vectors
    solved = rotated * invert_nonzero(values[:, None] + values[None, :])
    return (features @ (vectors @ solved @ vectors.T),)


compute_symmetric_root.defvjp(_compute_root_forward, _compute_root_backward)


def compute_triangular_root(features: Float[Array, "feature row"]) -> Float[Array, "row row"]:
    """Return an upper triangular root of ``features.T @ features``, for draws with no gradient.

    It costs a twentieth of `compute_symmetric_root`.
    """
    gram = features.T @ features
    var = jnp.diagonal(gram)
    is_nonzero = var > 1e-280
    # The matrix may be singular, so its diagonal is raised by just over its rounding error.
    gram += jnp.diag(jnp.where(is_nonzero, var * 1e-13 * len(var), 1))
    return compute_cholesky(gram).T * is_nonzero
