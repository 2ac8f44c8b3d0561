"""Double precision for one call and one thread, without changing JAX's global flag."""

import functools
from collections.abc import Callable

from bnn_vs_gp.lazy import jax


def use_float64[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate ``function`` to run with JAX in double precision."""

    @functools.wraps(function)
    def call_in_float64(*args: P.args, **kwargs: P.kwargs) -> R:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return call_in_float64
