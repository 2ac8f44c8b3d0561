"""What a resumed comparison takes from the earlier run, so that it never comes out worse."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.backend.deadline import get_remaining_seconds
from bnn_vs_gp.inference.sampler.start import ResumeState
from bnn_vs_gp.results.comparison import ComparisonResult
from bnn_vs_gp.results.prediction import add_output_axis
from bnn_vs_gp.results.sampler_groups import read_replicates

if TYPE_CHECKING:
    from bnn_vs_gp.inference.options import Options
    from bnn_vs_gp.models.likelihoods.base import Likelihood
    from bnn_vs_gp.results.prediction import Prediction

_KEPT_VERDICT_NOTE = "A later run stopped before it had a verdict, so this one was kept."
_ANNEALING_OPTIONS = ("evidence", "evidence_error", "max_temperatures", "max_seconds")


def build_start(previous: ComparisonResult, options: Options) -> ResumeState:
    """Return what the sampler goes on from."""
    scaler, evidence, sufficient_ess = previous.scaler, previous.evidence, None
    if previous.assessment.chains_converged:
        sufficient_ess = min(previous.options.target_ess, int(previous.ess))
    if evidence is not None:
        evidence = evidence.shift_by(len(previous.data.x_train) * scaler.log_unit)
    replicates = read_replicates(previous.tree, scaler)
    is_final = _is_evidence_final(previous, options)
    return ResumeState(previous.state, replicates, sufficient_ess, evidence, is_final)


def rescore_gp(previous: ComparisonResult, likelihood: Likelihood) -> Prediction:
    """Return the GP's prediction, scored on the rows that the network will be scored on.

    Runs of format 1 also scored the test rows that are copies of training rows.
    """
    gp, scaler, data = previous.gp, previous.scaler, previous.data
    y_test = likelihood.encode_targets(data).test
    if y_test is None or data.is_scored.all():
        return gp
    mean, var = add_output_axis(gp.mean), add_output_axis(gp.sd) ** 2 + (gp.jitter or 0)
    residuals = (y_test - mean) / scaler.y_scale
    predictive = likelihood.evaluate_predictive(
        np.zeros_like(mean), var / scaler.y_scale**2, residuals
    )
    predictive = predictive._replace(log_density=np.asarray(gp.log_predictive))
    return replace(gp, **likelihood.compute_scores(data, mean, predictive)._asdict())


def preserve_verdict(result: ComparisonResult, previous: ComparisonResult) -> ComparisonResult:
    """Return ``result``, unless it stopped early with no verdict where ``previous`` has one."""
    has_stopped_early = result.interrupted or get_remaining_seconds() < 0
    if previous.verdict == "undecided" or result.verdict != "undecided" or not has_stopped_early:
        return result
    tree = previous.tree.copy()
    tree["comparison"]["interrupted"] = result.interrupted
    # The state holds every draw, so the next resume continues from the longer chains.
    if result.assessment.draws >= previous.assessment.draws:
        tree["sampler_state"] = result.tree["sampler_state"].copy()
    tree.attrs["notes"] = json.dumps(list(dict.fromkeys([*previous.notes, _KEPT_VERDICT_NOTE])))
    return ComparisonResult(tree, previous.network)


def _is_evidence_final(previous: ComparisonResult, options: Options) -> bool:
    evidence = previous.evidence
    if not (evidence and evidence.closed and evidence.chains_converged and previous.converged):
        return False
    # Annealing that ended on its budget would end there again.
    is_unchanged = all(
        getattr(options, k) == getattr(previous.options, k) for k in _ANNEALING_OPTIONS
    )
    is_precise = evidence.has_enough_runs and evidence.se <= options.evidence_error
    return is_precise or (is_unchanged and not previous.interrupted)
