"""Suites end to end: in this process, on worker processes, and on a real Dask cluster."""

import html
import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

import bnn_vs_gp as bg
from bnn_vs_gp.cli.main import app
from bnn_vs_gp.results.row import NUMBER_COLUMNS
from bnn_vs_gp.suites import worker

pytestmark = pytest.mark.integration

NETWORK = {"depth": 1, "width": 4}
SETTINGS = {"evidence": False, "target_ess": 100, "noise_var": 0.1, "standardize": False}
DATA = {"source": "line", "test_rows": 5}
SUITE = {"data": DATA, "network": NETWORK, "settings": SETTINGS, "seeds": 8}
IN_PROCESS = {"workers": 1, "figures": False, "progress": False}


def select_numbers(suite):
    return suite.to_frame()[["key", "verdict", *NUMBER_COLUMNS]]


def list_finished_jobs(job_directory):
    """Each finished job, with the time at which its run was written."""
    records = job_directory.glob("jobs/*/job.json")
    return {record.parent.name: (record.parent / "run.nc").stat().st_mtime_ns for record in records}


def wait_until(condition, timeout=600):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return value


@contextmanager
def start_python(*arguments, cwd):
    """A Python process in a group of its own, none of which outlives the block."""
    process = subprocess.Popen([sys.executable, *arguments], cwd=cwd, start_new_session=True)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module", autouse=True)
def _share_compilation_cache(tmp_path_factory):
    """The many processes below compile each program once between them."""
    with pytest.MonkeyPatch.context() as patch:
        if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
            patch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.mktemp("jax")))
        patch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        yield


@pytest.fixture(scope="module")
def local_suite(tmp_path_factory):
    return bg.run_suite(SUITE, tmp_path_factory.mktemp("local"), **IN_PROCESS)


@pytest.fixture
def compared_seeds(monkeypatch):
    """The seeds that reach ``compare`` in this process."""
    seeds, run_comparison = [], worker.run_comparison

    def record_seed(net, data, options):
        seeds.append(options.seed)
        return run_comparison(net, data, options)

    monkeypatch.setattr(worker, "run_comparison", record_seed)
    return seeds


def test_a_job_is_the_plain_comparison_and_opens_as_one(local_suite):
    net, data = bg.paper_network(**NETWORK), bg.problem("line").subsample(test_rows=5)
    plain = bg.compare(net, data, **SETTINGS, seed=3, progress=False)
    row = local_suite.to_frame().set_index("seed").loc[3]
    assert (row.gap, row.verdict) == (plain.gap, plain.verdict)
    assert (bg.load(local_suite.folder / row.run).bnn.mean == plain.bnn.mean).all()


def test_the_suite_saves_its_tables_and_links_to_every_report(local_suite):
    pd.testing.assert_frame_equal(bg.load(local_suite.folder).to_frame(), local_suite.to_frame())
    exported = pd.read_csv(local_suite.folder / "jobs.csv")
    assert list(exported["gap"]) == pytest.approx(list(local_suite.to_frame()["gap"]), rel=1e-14)
    assert len(json.loads((local_suite.folder / "summary.json").read_text())["jobs"]) == 8
    links = re.findall(r'<a href="([^"]+)"', (local_suite.folder / "report.html").read_text())
    assert len(set(links)) == 8
    for link in links:
        sentence = bg.load((local_suite.folder / link).parent).sentence
        assert sentence in html.unescape((local_suite.folder / link).read_text())


def test_a_rerun_does_only_what_is_new_changed_or_damaged(tmp_path, compared_seeds):
    first = bg.run_suite(SUITE | {"seeds": 3}, tmp_path, **IN_PROCESS).to_frame()
    (tmp_path / first.run[1] / "run.nc").write_bytes(b"cut short")
    (tmp_path / first.run[2] / "report.html").unlink()
    second_run = bg.run_suite(
        SUITE | {"seeds": 4, "data": DATA | {"name": "new"}}, tmp_path, **IN_PROCESS
    )
    assert compared_seeds == [0, 1, 2, 1, 3]
    assert second_run.counts == {"finished": 4, "failed": 0, "waiting": 0, "reused": 2}
    assert (tmp_path / first.run[2] / "report.html").is_file()
    bg.run_suite(
        SUITE | {"seeds": 1, "network": NETWORK | {"bias_var": 0.3}}, tmp_path, **IN_PROCESS
    )
    assert compared_seeds[5:] == [0]
    assert list(bg.suite_jobs(SUITE, tmp_path)["status"]) == ["finished"] * 4 + ["waiting"] * 4


