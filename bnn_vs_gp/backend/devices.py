"""Choosing the device of a computation, and the properties that size the work on it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bnn_vs_gp.backend.memory import get_memory_limit
from bnn_vs_gp.backend.threads import count_cores
from bnn_vs_gp.lazy import jax
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jax import Device

_DEVICE_NAME = re.compile(r"(cpu|gpu|tpu)(?::(\d+))?")


def validate_device(device: str | Device | None) -> str | None:
    """Return a ``jax.Device`` or its name as ``"gpu"``, ``"gpu:1"`` or the like. None stays."""
    if device is None:
        return None
    if not isinstance(device, str) and hasattr(device, "platform"):
        return f"{device.platform}:{device.id}"
    name = str(device).strip().lower().replace("cuda", "gpu")
    if not _DEVICE_NAME.fullmatch(name):
        raise InputError(f"device must be cpu, gpu, tpu or one such as gpu:1; not {device!r}.")
    return name


@contextmanager
def use_device(name: str | None, *, prefers_accelerator: bool) -> Iterator[None]:
    """Run the block on the named device, or else on the caller's ``jax.default_device``.

    With neither, it runs on JAX's default platform if ``prefers_accelerator``, and otherwise on
    the CPU, where a small problem does not wait for kernel launches and transfers.
    """
    selected = jax.config.jax_default_device
    if name is not None:
        selected = _find_device(name)
    elif selected is None and not prefers_accelerator and _is_cpu_enabled():
        selected = "cpu"
    with jax.default_device(selected):
        yield


def _is_cpu_enabled() -> bool:
    return "cpu" in (jax.config.values["jax_platforms"] or "cpu")


def _find_device(name: str) -> str | Device:
    platform, _, index = name.partition(":")
    try:
        by_index = {str(device.id): device for device in jax.local_devices(backend=platform)}
        return by_index[index] if index else platform
    except (KeyError, RuntimeError):
        available = ", ".join(f"{device.platform}:{device.id}" for device in jax.local_devices())
        raise InputError(f"device {name!r} is not available. JAX has {available}.") from None


def get_devices() -> list[Device]:
    """Return the devices in use: ``jax.default_device``, or else all of the default platform."""
    selected = jax.config.jax_default_device
    if selected is None or isinstance(selected, str):
        return jax.local_devices(backend=selected)
    return [selected]


def is_batched() -> bool:
    """Return whether work runs as large batched programs, and not as one thread for each core.

    That holds on accelerators, and on several forced host devices, which emulate them.
    """
    devices = get_devices()
    return len(devices) > 1 or devices[0].platform != "cpu"


def get_device_memory_limit() -> int:
    """Return the bytes that JAX may allocate on one device in use."""
    statistics = get_devices()[0].memory_stats() or {}
    return statistics.get("bytes_limit") or get_memory_limit()


def describe_devices() -> str:
    """Return where the computation runs, as results record it."""
    if not is_batched():
        return f"cpu, {count_cores()} core{'s' * (count_cores() > 1)}"
    devices = get_devices()
    return f"{len(devices)} x {devices[0].device_kind}"
