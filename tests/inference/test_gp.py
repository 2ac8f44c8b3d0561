"""The tiled solver against dense linear algebra."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

import bnn_vs_gp as bg
from bnn_vs_gp.inference.gp import solver

NET = bg.Network()


@pytest.fixture(params=[512, 16], ids=["one tile", "ragged tiles"])
def tile_side(request):
    return request.param


def test_each_output_matches_a_dense_solve_with_its_own_noise(tile_side):
    random = np.random.default_rng(0)
    x, x_test, y = (random.normal(size=(rows, 3)) for rows in (53, 37, 53))
    noise_var = np.array([0.1, 0.7, 0.1])
    actual = solver.compute_posterior(
        NET, x, y, x_test, noise_var, tile_side=tile_side, covariance=True
    )

    cross, log_evidence = bg.kernel(NET, x_test, x), 0
    for output, noise in enumerate(noise_var):
        total = bg.kernel(NET, x) + noise * np.eye(len(x))
        covariance = bg.kernel(NET, x_test) - cross @ np.linalg.solve(total, cross.T)
        mean = cross @ np.linalg.solve(total, y[:, output])
        np.testing.assert_allclose(actual.mean[:, output], mean, atol=1e-10)
        np.testing.assert_allclose(actual.var[:, output], covariance.diagonal(), atol=1e-10)
        np.testing.assert_allclose(actual.covariance[..., output], covariance, atol=1e-10)
        log_evidence += multivariate_normal(cov=total).logpdf(y[:, output])
    assert actual.log_evidence == pytest.approx(log_evidence, abs=1e-8)
    assert not actual.jitter.any()


def test_a_singular_kernel_gets_a_small_jitter_and_the_noiseless_answer(tile_side):
    distinct = np.random.default_rng(1).normal(size=(18, 3))
    x = np.concatenate([distinct, distinct])
    y, noise_var = np.sin(x[:, :1]), np.array([1e-20])
    actual = solver.compute_posterior(NET, x, y, distinct, noise_var, tile_side=tile_side)
    assert 0 < actual.jitter[0] < 1e-9
    np.testing.assert_allclose(actual.mean, np.sin(distinct[:, :1]), atol=1e-6)
    assert np.all((actual.var >= 0) & (actual.var < 1e-9))


def test_an_indefinite_matrix_is_refused(monkeypatch):
    monkeypatch.setattr(
        solver.Gram, "compute_block", lambda *_: np.array([[1.0, 1.01], [1.01, 1.0]])
    )
    with pytest.raises(bg.InputError, match=r"singular.*noise_var"):
        bg.fit_gp(NET, bg.Dataset(np.eye(2), [1, 1], np.eye(2)), 1e-10, standardize=False)
