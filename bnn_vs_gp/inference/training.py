"""Training a finite network by gradient descent, to set beside its GP."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bnn_vs_gp.data.scaler import ScaledData
from bnn_vs_gp.models.finite.layers import forward
from bnn_vs_gp.models.network import Network, Variances

if TYPE_CHECKING:
    from jaxtyping import Array, Float

BATCH_SIZE = 100
# In the standard normal coordinates of the forward pass, where one rate suits every width.
LEARNING_RATE = 0.05

type Weights = list[Float[Array, "unit feature"]]
type State = tuple[Weights, optax.OptState]


def train_and_predict(
    net: Network, data: ScaledData, step_count: int, seed: int
) -> Float[np.ndarray, "point output"]:
    """Minimise the squared error with Adam, and return the outputs at the test rows.

    The hidden layers start from a draw of the prior. The readout starts from zero, so that no
    random function is left over away from the training rows.
    """
    arrays = (a.astype(np.float32) for a in (data.x_train, data.y_train, data.x_test))
    outputs = _run_adam(net.structure, step_count, net.variances, jax.random.key(seed), *arrays)
    return np.asarray(outputs, float)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _run_adam(
    net: Network,
    step_count: int,
    variances: Variances,
    key: Array,
    x: Float[Array, "row input"],
    y: Float[Array, "row output"],
    x_test: Float[Array, "point input"],
) -> Float[Array, "point output"]:
    def compute_outputs(
        weights: Weights, x: Float[Array, "row input"]
    ) -> Float[Array, "row output"]:
        features = forward(net, variances, x, lambda index, features, _: weights[index] @ features)
        return (weights[-1] @ features).T

    def apply_adam_step(state: State, key: Array) -> tuple[State, None]:
        weights, moments = state
        row_indices = jax.random.choice(key, len(x), (min(BATCH_SIZE, len(x)),), replace=False)
        gradient = jax.grad(
            lambda w: optax.l2_loss(compute_outputs(w, x[row_indices]), y[row_indices]).mean()
        )(weights)
        updates, moments = adam.update(gradient, moments)
        return (optax.apply_updates(weights, updates), moments), None

    adam = optax.adam(optax.cosine_decay_schedule(LEARNING_RATE, step_count))
    batch_key, *layer_keys = jax.random.split(key, len(net.widths) + 1)
    fan_ins = (x.shape[1], *net.widths)
    weights = [
        jax.random.normal(key, (width, fan_in + 1), x.dtype)
        for key, width, fan_in in zip(layer_keys, net.widths, fan_ins, strict=False)
    ]
    weights.append(jnp.zeros((y.shape[1], fan_ins[-1] + 1), x.dtype))
    initial_state = (weights, adam.init(weights))
    (weights, _), _ = jax.lax.scan(
        apply_adam_step, initial_state, jax.random.split(batch_key, step_count)
    )
    return compute_outputs(weights, x_test)
