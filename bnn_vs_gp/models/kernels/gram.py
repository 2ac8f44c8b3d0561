"""Kernel matrices in float64, computed tile by tile on the host or on a device.

The depth and the variances are arguments, so new settings reuse the compiled programs.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import numpy as np
from jax import Array

from bnn_vs_gp.backend.arrays import BackendArray, is_finite, is_on_host
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.backend.threads import map_in_threads
from bnn_vs_gp.models.activations import Activation
from bnn_vs_gp.models.kernels import angle_table, recursion
from bnn_vs_gp.models.kernels.tiles import (
    MAX_HOST_SIDE,
    Rows,
    assemble_matrix,
    choose_device_side,
    estimate_tile_bytes,
    multiply_rows,
    prepare_rows,
    require_device_memory,
    symmetrize_tile,
)
from bnn_vs_gp.models.network import Network, Variances
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float

# From this many entries on, the table saves more time than building it takes.
MIN_TABULATED_ENTRIES = 1 << 20
# For a larger product, BLAS would start threads of its own, which `map_in_threads` prevents.
MAX_SERIAL_MULTIPLICATIONS = 1 << 18
# XLA otherwise leaves half of an AVX-512 register empty. Other processors ignore this.
AVX512_OPTIONS = {"xla_cpu_prefer_vector_width": 512}
# A chaotic prior amplifies a Hermite series' early errors, so it may need the second margin.
MARGINS = (4.0, 4e4)


class Gram:
    """The kernel between the rows of ``x`` and those of ``other``, which is ``x`` by default.

    Args:
        net: The network.
        x: Finite float64 inputs, (rows, inputs).
        other: The same, for the columns.
        tangent: Whether to give the neural tangent kernel.

    Raises:
        InputError: From any part that overflows, or whose Hermite series misses its tolerance.
    """

    @use_float64
    def __init__(
        self,
        net: Network,
        x: Float[BackendArray, "row input"] | Rows,
        other: Float[BackendArray, "point input"] | Rows | None = None,
        tangent: bool = False,
    ) -> None:
        self.net, self.phi, self.tangent = net, net.phi, tangent
        self.rows = prepare_rows(x)
        self.columns = self.rows if other is None else prepare_rows(other)
        self.is_on_host = is_on_host(self.rows.x)
        # One array crosses into JAX several times faster than its six numbers would.
        shared = (*net.variances, net.depth, self.rows.x.shape[1])
        margins = MARGINS[:1] if self.phi.kernel_map else MARGINS
        settings = [np.array([*shared, margin]) for margin in margins]
        self._settings = settings if self.is_on_host else jax.device_put(settings)
        column_count = len(self.columns.x)
        is_large = max(len(self.rows.x), column_count) * column_count >= MIN_TABULATED_ENTRIES
        self.table = self._build_table() if is_large else None

    @functools.cached_property
    @use_float64
    def diagonal(self) -> Float[np.ndarray, " row"]:
        """The prior variance at each row of ``x``."""
        strips = (
            [self.rows]
            if self.is_on_host
            else self.rows.split_into_strips(self._choose_device_side())
        )
        return np.concatenate([self.compute_variances(strip) for strip in strips])

    @use_float64
    def compute_matrix(self) -> Float[np.ndarray, "row point"]:
        """Return the whole matrix in NumPy, computed on every core or on the device."""
        if not self.is_on_host:
            side = self._choose_device_side()
            return self._assemble_tiles(self.rows, self.columns, side, side, map)
        row_count, input_count = self.rows.x.shape
        sides = self.rows.host_side, self.columns.host_side
        is_large = (
            row_count * len(self.columns.x) > 4 * MAX_HOST_SIDE**2
            or math.prod(sides) * input_count > MAX_SERIAL_MULTIPLICATIONS
        )
        map_function = map_in_threads if is_large else map
        return self._assemble_tiles(self.rows, self.columns, *sides, map_function)

    @use_float64
    def compute_block(self, left: Rows, right: Rows) -> Float[BackendArray, "row point"]:
        """Return a new array of the kernel between two strips of ``rows`` or ``columns``.

        It stays on their backend. On the host it is computed in the calling thread.
        """
        if self.is_on_host:
            return self._assemble_tiles(left, right, left.host_side, right.host_side, map)
        return self._compute_tile(left, right)

    @use_float64
    def compute_variances(self, rows: Rows) -> Float[BackendArray, " row"]:
        """Return the prior variance at a strip's rows, on its backend."""
        compute = functools.partial(_compute_variance, self.phi, self._settings[0])
        if not self.is_on_host:
            return self._require_finite(compute(rows.norms))
        row_count = len(rows.x)
        padded = rows.norms.take(np.arange(row_count + -row_count % MAX_HOST_SIDE), mode="clip")
        parts = [compute(part) for part in padded.reshape(-1, MAX_HOST_SIDE)]
        return self._require_finite(np.concatenate(parts)[:row_count])

    def _choose_device_side(self) -> int:
        row_count, column_count = len(self.rows.x), len(self.columns.x)

        def estimate_bytes(side: int) -> int:
            shape = min(side, row_count), min(side, column_count)
            tile_bytes = (1 + self.tangent) * estimate_tile_bytes(self.phi, *shape)
            return tile_bytes + 2 * (self.rows.x.nbytes + self.columns.x.nbytes)

        side = choose_device_side(max(row_count, column_count), estimate_bytes)
        description = f"A {row_count:,} x {column_count:,} kernel"
        require_device_memory(estimate_bytes(side), description, "pass fewer rows")
        return side

    def _assemble_tiles(
        self, left: Rows, right: Rows, row_side: int, column_side: int, map_function: Callable
    ) -> Float[np.ndarray, "row point"]:
        if len(left.x) <= row_side and len(right.x) <= column_side and map_function is map:
            tile = self._compute_tile(left, right)
            return np.array(symmetrize_tile(tile) if right is left else tile)
        lefts = left.split_into_strips(row_side)
        rights = lefts if right is left else right.split_into_strips(column_side)
        return assemble_matrix(
            lambda i, j: self._compute_tile(lefts[i], rights[j]), lefts, rights, map_function
        )

    def _compute_tile(self, left: Rows, right: Rows) -> Float[BackendArray, "row point"]:
        dots, norms = multiply_rows(left, right)
        for settings in self._settings:
            if self.table is None:
                tile = _compute_covariance(self.phi, self.tangent, settings, dots, norms)
            else:
                tile = _interpolate_table(self.table, settings, dots, norms)
            if self.is_on_host:
                tile = np.asarray(tile)[: len(left.x), : len(right.x)]
            if is_finite(tile):
                return tile
        for rows in (left, right):
            self.compute_variances(rows)
        if self.phi.kernel_map:
            return self._require_finite(tile)
        raise InputError(
            f"The {'tangent ' * self.tangent}kernel of {self.phi.name} cannot be computed to "
            f"within {recursion.TOLERANCE:g} on these inputs: its Hermite series converges too "
            "slowly, as it does between nearly equal inputs for a jump or a chaotic prior. "
            "Standardise the inputs, lower weight_var or depth, or use an activation by name, such "
            "as tanh or step, which have no such limit."
        )

    def _build_table(self) -> Float[Array, "4 interval"] | None:
        norms = np.concatenate([np.asarray(rows.norms) for rows in (self.rows, self.columns)])
        if not angle_table.are_norms_equal(norms):
            return None
        side, norm = MAX_HOST_SIDE, norms[0]

        def compute_kernel(cosines: np.ndarray) -> np.ndarray:
            pairs = norm * cosines.reshape(side, side), np.full(2 * side, norm)
            tile = _compute_covariance(self.phi, self.tangent, self._settings[0], *pairs)
            return np.asarray(tile).reshape(cosines.shape)

        with np.errstate(all="ignore"):  # An overflow fails the table's check.
            cubics = angle_table.build_table(compute_kernel)
        return None if cubics is None else jax.device_put(cubics)

    def _require_finite(self, values: BackendArray) -> BackendArray:
        if is_finite(values):
            return values
        cause = "overflows" if self.phi.kernel_map else "has variances too large to integrate over"
        raise InputError(
            f"The kernel of {self.phi.name} {cause} at depth {self.net.depth} with weight_var "
            f"{self.net.weight_var:g}. Lower either one, or standardise the inputs."
        )


