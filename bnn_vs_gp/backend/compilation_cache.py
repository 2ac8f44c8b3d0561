"""JAX's persistent compilation cache, bounded and self-repairing, in the package's own processes.

These functions change the environment and the warning hook, so no library call uses them.
"""

import atexit
import os
import re
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

MAX_CACHE_BYTES = 500_000_000
_READ_ERROR = r"Error reading persistent compilation cache entry for '([\w.-]+)'"


def enable_compilation_cache() -> None:
    """Have JAX, once it starts, keep every compiled program in the user's cache directory."""
    directory = platformdirs.user_cache_path("bnn-vs-gp") / "jax"
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(directory))
    # JAX would skip programs that compile in under a second, which is most of ours.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "-1")
    replace_unreadable_entries()
    # JAX's own size limit reads a file for every entry at every write, under a lock.
    atexit.register(_evict_entries, directory)


def replace_unreadable_entries() -> None:
    """Delete a program's entries when JAX warns that it cannot read one, and hide the warning.

    JAX then recompiles, but it never overwrites an entry. The warning names the program and not
    the entry, so that program's entries for other shapes go too.
    """
    show_other_warning = warnings.showwarning

    def show_warning(message: Warning | str, *details: Any, **keywords: Any) -> None:
        match = re.match(_READ_ERROR, str(message))
        directory = os.environ.get("JAX_COMPILATION_CACHE_DIR")
        if not (match and directory):
            show_other_warning(message, *details, **keywords)
            return
        for path in Path(directory).glob(f"{match[1]}-*-cache"):
            with suppress(OSError):
                path.unlink()

    warnings.filterwarnings("always", _READ_ERROR)
    warnings.showwarning = show_warning


def _evict_entries(directory: Path) -> None:
    """Delete the least recently used entries, until the rest fit in ``MAX_CACHE_BYTES``."""
    if "jax" not in sys.modules:
        return
    # Another process may be deleting the same entries.
    entries = []
    for path in directory.glob("*-cache"):
        with suppress(OSError):
            status = path.stat()
            entries.append((max(status.st_atime, status.st_mtime), status.st_size, path))
    total_bytes = 0
    for _, size, path in sorted(entries, reverse=True):
        total_bytes += size
        if total_bytes > MAX_CACHE_BYTES:
            with suppress(OSError):
                path.unlink()
