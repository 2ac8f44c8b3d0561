"""A set of chains, which follow a plan of transitions one chunk at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnn_vs_gp.backend.devices import is_batched
from bnn_vs_gp.inference.mcmc import hmc
from bnn_vs_gp.inference.mcmc.chain_map import map_chains, replicate_integer, replicate_on_devices
from bnn_vs_gp.inference.mcmc.sizing import choose_chunk_size, limit_transition_count
from bnn_vs_gp.inference.mcmc.target import Target, Values
from bnn_vs_gp.inference.mcmc.transitions import (
    QUARTER_TURN,
    Controls,
    Cursor,
    Plan,
    Program,
    Trace,
    advance_chain,
)

if TYPE_CHECKING:
    from jaxtyping import Float, UInt32

MAX_STEPS = 256
PLAN_CAPACITY = 4096
"""The transitions of a plan that the devices hold at a time."""

ChunkCallback = Callable[[int], None]
"""Is called after each chunk, with its number of transitions."""


class Tuning(NamedTuple):
    """What warm-up chooses for all chains, besides the step size.

    Attributes:
        scales: Each coordinate's step, as a share of the step size.
        slice_every: The number of transitions from one slice step to the next.
        max_steps: The most steps in a trajectory.
    """

    scales: Float[np.ndarray, " coordinate"]
    slice_every: int
    max_steps: int


class Chunk(NamedTuple):
    """The output of consecutive transitions. Only ``trace`` leaves the devices.

    Attributes:
        trace: The record of each transition.
        positions: (chain, transition, coordinate), padded to the chunk size.
        stiffness: The sum of `hmc.Info.stiffness`, (chain, coordinate).
        keys: A raw random key for each chain, which is independent of the transitions.
    """

    trace: Trace
    positions: Float[Values, "chain *transition coordinate"]
    stiffness: Float[Values, "chain coordinate"]
    keys: UInt32[Values, "chain 2"]


@dataclass
class _LoadedPlan:
    """A plan on the devices, and the chains' progress through it."""

    controls: Controls
    cursor: Cursor
    remaining_count: int
    max_chunk_count: int