def test_a_job_that_the_user_resumed_is_reused_and_not_overwritten(tmp_path):
    job_directory = (
        tmp_path / bg.run_suite(SUITE | {"seeds": 1}, tmp_path, **IN_PROCESS).to_frame().run[0]
    )
    before = bg.load(job_directory)
    extended = before.resume(target_ess=2 * round(before.ess))
    extended.save(job_directory, overwrite=True, report=False)
    second_run = bg.run_suite(SUITE | {"seeds": 1}, tmp_path, **IN_PROCESS)
    assert second_run.to_frame().ess[0] == bg.load(job_directory).ess == extended.ess > before.ess

    extended.resume(gap_tolerance=1e-6).save(job_directory, overwrite=True, report=False)
    assert (
        bg.run_suite(SUITE | {"seeds": 1}, tmp_path, **IN_PROCESS).to_frame().verdict[0]
        == "differs"
    )


@pytest.mark.slow
def test_figures_are_added_later_without_sampling_again(tmp_path, compared_seeds):
    suite = bg.run_suite(SUITE | {"seeds": 1}, tmp_path, **IN_PROCESS)
    report = tmp_path / suite.to_frame().run[0] / "report.html"
    assert "<img" not in report.read_text()
    bg.run_suite(SUITE | {"seeds": 1}, tmp_path, **IN_PROCESS | {"figures": True})
    assert "<img" in report.read_text()
    assert compared_seeds == [0]


def test_a_job_interrupted_by_ctrl_c_is_not_finished(tmp_path, monkeypatch):
    monkeypatch.setattr(bg.Comparison, "interrupted", property(lambda r: r.options.seed == 2))
    suite = bg.run_suite(SUITE, tmp_path, **IN_PROCESS)
    assert list(suite.to_frame()["status"]) == ["finished"] * 2 + ["waiting"] * 6
    assert len(list_finished_jobs(tmp_path)) == 2
    assert "6 waiting" in (tmp_path / "report.html").read_text()


def test_a_failing_job_is_recorded_while_the_others_continue(tmp_path):
    (tmp_path / "suite.toml").write_text(
        "data = {source = 'line', test_rows = 5}\n"
        "network = {depth = 1, width = 4}\n"
        "settings = {evidence = false, target_ess = 100, noise_var = [[0.1, 0.2], 0.1]}\n"
    )
    arguments = ["suite", str(tmp_path / "suite.toml"), "--out", str(tmp_path / "out"), "--json"]
    completed = CliRunner().invoke(app, [*arguments, "--workers", "1", "--no-figures"])
    assert completed.exit_code == 1
    failed_job, finished_job = json.loads(completed.stdout)["jobs"]
    assert (failed_job["status"], finished_job["status"]) == ("failed", "finished")
    assert "noise_var" in failed_job["reason"]
    assert "Traceback" in (tmp_path / "out" / failed_job["run"] / "error.txt").read_text()


def test_the_directory_is_checked_before_any_job(tmp_path, local_suite, compared_seeds):
    (tmp_path / "report.html").write_text("someone's worker_command")
    for out in (tmp_path, tmp_path / "report.html" / "below"):
        with pytest.raises(bg.InputError, match=r"already holds|Cannot write"):
            bg.run_suite(SUITE, out, **IN_PROCESS)
    with pytest.raises(bg.InputError, match="already holds"):
        bg.run_suite(SUITE | {"name": "another"}, local_suite.folder, **IN_PROCESS)
    assert not compared_seeds


def write_study(directory, seeds):
    directory.mkdir(exist_ok=True)
    (directory / "study.toml").write_text(
        f"seeds = {seeds}\n"
        "data = {source = 'line', test_rows = 5}\n"
        "network = {depth = 1, width = 4}\n"
        "settings = {evidence = false, target_ess = 100}\n"
    )
    return directory / "study.toml"


def read_seeds(directory):
    return list(pd.read_csv(directory / "jobs.csv")["seed"])


def test_suite_files_of_one_name_keep_both_results_and_each_continues_its_own(
    tmp_path, monkeypatch, compared_seeds
):
    monkeypatch.chdir(tmp_path)
    first = bg.run_suite(write_study(tmp_path / "a", [0]), **IN_PROCESS)
    second = bg.run_suite(write_study(tmp_path / "b", [0, 1]), **IN_PROCESS)
    assert (first.folder.name, second.folder.name) == ("study-suite", "study-suite-2")
    assert (read_seeds(first.folder), read_seeds(second.folder)) == ([0], [0, 1])
    assert bg.load(second.folder / second.to_frame().run[0]).gap == first.to_frame().gap[0]

    write_study(tmp_path / "b", [1])
    assert list(bg.suite_jobs("b/study.toml")["status"]) == ["finished"]
    assert bg.run_suite("b/study.toml", **IN_PROCESS).folder == second.folder
    assert bg.run_suite("b/../a/study.toml", **IN_PROCESS).folder == first.folder
    with pytest.raises(bg.InputError, match="already holds"):
        bg.run_suite("b/study.toml", first.folder, **IN_PROCESS)
    (tmp_path / "a").rename(tmp_path / "moved")
    assert bg.run_suite("moved/study.toml", **IN_PROCESS).folder == first.folder
    assert compared_seeds == [0, 1]


