"""Hamiltonian Monte Carlo that solves the standard normal prior exactly.

The prior's flow is a rotation of position and momentum, so only the likelihood kicks (Shahbaba
et al. 2014). The momentum persists between short trajectories (Horowitz 1991), and the uniform of
the Metropolis test drifts instead of being redrawn, which clusters the rejections that would
reverse it (Neal 2020). BlackJAX's public kernels combine neither with another integrator.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from bnn_vs_gp.inference.mcmc.target import Target, Values

if TYPE_CHECKING:
    from jaxtyping import Bool, Float, Int

UNIFORM_INCREMENT = 0.1 * (5**0.5 - 1)
DIVERGENCE_THRESHOLD = 1000


class State(NamedTuple):
    """A chain, with the momentum and the Metropolis test's uniform on (-1, 1) that persist."""

    position: Float[Values, "*chain coordinate"]
    log_likelihood: Float[Values, " *chain"]
    momentum: Float[Values, "*chain coordinate"]
    uniform: Float[Values, " *chain"]


class Trajectory(NamedTuple):
    """One proposal's settings.

    Attributes:
        step_size: The step of the least stiff coordinates.
        scales: Each coordinate's step, as a share of ``step_size``.
        steps: The number of steps.
        persistence: The share of the momentum that is kept.
    """

    step_size: Float[Array, ""]
    scales: Float[Values, " coordinate"]
    steps: Int[Array, ""]
    persistence: Float[Array, ""] | float


class Info(NamedTuple):
    """A transition's statistics. ``stiffness`` is the squared gradient, or 0 after a rejection."""

    acceptance_rate: Float[Array, ""] | float
    diverging: Bool[Array, ""] | bool
    stiffness: Float[Array, " coordinate"] | float


def run_transition(
    target: Target, state: State, noise: Array, trajectory: Trajectory, beta: Array, is_split: bool
) -> tuple[State, Info]:
    """One transition that keeps prior x likelihood ** beta. ``noise`` refreshes the momentum.

    Without ``is_split``, the integrator is the ordinary leapfrog, in which the prior kicks too.
    """
    step = trajectory.step_size * trajectory.scales
    # An exact rotation by almost half a step, from the tangent of half its angle: a sine and a
    # cosine for each coordinate would cost more than a gradient.
    tangent = step / 4 * (1 + step**2 / 48)
    cos, sin = (1 - tangent**2) / (1 + tangent**2), 2 * tangent / (1 + tangent**2)

    def apply_drift(z: Array, p: Array) -> tuple[Array, Array]:
        return (cos * z + sin * p, cos * p - sin * z) if is_split else (z + step / 2 * p, p)

    def take_step(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        z, p = apply_drift(*carry[:2])
        force = beta * target.compute_force(z, trajectory.step_size)
        return *apply_drift(z, p + step * (force if is_split else force - z)), force

    def compute_energy(state: State) -> Array:
        tempered = jnp.where(beta > 0, beta * state.log_likelihood, 0)
        return (state.position @ state.position + state.momentum @ state.momentum) / 2 - tempered

    momentum = (
        trajectory.persistence * state.momentum + jnp.sqrt(1 - trajectory.persistence**2) * noise
    )
    uniform = (state.uniform + 1 + UNIFORM_INCREMENT) % 2 - 1
    carry = state.position, momentum, jnp.zeros_like(momentum)
    position, end_momentum, force = jax.lax.fori_loop(0, trajectory.steps, take_step, carry)
    rejected = State(state.position, state.log_likelihood, -momentum, uniform)
    proposal = State(position, target.compute_log_likelihood(position), end_momentum, uniform)

    log_ratio = compute_energy(rejected) - compute_energy(proposal)
    log_ratio = jnp.where(jnp.isnan(log_ratio), -jnp.inf, log_ratio)
    is_accepted = jnp.log(jnp.abs(uniform)) < log_ratio
    # Rescaling keeps uniform x density fixed. The clip keeps an infinite ratio from zeroing it.
    accepted = proposal._replace(uniform=uniform * jnp.exp(-jnp.clip(log_ratio, -700, 700)))
    return (
        jax.tree.map(lambda a, b: jnp.where(is_accepted, a, b), accepted, rejected),
        Info(
            acceptance_rate=jnp.exp(jnp.minimum(log_ratio, 0)),
            diverging=-log_ratio > DIVERGENCE_THRESHOLD,
            stiffness=jnp.where(is_accepted, (force - position) ** 2, 0),
        ),
    )
