"""A posterior at the test rows, returned to the target's own units and scored."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnn_vs_gp.metrics import jackknife
from bnn_vs_gp.metrics.jackknife import Estimate, transform_estimates
from bnn_vs_gp.models.likelihoods.base import Predictive

if TYPE_CHECKING:
    from jaxtyping import Float

    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.data.scaler import ScaledData
    from bnn_vs_gp.inference.method import Posterior
    from bnn_vs_gp.models.model import Model


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """One posterior at the test rows, and its scores, in the target's own units.

    Arrays are (points,), or (points, outputs) if there are several outputs. A field is None if it
    was not computed: scores need test targets, and only sampled posteriors have Monte Carlo errors.

    Attributes:
        mean: The posterior mean of the latent function.
        sd: Its posterior standard deviation, without the noise.
        mean_mcse: The Monte Carlo standard error of ``mean``.
        sd_mcse: The Monte Carlo standard error of ``sd``.
        log_predictive: The log predictive density of each test row, with the noise: (points,).
        mean_log_predictive: Its mean over the scored test rows.
        mean_log_predictive_mcse: The Monte Carlo standard error of that mean.
        rmse: The root mean squared error of ``mean``.
        coverage: The share of test targets inside the central 95% predictive interval.
        accuracy: The share of test rows classified correctly.
        log_evidence: The log marginal likelihood of the training targets.
        log_evidence_se: Its standard error, widened if the bracket is open.
        median: Under a prior of infinite variance, the posterior median at the test rows whose
            draws are kept, which are ``tree["posterior"]["point"]``.
        spread: Half the central 68% interval there.
        median_mcse: The Monte Carlo standard error of ``median``.
        spread_mcse: The Monte Carlo standard error of ``spread``.
        noise_var: The GP's noise variance, given or fitted: a float, or (outputs,).
        jitter: What had to be added to the GP's noise variance to factor its kernel.
        covariance: The GP's covariance between the test rows, if that was asked for.
    """

    mean: Float[np.ndarray, "point *output"]
    sd: Float[np.ndarray, "point *output"]
    mean_mcse: Float[np.ndarray, "point *output"] | None = field(default=None, repr=False)
    sd_mcse: Float[np.ndarray, "point *output"] | None = field(default=None, repr=False)
    log_predictive: Float[np.ndarray, " point"] | None = field(default=None, repr=False)
    mean_log_predictive: float | None = None
    mean_log_predictive_mcse: float | None = None
    rmse: float | None = None
    coverage: float | None = None
    accuracy: float | None = None
    log_evidence: float | None = None
    log_evidence_se: float | None = None
    median: Float[np.ndarray, "kept_point *output"] | None = field(default=None, repr=False)
    spread: Float[np.ndarray, "kept_point *output"] | None = field(default=None, repr=False)
    median_mcse: Float[np.ndarray, "kept_point *output"] | None = field(default=None, repr=False)
    spread_mcse: Float[np.ndarray, "kept_point *output"] | None = field(default=None, repr=False)
    noise_var: Float[np.ndarray, " output"] | float | None = None
    jitter: float | None = None
    covariance: Float[np.ndarray, "point point *output"] | None = field(default=None, repr=False)


class Estimates(NamedTuple):
    """A `Prediction`, with the jackknife replicates that distances between posteriors need.

    Attributes:
        prediction: The values and their errors.
        center: The mean or, where the variance is infinite, the median.
        spread: The standard deviation, or there half the central 68% interval.
        points: The indices of the test rows that those two are known at.
        log_predictive: The log predictive density of each scored test row.
    """

    prediction: Prediction
    center: Estimate
    spread: Estimate
    points: np.ndarray
    log_predictive: Estimate | None


def add_output_axis(
    values: Float[np.ndarray, "point *output"],
) -> Float[np.ndarray, "point output"]:
    """Return an array of a `Prediction` as a matrix, however many outputs there are."""
    return values.reshape(len(values), -1)


def drop_single_output(values: Float[np.ndarray, "*shape output"]) -> Any:
    """Return ``values`` as users get them: with no last axis if there is one output."""
    return values[..., 0][()] if values.shape[-1] == 1 else values


@np.errstate(invalid="ignore")  # Values that are not finite are reported in the verdict.
def summarize_posterior(
    posterior: Posterior, model: Model, scaled: ScaledData, data: Dataset
) -> Estimates:
    """Return ``posterior``, fitted to ``scaled``, at the test rows and in the units of ``data``."""
    batches, scaler = posterior.compute_batches(model, scaled), scaled.scaler
    has_errors, points = len(batches.mean) > 1, np.arange(len(scaled.x_test))
    fields: dict[str, Any] = {}

    def add_pair(names: tuple[str, str], center: Estimate, spread: Estimate) -> list[Estimate]:
        pair = [
            transform_estimates(scaler.unscale_targets, center),
            transform_estimates(lambda values: scaler.y_scale * values, spread),
        ]
        for name, estimate in zip(names, pair, strict=True):
            fields[name] = drop_single_output(estimate.value)
            fields[f"{name}_mcse"] = drop_single_output(estimate.se) if has_errors else None
        return pair

    center, spread = add_pair(("mean", "sd"), *jackknife.estimate_moments(*batches[:2]))
    log_predictive = None
    if batches.predictive is not None:
        log_density, cdf = map(np.asarray, batches.predictive)
        logs = jackknife.estimate_log_mean(log_density - scaler.log_unit)
        predictive = Predictive(logs.value, cdf.mean(axis=0))
        fields |= model.likelihood.compute_scores(data, center.value, predictive)._asdict()
        fields["log_predictive"] = logs.value
        log_predictive = transform_estimates(lambda values: values[..., data.is_scored], logs)
        if has_errors:
            mean_log = transform_estimates(lambda values: values.mean(axis=-1), log_predictive)
            fields["mean_log_predictive_mcse"] = float(mean_log.se)
    if has_errors and posterior.draws is not None and not model.network.prior.finite_variance:
        points, f = posterior.draws
        quantiles = jackknife.estimate_median_and_spread(f, len(batches.mean))
        center, spread = add_pair(("median", "spread"), *quantiles)
    if posterior.log_evidence is not None:
        log_evidence = float(posterior.log_evidence) - len(scaled.y_train) * scaler.log_unit
        fields |= {"log_evidence": log_evidence, "log_evidence_se": posterior.log_evidence_se}
    return Estimates(Prediction(**fields), center, spread, points, log_predictive)
