"""The Bayesian network as NumPyro models. Every latent site is standard normal."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpyro
from jax import Array

from bnn_vs_gp.models.finite import coordinates
from bnn_vs_gp.models.finite.layers import forward
from bnn_vs_gp.models.finite.predictive import Training, apply_prior_scales
from bnn_vs_gp.models.finite.sizes import compute_layer_shapes
from bnn_vs_gp.models.generative.arguments import (
    count_outputs,
    validate_data,
    validate_input_count,
    validate_noise_var,
)
from bnn_vs_gp.models.generative.sites import sample_observations, sample_standard_normal
from bnn_vs_gp.models.likelihoods.base import ConjugateLikelihood
from bnn_vs_gp.models.likelihoods.gaussian import GaussianLikelihood
from bnn_vs_gp.models.network import Network, Variances, require_network
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike


def bnn(
    net: Network,
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    noise_var: ArrayLike,
    outputs: int = 1,
    variances: Variances | None = None,
    blur: float | Float[Array, ""] | None = None,
) -> None:
    """The Bayesian network over all its weights, for NumPyro's ``MCMC`` and ``Predictive``.

    The sites are ``layer_0``, ``layer_1``, … and ``readout``, each (units, fan-in + 1) with the
    bias last and in units of its prior standard deviation; ``scales``, if the prior has any; the
    function ``f``; and the observation ``y``.

    Args:
        net: The network.
        x: The inputs, (rows, inputs), or (rows,) for one input.
        y: The targets, (rows,) or (rows, outputs). ``f`` and ``y`` take their shape.
        noise_var: The variance of the observation noise: a scalar, (rows,), (outputs,), or a
            matrix that broadcasts to (rows, outputs).
        outputs: The number of outputs, without ``y`` or samples. With one, ``f`` is (rows,).
        variances: Replaces the network's variances, for instance with traced values.
        blur: Averages the activation's slope in derivatives; see `layers.forward`.
    """
    require_network(net)
    x, y = validate_data(x, y)
    output_count = count_outputs(y, outputs)
    features = sample_readout_features(net, x, variances, blur, aligned=False)
    weights = sample_standard_normal("readout", output_count, len(features))
    sample_observations((weights @ features).T, y, noise_var)


def collapsed_bnn(
    net: Network,
    x: ArrayLike,
    y: ArrayLike,
    *,
    noise_var: ArrayLike,
    aligned: bool = False,
    variances: Variances | None = None,
    blur: float | Float[Array, ""] | None = None,
) -> None:
    """`bnn` with the readout integrated out: the same evidence and posterior of the hidden layers.

    With ``aligned``, the layers' sites are in the bases of `finite.coordinates`, which depend on
    ``x``, and no longer the weights themselves. The other arguments are those of `bnn`.
    """
    require_network(net)
    x, targets = validate_data(x, y)
    if targets is None:
        raise InputError("collapsed_bnn needs y, and cannot predict. Use bnn for that.")
    features = sample_readout_features(net, x, variances, blur, aligned=aligned)
    y = targets.reshape(len(targets), -1).astype(features.dtype)
    noise_var = validate_noise_var(noise_var, *y.shape).astype(features.dtype)
    numpyro.factor("y", GaussianLikelihood(noise_var).compute_marginal_log_density(features, y))


def sample_network_sites(
    net: Network, training: Training, blur: Array | None, *, is_collapsed: bool
) -> None:
    """The sampler's model: `bnn` or the aligned `collapsed_bnn`, under any likelihood."""
    variances, x, y, likelihood = training
    features = sample_readout_features(net, x, variances, blur, aligned=is_collapsed)
    if is_collapsed:
        assert isinstance(likelihood, ConjugateLikelihood)
        numpyro.factor("y", likelihood.compute_marginal_log_density(features, y))
    else:
        weights = sample_standard_normal("readout", y.shape[1], len(features))
        numpyro.sample("y", likelihood.build_distribution((weights @ features).T), obs=y)


def sample_readout_features(
    net: Network,
    x: Float[Array, "row input"],
    variances: Variances | None,
    blur: float | Float[Array, ""] | None,
    aligned: bool,
) -> Float[Array, "feature row"]:
    """Sample every site below the readout, and return its features at ``x``."""
    x = jnp.asarray(x)
    shapes = compute_layer_shapes(net, x.shape[1], len(x) if aligned else None)

    def sample_layer(index: int, features: Array, width: int) -> Array:
        z = sample_standard_normal(f"layer_{index}", *shapes[index])
        if index == 0 and not aligned:
            validate_input_count(x, z.shape[-1] - 1)
        return coordinates.compute_preactivations(z, features, index) if aligned else z @ features

    features = forward(net, variances or net.variances, x, sample_layer, blur)
    count = net.prior.coordinates(net.widths[-1])
    return apply_prior_scales(
        net, features, sample_standard_normal("scales", count) if count else None
    )
