"""Warm-up: rounds that bring chains from the prior to the posterior, and tune them on the way."""

import numpy as np

from bnn_vs_gp.inference.mcmc.chains import MAX_STEPS, Chains, Chunk, ChunkCallback
from bnn_vs_gp.inference.mcmc.diagnostics import compute_rhat
from bnn_vs_gp.inference.mcmc.transitions import Trace

SHORT_ROUND_COUNT = 3
STATIONARY_RHAT = 1.15
MAX_SLICE_EVERY = 96
# With this few, posteriors have separate modes, and the rare slice step that jumps between them
# matters more than its average move shows.
FEW_COORDINATES = 150
# A coordinate's stable step falls as stiffness ** -0.5, but slowing it that much costs more
# than the longer step of the others gains.
SCALE_POWER = -0.4


def get_round_length(index: int) -> int:
    """The transitions in a round. After the short ones, each is as long as all before it."""
    return 24 if index < SHORT_ROUND_COUNT else 48 * 2 ** (index - SHORT_ROUND_COUNT)


def run_round(chains: Chains, index: int, on_chunk: ChunkCallback) -> bool:
    """Run round ``index`` and retune. Returns whether the chains are stationary."""
    length, is_short = get_round_length(index), index < SHORT_ROUND_COUNT
    beta = np.ones(length)
    if index == 0:
        # Annealing in keeps the first, large gradients from moving a chain into the tails.
        beta = np.geomspace(1e-3, 1, length)
        chains.step_size = np.full_like(chains.step_size, 0.7)
    is_split = chains.method == "hmc"
    chains.tuning = chains.tuning._replace(
        max_steps=min(8 * 2**index, MAX_STEPS) if is_split and is_short else MAX_STEPS,
        slice_every=12 if is_split and is_short else chains.tuning.slice_every,
    )
    adaptation_rate = 1.0 if index == 0 else 16 / length if is_short else 8 / length
    chunk = chains.run_plan(chains.make_plan(beta), adaptation_rate, on_chunk)
    trace = chunk.trace
    if index:
        mean_step_size = np.exp(np.log(trace.step_size[:, length // 2 :]).mean())
        chains.step_size = np.full_like(chains.step_size, mean_step_size)
    is_stationary = not is_short and _is_stationary(trace)
    if is_split and index:
        chains.tuning = chains.tuning._replace(
            slice_every=_choose_slice_interval(trace, chains.target.size)
        )
        # The last round's step size belongs to its scales, so those stay.
        if index == 1 or not (is_short or is_stationary):
            _rescale_steps(chains, chunk)
    return is_stationary


def _is_stationary(trace: Trace) -> bool:
    return not np.ptp(trace.log_likelihood) or compute_rhat(trace.log_likelihood) < STATIONARY_RHAT


def _rescale_steps(chains: Chains, chunk: Chunk) -> None:
    """Shorten the steps of stiff blocks. The mean squared gradient is the mean curvature."""
    blocks = chains.target.label_blocks()
    totals = np.bincount(blocks, np.median(np.asarray(chunk.stiffness), axis=0))
    stiffness = totals[blocks] / np.bincount(blocks)[blocks]
    if stiffness.min() > 0:
        scales = (stiffness / stiffness.min()) ** SCALE_POWER
        step_factor = np.sqrt(stiffness @ chains.tuning.scales**2 / (stiffness @ scales**2))
        chains.step_size = chains.step_size * step_factor
        chains.tuning = chains.tuning._replace(scales=scales)


def _choose_slice_interval(trace: Trace, size: int) -> int:
    """Give slice steps a share of the work that follows how far they move a chain for it."""
    if size <= FEW_COORDINATES:
        return 1
    if not trace.slice_jump.any():
        return MAX_SLICE_EVERY
    # In gradients, a likelihood costs about a half, and a slice step's random numbers about two.
    slice_speed = trace.slice_jump.sum() / np.sum(trace.slice_cost / 2 + 2 * (trace.slice_cost > 0))
    hmc_speed = trace.hmc_jump.sum() / np.sum(trace.gradients + 1)
    return int(np.clip(np.ceil((2 * hmc_speed / slice_speed) ** 2), 1, MAX_SLICE_EVERY))
