"""The samplers on small models whose posterior and evidence are known in closed form."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import bnn_vs_gp as bg
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.inference.ais import annealing
from bnn_vs_gp.inference.ais.evidence import estimate_evidence
from bnn_vs_gp.inference.mcmc.batches import BatchSums
from bnn_vs_gp.inference.mcmc.diagnostics import diagnose_chains
from bnn_vs_gp.inference.mcmc.sampling import Observation, Sampling
from bnn_vs_gp.inference.mcmc.target import Target
from bnn_vs_gp.inference.options import SAMPLERS, SamplerSettings


def sample_toy_model(data, blur):
    """y = z + noise, plus a constant; the likelihood is NaN wherever z is below ``lower_bound``."""
    y, precision, constant, lower_bound = data
    z = numpyro.sample("z", dist.Normal().expand([1]).to_event(1))[0]
    numpyro.factor(
        "y", jnp.where(z < lower_bound, jnp.nan, constant - precision * (y - z) ** 2 / 2)
    )


def observe_positions(chunk, superchain_count):
    draw_count = chunk.trace.gradients.shape[1]
    return Observation(chunk.positions, {"z": chunk.positions[:, :draw_count].sum(1)})


@use_float64
def run_sampler(method, y=2.0, precision=1.0, constant=0.0, lower_bound=-np.inf, **options):
    settings = SamplerSettings(progress=False, **{"target_ess": 4000, **options})
    target = Target.from_model(sample_toy_model, np.array([y, precision, constant, lower_bound]))
    run = Sampling.from_prior(target, method, 4, settings.seed)
    return run, run.sample_posterior(observe_positions, settings), settings


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4 * array_stats.mcse(values)


@pytest.mark.parametrize("method", SAMPLERS)
def test_the_prior_is_counted_once(method):
    run, actual, _ = run_sampler(method)
    z = run.get_draws()["f"][..., 0]
    assert actual.converged
    assert_mean(z, 1.0)
    assert_mean((z - 1) ** 2, 0.5)


@pytest.mark.parametrize("method", SAMPLERS)
def test_the_evidence_of_a_sharp_likelihood(method):
    run, _, settings = run_sampler(method, precision=400.0, target_ess=400)
    actual = use_float64(estimate_evidence)(run.chains, 8, settings)
    exact = stats.norm.logpdf(2, 0, np.sqrt(1 + 1 / 400)) + 0.5 * np.log(2 * np.pi / 400)
    assert actual.closed
    assert abs(actual.log_evidence - exact) < 4 * actual.se


@pytest.mark.parametrize("method", SAMPLERS)
def test_a_constant_likelihood_is_its_own_evidence(method):
    run, _, settings = run_sampler(method, precision=0.0, constant=-3.0, target_ess=100)
    actual = use_float64(estimate_evidence)(run.chains, 2, settings)
    assert [actual.log_evidence, actual.lower, actual.upper] == pytest.approx([-3] * 3, abs=1e-9)


@pytest.mark.parametrize("method", SAMPLERS)
def test_a_likelihood_that_is_nowhere_a_number_is_refused(method):
    with pytest.raises(bg.InputError, match="not a number"):
        run_sampler(method, lower_bound=np.inf)


@pytest.mark.parametrize("method", SAMPLERS)
def test_a_nan_is_never_accepted(method):
    run, _, _ = run_sampler(method, lower_bound=-0.5, max_draws=1500)
    z = run.get_draws()["f"][..., 0]
    assert z.min() >= -0.5
    assert_mean(z, stats.truncnorm(-1.5 / 0.5**0.5, np.inf, 1, 0.5**0.5).mean())


def test_a_restored_run_continues_exactly():
    uninterrupted, _, settings = run_sampler("hmc", target_ess=10**6, max_draws=960)
    half, _, _ = run_sampler("hmc", target_ess=10**6, max_draws=480)
    restored = Sampling.from_state(half.chains.target, half.get_state())
    use_float64(restored.sample_posterior)(observe_positions, settings)
    np.testing.assert_array_equal(restored.get_draws()["f"], uninterrupted.get_draws()["f"])
    np.testing.assert_allclose(
        restored.record.sums.compute_means()["z"], uninterrupted.record.sums.compute_means()["z"]
    )


def test_a_time_budget_ends_the_run_and_is_named():
    _, actual, _ = run_sampler("hmc", target_ess=10**7, max_draws=10**7, max_seconds=0.3)
    assert not actual.converged
    assert "max_seconds" in actual.reason


def test_batches_stay_few_and_keep_the_mean():
    values, sums = np.random.default_rng(0).normal(size=(2, 3072)), BatchSums(6)
    for part in np.split(values, 1024, axis=1):
        sums = sums.add_sums({"x": part.sum(1), "log_x": np.logaddexp.reduce(part, 1)}, 3)
        assert len(sums.batches) <= 12
    batches = values.reshape(-1, sums.size)
    np.testing.assert_allclose(sums.compute_means()["x"], batches.mean(1))
    np.testing.assert_allclose(sums.compute_means()["log_x"], np.log(np.exp(batches).mean(1)))


def test_the_bridges_errors_cover():
    # Crooks' relation holds for normal log weights whose means lie a variance apart.
    rng = np.random.default_rng(0)
    actual = [
        annealing.estimate_by_bridge(*rng.normal([[-0.4], [0.4]], 0.8**0.5, (2, 8)))
        for _ in range(2000)
    ]
    covered = np.mean([abs(value) < 2 * se for value, se in actual])
    assert abs(covered - 0.95) < 4 * np.sqrt(0.95 * 0.05 / 2000)


NOISE = np.random.default_rng(0).normal(size=(4, 1000))
HEALTHY = {
    "log_likelihood": NOISE[::-1],
    "acceptance_rate": np.full((4, 1000), 0.9),
    "diverging": np.zeros((4, 1000), bool),
}


@pytest.mark.parametrize(
    ("f", "changes", "expected_text"),
    [
        (NOISE, {}, ""),
        (np.ones((4, 1000)), {}, "constant"),
        (NOISE + np.array([[0], [0], [5], [5]]), {}, "disagree"),
        (NOISE * np.array([[1], [1], [3], [3]]), {}, "max_draws"),
        (NOISE * np.array([[1], [1], [1], [2]]), {"target_ess": 1}, "R-hat is 1.0"),
        (NOISE, {"log_likelihood": np.arange(4.0).repeat(1000).reshape(4, -1)}, "R-hat"),
        (NOISE, {"diverging": NOISE > 2}, "diverged"),
        (NOISE, {"acceptance_rate": np.array([[0.9], [0.9], [0.9], [0.0]])}, "stuck"),
        (np.where(NOISE > 3, np.nan, NOISE), {}, "not finite"),
    ],
)
def test_diagnosis(f, changes, expected_text):
    actual = diagnose_chains(f[..., None], HEALTHY | changes, changes.get("target_ess", 1000))
    assert actual.converged == (not expected_text)
    assert expected_text in actual.reason


def test_rhat_is_arvizs_default_which_sees_one_wide_chain():
    f = NOISE * np.array([[1], [1], [1], [2]])
    assert diagnose_chains(f[..., None], HEALTHY, 1).rhat == array_stats.rhat(f) > 1.05


def test_a_few_draws_name_the_budget_and_not_the_model():
    unhealthy = {"log_likelihood": NOISE, "acceptance_rate": 0 * NOISE, "diverging": NOISE > 0}
    first_draws = {name: values[:, :4] for name, values in unhealthy.items()}
    reason = diagnose_chains(
        NOISE[:, :4, None], first_draws, 1000, budget_name="max_seconds"
    ).reason
    assert "max_seconds budget ended" in reason
    assert "noise_var" not in reason


@pytest.mark.parametrize("shared_variance", [0.0, 0.1])
def test_short_chains_that_remember_their_start_do_not_count_as_independent(shared_variance):
    rng = np.random.default_rng(0)
    starts = np.sqrt(shared_variance) * rng.normal(size=(16, 1, 20)).repeat(16, axis=0)
    f = starts + rng.normal(size=(256, 12, 20))
    healthy = {name: np.resize(values, (256, 12)) for name, values in HEALTHY.items()}
    diagnostics = diagnose_chains(f, healthy, 100, superchain_count=16)
    exact_ess = (1 + shared_variance) / (shared_variance / 16 + 1 / (256 * 12))
    assert diagnostics.converged == (shared_variance == 0)
    # It is the least of 40 estimates, each within about a quarter of the truth.
    assert 0.5 * exact_ess < diagnostics.ess < 1.25 * exact_ess
