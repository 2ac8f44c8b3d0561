"""Batch means: averages and their Monte Carlo errors, in memory that does not grow with the run."""

import functools
from typing import NamedTuple

import numpy as np

MIN_BATCHES = 6
Sums = dict[str, np.ndarray]
"""Sums over draws, each (chain, ...). One whose name starts with ``log_`` is the log of a sum."""


class BatchSums(NamedTuple):
    """Each chain's sums over runs of ``size`` draws. The last batch may be unfinished.

    When there are twice `MIN_BATCHES`, neighbours merge, so batches grow with the chains and stay
    long against their autocorrelation.
    """

    size: int
    draw_count: int = 0
    batches: tuple[Sums, ...] = ()

    @property
    def remaining_draw_count(self) -> int:
        """The draws that would finish the current batch."""
        return self.size - self.draw_count % self.size

    @property
    def finished_batch_count(self) -> int:
        return self.draw_count // self.size

    @property
    def finished_draw_count(self) -> int:
        return self.finished_batch_count * self.size

    def add_sums(self, sums: Sums, count: int) -> "BatchSums":
        """Return these with the sums of ``count`` more draws, at most `remaining_draw_count`."""
        if self.draw_count % self.size:
            batches = (*self.batches[:-1], _merge_sums(self.batches[-1], sums))
        else:
            batches = (*self.batches, sums)
        if self.draw_count + count < 2 * MIN_BATCHES * self.size:
            return BatchSums(self.size, self.draw_count + count, batches)
        pairs = tuple(map(_merge_sums, batches[::2], batches[1::2]))
        return BatchSums(2 * self.size, self.draw_count + count, pairs)

    def compute_means(self, *, whole_chains: bool = False) -> Sums:
        """Return the finished batches' means, each (chain x batch, ...), chain after chain.

        With ``whole_chains``, each chain is one batch. That suits chains that are short against
        their autocorrelation, whose batches would agree and so hide the error.
        """
        batches, size = self.batches[: self.finished_batch_count], self.size
        if whole_chains:
            batches, size = (functools.reduce(_merge_sums, batches),), self.finished_draw_count
        means = {}
        for name in batches[0]:
            sums = np.stack([batch[name] for batch in batches], axis=1)
            sums = sums.reshape(-1, *sums.shape[2:])
            means[name] = sums - np.log(size) if name.startswith("log_") else sums / size
        return means


def _merge_sums(a: Sums, b: Sums) -> Sums:
    return {k: np.logaddexp(a[k], b[k]) if k.startswith("log_") else a[k] + b[k] for k in a}
