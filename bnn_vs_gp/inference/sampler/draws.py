"""Weights and whole functions from a network's posterior, drawn by continuing its chains."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import jax
import numpy as np

from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.inference.mcmc.diagnostics import compute_ess
from bnn_vs_gp.inference.mcmc.sampling import Sampling
from bnn_vs_gp.inference.mcmc.sizing import SUPERCHAIN_COUNT
from bnn_vs_gp.inference.sampler.target import build_target
from bnn_vs_gp.models.finite import predictive
from bnn_vs_gp.models.finite.sizes import compute_layer_shapes

if TYPE_CHECKING:
    from jaxtyping import Float

    from bnn_vs_gp.data.scaler import ScaledData
    from bnn_vs_gp.inference.mcmc.chains import Chains
    from bnn_vs_gp.inference.mcmc.target import Target
    from bnn_vs_gp.models.model import Model
    from bnn_vs_gp.models.network import Network

type SamplerState = Mapping[str, np.ndarray]


def restore_chains(model: Model, data: ScaledData, state: SamplerState) -> tuple[Chains, int]:
    """Return a run's chains, and the transitions that separate nearly independent draws."""
    target = build_target(model, data, str(state["method"]))
    # Either can be the slower: a narrow network's modes may differ in their predictions alone.
    draws = np.dstack([state["draws_log_likelihood"], *np.moveaxis(state["draws_f"], -1, 0)])
    varying = draws[..., np.ptp(draws, axis=(0, 1)) > 0]
    spacing = 1.5 * draws[..., 0].size / compute_ess(varying) if varying.size else 1
    return Sampling.from_state(target, state).chains, int(np.clip(np.ceil(spacing), 2, 500))


@use_float64
def matches_state(model: Model, data: ScaledData, state: SamplerState) -> bool:
    """Return whether ``model`` gives the chains' saved positions their saved log likelihoods."""
    target = build_target(model, data, str(state["method"]))
    actual = [target.compute_log_likelihood(position) for position in state["position"][:8]]
    return np.allclose(actual, state["log_likelihood"][:8], rtol=1e-6, atol=1e-6)


@use_float64
def draw_weights(
    model: Model, data: ScaledData, state: SamplerState, draw_count: int, seed: int
) -> dict[str, np.ndarray]:
    """Return the latent sites of `bnn`, each with a leading axis of ``draw_count``."""
    _check_memory(model.network, data, draw_count)
    draws = [jax.device_get(w) for w in _generate_weights(model, data, state, draw_count, seed)]
    return {name: np.stack([sites[name] for sites in draws]) for name in draws[0]}


@use_float64
def draw_functions(
    model: Model,
    data: ScaledData,
    state: SamplerState,
    x: Float[np.ndarray, "point input"],
    draw_count: int,
    seed: int,
) -> Float[np.ndarray, "draw point output"]:
    """Return whole functions at ``x``."""
    net = model.network
    _check_memory(net, data, 1)
    tiles = np.array_split(x, -(-len(x) * max(net.widths) // 2**24))
    return np.stack(
        [
            np.concatenate([_evaluate(net.structure, net.variances, sites, tile) for tile in tiles])
            for sites in _generate_weights(model, data, state, draw_count, seed)
        ]
    )


def _generate_weights(
    model: Model, data: ScaledData, state: SamplerState, draw_count: int, seed: int
) -> Iterator[predictive.Sites]:
    chains, spacing = restore_chains(model, data, state)
    chains = replace(chains, seed=(*chains.seed, 2, seed))
    # Of hundreds of chains, a few draws need only a few: spread evenly over the superchains.
    chains = chains.branch_chains(min(len(chains), max(draw_count, SUPERCHAIN_COUNT)))
    for draw in range(draw_count):
        if (chain := draw % len(chains)) == 0:
            chunk = chains.skip_transitions(spacing)
            positions, keys = np.asarray(chunk.positions), np.asarray(chunk.keys)
        yield _complete_sites(model.network.structure, chains.target, positions[chain], keys[chain])


def _check_memory(net: Network, data: ScaledData, draw_count: int) -> None:
    weight_count = sum(a * b for a, b in compute_layer_shapes(net, data.x_train.shape[1]))
    require_memory(
        8 * weight_count * (2 * draw_count + 2),
        f"Drawing {weight_count:,} weights {draw_count:,} time{'s' * (draw_count > 1)}",
        "Ask for fewer draws, or lower the width.",
    )


@functools.partial(jax.jit, static_argnums=0)
def _complete_sites(
    net: Network, target: Target, position: jax.Array, raw_key: jax.Array
) -> predictive.Sites:
    key = jax.random.wrap_key_data(raw_key, impl="threefry2x32")
    return predictive.complete_sites(net, target.data, target.split_position(position), key)


_evaluate = jax.jit(predictive.evaluate_network, static_argnums=0)
