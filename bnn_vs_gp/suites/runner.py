"""Running a suite: skip what is finished, keep each job as it ends, and write the report."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import pandas as pd

from bnn_vs_gp.backend.files import PathLike
from bnn_vs_gp.backend.progress import show_progress
from bnn_vs_gp.backend.signals import ignore_sigint
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.formatting import format_count, make_printable
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.suites import pools
from bnn_vs_gp.suites.jobs import Job, Split, build_plan
from bnn_vs_gp.suites.result import Suite, build_suite
from bnn_vs_gp.suites.store import Store, claim_store, list_default_stores
from bnn_vs_gp.suites.suite_file import read_suite
from bnn_vs_gp.suites.worker import Failed, Finished, render_report
from bnn_vs_gp.validation import InputError, validate_integer

# A suite of no more jobs than this draws every figure, however quick its jobs are.
MAX_JOBS_WITH_FIGURES = 50


def suite_jobs(suite: PathLike | Mapping[str, Any], out: PathLike | None = None) -> pd.DataFrame:
    """Check a suite and list its jobs, without running or writing anything.

    Args:
        suite: A TOML file, or a dict of the same form.
        out: The suite's directory, as for `run_suite`.

    Returns:
        One row for each job, whose ``status`` is ``"finished"`` or ``"waiting"``.
    """
    plan = build_plan(read_suite(suite))
    stores = [Store(out)] if out else list_default_stores(plan.name)
    statuses = (
        "finished" if any(store.read_finished(job) for store in stores) else "waiting"
        for job in plan.jobs
    )
    return pd.DataFrame(
        {**job.labels, "key": job.key, "status": next(statuses)} for job in plan.jobs
    )


def run_suite(
    suite: PathLike | Mapping[str, Any],
    out: PathLike | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    client: Any = None,
    figures: bool | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Suite:
    """Compare over a grid of data sets, networks, settings, splits and seeds.

    Jobs that ``out`` already holds are skipped. A job that fails is recorded with its cause while
    the rest go on. Ctrl-C ends the suite early, with the jobs that are finished.

    Args:
        suite: A TOML file, or a dict of the same form. A dict may also hold ``Network`` values,
            and a ``Dataset`` or a DataFrame as a source.
        out: The directory for the jobs and the report. By default ``runs/NAME-suite``, or
            ``runs/NAME-suite-2`` and so on if that belongs to another suite of the same name.
        workers: How many processes to use on this machine: by default, one for each core.
            With 1, jobs run in this process.
        scheduler: The address of a Dask scheduler to run the jobs on instead.
        client: A ``dask.distributed.Client`` to run them on instead.
        figures: Whether each job's report has figures. By default it has, unless the suite has
            over 50 jobs and this one took under 5 seconds.
        overwrite: Whether to replace another run's report in ``out``. No job is ever deleted.
        progress: Whether to show progress on standard error.

    Returns:
        The suite, which is also saved in ``out``.
    """
    start_time = time.perf_counter()
    _validate_executor(workers, scheduler, client)
    plan = build_plan(read_suite(suite))
    store = claim_store(plan, out, overwrite)

    jobs = {job.key: job for job in plan.jobs}
    outcomes: dict[str, Finished | Failed] = {
        key: finished for key, job in jobs.items() if (finished := store.read_finished(job))
    }
    reused_keys = list(outcomes)
    waiting_jobs = [job for key, job in jobs.items() if key not in outcomes]
    with_figures = True if figures is None and len(jobs) <= MAX_JOBS_WITH_FIGURES else figures
    load_data = functools.lru_cache(maxsize=1)(Split.load_data)

    def get_arguments(job: Job) -> tuple[Network, Dataset, Options, bool | None]:
        return job.net, load_data(job.split), job.options, with_figures

    failed_keys: set[str] = set()

    def record_outcome(job: Job, outcome: Finished | Failed) -> None:
        store.save_outcome(job, outcome)
        if isinstance(outcome, Finished):
            outcomes[job.key], description = outcome._replace(files={}), outcome.row["verdict"]
        else:
            outcomes[job.key], description = outcome, outcome.cause
            failed_keys.add(job.key)
        update_progress(
            len(outcomes), status := _format_progress(len(outcomes), len(failed_keys), len(jobs))
        )
        if progress and _is_logging():
            print(make_printable(f"{status}. {job.name}: {description}"), file=sys.stderr)

    try:
        with ExitStack() as stack:
            if scheduler is not None and waiting_jobs:
                client = stack.enter_context(pools.connect_client(scheduler))
            update_progress = stack.enter_context(show_progress("Jobs", len(jobs), show=progress))
            has_no_workers = client is not None and not client.nthreads()
            update_progress(
                len(reused_keys),
                _format_progress(len(reused_keys), 0, len(jobs))
                + ", no worker yet" * has_no_workers,
            )
            if not waiting_jobs or workers == 1:
                pools.run_in_process(waiting_jobs, get_arguments, record_outcome)
            elif client is not None:
                pools.run_on_cluster(waiting_jobs, get_arguments, record_outcome, client)
            else:
                workers = min(workers or pools.count_default_workers(), len(waiting_jobs))
                pools.run_on_processes(waiting_jobs, get_arguments, record_outcome, workers)
        _redraw_reports(store, [jobs[key] for key in reused_keys], figures, progress)
    except KeyboardInterrupt:
        pass  # The report says which jobs are still waiting.

    with ignore_sigint():
        rows = [_build_row(job, outcomes.get(job.key), store) for job in plan.jobs]
        result = build_suite(plan, rows, len(reused_keys), time.perf_counter() - start_time)
        result.folder = result.save(store.directory, overwrite=True)
    return result


def _validate_executor(workers: int | None, scheduler: str | None, client: Any) -> None:
    if sum(option is not None for option in (workers, scheduler, client)) > 1:
        raise InputError("Give only one of workers, scheduler and client.")
    if workers is not None:
        validate_integer("workers", workers, maximum=1024)
    if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
        raise InputError("scheduler must be an address, such as tcp://127.0.0.1:8786.")
    if client is not None and not hasattr(client, "get_executor"):
        raise InputError(f"client must be a Dask Client, not a {type(client).__name__}.")


def _format_progress(completed_count: int, failure_count: int, job_count: int) -> str:
    text = f"{completed_count:,} of {format_count(job_count, 'job')}"
    return f"{text}, {failure_count:,} failed" if failure_count else text


def _is_logging() -> bool:
    """Return whether standard error is a log, such as a batch job's, where no bar moves."""
    return not sys.stderr.isatty() and "ipykernel" not in sys.modules


