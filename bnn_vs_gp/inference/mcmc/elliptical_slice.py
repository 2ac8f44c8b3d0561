"""Elliptical slice sampling (Murray et al. 2010): BlackJAX's kernel, which cannot hang here."""

import jax
import jax.numpy as jnp
from blackjax.mcmc.elliptical_slice import EllipSliceState, build_kernel
from jax import Array

from bnn_vs_gp.inference.mcmc.hmc import State
from bnn_vs_gp.inference.mcmc.target import Target


def run_transition(target: Target, state: State, key: Array, beta: Array) -> tuple[State, Array]:
    """One transition that keeps prior x likelihood ** beta, and its count of likelihoods."""
    # The likelihood is recovered by dividing by beta, and this much of it changes no decision.
    beta = jnp.maximum(beta, 1e-200)
    current = beta * state.log_likelihood

    def compute_tempered(z: Array) -> Array:
        # The bracket shrinks towards the current point, which must then be accepted.
        return jnp.where(
            jnp.all(z == state.position), current, beta * target.compute_log_likelihood(z)
        )

    def move_chain() -> tuple[State, Array]:
        kernel = build_kernel(jnp.ones(target.size), jnp.zeros(target.size))
        new, info = kernel(key, EllipSliceState(state.position, current), compute_tempered)
        moved = state._replace(position=new.position, log_likelihood=new.logdensity / beta)
        return moved, jnp.asarray(info.subiter, int)

    # No point is above a slice at -inf, or at a level that rounding cannot lower.
    return jax.lax.cond(jnp.abs(current) < 1e12, move_chain, lambda: (state, jnp.zeros((), int)))
