"""Saving and loading, under real faults."""

import json
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bnn_vs_gp as bg
from bnn_vs_gp.results.trees import build_tree

# Saved once, in format 1. Never regenerate it: users have files like it.
FORMAT_1 = Path(__file__).with_name("format-1.nc")
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits on a process")


@pytest.fixture
def run():
    return bg.load(FORMAT_1)


@pytest.fixture
def run_directory(run, tmp_path):
    return run.save(tmp_path / "run", report=False)


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def run_python(code, *arguments, prefix=()):
    command = [*prefix, sys.executable, "-B", "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_a_run_in_format_1_opens_whole(run):
    assert (run.kind, run.verdict, run.converged) == ("comparison", "differs", True)
    # The exact GP, and importance sampling from the network's prior.
    assert run.gp.log_evidence == pytest.approx(-4.4643336543)
    assert abs(run.bnn.log_evidence + 5.72438) < 4 * run.bnn.log_evidence_se
    assert run.network == bg.paper_network(width=5)
    assert run.options.seed == 0
    assert run.data.y_train.ravel().tolist() == [-1, 0, 1]
    assert run.tree["posterior"]["f"].dims == ("chain", "draw", "point")
    assert run.to_frame().shape[0] == 5
    assert {"python", "jax", "bnn-vs-gp"} <= run.record("versions").keys()
    assert run.sentence in " ".join(run.summary().split())
    assert run.plot().axes


def test_a_saved_directory_holds_the_report_and_strict_json(run, tmp_path):
    run.tree["comparison"]["rhat"] = np.inf
    directory = run.save(tmp_path / "new" / "directory")
    assert sorted(path.name for path in directory.iterdir()) == [
        "report.html",
        "run.nc",
        "summary.json",
    ]
    summary = json.loads((directory / "summary.json").read_text(), parse_constant=pytest.fail)
    assert (summary["format"], summary["converged"], summary["rhat"]) == (2, True, None)
    assert summary["gp"]["mean"] == run.gp.mean.tolist()
    assert summary["bnn"]["log_evidence"] == run.bnn.log_evidence
    assert "differs from its Gaussian process" in (directory / "report.html").read_text()


@pytest.mark.integration
@settings(max_examples=12)
@given(
    values=arrays(float, (3, 2), elements=st.floats(-1e100, 1e100)),
    special=arrays(float, st.integers(0, 4)),
    state=arrays(st.sampled_from(["uint32", "int64", "float32", "bool"]), (2, 3)),
    names=st.lists(st.text(), min_size=4, max_size=4, unique=True),
)
def test_any_numbers_and_names_come_back_unchanged(tmp_path_factory, values, special, state, names):
    data = bg.Dataset(values, [0, 1, 2], values, name=names[0], input_names=names[1:3], notes=names)
    saved = bg.load(FORMAT_1)
    groups = {name: saved.tree[name].to_dataset() for name in ("gp", "bnn", "comparison")}
    groups["sampler_state"] = xr.Dataset({"a": ("i", special), "b": (("j", "k"), state)})
    run = bg.Comparison(build_tree("comparison", groups, saved.settings, data=data, notes=names))

    loaded = bg.load(run.save(tmp_path_factory.mktemp("run"), report=False))
    xr.testing.assert_identical(loaded.tree, run.tree)
    assert loaded.state["b"].dtype == state.dtype
    assert loaded.data.fingerprint() == data.fingerprint()
    assert (loaded.data.name, loaded.notes) == (names[0], names)
    assert loaded.to_dict() == run.to_dict()


def test_a_report_that_fails_does_not_cost_the_run(run, run_directory, monkeypatch):
    (run_directory / "report.html").write_text("of the earlier run")
    run.tree["comparison"]["gap"] = 9.0
    monkeypatch.setattr(bg.Comparison, "page", lambda run: 1 / 0)
    with pytest.warns(RuntimeWarning, match="report.html. ZeroDivisionError"):
        run.save(run_directory, overwrite=True)
    assert bg.load(run_directory).gap == 9
    assert read_files(run_directory).keys() == {"run.nc", "summary.json"}


def test_a_result_can_be_sent_to_another_process(run):
    assert pickle.loads(pickle.dumps(run)).to_dict() == run.to_dict()


def test_another_run_is_replaced_only_on_request(run, run_directory):
    (run_directory / "mine.txt").write_text("keep")
    (run_directory / "report.html").write_text("of the earlier run")
    before = read_files(run_directory)
    run.tree["comparison"]["gap"] = 9.0
    with pytest.raises(ValueError, match="already holds"):
        run.save(run_directory)
    assert read_files(run_directory) == before

    bg.load(run_directory)  # An open run must not lock its file.
    run.save(run_directory, overwrite=True, report=False)
    assert bg.load(run_directory).gap == 9
    assert read_files(run_directory).keys() == {"run.nc", "summary.json", "mine.txt"}


# Python ignores the signal for a file past the size limit. By default it kills, in mid-write.
SAVE_WITH_LIMIT = """
import resource, signal, sys, bnn_vs_gp as bg
run = bg.load(sys.argv[1])
run.tree["comparison"]["gap"] = 9.0
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
run.save(sys.argv[1], overwrite=True, report=False)
"""


@linux
@pytest.mark.integration
@pytest.mark.parametrize(("action", "status"), [("SIG_IGN", 1), ("SIG_DFL", -signal.SIGXFSZ)])
def test_a_failed_write_or_a_kill_leaves_the_earlier_run_whole(run, run_directory, action, status):
    before = read_files(run_directory)
    assert run_python(SAVE_WITH_LIMIT, run_directory, action).returncode == status
    assert read_files(run_directory) == before
    assert bg.load(run_directory).gap == run.gap


SAVE_ON_A_SMALL_DISK = """
import errno, os, subprocess, sys, bnn_vs_gp as bg
source, disk = sys.argv[1:]
size = int(1.6 * os.path.getsize(source))
run = bg.load(source)
subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk], check=True)
run.save(disk, report=False)
try:
    run.save(disk, overwrite=True, report=False)
except OSError as error:
    is_intact = bg.load(disk).tree.identical(run.tree)
    print(errno.errorcode[error.errno], is_intact, len(os.listdir(disk)))
subprocess.run(["mount", "-o", "remount,ro", "tmpfs", disk], check=True)
try:
    run.save(disk + "/other")
except bg.InputError as error:
    print(error)
"""


@pytest.mark.integration
def test_a_disk_that_is_really_full_or_read_only(run_directory, tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount"]
    probe = [*unshare, "mount", "-t", "tmpfs", "tmpfs", tmp_path]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs a private mount, which this system does not allow")
    completed = run_python(SAVE_ON_A_SMALL_DISK, run_directory / "run.nc", tmp_path, prefix=unshare)
    assert completed.stdout.startswith("ENOSPC True 2\nCannot write"), completed.stderr
    assert "Read-only" in completed.stdout


@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 0.999])
def test_a_truncated_run_is_refused(run_directory, fraction):
    content = (run_directory / "run.nc").read_bytes()
    (run_directory / "run.nc").write_bytes(content[: int(fraction * len(content))])
    with pytest.raises(bg.InputError, match="cut short"):
        bg.load(run_directory)


