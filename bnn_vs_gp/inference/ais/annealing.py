"""Annealed importance sampling (Neal 2001) in both directions, and the evidence that they give."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, stdtrit

from bnn_vs_gp.inference.mcmc.chains import Chains, ChunkCallback
from bnn_vs_gp.inference.mcmc.transitions import Plan, Trace

if TYPE_CHECKING:
    from jaxtyping import Float


class Schedule(NamedTuple):
    """Inverse temperatures from 0 to 1, and the step size to use at each."""

    beta: Float[np.ndarray, " temperature"]
    step_size: Float[np.ndarray, " temperature"]

    def resize_schedule(self, length: int, progress: np.ndarray | None = None) -> "Schedule":
        """``length`` transitions, spaced evenly in ``progress``, which rises along this one."""
        if progress is None:
            progress = np.arange(len(self.beta))
        knots = np.linspace(progress[0], progress[-1], length + 1)
        # The fourth root straightens the schedule, so that interpolating it is accurate near 0.
        beta = np.interp(knots, progress, self.beta**0.25) ** 4
        return Schedule(beta, np.interp(knots, progress, self.step_size))


class AnnealingRuns(NamedTuple):
    """Log weights, one for each chain, and the transitions' `Trace` in rising temperature order."""

    log_weights: Float[np.ndarray, " run"]
    trace: Trace


def anneal_chains(
    chains: Chains, schedule: Schedule, on_chunk: ChunkCallback, *, reverse: bool
) -> AnnealingRuns:
    """Take prior draws to the posterior or, in ``reverse``, posterior draws to the prior.

    In expectation, a forward log weight is below the log evidence, and a reverse one above it.
    """
    # `estimate_by_bridge` needs each direction to be the other's exact reversal, so a temperature
    # has either a trajectory or a slice step, and the same one both ways.
    is_slice = np.arange(1, len(schedule.beta) + 1) % (chains.tuning.slice_every + 1) == 0
    plan = Plan(
        schedule.beta, schedule.step_size * ~is_slice, is_slice | (chains.method == "slice")
    )
    chains.step_size = np.ones_like(chains.step_size)
    return _run_schedule(chains, plan, reverse, on_chunk=on_chunk)


def _run_schedule(
    chains: Chains, plan: Plan, reverse: bool, on_chunk: ChunkCallback, adaptation_rate: float = 0.0
) -> AnnealingRuns:
    order = slice(None, None, -1 if reverse else 1)
    trace = chains.run_plan(
        Plan(*(values[order][1:] for values in plan)), adaptation_rate, on_chunk
    ).trace
    log_weights = trace.previous_log_likelihood @ np.diff(plan.beta)[order]
    return AnnealingRuns(log_weights, Trace(*(values[:, order] for values in trace)))


def balance_schedule(schedule: Schedule, runs: list[AnnealingRuns], length: int) -> Schedule:
    """A schedule on which each transition adds the same variance to the log weights.

    That variance is the log likelihood's, times its autocorrelation time, times the squared change
    of temperature. ``runs``, made on ``schedule``, give the first; a shorter step means more of
    the second.
    """
    values = np.concatenate([run.trace.previous_log_likelihood for run in runs])
    # Half the squared differences of chains in pairs, since the two directions lag differently.
    spread = np.abs(values[::2] - values[1::2]).mean(axis=0)
    cost = spread * np.diff(schedule.beta) / np.sqrt(schedule.step_size[1:])
    cost = _smooth_values(np.nan_to_num(cost, posinf=0))
    cost += 0.1 * cost.mean() + 1e-12
    return schedule.resize_schedule(length, np.concatenate([[0], np.cumsum(cost)]))


def run_pilot(
    chains: Chains, length: int, on_chunk: ChunkCallback
) -> tuple[Schedule, AnnealingRuns]:
    """A first schedule, with the step sizes that posterior draws found on the way to the prior."""
    beta = np.linspace(0, 1, length + 1) ** 4
    run = _run_schedule(
        chains, chains.make_plan(beta), reverse=True, adaptation_rate=64 / length, on_chunk=on_chunk
    )
    step_size = np.exp(_smooth_values(np.log(run.trace.step_size).mean(axis=0)))
    return Schedule(beta, np.concatenate([step_size[:1], step_size])), run


def estimate_by_bridge(
    forward: Float[np.ndarray, " run"], reverse: Float[np.ndarray, " run"]
) -> tuple[float, float]:
    """The log evidence and its standard error, from as many forward as reverse log weights.

    This is Bennett's (1976) acceptance ratio, the estimate of least variance from both.
    """

    def compute_terms(log_evidence: float) -> np.ndarray:
        return expit(np.stack([forward - log_evidence, log_evidence - reverse]))

    log_weights = np.concatenate([forward, reverse])
    low, high = (
        log_weights[np.isfinite(log_weights)].min() - 40,
        log_weights[np.isfinite(log_weights)].max() + 40,
    )
    estimate = brentq(
        lambda value: np.subtract(*compute_terms(value).sum(axis=1)), low, high, xtol=1e-12
    )
    terms = compute_terms(estimate)
    slope = (terms * (1 - terms)).mean(axis=1).sum()
    se = np.sqrt(terms.var(axis=1, ddof=1).sum() / len(forward)) / max(slope, 1e-300)
    # Widened as Student's t is, so that two of these cover 95% with few runs too.
    return float(estimate), float(se * max(stdtrit(len(log_weights) - 2, 0.975) / 2, 1))


def _smooth_values(values: np.ndarray) -> np.ndarray:
    radius = max(len(values) // 24, 1)
    window = np.ones(2 * radius + 1) / (2 * radius + 1)
    return np.convolve(np.pad(values, radius, mode="edge"), window, mode="valid")
