"""The kernel and the GP on a GPU, against the CPU."""

import gp_device_checks
import jax
import numpy as np
import pytest
from gp_device_checks import HOST, NET, assert_fit_matches_host, make_data

import bnn_vs_gp as bg

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("check", gp_device_checks.CHECKS)
def test_the_gpu_matches_the_host(check):
    check("gpu")


def test_the_table_for_one_norm_matches_the_host():
    x = np.random.default_rng(0).normal(size=(1300, 20))
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    data = bg.Dataset(x[:1100], x[:1100, 0], x[1100:])
    assert_fit_matches_host("gpu", data, noise_var=0.01, standardize=False)


def test_the_default_device_follows_the_size_and_jax_default_device():
    gpu = jax.devices("gpu")[0]
    small, large = make_data(), make_data(25_000, 100)
    assert bg.fit_gp(NET, small, progress=False).device.startswith("cpu")
    assert gpu.device_kind in bg.fit_gp(NET, large, 0.1, progress=False).device
    with jax.default_device(gpu):
        assert gpu.device_kind in bg.fit_gp(NET, small, progress=False).device


def test_float32_products_are_not_rounded_to_tf32():
    x = np.random.default_rng(0).normal(size=(256, 64))
    actual = jax.jit(lambda x: bg.nngp_kernel(NET, x))(x)
    assert actual.dtype == np.float32
    # TF32 would give errors near 1e-4.
    np.testing.assert_allclose(actual, bg.kernel(NET, x, device=HOST), rtol=5e-6)
