"""Running work on every core, without changing the user's settings."""

import contextvars
import functools
import importlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field

from threadpoolctl import ThreadpoolController

from bnn_vs_gp.lazy import jax

# Compiler options for a program that `map_in_threads` runs. Each call has a core to itself, so
# splitting its small operations over threads only adds waiting.
SINGLE_CORE_OPTIONS: dict[str, bool | str] = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}


def count_cores() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_in_threads[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Map over all cores in float64. Jitted calls release the GIL, so threads are enough.

    ``function`` should wait for its arrays, for instance by converting them to NumPy. Each
    thread inherits the caller's ``jax.default_device``, deadline and checkpoint store.
    """
    device = jax.config.jax_default_device

    def call_in_thread(item: T) -> R:
        with jax.enable_x64(True), jax.default_device(device):
            return function(item)

    with limit_blas_threads():
        if threading.current_thread().name.startswith(__name__):
            # The cores are already allocated, and waiting on the pool from inside it would hang.
            return list(map(function, items))
        pool = _get_pool(count_cores())
        futures = [pool.submit(contextvars.copy_context().run, call_in_thread, i) for i in items]
        try:
            return [future.result() for future in futures]
        finally:
            wait([future for future in futures if not future.cancel()])


@functools.cache
def _get_pool(thread_count: int) -> ThreadPoolExecutor:
    # Kept, because a new thread's first call into JAX takes a millisecond.
    return ThreadPoolExecutor(thread_count, thread_name_prefix=__name__)


@dataclass
class _BlasLimit:
    """The process-wide limit on BLAS threads, and how many blocks hold it."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    reference_count: int = 0
    restore: Callable[[], None] = lambda: None


_blas_limit = _BlasLimit()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread while any thread is inside this block.

    JAX factors matrices on a CPU with SciPy's BLAS, whose own threads spin against ours and make
    small factorisations fifty times slower.
    """
    with _blas_limit.lock:
        if not _blas_limit.reference_count:
            limiter = _get_blas_controller().limit(limits=1, user_api="blas")
            _blas_limit.restore = limiter.restore_original_limits
        _blas_limit.reference_count += 1
    try:
        yield
    finally:
        with _blas_limit.lock:
            _blas_limit.reference_count -= 1
            if not _blas_limit.reference_count:
                _blas_limit.restore()


@functools.cache
def _get_blas_controller() -> ThreadpoolController:
    # The controller finds only the libraries that are already loaded.
    importlib.import_module("scipy.linalg")
    return ThreadpoolController()
