"""A sampling run: warm up, then draw until the chains converge or a budget ends."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jax import Array

from bnn_vs_gp.backend.deadline import (
    DeadlineExceededError,
    check_deadline,
    get_remaining_seconds,
    limit_time,
)
from bnn_vs_gp.backend.progress import Update, show_progress
from bnn_vs_gp.backend.signals import ignore_sigint
from bnn_vs_gp.inference.mcmc import sizing, warmup
from bnn_vs_gp.inference.mcmc.batches import MIN_BATCHES, BatchSums, Sums
from bnn_vs_gp.inference.mcmc.chain_map import fetch_draws
from bnn_vs_gp.inference.mcmc.chains import Chains, Chunk, Tuning
from bnn_vs_gp.inference.mcmc.diagnostics import (
    Diagnostics,
    diagnose_chains,
    estimate_length_factor,
)
from bnn_vs_gp.inference.mcmc.hmc import State
from bnn_vs_gp.inference.mcmc.target import Target
from bnn_vs_gp.inference.mcmc.thinning import ThinnedDraws, choose_stride, join_draws
from bnn_vs_gp.inference.options import SamplerSettings
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float

STATS = ("log_likelihood", "acceptance_rate", "diverging")
DRIFTING_RHAT = 1.1
_CHAIN_FIELDS = ("method", "step_size", "seed", "transitions", "gradients")


class Observation(NamedTuple):
    """What a chunk's positions say about the model.

    Attributes:
        f: The values whose every draw is kept and diagnosed, (chain, draw, ...).
        sums: Sums over the draws, averaged within each superchain: (superchain, ...).
        pointwise: Larger values, of which a thinned set of draws is kept: (chain, draw, ...).
    """

    f: Float[Array | np.ndarray, "chain draw ..."]
    sums: Sums
    pointwise: Float[Array | np.ndarray, "chain draw ..."] | None = None


Observe = Callable[[Chunk, int], Observation]
"""(chunk, superchain count) -> its `Observation`, whose arrays may be padded with more draws."""


class DrawRecord(NamedTuple):
    """All that is kept of the draws. It is replaced whole, so Ctrl-C cannot corrupt it."""

    sums: BatchSums
    chunks: tuple[dict[str, np.ndarray], ...] = ()
    pointwise: tuple[ThinnedDraws, ...] = ()

    def join_chunks(self, draw_count: int | None = None) -> dict[str, np.ndarray]:
        """Return the kept values ``f`` and the `STATS`, each (chain, draw, ...)."""
        names = self.chunks[0]
        return {k: np.concatenate([c[k] for c in self.chunks], 1)[:, :draw_count] for k in names}

    def add_chunk(self, chunk: Chunk, observation: Observation) -> "DrawRecord":
        """Return this record with one more chunk."""
        (chain_count, count), pointwise = chunk.trace.diverging.shape, self.pointwise
        chunk_arrays = {name: getattr(chunk.trace, name) for name in STATS}
        chunk_arrays |= {"f": np.array(np.asarray(observation.f)[:, :count])}
        chunk_arrays["diverging"] = chunk_arrays["diverging"] > 0
        if (values := observation.pointwise) is not None:
            indices = self.sums.draw_count + np.arange(count)
            stride = choose_stride(int(indices[-1]) + 1, chain_count, math.prod(values.shape[2:]))
            if len(offsets := np.flatnonzero(indices % stride == 0)):
                thinned_parts = (part.select_multiples(stride) for part in pointwise)
                new = ThinnedDraws(indices[offsets], fetch_draws(values, offsets))
                pointwise = (*(part for part in thinned_parts if len(part.indices)), new)
        return DrawRecord(
            self.sums.add_sums(observation.sums, count), (*self.chunks, chunk_arrays), pointwise
        )


@dataclass
class Sampling:
    """A run that can be stopped, saved with `get_state`, and continued.

    Attributes:
        chains: The chains.
        superchain_count: The number of groups of consecutive chains that share a starting point.
        round_count: The warm-up rounds that they have finished.
        is_tuned: Whether warm-up has done its work. If not, a continued run warms up further.
        record: The draws since warm-up.
        interrupted: Whether Ctrl-C ended the last call of `sample_posterior`.
        on_chunk: Is called with this run after each chunk of transitions.
    """

    chains: Chains
    superchain_count: int
    round_count: int = 0
    is_tuned: bool = False
    record: DrawRecord = field(default=DrawRecord(BatchSums(1)))
    interrupted: bool = False
    on_chunk: Callable[["Sampling"], None] = lambda run: None

    @classmethod
    def from_prior(cls, target: Target, method: str, chain_count: int, seed: int) -> "Sampling":
        """Return a run that has not begun. After warm-up its chains branch into ``chain_count``."""
        superchain_count = sizing.count_superchains(chain_count)
        chains = Chains.from_prior(target, method, superchain_count, (seed,))
        warm_up_count = sizing.count_warm_up_chains(target.work, chain_count)
        return cls(chains.branch_chains(warm_up_count), superchain_count)

    def sample_posterior(self, observe: Observe, settings: SamplerSettings) -> Diagnostics:
        """Sample until the stopping rule or a budget is met, or until Ctrl-C."""
        diagnostics, self.interrupted = None, False
        with limit_time(settings.max_seconds):
            try:
                with show_progress("Sampling", show=settings.progress) as update:
                    self._warm_up(settings, update)
                    diagnostics = self._draw_until_done(observe, settings, update)
            except KeyboardInterrupt:
                if not self.round_count:
                    raise
                self.interrupted = True
            with ignore_sigint():
                diagnostics = diagnostics or self._finalize_diagnostics(observe, settings)
        self.is_tuned |= diagnostics.converged
        return diagnostics

    def copy_interrupted(
        self, observe: Observe, settings: SamplerSettings
    ) -> tuple["Sampling", Diagnostics]:
        """Return the run as Ctrl-C would leave it now, and its diagnostics. This one goes on."""
        copy = replace(self, chains=replace(self.chains), interrupted=True)
        return copy, copy._finalize_diagnostics(observe, settings)

    def get_draws(self) -> dict[str, np.ndarray]:
        """Return the kept values and stats of the finished batches, each (chain, draw, ...)."""
        return self.record.join_chunks(self.record.sums.finished_draw_count)

    def get_pointwise_draws(self) -> ThinnedDraws | None:
        """Return the thinned `Observation.pointwise` of the finished batches, if there are any."""
        if not self.record.pointwise:
            return None
        draws = join_draws(self.record.pointwise).truncate_chains(
            self.record.sums.finished_draw_count
        )
        return draws if len(draws.indices) else None

    def diagnose_draws(self, target_ess: int) -> Diagnostics:
        """Return the diagnostics of the finished batches."""
        draws, budget_name = self.get_draws(), "max_draws"
        if get_remaining_seconds() < 0:
            budget_name = "max_seconds"
        return diagnose_chains(
            draws["f"],
            draws,
            target_ess,
            superchain_count=self.superchain_count,
            budget_name=budget_name,
        )

    def _finalize_diagnostics(self, observe: Observe, settings: SamplerSettings) -> Diagnostics:
        if self.record.sums.finished_draw_count < 4:
            # Stopped before there was anything to show: a few draws make a result to resume.
            self.record = DrawRecord(BatchSums(2))
            while self.record.sums.draw_count < 4:
                self._draw_chunk(observe)
        return self.diagnose_draws(settings.target_ess)

    def _warm_up(self, settings: SamplerSettings, update: Update) -> None:
        with suppress(DeadlineExceededError), limit_time(get_remaining_seconds() / 2):
            while not self.is_tuned and (
                self.round_count <= warmup.SHORT_ROUND_COUNT
                or 4 * warmup.get_round_length(self.round_count) <= settings.max_draws
            ):
                self._run_warm_up_round(update)

    def _run_warm_up_round(self, update: Update) -> None:
        """Run one more round. Past the deadline it is abandoned, and the draws stay."""

        def finish_chunk(transition_count: int) -> None:
            self.on_chunk(self)
            check_deadline()

        if self.round_count:
            check_deadline()
        update(0, f"warming up, round {self.round_count + 1}")
        is_tuned = warmup.run_round(self.chains, self.round_count, finish_chunk)
        # Earlier draws were part of the warm-up after all.
        self.record, self.is_tuned = DrawRecord(BatchSums(1)), is_tuned
        self.round_count += 1
        if not np.isfinite(np.asarray(self.chains.state.log_likelihood)).any():
            raise InputError(
                "The network's likelihood is not a number. Standardise the data, raise "
                "noise_var, or lower weight_var or the depth."
            )

    def _draw_until_done(
        self, observe: Observe, settings: SamplerSettings, update: Update
    ) -> Diagnostics | None:
        """Return the final diagnostics, or None if the deadline came first."""
        chain_count = settings.chains or len(self.chains)
        expected = min(settings.max_draws, 1.45 * settings.target_ess / chain_count)
        size = next((size for size in (48, 24, 12, 6, 3) if MIN_BATCHES * size <= expected), 1)
        next_check, note = 0.9 * expected, ""
        while get_remaining_seconds() > 0:
            if len(self.chains) < chain_count:
                self.chains, self.record = (
                    self.chains.branch_chains(chain_count),
                    DrawRecord(BatchSums(size)),
                )
            if not self.record.chunks:
                self.record = DrawRecord(BatchSums(size))
            sums = self.record.sums
            is_budget_exhausted = sums.draw_count + sums.size > settings.max_draws
            is_due = sums.draw_count >= next_check and sums.finished_batch_count >= MIN_BATCHES
            if sums.remaining_draw_count == sums.size and (is_budget_exhausted or is_due):
                diagnostics = self.diagnose_draws(settings.target_ess)
                note = f", ESS {diagnostics.ess:,.0f}, R-hat {diagnostics.rhat:.3f}"
                if is_budget_exhausted or diagnostics.converged:
                    update(1, f"{sums.draw_count:,} draws{note}")
                    return diagnostics
                factor = estimate_length_factor(diagnostics, settings.target_ess)
                expected = min(sums.draw_count * factor, settings.max_draws)
                next_check = sums.draw_count * np.clip(1.03 * factor, 1.1, 4)
                # Chains this far apart may still be drifting, which would bias every average.
                is_early = 200 < sums.draw_count <= settings.max_draws / 8
                if diagnostics.rhat > DRIFTING_RHAT and is_early:
                    with suppress(DeadlineExceededError), limit_time(get_remaining_seconds() / 2):
                        self._run_warm_up_round(update)
                    self.is_tuned = True
                    continue
            self._draw_chunk(observe)
            self.on_chunk(self)
            progress = min(0.9 * sums.draw_count / expected, 0.99)
            update(progress, f"{self.record.sums.draw_count:,} draws{note}")
        return None

    def _draw_chunk(self, observe: Observe) -> None:
        chunk = self.chains.sample_chunk(self.record.sums.remaining_draw_count)
        self.record = self.record.add_chunk(chunk, observe(chunk, self.superchain_count))

    def get_state(self) -> dict[str, np.ndarray]:
        """Return everything that `from_state` needs, as named arrays."""
        chains, sums = self.chains, self.record.sums
        saved: dict[str, Any] = {**chains.state._asdict(), **chains.tuning._asdict()}
        saved |= {name: getattr(chains, name) for name in _CHAIN_FIELDS}
        saved |= {"rounds": self.round_count, "settled": self.is_tuned, "batch_size": sums.size}
        saved |= {f"draws_{name}": array for name, array in self.record.join_chunks().items()}
        saved |= {f"sums_{k}": np.stack([b[k] for b in sums.batches]) for k in sums.batches[0]}
        return {name: np.asarray(value) for name, value in saved.items()}

    @classmethod
    def from_state(
        cls, target: Target, state: Mapping[str, np.ndarray], pointwise: ThinnedDraws | None = None
    ) -> "Sampling":
        """Return the run that gave ``state``, and ``pointwise`` from `get_pointwise_draws`."""

        def select_arrays(prefix: str) -> dict[str, np.ndarray]:
            return {k.removeprefix(prefix): v for k, v in state.items() if k.startswith(prefix)}

        chains = Chains(
            target,
            str(state["method"]),
            State(*(state[name] for name in State._fields)),
            state["step_size"],
            Tuning(state["scales"], int(state["slice_every"]), int(state["max_steps"])),
            tuple(state["seed"].tolist()),
            int(state["transitions"]),
            int(state["gradients"]),
        )
        draws, sums = select_arrays("draws_"), select_arrays("sums_")
        batches = tuple(dict(zip(sums, b, strict=True)) for b in zip(*sums.values(), strict=True))
        batch_sums = BatchSums(int(state["batch_size"]), draws["f"].shape[1], batches)
        record = DrawRecord(batch_sums, (draws,), () if pointwise is None else (pointwise,))
        superchain_count = next(iter(sums.values())).shape[1]
        return cls(chains, superchain_count, int(state["rounds"]), bool(state["settled"]), record)
