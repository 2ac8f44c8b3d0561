"""Coordinates for a layer's weights in which the posterior is cheap and easy to sample.

Standard normal weights W stay standard normal in any orthonormal basis Q, even one that depends on
the layer's input features. So a sampler may work on Z = W Q with the same prior, and the
pre-activations are Z (Q^T features). Two bases are used:

- With few rows, the features span few directions, and only those reach the likelihood. Z is then
  (width, rows), and the cost is linear in the width.
- Otherwise, the mean of the features far exceeds their variation. A reflection moves that one stiff
  direction onto the last coordinate, where the sampler can give it a shorter step.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
from jax import Array

from bnn_vs_gp.models.finite.gram_root import (
    compute_spectrum,
    compute_symmetric_root,
    invert_nonzero,
)
from bnn_vs_gp.models.finite.layers import compute_rms_norm

if TYPE_CHECKING:
    from jaxtyping import Float


def reflect_weights(
    z: Float[Array, "unit feature"], features: Float[Array, "feature row"]
) -> Float[Array, "unit feature"]:
    """Return the weights whose last coordinate in ``z`` lies along the mean of the features."""
    # The RMS norm replaces the mean's own, so the reflection is smooth where the mean is 0.
    is_last = jnp.arange(len(features)) == len(features) - 1
    normal = features.mean(1) + compute_rms_norm(features) * is_last
    return z - jnp.outer(z @ normal, normal * (2 / (normal @ normal)))


def compute_span_basis(features: Float[Array, "feature row"]) -> Float[Array, "feature row"]:
    """Return Q, such that Q^T features is ``compute_symmetric_root(features)``."""
    values, vectors = compute_spectrum(features)
    return features @ ((vectors * invert_nonzero(values)) @ vectors.T)


def compute_preactivations(
    z: Float[Array, "unit coordinate"], features: Float[Array, "feature row"], index: int
) -> Float[Array, "unit row"]:
    """Return the pre-activations of layer ``index`` at the training rows."""
    if z.shape[1] < len(features):
        return z @ compute_symmetric_root(features)
    return compute_weights(z, features, index) @ features


def compute_weights(
    z: Float[Array, "unit coordinate"],
    features: Float[Array, "feature row"],
    index: int,
    prior_weights: Float[Array, "unit feature"] | None = None,
) -> Float[Array, "unit feature"]:
    """Return a layer's standard normal weights, given its input features at the training rows.

    With few rows, the directions that those rows do not span keep their prior: they are taken
    from ``prior_weights``, which are standard normal.
    """
    if z.shape[1] < len(features):
        assert prior_weights is not None
        basis = compute_span_basis(features)
        return prior_weights + (z - prior_weights @ basis) @ basis.T
    return reflect_weights(z, features) if index else z


def sample_test_preactivations(
    z: Float[Array, "unit coordinate"],
    train: Float[Array, "feature row"],
    test: Float[Array, "feature point"],
    index: int,
    noise: Float[Array, " unit"],
) -> Float[Array, "unit point"]:
    """Return pre-activations at test points, each with its exact marginal distribution.

    ``train`` and ``test`` are the layer's input features, and the standard normal ``noise``
    replaces the weights that the training rows do not span.
    """
    if z.shape[1] == len(train):
        return compute_weights(z, train, index) @ test
    spanned = compute_span_basis(train).T @ test
    unspanned = jnp.sqrt(jnp.clip(jnp.sum(test**2, 0) - jnp.sum(spanned**2, 0), 0))
    return z @ spanned + jnp.outer(noise, unspanned)
