"""The memory that this process may use, which is checked before any large allocation."""

import functools
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from bnn_vs_gp.lazy import psutil
from bnn_vs_gp.validation import InputError

if sys.platform == "linux":
    import resource


def get_memory_limit() -> int:
    """Return the bytes that this process may use.

    That is the lowest of the host's memory and the limits of its cgroups, of ``RLIMIT_AS`` and of
    the Dask worker whose task is calling.
    """
    limits = [_read_system_limit()]
    if sys.platform == "linux":
        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    # A process that has not imported Dask is no worker, and need not import it.
    if "distributed" in sys.modules:
        from distributed import get_worker  # noqa: PLC0415

        with suppress(ValueError):
            limits.append(get_worker().memory_manager.memory_limit or 0)
    # "No limit" is -1 for an rlimit.
    return min(limit for limit in limits if limit > 0)


def require_memory(required_bytes: float, description: str, hint: str) -> None:
    """Refuse a job whose arrays, ``required_bytes`` bytes in all, cannot fit in memory."""
    if required_bytes > (limit := get_memory_limit()):
        raise InputError(
            f"{description} needs {required_bytes / 1e9:,.1f} GB of memory, and there is "
            f"{limit / 1e9:,.1f} GB. {hint}"
        )


@functools.cache
def _read_system_limit() -> int:
    return min([psutil.virtual_memory().total, *read_cgroup_limits(Path("/"))])


def read_cgroup_limits(root: Path) -> Iterator[int]:
    """Yield the memory limits of this process's cgroups and of their ancestors, in bytes.

    psutil reports the host alone, and Dask reads only the root cgroup, which misses a SLURM job's.

    Args:
        root: The directory that holds ``proc`` and ``sys``.
    """
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers:
            mount, file_name = "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            mount, file_name = "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        cgroup = PurePosixPath(path.lstrip("/"))
        # A container may mount its own cgroup at the top, so that only the last of these exists.
        for ancestor in (cgroup, *cgroup.parents):
            # Version 2 writes "max" where there is no limit.
            with suppress(OSError, ValueError):
                yield int((root / mount / ancestor / file_name).read_text())
