"""Evenly spaced draws of large arrays, in memory that does not grow with the run."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from jaxtyping import Float, Int


class ThinnedDraws(NamedTuple):
    """The draws whose index is a multiple of a stride, which doubles as the run grows.

    Attributes:
        indices: Their indices in each chain, (draw,).
        values: (chain, draw, ...).
    """

    indices: Int[np.ndarray, " draw"]
    values: Float[np.ndarray, "chain draw ..."]

    def select_multiples(self, stride: int) -> "ThinnedDraws":
        """Return the draws whose index is a multiple of ``stride``."""
        is_selected = self.indices % stride == 0
        return self if is_selected.all() else ThinnedDraws(*self._select_draws(is_selected))

    def truncate_chains(self, draw_count: int) -> "ThinnedDraws":
        """Return the draws among the first ``draw_count`` of each chain."""
        return ThinnedDraws(*self._select_draws(self.indices < draw_count))

    def _select_draws(self, is_selected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.indices[is_selected], self.values[:, is_selected]


def choose_stride(draw_count: int, chain_count: int, values_per_draw: int) -> int:
    """Return the power of two that keeps at most 4,096 draws, or as few as 1,024 large ones."""
    limit = max(np.clip(2**21 // values_per_draw, 1024, 4096) // chain_count, 4)
    return 1 << int((draw_count - 1) // limit).bit_length()


def join_draws(parts: tuple[ThinnedDraws, ...]) -> ThinnedDraws:
    """Return consecutive ``parts`` as one."""
    indices, values = zip(*parts, strict=True)
    return ThinnedDraws(np.concatenate(indices), np.concatenate(values, axis=1))
