"""The two hooks through which a computation is checkpointed. Without a store they do nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import numpy as np

Arrays = dict[str, np.ndarray]


class CheckpointStore(Protocol):
    """Where checkpoints go. It decides when to write, and its methods are thread-safe."""

    def offer_snapshot(self, build_snapshot: Callable[[], Any]) -> None: ...

    def restore_or_compute(self, key: str, compute: Callable[[], Arrays]) -> Arrays: ...


_store: ContextVar[CheckpointStore | None] = ContextVar("checkpoint_store", default=None)


@contextmanager
def use_checkpoint_store(store: CheckpointStore | None) -> Iterator[None]:
    """Send the block's checkpoints to ``store``."""
    token = _store.set(store)
    try:
        yield
    finally:
        _store.reset(token)


def get_checkpoint_store() -> CheckpointStore | None:
    """Return the store that checkpoints currently go to."""
    return _store.get()


def offer_snapshot(build_snapshot: Callable[[], object]) -> None:
    """Offer the work so far as a resumable result, which is built only if a checkpoint is due."""
    if store := _store.get():
        store.offer_snapshot(build_snapshot)


def restore_or_compute(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """Return a deterministic step's arrays: from an interrupted run's checkpoint, or computed.

    ``key`` names the step among those of one call, such as ``"gp/search/3"``. Do not modify the
    arrays in place: the store may write them later.
    """
    store = _store.get()
    return store.restore_or_compute(key, compute) if store else compute()
