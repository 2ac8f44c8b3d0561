"""`compare` from end to end. Most runs share one shape, so that they share compiled programs."""

import itertools
import random
import signal
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from scipy import special, stats

import bnn_vs_gp as bg
from bnn_vs_gp.backend import deadline
from bnn_vs_gp.inference.ais import annealing
from bnn_vs_gp.inference.mcmc import chains
from bnn_vs_gp.inference.mcmc.diagnostics import diagnose_chains
from bnn_vs_gp.inference.sampler.method import Sampler
from bnn_vs_gp.inference.sampler.predictions import Predictor
from bnn_vs_gp.studies.continuation import preserve_verdict

NET = bg.paper_network(width=5)
X, Y = np.array([-1.0, 0.0, 1.0]), np.array([-1.0, 0.0, 1.0])
X_TEST, Y_TEST = np.array([-2.0, -0.5, 0.0, 1.0, 2.0]), np.array([-1.5, -0.5, 0.2, 1.1, 3.0])
PAPER = {"noise_var": 0.1, "standardize": False}
SHORT = {"max_draws": 48, "max_temperatures": 16}


def run_comparison(y=Y, y_test=Y_TEST, net=NET, x=X, **options):
    return bg.compare(net, bg.Dataset(x, y, X_TEST, y_test), progress=False, **options)


def get_numbers(result):
    return {**result.to_dict(), "timings": None, "sampler": None, "data": None}


@pytest.fixture(scope="module")
def result():
    return run_comparison(**PAPER)


@pytest.fixture(scope="module")
def short():
    return run_comparison(**PAPER, **SHORT)


def sample_prior_functions(x, outputs, draws):
    """Functions from NET's prior, (draw, point, output), weight by weight in plain NumPy."""
    rng, h = np.random.default_rng(0), x[None, :, None]
    for layer, width in enumerate((*NET.widths, outputs)):
        h, fan_in = np.maximum(h, 0) if layer else h, h.shape[-1]
        weights = rng.normal(0, np.sqrt((1.6 if layer else 0.8) / fan_in), (draws, fan_in, width))
        h = h @ weights + rng.normal(0, np.sqrt(0.2), (draws, 1, width))
    return h


def estimate_by_importance_sampling(y, y_test, noise_var):
    """Ten independent estimates of the network's mean, sd, log predictive and log evidence."""
    y, y_test, noise = y.reshape(3, -1), y_test.reshape(5, -1), np.sqrt(noise_var)
    for f in np.split(sample_prior_functions(np.concatenate([X, X_TEST]), y.shape[1], 400_000), 10):
        log_weights = stats.norm.logpdf(y, f[:, :3], noise).sum((1, 2))
        weights, f = special.softmax(log_weights), f[:, 3:]
        mean = np.tensordot(weights, f, 1)
        sd = np.sqrt(np.tensordot(weights, (f - mean) ** 2, 1))
        density = weights @ stats.norm.pdf(y_test, f, noise).prod(-1)
        yield mean, sd, np.log(density), special.logsumexp(log_weights) - np.log(len(f))


def assert_agrees(value, se, estimates):
    estimates = np.reshape(estimates, (10, *np.shape(value)))
    joint = np.hypot(se, stats.sem(estimates))
    np.testing.assert_array_less(np.abs(value - estimates.mean(0)), 4 * joint)


def assert_matches_importance_sampling(result, y, y_test, noise_var):
    mean, sd, logs, evidence = map(
        np.array, zip(*estimate_by_importance_sampling(y, y_test, noise_var), strict=True)
    )
    bnn, gp_mean, gp_sd = (
        result.bnn,
        result.tree["gp"]["mean"].values,
        result.tree["gp"]["sd"].values,
    )
    assert_agrees(bnn.mean, bnn.mean_mcse, mean)
    assert_agrees(bnn.sd, bnn.sd_mcse, sd)
    assert_agrees(bnn.mean_log_predictive, bnn.mean_log_predictive_mcse, logs.mean(1))
    assert_agrees(bnn.log_evidence, bnn.log_evidence_se, evidence)
    gaps = np.sqrt((((mean - gp_mean) ** 2 + (sd - gp_sd) ** 2) / gp_sd**2).mean((1, 2)))
    assert_agrees(result.gap, result.gap_se, gaps)


