"""The compiled programs that turn a batch of standard normals into prior draws of the network."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
from jax import Array

from bnn_vs_gp.backend.threads import SINGLE_CORE_OPTIONS
from bnn_vs_gp.models.finite.gram_root import compute_triangular_root
from bnn_vs_gp.models.finite.layers import forward
from bnn_vs_gp.models.network import Network, Variances
from bnn_vs_gp.models.priors import Prior

if TYPE_CHECKING:
    from jaxtyping import Float


@functools.lru_cache(256)
def compile_readout_weights(
    prior: Prior, width: int
) -> Callable[..., Float[Array, "draw feature"]]:
    """Return the map from a batch of standard normal coordinates to the readout's weights."""
    return jax.jit(jax.vmap(lambda z: z[: width + 1] * prior.scales(z[width + 1 :], width)))


@functools.lru_cache(256)
def compile_forward_pass(net: Network) -> Callable[..., Float[Array, "draw point"]]:
    """Return the map from a batch of hidden coordinates and readout weights to the outputs."""

    def compute_output(
        variances: Variances,
        x: Float[Array, "point input"],
        masks: list[Float[Array, " _feature"]],
        hidden: list[Float[Array, "_unit _coordinate"]],
        readout: Float[Array, " feature"],
    ) -> Float[Array, " point"]:
        def apply_layer(index: int, features: Array, width: int) -> Array:
            if index:
                features *= masks[index - 1][:, None]
            factor = compute_triangular_root(features) if len(x) < len(features) else features
            return hidden[index].astype(factor.dtype) @ factor

        return (readout * masks[-1]) @ forward(net, variances, x, apply_layer)

    compute_batch = jax.vmap(compute_output, (None, None, None, 0, 0))
    return jax.jit(compute_batch, compiler_options=SINGLE_CORE_OPTIONS)