def _redraw_reports(store: Store, jobs: list[Job], figures: bool | None, progress: bool) -> None:
    """From the saved runs, make any report that is missing or lacks the figures asked for."""
    stale_jobs = [
        (job, finished)
        for job in jobs
        if (finished := store.read_finished(job))
        and (
            (figures and not finished.has_figures)
            or not (store.get_path(job) / "report.html").is_file()
        )
    ]
    with show_progress(
        "Reports", len(stale_jobs), show=progress and bool(stale_jobs)
    ) as update_progress:
        for index, (job, finished) in enumerate(stale_jobs, start=1):
            report, has_figures = render_report(
                store.load_comparison(job), finished.has_figures if figures is None else figures
            )
            store.save_outcome(job, Finished(finished.row, {"report.html": report}, has_figures))
            update_progress(index)


def _build_row(job: Job, outcome: Finished | Failed | None, store: Store) -> dict[str, Any]:
    row = {**job.labels, "status": "waiting", "key": job.key}
    if outcome is not None:
        row["run"] = store.get_path(job).relative_to(store.directory).as_posix()
    if isinstance(outcome, Finished):
        row |= {"status": "finished", **outcome.row}
    elif isinstance(outcome, Failed):
        row |= {"status": "failed", "reason": make_printable(outcome.cause)[:1000]}
    return row
