"""The store behind the checkpoint hooks: its keys, its interval and its memory use."""

import time
import weakref

import numpy as np
import pytest

from bnn_vs_gp.backend.checkpoints import restore_or_compute, use_checkpoint_store
from bnn_vs_gp.results.checkpoints import Checkpoint, CheckpointScope


@pytest.fixture
def checkpoint(tmp_path):
    return Checkpoint(tmp_path, lambda: tmp_path)


def reopen_store(directory):
    return use_checkpoint_store(CheckpointScope(Checkpoint(directory, lambda: directory)))


def run_step(key, compute_value):
    return restore_or_compute(key, lambda: {"value": np.asarray(compute_value())})["value"]


def test_repeated_and_nested_keys_do_not_collide(checkpoint, tmp_path):
    with use_checkpoint_store(CheckpointScope(checkpoint)):
        run_step("a", lambda: run_step("a", lambda: 1) + run_step("a", lambda: 2))
        run_step("a", lambda: 4)
    checkpoint.write_progress()
    with reopen_store(tmp_path):
        assert [run_step("a", lambda: -1) for _ in range(3)] == [3, 4, -1]


def test_large_arrays_are_written_without_being_kept_alive(checkpoint, tmp_path):
    with use_checkpoint_store(CheckpointScope(checkpoint)):
        live_array = run_step("live", lambda: np.arange(1e6))
        freed_array = weakref.ref(run_step("freed", lambda: np.ones(10**6)))
    assert freed_array() is None
    checkpoint.write_progress()
    with reopen_store(tmp_path):
        np.testing.assert_array_equal(run_step("live", lambda: -1), live_array)
        assert run_step("freed", lambda: -1) == -1


@pytest.mark.parametrize("write_seconds", [0.01, 30])
def test_writes_take_at_most_a_twentieth_of_the_time(tmp_path, monkeypatch, write_seconds):
    clock, write_times = [0.0], []

    def write_slowly(path, **arrays):
        write_times.append(clock[0])
        clock[0] += write_seconds
        path.touch()

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(np, "savez", write_slowly)
    with reopen_store(tmp_path):
        while len(write_times) < 4:
            clock[0] += 1
            run_step("step", lambda: 0)
    assert write_times[0] == 10
    expected = write_seconds + max(10, 20 * write_seconds)
    np.testing.assert_allclose(np.diff(write_times), expected, atol=1)