def test_every_figure_matches_importance_sampling(result):
    assert_matches_importance_sampling(result, Y, Y_TEST, 0.1)
    assert result.converged
    assert result.log_evidence_difference == result.bnn.log_evidence - result.gp.log_evidence
    paired = result.bnn.log_predictive - result.gp.log_predictive
    assert result.log_predictive_difference == pytest.approx(paired.mean())
    assert result.log_predictive_difference_se > stats.sem(paired)


@pytest.mark.integration
def test_one_training_row_counts_as_three_copies_with_thrice_the_noise():
    settings = {"standardize": False, "y_test": None}
    one = run_comparison(x=[0.5], y=[1.5], noise_var=0.1, **settings)
    three = run_comparison(x=[0.5] * 3, y=[1.5] * 3, noise_var=0.3, **settings)
    assert one.converged
    assert three.converged
    np.testing.assert_allclose(one.gp.mean, three.gp.mean)
    for name in ("mean", "sd"):
        a, b = (getattr(comparison.bnn, name) for comparison in (one, three))
        joint = np.hypot(*(getattr(comparison.bnn, f"{name}_mcse") for comparison in (one, three)))
        np.testing.assert_array_less(np.abs(a - b), 4 * joint)
    # The likelihoods differ by a constant factor, which the difference from the GP cancels.
    difference = one.log_evidence_difference - three.log_evidence_difference
    assert abs(difference) < 4 * np.hypot(one.bnn.log_evidence_se, three.bnn.log_evidence_se)


@pytest.mark.integration
def test_classes_are_compared_as_one_hot_targets():
    data = bg.Dataset(X, ["a", "b", "b"], X_TEST, ["a", "a", "b", "b", "a"], classify=True)
    result = bg.compare(NET, data, noise_var=0.3, standardize=False, progress=False)
    y_train, y_test = ((y[:, None] == ["a", "b"]) - 0.1 for y in (data.y_train, data.y_test))
    assert_matches_importance_sampling(result, y_train, y_test, 0.3)
    for model in (result.gp, result.bnn):
        assert model.mean.shape == (5, 2)
        assert model.accuracy == np.mean(model.mean.argmax(1) == [0, 0, 1, 1, 0])
    assert result.to_frame().loc[(4, "b"), "bnn_mean"] == result.bnn.mean[4, 1]
    assert "Accuracy" in result.summary()


def test_the_result_is_numpy_in_arvizs_layout(result):
    for array in (result.gp.mean, result.bnn.sd, result.bnn.mean_mcse, result.bnn.log_predictive):
        assert (type(array), array.dtype, array.shape) == (np.ndarray, np.float64, (5,))
    assert result.tree["posterior"]["f"].dims == ("chain", "draw", "point")
    assert result.to_frame()["gp_sd"].tolist() == result.gp.sd.tolist()
    assert result.scores().loc["rmse", "bnn"] == np.sqrt(np.mean((result.bnn.mean - Y_TEST) ** 2))
    assert list(result.timings) == ["gp", "sampling", "evidence", "total"]
    assert result.verdict in repr(result).lower()
    assert "<table" in result.summary()._repr_html_()


def test_the_tolerances_decide_without_sampling_again(result):
    loose = result.resume(gap_tolerance=5, evidence_tolerance=5)
    strict = result.resume(gap_tolerance=0.01)
    assert (loose.verdict, strict.verdict) == ("gp-like", "differs")
    xr.testing.assert_identical(loose.tree["posterior"], result.tree["posterior"])
    assert loose.bnn.log_evidence == result.bnn.log_evidence
    close = result.resume(gap_tolerance=result.gap, evidence=False)
    assert (close.verdict, close.converged) == ("undecided", True)


