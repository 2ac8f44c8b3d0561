"""Running one function on every chain: a thread each on a CPU, one batched program elsewhere."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from bnn_vs_gp.backend.devices import get_devices, is_batched
from bnn_vs_gp.backend.threads import SINGLE_CORE_OPTIONS, map_in_threads

CHAIN_AXIS = "chains"
"""In the batched program, the name by which collectives reach the chains of one device."""

_REPLICATED, _SPLIT = PartitionSpec(), PartitionSpec("devices")


def replicate_on_devices[T](arrays: T) -> T:
    """Copy a pytree to every device in use, so that `map_chains` does not transfer it again."""
    sharding = NamedSharding(_get_mesh(), _REPLICATED) if is_batched() else get_devices()[0]
    return jax.device_put(arrays, sharding)


def replicate_integer(value: int) -> jax.Array:
    """`replicate_on_devices` for a small integer, transferred once for each set of devices."""
    return _replicate_integer(value, tuple(get_devices()))


@functools.cache
def _replicate_integer(value: int, devices: tuple[Any, ...]) -> jax.Array:
    return replicate_on_devices(np.int32(value))  # type: ignore[return-value]


def map_chains(function: Callable[..., Any], static: Any, shared: Any, per_chain: Any) -> Any:
    """Return ``function(static, shared, chain)`` for each ``chain`` along ``per_chain``'s axis 0.

    ``function`` is compiled once for each value of ``static``. The results are stacked: as NumPy
    arrays from threads, and as arrays that stay on the devices from the batched program.
    """
    chain_count = len(jax.tree.leaves(per_chain)[0])
    if not is_batched():
        program, per_chain = _compile_for_thread(function), jax.device_get(per_chain)

        def run_chain(index: int) -> Any:
            chain = jax.tree.map(lambda array: array[index], per_chain)
            return jax.tree.map(np.asarray, program(static, shared, chain))

        results = map_in_threads(run_chain, range(chain_count))
        return jax.tree.map(lambda *parts: np.stack(parts), *results)

    mesh = _get_mesh()
    # Each device takes an equal share, so the first chains are repeated to fill the last one's.
    if padding := -chain_count % mesh.size:
        indices = np.arange(chain_count + padding) % chain_count
        per_chain = jax.tree.map(lambda array: array[indices], per_chain)
    per_chain = jax.device_put(per_chain, NamedSharding(mesh, _SPLIT))
    results = _compile_batched(function, static, mesh)(shared, per_chain)
    return jax.tree.map(lambda array: array[:chain_count], results) if padding else results


def fetch_draws(values: jax.Array | np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return ``values[:, indices]`` on the host, without fetching the other draws."""
    if isinstance(values, np.ndarray):
        return values[:, indices]
    return np.stack([_take_draw(values, replicate_integer(i)) for i in indices.tolist()], axis=1)


@jax.jit
def _take_draw(values: jax.Array, index: jax.Array) -> jax.Array:
    return values[:, index]


def _get_mesh() -> Mesh:
    return Mesh(np.array(get_devices()), ("devices",))


@functools.cache
def _compile_for_thread(function: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(function, static_argnums=0, compiler_options=SINGLE_CORE_OPTIONS)


@functools.cache
def _compile_batched(function: Callable[..., Any], static: Any, mesh: Mesh) -> Callable[..., Any]:
    batched = jax.vmap(functools.partial(function, static), (None, 0), axis_name=CHAIN_AXIS)
    specs: dict[str, Any] = {"in_specs": (_REPLICATED, _SPLIT), "out_specs": _SPLIT}
    return jax.jit(jax.shard_map(batched, mesh=mesh, check_vma=False, **specs))
