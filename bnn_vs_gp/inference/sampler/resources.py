"""The sampler's size, its number of chains and its device. Refusals here do not start JAX."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.backend import devices
from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.backend.threads import count_cores
from bnn_vs_gp.inference.mcmc import sizing
from bnn_vs_gp.models.finite.sizes import compute_layer_shapes
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Int

    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.data.scaler import ScaledData
    from bnn_vs_gp.inference.options import SamplerSettings
    from bnn_vs_gp.models.network import Network

KEPT_VALUE_COUNT = 128
"""Draws are kept, and diagnosed, for at most this many test rows times outputs."""


def select_kept_points(point_count: int, output_count: int) -> Int[np.ndarray, " kept_point"]:
    """Return the indices of the test rows whose draws are kept: a fixed random choice."""
    stored_point_count = max(KEPT_VALUE_COUNT // output_count, 1)
    return np.sort(np.random.default_rng(0).permutation(point_count)[:stored_point_count])


def resolve_algorithm(net: Network, settings: SamplerSettings) -> str:
    """Return ``settings.sampler``, unless the activation has no gradient to follow."""
    return settings.sampler if net.phi.differentiable else "slice"


def check_host_memory(net: Network, data: Dataset, settings: SamplerSettings) -> None:
    """Refuse a network whose chains cannot fit in the host's memory."""
    coordinate_count = _count_coordinates(net, data, settings)
    chain_count = settings.chains or sizing.CPU_CHAIN_COUNT
    value_count = 8 * coordinate_count * max(chain_count, 8)
    value_count += 30 * chain_count * len(data.x_test) * (3 * len(data.target_names) + 1)
    require_memory(
        8 * value_count + count_cores() * _estimate_chain_bytes(net, data, settings),
        f"Sampling {coordinate_count:,} coordinates on {len(data.x_train):,} training rows, and "
        f"predicting {len(data.x_test):,} test rows,",
        "Lower the width or the depth, or subsample with train_rows and test_rows.",
    )


def use_sampler_device(
    net: Network, data: ScaledData, settings: SamplerSettings
) -> AbstractContextManager[None]:
    """Run a block on ``settings.device``, or else on the one that suits the problem's size."""
    is_large = _count_work(net, data, settings) >= sizing.MIN_ACCELERATOR_WORK
    return devices.use_device(settings.device, prefers_accelerator=is_large)


def resolve_chain_count(net: Network, data: ScaledData, settings: SamplerSettings) -> int:
    """Return ``settings.chains``, or else the number that suits the devices in use.

    Raises:
        InputError: If the chains are batched, and cannot all run at once.
    """
    work, chain_bytes = _count_work(net, data, settings), _estimate_chain_bytes(net, data, settings)
    chain_count = settings.chains or sizing.count_default_chains(work, chain_bytes)
    if devices.is_batched():
        limit = len(devices.get_devices()) * devices.get_device_memory_limit()
        if chain_count * chain_bytes > limit:
            raise InputError(
                f"{chain_count:,} chains need {chain_count * chain_bytes / 1e9:,.1f} GB on "
                f"{devices.describe_devices()}, which has {limit / 1e9:,.1f} GB. Lower chains or "
                "the width, or subsample with train_rows."
            )
    return chain_count


def _count_work(net: Network, data: ScaledData, settings: SamplerSettings) -> int:
    """Return `Target.work` without building the target."""
    return _count_coordinates(net, data, settings) * len(data.x_train)


def _count_coordinates(net: Network, data: Dataset | ScaledData, settings: SamplerSettings) -> int:
    row_count, input_count = data.x_train.shape
    is_plain = resolve_algorithm(net, settings) == "plain"
    return sum(
        a * b for a, b in compute_layer_shapes(net, input_count, None if is_plain else row_count)
    )


def _estimate_chain_bytes(
    net: Network, data: Dataset | ScaledData, settings: SamplerSettings
) -> int:
    """Return the memory of a running chain: copies of its coordinates, and a pass's activations."""
    activation_count = (2 * len(data.x_train) + KEPT_VALUE_COUNT) * sum(net.widths)
    return 8 * (20 * _count_coordinates(net, data, settings) + 2 * activation_count)
