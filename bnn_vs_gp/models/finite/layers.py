"""The finite network's forward pass: equations 1 to 6 of Matthews et al. (2018).

    f⁰ = W⁰ x + b⁰,    fˡ = Wˡ φ(fˡ⁻¹) + bˡ,    W ~ N(0, weight_var / fan-in),    b ~ N(0, bias_var)

Arrays are (units, rows). Every parameter is standard normal, and the prior's variances scale the
features that it multiplies, so a layer's pre-activations are ``z @ features`` and, given the
features, each unit is N(0, features.T @ features) over the rows.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array

from bnn_vs_gp.models.network import Network, Variances

if TYPE_CHECKING:
    from jaxtyping import Float

type Layer = Callable[[int, Float[Array, "feature row"], int], Float[Array, "unit row"]]
"""Maps a layer's index, input features and width to its pre-activations."""


def forward(
    net: Network,
    variances: Variances,
    x: Float[Array, "row input"],
    apply_layer: Layer,
    blur: float | Float[Array, ""] | None = None,
) -> Float[Array, "feature row"]:
    """Return the readout's features at ``x``: the last hidden layer's scaled activity, and a bias.

    ``blur`` changes no value, only derivatives: each activation's slope becomes its average over
    that many standard deviations of the pre-activation, to either side.
    """
    features = scale_activity(x.T, variances.input_weight_var, variances.bias_var)
    for index, width in enumerate(net.widths):
        preactivation = apply_layer(index, features, width)
        if blur is None:
            activity = net.phi.function(preactivation)
        else:
            activity = _apply_with_blur(
                net.phi.function, preactivation, blur * compute_rms_norm(features)
            )
        features = scale_activity(activity, variances.weight_var, variances.bias_var)
    return features


def scale_activity(
    activity: Float[Array, "unit row"],
    weight_var: float | Float[Array, ""],
    bias_var: float | Float[Array, ""],
) -> Float[Array, "unit+1 row"]:
    """Return the activity times its weights' standard deviation, with a last row for the bias."""
    fan_in, row_count = activity.shape
    bias = jnp.full((1, row_count), jnp.sqrt(bias_var), activity.dtype)
    return jnp.concatenate([activity * jnp.sqrt(weight_var / fan_in).astype(activity.dtype), bias])


def compute_rms_norm(features: Float[Array, "feature row"]) -> Float[Array, ""]:
    """Return the root mean square norm of a row's features. It is never 0, so it can divide."""
    return jnp.sqrt(jnp.sum(features**2) / features.shape[1] + 1e-30)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _apply_with_blur(function: Callable[[Array], Array], x: Array, radius: Array) -> Array:
    return function(x)


@_apply_with_blur.defjvp
def _differentiate_with_blur(
    function: Callable[[Array], Array], primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    x, radius = primals
    return function(x), (function(x + radius) - function(x - radius)) * (0.5 / radius) * tangents[0]
