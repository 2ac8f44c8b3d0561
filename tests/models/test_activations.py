"""Each activation's kernel map against adaptive quadrature, and against wide sampled networks."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, special

import bnn_vs_gp as bg
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.models.activations import ACTIVATIONS
from bnn_vs_gp.models.expectations import angles, logistic

NUMPY_ACTIVATIONS = {
    "relu": lambda x: x.clip(0),
    "relu2": lambda x: x.clip(0) ** 2,
    "relu3": lambda x: x.clip(0) ** 3,
    "step": lambda x: 1.0 * (x > 0),
    "sign": np.sign,
    "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "leaky_relu:0.3": lambda x: np.where(x > 0, x, 0.3 * x),
    "abs": np.abs,
    "erf": special.erf,
    "gelu": lambda x: x * special.ndtr(x),
    "sin": np.sin,
    "identity": lambda x: x,
    "tanh": np.tanh,
    "sigmoid": special.expit,
    "silu": lambda x: x * special.expit(x),
    "softplus": lambda x: np.logaddexp(0, x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x.clip(max=0))),
}
parametrize_activations = pytest.mark.parametrize(
    "name", sorted({*ACTIVATIONS, *NUMPY_ACTIVATIONS})
)


def integrate_product(function, sd1, sd2, angle):
    """Return E[f(u) f(v)] in polar coordinates, over sectors that end where u or v changes sign."""

    def compute_integrand(points):
        r, a = points.T
        product = function(sd1 * r * np.sin(a)) * function(sd2 * r * np.sin(a - angle))
        return product * r * np.exp(-r * r / 2) / (2 * np.pi)

    scale = min(abs(function(np.array(sd1)) * function(np.array(sd2))), 1)
    sector_edges = np.unique([0, angle, np.pi, np.pi + angle, 2 * np.pi])
    return sum(
        integrate.cubature(
            compute_integrand, [0, a], [10, b], rtol=1e-10, atol=1e-13 * scale
        ).estimate
        for a, b in itertools.pairwise(sector_edges)
    )


@parametrize_activations
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@use_float64
def test_function_keeps_its_dtype(name, dtype):
    x = np.linspace(-4, 4, 17, dtype=dtype)
    y = jax.jit(bg.Network(activation=name).phi.function)(x)
    assert y.dtype == dtype
    np.testing.assert_allclose(
        y, NUMPY_ACTIVATIONS[name](x.astype(float)), atol=20 * np.finfo(dtype).eps
    )


@parametrize_activations
@pytest.mark.filterwarnings("ignore:This prior has collapsed")
def test_kernel_agrees_with_adaptive_quadrature(name):
    net = bg.Network(depth=1, activation=name, weight_var=1, input_weight_var=2, bias_var=0)
    cases = [(1, 1, 1.0), (0.01, 3, 2.5), (1.5, 0.7, 0.01), (2, 1, np.pi), (0.5, 2, 0.0)]
    if name != "sin":  # It has too many periods for the reference.
        cases.append((30, 20, 0.05))
    for sd1, sd2, angle in cases:
        matrix = bg.kernel(net, [[sd1, 0], [sd2 * np.cos(angle), sd2 * np.sin(angle)]])
        cov, var1, var2 = (
            integrate_product(NUMPY_ACTIVATIONS[name], *pair)
            for pair in ((sd1, sd2, angle), (sd1, sd1, 0), (sd2, sd2, 0))
        )
        np.testing.assert_allclose(matrix.diagonal(), [var1, var2], rtol=1e-8)
        tolerance = 1e-8 if net.phi.kernel_map else 1e-6
        assert abs(matrix[0, 1] - cov) < tolerance * np.sqrt(var1 * var2)


@parametrize_activations
def test_kernel_is_the_covariance_of_wide_networks(name):
    """Each sampled network is scored by its output's covariance given its hidden layers."""
    net = bg.Network(depth=2, activation=name, weight_var=1.2, bias_var=0.1, input_weight_var=0.5)
    x = np.array([[0.3, -1.0], [1.2, 0.4], [-0.8, 0.9]])
    rng, width, network_count = np.random.default_rng(0), 4000, 40
    cov = np.tile(0.1 + 0.5 * x @ x.T / 2, (network_count, 1, 1))
    for _ in range(net.depth):
        activity = NUMPY_ACTIVATIONS[name](
            np.linalg.cholesky(cov) @ rng.normal(size=(network_count, 3, width))
        )
        cov = 0.1 + 1.2 * activity @ activity.mT / width
    error = cov.std(0, ddof=1) / np.sqrt(network_count)
    assert (abs(cov.mean(0) - bg.kernel(net, x)) <= 4.5 * error + 1e-12).all()


@use_float64
def test_angle_functions_are_accurate_to_rounding():
    c = np.append(np.linspace(-1, 1, 2001), [1e-200, -1e-9])
    s, supplement = np.sqrt((1 - c) * (1 + c)), np.pi - np.arccos(c)
    cho_and_saul = [
        supplement,
        s + supplement * c,
        3 * s * c + supplement * (1 + 2 * c**2),
        15 * s - 11 * s**3 + supplement * (9 * c + 6 * c**3),
    ]
    for order, j in enumerate(cho_and_saul):
        actual = jax.jit(angles.compute_arc_cosine, static_argnums=0)(order, jnp.array(c))
        np.testing.assert_allclose(2 * np.pi * actual, j, rtol=0, atol=1e-15 * j.max())
    np.testing.assert_allclose(jax.jit(angles.compute_arcsin)(c), np.arcsin(c), rtol=1e-15)


def test_the_mixture_is_tanh():
    x, (scales, weights) = np.geomspace(1e-8, 1e3, 5000), np.transpose(logistic.MIXTURE)
    mixed = special.erf(np.sqrt(2) * x[:, None] / scales) @ weights
    np.testing.assert_allclose(mixed, np.tanh(x), rtol=3e-10)
