"""`fit_gp` under a time budget, and continued from a checkpoint."""

import functools
import itertools
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import bnn_vs_gp as bg
from bnn_vs_gp.backend import deadline
from bnn_vs_gp.backend.checkpoints import use_checkpoint_store

NET = bg.Network()
GRID = {"depths": [1, 2], "weight_vars": [1.0, 2.0], "bias_vars": [0.1]}


def make_data(row_count, point_count):
    random = np.random.default_rng(0)
    x = random.normal(size=(row_count + point_count, 2))
    y = np.sin(x[:, 0]) + 0.2 * random.normal(size=len(x))
    return bg.Dataset(x[:row_count], y[:row_count], x[row_count:], y[row_count:])


@pytest.mark.parametrize(
    ("shape", "options", "max_seconds", "message"),
    [
        ((30, 5), {"search": "evidence"}, 10, "searching its grid.*depths"),
        ((30, 5), {"tune": True}, 10, "tuning its variances.*tune=False"),
        ((30, 5), {}, 2.5, "fitting its noise.*give noise_var"),
        ((2600, 5), {"noise_var": 0.1}, 4, "factoring.*train_rows"),
        ((30, 20_000), {"noise_var": 0.1}, 10, "predicting.*test_rows"),
    ],
)
def test_each_stage_stops_at_the_deadline(shape, options, max_seconds, message, monkeypatch):
    # Each reading of this clock, and so each step of the fit, takes one second.
    clock = itertools.count()
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with pytest.raises(TimeoutError, match=f"max_seconds budget ended while the GP was {message}"):
        bg.fit_gp(NET, make_data(*shape), max_seconds=max_seconds, progress=False, **options)


def test_a_decomposition_that_would_overrun_the_budget_is_not_started(monkeypatch):
    # With a constant clock, the whole budget always remains.
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: 0.0))
    monkeypatch.setattr(np.linalg, "eigh", eigh := mock.Mock(wraps=np.linalg.eigh))
    fit_gp = functools.partial(bg.fit_gp, NET, make_data(1100, 5), progress=False)

    with pytest.raises(TimeoutError, match="would have ended while the GP was fitting its noise"):
        fit_gp(max_seconds=1e-3)
    assert max(len(call.args[0]) for call in eigh.call_args_list) < 1100
    assert fit_gp(max_seconds=1e4).noise_var == fit_gp().noise_var


class MemoryStore:
    """Keeps steps in a dict, and interrupts the fit after computing ``max_step_count``."""

    def __init__(self, steps, max_step_count=None):
        self.steps, self.max_step_count, self.computed_keys = steps, max_step_count, []

    def restore_or_compute(self, key, compute):
        if key not in self.steps:
            if len(self.computed_keys) == self.max_step_count:
                raise KeyboardInterrupt
            self.steps[key] = {name: array.copy() for name, array in compute().items()}
            self.computed_keys.append(key)
        return self.steps[key]


def test_an_interrupted_fit_continues_without_repeating_a_step():
    def fit_with_store(store):
        with use_checkpoint_store(store):
            return bg.fit_gp(NET, data, search="evidence", tune=True, **options)

    data, options = make_data(1100, 600), GRID | {"fit_rows": 30, "progress": False}
    expected = fit_with_store(complete := MemoryStore({}))
    keys = complete.computed_keys
    stages = {key.split("/")[1] for key in keys}
    assert stages == {"search", "evidence", "tune", "noise", "factor", "predictions"}

    # The last four steps are two columns of the factor and two strips of predictions.
    with pytest.raises(KeyboardInterrupt):
        fit_with_store(interrupted := MemoryStore({}, max_step_count=len(keys) - 3))
    actual = fit_with_store(resumed := MemoryStore(interrupted.steps))
    assert sorted(resumed.computed_keys) == sorted(keys[-3:])
    assert actual.network == expected.network
    assert actual.tree["gp"].identical(expected.tree["gp"])
