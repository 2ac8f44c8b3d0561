"""How the exported NumPyro models read their arguments and their posterior samples."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpyro import handlers
from numpyro.infer import MCMC, NUTS, Predictive, log_likelihood
from numpyro.infer.util import log_density
from scipy import stats

import bnn_vs_gp as bg

NET = bg.Network(depth=1, width=3)
X = np.array([[-1.0, 0.0], [0.0, 2.0], [1.0, 1.0], [2.0, -1.0]])
Y = np.array([[-1.0, 2.0], [0.0, 1.0], [1.0, 0.0], [2.0, 3.0]])
ROW_NOISE = np.array([0.1, 0.2, 0.4, 0.8])
X_NEW = np.array([[0.5, 0.5], [-2.0, 1.0], [0.0, -1.0], [1.5, 1.5], [1.6, 1.5]])
KEY = jax.random.key(0)
MODELS = [bg.bnn, bg.nngp, bg.collapsed_bnn]


@pytest.fixture(autouse=True)
def enable_float64():
    with jax.enable_x64(True):
        yield


def trace_model(model, *args, **kwargs):
    return handlers.trace(handlers.seed(model, 0)).get_trace(NET, *args, **kwargs)


def compute_log_terms(model, *args, **kwargs):
    site = trace_model(model, *args, **kwargs)["y"]
    return site["fn"].log_prob(site["value"])


def assert_gaussian_moments(draws, mean, cov):
    residuals = np.asarray(draws) - mean
    products = residuals[:, :, None] * residuals[:, None, :]
    assert (abs(residuals.mean(0)) < 4.5 * stats.sem(residuals)).all()
    assert (abs(products.mean(0) - cov) < 4.5 * stats.sem(products)).all()


def draw_exact_posterior(y, noise_var, draw_count):
    """Independent draws of the sites of bg.nngp: z is a Bayesian linear regression's weights."""
    factor = np.linalg.cholesky(bg.kernel(NET, X))
    cov = np.linalg.inv(np.eye(len(X)) + factor.T @ factor / noise_var)
    noise = np.random.default_rng(0).multivariate_normal(0 * X[:, 0], cov, (draw_count, y.shape[1]))
    z = (cov @ factor.T @ y / noise_var).T + noise
    return {"z": z, "x_train": np.tile(X, (draw_count, 1, 1)), "f": factor @ z.swapaxes(1, 2)}


def compute_gp_posterior(x, y, noise_var):
    gain = np.linalg.solve(bg.kernel(NET, X) + noise_var * np.eye(len(X)), bg.kernel(NET, X, x))
    return gain.T @ y, bg.kernel(NET, x, x) - bg.kernel(NET, x, X) @ gain


@pytest.mark.parametrize("row_count", [1, 4, 5])
def test_nngp_predicts_the_closed_form_posterior_at_new_inputs(row_count):
    x, predictive = X_NEW[:row_count], Predictive(bg.nngp, draw_exact_posterior(Y, 0.3, 20_000))
    sites = jax.jit(lambda x: predictive(KEY, NET, x, noise_var=0.3))(x)
    assert set(sites) == {"f", "y"}
    mean, cov = compute_gp_posterior(x, Y, 0.3)
    for name, noise_var in [("f", 0), ("y", 0.3)]:
        expected_cov = np.kron(cov + noise_var * np.eye(row_count), np.eye(2))
        assert_gaussian_moments(sites[name].reshape(20_000, -1), mean.ravel(), expected_cov)


def test_nngp_gives_pointwise_log_likelihoods_at_training_and_at_new_rows():
    samples = draw_exact_posterior(Y[:, :1], 0.3, 20_000)
    at_training_rows = log_likelihood(bg.nngp, samples, NET, X, Y[:, :1], noise_var=0.3)["y"]
    expected = stats.norm(samples["f"], 0.3**0.5).logpdf(Y[:, :1])
    np.testing.assert_allclose(at_training_rows, expected, rtol=1e-9)

    x, y = X_NEW[:4], Y[:, 1]
    densities = np.exp(log_likelihood(bg.nngp, samples, NET, x, y, noise_var=0.3)["y"])
    mean, cov = compute_gp_posterior(x, Y[:, 0], 0.3)
    expected = stats.norm(mean, np.sqrt(cov.diagonal() + 0.3)).pdf(y)
    assert (abs(densities.mean(0) - expected) < 4.5 * stats.sem(densities)).all()


def test_mcmc_samples_with_a_sampled_variance_condition_on_their_own_function():
    def run_model(x, y=None):
        weight_var = numpyro.sample("weight_var", dist.LogNormal(0.0, 0.5))
        noise_var = numpyro.sample("noise_var", dist.LogNormal(-2.0, 0.5))
        bg.nngp(bg.Network(depth=1, weight_var=weight_var), x, y, noise_var=noise_var)

    mcmc = MCMC(NUTS(run_model), num_warmup=20, num_samples=20, progress_bar=False)
    mcmc.run(KEY, X, Y[:, 0])
    samples = mcmc.get_samples()
    f = Predictive(run_model, samples)(KEY, X[::-1])["f"]
    np.testing.assert_allclose(f, samples["f"][:, ::-1], atol=1e-5)


