"""`fit_gp` against published numbers and closed forms, and on hard inputs."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import bnn_vs_gp as bg
from bnn_vs_gp.studies.problems import paper_network

NET = bg.Network()
RANDOM = np.random.default_rng(0)
X, X_TEST = RANDOM.normal(size=(30, 2)), RANDOM.normal(size=(120, 2))
Y, Y_TEST = (x[:, 0] * x[:, 1] + 0.3 * RANDOM.normal(size=len(x)) for x in (X, X_TEST))


def fit_arrays(*arrays, net=NET, **options):
    return bg.fit_gp(net, bg.Dataset(*arrays), progress=False, **options)


def test_the_line_has_its_known_posterior():
    line = [-1, 0, 1]
    gp = fit_arrays(line, line, [-0.5, 2], net=paper_network(), noise_var=0.1, standardize=False)
    np.testing.assert_allclose(gp.mean, [-0.3987065391, 1.2522578686], atol=1e-8, rtol=0)
    np.testing.assert_allclose(gp.sd, [0.2347066781, 0.6298507092], atol=1e-8, rtol=0)
    assert gp.log_evidence == pytest.approx(-4.4643336543, abs=1e-8)
    assert (gp.rmse, gp.log_predictive, gp.covariance, gp.jitter) == (None, None, None, 0)


@pytest.mark.parametrize("name", ["line", "xor"])
def test_it_matches_the_exact_reference(name, reference_dir):
    case = json.loads((reference_dir / "reference/exact.json").read_text())[name]
    arrays = (case[key] for key in ("x_train", "y_train", "x_test"))
    gp = fit_arrays(*arrays, net=paper_network(), noise_var=0.1, standardize=False)
    for field, expected in case["gp"].items():
        np.testing.assert_allclose(getattr(gp, field), expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize("name", ["line", "xor"])
def test_it_matches_the_published_gp(name, reference_dir):
    table = pd.read_csv(reference_dir / f"reference/published_{name}.csv")
    data, net = bg.problem(name), paper_network()
    x_test = table.filter(regex="^x").to_numpy()
    gp = fit_arrays(data.x_train, data.y_train, x_test, net=net, noise_var=0.1, standardize=False)
    np.testing.assert_allclose(gp.mean, table.gp_mean, atol=1e-6, rtol=0)
    np.testing.assert_allclose(gp.sd**2, table.gp_var, atol=1e-6, rtol=0)


def test_noise_is_absolute_not_relative_to_the_kernel():
    # K = [[4]]: the first layer has variance 4, and ReLU with weight_var 2 keeps it.
    net = bg.Network(depth=1, weight_var=2, bias_var=0, input_weight_var=4)
    gp = fit_arrays([1], [1], [1], [0.5], net=net, noise_var=1, standardize=False)
    np.testing.assert_allclose([gp.mean, gp.sd**2], 0.8)
    assert gp.log_evidence == pytest.approx(norm.logpdf(1, 0, 5**0.5))
    assert gp.log_predictive == pytest.approx(norm.logpdf(0.5, 0.8, 1.8**0.5))


def test_the_scores_follow_from_the_moments():
    gp = fit_arrays(X, 10 * Y, X_TEST, 10 * Y_TEST, noise_var=2.0)
    predictive = norm(gp.mean, np.sqrt(gp.sd**2 + 2))
    low, high = predictive.interval(0.95)
    np.testing.assert_allclose(gp.log_predictive, predictive.logpdf(10 * Y_TEST))
    assert gp.mean_log_predictive == pytest.approx(gp.log_predictive.mean())
    assert gp.rmse == pytest.approx(np.sqrt(np.mean((gp.mean - 10 * Y_TEST) ** 2)))
    assert 0 < gp.coverage == np.mean((low < 10 * Y_TEST) & (high > 10 * Y_TEST)) < 1


def assert_same_but_for_units(gp, other, scale, shift=0.0):
    rows = len(gp.data.x_train)
    np.testing.assert_allclose((other.mean - shift * scale) / scale, gp.mean, atol=1e-7)
    np.testing.assert_allclose(other.sd / scale, gp.sd, rtol=1e-7)
    assert other.noise_var / scale**2 == pytest.approx(gp.noise_var, rel=1e-7)
    assert other.log_evidence + rows * np.log(scale) == pytest.approx(gp.log_evidence, abs=1e-7)


@given(st.floats(-12, 12), st.floats(-100, 100))
def test_the_fit_does_not_depend_on_the_targets_units(power, shift):
    scale = 10**power
    assert_same_but_for_units(
        fit_arrays(X, Y, X_TEST), fit_arrays(X, (Y + shift) * scale, X_TEST), scale, shift
    )


@pytest.mark.parametrize("tune", [False, True])
def test_thousands_shift_the_evidence_by_their_logarithm(tune):
    x, y = [-1, 0, 2], np.array([3, 9, 15])
    assert_same_but_for_units(
        fit_arrays(x, y, x, tune=tune), fit_arrays(x, 1000 * y, x, tune=tune), 1000
    )


def test_two_copies_of_a_row_count_as_one_with_half_the_noise():
    duplicated = fit_arrays(np.tile(X, (2, 1)), np.tile(Y, 2), X_TEST, noise_var=0.2)
    original = fit_arrays(X, Y, X_TEST, noise_var=0.1)
    np.testing.assert_allclose(
        [duplicated.mean, duplicated.sd], [original.mean, original.sd], atol=1e-8
    )


def test_a_constant_input_only_adds_to_the_fan_in():
    padded = [np.column_stack([x, np.full(len(x), 7)]) for x in (X, X_TEST)]
    expected = fit_arrays(X, Y, X_TEST, net=bg.Network(input_weight_var=1.6 * 2 / 3))
    np.testing.assert_allclose(fit_arrays(padded[0], Y, padded[1]).mean, expected.mean, atol=1e-8)


@pytest.mark.parametrize(("rows", "cause"), [(1, "one training row"), (9, "constant")])
def test_a_target_without_variance_needs_its_noise_given(rows, cause):
    arrays = X[:rows], np.full(rows, 0.3), X_TEST
    with pytest.raises(bg.InputError, match=f"{cause}.*noise_var"):
        fit_arrays(*arrays)
    gp = fit_arrays(*arrays, noise_var=0.1)
    np.testing.assert_allclose(gp.mean, 0.3)
    assert np.all(gp.sd > 0)


def test_a_collapsed_prior_gives_a_note():
    gp = fit_arrays(
        X, Y, X_TEST, net=bg.Network(activation="erf", depth=50, weight_var=0.5, bias_var=0.1)
    )
    assert np.all(gp.sd >= 0)
    assert np.ptp(gp.mean) < 1e-9
    assert "collapsed to a constant" in " ".join(gp.summary().split())


def test_a_huge_kernel_gives_finite_numbers_or_names_the_setting():
    gp = fit_arrays(X, Y, X_TEST, Y_TEST, net=bg.Network(depth=160, weight_var=20))
    assert np.isfinite([gp.log_evidence, gp.rmse, gp.mean_log_predictive, *gp.sd]).all()
    with pytest.raises(bg.InputError, match="weight_var"):
        fit_arrays(X, Y, X_TEST, net=bg.Network(depth=400, weight_var=20))


def test_jitter_is_reported():
    gp = fit_arrays([1, 1, 2], [10, 10, 30], [1], noise_var=1e-20)
    assert gp.mean == pytest.approx(10)
    assert f"jitter of {gp.jitter:.2g}" in gp.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise_var": 0}, "noise_var must be positive"),
        ({"noise_var": float("nan")}, "noise_var must be a finite"),
        ({"noise_var": [1, 2]}, "2 values"),
        ({"search": "luck"}, "evidence, validation"),
        ({"depths": [1]}, "search"),
        ({"search": "evidence", "weight_vars": [0]}, "weight_vars must be positive"),
        ({"search": "validation", "tune": True}, "tune"),
        ({"tunne": True}, "tune"),
        ({"covariance": "false"}, "True or False"),
        ({"max_seconds": 0}, "max_seconds must be positive"),
        ({"device": "abacus"}, "device must be cpu, gpu"),
        ({"device": "cpu:99"}, "not available"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bg.InputError, match=message):
        fit_arrays(X, Y, X_TEST, **options)


@pytest.mark.integration
def test_too_many_rows_are_refused_before_jax_starts():
    script = """
