"""The finite network's exact posterior and its evidence, as a `Method`."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import jax
import numpy as np

from bnn_vs_gp.backend.deadline import DeadlineExceededError, limit_time
from bnn_vs_gp.backend.devices import describe_devices
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.backend.signals import ignore_sigint
from bnn_vs_gp.backend.stopwatch import Stopwatch
from bnn_vs_gp.inference.ais.evidence import estimate_evidence
from bnn_vs_gp.inference.mcmc.sampling import Sampling
from bnn_vs_gp.inference.method import Batches, Draws, Method, Moments, Posterior
from bnn_vs_gp.inference.options import SamplerSettings
from bnn_vs_gp.inference.sampler import resources
from bnn_vs_gp.inference.sampler.draws import draw_functions, restore_chains
from bnn_vs_gp.inference.sampler.predictions import Predictor
from bnn_vs_gp.inference.sampler.target import build_target
from bnn_vs_gp.models.likelihoods.base import Predictive

if TYPE_CHECKING:
    from bnn_vs_gp.data.scaler import ScaledData
    from bnn_vs_gp.inference.ais.estimate import Evidence
    from bnn_vs_gp.inference.mcmc.diagnostics import Diagnostics
    from bnn_vs_gp.inference.mcmc.thinning import ThinnedDraws
    from bnn_vs_gp.inference.sampler.start import ResumeState
    from bnn_vs_gp.models.model import Model

# Chains that have not converged give no verdict and no sound upper bound: a rough estimate will do.
UNCONVERGED_TEMPERATURES = 1024
PREDICTION_DRAW_COUNT = 400


@dataclass(frozen=True, kw_only=True)
class SampledPosterior(Posterior):
    """A sampling run's output.

    Attributes:
        model: The model that was sampled.
        data: The rows that it was sampled on.
        batches: Averages at every test row.
        draws: The kept draws. Each row's are exact on their own; for curves, see `draw_functions`.
        replicates: Thinned draws of `replicate_targets` at the training rows.
        stats: The sampler's statistics, each (chain, draw).
        diagnostics: Whether the chains converged.
        evidence: The annealing runs and their bracket, if there are any.
        chain_count: The number of chains, once warm-up has ended.
        info: The tuning, the cost and the device, for the record.
        state: All that is needed to go on.
        interrupted: Whether Ctrl-C ended the run.
    """

    model: Model
    data: ScaledData
    batches: Batches
    draws: Draws = field()
    replicates: ThinnedDraws | None
    stats: dict[str, np.ndarray]
    diagnostics: Diagnostics
    evidence: Evidence | None
    chain_count: int
    info: dict[str, str | int | float]
    state: dict[str, np.ndarray]
    interrupted: bool

    def __post_init__(self) -> None:
        if self.evidence is not None:
            vars(self).update(
                log_evidence=self.evidence.log_evidence, log_evidence_se=self.evidence.se
            )

    def predict(self, x: np.ndarray) -> Moments:
        """Return the moments of `PREDICTION_DRAW_COUNT` further, nearly independent draws."""
        f = draw_functions(self.model, self.data, self.state, x, PREDICTION_DRAW_COUNT, seed=0)
        return Moments(f.mean(axis=0), f.var(axis=0, ddof=1))

    def compute_batches(self, model: Model, data: ScaledData) -> Batches:
        return self.batches

    def get_state(self) -> dict[str, np.ndarray]:
        return self.state

    def add_evidence(self, evidence: Evidence | None, *, interrupted: bool) -> SampledPosterior:
        """Return this posterior with the better of its own evidence and ``evidence``."""
        candidates = [item for item in (evidence, self.evidence) if item is not None]
        best = min(candidates, key=lambda item: item.get_sort_key(), default=None)
        return replace(self, evidence=best, interrupted=interrupted)


type ProgressCallback = Callable[[Callable[[], SampledPosterior]], None]


@dataclass
class Sampler(Method):
    """Samples the network by MCMC, and then estimates its evidence by annealing.

    Attributes:
        settings: The stopping rules and budgets. `fit`'s key takes the place of their seed.
        start: An earlier run to go on from.
        stopwatch: Records the stages ``sampling`` and ``evidence``.
        on_chunk: Is called after each chunk of transitions, with a function that builds the
            posterior as Ctrl-C would leave it then.
    """

    name = "bnn"
    settings: SamplerSettings = field(default_factory=SamplerSettings)
    start: ResumeState | None = None
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    on_chunk: ProgressCallback = lambda build_posterior: None

    @use_float64
    def fit(self, model: Model, data: ScaledData, key: jax.Array) -> SampledPosterior:
        with (
            limit_time(self.settings.max_seconds),
            resources.use_sampler_device(model.network, data, self.settings),
        ):
            with self.stopwatch.time_stage("sampling"):
                posterior = self._sample_chains(model, data, int(jax.random.key_data(key)[-1]))
            is_evidence_final = self.start is not None and self.start.is_evidence_final
            if posterior.interrupted or is_evidence_final or not self.settings.evidence:
                return posterior
            with self.stopwatch.time_stage("evidence"):
                return self._anneal_chains(posterior)

    def _sample_chains(self, model: Model, data: ScaledData, seed: int) -> SampledPosterior:
        start, net = self.start, model.network
        chain_count = resources.resolve_chain_count(net, data, self.settings)
        settings = replace(self.settings, chains=chain_count)
        algorithm = resources.resolve_algorithm(net, settings)
        target = build_target(model, data, algorithm)
        points = resources.select_kept_points(len(data.x_test), data.y_train.shape[1])
        predictor = Predictor(net, target, data, points, chain_count)
        if start is None:
            run = Sampling.from_prior(target, algorithm, chain_count, seed)
        else:
            run = Sampling.from_state(target, start.state, start.replicates)

        def build_posterior(run: Sampling, diagnostics: Diagnostics) -> SampledPosterior:
            if not diagnostics.converged and start and start.sufficient_ess:
                at_earlier_target = run.diagnose_draws(start.sufficient_ess)
                diagnostics = at_earlier_target if at_earlier_target.converged else diagnostics
            stats = run.get_draws()
            return SampledPosterior(
                model=model,
                data=data,
                batches=_compute_batches(run, diagnostics),
                draws=Draws(points, stats.pop("f")),
                replicates=run.get_pointwise_draws(),
                stats=stats,
                diagnostics=diagnostics,
                evidence=start.evidence if start else None,
                chain_count=chain_count,
                info=_describe_run(run),
                state=run.get_state(),
                interrupted=run.interrupted,
            )

        run.on_chunk = lambda run: self.on_chunk(
            lambda: build_posterior(*run.copy_interrupted(predictor, settings))
        )
        diagnostics = run.sample_posterior(predictor, settings)
        with ignore_sigint():
            return build_posterior(run, diagnostics)

    def _anneal_chains(self, posterior: SampledPosterior) -> SampledPosterior:
        """Anneal forwards from the prior, and backwards from further draws of ``posterior``."""
        settings, previous_evidence, converged = (
            self.settings,
            posterior.evidence,
            posterior.diagnostics.converged,
        )
        if not converged:
            budget = min(settings.max_temperatures, UNCONVERGED_TEMPERATURES)
            settings = replace(settings, max_temperatures=budget)

        def add_evidence(evidence: Evidence | None, interrupted: bool) -> SampledPosterior:
            labelled = None if evidence is None else evidence._replace(chains_converged=converged)
            return posterior.add_evidence(labelled, interrupted=interrupted)

        try:
            with suppress(DeadlineExceededError):
                evidence = estimate_evidence(
                    *restore_chains(posterior.model, posterior.data, posterior.state),
                    settings,
                    first_length=previous_evidence.temperatures
                    if previous_evidence and previous_evidence.chains_converged
                    else 0,
                    on_chunk=lambda partial_evidence: self.on_chunk(
                        lambda: add_evidence(partial_evidence, True)
                    ),
                )
                return add_evidence(evidence, evidence.interrupted)
        except KeyboardInterrupt:
            return add_evidence(None, True)
        return posterior


def _compute_batches(run: Sampling, diagnostics: Diagnostics) -> Batches:
    whole_chains = run.superchain_count < len(run.chains) or not diagnostics.converged
    means = run.record.sums.compute_means(whole_chains=whole_chains)
    predictive = Predictive(means["log_density"], means["cdf"]) if "cdf" in means else None
    return Batches(means["mean"], means["square"] - means["mean"] ** 2, predictive)


def _describe_run(run: Sampling) -> dict[str, str | int | float]:
    chains = run.chains
    return {
        "method": chains.method,
        "device": describe_devices(),
        "coordinates": chains.target.size,
        "superchains": run.superchain_count,
        "warmup_rounds": run.round_count,
        "step_size": float(chains.step_size[0]),
        "slice_every": int(chains.tuning.slice_every),
        "gradients": chains.gradients,
    }
