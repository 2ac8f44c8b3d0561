"""Whether a kernel or a GP runs on the CPU or on an accelerator."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from bnn_vs_gp.backend.devices import get_devices, use_device
from bnn_vs_gp.backend.threads import count_cores
from bnn_vs_gp.lazy import jax
from bnn_vs_gp.models.network import Network

# About 4 s of one CPU core: an estimate of the time that an accelerator's first call compiles for.
MIN_ACCELERATED_FLOPS = 1.5e11
# Tiles are dispatched from Python, so further cores add little.
MAX_EFFECTIVE_CORES = 16
# The time of one layer of a closed-form kernel, for one entry, in a matrix product's flops.
LAYER_FLOPS = 40


def estimate_kernel_flops(net: Network, entry_count: float, input_count: int) -> float:
    """Return the work of computing ``entry_count`` entries of the kernel."""
    return entry_count * (2 * input_count + LAYER_FLOPS * len(net.widths))


def is_faster_on_accelerator(parallel_flops: float, serial_flops: float = 0.0) -> bool:
    """Return whether the CPU would take longer than an accelerator's first call."""
    core_count = min(count_cores(), MAX_EFFECTIVE_CORES)
    return parallel_flops / core_count + serial_flops > MIN_ACCELERATED_FLOPS


def use_single_device(
    name: str | None, prefers_accelerator: Callable[[], bool]
) -> AbstractContextManager[None]:
    """`use_device`, narrowed to the one accelerator that a kernel or a GP uses."""
    # Without an accelerator there is no choice, and making one would double a small kernel's time.
    if name is None and jax.default_backend() == "cpu":
        return nullcontext()
    return _use_first_device(name, prefers_accelerator())


@contextmanager
def _use_first_device(name: str | None, prefers_accelerator: bool) -> Iterator[None]:
    with use_device(name, prefers_accelerator=prefers_accelerator):
        device = get_devices()[0]
        with nullcontext() if device.platform == "cpu" else jax.default_device(device):
            yield
