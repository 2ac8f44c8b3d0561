import jax
import numpy as np
import pytest
from arviz_stats import mcse
from numpyro.infer import MCMC, NUTS, Predictive

import bnn_vs_gp as bg

NET = bg.Network()


@pytest.mark.parametrize("outputs", [1, 2])
def test_prior_draws_have_the_kernel_as_covariance(outputs):
    net, x, draws = bg.Network(bias_var=0), np.array([0.7, 0.7, -0.7, 0.0]), 20_000
    predictive = Predictive(bg.nngp, num_samples=draws)
    sites = jax.jit(lambda key: predictive(key, net, x, noise_var=0.3, outputs=outputs))(
        jax.random.key(0)
    )
    assert sites["f"].shape == sites["y"].shape == (draws, 4, outputs)[: 1 + outputs]
    y = np.asarray(sites["y"]).reshape(draws, -1)
    expected = np.kron(bg.kernel(net, x) + 0.3 * np.eye(4), np.eye(outputs))
    error = np.sqrt((np.outer(*[expected.diagonal()] * 2) + expected**2) / draws)
    assert (abs(y.T @ y / draws - expected) < 4.5 * error).all()


@pytest.mark.integration
def test_nuts_finds_the_exact_posterior():
    x = y = np.array([-1.0, 0.0, 1.0])
    mcmc = MCMC(NUTS(bg.nngp), num_warmup=300, num_samples=3000, progress_bar=False)
    mcmc.run(jax.random.key(0), NET, x, y, noise_var=0.1)
    prior = bg.kernel(NET, x)
    gain = np.linalg.solve(prior + 0.1 * np.eye(3), prior)
    residual = np.asarray(mcmc.get_samples(group_by_chain=True)["f"], float) - y @ gain
    for moment, exact in ((residual, 0), (residual**2, (prior - prior @ gain).diagonal())):
        assert (
            abs(moment.mean((0, 1)) - exact) < 4 * mcse(moment, chain_axis=0, draw_axis=1)
        ).all()


@pytest.mark.parametrize("name", ["relu", "erf"])
def test_a_dense_grid_factors_in_single_precision(name):
    net, x = bg.Network(activation=name), np.linspace(-2, 2, 1000)
    predictive = Predictive(bg.nngp, num_samples=1)
    sites = jax.jit(lambda key: predictive(key, net, x, noise_var=0.1))(jax.random.key(0))
    assert np.isfinite(sites["f"]).all()
