import json
import pickle
import subprocess
import sys
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import bnn_vs_gp as bg


@pytest.mark.integration
def test_building_and_refusing_do_not_import_jax():
    script = """
import sys, pytest, bnn_vs_gp as bg
net = bg.Network(activation="leaky_relu:0.2", prior="stable")
assert bg.Network.from_dict(net.to_dict()) == net and net.phi.differentiable
pytest.raises(bg.InputError, bg.Network, activation="rleu")
pytest.raises(bg.InputError, bg.kernel, net, [1.0, float("nan")])
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "net",
    [
        bg.Network(),
        bg.Network(width=[200, 5, 200, 7], activation="tanh", input_weight_var=0.8, bias_var=0),
        bg.Network(activation="leaky_relu:-0.25", prior="student-t:3"),
    ],
)
def test_json_and_pickle_round_trip(net):
    for copy in (
        bg.Network.from_dict(json.loads(json.dumps(net.to_dict()))),
        pickle.loads(pickle.dumps(net)),
    ):
        assert copy == net
        assert copy.phi is net.phi


def test_spelling_and_number_types_do_not_matter():
    actual = bg.Network(activation=" Leaky-ReLU ", width=np.int64(50), weight_var=jnp.array(2.0))
    assert actual == bg.Network(activation="leaky_relu", weight_var=2)


def test_a_saved_function_keeps_its_name_and_refuses_to_compute():
    saved = bg.Network(activation=jnp.tanh).to_dict()
    loaded = bg.Network.from_dict(json.loads(json.dumps(saved)))
    assert loaded.to_dict() == saved
    for compute in (bg.kernel, bg.nngp_kernel, bg.sample_prior):
        with pytest.raises(bg.InputError, match="'tanh', was your own function"):
            compute(loaded, [0.0, 1.0])


def test_the_first_layer_follows_weight_var_unless_set():
    assert replace(bg.Network(), weight_var=3).variances == (3, 0.2, 3)
    assert replace(bg.Network(input_weight_var=0.8), weight_var=3).variances == (3, 0.2, 0.8)


def test_a_function_is_checked_inside_jit_too():
    def is_differentiable(weight_var):
        net = bg.Network(activation=lambda x: x > 0, weight_var=weight_var)
        return net.phi.differentiable

    assert not jax.jit(is_differentiable)(1.0)
    assert bg.Network(activation=jax.nn.relu6).phi.differentiable


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"activation": "rleu"}, "one of relu"),
        ({"activation": None}, "one of relu"),
        ({"activation": "tanh:2"}, "Only leaky_relu"),
        ({"activation": "leaky_relu:nan"}, "Only leaky_relu"),
        ({"activation": np.tanh}, "JAX function"),
        ({"activation": jnp.log}, "finite"),
        ({"activation": jax.nn.softmax}, "each element alone"),
        ({"activation": jnp.sum}, "each element alone"),
        ({"depth": 0}, "depth must be at least 1"),
        ({"depth": 1001}, "limit"),
        ({"depth": 2, "width": [5, 5, 5]}, "lists 3 layers"),
        ({"width": []}, "width lists no layers"),
        ({"width": 2.5}, "whole number"),
        ({"weight_var": 0}, "weight_var must be positive"),
        ({"bias_var": np.nan}, "bias_var must be a finite number"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Network(**settings)
