"""The order-to-chaos map against closed forms and published points."""

import jax.numpy as jnp
import numpy as np
import pytest

import bnn_vs_gp as bg


def test_relu_is_critical_at_two_and_unbounded_past_it():
    phase = bg.phase_map(bg.Network(), [0.5, 1.9, 3.0], [0.1, 1.0])
    np.testing.assert_allclose(phase.critical_weight_var, 2, rtol=1e-6)
    np.testing.assert_allclose(phase.slope, [[0.25, 0.95, 1.5]] * 2)
    np.testing.assert_allclose(phase.variance[1], [1 / 0.75, 1 / 0.05, np.inf], rtol=1e-3)


def test_erf_follows_its_closed_form_critical_line():
    variance = np.array([0.2, 1.0, 4.0])
    weight_var = np.pi / 4 * np.sqrt(1 + 4 * variance)
    bias_var = variance - weight_var * 2 / np.pi * np.arcsin(2 * variance / (1 + 2 * variance))
    phase = bg.phase_map(bg.Network(activation="erf"), weight_var, bias_var)
    np.testing.assert_allclose(phase.critical_weight_var, weight_var, rtol=1e-3)
    np.testing.assert_allclose(np.diag(phase.variance), variance, rtol=1e-3)


@pytest.mark.parametrize("activation", ["tanh", lambda u: jnp.tanh(u)], ids=["named", "own"])
def test_tanh_passes_through_the_published_critical_points(activation):
    # Schoenholz et al. (2017).
    phase = bg.phase_map(bg.Network(activation=activation), [1.0, 3.0], [0.0, 0.05])
    np.testing.assert_allclose(phase.critical_weight_var, [1.0, 1.76], atol=0.005)
    assert phase.slope[1, 0] < 1 < phase.slope[1, 1]


def test_the_step_has_no_map():
    with pytest.raises(bg.InputError, match="no derivative"):
        bg.phase_map(bg.Network(activation="step"))
