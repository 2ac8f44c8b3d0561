"""The marginal-likelihood fit and the search, against brute force."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

import bnn_vs_gp as bg
from bnn_vs_gp.inference.gp.spectrum import Spectrum

NET = bg.Network()
QUIET = {"standardize": False, "progress": False}


def make_sine_data(noise_sds=(0.2,), row_count=40):
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, (row_count, 1))
    y = np.sin(2 * x) + np.array(noise_sds) * random.normal(size=(row_count, len(noise_sds)))
    return bg.Dataset(x, y, x[:5])


def compute_dense_evidence(net, data, noise_var, output=0):
    total = bg.kernel(net, data.x_train) + noise_var * np.eye(len(data.x_train))
    return multivariate_normal(cov=total).logpdf(data.y_train[:, output])


def test_each_target_gets_the_noise_of_greatest_evidence():
    data = make_sine_data((0.2, 1.5))
    fit = bg.fit_gp(NET, data, **QUIET)
    for output, noise in enumerate(fit.noise_var):
        others = [*np.geomspace(1e-3, 10, 20), noise * 0.999, noise * 1.001]
        best_other = max(compute_dense_evidence(NET, data, other, output) for other in others)
        assert compute_dense_evidence(NET, data, noise, output) > best_other
    assert fit.settings["fitted"] == ["noise_var"]


def test_the_noise_fit_finds_the_higher_of_two_peaks():
    # Three small directions favour a noise of 1e-4; one large residual makes a lower peak near 20.
    spectrum = Spectrum(np.diag([0, 0, 0, 10.0]), np.array([[0.01], [0.01], [0.01], [12]]), 1e-9)
    grid = np.geomspace(1e-7, 1e3, 2001)
    evidence = np.array([spectrum.compute_log_evidence(noise) for noise in grid])
    assert np.sum((evidence[1:-1] > evidence[:-2]) & (evidence[1:-1] > evidence[2:])) == 2
    assert spectrum.fit_noise(False)[0] == pytest.approx(grid[evidence.argmax()], rel=0.02)


def test_noiseless_targets_end_on_the_bound_with_a_note():
    data = make_sine_data((0.0,))
    fit = bg.fit_gp(bg.Network(weight_var=6.0), data, least_noise=1e-4, **QUIET)
    assert fit.noise_var == pytest.approx(1e-4 * data.y_train.var())
    assert any("lower bound" in note for note in fit.notes)


@pytest.mark.parametrize("start", [NET, bg.Network(weight_var=0.01, bias_var=0)])
def test_tuning_reaches_the_peak_that_a_simplex_search_finds(start):
    data = make_sine_data()

    def compute_loss(logs):
        weight_var, bias_var, noise_var = np.exp(logs)
        return -compute_dense_evidence(
            bg.Network(weight_var=weight_var, bias_var=bias_var), data, noise_var
        )

    optimum = minimize(compute_loss, [1.0, 0.0, -3.0], method="Nelder-Mead")
    fit = bg.fit_gp(start, data, tune=True, **QUIET)
    assert fit.log_evidence == pytest.approx(-optimum.fun, abs=1e-5)
    actual = [fit.network.weight_var, fit.network.bias_var, fit.noise_var]
    np.testing.assert_allclose(actual, np.exp(optimum.x), rtol=0.01)


def test_tuning_keeps_what_was_given_and_handles_overflow():
    net, data = bg.Network(depth=300, weight_var=2.0, input_weight_var=0.8), make_sine_data()
    fit = bg.fit_gp(net, data, 0.3, tune=True, **QUIET)
    assert (fit.noise_var, fit.network.input_weight_var) == (0.3, 0.8)
    assert fit.log_evidence > compute_dense_evidence(net, data, 0.3) + 0.1


def test_a_variance_on_its_bound_gives_a_note():
    x = np.linspace(-1, 1, 20)
    fit = bg.fit_gp(NET, bg.Dataset(x, 1e3 + x, x), 0.1, tune=True, **QUIET)
    assert any("bias_var" in note and "end of the range" in note for note in fit.notes)


def test_a_fit_on_some_of_the_rows_gives_a_note_and_predicts_from_all():
    data = make_sine_data()
    fit = bg.fit_gp(NET, data, fit_rows=25, **QUIET)
    assert any("25 of the 40" in note for note in fit.notes)
    assert fit.log_evidence == pytest.approx(compute_dense_evidence(NET, data, fit.noise_var))


@pytest.mark.parametrize("criterion", ["evidence", "validation"])
def test_the_search_scores_match_refitting(criterion):
    random = np.random.default_rng(2)
    x = random.normal(size=(12, 2))
    y = 50 * np.sin(x[:, 0] * x[:, 1])
    grid = {"depths": [1, 4], "weight_vars": [1.0, 3.0], "bias_vars": [0.5]}
    fit = bg.fit_gp(NET, bg.Dataset(x, y, x), 30.0, search=criterion, progress=False, **grid)

    x, centred, expected = (x - x.mean(0)) / x.std(0), y - y.mean(), {}
    for depth, weight_var, bias_var in itertools.product(*grid.values()):
        net = replace(NET, depth=depth, weight_var=weight_var, bias_var=bias_var)
        total = y.var() * bg.kernel(net, x) + 30 * np.eye(12)
        errors = [
            centred[row]
            - total[row, other_rows]
            @ np.linalg.solve(total[other_rows][:, other_rows], centred[other_rows])
            for row, other_rows in enumerate(~np.eye(12, dtype=bool))
        ]
        expected[net] = (
            multivariate_normal(cov=total).logpdf(centred),
            np.linalg.norm(errors) / 12**0.5,
        )
    sort_keys = {
        "evidence": lambda net: -expected[net][0],
        "validation": lambda net: expected[net][1],
    }
    ranked = sorted(expected, key=sort_keys[criterion])
    assert fit.network == ranked[0]
    scores = fit.search[["log_evidence", "validation_rmse"]]
    np.testing.assert_allclose(scores, [expected[net] for net in ranked], rtol=1e-8)


def test_the_search_skips_kernels_that_overflow():
    grid = {"depths": [2, 400], "weight_vars": [50.0], "bias_vars": [0.1]}
    fit = bg.fit_gp(NET, make_sine_data(), search="evidence", **grid, **QUIET)
    assert fit.network.depth == 2
    assert "overflows: 1 network" in " ".join(fit.summary().split())
    with pytest.raises(bg.InputError, match="overflows"):
        bg.fit_gp(NET, make_sine_data(), search="evidence", **grid | {"depths": 400}, **QUIET)
