"""A suite's output directory, which holds each finished job under its key."""

import itertools
import json
import math
import os
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from bnn_vs_gp.backend.files import (
    RUN_FILES,
    PathLike,
    check_output,
    replace_file,
    replace_files,
    to_file_name,
)
from bnn_vs_gp.results.format import read_tree
from bnn_vs_gp.results.row import build_comparison_row
from bnn_vs_gp.results.trees import to_json_value
from bnn_vs_gp.studies.compare import Comparison
from bnn_vs_gp.suites.jobs import Job, Plan
from bnn_vs_gp.suites.result import TABLE_FILES
from bnn_vs_gp.suites.worker import Failed, Finished
from bnn_vs_gp.validation import InputError

DEFAULT_PARENT = Path("runs")


class Store:
    """Each job is a saved run in ``jobs/``. Its ``job.json``, written last, proves it complete."""

    def __init__(self, directory: PathLike) -> None:
        self.directory = Path(directory).expanduser()
        self._marker = self.directory / "jobs" / "suite.json"
        # By key alone, so that renaming a data set does not lose its jobs.
        self._directory_names = {
            path.name.rpartition("-")[2]: path.name for path in self.directory.glob("jobs/*-*")
        }

    def is_owned_by(self, plan: Plan, *, is_explicit: bool) -> bool:
        """Return whether the suite may replace the tables in this directory.

        A suite is identified by its name and its file. With no file on record, or one that has
        been moved, the suite must list every job that the tables do, unless the user chose the
        directory (``is_explicit``).
        """
        marker = _read_json(self._marker) or {}
        if marker.get("name") != plan.name:
            return False
        if marker.get("file") and (file := (self.directory.resolve() / marker["file"])).is_file():
            return plan.file is not None and file.samefile(plan.file)
        summary = _read_json(self.directory / "summary.json")
        keys = (
            {job["key"] for job in summary.get("jobs", [])}
            if summary
            else set(self._directory_names)
        )
        return is_explicit or keys <= {job.key for job in plan.jobs}

    def claim_directory(self, plan: Plan, overwrite: bool) -> None:
        """Record the suite as the owner. Refuse a directory that is unwritable or has a run."""
        check_output(self.directory, overwrite=overwrite, names=RUN_FILES + TABLE_FILES)
        # Relative, so that it holds after a project is moved together with its runs.
        file = plan.file and _get_relative_path(plan.file, self.directory.resolve())
        _write_text(self._marker, json.dumps({"name": plan.name, "file": file}))

    def copy_jobs(self, source: "Store", jobs: Iterable[Job]) -> None:
        """Copy those of ``jobs`` that ``source`` has finished and this directory has not begun."""
        for job in jobs:
            if job.key not in self._directory_names and (finished := source.read_finished(job)):
                paths = (source.get_path(job) / name for name in RUN_FILES)
                files = {path.name: path.read_bytes() for path in paths if path.is_file()}
                self.save_outcome(job, finished._replace(files=files))

    def get_path(self, job: Job) -> Path:
        """Return the job's own directory."""
        return self.directory / "jobs" / self._directory_names.get(job.key, job.name)

    def load_comparison(self, job: Job) -> Comparison:
        """Return the job's saved run."""
        path = self.get_path(job) / "run.nc"
        tree = read_tree(path)
        if tree.attrs["kind"] != "comparison":
            raise InputError(f"{path} holds a {tree.attrs['kind']} run, not a comparison.")
        return Comparison(tree)

    def read_finished(self, job: Job) -> Finished | None:
        """Return the job's row, without its files, if its run is there and intact."""
        record, run = _read_json(self.get_path(job) / "job.json"), self.get_path(job) / "run.nc"
        if record is None or not run.is_file():
            return None
        if zlib.crc32(run.read_bytes()) != record["crc32"]:
            # Either it is damaged, or the user has resumed it, and that work must not be lost.
            try:
                result = self.load_comparison(job)
            except InputError:
                return None
            return Finished(
                build_comparison_row(result) | {"seconds": result.timings["total"]}, {}, True
            )
        row = {name: math.nan if value is None else value for name, value in record["row"].items()}
        return Finished(row, {}, record["figures"])

    def save_outcome(self, job: Job, outcome: Finished | Failed) -> None:
        """Write a job's files, or the cause of its failure."""
        directory = self.get_path(job)
        self._directory_names[job.key] = directory.name
        if isinstance(outcome, Failed):
            _write_text(directory / "error.txt", f"{outcome.cause}\n\n{outcome.details}")
            return
        with replace_files(directory) as staging:
            for name, content in outcome.files.items():
                (staging / name).write_bytes(content)
        crc32 = zlib.crc32((directory / "run.nc").read_bytes())
        record = {"row": outcome.row, "crc32": crc32, "figures": outcome.has_figures}
        _write_text(directory / "job.json", json.dumps(to_json_value(record)))
        (directory / "error.txt").unlink(missing_ok=True)


def list_default_stores(name: str) -> list[Store]:
    """Return the existing default directories of suites called ``name``, oldest first."""
    stem = f"{to_file_name(name)}-suite"
    paths = [*DEFAULT_PARENT.glob(stem), *DEFAULT_PARENT.glob(f"{stem}-[0-9]*")]
    return [Store(path) for path in sorted(paths, key=lambda path: (len(path.name), path.name))]


def claim_store(plan: Plan, directory: PathLike | None, overwrite: bool) -> Store:
    """Return the store in ``directory``, or else the suite's own default one, which may be new."""
    if directory:
        store = Store(directory)
        store.claim_directory(plan, overwrite or store.is_owned_by(plan, is_explicit=True))
        return store
    same_name_stores = list_default_stores(plan.name)
    owned_stores = (
        store for store in same_name_stores if store.is_owned_by(plan, is_explicit=False)
    )
    store = next(owned_stores, None) or Store(_create_default_directory(plan.name))
    store.claim_directory(plan, overwrite=True)
    # An edited dict is a new suite, and must not repeat the jobs that it shares with the old one.
    for other_store in same_name_stores:
        store.copy_jobs(other_store, plan.jobs)
    return store


def _create_default_directory(name: str) -> Path:
    check_output(DEFAULT_PARENT, overwrite=True)
    for number in itertools.count(1):
        directory = DEFAULT_PARENT / (f"{to_file_name(name)}-suite" + f"-{number}" * (number > 1))
        with suppress(FileExistsError):
            directory.mkdir(parents=True)
            break
    return directory


def _get_relative_path(path: Path, start: Path) -> str:
    # Windows has no relative path between two drives.
    return os.path.relpath(path, start) if path.anchor == start.anchor else str(path)


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def _write_text(path: Path, text: str) -> None:
    with replace_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="replace")