def test_a_directory_with_no_file_on_record_is_continued_only_if_no_row_is_lost(
    tmp_path, monkeypatch, compared_seeds
):
    monkeypatch.chdir(tmp_path)
    directory = bg.run_suite(write_study(tmp_path / "a", [0]), **IN_PROCESS).folder
    # As in format 1.
    (directory / "jobs/suite.json").write_text('{"name": "study"}')
    assert bg.run_suite(write_study(tmp_path / "b", [1]), **IN_PROCESS).folder != directory
    assert bg.run_suite("a/study.toml", **IN_PROCESS).folder == directory

    results = [bg.run_suite(SUITE | {"seeds": seeds}, **IN_PROCESS) for seeds in ([2], [2, 3], [3])]
    assert [read_seeds(result.folder) for result in results] == [[2, 3], [2, 3], [3]]
    assert compared_seeds == [0, 1, 2, 3]


def test_an_interrupt_while_a_job_is_written_does_not_lose_it(tmp_path, monkeypatch):
    write_bytes = Path.write_bytes

    def interrupt_once(path, content):
        if path.name == "run.nc":
            monkeypatch.undo()
            raise KeyboardInterrupt
        return write_bytes(path, content)

    monkeypatch.setattr(Path, "write_bytes", interrupt_once)
    suite = bg.run_suite(SUITE, tmp_path, **IN_PROCESS)
    assert (suite.counts["finished"], suite.counts["waiting"]) == (1, 7)
    assert list(bg.suite_jobs(SUITE, tmp_path)["status"]) == list(suite.to_frame()["status"])


@pytest.mark.parametrize(
    ("signal_name", "send_signal"),
    [
        ("SIGTERM", os.killpg),
        pytest.param("SIGTERM", os.kill, marks=pytest.mark.slow),
        pytest.param("SIGHUP", os.killpg, marks=pytest.mark.slow),
        pytest.param("SIGHUP", os.kill, marks=pytest.mark.slow),
    ],
)
def test_a_termination_signal_loses_no_finished_job(tmp_path, signal_name, send_signal):
    arguments = ["suite", write_study(tmp_path, 500), "--workers", "2", "--no-figures"]
    script, directory = "from bnn_vs_gp.cli.main import main; main()", tmp_path / "runs/study-suite"
    with start_python("-c", script, *arguments, cwd=tmp_path) as runner:
        before = wait_until(lambda: list_finished_jobs(directory))
        children = psutil.Process(runner.pid).children()
        send_signal(runner.pid, getattr(signal, signal_name))
        assert runner.wait(120) in (130, 128 + getattr(signal, signal_name))
    wait_until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children), 120)
    counts = bg.load(directory).counts
    assert before.items() <= list_finished_jobs(directory).items()
    assert (counts["finished"], counts["failed"]) == (len(list_finished_jobs(directory)), 0)


def test_a_name_stays_text_in_files_and_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "=1+1 ../../<script>alert(1)</script> $x^{$ [bold]\x1b[2J"
    suite = bg.run_suite(
        SUITE | {"name": name, "seeds": 1, "data": DATA | {"name": name}}, **IN_PROCESS
    )
    (job,) = tmp_path.glob("runs/*/jobs/*/run.nc")
    assert re.fullmatch(r"[\w/-]+", job.parent.relative_to(tmp_path).as_posix())
    for page in (suite.folder / "report.html", job.with_name("report.html")):
        assert "<script>alert" not in page.read_text()
        assert "&lt;script&gt;alert(1)" in page.read_text()
    for table in ("jobs.csv", "table.csv"):
        assert pd.read_csv(suite.folder / table)["data"][0].startswith("'=1+1")
    assert r"\$x\textasciicircum{}\{\$" in (suite.folder / "table.tex").read_text()
    assert "[bold]" in repr(suite)
    assert "\x1b" not in repr(suite)


