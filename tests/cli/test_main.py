"""The command as users run it: help, refusals, Ctrl-C, and where its results go."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import bnn_vs_gp as bg
from bnn_vs_gp.cli.main import COMMANDS, app
from bnn_vs_gp.report import render
from bnn_vs_gp.studies import tasks

SAVED_RUN = Path(__file__).parents[1] / "results" / "format-1.nc"
LINE = ["compare", "line", "--width", "5", "--test-rows", "5"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")

# The command under limits on memory and CPU time. JAX cannot be imported.
LIMITED_COMMAND = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
sys.modules["jax"] = None
from bnn_vs_gp.cli.main import main
main()
"""


@pytest.fixture(autouse=True)
def _use_empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def calls(monkeypatch):
    """Stub the sampling and the figures, and record the arguments of `compare`."""
    recorded_calls = []

    def run_comparison(net, data, options, background_task):
        recorded_calls.append((net, data, options))
        return bg.load(SAVED_RUN)

    monkeypatch.setattr(tasks, "run_comparison", run_comparison)
    monkeypatch.setattr(render, "to_html", lambda page: page.headline)
    return recorded_calls


def run_cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_without_modules(module_names, arguments):
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({module_names}));"
        "from bnn_vs_gp.cli.main import main; main()"
    )
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def run_with_limits(*arguments):
    command = [sys.executable, "-c", LIMITED_COMMAND, *arguments]
    threads = {"OPENBLAS_NUM_THREADS": "1"}  # Each reserves address space.
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | threads)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_of_every_command_is_explained(name):
    command = typer.main.get_command(app).commands[name]
    assert all(parameter.help for parameter in command.params)
    text = run_cli(name, "--help").stdout
    assert "`" not in text
    assert command.short_help in " ".join(run_cli("--help").stdout.split())


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("compare -h", "--target-ess"),
        ("compare xor --noise-var 0", "noise_var must be positive"),
        ("prior --draws 1", "draws must be at least"),
        ("resume run --max-draws 1", "max_draws must be at least"),
    ],
)
def test_help_and_refused_options_import_no_large_library(arguments, expected):
    blocked = ["jax", "pandas", "xarray", "pyarrow", "scipy", "matplotlib"]
    completed = run_without_modules(
        blocked + ["numpy"] * arguments.endswith("-h"), arguments.split()
    )
    assert expected in completed.stdout + completed.stderr
    assert "Traceback" not in completed.stderr


@pytest.mark.integration
def test_show_does_not_import_jax():
    completed = run_without_modules(["jax", "pyarrow"], ["show", SAVED_RUN])
    assert completed.returncode == 0, completed.stderr
    assert "differs" in completed.stdout


@linux
@pytest.mark.integration
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["xor", "--width", "1000000", "--sampler", "plain"], ["GB of memory", "width"]),
        (["xor", "--depth", "1000000000"], ["--depth", "limit"]),
        (["teacher", "--noise-var", "0"], ["noise_var must be positive", "--noise-var"]),
        (["teacher", "--out", "/proc/none"], ["Cannot write"]),
        (["gaps.csv"], ["'y'", "--drop-missing"]),
    ],
)
def test_refusals_come_without_jax_under_a_memory_limit(arguments, expected):
    Path("gaps.csv").write_text("x,y\n0.5,1.2\n0.7,\n0.1,0.4\n")
    completed = run_with_limits("compare", *arguments)
    assert (completed.returncode, completed.stdout) == (2, ""), completed.stderr
    assert all(text in completed.stderr for text in expected), completed.stderr
    assert "Traceback" not in completed.stderr
    assert not Path("runs").exists()


@linux
@pytest.mark.integration
def test_200_000_training_rows_are_refused_under_a_memory_limit():
    rows = np.random.default_rng(0).normal(size=(250_000, 2))
    np.savetxt("big.csv", rows, "%.6f", ",", header="x,y", comments="")
    completed = run_with_limits("compare", "big.csv")
    assert completed.returncode == 2, completed.stderr
    assert all(text in completed.stderr for text in ("200,000", "320", "GB", "--train-rows"))


def test_options_reach_compare_under_their_own_names(calls):
    flags = (
        "--width 20,5,20 --prior student-t:3 --standardize --no-evidence --noise-var 0.5 --seed 7"
    )
    completed = run_cli("compare", "xor", *flags.split())
    [(net, data, options)] = calls
    assert net == bg.Network(width=[20, 5, 20], input_weight_var=0.8, prior="student-t:3")
    assert options == bg.Options(standardize=True, evidence=False, noise_var=0.5, seed=7)
    assert "input_weight_var=0.8" in completed.stderr
    assert data.name == "xor"


def test_a_problems_name_brings_the_papers_settings(calls):
    completed = run_cli("compare", "smooth_xor", "--width", 7, "--test-rows", 5)
    [(net, data, options)] = calls
    assert net == bg.paper_network(width=7)
    assert options == bg.Options(noise_var=0.1, standardize=False)
    assert (len(data.x_train), len(data.x_test)) == (100, 5)
    assert "noise_var=0.1" in completed.stderr


def test_flags_override_the_papers_settings(calls):
    completed = run_cli("compare", "xor", "--input-weight-var", 1, "--noise-var", 0.5)
    [(net, _, options)] = calls
    assert (net.input_weight_var, options.noise_var) == (1.0, 0.5)
    assert "noise_var" not in completed.stderr


def test_a_file_takes_precedence_over_a_problem_and_gets_no_presets(calls):
    Path("line").write_text("x,y\n" + "".join(f"{i / 7},{i % 3}\n" for i in range(10)))
    completed = run_cli("compare", "line")
    [(net, data, options)] = calls
    assert (net, len(data.x_train), options) == (bg.Network(), 8, bg.Options())
    assert "paper" not in completed.stderr