def test_too_short_a_run_is_undecided_and_says_why(short):
    assert (short.verdict, short.converged) == ("undecided", False)
    assert "max_draws" in short.reason
    assert short.reason in short.sentence


def test_the_seed_fixes_every_number(short):
    assert get_numbers(run_comparison(**PAPER, **SHORT)) == get_numbers(short)
    assert run_comparison(**PAPER, **SHORT, seed=1).gap != short.gap


@pytest.mark.parametrize("form", [lambda y: y[:, None], list, pd.Series, lambda y: y.astype(int)])
def test_the_form_of_the_targets_does_not_matter(short, form):
    assert get_numbers(run_comparison(form(Y), **PAPER, **SHORT)) == get_numbers(short)


@pytest.mark.integration
@settings(max_examples=5, phases=[Phase.explicit, Phase.generate])
@given(
    scale=st.floats(-9, 9).map(lambda power: 10**power), shift=st.floats(-50, 50), fit=st.booleans()
)
@example(scale=1000.0, shift=0.0, fit=True)
def test_the_targets_units_do_not_matter(scale, shift, fit):
    y, y_test = np.array([3.0, 9.0, 15.0]), 9 + 6 * Y_TEST
    a = run_comparison(y, y_test, noise_var=None if fit else 2.0, **SHORT)
    b = run_comparison(
        scale * (y + shift),
        scale * (y_test + shift),
        noise_var=None if fit else 2 * scale**2,
        **SHORT,
    )
    assert (b.verdict, b.gap, b.gap_se) == (
        a.verdict,
        pytest.approx(a.gap),
        pytest.approx(a.gap_se),
    )
    assert b.noise_var / scale**2 == pytest.approx(a.noise_var)
    for old, new in ((a.gp, b.gp), (a.bnn, b.bnn)):
        assert new.mean / scale - shift == pytest.approx(old.mean)
        assert new.sd / scale == pytest.approx(old.sd)
        assert new.log_predictive + np.log(scale) == pytest.approx(old.log_predictive)
        assert new.log_evidence + 3 * np.log(scale) == pytest.approx(old.log_evidence, abs=1e-9)
        assert new.coverage == old.coverage
    for group, name in (("sample_stats", "total_log_likelihood"), ("evidence", "log_weights")):
        xr.testing.assert_allclose(b.tree[group][name] + 3 * np.log(scale), a.tree[group][name])
    curves = b.sample_functions(X_TEST, 8) / scale - shift
    assert curves == pytest.approx(a.sample_functions(X_TEST, 8))


def test_noise_is_not_fitted_down_to_where_no_network_can_be_sampled():
    # A row that repeats exactly is likeliest with no noise at all.
    result = run_comparison(y := np.array([-2.0, 1.0, 1.0]), x=[-1, 1, 1], evidence=False, **SHORT)
    assert result.noise_var == pytest.approx(1e-3 * y.var())
    assert "lower bound" in result.notes[0]


def test_a_point_where_both_models_are_certain_gives_no_nan():
    result = run_comparison(net=bg.Network(width=5, bias_var=0), evidence=False, **PAPER)
    assert result.gp.sd[2] == result.bnn.sd[2] == 0
    assert np.isfinite([result.gap, result.gap_se, result.log_predictive_difference_se]).all()
    assert result.converged
    assert "which the gap leaves out" in " ".join(result.summary().split())


def test_a_loaded_run_goes_on_with_a_larger_budget(short, tmp_path):
    loaded = bg.load(short.save(tmp_path, report=False))
    xr.testing.assert_identical(loaded.tree, short.tree)
    extended = loaded.resume(max_draws=20_000, max_temperatures=8192)
    assert extended.converged
    assert_matches_importance_sampling(extended, Y, Y_TEST, 0.1)
    assert get_numbers(extended) == get_numbers(
        short.resume(max_draws=20_000, max_temperatures=8192)
    )
    with pytest.raises(ValueError, match="noise_var cannot change"):
        loaded.resume(noise_var=1.0)


