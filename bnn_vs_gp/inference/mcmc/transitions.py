"""The one compiled program behind warm-up, sampling and annealing: a chunk of transitions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from bnn_vs_gp.inference.mcmc import elliptical_slice, hmc
from bnn_vs_gp.inference.mcmc.chain_map import CHAIN_AXIS
from bnn_vs_gp.inference.mcmc.target import Target, Values

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, UInt32

TARGET_ACCEPTANCE = 0.87
# A little under pi / 2, as a margin for varying the step.
QUARTER_TURN = 1.4


class Plan(NamedTuple):
    """What each of some transitions does: a trajectory, and then perhaps a slice step.

    Attributes:
        beta: The inverse temperature, which is the likelihood's power.
        step_factor: A factor on the step size. At 0, there is no trajectory.
        has_slice_step: Whether there is a slice step.
    """

    beta: Float[np.ndarray, " transition"]
    step_factor: Float[np.ndarray, " transition"]
    has_slice_step: Bool[np.ndarray, " transition"]


class Trace(NamedTuple):
    """The record of each transition, (chain, transition)."""

    log_likelihood: Float[np.ndarray, "chain transition"]
    previous_log_likelihood: Float[np.ndarray, "chain transition"]
    acceptance_rate: Float[np.ndarray, "chain transition"]
    diverging: Float[np.ndarray, "chain transition"]
    step_size: Float[np.ndarray, "chain transition"]
    gradients: Float[np.ndarray, "chain transition"]
    hmc_jump: Float[np.ndarray, "chain transition"]
    slice_jump: Float[np.ndarray, "chain transition"]
    slice_cost: Float[np.ndarray, "chain transition"]


class Program(NamedTuple):
    """What `advance_chain` is compiled for, besides the shapes of its arguments.

    Attributes:
        method: One of `options.SAMPLERS`.
        chunk_size: The most transitions in a call.
        is_batched: Whether the chains run in one program, where they share their step size.
    """

    method: str
    chunk_size: int
    is_batched: bool


class Controls(NamedTuple):
    """What all chains share through a plan. It is transferred to the devices once.

    Attributes:
        plan: A `Plan` as one array, (3, transition).
        scales: Each coordinate's step, as a share of the step size.
        first_transition: The number of transitions that the chains made before the plan.
        max_steps: The most steps in a trajectory.
        adaptation_rate: How fast the step size moves towards the target acceptance rate.
    """

    plan: Float[Values, "3 transition"]
    scales: Float[Values, " coordinate"]
    first_transition: ArrayLike
    max_steps: ArrayLike
    adaptation_rate: ArrayLike


class Cursor(NamedTuple):
    """A chain's step size, its raw random key, and its index in the plan."""

    step_size: Float[Values, " *chain"]
    key: UInt32[Values, "*chain 2"]
    plan_index: Float[Values, " *chain"]


def advance_chain(
    program: Program, shared: tuple[Target, Controls, Array], chain: tuple[hmc.State, Cursor]
) -> tuple[hmc.State, Cursor, Array, Array, Array, Array]:
    """Make the plan's next transitions; ``shared`` ends with their number.

    Returns:
        The state, the cursor, the summed `hmc.Info.stiffness`, each transition's `Trace` and
        position, and a raw key that no transition uses.
    """
    (target, controls, transition_count), (state, cursor) = shared, chain
    chain_key = jax.random.wrap_key_data(jnp.asarray(cursor.key), impl="threefry2x32")

    def average_batch(value: ArrayLike) -> Array:
        # A value that the batch shares keeps loops and branches out of masked execution.
        return jax.lax.pmean(value, CHAIN_AXIS) if program.is_batched else jnp.asarray(value)

    start = jnp.round(average_batch(cursor.plan_index)).astype(int)

    def take_transition(index: Array, carry: Any) -> Any:
        before, step_size, stiffness, records, positions = carry
        key = jax.random.fold_in(chain_key, controls.first_transition + start + index)
        beta, step_factor, has_slice_step = controls.plan[:, start + index]
        moved, info, step_count = before, hmc.Info(1.0, False, 0.0), jnp.zeros((), int)
        if program.method != "slice":
            noise = jax.random.normal(key, (target.size + 1,), jnp.float32).astype(float)
            trajectory = _choose_trajectory(program.method, step_size * step_factor, controls)
            # Varying the step breaks resonances, and lets a chain leave a narrow region.
            trajectory = trajectory._replace(
                step_size=trajectory.step_size * jnp.exp(0.2 * jnp.tanh(noise[0]))
            )
            is_split = program.method == "hmc"
            moved, info = hmc.run_transition(target, before, noise[1:], trajectory, beta, is_split)
            step_count = trajectory.steps
        after, evaluation_count = jax.lax.cond(
            has_slice_step > 0,
            lambda: elliptical_slice.run_transition(
                target, moved, jax.random.fold_in(key, 1), beta
            ),
            lambda: (moved, jnp.zeros((), int)),
        )
        # The fields of `Trace`, in its order.
        record = (
            after.log_likelihood,
            before.log_likelihood,
            info.acceptance_rate,
            info.diverging,
            step_size,
            step_count,
            jnp.mean((moved.position - before.position) ** 2),
            jnp.mean((after.position - moved.position) ** 2),
            evaluation_count,
        )
        excess = average_batch(info.acceptance_rate) - TARGET_ACCEPTANCE
        return (
            after,
            jnp.clip(step_size * jnp.exp(controls.adaptation_rate * excess), 1e-8, QUARTER_TURN),
            stiffness + info.stiffness,
            records.at[index].set(jnp.array(record, float)),
            positions.at[index].set(after.position),
        )

    carry = (
        state._replace(log_likelihood=target.compute_log_likelihood(state.position)),
        average_batch(cursor.step_size),
        jnp.zeros(target.size),
        jnp.zeros((program.chunk_size, len(Trace._fields))),
        jnp.zeros((program.chunk_size, target.size)),
    )
    state, step_size, stiffness, records, positions = jax.lax.fori_loop(
        0, transition_count, take_transition, carry
    )
    # Transitions count up from 0, so they never reach the keys that count down from the top.
    extra_key = jax.random.fold_in(chain_key, 2**32 - 1 - controls.first_transition - start)
    cursor = Cursor(step_size, cursor.key, cursor.plan_index + transition_count)
    return state, cursor, stiffness, records, positions, jax.random.key_data(extra_key)


def _choose_trajectory(method: str, step_size: Array, controls: Controls) -> hmc.Trajectory:
    """Return the trajectory that suits a step size.

    The slowest motion is the prior's, whose period is 2 pi in these coordinates, so the length
    needs no search. Eight steps repay the cost of a draw, and a quarter turn is independent.
    """
    length = jnp.clip(8 * step_size, 0.45, QUARTER_TURN) if method == "hmc" else QUARTER_TURN
    steps = jnp.clip(jnp.round(length / step_size), 1, controls.max_steps).astype(int)
    steps *= step_size > 0
    # The momentum lasts about two units of time, and less where one trajectory goes far.
    time = steps * step_size
    persistence = jnp.exp(-0.4 * time - time**2 / 8) if method == "hmc" else 0.0
    return hmc.Trajectory(step_size, controls.scales, steps, persistence)
