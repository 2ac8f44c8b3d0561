"""The Cholesky factor of a kernel matrix, built tile by tile.

Each tile of the kernel is computed when it is needed and becomes a tile of the factor, so the
matrix itself is never held, and the factor takes half its size. A matrix that fits a device's
memory is one tile, and is factored by one call.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.backend.arrays import BackendArray, get_linalg, jit_on_device, to_backend
from bnn_vs_gp.backend.checkpoints import restore_or_compute
from bnn_vs_gp.backend.deadline import check_deadline
from bnn_vs_gp.backend.threads import map_in_threads
from bnn_vs_gp.models.kernels.gram import Gram
from bnn_vs_gp.models.kernels.tiles import Rows

if TYPE_CHECKING:
    from jaxtyping import Bool, Float

# A pivot below this fraction of its diagonal entry is mostly rounding error.
MIN_PIVOT = 1e-12
# SciPy's triangular solve holds the GIL, so it gets small blocks, and products do the rest.
HOST_SOLVE_SIDE = 128


def map_strips[T, R](gram: Gram, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map over the host's cores, or in sequence on a device, which each call fills."""
    if gram.is_on_host and len(items) > 1:
        return map_in_threads(function, items)
    return list(map(function, items))


class Factor:
    """The lower triangular L with L L^T = K + noise I. Use it with JAX in double precision.

    Args:
        gram: Computes the tiles of K.
        strips: The rows of K, one strip for each row of tiles.
        noise: The variance that is added to the diagonal.
        add_progress: Receives each step's multiplications; they sum to about rows^3 / 6.

    Raises:
        numpy.linalg.LinAlgError: If the matrix is singular to working precision.
    """

    def __init__(
        self,
        gram: Gram,
        strips: Sequence[Rows],
        noise: float,
        add_progress: Callable[[float], None],
    ) -> None:
        self._gram, self._strips, self._noise = gram, strips, to_backend(np.array(noise))
        # Row i holds its tiles from the left, and ends with its triangular tile on the diagonal.
        self._tiles: list[list[BackendArray]] = [[] for _ in strips]
        self._tiles[0].append(self._factor_diagonal_tile(0, []))
        remaining_count = sum(len(strip.x) for strip in strips)
        for column, strip in enumerate(strips):
            compute = functools.partial(self._compute_column, column)
            key = f"gp/factor/{noise}/{len(strips[0].x)}/{column}"
            # A device computes a tile faster than a disk would store it.
            is_checkpointed = gram.is_on_host and column + 1 < len(strips)
            tiles = restore_or_compute(key, compute) if is_checkpointed else compute()
            for row in range(column + 1, len(strips)):
                self._tiles[row].append(tiles[f"row_{row}"])
            if "diagonal" in tiles:
                self._tiles[column + 1].append(tiles["diagonal"])
            add_progress(len(strip.x) * remaining_count * (column + 1 / 3) * len(strips[0].x))
            remaining_count -= len(strip.x)
        self.log_det = sum(float(_compute_log_det(row[-1])) for row in self._tiles)

    def whiten_rows(
        self, tiles: Iterable[Float[BackendArray, "point _row"]]
    ) -> Float[BackendArray, "point row"]:
        """Return B L^-T, given B's tile for each strip, which it overwrites."""
        solved: list[BackendArray] = []
        for tile in tiles:
            solved.append(self._substitute_tile(solved, tile))
        return solved[0] if len(solved) == 1 else _join_tiles(*solved)

    def _compute_column(self, column: int) -> dict[str, BackendArray]:
        """Return a column's tiles below the diagonal, and the next diagonal tile."""

        def compute_tiles(row: int) -> dict[str, BackendArray]:
            block = self._gram.compute_block(self._strips[row], self._strips[column])
            tile = self._substitute_tile(self._tiles[row], block)
            if row > column + 1:
                return {f"row_{row}": tile}
            # The diagonal tile is factored while the other cores finish this column.
            diagonal = self._factor_diagonal_tile(row, [*self._tiles[row], tile])
            return {f"row_{row}": tile, "diagonal": diagonal}

        parts = map_strips(self._gram, compute_tiles, range(column + 1, len(self._strips)))
        return {name: tile for part in parts for name, tile in part.items()}

    def _factor_diagonal_tile(self, row: int, left_tiles: list[BackendArray]) -> BackendArray:
        strip = self._strips[row]
        tile, diagonal = _add_noise(self._gram.compute_block(strip, strip), self._noise)
        for left in left_tiles:
            tile = subtract_product(tile, left, left)
        root, is_regular = _factor_tile(tile, diagonal)
        if not is_regular:
            raise np.linalg.LinAlgError("The matrix is singular to working precision.")
        return root

    def _substitute_tile(self, solved: list[BackendArray], tile: BackendArray) -> BackendArray:
        """One step of forward substitution: given B's next tile, return that of B L^-T."""
        check_deadline()
        *left_tiles, root = self._tiles[len(solved)]
        for left, right in zip(solved, left_tiles, strict=True):
            tile = subtract_product(tile, left, right)
        if not self._gram.is_on_host:
            return _solve_tile(root, tile)
        for start in range(0, len(root), HOST_SOLVE_SIDE):
            block = slice(start, start + HOST_SOLVE_SIDE)
            remainder = subtract_product(tile[:, block], tile[:, :start], root[block, :start])
            tile[:, block] = _solve_tile(root[block, block], remainder)
        return tile


@functools.partial(jit_on_device, donate_argnums=0)
def _add_noise(
    tile: Float[BackendArray, "row row"], noise: Float[BackendArray, ""]
) -> tuple[Float[BackendArray, "row row"], Float[BackendArray, " row"]]:
    xp = tile.__array_namespace__()
    diagonal = tile.diagonal() + noise
    tile += noise * xp.eye(len(tile))
    return tile, diagonal


@functools.partial(jit_on_device, donate_argnums=0)
def subtract_product(
    tile: Float[BackendArray, "row point"],
    left: Float[BackendArray, "row inner"],
    right: Float[BackendArray, "point inner"],
) -> Float[BackendArray, "row point"]:
    """Return ``tile - left @ right.T``, overwriting ``tile``."""
    tile -= left @ right.T
    return tile


@functools.partial(jit_on_device, donate_argnums=0)
def _factor_tile(
    tile: Float[BackendArray, "row row"], diagonal: Float[BackendArray, " row"]
) -> tuple[Float[BackendArray, "row row"], Bool[BackendArray, ""]]:
    # For an indefinite tile SciPy raises LinAlgError, and JAX returns NaN.
    root = get_linalg(tile).cholesky(tile, lower=True, check_finite=False)
    return root, (root.diagonal() ** 2 >= MIN_PIVOT * diagonal).all()


@jit_on_device
def _solve_tile(
    root: Float[BackendArray, "row row"], tile: Float[BackendArray, "point row"]
) -> Float[BackendArray, "point row"]:
    solve = get_linalg(root).solve_triangular
    return solve(root, tile.T, lower=True, check_finite=False).T


@jit_on_device
def _compute_log_det(root: Float[BackendArray, "row row"]) -> Float[BackendArray, ""]:
    return 2 * root.__array_namespace__().log(root.diagonal()).sum()


@jit_on_device
def _join_tiles(*tiles: BackendArray) -> BackendArray:
    return tiles[0].__array_namespace__().hstack(tiles)