def test_curves_from_a_loaded_run_follow_its_posterior(result, tmp_path):
    curves = bg.load(result.save(tmp_path, report=False)).sample_functions(X_TEST, draws=200)
    assert curves.shape == (200, 5)
    joint = np.hypot(result.bnn.sd / np.sqrt(200), result.bnn.mean_mcse)
    np.testing.assert_array_less(np.abs(curves.mean(0) - result.bnn.mean), 4 * joint)


def modify_posterior(monkeypatch, change):
    """Let ``change`` alter what the sampler hands to `compare`, and diagnose the draws again."""
    fit = Sampler.fit

    def fit_and_modify(*arguments):
        change(posterior := fit(*arguments))
        diagnostics = diagnose_chains(posterior.draws.f, posterior.stats, 1000)
        return replace(posterior, diagnostics=diagnostics)

    monkeypatch.setattr(Sampler, "fit", fit_and_modify)


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [
        (lambda posterior: posterior.draws.f.fill(0.3), "constant"),
        (
            lambda posterior: np.add(posterior.draws.f[:2], 5, out=posterior.draws.f[:2]),
            "max_draws",
        ),
        (lambda posterior: posterior.stats["acceptance_rate"][0].fill(0), "stuck"),
        (lambda posterior: posterior.stats["diverging"][:, ::20].fill(True), "diverged"),
        (lambda posterior: posterior.batches.var[0, 1].fill(np.nan), "not finite"),
        (
            lambda posterior: posterior.batches.predictive.log_density[:, 1].fill(-np.inf),
            "not finite",
        ),
    ],
)
def test_a_broken_run_gets_no_verdict_and_still_saves(monkeypatch, tmp_path, change, expected_text):
    modify_posterior(monkeypatch, change)
    result = run_comparison(**PAPER, evidence=False, gap_tolerance=100)
    assert (result.verdict, result.converged) == ("undecided", False)
    assert expected_text in result.reason
    assert expected_text in bg.load(result.save(tmp_path, report=False)).summary().replace(
        "\n", " "
    )


def test_an_open_bracket_withholds_the_verdict_and_widens_the_error():
    result = run_comparison(10 * Y, **PAPER, max_temperatures=2, gap_tolerance=1e-3)
    evidence = result.tree["evidence"]
    assert result.tree["comparison"]["chains_converged"]
    assert (result.verdict, result.converged) == ("undecided", False)
    assert "max_temperatures" in result.reason
    assert result.log_evidence_difference_se >= (evidence["upper"] - evidence["lower"]) / 2 > 0.5


def test_the_gap_uses_quantiles_where_the_variance_is_infinite(monkeypatch, result):
    # The draws of the Gaussian prior will do: what is tested is what becomes of them.
    def fit_gaussian(sampler, model, *arguments):
        return fit(sampler, replace(model, network=NET), *arguments)

    fit = Sampler.fit
    monkeypatch.setattr(Sampler, "fit", fit_gaussian)
    heavy_tailed = run_comparison(net=replace(NET, prior="stable"), **PAPER, evidence=False)
    low, median, high = np.quantile(
        heavy_tailed.tree["posterior"]["f"], stats.norm.cdf([-1, 0, 1]), (0, 1)
    )
    assert heavy_tailed.bnn.median == pytest.approx(median)
    assert heavy_tailed.bnn.spread == pytest.approx((high - low) / 2)
    offsets = (
        np.hypot(median - heavy_tailed.gp.mean, (high - low) / 2 - heavy_tailed.gp.sd)
        / heavy_tailed.gp.sd
    )
    assert abs(heavy_tailed.gap - np.sqrt(np.mean(offsets**2))) < heavy_tailed.gap_se
    assert "median" in heavy_tailed.notes[-1]
    assert result.bnn.median is None


