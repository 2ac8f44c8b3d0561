"""Signals, checkpoints and ``resume``.

Signals follow a given number of checkpoint files, so no test depends on the machine's speed.
"""

import errno
import json
import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

import bnn_vs_gp as bg
from bnn_vs_gp.cli.main import app
from bnn_vs_gp.studies import saved_tasks

pytestmark = pytest.mark.integration

LINE = "line --test-rows 5 --depth 1 --target-ess 400 --no-progress"
COMPARE = f"compare {LINE} --width 4"
WIDTHS = f"widths {LINE} --widths 4,16 --no-evidence"
GP = "gp smooth-xor --search evidence --depths 1 --weight-vars 1,2,3 --bias-vars 0.2,1"
PRIOR = "prior --widths 2,4,8 --depths 1,2 --draws 50 --repeats 3"
EVERY_STEP = "--checkpoint-seconds 0"
RUN_FILES = ["report.html", "run.nc", "summary.json"]

# The command, which evaluates argv[3] after writing argv[2] files that match argv[1].
COMMAND_WITH_TRIGGER = """
import itertools, os, pathlib, signal, sys, time
from bnn_vs_gp.cli.main import main

pattern, count, action = (sys.argv.pop(1) for _ in range(3))

def replace_and_trigger(source, target, replace=os.replace, counter=itertools.count(1)):
    replace(source, target)
    if pathlib.Path(target).match(pattern) and next(counter) == int(count):
        eval(action)

os.replace = replace_and_trigger
main()
"""