@pytest.mark.parametrize("model", [bg.bnn, bg.nngp])
def test_f_in_the_samples_changes_no_result(model):
    samples = Predictive(model, num_samples=3)(KEY, NET, X, noise_var=0.1, outputs=2)
    del samples["y"]
    latent = {name: value for name, value in samples.items() if name != "f"}

    def evaluate_samples(samples):
        predictive = Predictive(model, samples, condition_deterministic=True)
        terms = log_likelihood(model, samples, NET, X_NEW[:4], Y, noise_var=0.1)["y"]
        return predictive(KEY, NET, X_NEW[:4], noise_var=0.1)["f"], terms

    np.testing.assert_array_equal(evaluate_samples(samples), evaluate_samples(latent))
    with pytest.raises(bg.InputError, match="the samples have 2 inputs"):
        Predictive(model, latent)(KEY, NET, X.T, noise_var=0.1)


@pytest.mark.parametrize("row_count", [4, 5])
def test_z_without_its_inputs_is_refused_until_they_are_substituted(row_count):
    samples = draw_exact_posterior(Y, 0.3, 3)
    x, only_z = X_NEW[:row_count], {"z": samples["z"]}
    with pytest.raises(bg.InputError, match="without x_train"):
        Predictive(bg.nngp, only_z)(KEY, NET, x, noise_var=0.3)
    model = handlers.substitute(bg.nngp, {"x_train": X})
    expected = Predictive(bg.nngp, samples)(KEY, NET, x, noise_var=0.3)["f"]
    np.testing.assert_allclose(Predictive(model, only_z)(KEY, NET, x, noise_var=0.3)["f"], expected)


NOISE_CASES = [
    (Y[:, 0], ROW_NOISE, ROW_NOISE),
    (Y[:, 0], ROW_NOISE[:, None], ROW_NOISE),
    (Y[:, :1], ROW_NOISE, ROW_NOISE[:, None]),
    (Y, ROW_NOISE, ROW_NOISE[:, None]),
    (Y, [0.1, 0.5], np.array([0.1, 0.5])),
    (Y, np.outer(ROW_NOISE, [1, 3]), np.outer(ROW_NOISE, [1, 3])),
]


@pytest.mark.parametrize(("y", "noise_var", "broadcastable"), NOISE_CASES)
def test_each_row_and_output_gets_one_term_with_its_own_noise(y, noise_var, broadcastable):
    for model in (bg.bnn, bg.nngp):
        f = trace_model(model, X, y, noise_var=noise_var)["f"]["value"]
        terms = compute_log_terms(model, X, y, noise_var=noise_var)
        assert terms.shape == y.shape
        np.testing.assert_allclose(terms, stats.norm(f, np.sqrt(broadcastable)).logpdf(y))

    # With the identity as the readout, the outputs of bg.bnn are its features.
    hidden = {"layer_0": np.random.default_rng(0).normal(size=(3, 3))}
    model = handlers.substitute(bg.bnn, hidden | {"readout": np.eye(4)})
    features = trace_model(model, X, noise_var=1.0, outputs=4)["f"]["value"]
    noise_vars = np.broadcast_to(broadcastable, y.shape).reshape(4, -1)
    expected = sum(
        stats.multivariate_normal(cov=features @ features.T + np.diag(variances)).logpdf(column)
        for column, variances in zip(y.reshape(4, -1).T, noise_vars.T, strict=True)
    )
    model = handlers.substitute(bg.collapsed_bnn, hidden)
    assert compute_log_terms(model, X, y, noise_var=noise_var) == pytest.approx(expected)


@pytest.mark.parametrize("model", MODELS)
def test_lists_frames_integers_and_traced_arrays_give_one_density(model):
    sites = trace_model(model, X, Y, noise_var=1.0)
    latent = {k: site["value"] for k, site in sites.items() if site.get("is_observed") is False}

    def compute_density(x, y, noise_var):
        return log_density(model, (NET, x, y), {"noise_var": noise_var}, latent)[0]

    arrays = X, Y, np.array([1.0, 2.0, 3.0, 4.0])
    integers = [array.astype(int) for array in arrays]
    densities = [
        compute_density(*(array.tolist() for array in arrays)),
        compute_density(pd.DataFrame(X), pd.DataFrame(Y), pd.Series(arrays[2])),
        compute_density(*integers),
        jax.jit(compute_density)(*integers),
    ]
    np.testing.assert_allclose(densities, compute_density(*arrays), rtol=1e-12)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"y": Y.T}, "same number of rows"),
        ({"y": Y.ravel()}, "same number of rows"),
        ({"x": X.T}, "same number of rows"),
        ({"x": X[..., None]}, "x must be an array of shape"),
        ({"x": X + 0j}, "real numbers"),
        ({"y": [0, 1, np.nan, 2]}, "y holds nan in row 2"),
        ({"x": pd.DataFrame({"colour": list("abcd")})}, "x must hold numbers"),
        ({"x": pd.DataFrame(X), "y": pd.DataFrame(Y)[::-1]}, "different orders"),
        ({"noise_var": [0.1, 0.2, 0.3]}, r"noise_var has shape \(3,\)"),
        ({"noise_var": ROW_NOISE[None]}, r"noise_var has shape \(1, 4\)"),
        ({"noise_var": -ROW_NOISE}, "must be positive"),
        ({"noise_var": np.inf}, "noise_var holds inf"),
        ({"y": np.c_[Y, Y], "noise_var": ROW_NOISE}, "ambiguous"),
    ],
)
def test_bad_arrays_are_refused(model, changes, cause):
    with pytest.raises(bg.InputError, match=cause):
        trace_model(model, **{"x": X, "y": Y, "noise_var": 0.1} | changes)
