"""Are the draws from the posterior, and are the stated errors honest?"""

import jax
import numpy as np
import pytest
from scipy import stats

import bnn_vs_gp as bg
from bnn_vs_gp import inference
from bnn_vs_gp.inference.options import SamplerSettings

NOISE = 0.1
CORNERS = np.array([[1.0, 1], [1, -1], [-1, 1], [-1, -1]])
REPEATED, RANDOM_ROWS = CORNERS[[0, 1, 1, 2]], np.random.default_rng(0).normal(size=(12, 2))
TEST = np.array([[1, 1], [0, 0], [0.5, -0.5], [2, 2], [-2, 1]])
CASES = {
    "few rows, repeated": ("hmc", [50, 50, 50], REPEATED),
    "weights": ("hmc", [6, 6], RANDOM_ROWS),
    "bottleneck": ("hmc", [16, 16, 1, 16], REPEATED),
    "slice, few rows": ("slice", [16, 16], REPEATED),
    "slice, weights": ("slice", [6, 6], RANDOM_ROWS),
    "plain": ("plain", [6, 2, 6], REPEATED),
}
LONG = pytest.mark.slow
pytestmark = pytest.mark.integration


def sample_prior_function(rng, widths, x):
    """The paper's network, weight by weight."""
    h, variance = x, 0.8
    for width in (*widths, 1):
        weights = rng.normal(0, np.sqrt(variance / h.shape[1]), (h.shape[1], width))
        f = h @ weights + rng.normal(0, np.sqrt(0.2), width)
        h, variance = np.maximum(f, 0), 1.6
    return f[:, 0]


@pytest.mark.parametrize(
    ("case", "repeats"),
    [
        ("few rows, repeated", 50),
        ("weights", 50),
        *(pytest.param(case, 300, marks=LONG) for case in CASES),
    ],
)
def test_simulation_based_calibration(case, repeats):
    """Talts et al. (2018): the truth ranks uniformly among the draws, given data made from it."""
    (sampler, widths, x), rng = CASES[case], np.random.default_rng(1)
    net, ranks = bg.Network(width=widths, input_weight_var=0.8), []
    for seed in range(repeats):
        f = sample_prior_function(rng, widths, np.vstack([x, TEST]))
        y = f[: len(x)] + rng.normal(0, np.sqrt(NOISE), len(x))
        settings = SamplerSettings(
            sampler=sampler, evidence=False, target_ess=10**4, max_draws=288, progress=False
        )
        data = inference.scale_data(bg.Dataset(x, y, TEST), standardize=False)
        model = inference.build_model(net, np.array([NOISE]), data.scaler)
        posterior = inference.Sampler(settings).fit(model, data, jax.random.key(seed))
        draws, truth = posterior.draws.f[:, 23::24, :, 0].reshape(-1, len(TEST)), f[len(x) :]
        # A distance is sensitive to the spread, as f itself is to a shift.
        below = np.hstack([draws < truth, abs(draws - y[0]) < abs(truth - y[0])])
        ranks.append((below.sum(0) + rng.uniform(size=below.shape[1])) / (len(draws) + 1))
    p_values = stats.kstest(np.array(ranks), "uniform").pvalue
    assert p_values.min() > 0.001 / len(p_values)


@pytest.mark.parametrize("seeds", [15, pytest.param(100, marks=LONG)])
def test_two_standard_errors_cover_the_exact_values(seeds):
    data = bg.Dataset(CORNERS, [-1, 1, 1, -1], TEST)
    # By importance sampling from the prior, to a sixth of a run's error or better.
    exact = {
        "mean": [-0.60206, 0.00054, 0.24923, -1.11731, 0.72238],
        "sd": [0.29649, 0.36909, 0.30204, 0.74682, 0.57786],
        "log_evidence": -11.74324,
    }
    options = {"noise_var": NOISE, "standardize": False, "progress": False}
    runs = [bg.compare(bg.paper_network(), data, seed=s, **options).bnn for s in range(seeds)]
    for name, se in [("mean", "mean_mcse"), ("sd", "sd_mcse"), ("log_evidence", "log_evidence_se")]:
        scores = np.array(
            [(getattr(r, name) - np.array(exact[name])) / getattr(r, se) for r in runs]
        )
        covered = np.mean(np.abs(scores) < 2)
        print(f"{name}: {covered:.1%} covered, root mean square score {np.std(scores):.2f}")
        # Points of one run may err together, so only the seeds count as independent.
        # The second bound fails for errors that are too large, as well as too small.
        assert covered > 0.95 - 3 * np.sqrt(0.95 * 0.05 / seeds)
        assert 0.0005 < stats.chi2.cdf(seeds * np.mean(scores**2), seeds) < 0.9995
