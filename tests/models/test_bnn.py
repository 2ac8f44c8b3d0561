"""The finite network's algebra, against dense Gaussian formulas and finite differences."""

import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from numpyro.infer import Predictive
from scipy import linalg, stats

import bnn_vs_gp as bg
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.models.finite import coordinates, gram_root
from bnn_vs_gp.models.likelihoods import readout

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("row_count", [3, 9])
@pytest.mark.parametrize("noise", [np.array(0.3), np.array([0.3, 0.05])])
@use_float64
def test_the_integrated_readout_is_the_dense_gaussian(row_count, noise):
    features, test, y = (
        RNG.normal(size=shape) for shape in [(5, row_count), (5, 4), (row_count, 2)]
    )
    mean, var = jax.jit(readout.predict_moments)(features, y, noise, test)
    total, cross = 0, features.T @ test
    for output, noise_var in enumerate(np.broadcast_to(noise, 2)):
        cov = features.T @ features + noise_var * np.eye(row_count)
        total += stats.multivariate_normal(cov=cov).logpdf(y[:, output])
        gain = np.linalg.solve(cov, cross).T
        np.testing.assert_allclose(mean[:, output], gain @ y[:, output], atol=1e-12)
        np.testing.assert_allclose(var[:, output], np.diag(test.T @ test - gain @ cross))
    log_likelihood = jax.jit(readout.compute_log_likelihood)
    assert log_likelihood(features, y, noise) == pytest.approx(total, rel=1e-12)
    check_grads(log_likelihood, (features, y, noise), order=1, modes=["rev"], eps=1e-6)


@use_float64
def test_the_root_and_its_gradient_are_correct_with_repeated_rows():
    features = RNG.normal(size=(9, 3))

    @jax.jit
    def compute_repeated_root(features):
        return gram_root.compute_symmetric_root(features[:, [0, 1, 2, 1]])

    np.testing.assert_allclose(
        gram_root.compute_symmetric_root(features), linalg.sqrtm(features.T @ features)
    )
    root = np.asarray(compute_repeated_root(features))
    np.testing.assert_allclose((root @ root)[:3, :3], features.T @ features)
    np.testing.assert_allclose(root[1], root[3], atol=1e-12)
    check_grads(compute_repeated_root, (features,), order=1, modes=["rev"])


@pytest.mark.parametrize("size", [1.0, 0.0])
@use_float64
def test_the_reflection_is_orthogonal_even_when_every_unit_is_dead(size):
    reflection = np.asarray(
        coordinates.reflect_weights(np.eye(6), size * RNG.uniform(size=(6, 20)))
    )
    np.testing.assert_allclose(reflection @ reflection.T, np.eye(6), atol=1e-12)


def test_numpyro_draws_the_prior_whose_covariance_is_the_kernel():
    # With one hidden layer, the covariance is the kernel at every width.
    net, x = bg.Network(depth=1, width=7, input_weight_var=0.8), RNG.normal(size=(3, 2))
    draws = Predictive(bg.bnn, num_samples=20_000)(
        jax.random.key(0), net, x, noise_var=0.5, outputs=2
    )
    assert draws["f"].shape == (20_000, 3, 2)
    for site, noise in [("f", 0.0), ("y", 0.5)]:
        values = np.asarray(draws[site][..., 1], float)
        products = values[:, :, None] * values[:, None, :]
        error = products.mean(0) - bg.kernel(net, x) - noise * np.eye(3)
        assert (np.abs(error) < 4 * stats.sem(products)).all()
