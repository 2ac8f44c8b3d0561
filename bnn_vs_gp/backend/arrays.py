"""One implementation for both backends: NumPy on the host, and compiled JAX on a device.

On a CPU, NumPy needs no compilation and has the faster matrix product. On an accelerator, arrays
stay in the device's memory between calls.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn_vs_gp.backend.devices import is_batched
from bnn_vs_gp.lazy import jax, scipy

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

type BackendArray = Any
"""A NumPy array on the host, or a JAX array on a device."""


def is_on_host(array: BackendArray) -> bool:
    """Return whether ``array`` is NumPy's."""
    return isinstance(array, np.ndarray)


def to_backend(array: BackendArray) -> BackendArray:
    """Transfer a NumPy array to the device in use if work is batched, and else return it."""
    return jax.device_put(array) if is_on_host(array) and is_batched() else array


def get_linalg(array: BackendArray) -> ModuleType:
    """Return ``scipy.linalg``, or its JAX counterpart for an array on a device."""
    return scipy.linalg if is_on_host(array) else jax.scipy.linalg


def jit_on_device(function: Callable[..., Any], **jit_options: Any) -> Callable[..., Any]:
    """Decorate ``function`` to be compiled if its first argument is on a device."""
    # Deferred, so that importing a decorated function does not import JAX.
    get_compiled = functools.cache(lambda: jax.jit(function, **jit_options))

    @functools.wraps(function)
    def call_on_backend(first: BackendArray, *arguments: Any) -> Any:
        return (function if is_on_host(first) else get_compiled())(first, *arguments)

    return call_on_backend


@jit_on_device
def is_finite(array: BackendArray) -> Bool[BackendArray, ""]:
    """Return whether every entry is finite."""
    return array.__array_namespace__().isfinite(array).all()


@jit_on_device
def take_rows(
    array: Float[BackendArray, "row *column"], indices: Int[np.ndarray, " index"]
) -> Float[BackendArray, "index *column"]:
    """Return ``array[indices]``."""
    return array[indices]


def split_array(array: BackendArray, size: int, axis: int = 0) -> list[BackendArray]:
    """Split ``array`` into parts of at most ``size``, by one call that transfers no index."""
    return [array] if array.shape[axis] <= size else _split_array(array, size, axis)


@functools.partial(jit_on_device, static_argnums=(1, 2))
def _split_array(array: BackendArray, size: int, axis: int) -> list[BackendArray]:
    offsets = list(range(size, array.shape[axis], size))
    return array.__array_namespace__().split(array, offsets, axis)
