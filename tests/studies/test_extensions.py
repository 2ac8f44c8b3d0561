"""A method and a likelihood that are defined outside the package, each in one class."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pytest
from jax.scipy.special import logsumexp
from scipy import special, stats

import bnn_vs_gp as bg
from bnn_vs_gp import inference
from bnn_vs_gp.inference.options import SamplerSettings
from bnn_vs_gp.metrics.jackknife import estimate_log_mean, estimate_moments
from bnn_vs_gp.models.likelihoods.base import Likelihood, Predictive

NET = bg.paper_network(width=5)
X, Y = np.array([-1.0, 0.0, 1.0]), np.array([30.0, 55.0, 70.0])
DATA = bg.Dataset(X, Y, [-2.0, -0.5, 0.0, 1.0, 2.0], [10.0, 40.0, 52.0, 71.0, 95.0])
NOISE_VAR = 25.0


@dataclass
class SlopePosterior(bg.Posterior):
    slope: float
    slope_var: float
    notes = ("It has no intercept.",)

    def predict(self, x):
        return bg.Moments(self.slope * x, self.slope_var * x**2)

    def get_state(self):
        return {"slope": np.array([self.slope])}


class SlopeMethod(bg.Method):
    """Bayesian regression through the origin, with a standard normal slope."""

    name, label = "slope", "One <slope>"

    def fit(self, model, data, key):
        noise_var = model.likelihood.noise_var.item()
        slope_var = 1 / (1 + np.sum(data.x_train**2) / noise_var)
        return SlopePosterior(
            slope_var * np.sum(data.x_train * data.y_train) / noise_var, slope_var
        )


@pytest.fixture(scope="module")
def result():
    options = {"noise_var": NOISE_VAR, "max_draws": 48, "evidence": False, "progress": False}
    return bg.compare(NET, DATA, methods=[SlopeMethod()], **options)


def test_a_method_is_scored_in_the_targets_own_units(result):
    x, x_test = X / X.std(), DATA.x_test[:, 0] / X.std()
    slope_var = 1 / (1 / Y.var() + x @ x / NOISE_VAR)
    mean = Y.mean() + x_test * slope_var * (x @ (Y - Y.mean())) / NOISE_VAR
    predictive = stats.norm(mean, np.sqrt(slope_var * x_test**2 + NOISE_VAR))
    prediction = result.methods["slope"]
    assert prediction.mean == pytest.approx(mean)
    assert prediction.sd == pytest.approx(np.sqrt(slope_var) * abs(x_test))
    assert prediction.log_predictive == pytest.approx(predictive.logpdf(DATA.y_test[:, 0]))


def test_a_method_is_in_the_tables_the_saved_run_and_the_report(result, tmp_path):
    loaded, rmse = bg.load(result.save(tmp_path)), result.methods["slope"].rmse
    for run in (result, loaded, loaded.resume(max_draws=96)):
        assert run.scores().loc["rmse", "slope"] == run.to_dict()["slope"]["rmse"] == rmse
        assert run.to_frame()["slope_mean"].tolist() == result.methods["slope"].mean.tolist()
        assert run.read_state("slope")["slope"].shape == (1,)
        assert "One <slope>: It has no intercept." in run.notes
        header = next(
            line for line in run.summary().splitlines() if line.split()[:2] == ["Network", "GP"]
        )
        assert "<slope>" in header  # A terminal wraps the label.
    assert "One &lt;slope&gt;</th>" in (tmp_path / "report.html").read_text()
    legend_texts = loaded.plot("predictions").findobj(lambda artist: hasattr(artist, "get_text"))
    assert any("One <slope>" in text.get_text() for text in legend_texts)


@pytest.mark.parametrize("name", ["gp", "posterior", "two words", "slope_state", None])
def test_a_name_that_a_run_cannot_hold_is_refused(name):
    method = SlopeMethod()
    method.name = name
    with pytest.raises(bg.InputError, match="name"):
        bg.compare(NET, DATA, methods=[method])


def test_predictions_of_the_wrong_shape_are_refused(monkeypatch):
    monkeypatch.setattr(SlopePosterior, "predict", lambda _, x: bg.Moments(x[:, 0], x[:, 0] ** 2))
    data = bg.Dataset(X, Y, DATA.x_test)
    for rows in (DATA, data):
        with pytest.raises(bg.InputError, match=r"\(5, 1\)"):
            bg.compare(NET, rows, methods=[SlopeMethod()], noise_var=NOISE_VAR)


def test_the_built_in_posteriors_predict_at_any_inputs():
    data = inference.scale_data(DATA)
    model = inference.build_model(NET, np.array([NOISE_VAR]), data.scaler)
    gp = inference.ExactGP().fit(model, data)
    np.testing.assert_allclose(gp.predict(data.x_test[::-1]).mean[::-1], gp.solution.mean)

    sampler = inference.Sampler(SamplerSettings(evidence=False, progress=False))
    posterior = sampler.fit(model, data, jax.random.key(0))
    mean, sd = estimate_moments(*posterior.batches[:2])
    joint_se = np.hypot(mean.se, sd.value / np.sqrt(400))
    np.testing.assert_array_less(
        abs(posterior.predict(data.x_test).mean - mean.value), 4 * joint_se
    )


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LaplaceLikelihood(Likelihood):
    scale: float

    def build_distribution(self, f):
        return dist.Laplace(f, self.scale)

    def evaluate_predictive(self, mean, var, y):
        nodes, weights = np.polynomial.hermite_e.hermegauss(8)
        law = self.build_distribution(mean[..., None] + jnp.sqrt(var)[..., None] * nodes)
        weights = weights / weights.sum()
        log_density = logsumexp(law.log_prob(y[..., None]), axis=-1, b=weights).sum(-1)
        return Predictive(log_density, law.cdf(y[..., None]) @ weights)


@pytest.mark.integration
def test_the_sampler_takes_another_likelihood():
    net, data = bg.Network(depth=1, width=5), inference.scale_data(DATA)
    sampler = inference.Sampler(SamplerSettings(progress=False))
    posterior = sampler.fit(bg.Model(net, LaplaceLikelihood(0.5)), data, jax.random.key(0))
    assert posterior.diagnostics.converged

    # Ten independent estimates, by importance sampling from the prior.
    f = bg.sample_prior(net, np.vstack([data.x_train, data.x_test]), 400_000).reshape(10, -1, 8)
    log_weights = stats.laplace.logpdf(data.y_train[:, 0], f[..., :3], 0.5).sum(-1)
    weights = special.softmax(log_weights, axis=1)[..., None]
    densities = stats.laplace.pdf(data.y_test[:, 0], f[..., 3:], 0.5)
    mean = estimate_moments(*posterior.batches[:2])[0]
    log_density = estimate_log_mean(posterior.batches.predictive.log_density)
    for actual, se, expected in (
        (mean.value[:, 0], mean.se[:, 0], (weights * f[..., 3:]).sum(1)),
        (log_density.value, log_density.se, np.log((weights * densities).sum(1))),
        (posterior.log_evidence, posterior.log_evidence_se, np.log(np.exp(log_weights).mean(1))),
    ):
        joint_se = np.hypot(se, stats.sem(expected))
        np.testing.assert_array_less(abs(actual - expected.mean(0)), 4 * joint_se)