def test_class_balancing_reaches_the_data(calls):
    labels = enumerate("aaab" * 20)
    Path("classes.csv").write_text("x,y\n" + "".join(f"{i**0.5},{y}\n" for i, y in labels))
    run_cli("compare", "classes.csv", "--train-rows", 12, "--balance-classes")
    [(_, data, _)] = calls
    assert np.unique(data.y_train, axis=0, return_counts=True)[1].tolist() == [6, 6]


@pytest.mark.parametrize(
    ("arguments", "message", "hint"),
    [
        ("compare xor --target y", "target is for files", "target is --target"),
        ("compare xor --width 0", "width must be at least 1", "width is --width"),
        ("gp xor --depths 1,2", "give search=evidence", "search=evidence is --search evidence"),
        ("gp xor --tune --search validation", "tune=True would", "tune=True is --tune."),
    ],
)
def test_a_refusal_is_followed_by_the_flags_of_the_options_that_it_names(arguments, message, hint):
    completed = run_cli(*arguments.split())
    first_line, second_line = completed.stderr.splitlines()
    assert completed.exit_code == 2
    assert message in first_line
    assert hint in second_line


def test_without_out_each_run_gets_a_directory_of_its_own(calls):
    Path("my data.csv").write_text("x,y\n" + "".join(f"{i / 7},{i % 3}\n" for i in range(10)))
    for directory in (Path("runs/my-data"), Path("runs/my-data-2")):
        completed = run_cli("compare", "my data.csv", "--json")
        assert str(directory) in completed.stderr
        assert json.loads(completed.stdout) == json.loads((directory / "summary.json").read_text())
        assert run_cli("show", directory, "--json").stdout == completed.stdout


def test_an_earlier_run_is_found_before_sampling(calls):
    assert run_cli(*LINE, "--out", "here").exit_code == 0
    second_run = run_cli(*LINE, "--out", "here")
    assert (second_run.exit_code, len(calls)) == (2, 1)
    assert "--overwrite" in second_run.stderr
    assert run_cli(*LINE, "--out", "here", "--overwrite").exit_code == 0


def test_a_run_whose_directory_was_taken_concurrently_is_saved_elsewhere(calls, monkeypatch):
    def save_concurrent_run(page):
        Path("here").mkdir(exist_ok=True)
        Path("here/run.nc").write_text("the other run")
        return ""

    monkeypatch.setattr(render, "to_html", save_concurrent_run)
    completed = run_cli(*LINE, "--out", "here")
    assert (completed.exit_code, Path("here/run.nc").read_text()) == (1, "the other run")
    assert str(Path("runs/line")) in completed.stderr
    assert bg.load("runs/line").gap == bg.load(SAVED_RUN).gap


def test_a_report_that_fails_gives_status_1_and_a_saved_run(calls, monkeypatch):
    monkeypatch.setattr(bg.Comparison, "page", lambda run: 1 / 0)
    with pytest.warns(RuntimeWarning, match="report.html"):
        completed = run_cli(*LINE)
    assert completed.exit_code == 1
    assert f"Saved in {Path('runs/line')}, but without report.html" in completed.stderr
    assert bg.load("runs/line").gap == bg.load(SAVED_RUN).gap


def test_an_overlong_directory_name_is_refused_before_sampling(calls):
    completed = run_cli(*LINE, "--out", "x" * 300)
    assert (completed.exit_code, calls) == (2, [])
    assert "File name too long" in completed.stderr


def test_ctrl_c_during_the_save_is_ignored(calls, monkeypatch):
    monkeypatch.setattr(render, "to_html", lambda page: signal.raise_signal(signal.SIGINT) or "")
    assert run_cli(*LINE).exit_code == 0
    assert bg.load("runs/line").converged


def test_users_own_words_in_a_message_are_not_turned_into_flags():
    Path("max_draws.csv").write_text("a,noise_var\n0.5,2\n0.1,4\n0.2,3\n")
    for arguments, expected in [
        (["max_draws.csv", "--target", "b"], "'noise_var'"),
        (["test_rows/x.csv"], "test_rows/x.csv"),
    ]:
        stderr = run_cli("compare", *arguments).stderr
        assert expected in stderr
        assert "On the command line" not in stderr


@linux
@pytest.mark.slow
def test_ctrl_c_then_resume_in_real_processes(tmp_path):
    command = [sys.executable, "-c", "from bnn_vs_gp.cli.main import main; main()"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    env |= {"XDG_CACHE_HOME": str(tmp_path), "TTY_COMPATIBLE": "1", "TERM": "xterm"}
    arguments = [*LINE, "--no-evidence", "--target-ess", "100000000", "--max-draws", "10000000"]
    with subprocess.Popen([*command, *arguments], stderr=subprocess.PIPE, env=env) as process:
        stderr = b""
        while b"draws" not in stderr and (chunk := process.stderr.read1()):
            stderr += chunk
        process.send_signal(signal.SIGINT)
        stderr += process.communicate(timeout=120)[1]
    assert process.returncode == 130, stderr
    assert b"bnn-vs-gp resume runs/line" in stderr
    interrupted_run = bg.load("runs/line")
    assert (interrupted_run.verdict, interrupted_run.converged) == ("undecided", False)

    compiled = set((tmp_path / "bnn-vs-gp" / "jax").iterdir())
    completed = subprocess.run([*command, "resume", "runs/line", "--target-ess", "1000"], env=env)
    assert completed.returncode == 0
    assert bg.load("runs/line").converged
    assert bg.load("runs/line").verdict in Path("runs/line/report.html").read_text()
    # The second process found every program in the cache.
    assert set((tmp_path / "bnn-vs-gp" / "jax").iterdir()) == compiled != set()
