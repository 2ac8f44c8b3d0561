"""Checks of the GP's batched path against its host path, for a GPU and for forced host devices.

``python gp_device_checks.py`` runs them all on forced host devices, and then logs the transfers of
two fits. It needs a process of its own, since the device count is fixed once JAX has started.
"""

import sys
from unittest import mock

import jax
import numpy as np
import pytest

import bnn_vs_gp as bg
from bnn_vs_gp.models.kernels import tiles

# One CPU device is never batched, however many are forced.
HOST = "cpu:0"
NET = bg.Network()


def make_data(row_count=600, point_count=300):
    random = np.random.default_rng(0)
    x = random.normal(3, 2, size=(row_count + point_count, 4))
    x[:, 3] = 7
    y = np.sin(x[:, :2]) + [0.1, 0.4] * random.normal(size=(len(x), 2))
    return bg.Dataset(x[:row_count], y[:row_count], x[row_count:], y[row_count:])


def limit_device_memory(byte_count):
    return mock.patch.object(tiles, "get_device_memory_limit", return_value=byte_count)


def assert_fit_matches_host(device, data, net=NET, **options):
    actual, expected = (
        bg.fit_gp(net, data, device=name, progress=False, **options) for name in (device, HOST)
    )
    assert " x " in actual.device
    assert expected.device.startswith("cpu, ")
    assert (actual.network, actual.notes) == (expected.network, expected.notes)
    for group in ("gp", "search"):
        for name, values in expected.tree.children.get(group, {}).items():
            np.testing.assert_allclose(actual.tree[group][name], values, rtol=1e-7, atol=1e-8)


def check_one_tile(device):
    assert_fit_matches_host(device, make_data(), covariance=True)


def check_several_tiles(device):
    with limit_device_memory(8e6):
        assert_fit_matches_host(device, make_data(), noise_var=[0.01, 0.2], covariance=True)


def check_search(device):
    grid = {"depths": [1, 3], "weight_vars": [1.0, 2.0], "bias_vars": [0.1]}
    assert_fit_matches_host(device, make_data(), search="evidence", fit_rows=60, **grid)


def check_tuning(device):
    actual, expected = (
        bg.fit_gp(NET, make_data(), tune=True, fit_rows=60, device=name, progress=False).network
        for name in (device, HOST)
    )
    # The optimiser stops within 1e-9 of the maximum, so within about 1e-4 of its position.
    assert actual.variances == pytest.approx(expected.variances, rel=1e-3)
    assert actual != NET


def check_jitter(device):
    data = bg.Dataset([1, 1, 2], [10, 10, 30], [1])
    gp = bg.fit_gp(NET, data, 1e-20, device=device, progress=False)
    assert 0 < gp.jitter < 1e-7
    assert gp.mean == pytest.approx(10)


def check_kernels(device):
    x = make_data().x_train
    for byte_count in (1e9, 2e6):
        with limit_device_memory(byte_count):
            matrix, cross = (
                bg.kernel(NET, x, device=device),
                bg.kernel(NET, x[:300], x, device=device),
            )
        assert (matrix == matrix.T).all()
        np.testing.assert_allclose(matrix, bg.kernel(NET, x, device=HOST), rtol=1e-13)
        np.testing.assert_allclose(cross, matrix[:300], rtol=1e-13)


def check_refusals(device):
    data = make_data()
    with (
        limit_device_memory(1e6),
        pytest.raises(bg.InputError, match=r"device's memory.*device=cpu"),
    ):
        bg.fit_gp(NET, data, 0.1, device=device)
    with pytest.raises(bg.InputError, match="overflows"):
        bg.fit_gp(bg.Network(depth=400, weight_var=20), data, 0.1, device=device)


CHECKS = [
    check_one_tile,
    check_several_tiles,
    check_search,
    check_tuning,
    check_jitter,
    check_kernels,
    check_refusals,
]


def log_transfers():
    """Log the host-to-device transfers of a fit with 2 x 2 tiles and with 4 x 4."""
    for row_count in (300, 600):
        data = make_data(row_count, row_count // 2)
        with mock.patch.object(tiles, "choose_device_side", return_value=150):
            for guard in ("allow", "log_explicit"):
                print(f"{row_count} rows, {guard}", file=sys.stderr, flush=True)
                with jax.transfer_guard_host_to_device(guard):
                    bg.fit_gp(NET, data, 0.1, covariance=True, progress=False)


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 2)
    jax.config.update("jax_disable_most_optimizations", True)
    for check in CHECKS:
        check("cpu")
    log_transfers()
