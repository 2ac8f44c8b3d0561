"""The checkpoint store: what a running computation has finished, kept in one directory.

A computation consists of named parts, such as the widths of a study. Each part has a snapshot,
``NAME.nc``, which is a saved result. Until its first snapshot it has steps, in ``NAME-steps/``.
"""

from __future__ import annotations

import hashlib
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from bnn_vs_gp.backend.checkpoints import Arrays, get_checkpoint_store, use_checkpoint_store
from bnn_vs_gp.backend.deadline import DeadlineExceededError
from bnn_vs_gp.backend.signals import ignore_sigint, raise_pending_interrupt
from bnn_vs_gp.results.format import read_tree, write_tree
from bnn_vs_gp.results.steps import StepArchive
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    import xarray as xr

    from bnn_vs_gp.results.result import Result

MIN_INTERVAL_SECONDS = 10.0
# The interval is at least this multiple of a write's duration, which bounds the overhead by 5%.
INTERVAL_PER_WRITE = 20
# Predicts the duration of a write from its size.
_BYTES_PER_SECOND = 5e8
# The part that a computation is in until it calls `use_part`.
MAIN_PART = "main"


class Checkpoint:
    """Decides when to write, and writes. Nothing is created until the first write.

    Args:
        directory: The directory of the checkpoint to continue, if there is one.
        create_directory: Prepares and returns the directory. It is called before the first write.
        step_namespace: What the steps depend on besides their keys, such as library versions.
        interval: The seconds between writes. By default it grows with the duration of a write.
    """

    def __init__(
        self,
        directory: Path | None,
        create_directory: Callable[[], Path],
        step_namespace: str = "",
        interval: float | None = None,
    ) -> None:
        self.directory, self.step_namespace = directory, step_namespace
        self._create_directory, self._interval = create_directory, interval
        self._is_created = self._has_failed = False
        self._archives: dict[str, StepArchive] = {}
        self._write_lock = threading.Lock()
        self._last_write_time, self._last_write_seconds = time.monotonic(), 0.0

    def get_archive(self, part: str) -> StepArchive:
        """Return the steps of one part."""
        if part not in self._archives:
            self._archives[part] = StepArchive(self.directory and self.directory / f"{part}-steps")
        return self._archives[part]

    def has_steps(self) -> bool:
        """Return whether the directory holds steps that no snapshot includes."""
        return self.directory is not None and any(self.directory.glob("*-steps/*.npz"))

    def read_snapshots(self, pattern: str) -> dict[str, xr.DataTree]:
        """Return the intact snapshots of the parts whose names match a glob pattern."""
        snapshots = {}
        for path in self.directory.glob(f"{pattern}.nc") if self.directory else ():
            with suppress(InputError, OSError):
                snapshots[path.stem] = read_tree(path)
        return snapshots

    def is_due(self) -> bool:
        """Return whether the interval since the last write has passed."""
        interval = self._interval
        if interval is None:
            byte_count = sum(archive.buffered_bytes for archive in self._archives.values())
            write_seconds = max(self._last_write_seconds, byte_count / _BYTES_PER_SECOND)
            interval = max(MIN_INTERVAL_SECONDS, INTERVAL_PER_WRITE * write_seconds)
        elapsed_seconds = time.monotonic() - self._last_write_time
        return elapsed_seconds >= interval and not self._write_lock.locked()

    def write_progress(
        self, part: str = MAIN_PART, build_snapshot: Callable[[], Result] | None = None
    ) -> bool:
        """Write the buffered steps and any snapshot of ``part``, and return whether that worked.

        A failure leaves the previous checkpoint intact, and does not stop the computation.
        """
        with self._write_lock:
            start_time = time.monotonic()
            try:
                self._write_files(part, build_snapshot)
            except OSError as error:
                if not self._has_failed:
                    print(f"Warning: could not write a checkpoint. {error}", file=sys.stderr)
                self._has_failed = True
            else:
                self._has_failed = False
            self._last_write_time = time.monotonic()
            self._last_write_seconds = self._last_write_time - start_time
            return not self._has_failed

    def _write_files(self, part: str, build_snapshot: Callable[[], Result] | None) -> None:
        if not self._is_created:
            self.directory, self._is_created = self._create_directory(), True
        assert self.directory is not None
        if build_snapshot is not None:
            write_tree(build_snapshot().tree, self.directory / f"{part}.nc")
            self.get_archive(part).delete_steps(self.directory / f"{part}-steps")
        for name, archive in self._archives.items():
            archive.write_buffer(self.directory / f"{name}-steps")


class CheckpointScope:
    """The `CheckpointStore` of one part, or of one step of it, which makes keys unique.

    A step is identified by the steps that enclose it, its key, and how often that key has
    occurred in its scope.
    """

    def __init__(self, checkpoint: Checkpoint, part: str = MAIN_PART, parent_id: str = "") -> None:
        self.checkpoint, self._part, self._parent_id = checkpoint, part, parent_id
        self._archive = checkpoint.get_archive(part)
        self._key_counts, self._lock = Counter[str](), threading.Lock()

    def offer_snapshot(self, build_snapshot: Callable[[], Result]) -> None:
        raise_pending_interrupt()
        if self.checkpoint.is_due():
            self.checkpoint.write_progress(self._part, build_snapshot)

    def restore_or_compute(self, key: str, compute: Callable[[], Arrays]) -> Arrays:
        raise_pending_interrupt()
        with self._lock:
            self._key_counts[key] += 1
            identity = (self.checkpoint.step_namespace, self._parent_id, key, self._key_counts[key])
        step_id = hashlib.sha256(repr(identity).encode()).hexdigest()[:32]
        if (arrays := self._archive.read_step(step_id)) is not None:
            return arrays
        with use_checkpoint_store(CheckpointScope(self.checkpoint, self._part, step_id)):
            arrays = compute()
        self._archive.add_step(step_id, arrays)
        if self.checkpoint.is_due():
            self.checkpoint.write_progress()
        return arrays


@contextmanager
def use_part(name: str) -> Iterator[None]:
    """Record the block's steps and snapshots as those of the part ``name``."""
    raise_pending_interrupt()
    checkpoint = _get_checkpoint()
    with use_checkpoint_store(CheckpointScope(checkpoint, name) if checkpoint else None):
        try:
            yield
        except (KeyboardInterrupt, DeadlineExceededError):
            # The traceback still keeps alive the large arrays that the buffer refers to weakly.
            if checkpoint:
                with ignore_sigint():
                    checkpoint.write_progress()
            raise


def save_part(name: str, result: Result) -> None:
    """Write a part's result to the current checkpoint at once, if there is a checkpoint."""
    if checkpoint := _get_checkpoint():
        with ignore_sigint():
            checkpoint.write_progress(name, lambda: result)


def read_parts(pattern: str) -> dict[str, xr.DataTree]:
    """Return the current checkpoint's snapshots whose names match a glob pattern."""
    checkpoint = _get_checkpoint()
    return checkpoint.read_snapshots(pattern) if checkpoint else {}


def _get_checkpoint() -> Checkpoint | None:
    store = get_checkpoint_store()
    return store.checkpoint if isinstance(store, CheckpointScope) else None
