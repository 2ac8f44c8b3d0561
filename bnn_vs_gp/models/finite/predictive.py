"""Predictions and weights, from one posterior draw of the sampler's coordinates."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bnn_vs_gp.models.finite import coordinates
from bnn_vs_gp.models.finite.layers import forward
from bnn_vs_gp.models.likelihoods.base import ConjugateLikelihood, Likelihood
from bnn_vs_gp.models.network import Network, Variances

if TYPE_CHECKING:
    from jaxtyping import Float

    from bnn_vs_gp.backend.arrays import BackendArray

Sites = dict[str, Array]


class Training(NamedTuple):
    """Everything that a network's posterior depends on, besides the network's structure."""

    variances: Variances
    x: Float[BackendArray, "row input"]
    y: Float[BackendArray, "row output"]
    likelihood: Likelihood


def apply_prior_scales(
    net: Network, features: Float[Array, "feature row"], z: Float[Array, " coordinate"] | None
) -> Float[Array, "feature row"]:
    """Return the readout's features times the scales that the prior's coordinates ``z`` give."""
    if z is None:
        return features
    return features * jnp.reshape(net.prior.scales(z, net.widths[-1]), (-1, 1))


def predict_from_draw(
    net: Network, training: Training, sites: Sites, x: Float[Array, "point input"], key: Array
) -> tuple[
    Float[Array, "point output"], Float[Array, "point output"], Float[Array, "3 row output"] | None
]:
    """Return what one draw of the sites of `bnn`, or of the aligned `collapsed_bnn`, predicts.

    Returns:
        The function's conditional mean and variance at ``x``, each (points, outputs), and
        the likelihood's `replicate_targets` at the training rows, if it has that.
    """
    is_collapsed, row_count = "readout" not in sites, len(training.x)
    unit_key, target_key = jax.random.split(key)
    noise = jax.random.normal(unit_key, (sum(net.widths),), jnp.float32).astype(float)

    def apply_layer(index: int, features: Array, width: int) -> Array:
        z, (train, test) = sites[f"layer_{index}"], jnp.split(features, [row_count], axis=1)
        if not is_collapsed:
            return z @ features
        layer_noise = noise[sum(net.widths[:index]) :][:width]
        at_test = coordinates.sample_test_preactivations(z, train, test, index, layer_noise)
        return jnp.hstack([coordinates.compute_preactivations(z, train, index), at_test])

    features = forward(net, training.variances, jnp.vstack([training.x, x]), apply_layer)
    train, test = jnp.split(
        apply_prior_scales(net, features, sites.get("scales")), [row_count], axis=1
    )
    replicates = None
    if isinstance(likelihood := training.likelihood, ConjugateLikelihood):
        replicates = likelihood.replicate_targets(train, training.y, target_key)
        if is_collapsed:
            return *likelihood.condition_readout(train, training.y, test), replicates
    f = (sites["readout"] @ test).T
    return f, jnp.zeros_like(f), replicates


def complete_sites(net: Network, training: Training, sites: Sites, key: Array) -> Sites:
    """Return all the sites of `bnn`, drawing what the aligned `collapsed_bnn` integrated out."""
    if "readout" in sites:
        return sites
    keys = iter(jax.random.split(key, len(net.widths) + 1))
    weights = dict(sites)

    def sample_layer(index: int, features: Array, width: int) -> Array:
        name, prior_weights = (
            f"layer_{index}",
            jax.random.normal(next(keys), (width, len(features))),
        )
        weights[name] = coordinates.compute_weights(sites[name], features, index, prior_weights)
        return weights[name] @ features

    features = forward(net, training.variances, training.x, sample_layer)
    features = apply_prior_scales(net, features, sites.get("scales"))
    assert isinstance(training.likelihood, ConjugateLikelihood)
    weights["readout"] = training.likelihood.sample_readout(features, training.y, next(keys))
    return weights


def evaluate_network(
    net: Network, variances: Variances, sites: Sites, x: Float[Array, "point input"]
) -> Float[Array, "point output"]:
    """Return the outputs at ``x`` of the network with the sites of `bnn`."""
    features = forward(net, variances, x, lambda i, features, _: sites[f"layer_{i}"] @ features)
    return (sites["readout"] @ apply_prior_scales(net, features, sites.get("scales"))).T
