"""A user's function gets a kernel within 1e-6 of the diagonal, or a refusal."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

import bnn_vs_gp as bg
from bnn_vs_gp.backend.threads import map_in_threads
from bnn_vs_gp.models.expectations.quadrature import find_breakpoints

slow = pytest.mark.slow


def make_inputs(input_count, scale):
    x = np.random.default_rng(0).normal(size=(12, input_count)) * scale
    return np.vstack([x, x[0], x[1] * (1 + 1e-4), -x[2], 0 * x[0]])


def compute_relative_error(matrix, expected):
    sd = np.sqrt(expected.diagonal()).clip(1e-100)
    return abs((matrix - expected) / np.outer(sd, sd)).max()


@pytest.mark.parametrize(
    ("kernel", "function", "name", "x", "settings"),
    [
        (bg.kernel, jax.nn.relu, "relu", make_inputs(1, 1), {}),
        (bg.kernel, jax.nn.relu, "relu", make_inputs(2, 1e4), {"bias_var": 0}),
        pytest.param(bg.kernel, jax.nn.relu, "relu", make_inputs(5, 1), {"depth": 10}, marks=slow),
        pytest.param(bg.kernel, jnp.tanh, "tanh", make_inputs(1, 3), {}, marks=slow),
        pytest.param(bg.kernel, jnp.tanh, "tanh", make_inputs(9, 1e3)[:13], {}, marks=slow),
        pytest.param(
            bg.kernel,
            jnp.tanh,
            "tanh",
            make_inputs(3, 1),
            {"depth": 15, "weight_var": 9},
            marks=slow,
        ),
        pytest.param(bg.kernel, jnp.sign, "sign", make_inputs(9, 1)[:13], {}, marks=slow),
        pytest.param(bg.kernel, jnp.sin, "sin", make_inputs(2, 3), {}, marks=slow),
        pytest.param(bg.tangent_kernel, jax.nn.silu, "silu", make_inputs(2, 2), {}, marks=slow),
        pytest.param(
            bg.tangent_kernel, jax.nn.relu, "relu", make_inputs(9, 1)[:13], {}, marks=slow
        ),
    ],
)
def test_agrees_with_the_named_activation(kernel, function, name, x, settings):
    numerical, named = (kernel(bg.Network(activation=a, **settings), x) for a in (function, name))
    assert compute_relative_error(numerical, named) < 1e-6


@pytest.mark.integration
def test_kinks_away_from_zero():
    def compute_relu_mean(mean, sd):
        return mean * stats.norm.cdf(mean / sd) + sd * stats.norm.pdf(mean / sd)

    def integrate_product(sd1, sd2, angle):
        def compute_integrand(z):
            mean, sd = sd2 * np.cos(angle) * z, sd2 * np.sin(angle)
            clipped = compute_relu_mean(mean + 1, sd) - compute_relu_mean(mean - 1, sd) - 1
            return np.clip(sd1 * z, -1, 1) * clipped * stats.norm.pdf(z)

        # The integrand has u's kinks, and turns sharply on either side of v's.
        breakpoints = (1 + sd2 * np.sin(angle) * np.array([-8, 0, 8])) / (sd2 * np.cos(angle))
        points = np.outer([-1, 1], [1 / sd1, *breakpoints]).ravel()
        return integrate.quad(compute_integrand, -10, 10, points=points, epsabs=1e-11)[0]

    net = bg.Network(
        depth=1, activation=jax.nn.hard_tanh, weight_var=1, input_weight_var=2, bias_var=0
    )
    for sd1, sd2, angle in [(1, 1, 0.003), (0.4, 3, 1.0), (20, 9, 0.1), (1.5, 1.4, 3.1)]:
        matrix = bg.kernel(net, [[sd1, 0], [sd2 * np.cos(angle), sd2 * np.sin(angle)]])
        size = np.sqrt(matrix.diagonal().prod())
        assert abs(matrix[0, 1] - integrate_product(sd1, sd2, angle)) < 1e-6 * size

    # At this variance the function is nearly a jump, and the two inputs are nearly equal.
    with pytest.raises(bg.InputError, match="cannot be computed to within 1e-06"):
        bg.kernel(net, [[1e3, 0], [1e3, 1]])


def test_kinks_and_jumps_are_found_even_while_a_worker_traces():
    find_while_tracing = jax.jit(lambda: find_breakpoints(lambda x: jax.nn.relu6(x) + (x > -np.pi)))
    breakpoints = np.asarray(map_in_threads(lambda _: find_while_tracing(), range(2))[0])
    assert set(breakpoints[1:-1].round(8)) == {round(-np.pi, 8), 0, 6}


@slow
@pytest.mark.parametrize("function", [jnp.exp, jnp.cos])
def test_variances_past_the_quadrature_are_refused(function):
    with pytest.raises(bg.InputError, match="too large to integrate over"):
        bg.kernel(bg.Network(depth=1, activation=function), [1.0, 100.0])


def test_no_product_of_a_series_or_its_gradient_can_become_tf32():
    def sum_kernel(x):
        return bg.nngp_kernel(bg.Network(activation="elu"), x).sum()

    program = jax.jit(jax.grad(sum_kernel)).lower(make_inputs(2, 1)).as_text()
    products = [line for line in program.splitlines() if "dot_general" in line]
    assert len(products) > 2
    assert all("precision = [HIGHEST, HIGHEST]" in line for line in products)


@slow
def test_single_precision():
    net, x = bg.Network(activation="elu"), make_inputs(2, 1)
    with jax.numpy_rank_promotion("raise"):
        matrix = bg.nngp_kernel(net, x)
    assert matrix.dtype == np.float32
    assert compute_relative_error(np.asarray(matrix), bg.kernel(net, x)) < 1.2e-4
