"""The log evidence: anneal both ways, and lengthen the schedule until the two bounds meet."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bnn_vs_gp.backend.deadline import DeadlineExceededError, check_deadline, limit_time
from bnn_vs_gp.backend.progress import show_progress
from bnn_vs_gp.inference.ais import annealing
from bnn_vs_gp.inference.ais.estimate import Evidence
from bnn_vs_gp.inference.mcmc.chains import Chains, ChunkCallback
from bnn_vs_gp.inference.mcmc.sizing import count_annealing_runs
from bnn_vs_gp.inference.options import SamplerSettings

CLOSED_WIDTH = 1.0
"""The width, in nats, under which a bracket is closed."""
FIRST_LENGTH = 96
PLANNED_RUN_COUNT = 96
"""The runs in each direction within which a schedule should reach the requested error."""
# Short trajectories at many temperatures average the likelihood's fast fluctuations better.
MAX_STEPS = 8


def estimate_evidence(
    posterior: Chains,
    spacing: int,
    settings: SamplerSettings,
    *,
    first_length: int = FIRST_LENGTH,
    on_chunk: Callable[[Evidence | None], None] = lambda evidence: None,
) -> Evidence:
    """Anneal until the bracket is closed and the error is small enough, or a budget ends.

    Args:
        posterior: Warmed-up chains, whose further draws start the reverse runs. They are copied.
        spacing: The transitions after which such a draw is nearly independent of the last.
        settings: The error to reach, and the budgets.
        first_length: The length of the first schedule.
        on_chunk: Is called with the estimate so far after each chunk of transitions.

    Raises:
        DeadlineExceededError: If the time budget ends before there is any estimate.
    """
    evidence: Evidence | None = None
    length, transition_count = min(max(first_length, FIRST_LENGTH), settings.max_temperatures), 0

    def finish_chunk(count: int) -> None:
        nonlocal transition_count
        transition_count += count
        update(transition_count / (2 * length), _describe_progress(length, evidence))
        on_chunk(evidence)
        check_deadline()

    source = replace(posterior, seed=(*posterior.seed, 1), gradients=0)
    annealer = _Annealer(source, spacing, finish_chunk)
    try:
        with (
            limit_time(settings.max_seconds),
            show_progress("Evidence", show=settings.progress) as update,
        ):
            check_deadline()
            schedule, log_weights = annealer.make_first_schedule(length), np.empty((2, 0))
            while True:
                transition_count = 0
                runs = annealer.run_round(schedule)
                log_weights = np.hstack([log_weights, [run.log_weights for run in runs]])
                evidence = _summarize_runs(log_weights, length, annealer.gradients)
                next_length = _choose_next_length(evidence, settings)
                if next_length is None:
                    update(1, _describe_progress(length, evidence))
                    return evidence
                if next_length > length:
                    schedule, length = (
                        annealing.balance_schedule(schedule, runs, next_length),
                        next_length,
                    )
                    log_weights = np.empty((2, 0))
    except (KeyboardInterrupt, DeadlineExceededError) as error:
        if evidence is None:
            raise
        return evidence._replace(interrupted=isinstance(error, KeyboardInterrupt))


def _describe_progress(length: int, evidence: Evidence | None) -> str:
    if evidence is None:
        return f"{length:,} temperatures"
    width = evidence.upper - evidence.lower
    return f"{length:,} temperatures, bracket {width:.2f}, error {evidence.se:.2f}"


def _choose_next_length(evidence: Evidence, settings: SamplerSettings) -> int | None:
    """Return the same length to add runs, a greater one to start again, or None to stop."""
    length, run_count = evidence.temperatures, len(evidence.log_weights)
    if evidence.closed and evidence.se <= settings.evidence_error and evidence.has_enough_runs:
        return None

    # The bracket's width and the log weights' variance are about equal, and fall as 1 / length.
    variance = (evidence.log_weights.var(ddof=1) + evidence.reverse_log_weights.var(ddof=1)) / 2
    width = variance if evidence.closed else (abs(evidence.upper - evidence.lower) + variance) / 2
    # Aim well inside the bracket's limit, and at the error that the planned runs would then give.
    target_width = min(0.6 * CLOSED_WIDTH, 2 * PLANNED_RUN_COUNT * settings.evidence_error**2)
    is_too_short = not width < 2 * target_width or (run_count > 8 and not evidence.closed)
    if is_too_short and length < settings.max_temperatures:
        factor = np.fmin(max(width / target_width, 1.5), 8)
        return int(min(length * factor, settings.max_temperatures))
    max_transition_count = 16 * max(settings.max_temperatures, 192)
    is_budget_exhausted = (
        run_count >= 4 * PLANNED_RUN_COUNT or run_count * length >= max_transition_count
    )
    return None if is_budget_exhausted or not width < 2 * CLOSED_WIDTH else length


def _summarize_runs(log_weights: np.ndarray, length: int, gradients: int) -> Evidence:
    forward, reverse = log_weights
    log_evidence, se = annealing.estimate_by_bridge(forward, reverse)
    lower, upper = float(forward.mean()), float(reverse.mean())
    width = abs(upper - lower)
    closed = width <= CLOSED_WIDTH
    # Without overlap between the directions, the bridge's own error means little.
    se = se if closed else float(np.clip(se, width / 2, width))
    return Evidence(log_evidence, se, lower, upper, closed, forward, reverse, length, gradients)


@dataclass
class _Annealer:
    """Makes fresh chains for each pass, and counts their gradients."""

    posterior: Chains
    spacing: int
    on_chunk: ChunkCallback
    pass_count: int = 0
    annealing_gradients: int = 0

    def __post_init__(self) -> None:
        source = self.posterior
        self.run_count = count_annealing_runs(source.target.work, len(source))
        if len(source) > self.run_count:
            self.posterior = source.branch_chains(self.run_count)

    @property
    def gradients(self) -> int:
        return self.posterior.gradients + self.annealing_gradients

    def make_first_schedule(self, length: int) -> annealing.Schedule:
        chains = self._start_chains(reverse=True)
        schedule, run = annealing.run_pilot(chains, FIRST_LENGTH, self._finish_other_chunk)
        self.annealing_gradients += chains.gradients
        return annealing.balance_schedule(schedule, [run], length)

    def run_round(self, schedule: annealing.Schedule) -> list[annealing.AnnealingRuns]:
        runs = []
        for reverse in (False, True):
            chains = self._start_chains(reverse=reverse)
            runs.append(annealing.anneal_chains(chains, schedule, self.on_chunk, reverse=reverse))
            self.annealing_gradients += chains.gradients
        return runs

    def _finish_other_chunk(self, transition_count: int) -> None:
        """`on_chunk` for transitions that are no part of a round's progress."""
        self.on_chunk(0)

    def _start_chains(self, *, reverse: bool) -> Chains:
        source, count = self.posterior, self.run_count
        self.pass_count += 1
        seed = (*source.seed, self.pass_count)
        chains = Chains.from_prior(source.target, source.method, count, seed)
        chains.step_size, chains.tuning = np.full(count, source.step_size[0]), source.tuning
        if source.method == "hmc":
            chains.tuning = source.tuning._replace(max_steps=MAX_STEPS)
        if reverse:
            starts = [
                source.skip_transitions(self.spacing, self._finish_other_chunk).positions
                for _ in range(-(-count // len(source)))
            ]
            chains.state = chains.state._replace(position=np.concatenate(starts)[:count])
        return chains
