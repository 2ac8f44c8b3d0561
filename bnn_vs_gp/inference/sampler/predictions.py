"""Turning chunks of posterior positions into sums at every test row, a tile of rows at a time."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import logsumexp

from bnn_vs_gp.backend.devices import get_device_memory_limit, is_batched
from bnn_vs_gp.data.scaler import ScaledData
from bnn_vs_gp.inference.mcmc.chain_map import map_chains, replicate_integer, replicate_on_devices
from bnn_vs_gp.inference.mcmc.chains import Chunk
from bnn_vs_gp.inference.mcmc.sampling import Observation
from bnn_vs_gp.inference.mcmc.target import Target
from bnn_vs_gp.models.finite import predictive
from bnn_vs_gp.models.likelihoods.base import ConjugateLikelihood
from bnn_vs_gp.models.network import Network

CPU_TILE_VALUES = 2**16
"""The activations of one layer that a chain holds at a time, so that they stay in the cache."""


class _Program(NamedTuple):
    """What `_predict_chain` is compiled for, besides the shapes of its arguments."""

    net: Network
    stored_point_count: int
    tile_values: int


class Predictor:
    """A `sampling.Observe` for a network.

    It sums each draw's conditional mean, square, density and distribution function, in which the
    readout is integrated out exactly: they vary less than draws of the function would.
    """

    def __init__(
        self,
        net: Network,
        target: Target,
        data: ScaledData,
        stored_indices: np.ndarray,
        chain_count: int,
    ) -> None:
        net, point_count = net.structure, len(data.x_test)
        tile_values = CPU_TILE_VALUES
        if is_batched():
            tile_values = min(get_device_memory_limit() // (1024 * chain_count), 4 * tile_values)
        self.target, self.program = target, _Program(net, len(stored_indices), tile_values)
        # Each tile repeats the work on the training rows, so it is at least as large as they are.
        max_size = max(tile_values // max(net.widths), len(data.x_train), len(stored_indices))
        tile_count = -(-point_count // max_size)
        size = max(-(-point_count // tile_count), len(stored_indices))
        order = np.concatenate(
            [stored_indices, np.setdiff1d(np.arange(point_count), stored_indices)]
        )
        self.inverse_order = np.argsort(order)
        self.tiles = [
            replicate_on_devices(
                (data.x_test[rows], None if data.y_test is None else data.y_test[rows])
            )
            for rows in np.resize(order, (tile_count, size))
        ]

    def __call__(self, chunk: Chunk, superchain_count: int) -> Observation:
        draw_count = replicate_integer(chunk.trace.gradients.shape[1])
        per_chain, first, parts = (chunk.positions, chunk.keys), None, []
        for tile in self.tiles:
            shared = self.target, *tile, draw_count
            f, replicates, sums = map_chains(_predict_chain, self.program, shared, per_chain)
            first = first or Observation(f, {}, replicates)
            if superchain_count < len(f):
                sums = _average_superchains(sums, superchain_count)
            parts.append(sums)
        assert first is not None
        joined = {name: np.concatenate([part[name] for part in parts], 1) for name in parts[0]}
        return first._replace(sums={k: v[:, self.inverse_order] for k, v in joined.items()})


@functools.partial(jax.jit, static_argnums=1)
def _average_superchains(sums: dict[str, Array], superchain_count: int) -> dict[str, Array]:
    grouped = {k: v.reshape(superchain_count, -1, *v.shape[1:]) for k, v in sums.items()}
    return {
        name: logsumexp(v, 1) - np.log(v.shape[1]) if name.startswith("log_") else v.mean(1)
        for name, v in grouped.items()
    }


def _predict_chain(program: _Program, shared: Any, chain: Any) -> tuple[Array, Array, Any]:
    """Return one chain's kept draws of the function, its replicated targets, and its sums."""
    (net, stored_point_count, tile_values), (target, x, y, draw_count) = program, shared
    (positions, raw_key), (row_count, output_count) = chain, target.data.y.shape
    chain_key, capacity = jax.random.wrap_key_data(raw_key, impl="threefry2x32"), len(positions)
    max_block_size = max(tile_values // (max(net.widths) * (len(x) + row_count)), 1)
    block_size = max(n for n in range(1, capacity + 1) if capacity % n == 0 and n <= max_block_size)

    def predict_draw(index: Array) -> tuple[Array, Array | None, Array, Array]:
        key, readout_key = jax.random.split(jax.random.fold_in(chain_key, index))
        sites = target.split_position(positions[index])
        mean, var, replicates = predictive.predict_from_draw(net, target.data, sites, x, key)
        noise = jax.random.normal(readout_key, (stored_point_count, output_count), jnp.float32)
        return (
            mean[:stored_point_count] + jnp.sqrt(var[:stored_point_count]) * noise,
            replicates,
            mean,
            var,
        )

    def add_block(block_index: Array, carry: Any) -> Any:
        f, replicates, sums = carry
        indices = block_index * block_size + jnp.arange(block_size)
        block_f, block_replicates, mean, var = jax.vmap(predict_draw)(indices)
        is_draw = (indices < draw_count)[:, None, None]
        terms = {"mean": mean, "square": mean**2 + var}
        sums = dict(sums)
        if y is not None:
            log_density, terms["cdf"] = target.data.likelihood.evaluate_predictive(mean, var, y)
            block_sum = logsumexp(log_density, axis=0, where=is_draw[..., 0])
            sums["log_density"] = jnp.logaddexp(sums["log_density"], block_sum)
        sums |= {name: sums[name] + term.sum(0, where=is_draw) for name, term in terms.items()}
        draws = jax.tree.map(
            lambda a, b: a.at[indices].set(b), (f, replicates), (block_f, block_replicates)
        )
        return *draws, sums

    zeros = jnp.zeros((len(x), output_count))
    sums = {"mean": zeros, "square": zeros}
    if y is not None:
        sums |= {"cdf": zeros, "log_density": jnp.full(len(x), -jnp.inf)}
    f = jnp.zeros((capacity, stored_point_count, output_count))
    replicates = None
    if isinstance(target.data.likelihood, ConjugateLikelihood):
        replicates = jnp.zeros((capacity, 3, row_count, output_count))
    return jax.lax.fori_loop(0, -(-draw_count // block_size), add_block, (f, replicates, sums))