@pytest.mark.parametrize("stage", ["draws", "first annealing", "later annealing"])
def test_ctrl_c_keeps_the_work_and_the_run_goes_on(monkeypatch, result, stage):
    owner, name, at = (
        (Predictor, "__call__", 5) if stage == "draws" else (annealing, "anneal_chains", 1)
    )
    original, calls = getattr(owner, name), itertools.count(1)

    def interrupt_call(*arguments, **keywords):
        if next(calls) == at + 4 * (stage == "later annealing"):
            signal.raise_signal(signal.SIGINT)
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, name, interrupt_call)
    stopped = run_comparison(**PAPER)
    assert (stopped.interrupted, stopped.converged, stopped.verdict) == (True, False, "undecided")
    assert "resume" in stopped.summary()
    assert (stopped.bnn.log_evidence is not None) == (stage == "later annealing")

    finished = stopped.resume()
    assert (finished.interrupted, finished.verdict) == (False, result.verdict)
    stored_draws = stopped.tree["posterior"]["f"].values
    assert (
        finished.tree["posterior"]["f"].values[:, : stored_draws.shape[1]] == stored_draws
    ).all()


def test_ctrl_c_in_a_resumed_run_keeps_the_earlier_evidence(monkeypatch, result):
    monkeypatch.setattr(
        annealing, "anneal_chains", lambda *_, **__: signal.raise_signal(signal.SIGINT)
    )
    stopped = result.resume(evidence_error=0.001)
    assert (stopped.interrupted, stopped.bnn.log_evidence) == (True, result.bnn.log_evidence)


def test_a_smaller_budget_does_not_replace_better_evidence(result):
    resumed_again = result.resume(max_temperatures=2)
    assert (resumed_again.verdict, resumed_again.bnn.log_evidence) == (
        result.verdict,
        result.bnn.log_evidence,
    )


def test_more_time_improves_evidence_that_time_cut_short(result):
    cut = result.resume(evidence_error=0.02, max_seconds=1e-9)
    assert cut.converged
    assert cut.bnn.log_evidence_se > 0.02
    assert cut.resume(max_seconds=None).bnn.log_evidence_se <= 0.02


def test_the_users_global_state_is_left_alone(tmp_path):
    import jax
    import matplotlib as mpl

    def get_state():
        draw = jax.random.normal(jax.random.key(0))
        numpy_state = np.random.get_state()[1].tolist()  # noqa: NPY002
        handler = signal.getsignal(signal.SIGINT)
        libraries = dict(jax.config.values), dict(mpl.rcParams), np.geterr(), np.get_printoptions()
        return draw.dtype, float(draw), numpy_state, random.getstate(), handler, libraries

    before = get_state()
    run_comparison(**PAPER, **SHORT).save(tmp_path)
    assert get_state() == before
    assert before[0] == np.float32


@pytest.mark.integration
def test_a_users_own_activation_is_given_back_after_loading(tmp_path):
    def bump(x):
        return x / (1 + x**2)

    first = run_comparison(net=bg.Network(width=5, activation=bump), y_test=None, **PAPER, **SHORT)
    loaded = bg.load(first.save(tmp_path))
    assert (loaded.gap, loaded.bnn.log_predictive) == (first.gap, None)
    with pytest.raises(ValueError, match="bump"):
        loaded.resume(max_draws=96)
    with pytest.raises(ValueError, match="not the activation 'bump'"):
        loaded.with_activation(lambda x: 1.01 * bump(x))
    assert loaded.with_activation(bump).resume(max_draws=96).gap == first.resume(max_draws=96).gap


def test_a_named_activation_cannot_be_swapped_under_its_draws(short):
    with pytest.raises(ValueError, match="activation is relu"):
        short.with_activation(np.tanh)


