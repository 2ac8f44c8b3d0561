"""Splitting a kernel matrix into tiles, sized for a processor's cache or a device's memory."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bnn_vs_gp.backend.arrays import (
    BackendArray,
    is_on_host,
    jit_on_device,
    split_array,
    to_backend,
)
from bnn_vs_gp.backend.devices import get_device_memory_limit, get_devices
from bnn_vs_gp.models.activations import Activation
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float

# On the host, tiles are padded to powers of two, so that new data reuses the compiled programs.
MIN_HOST_SIDE, MAX_HOST_SIDE = 16, 256
# A smaller tile is copied in less time than aligning it takes.
MIN_ALIGNED_ENTRIES = 64 * 64
# On an accelerator, an int32 indexes a tile. Forced host devices need steps as short as a CPU's.
MIN_DEVICE_SIDE, MAX_DEVICE_SIDE, MAX_FORCED_HOST_SIDE = 256, 46_340, 2048
# The rest of a device's memory is left for fragmentation and the libraries' workspaces.
USABLE_MEMORY_FRACTION = 0.9


class Rows(NamedTuple):
    """Inputs on the backend, as the rows or the columns of a kernel matrix."""

    x: Float[BackendArray, "row input"]
    norms: Float[BackendArray, " row"]  # x·x.
    host_side: int  # The side of their tiles on the host.

    def split_into_strips(self, size: int) -> list[Rows]:
        """Split into consecutive strips of at most ``size`` rows."""
        if len(self.x) <= size:
            return [self]
        strips = zip(split_array(self.x, size), split_array(self.norms, size), strict=True)
        return [Rows(x, norms, self.host_side) for x, norms in strips]


def prepare_rows(x: Float[BackendArray, "row input"] | Rows) -> Rows:
    """Transfer finite float64 inputs to the backend, and compute their norms."""
    if isinstance(x, Rows):
        return x
    x = to_backend(x)
    side = min(max(1 << (len(x) - 1).bit_length(), MIN_HOST_SIDE), MAX_HOST_SIDE)
    return Rows(x, _compute_norms(x), side)


@jit_on_device
def _compute_norms(x: Float[BackendArray, "row input"]) -> Float[BackendArray, " row"]:
    return x.__array_namespace__().vecdot(x, x)


def multiply_rows(
    left: Rows, right: Rows
) -> tuple[Float[BackendArray, "row point"], Float[BackendArray, " row+point"]]:
    """Return one tile's dot products, and the norms of its rows and then of its columns.

    On the host, the last row and column are repeated to fill the tile's fixed shape.
    """
    if not is_on_host(left.x):
        return _multiply_on_device(left.x, right.x, left.norms, right.norms)
    row_count, column_count, side = len(left.x), len(right.x), left.host_side
    dots, norms = _allocate_tile(side, right.host_side), np.empty(side + right.host_side)
    np.matmul(left.x, right.x.T, out=dots[:row_count, :column_count])
    dots[:row_count, column_count:] = dots[:row_count, column_count - 1, None]
    dots[row_count:] = dots[row_count - 1]
    norms[:row_count], norms[row_count:side] = left.norms, left.norms[-1]
    norms[side : side + column_count], norms[side + column_count :] = right.norms, right.norms[-1]
    return dots, norms


@jax.jit
def _multiply_on_device(x1: jax.Array, x2: jax.Array, *norms: jax.Array) -> tuple[jax.Array, ...]:
    return jnp.inner(x1, x2), jnp.concatenate(norms)


def _allocate_tile(*shape: int) -> Float[np.ndarray, "row point"]:
    if math.prod(shape) < MIN_ALIGNED_ENTRIES:
        return np.empty(shape)
    # JAX reads an array in place if it starts at a multiple of 64 bytes, and copies it otherwise.
    buffer = np.empty(math.prod(shape) + 8)
    return np.ndarray(shape, buffer=buffer, offset=-buffer.ctypes.data % 64)


def assemble_matrix(
    compute_tile: Callable[[int, int], BackendArray],
    row_strips: Sequence[Rows],
    column_strips: Sequence[Rows],
    map_function: Callable = map,
) -> np.ndarray:
    """Gather ``compute_tile(i, j)`` for each pair of strips into one NumPy matrix.

    If both lists are one object, one triangle is computed, and the result is exactly symmetric.
    """
    is_symmetric = row_strips is column_strips

    def fetch_tile(i: int, j: int) -> np.ndarray:
        tile = compute_tile(i, j)
        return np.asarray(symmetrize_tile(tile) if is_symmetric and i == j else tile)

    rows, columns = _compute_slices(row_strips), _compute_slices(column_strips)
    matrix = np.empty((rows[-1].stop, columns[-1].stop))

    def write_tile(indices: tuple[int, int]) -> None:
        i, j = indices
        matrix[rows[i], columns[j]] = tile = fetch_tile(i, j)
        if is_symmetric and i != j:
            matrix[rows[j], columns[i]] = tile.T

    pairs = itertools.product(range(len(rows)), range(len(columns)))
    list(map_function(write_tile, [(i, j) for i, j in pairs if i <= j or not is_symmetric]))
    return matrix


@jit_on_device
def symmetrize_tile(tile: Float[BackendArray, "row row"]) -> Float[BackendArray, "row row"]:
    """Return ``tile`` made exactly symmetric: rounding can differ between (i, j) and (j, i)."""
    return tile.__array_namespace__().maximum(tile, tile.T)


def _compute_slices(strips: Sequence[Rows]) -> list[slice]:
    offsets = itertools.accumulate((len(strip.x) for strip in strips), initial=0)
    return list(itertools.starmap(slice, itertools.pairwise(offsets)))


def estimate_tile_bytes(phi: Activation, row_count: int, column_count: int) -> int:
    """Return the peak memory of computing one tile on a device, temporaries included."""
    if phi.kernel_map:
        return 8 * 4 * row_count * column_count
    # A Hermite series carries sums and error bounds, and a quadrature rule for each row.
    return 8 * (16 * row_count * column_count + 30_000 * (row_count + column_count))


def get_usable_device_bytes() -> float:
    """Return the bytes that a computation may plan to use on the device."""
    return USABLE_MEMORY_FRACTION * get_device_memory_limit()


def require_device_memory(required_bytes: float, description: str, hint: str) -> None:
    """Refuse a computation whose peak of ``required_bytes`` does not fit the device."""
    if required_bytes > (usable_bytes := get_usable_device_bytes()):
        raise InputError(
            f"{description} needs {required_bytes / 1e9:,.1f} GB of the device's memory, and "
            f"{usable_bytes / 1e9:,.1f} GB is usable. Set device=cpu, or {hint}."
        )


def choose_device_side(row_count: int, estimate_bytes: Callable[[int], float]) -> int:
    """Halve ``row_count`` until ``estimate_bytes(side)`` fits the device, or is at its minimum."""
    max_side = MAX_FORCED_HOST_SIDE if get_devices()[0].platform == "cpu" else MAX_DEVICE_SIDE
    side, limit = row_count, get_usable_device_bytes()
    while side > max_side or (side > MIN_DEVICE_SIDE and estimate_bytes(side) > limit):
        side = math.ceil(side / 2)
    return side
