"""Posteriors under the escaping priors, against importance sampling that draws every weight.

The reference takes its stable weights straight from SciPy, and so shares no scale mixture, no
forward pass and no Gaussian conditioning with the sampler.
"""

import numpy as np
import pytest
from scipy import stats

import bnn_vs_gp as bg

DATA = bg.Dataset([-1.0, 1.0], [-0.5, 2.0], [-1.5, 0.2, 1.0], [-1.0, 0.5, 2.2])
NOISE_VAR = 0.2
BATCH_COUNT, DRAW_COUNT = 20, 25_000


def sample_prior_outputs(net, x, rng):
    h = np.broadcast_to(x, (DRAW_COUNT, *x.shape))
    for width in net.widths:
        w = rng.normal(0, np.sqrt(net.weight_var / h.shape[-1]), (DRAW_COUNT, h.shape[-1], width))
        h = np.maximum(h @ w + rng.normal(0, np.sqrt(net.bias_var), (DRAW_COUNT, 1, width)), 0)
    shape, weight_scale = (DRAW_COUNT, width + 1, 1), width**-0.5
    w = rng.normal(size=shape)
    if isinstance(net.prior, bg.Stable):
        w = stats.levy_stable.rvs(net.prior.alpha, 0, scale=2**-0.5, size=shape, random_state=rng)
        weight_scale = width ** (-1 / net.prior.alpha)
    elif isinstance(net.prior, bg.StudentT):
        w *= np.sqrt((net.prior.df - 2) / rng.chisquare(net.prior.df, (DRAW_COUNT, 1, 1)))
    return (
        np.sqrt(net.weight_var) * weight_scale * (h @ w[:, 1:])[..., 0]
        + np.sqrt(net.bias_var) * w[:, 0]
    )


def sample_importance_batch(net, rng):
    f = sample_prior_outputs(net, np.vstack([DATA.x_train, DATA.x_test]), rng)
    likelihood = stats.norm.pdf(np.vstack([DATA.y_train, DATA.y_test]).T, f, np.sqrt(NOISE_VAR))
    weights, f = likelihood[:, :2].prod(1), f[:, 2:]
    mean = np.average(f, 0, weights)
    levels = stats.norm.cdf([-1, 0, 1])
    low, median, high = np.quantile(f, levels, axis=0, weights=weights, method="inverted_cdf")
    return {
        "log_evidence": np.log(weights.mean()),
        "mean_log_predictive": np.log(np.average(likelihood[:, 2:], 0, weights)).mean(),
        "mean": mean,
        "sd": np.sqrt(np.average((f - mean) ** 2, 0, weights)),
        "median": median,
        "spread": (high - low) / 2,
    }


@pytest.mark.integration
@pytest.mark.parametrize(
    "net",
    [
        pytest.param(bg.Network(depth=1, width=4, prior="stable:1.2"), id="stable"),
        pytest.param(bg.Network(depth=1, width=4, prior="student-t:3"), id="student-t"),
        *(
            pytest.param(bg.Network(width=width, prior=prior), id=name, marks=pytest.mark.slow)
            for name, width, prior in [
                ("bottleneck", [8, 1, 8], "gaussian"),
                ("deep stable", [10, 10], "stable:0.8"),
                ("deep student-t", [10, 10], "student-t:5"),
            ]
        ),
    ],
)
def test_posterior_and_evidence_agree_with_importance_sampling(net):
    rng = np.random.default_rng(0)
    batches = [sample_importance_batch(net, rng) for _ in range(BATCH_COUNT)]
    stopping_rules = {"target_ess": 4000, "evidence_error": 0.03}
    result = bg.compare(
        net, DATA, noise_var=NOISE_VAR, standardize=False, progress=False, **stopping_rules
    )
    assert result.converged, result.reason

    moments = ("mean", "sd") if net.prior.finite_variance else ("median", "spread")
    for name in (*moments, "mean_log_predictive", "log_evidence"):
        reference = [batch[name] for batch in batches]
        own_se = getattr(result.bnn, name + ("_se" if name == "log_evidence" else "_mcse"))
        se = np.hypot(own_se, stats.sem(reference))
        z = (getattr(result.bnn, name) - np.mean(reference, 0)) / se
        print(name, np.round(z, 1), np.round(se, 3))
        assert np.all(np.abs(z) < 4), name
        assert np.all(se < 0.05), name
    if net.prior != bg.Gaussian():
        assert net.prior.describe() in " ".join(result.summary().split())
