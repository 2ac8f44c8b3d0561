"""The arrays of a computation's finished steps, buffered in memory and written in batches."""

from __future__ import annotations

import shutil
import threading
import uuid
import weakref
import zipfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from bnn_vs_gp.backend.checkpoints import Arrays
from bnn_vs_gp.backend.files import replace_file

# A larger array is buffered by weak reference, so that the buffer never raises peak memory much.
_MAX_COPY_BYTES = 2**18
_READ_ERRORS = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile)

ArrayReference = Callable[[], np.ndarray | None]


class StepArchive:
    """Steps by identifier, in ``.npz`` files of one directory. Its methods are thread-safe.

    The zip format has a CRC for each array. A member is named ``step/array count/array name``, so
    a step that is damaged or incomplete is detected, and counts as absent.
    """

    def __init__(self, directory: Path | None) -> None:
        self._lock = threading.Lock()
        self._buffer: dict[str, dict[str, ArrayReference]] = {}
        self._locations: dict[str, dict[Path, list[str]]] = defaultdict(lambda: defaultdict(list))
        self.buffered_bytes = 0
        for path in directory.glob("*.npz") if directory else ():
            with suppress(*_READ_ERRORS), path.open("rb") as file:
                for member in np.load(file).files:
                    self._locations[member.partition("/")[0]][path].append(member)

    def read_step(self, step_id: str) -> Arrays | None:
        """Return the arrays that an earlier process wrote for this step, if they are intact."""
        for path, members in self._locations.get(step_id, {}).items():
            with suppress(*_READ_ERRORS), path.open("rb") as file, np.load(file) as archive:
                if int(members[0].split("/")[1]) == len(members):
                    return {member.split("/", 2)[2]: archive[member] for member in members}
        return None

    def add_step(self, step_id: str, arrays: Arrays) -> None:
        """Buffer a step until the next call of `write_buffer`."""
        references = {name: _create_reference(array) for name, array in arrays.items()}
        with self._lock:
            self._buffer[step_id] = references
            self.buffered_bytes += sum(np.asarray(array).nbytes for array in arrays.values())

    def write_buffer(self, directory: Path) -> None:
        """Write the buffered steps, except those whose large arrays have been freed."""
        with self._lock:
            steps, byte_count = dict(self._buffer), self.buffered_bytes
        members: dict[str, Any] = {}
        for step_id, references in steps.items():
            arrays = {name: reference() for name, reference in references.items()}
            if all(array is not None for array in arrays.values()):
                members |= {f"{step_id}/{len(arrays)}/{name}": arrays[name] for name in arrays}
        if members:
            with replace_file(directory / f"{uuid.uuid4().hex}.npz") as path:
                np.savez(path, allow_pickle=False, **members)
        with self._lock:
            self._buffer = {key: step for key, step in self._buffer.items() if key not in steps}
            self.buffered_bytes -= byte_count

    def delete_steps(self, directory: Path) -> None:
        """Delete every step, on disk and in the buffer."""
        with self._lock:
            self._buffer, self.buffered_bytes = {}, 0
        shutil.rmtree(directory, ignore_errors=True)


def _create_reference(array: np.ndarray) -> ArrayReference:
    if np.asarray(array).nbytes > _MAX_COPY_BYTES:
        return weakref.ref(array)
    copy = np.array(array)
    return lambda: copy
