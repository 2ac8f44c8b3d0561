"""The network's posterior and evidence against importance sampling, NUTS and one another."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpyro.infer import MCMC, NUTS, Predictive
from scipy import stats

import bnn_vs_gp as bg

pytestmark = pytest.mark.integration

PAPER = {"noise_var": 0.1, "standardize": False, "progress": False}
XOR = bg.Dataset(
    [[1, 1], [1, -1], [-1, 1], [-1, -1]],
    [-1, 1, 1, -1],
    [[1, 1], [0, 0], [0.5, -0.5], [2, 2], [-2, 1]],
)
# By importance sampling from the prior, with no MCMC.
WIDTH_50 = {
    "mean": [-0.60206, 0.00054, 0.24923, -1.11731, 0.72238],
    "mean_se": [0.00045, 0.0009, 0.00062, 0.00154, 0.00119],
    "sd": [0.29649, 0.36909, 0.30204, 0.74682, 0.57786],
    "sd_se": [0.00013, 0.00043, 0.00026, 0.0008, 0.00058],
    "log_evidence": -11.74324,
    "log_evidence_se": 0.00326,
}


def get_figures(result):
    bnn = result.bnn
    actual = {"mean": bnn.mean, "mean_se": bnn.mean_mcse, "sd": bnn.sd, "sd_se": bnn.sd_mcse}
    return actual | {"log_evidence": bnn.log_evidence, "log_evidence_se": bnn.log_evidence_se}


def compute_max_error(result, expected, names=("mean", "sd", "log_evidence")):
    """The largest difference, in joint standard errors."""
    actual = get_figures(result)
    return max(
        np.max(
            np.abs(actual[k] - np.array(expected[k]))
            / np.hypot(actual[f"{k}_se"], expected[f"{k}_se"])
        )
        for k in names
    )


@pytest.fixture(scope="module")
def xor():
    return bg.compare(bg.paper_network(), XOR, target_ess=4000, **PAPER)


def test_xor_matches_importance_sampling(xor):
    assert xor.converged
    assert compute_max_error(xor, WIDTH_50) < 4


@pytest.mark.parametrize("factor", [0.75, 1.25])
@pytest.mark.parametrize("name", ["weight_var", "bias_var", "input_weight_var"])
def test_a_prior_variance_off_by_a_quarter_would_be_noticed(name, factor):
    net = bg.paper_network()
    net = replace(net, **{name: factor * getattr(net, name)})
    assert compute_max_error(bg.compare(net, XOR, target_ess=4000, **PAPER), WIDTH_50) > 4


def test_functions_drawn_in_turn_from_one_chain_are_nearly_independent():
    # At width 5, f(0, 0) mixes much more slowly than the log likelihood.
    result = bg.compare(bg.paper_network(5), XOR, evidence=False, **PAPER)
    draws, chains = 400, result.options.chains
    f = result.sample_functions([[0, 0]], draws)[:, 0]
    assert np.corrcoef(f[chains:], f[:-chains])[0, 1] < np.exp(-3) + 4 / np.sqrt(draws)


def test_xors_evidence_is_precise_for_few_gradients():
    result = bg.compare(bg.paper_network(), XOR, evidence_error=0.012, **PAPER)
    assert result.bnn.log_evidence_se <= 0.012
    assert compute_max_error(result, WIDTH_50, ["log_evidence"]) < 4
    assert result.tree["evidence"]["gradients"] <= 10**5


@pytest.mark.parametrize("width", [5, 20, 50, pytest.param(500, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["line", "xor"])
def test_every_reference_result(reference_dir, name, width):
    exact = json.loads((reference_dir / "reference" / "exact.json").read_text())[name]
    data = bg.Dataset(exact["x_train"], exact["y_train"], exact["x_test"])
    result = bg.compare(bg.paper_network(width), data, target_ess=10_000, max_draws=10**5, **PAPER)
    assert result.converged, result.reason
    assert compute_max_error(result, exact["bnn"][f"width_{width}"]) < 4


def test_numpyros_nuts_on_the_exported_model_agrees():
    # More rows than width, so this takes the reflected weights and the width x width readout.
    net, x = bg.Network(depth=2, width=8), np.linspace(-2, 2, 12)[:, None]
    data = bg.Dataset(x, np.sin(2 * x[:, 0]), [-3.0, 0.3, 2.5])
    result = bg.compare(net, data, target_ess=4000, evidence=False, **PAPER)

    mcmc = MCMC(NUTS(bg.bnn), num_warmup=300, num_samples=4000, progress_bar=False)
    mcmc.run(jax.random.key(0), net, x, data.y_train[:, 0], noise_var=0.1)
    weights = {name: value for name, value in mcmc.get_samples().items() if name != "f"}
    f = Predictive(bg.bnn, weights)(jax.random.key(1), net, data.x_test, noise_var=0.1)["f"]
    f = np.asarray(f, float).T[:, None]
    nuts = {"mean": f.mean((1, 2)), "sd": f.std((1, 2))}
    nuts |= {f"{name}_se": array_stats.mcse(f, method=name) for name in nuts}
    assert result.converged
    assert compute_max_error(result, nuts, ("mean", "sd")) < 4


def test_rows_in_place_of_weights_agree_with_all_weights_on_repeated_rows():
    # The second layer has few rows, and a singular Gram matrix. The third is a bottleneck.
    net = bg.Network(width=[16, 16, 2])
    data = bg.Dataset([-1.0, 0.5, 0.5, 1.0], [1.0, -0.5, -0.8, 0.6], [-2.0, 0.0, 0.5, 3.0])
    fast, plain = (bg.compare(net, data, sampler=sampler, **PAPER) for sampler in ("hmc", "plain"))
    assert fast.converged
    assert plain.converged
    assert compute_max_error(fast, get_figures(plain)) < 4


def test_bidirectional_monte_carlo_brackets_the_evidence_of_its_own_data():
    net, x = bg.paper_network(), XOR.x_train
    y, actual = bg.bidirectional_monte_carlo(net, x, 0.1, progress=False)
    f = bg.sample_prior(net, x, draws=200_000)
    weights = np.exp(-((f - y) ** 2).sum(1) / 0.2) / (0.2 * np.pi) ** 2
    se = np.hypot(actual.se, weights.std() / weights.mean() / np.sqrt(len(f)))
    assert actual.closed
    assert abs(actual.log_evidence - np.log(weights.mean())) < 4 * se


def run_script(script, **environment):
    imports = "import bnn_vs_gp as bg, json\n"
    command, env = [sys.executable, "-c", imports + script], os.environ | environment
    process = subprocess.run(command, env=env, capture_output=True, text=True, timeout=500)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def test_chains_are_batched_and_spread_over_several_devices():
    actual = run_script(
        f"data = bg.Dataset(*{[a.tolist() for a in (XOR.x_train, XOR.y_train, XOR.x_test)]})\n"
        f"print(bg.compare(bg.paper_network(), data, **{PAPER}).to_json())",
        XLA_FLAGS="--xla_force_host_platform_device_count=2",
    )
    assert actual["sampler"]["device"] == "2 x cpu"
    for name, se in [("mean", "mean_mcse"), ("sd", "sd_mcse"), ("log_evidence", "log_evidence_se")]:
        error = np.subtract(actual["bnn"][name], WIDTH_50[name])
        assert (np.abs(error) < 4 * np.hypot(actual["bnn"][se], WIDTH_50[f"{name}_se"])).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "network", "noise_var"),
    [("xor", {"depth": 10}, 0.1), ("xor", {}, 1e-4), ("line", {"width": 2}, 0.1)],
    ids=["depth 10", "low noise", "width 2"],
)
def test_the_sampler_tunes_itself_on_hard_posteriors(name, network, noise_var):
    data = bg.problem(name).subsample(test_rows=20)
    options = PAPER | {"noise_var": noise_var, "evidence": False}
    result = bg.compare(bg.paper_network(**network), data, **options)
    assert result.converged, result.reason


@pytest.mark.slow
def test_independent_runs_agree_on_yachts_evidence(reference_dir):
    data = bg.read_table(reference_dir / "data" / "yacht.csv")
    runs = [bg.compare(bg.Network(), data, seed=seed, progress=False) for seed in range(6)]
    assert all(run.converged for run in runs)
    values, errors = np.array([(r.bnn.log_evidence, r.bnn.log_evidence_se) for r in runs]).T
    scatter = np.sum(((values - np.average(values, weights=errors**-2)) / errors) ** 2)
    print(values.round(2), errors.round(2), f"chi-squared {scatter:.1f}")
    assert stats.chi2.sf(scatter, len(runs) - 1) > 0.001


PEAK = "__import__('resource').getrusage(0).ru_maxrss * 1024"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_width_ten_thousand_fits_in_two_gigabytes():
    verdict, peak = run_script(
        "data = bg.problem('xor').subsample(test_rows=20)\n"
        f"result = bg.compare(bg.paper_network(10_000), data, **{PAPER})\n"
        f"print(json.dumps([result.verdict, {PEAK}]))"
    )
    assert verdict == "gp-like"
    assert peak < 2e9


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak memory")
def test_memory_does_not_grow_with_warm_up_steps():
    size, initial_peak, final_peak = run_script(
        f"""
import jax, numpy as np
from bnn_vs_gp import inference
from bnn_vs_gp.inference.sampler.target import build_target
from bnn_vs_gp.inference.mcmc.chains import Chains
with jax.enable_x64(True):
    data = inference.scale_data(bg.problem("xor"), standardize=False)
    model = inference.build_model(bg.Network(depth=2, width=500), np.array([0.1]), data.scaler)
    target = build_target(model, data, "plain")
    chains = Chains.from_prior(target, "plain", 2, (0,))
    chains.tuning = chains.tuning._replace(max_steps=1, slice_every=100)
    chains.run_plan(chains.make_plan(np.ones(100)), 0.1)
    early = {PEAK}
    chains.run_plan(chains.make_plan(np.ones(2000)), 0.1)
print(json.dumps([target.size, early, {PEAK}]))"""
    )
    assert size > 250_000
    assert final_peak - initial_peak < 0.05 * 2000 * size * 8