@pytest.mark.parametrize(
    ("attrs", "expected"),
    [
        ({"format": 3, "kind": "comparison"}, "format 3, from a newer"),
        ({"format": 2, "kind": "os:system"}, "newer"),
        ({"title": "sea temperature"}, "not a run saved by"),
        ({"format": "NETCDF4", "kind": "map"}, "not a run saved by"),
    ],
)
def test_a_foreign_file_is_refused(run, tmp_path, attrs, expected):
    run.tree.attrs = attrs
    run.tree.to_netcdf(tmp_path / "run.nc", engine="h5netcdf")
    with pytest.raises(bg.InputError, match=expected):
        bg.load(tmp_path)


def test_a_missing_run_is_refused(tmp_path):
    with pytest.raises(bg.InputError, match="no saved run"):
        bg.load(tmp_path)


def test_loading_runs_no_code(run, tmp_path):
    marker = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return Path.touch, (marker,)

    (tmp_path / "run.nc").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(bg.InputError):
        bg.load(tmp_path)

    record = run.settings
    code = f"__import__('pathlib').Path({str(marker)!r}).touch()"
    record["network"] |= {"activation": code, "own_activation": True}
    run.tree.attrs["settings"] = json.dumps(record)
    loaded = bg.load(run.save(tmp_path, overwrite=True, report=False))
    assert loaded.verdict in loaded.summary().lower()
    assert not marker.exists()