@pytest.fixture(autouse=True)
def _isolate_commands(tmp_path, tmp_path_factory, monkeypatch):
    """Give each test an empty working directory and no report, and subprocesses one cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bg.Run, "report", lambda run: "")


@pytest.fixture(scope="module")
def run_uninterrupted(tmp_path_factory):
    """Return a function that gives the output directory of a command that ran to its end."""
    directories = {}

    def run_once(command):
        if command not in directories:
            directories[command] = tmp_path_factory.mktemp("uninterrupted")
            assert run_cli(f"{command} --out {directories[command]}").exit_code == 0
        return directories[command]

    return run_once


def run_cli(command, pattern="*.npz", count=0, action=None):
    """Run a command, and call ``action`` after it has written ``count`` files that match."""
    paths, step_ids, replace = [], set(), os.replace

    def replace_and_trigger(source, target):
        replace(source, target)
        if Path(target).suffix == ".npz":
            with np.load(target) as archive:
                step_ids.update(member.partition("/")[0] for member in archive.files)
        if Path(target).match(pattern):
            paths.append(target)
            if len(paths) == count:
                action()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", replace_and_trigger)
        completed = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    completed.file_count, completed.step_count = len(paths), len(step_ids)
    return completed


def send_sigterm():
    signal.raise_signal(signal.SIGTERM)


def interrupt_command(command, pattern, count, signal_name="SIGTERM"):
    """Run a command with the output directory ``run`` until it gets a signal."""
    command = f"{command} --out run {EVERY_STEP}"
    if signal_name == "SIGKILL":
        trigger = [pattern, str(count), "os.kill(os.getpid(), signal.SIGKILL)"]
        arguments = [sys.executable, "-c", COMMAND_WITH_TRIGGER, *trigger, *shlex.split(command)]
        completed = subprocess.run(arguments, capture_output=True, text=True)
        assert completed.returncode == -signal.SIGKILL, completed.stderr
    else:
        number = getattr(signal, signal_name)
        completed = run_cli(command, pattern, count, lambda: signal.raise_signal(number))
        assert completed.exit_code == 130, completed.stderr
        assert "bnn-vs-gp resume run" in completed.stderr
    return completed


def list_names(directory):
    return sorted(path.name for path in Path(directory).iterdir())


def read_run_files(directory):
    return [Path(directory, name).read_bytes() for name in RUN_FILES]


def assert_within_monte_carlo_error(actual, expected):
    assert actual.converged
    assert not actual.interrupted
    for name in ["gap", *["log_evidence_difference"] * expected.options.evidence]:
        error = np.hypot(getattr(actual, f"{name}_se"), getattr(expected, f"{name}_se"))
        assert abs(getattr(actual, name) - getattr(expected, name)) <= 4 * error
    error = np.hypot(actual.bnn.mean_mcse, expected.bnn.mean_mcse)
    assert (abs(actual.bnn.mean - expected.bnn.mean) <= 4 * error).all()


def assert_same_numbers(actual_directory, expected_directory):
    xr.testing.assert_equal(bg.load(actual_directory).tree, bg.load(expected_directory).tree)


@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGKILL"])
def test_a_comparison_resumes_after_a_signal(run_uninterrupted, signal_name):
    interrupt_command(COMPARE, "main.nc", 8, signal_name)
    partial = bg.load("run")
    assert partial.interrupted
    assert run_cli("resume run").exit_code == 0
    draws = partial.tree["posterior/f"].values
    assert draws.shape[1] > 20
    np.testing.assert_array_equal(bg.load("run").tree["posterior/f"][:, : draws.shape[1]], draws)
    assert_within_monte_carlo_error(bg.load("run"), bg.load(run_uninterrupted(COMPARE)))
    assert list_names("run") == RUN_FILES


@pytest.mark.parametrize(
    ("signal_name", "resume_command"),
    [("SIGTERM", "resume run"), ("SIGKILL", f"{WIDTHS} --resume run")],
    ids=["SIGTERM", "SIGKILL"],
)
def test_a_width_study_resumes_after_a_signal(run_uninterrupted, signal_name, resume_command):
    interrupt_command(WIDTHS, "width_16.nc", 3, signal_name)
    partial = bg.load("run")
    assert partial.interrupted
    assert [result.interrupted for result in partial.results.values()] == [False, True]

    assert run_cli(f"{resume_command} --max-draws 30000 --device cpu").exit_code == 0
    actual, expected = bg.load("run"), bg.load(run_uninterrupted(WIDTHS))
    assert not actual.interrupted
    assert actual.results[4].tree.identical(partial.results[4].tree)
    assert_within_monte_carlo_error(actual.results[16], expected.results[16])
    assert list_names("run") == RUN_FILES


def test_each_finished_width_is_written_whatever_the_interval(run_uninterrupted):
    command = f"{WIDTHS} --out run --checkpoint-seconds 1e9"
    run_cli(command, "width_4.nc", 1, lambda: shutil.copytree("run", "copy"))
    assert list(bg.load("copy").results) == [4]
    assert run_cli("resume copy").exit_code == 0
    assert_same_numbers("copy", run_uninterrupted(WIDTHS))


def test_a_signal_during_a_checkpoint_between_widths_ends_the_study():
    completed = run_cli(
        f"{WIDTHS} --out run --checkpoint-seconds 1e9", "width_4.nc", 1, send_sigterm
    )
    assert completed.exit_code == 130
    assert list(bg.load("run").results) == [4]


def test_max_seconds_is_one_budget_for_a_width_study(run_uninterrupted, monkeypatch):
    def advance_clock(monotonic=time.monotonic):
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 2e6)

    command = f"{WIDTHS} --out run --max-seconds 1e6 --checkpoint-seconds 1e9"
    completed = run_cli(command, "width_4.nc", 1, advance_clock)
    study = bg.load("run")
    assert (completed.exit_code, study.budget_ended, list(study.results)) == (0, True, [4])
    assert "max_seconds budget ended" in " ".join(completed.stdout.split())
    assert "bnn-vs-gp resume run" in completed.stderr

    assert run_cli("resume run").exit_code == 0
    assert not bg.load("run").budget_ended
    assert_same_numbers("run", run_uninterrupted(WIDTHS))


@pytest.mark.parametrize(
    ("command", "signal_name"),
    [(GP, "SIGTERM"), (PRIOR, "SIGHUP"), (PRIOR, "SIGINT")],
    ids=["gp-SIGTERM", "prior-SIGHUP", "prior-SIGINT"],
)
def test_deterministic_commands_continue_exactly(run_uninterrupted, command, signal_name):
    step_count = run_cli(f"{command} --out whole {EVERY_STEP}").step_count
    saved_step_count = interrupt_command(command, "*.npz", 1, signal_name).step_count
    with pytest.raises(bg.InputError, match="bnn-vs-gp resume"):
        bg.load("run")
    completed = run_cli(f"resume run {EVERY_STEP}")
    assert completed.exit_code == 0
    assert 0 < completed.step_count == step_count - saved_step_count < step_count
    assert_same_numbers("run", run_uninterrupted(command))
    assert list_names("run") == RUN_FILES


def test_repeating_a_killed_command_continues_it(run_uninterrupted):
    interrupt_command(PRIOR, "*.npz", 4, "SIGKILL")
    completed = run_cli(f"{PRIOR} --out run {EVERY_STEP}")
    assert (completed.exit_code, completed.step_count) == (0, 2)
    assert_same_numbers("run", run_uninterrupted(PRIOR))


def test_resume_needs_neither_the_data_file_nor_the_original_directory():
    rows = np.random.default_rng(0).normal(size=(30, 3))
    np.savetxt("table.csv", rows, delimiter=",", header="a,b,y", comments="")
    command = GP.replace("smooth-xor", "table.csv")
    run_cli(f"{command} --out whole")
    interrupt_command(command, "*.npz", 1)
    Path("table.csv").unlink()
    Path("run").rename("moved")
    assert run_cli("resume moved --out other").exit_code == 0
    assert_same_numbers("other", "whole")


def test_a_deadline_with_no_result_gives_status_1_and_a_checkpoint(run_uninterrupted, monkeypatch):
    def advance_clock(monotonic=time.monotonic):
        monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 2e6)

    completed = run_cli(f"{GP} --max-seconds 1e6 --out run {EVERY_STEP}", "*.npz", 1, advance_clock)
    assert completed.exit_code == 1
    assert "bnn-vs-gp resume run" in completed.stderr
    assert run_cli("resume run --max-seconds 1e7").exit_code == 0
    assert_same_numbers("run", run_uninterrupted(GP))


def test_a_checkpoint_resumes_after_the_saved_run_is_damaged(run_uninterrupted):
    shutil.copytree(run_uninterrupted(GP), "run")
    interrupt_command(f"{PRIOR} --overwrite", "*.npz", 1)
    Path("run/run.nc").write_bytes(bytes(4096))
    assert run_cli("resume run --overwrite").exit_code == 0
    assert_same_numbers("run", run_uninterrupted(PRIOR))


def test_a_short_run_writes_no_checkpoint():
    assert run_cli(f"{PRIOR} --checkpoint-seconds 1e9", "checkpoint-*/*").file_count == 0


@pytest.mark.parametrize("name", ["*.npz", "task.nc", "inputs.nc"])
def test_a_damaged_checkpoint_is_recomputed(run_uninterrupted, name):
    interrupt_command(PRIOR, "*.npz", 3)
    for path in Path("run").rglob(name):
        content = path.read_bytes()
        path.write_bytes(content[:180] + b"\xff" * 40 + content[220:])
    if name != "*.npz":
        assert "Repeat the original command" in run_cli("resume run").stderr
    completed = run_cli(f"{PRIOR} --out run {EVERY_STEP}")
    assert completed.step_count == (6 if name == "*.npz" else 3)
    assert_same_numbers("run", run_uninterrupted(PRIOR))


def test_steps_are_not_reused_for_other_options_or_another_version(monkeypatch):
    interrupt_command(PRIOR, "*.npz", 3)
    shutil.copytree("run", "copy")
    rejected_run = run_cli(f"{PRIOR} --seed 1 --out run")
    assert rejected_run.exit_code == 2
    assert "--overwrite" in rejected_run.stderr
    assert run_cli(f"{PRIOR} --seed 1 --out run --overwrite {EVERY_STEP}").step_count == 6
    assert list_names("run") == RUN_FILES

    message = run_cli("resume copy --target-ess 5").stderr
    assert "target_ess cannot change" in message
    assert "--target-ess" in message
    monkeypatch.setattr(saved_tasks, "get_versions", lambda: {"python": "4.0.0"})
    assert run_cli(f"resume copy {EVERY_STEP}").step_count == 6


def test_an_interrupted_resume_leaves_a_finished_run_unchanged(run_uninterrupted):
    shutil.copytree(run_uninterrupted(COMPARE), "run")
    expected = read_run_files("run")
    completed = run_cli(f"resume run --target-ess 2000 {EVERY_STEP}", "main.nc", 1, send_sigterm)
    assert completed.exit_code == 130
    assert read_run_files("run") == expected
    assert run_cli("resume run").exit_code == 0
    assert bg.load("run").ess >= 2000


def test_an_interrupted_overwrite_leaves_the_earlier_run_unchanged(run_uninterrupted):
    shutil.copytree(run_uninterrupted(PRIOR), "run")
    expected = read_run_files("run")
    completed = interrupt_command(f"{COMPARE} --overwrite", "main.nc", 2)
    assert read_run_files("run") == expected
    assert "bnn-vs-gp resume run --overwrite" in completed.stderr
    assert run_cli("resume run").exit_code == 2
    assert run_cli("resume run --overwrite").exit_code == 0
    assert_within_monte_carlo_error(bg.load("run"), bg.load(run_uninterrupted(COMPARE)))


def test_a_checkpoint_does_not_replace_a_run_that_was_saved_later(run_uninterrupted):
    interrupt_command(PRIOR, "*.npz", 1)
    bg.load(run_uninterrupted(GP)).save("run")
    assert "finished gp run" in run_cli("resume run --overwrite").stderr


def test_a_full_disk_gives_status_1_and_keeps_the_run_and_the_checkpoint(run_uninterrupted):
    def raise_disk_full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    shutil.copytree(run_uninterrupted(GP), "run")
    expected = read_run_files("run")
    with pytest.MonkeyPatch.context() as patch:
        command = f"{PRIOR} --out run --overwrite --json {EVERY_STEP}"
        completed = run_cli(
            command, "*.npz", 3, lambda: patch.setattr(os, "fsync", raise_disk_full)
        )
        patch.setattr(Path, "write_bytes", raise_disk_full)
        assert run_cli(command).exit_code == 1
    assert (completed.exit_code, json.loads(completed.stdout)["kind"]) == (1, "prior")
    assert completed.stderr.count("could not write a checkpoint") == 1
    assert read_run_files("run") == expected
    assert run_cli(f"resume run --overwrite {EVERY_STEP}").step_count == 3
    assert_same_numbers("run", run_uninterrupted(PRIOR))


@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_during_the_final_save_is_ignored(signal_name):
    number = getattr(signal, signal_name)
    completed = run_cli(f"{PRIOR} --out run", "run/run.nc", 1, lambda: signal.raise_signal(number))
    assert (completed.exit_code, list_names("run")) == (0, RUN_FILES)


def test_sighup_stays_ignored_under_nohup():
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        completed = run_cli(
            f"{PRIOR} {EVERY_STEP}", "*.npz", 1, lambda: signal.raise_signal(signal.SIGHUP)
        )
    finally:
        signal.signal(signal.SIGHUP, previous_handler)
    assert completed.exit_code == 0


def test_a_signal_inside_a_finalizer_is_not_lost():
    class Finalized:
        def __del__(self):
            send_sigterm()

    assert run_cli(f"{PRIOR} {EVERY_STEP}", "*.npz", 1, Finalized).exit_code == 130


def test_a_closed_terminal_does_not_cost_the_save():
    controller, terminal = pty.openpty()
    # A signal that arrives just before a sleep begins is handled only after that sleep.
    action = "print('ready', flush=True), [time.sleep(0.1) for _ in range(600)]"
    trigger = ["main.nc", "3", action]
    command = shlex.split(f"{COMPARE} --progress --out run {EVERY_STEP}")
    arguments = [sys.executable, "-c", COMMAND_WITH_TRIGGER, *trigger, *command]
    with subprocess.Popen(arguments, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        output = b""
        while b"ready\r\n" not in output:
            output += os.read(controller, 4096)
        os.close(controller)
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 130
    assert bg.load("run/run.nc").interrupted


@pytest.mark.slow
def test_the_paper_resumes_without_repeating_finished_experiments():
    interrupt_command("paper --quick --no-progress", "line.nc", 3)
    [snapshot] = Path("run").glob("checkpoint-*/prior.nc")
    prior = bg.load(snapshot)
    assert run_cli("resume run").exit_code == 0
    parts = bg.load("run").parts
    assert parts["prior"].to_dict() == prior.to_dict()  # Its timing too.
    assert all(parts[name].converged for name in ("line", "xor", "teacher"))
