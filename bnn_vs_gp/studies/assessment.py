"""From the network's and the GP's predictions to their distances and the verdict."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.formatting import format_count
from bnn_vs_gp.metrics import support
from bnn_vs_gp.metrics.gap import Reference, compute_row_gaps, estimate_gap
from bnn_vs_gp.metrics.jackknife import estimate_paired_difference
from bnn_vs_gp.metrics.verdict import Distance, decide_verdict
from bnn_vs_gp.results.comparison import Assessment
from bnn_vs_gp.results.prediction import add_output_axis

if TYPE_CHECKING:
    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.inference.options import Options
    from bnn_vs_gp.inference.sampler.method import SampledPosterior
    from bnn_vs_gp.models.likelihoods.base import Targets
    from bnn_vs_gp.results.prediction import Estimates, Prediction


@np.errstate(invalid="ignore")  # Values that are not finite are reported in the verdict.
def assess_network(
    posterior: SampledPosterior,
    network: Estimates,
    gp: Prediction,
    data: Dataset,
    options: Options,
    *,
    had_converged: bool = False,
) -> tuple[Assessment, list[str]]:
    """Return the assessment of ``posterior``, summarised in ``network``, and notes on it.

    ``had_converged`` says that this continues a converged run, which an interruption cannot undo.
    """
    points, diagnostics = network.points, posterior.diagnostics
    gp_mean, gp_sd = (add_output_axis(values)[points] for values in (gp.mean, gp.sd))
    reference = Reference(gp_mean, gp_sd, posterior.data.scaler.y_mean)
    gap = Distance(*estimate_gap(network.center, network.spread, reference), options.gap_tolerance)
    predictive = evidence = None
    if network.log_predictive is not None and gp.log_predictive is not None:
        gp_logs = gp.log_predictive[data.is_scored]
        predictive = estimate_paired_difference(network.log_predictive, gp_logs)
    if posterior.evidence is not None:
        difference = network.prediction.log_evidence - gp.log_evidence  # type: ignore[operator]
        evidence = Distance(difference, posterior.evidence.se, options.evidence_tolerance)

    # These objections hold at any width, where the gap's spread falls as the network widens.
    targets = posterior.model.likelihood.encode_targets(data)
    objection = spread_objection = _check_signal(network.prediction, gp, data, targets, options)
    if targets.test is not None:
        row_gaps = compute_row_gaps(network.center.value, network.spread.value, reference)
        usable = np.flatnonzero(data.is_scored[points] & np.isfinite(row_gaps))
        distinct = usable[np.unique(data.x_test[points[usable]], axis=0, return_index=True)[1]]
        objection = support.check_test_row_count(len(distinct)) or objection
        spread_objection = objection or support.check_gap_spread(row_gaps[distinct], *gap)

    faults = _list_sampling_faults(posterior, options, had_converged)
    faults = faults or _list_numerical_faults(network.prediction, gp, reference)
    verdict = decide_verdict(
        gap,
        evidence if options.evidence else None,
        predictive if data.is_scored.sum() > 1 else None,
        faults,
        spread_objection,
    )
    assessment = Assessment(
        **verdict._asdict(),
        objection=objection,
        gap=gap.value,
        gap_se=gap.se,
        log_predictive_difference=predictive[0] if predictive else None,
        log_predictive_difference_se=predictive[1] if predictive else None,
        log_evidence_difference=evidence.value if evidence else None,
        log_evidence_difference_se=evidence.se if evidence else None,
        converged=not faults,
        ess=diagnostics.ess,
        rhat=diagnostics.rhat,
        log_likelihood_ess=diagnostics.log_likelihood_ess,
        divergences=diagnostics.divergences,
        draws=diagnostics.draws,
        gap_tolerance=options.gap_tolerance,
        evidence_tolerance=options.evidence_tolerance,
        chains_converged=diagnostics.converged,
        interrupted=posterior.interrupted,
    )
    return assessment, _list_notes(posterior, network, reference, options)


def _check_signal(
    network: Prediction, gp: Prediction, data: Dataset, targets: Targets, options: Options
) -> str:
    assert gp.log_evidence is not None
    constant_evidence = support.compute_constant_log_evidence(targets.train)
    is_noise_only = options.noise_var is None and gp.log_evidence <= constant_evidence
    means = [add_output_axis(prediction.mean)[data.is_scored] for prediction in (gp, network)]
    y_test = None if targets.test is None else targets.test[data.is_scored]
    return support.check_signal(y_test, means, is_noise_only)


def _list_sampling_faults(
    posterior: SampledPosterior, options: Options, had_converged: bool
) -> list[str]:
    evidence, diagnostics = posterior.evidence, posterior.diagnostics
    # An estimate from before the chains converged has no valid upper bound.
    is_stale = evidence is not None and diagnostics.converged and not evidence.chains_converged
    lacks_evidence = options.evidence and (evidence is None or is_stale)
    if posterior.interrupted and (lacks_evidence or not had_converged):
        return ["The run was interrupted before it finished: resume it to go on."]
    faults = [] if diagnostics.converged else [diagnostics.reason]
    hint = "or turn the evidence off to judge by the gap alone."
    if lacks_evidence and not faults:
        return [
            f"The max_seconds budget ended before the evidence had an estimate: raise it, {hint}"
        ]
    if options.evidence and evidence is not None and not evidence.closed:
        budget = "max_temperatures" + " and max_seconds" * bool(options.max_seconds)
        faults.append(
            f"The evidence's bracket is still open, {abs(evidence.upper - evidence.lower):.3g} "
            f"nats wide after {evidence.temperatures:,} temperatures: raise {budget}, {hint}"
        )
    return faults


def _list_numerical_faults(network: Prediction, gp: Prediction, reference: Reference) -> list[str]:
    values = {name: value for name, value in vars(network).items() if value is not None}
    if names := [name for name, value in values.items() if not np.isfinite(value).all()]:
        return [
            f"Some of the network's numbers are not finite ({', '.join(names)}): standardise the "
            "data, raise noise_var, or lower weight_var or the depth."
        ]
    if gp.jitter and gp.jitter > 0.01 * np.asarray(gp.noise_var).max():
        return ["The GP needed jitter, so the two models' noise differs: raise noise_var."]
    if not reference.is_uncertain.any():
        return [
            "The GP's standard deviation is lost in rounding at every test row, so the gap has no "
            "unit: standardise the data, or raise noise_var."
        ]
    return []


def _list_notes(
    posterior: SampledPosterior, network: Estimates, reference: Reference, options: Options
) -> list[str]:
    notes, diagnostics = [], posterior.diagnostics
    if network.prediction.median is not None:
        notes.append(
            "Under this prior the network's variance can be infinite, so its sd, and perhaps its "
            "mean, do not settle however long it runs. The gap uses its median and half its "
            f"central 68% interval instead, at {format_count(len(network.points), 'test row')}."
        )
    if certain_count := np.sum(~reference.is_uncertain.all(axis=1)):
        notes.append(
            "The GP's standard deviation is zero, to within rounding, at "
            f"{format_count(certain_count, 'test row')}, which the gap leaves out."
        )
    if network.log_predictive is not None and network.log_predictive.value.size == 1:
        notes.append("With one test row, the predictive difference's error is Monte Carlo only.")
    if posterior.evidence is not None and not options.evidence:
        notes.append("The evidence is an earlier run's. The verdict rests on the gap alone.")
    if diagnostics.converged and diagnostics.ess < options.target_ess:
        notes.append(
            f"Sampling ended at an ESS of {diagnostics.ess:,.0f}, short of target_ess. The chains "
            "still meet the target at which they first converged."
        )
    return notes
