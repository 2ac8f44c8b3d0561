"""The device and tile size of a GP fit, or an error if it does not fit in memory."""

import functools
from contextlib import AbstractContextManager

from bnn_vs_gp.backend.devices import is_batched
from bnn_vs_gp.backend.threads import count_cores
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.data.scaler import ScaledData
from bnn_vs_gp.inference.gp.memory import HOST_TILE_SIDE
from bnn_vs_gp.inference.gp.options import GPOptions
from bnn_vs_gp.models.kernels import tiles
from bnn_vs_gp.models.kernels.placement import (
    estimate_kernel_flops,
    is_faster_on_accelerator,
    use_single_device,
)
from bnn_vs_gp.models.network import Network

# An eigendecomposition of n rows takes as long as a matrix product of this many times n^3 flops.
EIGH_FLOPS_FACTOR = 6
# Tuning takes about this many eigendecompositions of all its rows.
TUNING_STEP_COUNT = 10


def use_gp_device(net: Network, data: Dataset, options: GPOptions) -> AbstractContextManager[None]:
    """Run a block on ``options.device``, or else on the one that suits the problem."""

    def prefers_accelerator() -> bool:
        return is_faster_on_accelerator(*_estimate_flops(net, data, options)) and (
            _estimate_device_bytes(net, data, options, tiles.MIN_DEVICE_SIDE)
            <= tiles.get_usable_device_bytes()
        )

    return use_single_device(options.device, prefers_accelerator)


def choose_tile_side(net: Network, data: ScaledData, options: GPOptions) -> int:
    """Return the side of the tiles on the device in use.

    Raises:
        InputError: If that device cannot hold the problem.
    """
    if not is_batched():
        return HOST_TILE_SIDE
    estimate_bytes = functools.partial(_estimate_device_bytes, net, data, options)
    side = tiles.choose_device_side(max(len(data.x_train), len(data.x_test)), estimate_bytes)
    tiles.require_device_memory(
        estimate_bytes(side),
        f"The GP on {len(data.x_train):,} training rows",
        f"lower train_rows{' or fit_rows' * bool(options.fit_rows)}",
    )
    return side


def _count_decompositions(
    data: Dataset | ScaledData, options: GPOptions
) -> list[tuple[str, int, int]]:
    """Return each fitting stage, with its number of eigendecompositions and their rows."""
    counts = {
        "search": options.cell_count,
        "tune": TUNING_STEP_COUNT * options.tune,
        "noise": int(options.noise_var is None),
    }
    return [
        (stage, count, min(options.rows_for(stage), len(data.x_train)))
        for stage, count in counts.items()
        if count
    ]


def _estimate_flops(net: Network, data: Dataset, options: GPOptions) -> tuple[float, float]:
    """Return the work that a CPU spreads over its cores, and the work that one core does."""
    (row_count, input_count), point_count = data.x_train.shape, len(data.x_test)
    parallel = estimate_kernel_flops(net, row_count * (row_count / 2 + point_count), input_count)
    parallel += row_count**2 * (row_count / 3 + point_count)
    serial = 0.0
    for stage, count, fit_rows in _count_decompositions(data, options):
        if stage == "search":
            parallel += count * EIGH_FLOPS_FACTOR * fit_rows**3
        else:
            serial += count * EIGH_FLOPS_FACTOR * fit_rows**3
    return parallel, serial


def _estimate_device_bytes(
    net: Network, data: Dataset | ScaledData, options: GPOptions, side: int
) -> float:
    """Return the peak memory on a device, with tiles of this side."""
    row_count, point_count = len(data.x_train), len(data.x_test)
    train_side, test_side = min(side, row_count), min(side, point_count)
    whitened_count = 2 * test_side + point_count * options.covariance
    peak = 8 * row_count * ((row_count + train_side) / 2 + whitened_count)
    longest_side = max(train_side, test_side)
    peak += tiles.estimate_tile_bytes(
        net.phi, longest_side, longest_side if options.covariance else train_side
    )
    for stage, _, fit_rows in _count_decompositions(data, options):
        fit_bytes = 8 * 6 * fit_rows**2 + tiles.estimate_tile_bytes(net.phi, fit_rows, fit_rows)
        peak = max(peak, fit_bytes * (count_cores() if stage == "search" else 1))
    # The inputs are held as given, scaled, and in strips.
    return peak + 3 * (data.x_train.nbytes + data.x_test.nbytes)