import sys, numpy as np, bnn_vs_gp as bg
from bnn_vs_gp.backend import memory
memory.get_memory_limit = lambda: 16e9
x = np.arange(200_000.0)
try:
    bg.fit_gp(bg.Network(), bg.Dataset(x, x, x[:5]))
except ValueError as error:
    print(error, "jax" in sys.modules)
"""
    process = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert "320.0 GB" in process.stdout
    assert process.stdout.endswith("train_rows. False\n")


def test_classes_share_one_noise_and_are_labelled():
    labels, labels_test = (np.where(x[:, 0] > 0, "right", "left") for x in (X, X_TEST))
    data = bg.Dataset(X, labels, X_TEST, labels_test, classify=True)
    gp = bg.fit_gp(NET, data, search="validation", depths=[1, 3], progress=False)
    assert gp.noise_var[0] == gp.noise_var[1]
    assert gp.accuracy == np.mean(np.array(gp.labels) == labels_test) > 0.9
    assert gp.search.validation_accuracy.is_monotonic_decreasing
    assert list(gp.figures()) == ["predictions", "uncertainty", "search", "phase"]


def test_a_run_is_saved_and_loaded_whole(tmp_path):
    gp = fit_arrays(X, np.column_stack([Y, -Y]), X_TEST, tune=True, covariance=True)
    loaded = bg.load(gp.save(tmp_path / "run"))
    assert loaded.tree.identical(gp.tree)
    assert loaded.network == gp.network != NET
    assert loaded.covariance.shape == (120, 120, 2)
    assert json.loads((tmp_path / "run/summary.json").read_text())["gp"]["sd"] == gp.sd.tolist()
    np.testing.assert_array_equal(loaded.to_frame().query("output == 'y2'")["mean"], gp.mean[:, 1])


@pytest.mark.parametrize(
    ("inputs", "scored", "more"),
    [(1, True, ["errors", "uncertainty"]), (2, False, []), (3, False, [])],
)
def test_the_figures_suit_the_data_and_keep_names_as_text(inputs, scored, more):
    x, x_test = (np.resize(part, (len(part), inputs)) for part in (X, X_TEST))
    named = {"input_names": ["$x^{$", "b", "c"][:inputs], "target_names": ["<script>alert(1)"]}
    data = bg.Dataset(x, Y, x_test, Y_TEST if scored else None, **named)
    gp = bg.fit_gp(bg.Network(activation="step"), data, progress=False)
    assert list(gp.page().plots) == ["predictions", *more]
    assert "<script>alert" not in gp.report()


def test_copies_of_training_rows_change_no_score_and_no_uncertainty_bin():
    expected = fit_arrays(X, Y, X_TEST, Y_TEST)
    actual = fit_arrays(X, Y, np.concatenate([X, X_TEST]), np.concatenate([Y, Y_TEST]))
    for name in ("rmse", "coverage", "mean_log_predictive"):
        assert getattr(actual, name) == pytest.approx(getattr(expected, name))
    for name, values in expected.tree["uncertainty"].items():
        np.testing.assert_allclose(actual.tree["uncertainty"][name], values)


def test_a_test_row_whose_standardised_square_overflows_is_refused():
    with pytest.raises(bg.InputError, match="standard deviations from the training mean"):
        fit_arrays(1e-20 * X, Y, [[1e140, 0]])
