"""Running NumPy and Arrow calls, which release the GIL, on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from bnn_vs_gp.backend.threads import count_cores


def map_in_parallel[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Map ``function`` over ``items`` in threads, without starting JAX."""
    if len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(count_cores()) as pool:
        return list(pool.map(function, items))
