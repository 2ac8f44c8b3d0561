"""No ``gp-like`` that the data cannot support."""

import numpy as np
import pytest

import bnn_vs_gp as bg

RNG = np.random.default_rng(0)
X, X_TEST = RNG.normal(size=(2, 12, 1))
Y, Y_TEST = (1 + 0.5 * x[:, 0] + 0.05 * RNG.normal(size=12) for x in (X, X_TEST))


def run_comparison(y=Y, x_test=X_TEST, y_test=Y_TEST, gap_tolerance=3.0):
    data, net = bg.Dataset(X, y, x_test, y_test), bg.Network(depth=1, width=20)
    return bg.compare(net, data, evidence=False, gap_tolerance=gap_tolerance, progress=False)


def test_enough_test_rows_with_a_signal_support_the_verdict():
    assert run_comparison().verdict == "gp-like"


@pytest.mark.parametrize("rows", [[0], [0] * 12], ids=["one row", "copies of one row"])
def test_one_test_row_does_not_speak_for_a_table(rows):
    result = run_comparison(x_test=X_TEST[rows], y_test=Y_TEST[rows])
    assert (result.verdict, result.converged) == ("undecided", True)
    assert "1 distinct test row" in result.reason


def test_a_gap_that_varies_among_few_rows_may_exceed_its_tolerance_on_others():
    x_test = np.vstack([X_TEST[1:], [[30.0]]])
    result = run_comparison(x_test=x_test, y_test=1 + 0.5 * x_test[:, 0])
    tight = result.resume(gap_tolerance=result.gap + 2.01 * result.gap_se)
    assert (result.verdict, tight.verdict) == ("gp-like", "undecided")
    assert "varies so much" in tight.reason


@pytest.mark.parametrize("y_test", [Y_TEST, None], ids=["test targets", "no test targets"])
def test_a_mistyped_target_leaves_no_signal_to_agree_on(y_test):
    result = run_comparison(y=np.where(np.arange(12) == 3, 12345.6, Y), y_test=y_test)
    assert (result.verdict, result.converged) == ("undecided", True)
    assert "better than a constant" in result.reason


def test_a_width_study_places_no_critical_width_without_a_signal():
    data = bg.Dataset(X, np.where(np.arange(12) == 3, 12345.6, Y), X_TEST, Y_TEST)
    options = {"evidence": False, "gap_tolerance": 3.0, "progress": False}
    study = bg.width_study(bg.Network(depth=1), data, [20], **options)
    assert study.critical_width is None
    assert "better than a constant" in " ".join(study.summary().split())


def test_test_rows_that_repeat_training_rows_are_not_scored():
    x_test, y_test = np.vstack([X[:4], X_TEST[4:]]), np.append(Y[:4], Y_TEST[4:])
    result = run_comparison(x_test=x_test, y_test=y_test)
    for model in (result.bnn, result.gp):
        assert model.rmse == pytest.approx(np.sqrt(np.mean((model.mean - y_test)[4:] ** 2)))
    differences = (result.bnn.log_predictive - result.gp.log_predictive)[4:]
    assert result.log_predictive_difference == pytest.approx(differences.mean())