@pytest.mark.slow
def test_drawn_weights_reproduce_the_posterior_through_numpyro(result):
    import jax
    from numpyro.infer import Predictive

    weights = result.sample_weights(draws=200)
    f = Predictive(bg.bnn, weights)(jax.random.key(0), NET, X_TEST[:, None], noise_var=0.1)["f"]
    joint = np.hypot(result.bnn.sd / np.sqrt(200), result.bnn.mean_mcse)
    np.testing.assert_array_less(np.abs(np.mean(f, 0).ravel() - result.bnn.mean), 4 * joint)


def test_resuming_without_the_evidence_keeps_it(result):
    resumed = result.resume(evidence=False, evidence_tolerance=1e-6, gap_tolerance=5)
    xr.testing.assert_identical(resumed.tree["evidence"], result.tree["evidence"])
    assert resumed.log_evidence_difference == result.log_evidence_difference
    assert resumed.verdict == "gp-like"
    assert resumed.resume(evidence=True).verdict == "differs"


@pytest.mark.parametrize("cause", ["Ctrl-C", "max_draws", "max_seconds"])
def test_a_decided_run_keeps_its_verdict_when_a_longer_one_stops_early(monkeypatch, result, cause):
    original, calls = Predictor.__call__, itertools.count(1)

    def interrupt_after_calls(*arguments):
        if cause == "Ctrl-C" and next(calls) == 30:
            signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    monkeypatch.setattr(Predictor, "__call__", interrupt_after_calls)
    draw_count = result.tree["posterior"].sizes["draw"]
    budget = {"max_draws": {"max_draws": 2 * draw_count}, "max_seconds": {"max_seconds": 1e-9}}
    stopped = result.resume(target_ess=10**6, **budget.get(cause, {}))
    assert stopped.verdict == result.verdict != "undecided"
    assert stopped.interrupted == (cause == "Ctrl-C")
    assert stopped.tree["posterior"].sizes["draw"] >= draw_count
    assert stopped.bnn.log_evidence == result.bnn.log_evidence


def test_a_kept_verdict_does_not_cost_the_new_draws(result):
    longer = result.resume(target_ess=2 * int(result.ess))
    close_call = longer.resume(gap_tolerance=longer.gap, evidence=False).tree.copy()
    close_call["comparison"]["interrupted"] = True
    preserved = preserve_verdict(bg.Comparison(close_call), result)
    assert (preserved.verdict, preserved.gap) == (result.verdict, result.gap)
    assert bg.Comparison(preserved.tree).resume().assessment.draws == longer.assessment.draws


def test_evidence_from_before_convergence_gives_no_verdict(result):
    tree = result.tree.copy()
    tree["evidence"]["chains_converged"] = False
    tree["comparison"].attrs["verdict"] = "undecided"
    stopped = bg.Comparison(tree).resume(max_seconds=1e-9)
    assert (stopped.verdict, stopped.converged) == ("undecided", False)
    assert stopped.resume(max_seconds=None).verdict == result.verdict


def test_a_small_error_from_few_runs_does_not_replace_finished_evidence(result):
    finished = result.evidence
    partial = finished._replace(se=finished.se / 2, log_weights=finished.log_weights[:8])
    assert finished.get_sort_key() < partial.get_sort_key()


def test_a_run_that_its_budget_ends_says_so_and_marks_its_figures(short):
    result = short.resume(max_seconds=1e-9, max_draws=20_000)
    assert "max_seconds budget ended" in result.reason
    assert "noise_var" not in result.reason
    assert not result.scores()["bnn_converged"].any()
    assert not result.to_frame()["bnn_converged"].any()


def test_one_time_budget_covers_the_sampler_and_the_evidence(monkeypatch):
    # The clock advances with the work, so that the test does not depend on the machine's speed.
    original, chunk_count = chains.map_chains, 0

    def count_chunk(*arguments):
        nonlocal chunk_count
        chunk_count += 1
        return original(*arguments)

    monkeypatch.setattr(chains, "map_chains", count_chunk)
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: chunk_count))
    result = run_comparison(**PAPER, target_ess=100, evidence_error=1e-4, max_seconds=120)
    assert result.timings["evidence"] > 0
    assert 120 <= chunk_count <= 121