def test_a_comparison_then_two_workers_in_a_bare_script_that_ends_or_is_killed(
    tmp_path, local_suite, compared_seeds
):
    (tmp_path / "script.py").write_text(
        "import bnn_vs_gp as bg\n"
        "data = bg.problem('line').subsample(test_rows=5)\n"
        f"bg.compare(bg.Network(**{NETWORK}), data, **{SETTINGS})\n"
        "import sys\n"
        f"bg.run_suite({SUITE} | dict(seeds=int(sys.argv[1])), sys.argv[2], workers=2)\n"
    )
    with start_python("script.py", "2", "whole", cwd=tmp_path) as runner:
        assert runner.wait(300) == 0
    assert len(list_finished_jobs(tmp_path / "whole")) == 2

    out = tmp_path / "out"
    with start_python("script.py", "50", "out", cwd=tmp_path) as runner:
        wait_until(lambda: len(list_finished_jobs(out)) >= 3 or runner.poll() is not None)
        children = psutil.Process(runner.pid).children()
        runner.kill()
    assert len(children) >= 2
    wait_until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children), 120)

    finished_jobs, job_table = list_finished_jobs(out), bg.suite_jobs(SUITE, out)
    suite = bg.run_suite(SUITE, out, **IN_PROCESS)
    assert compared_seeds == list(job_table.query("status == 'waiting'")["seed"])
    assert len(compared_seeds) <= 5
    assert finished_jobs.items() <= list_finished_jobs(out).items()
    pd.testing.assert_frame_equal(select_numbers(suite), select_numbers(local_suite))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["worker", "process group"])
def test_local_workers_that_are_stopped_lose_no_job(tmp_path, local_suite, target):
    script = f"import bnn_vs_gp as bg; bg.run_suite({SUITE | {'seeds': 30}}, 'out', workers=2)"
    with start_python("-c", script, cwd=tmp_path) as runner:
        wait_until(lambda: list_finished_jobs(tmp_path / "out"))
        if target == "worker":
            max(psutil.Process(runner.pid).children(), key=lambda c: c.memory_info().rss).kill()
        else:
            os.killpg(runner.pid, signal.SIGINT)
        assert runner.wait(600) == 0
    suite = bg.load(tmp_path / "out")
    assert suite.counts["failed"] == 0
    assert suite.counts["finished"] == len(list_finished_jobs(tmp_path / "out"))
    if target == "worker":
        pd.testing.assert_frame_equal(select_numbers(suite).head(8), select_numbers(local_suite))
    assert (suite.counts["waiting"] == 0) == (target == "worker")


def test_a_dask_cluster_gives_the_local_numbers_though_a_worker_is_killed(tmp_path, local_suite):
    distributed = pytest.importorskip("distributed")

    # Even with no dashboard Dask serves HTTP, and on every interface unless it is told otherwise.
    loopback_flags = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    scheduler_file, cluster_directory = tmp_path / "scheduler.json", tmp_path / "cluster"
    cluster_directory.mkdir()
    dask = [*loopback_flags, "--scheduler-file", str(scheduler_file)]
    worker_command = [
        "-m",
        "dask",
        "worker",
        *dask,
        "--no-nanny",
        "--nthreads",
        "1",
        "--memory-limit",
        "0",
    ]
    with (
        start_python(
            "-m", "dask", "scheduler", "--port", "0", *dask, cwd=cluster_directory
        ) as scheduler,
        start_python(*worker_command, cwd=cluster_directory) as first,
        start_python(*worker_command, cwd=cluster_directory) as second,
        distributed.Client(scheduler_file=str(scheduler_file), set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=600)
        for process in (scheduler, first, second):
            sockets = psutil.Process(process.pid).net_connections()
            assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
        pids = client.run(os.getpid)

        def kill_busy_worker():
            address = wait_until(lambda: next(iter(client.call_stack()), None))
            os.kill(pids[address], signal.SIGKILL)

        with ThreadPoolExecutor(1) as pool:
            killed = pool.submit(kill_busy_worker)
            executor = {"scheduler": client.scheduler.address, "workers": None}
            suite = bg.run_suite(SUITE, tmp_path / "out", **IN_PROCESS | executor)
            killed.result()
        assert {first.poll(), second.poll()} == {None, -signal.SIGKILL}
        pd.testing.assert_frame_equal(select_numbers(suite), select_numbers(local_suite))

        executor = {"client": client, "workers": None}
        extended_suite = bg.run_suite(
            SUITE | {"seeds": 9}, tmp_path / "out", **IN_PROCESS | executor
        )
        assert extended_suite.counts == {"finished": 9, "failed": 0, "waiting": 0, "reused": 8}
        assert client.status == "running"
    assert not list(cluster_directory.rglob("run.nc"))
