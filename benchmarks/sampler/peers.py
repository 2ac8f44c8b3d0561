"""The peers: NumPyro's NUTS, and BlackJAX's MCLMC and tempered SMC.

Each gets what the package has: a thread for each chain on all cores, serial BLAS, single precision
where the likelihood allows it, and no charge for compilation. NUTS with the readout integrated out
also gets the package's hand-derived gradient.
"""

import time
from functools import partial
from typing import NamedTuple

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc import resampling
from numpyro.infer import NUTS
from problems import Problem

from bnn_vs_gp.backend.threads import SINGLE_CORE_OPTIONS, count_cores, map_in_threads
from bnn_vs_gp.models.likelihoods import readout

CHAINS = 4


class Draws(NamedTuple):
    f: np.ndarray
    log_likelihood: np.ndarray
    seconds: float


class Model:
    """The network as one would write it by hand, over a flat standard normal vector."""

    def __init__(self, problem: Problem, collapsed: bool) -> None:
        self.net, self.collapsed, self.noise = problem.net, collapsed, float(problem.noise_var[0])
        # The integrated likelihood needs double precision when the noise is very low.
        self.dtype = np.float64 if collapsed and problem.stiffness > 1e6 else np.float32
        data = problem.data
        self.x, self.y, self.test = (
            a.astype(self.dtype) for a in (data.x_train, data.y_train, data.x_test)
        )
        sizes = (self.x.shape[1], *self.net.widths, *([] if collapsed else [1]))
        self.shapes = list(zip(sizes[1:], sizes, strict=False))
        self.size = sum(units * (fan_in + 1) for units, fan_in in self.shapes)

    def apply_network(self, z, x):
        """The outputs or, if collapsed, the readout's features."""
        (weight_var, bias_var, first), h, start = self.net.variances, x.T, 0
        for index, (units, fan_in) in enumerate(self.shapes):
            middle, end = start + units * fan_in, start + units * (fan_in + 1)
            w, b, start = z[start:middle], z[middle:end], end
            sd = ((weight_var if index else first) / fan_in) ** 0.5
            h = sd * (w.reshape(units, fan_in) @ h) + bias_var**0.5 * b[:, None]
            h = jax.nn.relu(h) if index < self.net.depth else h
        if not self.collapsed:
            return h.T
        bias = jnp.full((1, len(x)), bias_var**0.5, h.dtype)
        return jnp.vstack([h * (weight_var / len(h)) ** 0.5, bias])

    def log_likelihood(self, z):
        out = self.apply_network(z, self.x)
        if self.collapsed:
            return readout.compute_log_likelihood(out, self.y, self.dtype(self.noise))
        return jax.scipy.stats.norm.logpdf(self.y, out, self.noise**0.5).sum()

    def log_density(self, z):
        return self.log_likelihood(z) - z @ z / 2

    def sample_outputs(self, z, key):
        out = self.apply_network(z, self.test)
        if self.collapsed:
            mean, var = readout.predict(
                self.apply_network(z, self.x), self.y, self.dtype(self.noise), out
            )
            out = mean + jnp.sqrt(var) * jax.random.normal(key, mean.shape, mean.dtype)
        return out[:, 0], self.log_likelihood(z)

    def compile_function(self, function, *arguments):
        with jax.enable_x64(self.dtype == np.float64):
            return (
                jax.jit(function, compiler_options=SINGLE_CORE_OPTIONS).lower(*arguments).compile()
            )


def _time_program(program, seed: int, count: int, *arguments):
    keys = list(jax.random.split(jax.random.key(seed), count))
    start = time.perf_counter()
    results = map_in_threads(lambda key: jax.tree.map(np.asarray, program(key, *arguments)), keys)
    seconds = time.perf_counter() - start
    return *(np.stack(part) for part in zip(*results, strict=True)), seconds


