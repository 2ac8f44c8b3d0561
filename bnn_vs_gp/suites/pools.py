"""Where jobs run: in this process, on this machine's cores, or on a Dask cluster.

Each pool takes jobs, and records every one with its outcome as it ends. Only a few jobs are in
flight at a time, so memory does not grow with the suite.
"""

import gc
import itertools
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager, suppress
from typing import Any

import psutil
from loky import ProcessPoolExecutor, get_reusable_executor

from bnn_vs_gp.backend.compilation_cache import replace_unreadable_entries
from bnn_vs_gp.backend.memory import get_memory_limit
from bnn_vs_gp.backend.signals import ignore_sigint, raise_pending_interrupt
from bnn_vs_gp.backend.threads import count_cores
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.suites.jobs import Job
from bnn_vs_gp.suites.worker import Failed, Finished, run_job
from bnn_vs_gp.validation import InputError

# Returns the arguments of `run_job`.
ArgumentGetter = Callable[[Job], tuple[Network, Dataset, Options, bool | None]]
# After an interrupt it may be called again with the same job.
Recorder = Callable[[Job, Finished | Failed], None]

_BYTES_PER_WORKER = 2e9
_IDLE_SECONDS = 120


def count_default_workers() -> int:
    """Return one worker for each core, as far as memory allows."""
    return max(min(count_cores(), int(get_memory_limit() / _BYTES_PER_WORKER)), 1)


def run_in_process(
    jobs: Iterable[Job], get_arguments: ArgumentGetter, record_outcome: Recorder
) -> None:
    """Run the jobs one by one, in this process."""

    def submit_job(job: Job) -> Future:
        future: Future = Future()
        future.set_result(run_job(*get_arguments(job)))
        return future

    _run_jobs(
        jobs, submit_job, lambda: 1, lambda job, future: record_outcome(job, _get_outcome(future))
    )


def run_on_processes(
    jobs: Iterable[Job], get_arguments: ArgumentGetter, record_outcome: Recorder, worker_count: int
) -> None:
    """Run the jobs on worker processes, which stay warm for a while in case of another suite.

    loky starts them without forking, which JAX does not survive, and without importing the
    user's script again, so that it needs no main guard.
    """
    thread_count = str(max(count_cores() // worker_count, 1))
    environment = {
        **dict.fromkeys(
            ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), thread_count
        ),
        # Or the first worker would take most of an accelerator's memory.
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        # Programs compiled for many shapes add up. loky replaces a worker that has grown this much.
        "LOKY_MAX_MEMORY_LEAK_SIZE": str(_BYTES_PER_WORKER),
    }

    def get_pool() -> ProcessPoolExecutor:
        return get_reusable_executor(
            worker_count,
            timeout=_IDLE_SECONDS,
            initializer=_initialize_worker,
            initargs=(os.getpid(),),
            env=environment,
        )

    def submit_job(job: Job) -> Future:
        return get_pool().submit(run_job, *get_arguments(job))

    # A worker's death fails every job in flight. Each is retried alone, with all the memory.
    jobs_to_retry = []

    def handle_first_attempt(job: Job, future: Future) -> None:
        if isinstance(future.exception(), BrokenExecutor):
            jobs_to_retry.append(job)
        else:
            record_outcome(job, _get_outcome(future))

    def handle_retry(job: Job, future: Future) -> None:
        outcome = _get_outcome(future)
        if isinstance(future.exception(), BrokenExecutor) and isinstance(outcome, Failed):
            outcome = outcome._replace(cause="Its worker died twice, perhaps for lack of memory.")
        record_outcome(job, outcome)

    try:
        _run_jobs(jobs, submit_job, lambda: 2 * worker_count, handle_first_attempt)
        _run_jobs(jobs_to_retry, submit_job, lambda: 1, handle_retry)
    except BaseException:
        get_pool().shutdown(kill_workers=True)
        raise


def run_on_cluster(
    jobs: Iterable[Job], get_arguments: ArgumentGetter, record_outcome: Recorder, client: Any
) -> None:
    """Run the jobs on a Dask cluster, whose scheduler moves the jobs of a worker that dies."""
    executor = client.get_executor(pure=False)

    def get_window_size() -> int:
        # If the scheduler is lost, the jobs themselves say so.
        with suppress(OSError):
            if client.status == "running":
                # An adaptive cluster grows only if it sees jobs waiting.
                return 16 + 2 * sum(client.nthreads().values())
        return 1

    def submit_job(job: Job) -> Future:
        return executor.submit(run_job, *get_arguments(job))

    try:
        _run_jobs(
            jobs,
            submit_job,
            get_window_size,
            lambda job, future: record_outcome(job, _get_outcome(future)),
        )
    finally:
        if client.status == "running":
            executor.shutdown(wait=False)


@contextmanager
def connect_client(address: str) -> Iterator[Any]:
    """Yield a Dask client of the scheduler at ``address``. It opens no port of its own."""
    try:
        from distributed import Client  # noqa: PLC0415
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'bnn-vs-gp[cluster]'.") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r}: {error}") from None
    with client:
        yield client


def _run_jobs(
    jobs: Iterable[Job],
    submit_job: Callable[[Job], Future],
    get_window_size: Callable[[], int],
    handle_result: Callable[[Job, Future], None],
) -> None:
    """Keep ``get_window_size()`` jobs in flight, and handle each as it ends.

    After an interrupt, the jobs that had already finished are still handled.
    """
    remaining_jobs = iter(jobs)
    pending: dict[Future, Job] = {}
    try:
        while True:
            raise_pending_interrupt()
            for job in itertools.islice(remaining_jobs, max(get_window_size() - len(pending), 0)):
                try:
                    future = submit_job(job)
                except Exception as error:
                    future = Future()
                    future.set_exception(error)
                pending[future] = job
            if not pending:
                return
            # The timeout lets the window follow a cluster that grows during long jobs.
            for future in wait(pending, timeout=5, return_when=FIRST_COMPLETED).done:
                handle_result(pending[future], future)
                del pending[future]
    except KeyboardInterrupt:
        with ignore_sigint():
            for future, job in pending.items():
                if future.done() and isinstance(_get_outcome(future), Finished):
                    handle_result(job, future)
        raise


def _get_outcome(future: Future) -> Finished | Failed:
    if future.cancelled():
        return Failed("The cluster cancelled the job, or its scheduler was lost.", "")
    error = future.exception()
    return Failed.from_error(error) if error else future.result()


def _initialize_worker(runner_pid: int) -> None:
    """Start a worker: it leaves signals to the runner, and does not outlive it."""

    def exit_with_runner() -> None:
        while not threading.Event().wait(1):
            if os.getppid() != runner_pid or not psutil.pid_exists(runner_pid):
                os._exit(1)

    # Importing JAX makes a million lasting objects, which Python would keep scanning for cycles.
    gc.set_threshold(50_000, 3, 3)
    # A signal to the process group must not kill a worker that is sending a finished job.
    for number in signal.valid_signals():
        if getattr(number, "name", "") in ("SIGINT", "SIGTERM", "SIGHUP"):
            signal.signal(number, signal.SIG_IGN)
    replace_unreadable_entries()
    threading.Thread(target=exit_with_runner, daemon=True).start()
