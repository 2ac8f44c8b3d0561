"""ArviZ's model comparison and predictive checks, against refitting and closed forms."""

import arviz_plots
import arviz_stats
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import bnn_vs_gp as bg

pytestmark = pytest.mark.integration

RNG = np.random.default_rng(0)
X = RNG.normal(size=(10, 2))
Y = np.sin(2 * X[:, 0]) + 0.3 * RNG.normal(size=10)
NOISE_VAR = 0.1
OPTIONS = {"noise_var": NOISE_VAR, "evidence": False, "progress": False}
NET = bg.Network(depth=1, width=20)


@pytest.fixture(scope="module")
def result():
    data = bg.Dataset(X, Y, X + 0.5, Y)
    return bg.compare(NET, data, standardize=False, target_ess=2000, **OPTIONS)


@pytest.fixture(scope="module")
def refits():
    def refit_without_row(row):
        data = bg.Dataset(np.delete(X, row, 0), np.delete(Y, row), X[[row]], Y[[row]])
        return bg.compare(NET, data, standardize=False, seed=row + 1, **OPTIONS)

    return [refit_without_row(row) for row in range(len(X))]


def test_loo_of_the_network_agrees_with_refitting(result, refits):
    loo = arviz_stats.loo(result.tree, pointwise=True)
    expected = np.array([refit.bnn.mean_log_predictive for refit in refits])
    expected_se = np.array([refit.bnn.mean_log_predictive_mcse for refit in refits])
    weights = np.exp(-result.tree["log_likelihood/y_loo"])
    loo_se = weights.azstats.mcse() / weights.mean(("chain", "draw"))
    np.testing.assert_array_less(abs(loo.elpd_i - expected), 4 * np.hypot(loo_se, expected_se))


def test_loo_of_the_gp_agrees_with_refitting(result, refits):
    tree = result.to_arviz("gp")
    loo = arviz_stats.loo(tree, pointwise=True)
    log_likelihood = tree["log_likelihood/y_loo"]
    se = log_likelihood.std(("chain", "draw")) / np.sqrt(loo.n_samples)
    expected = [refit.gp.mean_log_predictive for refit in refits]
    np.testing.assert_array_less(abs(loo.elpd_i - expected), 4 * se)
    assert se.max() < 0.002


def test_loo_pit_of_the_gp_agrees_with_refitting(result, refits):
    tree = result.to_arviz("gp")
    actual = arviz_stats.loo_pit(tree, var_names="y_loo")["y_loo"].values.ravel()
    mean, sd = np.array([(refit.gp.mean[0], refit.gp.sd[0]) for refit in refits]).T
    expected = stats.norm.cdf(Y, mean, np.sqrt(sd**2 + NOISE_VAR))
    np.testing.assert_array_less(abs(actual - expected), 4 * 0.5 / np.sqrt(4096))


@pytest.mark.parametrize("model", ["bnn", "gp"])
def test_posterior_predictive_draws_match_predictions_at_the_training_rows(model):
    # Standardised, with two outputs of unequal noise, and more rows than width.
    data = bg.Dataset(X, np.column_stack([50 + 10 * Y, X[:, 1]]), X)
    options = OPTIONS | {"noise_var": (100 * NOISE_VAR, 0.2)}
    result = bg.compare(bg.Network(depth=1, width=6), data, **options)
    tree, expected = result.to_arviz(model), getattr(result, model)
    draws = tree["posterior_predictive/y_train"]
    expected_sd = np.sqrt(expected.sd**2 + result.noise_var)
    for name, value, se in (
        ("mean", expected.mean, expected.mean_mcse),
        ("sd", expected_sd, expected.sd_mcse),
    ):
        actual = getattr(draws, name.replace("sd", "std"))(("chain", "draw"))
        joint_se = np.hypot(draws.azstats.mcse(method=name), 0 if se is None else se)
        np.testing.assert_array_less(abs(actual - value), 4 * joint_se)
    assert arviz_stats.loo(tree).n_data_points == len(X)


def test_loo_is_in_the_targets_units():
    options = OPTIONS | {"max_draws": 48, "noise_var": None}
    small, large = (bg.compare(NET, bg.Dataset(X, k * Y, X + 0.5, Y), **options) for k in (1, 1e3))
    for model in ("bnn", "gp"):
        expected, actual = (r.to_arviz(model)["log_likelihood/y_loo"] for r in (small, large))
        np.testing.assert_allclose(actual + np.log(1e3), expected, atol=1e-6)


def test_compare_ranks_both_models(result):
    trees = {model: result.to_arviz(model) for model in ("bnn", "gp")}
    elpd = {model: arviz_stats.loo(tree).elpd for model, tree in trees.items()}
    assert arviz_stats.compare(trees).index[0] == max(elpd, key=elpd.get)


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("ppc_dist", "y_train"),
        ("ppc_pit", "y_train"),
        ("ppc_tstat", "y_train"),
        ("loo_pit", "y_loo"),
    ],
)
def test_predictive_checks_plot(result, name, variable):
    plot = getattr(arviz_plots, f"plot_{name}")
    for tree in [result.to_arviz("gp"), result.to_arviz()] + [result.tree] * (name == "ppc_dist"):
        figure = plot(tree, var_names=variable).viz["figure"].item()
        assert figure.axes[0].has_data()
        plt.close(figure)


def test_a_resumed_run_keeps_a_bounded_even_share_of_pointwise_draws(result, tmp_path):
    resumed = bg.load(result.save(tmp_path, report=False)).resume(target_ess=2 * int(result.ess))
    before, after = (run.tree["log_likelihood/y_loo"] for run in (result, resumed))
    assert 2048 <= after.sizes["chain"] * after.sizes["draw"] <= 4096
    assert len(set(np.diff(after["draw"]))) == 1
    common = np.intersect1d(before["draw"], after["draw"])
    np.testing.assert_allclose(after.sel(draw=common), before.sel(draw=common))