def _unpack_settings(settings: Array) -> tuple[Variances, Array, Array, Array]:
    *variances, depth, input_count, margin = settings
    return Variances(*variances), depth.astype(int), input_count, margin


@functools.partial(jax.jit, static_argnums=(0, 1), compiler_options=AVX512_OPTIONS)
def _compute_covariance(
    phi: Activation,
    tangent: bool,
    settings: Float[Array, " 6"],
    dots: Float[Array, "row point"],
    norms: Float[Array, " row+point"],
) -> Float[Array, "row point"]:
    variances, depth, input_count, margin = _unpack_settings(settings)
    pairs = recursion.build_pairs(dots, norms, input_count)
    return recursion.compute_covariance(phi, depth, variances, pairs, tangent, margin)


@functools.partial(jax.jit, static_argnums=0)
def _compute_variance(
    phi: Activation, settings: Float[Array, " 6"], norms: Float[Array, " row"]
) -> Float[Array, " row"]:
    variances, depth, input_count, _ = _unpack_settings(settings)
    return recursion.compute_variance(phi, depth, variances, norms / input_count)


@functools.partial(jax.jit, compiler_options=AVX512_OPTIONS)
def _interpolate_table(
    cubics: Float[Array, "4 interval"],
    settings: Float[Array, " 6"],
    dots: Float[Array, "row point"],
    norms: Float[Array, " row+point"],
) -> Float[Array, "row point"]:
    _, _, input_count, _ = _unpack_settings(settings)
    return angle_table.interpolate_table(cubics, recursion.build_pairs(dots, norms, input_count))