def build_nuts(problem: Problem, collapsed: bool, depth: int, adapt_mass: bool, iterations: int):
    """A function from a seed to `Draws`. A fifth of the iterations are warm-up."""
    model, warmup = Model(problem, collapsed), iterations // 5

    def run_chain(key):
        kernel = NUTS(
            potential_fn=lambda z: -model.log_density(z),
            step_size=0.1,
            max_tree_depth=depth,
            adapt_mass_matrix=adapt_mass,
        )
        start, run, observe = jax.random.split(key, 3)
        state = kernel.init(run, warmup, jax.random.normal(start, (model.size,), model.dtype))

        def take_step(state, key):
            state = kernel.sample(state, (), {})
            return state, model.sample_outputs(state.z, key)

        _, result = jax.lax.scan(take_step, state, jax.random.split(observe, iterations))
        return jax.tree.map(lambda a: a[warmup:], result)

    program = model.compile_function(run_chain, jax.random.key(0))
    return lambda seed: Draws(*_time_program(program, seed, CHAINS))


def build_mclmc(problem: Problem, gradients: int):
    """A function from a seed, a step and a momentum's lifetime to `Draws`.

    The last two are in units of the root of the dimension. A fifth of the steps are warm-up.
    """
    model, draws = Model(problem, collapsed=False), min(1000, gradients // 2)

    def run_chain(key, step, lifetime):
        root = model.size**0.5
        sampler = blackjax.mclmc(model.log_density, L=lifetime * root, step_size=step * root)
        start, momentum, run = jax.random.split(key, 3)
        state = sampler.init(jax.random.normal(start, (model.size,), model.dtype), momentum)

        def sample_draw(state, key):
            keys = jax.random.split(key, gradients // 2 // draws)
            state, _ = jax.lax.scan(lambda s, k: (sampler.step(k, s)[0], None), state, keys)
            return state, model.sample_outputs(state.position, key)

        _, result = jax.lax.scan(sample_draw, state, jax.random.split(run, draws))
        return jax.tree.map(lambda a: a[draws // 5 :], result)

    program = model.compile_function(run_chain, jax.random.key(0), np.float32(1), np.float32(1))
    return lambda seed, *tuning: Draws(
        *_time_program(program, seed, CHAINS, *map(np.float32, tuning))
    )


def build_smc(problem: Problem, particles: int):
    """A function from a seed to a log evidence and its seconds, from a population on each core.

    Each stage's HMC move takes 16 steps, whose size follows the last stage's acceptance.
    """
    model = Model(problem, collapsed=False)
    kernel = blackjax.adaptive_tempered_smc.build_kernel(
        lambda z: -z @ z / 2,
        model.log_likelihood,
        partial(
            blackjax.hmc.build_kernel(),
            inverse_mass_matrix=jnp.ones(model.size, model.dtype),
            num_integration_steps=16,
        ),
        blackjax.hmc.init,
        resampling.systematic,
        target_ess=0.9,
    )

    def run_population(key):
        def run_stage(carry):
            key, state, step, total = carry
            key, now = jax.random.split(key)
            state, info = kernel(now, state, 1, {"step_size": step[None]})
            step *= jnp.exp(0.5 * (info.update_info.acceptance_rate.mean() - 0.7))
            return key, state, step, total + info.log_likelihood_increment

        start, run = jax.random.split(key)
        state = blackjax.adaptive_tempered_smc.init(
            jax.random.normal(start, (particles, model.size), model.dtype)
        )
        carry = run, state, jnp.float32(0.1), jnp.float32(0)
        return jax.lax.while_loop(lambda c: c[1].tempering_param < 1, run_stage, carry)[3:]

    program = model.compile_function(run_population, jax.random.key(0))

    def estimate_evidence(seed: int) -> tuple[float, float]:
        totals, seconds = _time_program(program, seed, count_cores())
        return np.logaddexp.reduce(totals) - np.log(len(totals)), seconds

    return estimate_evidence
