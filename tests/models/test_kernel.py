from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bnn_vs_gp as bg
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.models.activations import ACTIVATIONS
from bnn_vs_gp.models.kernels.gram import Gram
from bnn_vs_gp.models.kernels.kernel import describe_collapse

NET = bg.Network()


def mark_slow(*names):
    return [pytest.param(name, marks=pytest.mark.slow) for name in names]


def draw_normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def compute_textbook_relu(net, x1, x2):
    w, b, first = net.variances
    cov = b + first * x1 @ x2.T / x1.shape[1]
    var1, var2 = (b + first * (x**2).mean(1) for x in (x1, x2))
    for _ in range(net.depth):
        size = np.outer(np.sqrt(var1), np.sqrt(var2))
        angle = np.arccos((cov / size).clip(-1, 1))
        cov = b + w * size * (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / (2 * np.pi)
        var1, var2 = b + w * var1 / 2, b + w * var2 / 2
    return cov


@pytest.mark.filterwarnings("ignore:This prior has collapsed")
@pytest.mark.parametrize("name", ACTIVATIONS)
@given(
    x=arrays(float, (7, 2), elements=st.integers(-300, 300).map(lambda n: n / 100)),
    order=st.permutations(range(7)),
    depth=st.integers(1, 3),
    weight_var=st.floats(0.1, 4),
    bias_var=st.sampled_from([0, 0.01, 2]),
)
def test_symmetric_semidefinite_and_equivariant(name, x, order, depth, weight_var, bias_var):
    net = bg.Network(activation=name, depth=depth, weight_var=weight_var, bias_var=bias_var)
    matrix = bg.kernel(net, x)
    sd = np.sqrt(matrix.diagonal()).clip(1e-100)
    scale = np.outer(sd, sd)
    assert (matrix == matrix.T).all()
    assert np.linalg.eigvalsh(matrix / scale)[0] > -1e-11
    permuted = bg.kernel(net, x, x[order])
    assert (abs(permuted - matrix[:, order]) <= 1e-11 * scale[:, order]).all()


@pytest.mark.parametrize("inputs", [2, 30])
def test_tiles_make_up_the_whole_matrix(inputs):
    net, x = bg.Network(input_weight_var=0.8), draw_normal(700, inputs)
    expected, gram = compute_textbook_relu(net, x, x), Gram(net, x)
    matrix = bg.kernel(net, x)
    assert (matrix == matrix.T).all()
    np.testing.assert_allclose(matrix, expected, rtol=1e-13)
    np.testing.assert_allclose(bg.kernel(net, x[:300], x[140:]), expected[:300, 140:], rtol=1e-13)
    first, _, last = gram.rows.split_into_strips(345)
    np.testing.assert_allclose(gram.compute_block(first, last), matrix[:345, 690:])
    np.testing.assert_allclose(gram.diagonal, expected.diagonal(), rtol=1e-13)


def test_new_rows_depths_and_variances_compile_nothing(caplog):
    bg.kernel(NET, draw_normal(700, 30))
    with jax.log_compiles():
        bg.kernel(bg.Network(depth=7, weight_var=2.0, width=9), draw_normal(333, 30))
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize(("name", "tabulated"), [("relu", True), ("erf", True), ("step", False)])
def test_the_table_for_one_norm_agrees_with_the_recursion(name, tabulated):
    net, x = bg.Network(depth=20, activation=name, weight_var=1.9), draw_normal(1024, 2)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    x[1:3] = x[0], -x[0]
    gram = Gram(net, x)
    strip = gram.rows.split_into_strips(200)[0]
    assert (gram.table is not None) == tabulated
    np.testing.assert_allclose(
        gram.compute_block(strip, strip), Gram(net, x[:200]).compute_matrix(), rtol=1e-11
    )
    x[5] *= 1 + 1e-9
    assert Gram(net, x).table is None


@pytest.mark.parametrize("name", ["relu", "step", *mark_slow("relu2", "gelu", "tanh", "elu")])
@use_float64
def test_gradients_at_correlations_of_one(name):
    x, weights = np.array([0.7, 0.7, -0.7]), draw_normal(3, 3)

    def build_network(variances):
        w, first = variances
        return bg.Network(activation=name, weight_var=w, input_weight_var=first, bias_var=0)

    variances_at, step = np.array([1.6, 0.8]), 1e-5
    gradient = jax.jit(jax.grad(lambda v: (weights * bg.nngp_kernel(build_network(v), x)).sum()))(
        variances_at
    )
    differences = [
        (
            weights
            * (
                bg.kernel(build_network(variances_at + d), x)
                - bg.kernel(build_network(variances_at - d), x)
            )
        ).sum()
        / (2 * step)
        for d in step * np.eye(2)
    ]
    np.testing.assert_allclose(gradient, differences, rtol=1e-6, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize("name", ["relu", "sin", *mark_slow("silu", "elu")])
@use_float64
def test_gradients_in_the_inputs_and_the_bias(name):
    x, direction, weights = draw_normal(3, 4, 4)
    x[3] = x[0]

    def sum_kernel(kernel, t):
        net = bg.Network(activation=name, depth=2, bias_var=0.2 + t)
        return (weights * kernel(net, x + t * direction[[0, 1, 2, 0]])).sum()

    difference = (sum_kernel(bg.kernel, 1e-5) - sum_kernel(bg.kernel, -1e-5)) / 2e-5
    gradient = jax.jit(jax.grad(lambda t: sum_kernel(bg.nngp_kernel, t)))(0.0)
    assert gradient == pytest.approx(difference, rel=1e-6)


def test_works_in_single_precision_under_vmap():
    x, biases = [[0, 0], [1, 2], [1, 2], [-3, 1]], [0.0, 0.5]

    @jax.jit
    @jax.vmap
    def compute_both(bias_var):
        net = replace(NET, bias_var=bias_var)
        return bg.nngp_kernel(net, x), bg.nngp_diagonal(net, x)

    with jax.numpy_rank_promotion("raise"):
        matrices, diagonals = compute_both(jnp.array(biases))
    expected = np.array([bg.kernel(replace(NET, bias_var=b), x) for b in biases])
    assert matrices.dtype == diagonals.dtype == np.float32
    np.testing.assert_allclose(matrices, expected, rtol=2e-6)
    np.testing.assert_allclose(diagonals, expected.diagonal(0, 1, 2), rtol=2e-6)


@pytest.mark.parametrize("name", ["relu", "tanh"])
def test_tangent_kernel_is_that_of_wide_networks(name):
    net, x, width = bg.Network(depth=2, activation=name), draw_normal(3, 2), 400

    def compute_output(parameters):
        activity = x
        for weights, bias in parameters:
            scaled = activity @ weights * np.sqrt(net.weight_var / len(weights))
            activity = net.phi.function(last := scaled + np.sqrt(net.bias_var) * bias)
        return last[:, 0]

    @jax.jit
    def compute_empirical_ntk(parameters):
        parts = jax.tree.leaves(jax.jacrev(compute_output)(parameters))
        return sum(part.reshape(3, -1) @ part.reshape(3, -1).T for part in parts)

    rng, shapes = np.random.default_rng(0), [(2, width), (width, width), (width, 1)]
    draws = np.array(
        [
            compute_empirical_ntk([(rng.normal(size=s), rng.normal(size=s[1])) for s in shapes])
            for _ in range(60)
        ]
    )
    error = draws.std(0, ddof=1) / np.sqrt(len(draws))
    assert (abs(draws.mean(0) - bg.tangent_kernel(net, x)) < 4 * error).all()


def test_a_deep_growing_prior_is_finite_or_refused():
    net, x = bg.Network(depth=160, weight_var=20), draw_normal(5, 3)
    np.testing.assert_allclose(bg.kernel(net, x), compute_textbook_relu(net, x, x), rtol=1e-12)
    for overflowing in (replace(net, depth=400), replace(net, activation="relu3")):
        for compute in (bg.kernel, lambda net, x: Gram(net, x).diagonal):
            with pytest.raises(bg.InputError, match=r"overflows at depth \d+ with weight_var 20"):
                compute(overflowing, x)


@pytest.mark.parametrize("bias_var", [0.1, 0])
def test_a_collapsed_prior_gives_a_warning(bias_var):
    net = bg.Network(activation="erf", depth=50, weight_var=0.5, bias_var=bias_var)
    x = draw_normal(6, 2)
    with pytest.warns(UserWarning, match="collapsed to a constant"):
        matrix = bg.kernel(net, x)
    assert (matrix.diagonal() > 0).all()
    assert "weight_var 0.5" in describe_collapse(net, x)
    assert describe_collapse(replace(net, depth=3), x) is None
    assert describe_collapse(net, x[[0, 0]]) is None


@pytest.mark.parametrize("name", ["erf", "step", "sin"])
def test_a_chaotic_prior_keeps_repeated_rows_together(name):
    net, x = bg.Network(activation=name, depth=200, weight_var=30), draw_normal(9, 50)
    cross = bg.kernel(net, x, x[::-1])[:, ::-1]
    np.testing.assert_allclose(cross.diagonal(), Gram(net, x).diagonal, rtol=1e-13)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.0, np.inf],), "x1 holds inf in row 1"),
        ((np.ones((2, 2)), np.full((2, 2), np.nan)), "x2 holds nan"),
        ((np.ones((2, 2)), np.ones((2, 3))), "2 columns, but x2 has 3"),
        ((np.ones((2, 2, 2)),), "shape"),
        ((np.ones(2_000_000),), "32,000.0 GB"),
    ],
)
def test_bad_inputs_are_refused(arguments, message):
    with pytest.raises(bg.InputError, match=message):
        bg.kernel(NET, *arguments)


def test_the_step_has_no_tangent_kernel():
    with pytest.raises(bg.InputError, match="no gradient"):
        bg.tangent_kernel(bg.Network(activation="step"), [1.0])
