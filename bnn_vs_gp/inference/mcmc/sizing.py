"""How many chains and transitions run at a time: all that the backend decides for the sampler.

Work is counted as coordinates times training rows, to which a gradient's cost is proportional.
Counts, unlike timings, keep a seeded run reproducible.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from bnn_vs_gp.backend.devices import get_device_memory_limit, get_devices, is_batched

if TYPE_CHECKING:
    from bnn_vs_gp.inference.mcmc.target import Target

CPU_CHAIN_COUNT = 4
CPU_ANNEALING_RUN_COUNT = 8
SUPERCHAIN_COUNT = 16
MAX_BATCH_COUNT = 256
MAX_CHUNK_SIZE = 48
MIN_ACCELERATOR_WORK = 4e6
"""Under this work for one gradient, the CPU ends before an accelerator's longer compilation."""
SATURATING_WORK = 4e8
"""Up to this work in all, a batch of gradients takes an accelerator little longer than one."""
# The work between two checks for Ctrl-C, the deadline and checkpoints: about a second.
CPU_CHUNK_WORK, ACCELERATOR_CHUNK_WORK = 2e10, 1e12


def count_default_chains(work: int, bytes_per_chain: int) -> int:
    """Return the number of chains to sample with, where the user gives none."""
    if not is_batched():
        return CPU_CHAIN_COUNT
    max_feasible_count = len(get_devices()) * get_device_memory_limit() / (4 * bytes_per_chain)
    if max_feasible_count < SUPERCHAIN_COUNT:
        return CPU_CHAIN_COUNT
    return _round_batch_count(min(8 * _get_saturating_count(work), max_feasible_count))


def count_superchains(chain_count: int) -> int:
    """Return how many groups of chains start from one point each, for nested R-hat."""
    is_nested = is_batched() and chain_count % SUPERCHAIN_COUNT == 0
    return SUPERCHAIN_COUNT if is_nested else chain_count


def count_warm_up_chains(work: int, chain_count: int) -> int:
    """Return how many chains warm up. Warm-up is sequential, so more would only add to its time."""
    if count_superchains(chain_count) == chain_count:
        return chain_count
    return math.gcd(_round_batch_count(_get_saturating_count(work)), chain_count)


def count_annealing_runs(work: int, chain_count: int) -> int:
    """Return the annealing runs in each direction of a round. They share warm-up's program."""
    warm_up_count = count_warm_up_chains(work, chain_count) if is_batched() else 0
    # Schedules are balanced on pairs of runs.
    return max(warm_up_count // 2 * 2, CPU_ANNEALING_RUN_COUNT)


def choose_chunk_size(target: Target, chain_count: int) -> int:
    """Return the most transitions in a compiled call, whose positions must all fit in memory."""
    value_count = get_device_memory_limit() // (256 * chain_count) if is_batched() else 2**21
    limit = max(value_count // target.size, 1)
    return next(size for size in (MAX_CHUNK_SIZE, 24, 12, 6, 3, 1) if size <= limit)


def limit_transition_count(target: Target, chain_count: int, step_count: float) -> int:
    """Return the most transitions of ``step_count`` steps that make one short step of a run."""
    budget = ACCELERATOR_CHUNK_WORK if _has_accelerator() else CPU_CHUNK_WORK
    max_feasible_count = int(budget / (chain_count * target.work * max(step_count, 8)))
    return min(max(max_feasible_count, 1), choose_chunk_size(target, chain_count))


def _has_accelerator() -> bool:
    return get_devices()[0].platform != "cpu"


def _get_saturating_count(work: int) -> float:
    # Forced host devices have no idle units to fill.
    return len(get_devices()) * SATURATING_WORK / work if _has_accelerator() else 4


def _round_batch_count(count: float) -> int:
    """Round down to a power of two, so that problems of similar size share their programs."""
    return 2 ** int(math.log2(min(max(count, SUPERCHAIN_COUNT), MAX_BATCH_COUNT)))