@dataclass
class Chains:
    """Several chains. Each array of their state has a leading chain axis.

    Attributes:
        target: The posterior.
        method: One of `options.SAMPLERS`.
        state: Where the chains are.
        step_size: Each chain's step size.
        tuning: The other settings of a transition.
        seed: With ``transitions``, fixes the random numbers of the next transition.
        transitions: How many transitions each chain has made.
        gradients: How many gradients all chains have taken.
    """

    target: Target
    method: str
    state: hmc.State
    step_size: np.ndarray
    tuning: Tuning
    seed: tuple[int, ...]
    transitions: int = 0
    gradients: int = 0
    _posterior_plan: _LoadedPlan | None = field(default=None, init=False)

    @classmethod
    def from_prior(cls, target: Target, method: str, count: int, seed: tuple[int, ...]) -> "Chains":
        """Return ``count`` untuned chains, each at a draw from the prior."""
        rng = np.random.default_rng(seed)
        position, momentum = rng.standard_normal((2, count, target.size))
        state = hmc.State(position, np.zeros(count), momentum, rng.uniform(-1, 1, count))
        tuning = Tuning(np.ones(target.size), 1, MAX_STEPS)
        return cls(target, method, state, np.full(count, 0.1), tuning, seed)

    def __len__(self) -> int:
        return len(self.step_size)

    def branch_chains(self, count: int) -> "Chains":
        """Return ``count`` chains, of which each consecutive group starts where one of these is."""
        if count == len(self):
            return self
        parents = np.arange(count) * len(self) // count
        state = hmc.State(*(np.asarray(array)[parents] for array in self.state))
        # Siblings part sooner with their own momenta, and any such draw keeps the posterior.
        prior_state = Chains.from_prior(
            self.target, self.method, count, (*self.seed, 3, count)
        ).state
        state = state._replace(momentum=prior_state.momentum, uniform=prior_state.uniform)
        return replace(self, state=state, step_size=self.step_size[parents])

    def make_plan(self, beta: np.ndarray) -> Plan:
        """Return the usual transitions at the inverse temperatures ``beta``."""
        has_slice_step = (self.transitions + np.arange(len(beta))) % self.tuning.slice_every == 0
        return Plan(beta, np.ones(len(beta)), has_slice_step)

    def sample_chunk(self, max_count: int) -> Chunk:
        """Make one chunk of transitions on the posterior: at least 1, at most ``max_count``."""
        loaded = self._posterior_plan
        if loaded is None or loaded.remaining_count < loaded.max_chunk_count:
            loaded = self._posterior_plan = self._load_plan(
                self.make_plan(np.ones(PLAN_CAPACITY)), 0.0
            )
        return self._run_chunk(loaded, max_count)

    def run_plan(
        self, plan: Plan, adaptation_rate: float = 0.0, on_chunk: ChunkCallback | None = None
    ) -> Chunk:
        """Make all of ``plan``'s transitions. The result has each chain's last position alone."""
        self._posterior_plan = None
        traces: list[Trace] = []
        for start in range(0, len(plan.beta), PLAN_CAPACITY):
            section = Plan(*(values[start : start + PLAN_CAPACITY] for values in plan))
            loaded = self._load_plan(section, adaptation_rate)
            while loaded.remaining_count:
                chunk = self._run_chunk(loaded, loaded.remaining_count)
                stiffness: Values = stiffness + chunk.stiffness if traces else chunk.stiffness
                traces.append(chunk.trace)
                if on_chunk:
                    on_chunk(chunk.trace.gradients.shape[1])
        return Chunk(Trace(*np.concatenate(traces, -1)), self.state.position, stiffness, chunk.keys)

    def skip_transitions(self, count: int, on_chunk: ChunkCallback | None = None) -> Chunk:
        """`run_plan` for ``count`` transitions on the posterior."""
        return self.run_plan(self.make_plan(np.ones(count)), on_chunk=on_chunk)

    def _load_plan(self, plan: Plan, adaptation_rate: float) -> _LoadedPlan:
        padded = np.ones((len(plan), PLAN_CAPACITY))
        padded[:, : len(plan.beta)] = plan
        scales, _, max_steps = self.tuning
        counts = np.int64(self.transitions), np.int64(max_steps)
        controls = replicate_on_devices(
            Controls(padded, scales, *counts, np.float64(adaptation_rate))
        )
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(1,)))
        keys = rng.integers(2**32, size=(len(self), 2), dtype=np.uint32)
        cursor = Cursor(self.step_size, keys, np.zeros(len(self)))
        step_size = self.step_size.min() * padded[1].min(where=padded[1] > 0, initial=1)
        step_count = min(QUARTER_TURN / step_size, max_steps)
        max_chunk_count = limit_transition_count(self.target, len(self), step_count)
        return _LoadedPlan(controls, cursor, len(plan.beta), max_chunk_count)

    def _run_chunk(self, loaded: _LoadedPlan, max_count: int) -> Chunk:
        count = min(max_count, loaded.max_chunk_count)
        program = Program(self.method, choose_chunk_size(self.target, len(self)), is_batched())
        shared = self.target, loaded.controls, replicate_integer(count)
        self.state, loaded.cursor, stiffness, records, positions, keys = map_chains(
            advance_chain, program, shared, (self.state, loaded.cursor)
        )
        loaded.remaining_count -= count
        self.transitions += count
        self.step_size = np.asarray(loaded.cursor.step_size)
        trace = Trace(*np.moveaxis(np.asarray(records)[:, :count], -1, 0))
        self.gradients += int(trace.gradients.sum())
        return Chunk(trace, positions, stiffness, keys)
