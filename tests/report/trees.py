"""Comparisons of any shape with made-up posteriors, assembled by the real code without sampling."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from scipy.stats import norm

import bnn_vs_gp as bg
from bnn_vs_gp import inference
from bnn_vs_gp.inference.ais.estimate import Evidence
from bnn_vs_gp.inference.mcmc import diagnostics as mcmc_diagnostics
from bnn_vs_gp.inference.method import Batches, Draws, Moments, Posterior
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.inference.sampler.method import SampledPosterior
from bnn_vs_gp.results.prediction import drop_single_output, summarize_posterior
from bnn_vs_gp.results.schema import build_group
from bnn_vs_gp.studies.network_stage import ComparisonContext, build_comparison

NOISE_VAR = 0.04
TIMINGS = {"gp": 0.31, "sampling": 75.2, "total": 75.51}


def make_diagnostics(converged=True, reason="", **fields):
    defaults = {"ess": 1234.5, "rhat": 1.0042, "log_likelihood_ess": 640.0, "divergences": 0}
    return mcmc_diagnostics.Diagnostics(converged, reason, **defaults | fields, draws=0)


def compute_true_function(x, output_count):
    phases = np.arange(output_count)
    return np.sin(1.5 * x[:, :1] + phases) * np.cos(x[:, 1:2].sum(1, keepdims=True))


def make_dataset(inputs=3, points=40, outputs=1, *, grid=False, scored=True, classes=0, **names):
    rng = np.random.default_rng(0)
    x_train, x_test = rng.normal(size=(25, inputs)), rng.normal(size=(points, inputs))
    if grid:
        side = np.linspace(-2, 2, points)
        x_test = np.stack(np.meshgrid(*[side] * inputs), -1).reshape(-1, inputs)
    outputs = classes or outputs
    y_train, y_test = (
        compute_true_function(x, outputs) + 0.2 * rng.normal(size=(len(x), outputs))
        for x in (x_train, x_test)
    )
    if classes:
        y_train, y_test = (np.eye(classes)[y.argmax(1)] - 0.1 for y in (y_train, y_test))
        names = {"classes": [f"kind {k}" for k in range(classes)]} | names
    return bg.Dataset(x_train, y_train, x_test, y_test if scored else None, **names)


class ShiftedPosterior(Posterior):
    """Its mean lies about ``shift`` GP standard deviations from the GP's, which has no shift."""

    def __init__(self, output_count, shift=0.0, log_evidence=None, log_evidence_se=None):
        self.output_count, self.shift = output_count, shift
        self.log_evidence, self.log_evidence_se = log_evidence, log_evidence_se

    def predict(self, x):
        gp_mean = compute_true_function(x, self.output_count)
        gp_sd = 0.1 + 0.05 * np.sum(x[:, :2] ** 2, axis=1, keepdims=True) + 0 * gp_mean
        mean = gp_mean + self.shift * gp_sd * np.sqrt(2) * np.sin(2 * x[:, -1:] + 1)
        return Moments(mean, (gp_sd * (1 + self.shift / 3 * np.cos(3 * x[:, :1]))) ** 2)


def make_evidence(lower, upper, closed, chains_converged, rng):
    spread = np.sqrt(abs(upper - lower)) * norm.ppf(rng.permutation(32) / 32 + 1 / 64)
    return Evidence(
        log_evidence=(lower + upper) / 2,
        se=0.08 if closed else (upper - lower) / 2,
        lower=lower,
        upper=upper,
        closed=closed,
        log_weights=lower + spread,
        reverse_log_weights=upper - spread,
        temperatures=256,
        gradients=65_536,
        chains_converged=chains_converged,
    )


def make_context(data, prior, options, fitted, methods):
    scaled, output_count = inference.scale_data(data, False), len(data.target_names)
    noise_var = np.full(output_count, NOISE_VAR)
    model = inference.build_model(bg.Network(prior=prior), noise_var, scaled.scaler)

    def build_prediction(posterior):
        return summarize_posterior(posterior, model, scaled, data).prediction

    gp = build_prediction(ShiftedPosterior(output_count, log_evidence=-20.5))
    return ComparisonContext(
        model=model,
        data=data,
        scaled=scaled,
        options=options,
        gp=replace(gp, noise_var=drop_single_output(noise_var), jitter=0.0),
        fitted_names=list(fitted),
        method_labels={name: label for name, (label, _) in methods.items()},
        method_groups={
            name: build_group(vars(build_prediction(posterior)))
            for name, (_, posterior) in methods.items()
        },
        notes=[],
        stopwatch=SimpleNamespace(get_timings=lambda: TIMINGS),
    )


def make_comparison(
    data,
    *,
    shift=0.15,
    draws=400,
    chains=4,
    evidence=(-20.3, -20.1, True),
    prior="gaussian",
    fitted=("noise_var",),
    interrupted=False,
    diagnostics=None,
    methods=None,
):
    """``methods`` maps each further method's name to its label and its posterior."""
    rng = np.random.default_rng(1)
    diagnostics = diagnostics or make_diagnostics()
    options = Options(standardize=False, evidence=bool(evidence))
    context = make_context(data, prior, options, fitted, methods or {})
    model, scaled, output_count = context.model, context.scaled, len(data.target_names)

    mean, var = ShiftedPosterior(output_count, shift).predict(data.x_test)
    sd = np.sqrt(var)
    means = mean + 0.03 * sd * rng.normal(size=(8, *mean.shape))
    variances, predictive = np.broadcast_to(var, means.shape), None
    if scaled.y_test is not None:
        predictive = model.likelihood.evaluate_predictive(means, variances, scaled.y_test)

    points = np.unique(np.linspace(0, len(mean) - 1, 128).astype(int))
    shape = (chains, draws, len(points), output_count)
    has_variance = model.network.prior.finite_variance
    noise = rng.normal(size=shape) if has_variance else rng.standard_cauchy(shape)
    stats = {
        "log_likelihood": -rng.gamma(5, size=shape[:2]),
        "acceptance_rate": np.full(shape[:2], 0.8),
        "diverging": np.zeros(shape[:2], bool),
    }
    stats["diverging"].flat[1 : 1 + 7 * diagnostics.divergences : 7] = True
    posterior = SampledPosterior(
        model=model,
        data=scaled,
        batches=Batches(means, variances, predictive),
        draws=Draws(points, mean[points] + sd[points] * noise),
        replicates=None,
        stats=stats,
        diagnostics=diagnostics._replace(draws=draws),
        evidence=make_evidence(*evidence, diagnostics.converged, rng) if evidence else None,
        chain_count=chains,
        info={},
        state={"z": np.zeros(3)},
        interrupted=interrupted,
    )
    return bg.Comparison(build_comparison(context, posterior).tree)
