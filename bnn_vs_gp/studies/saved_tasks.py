"""The record of a task in its checkpoint directory, and finding those in an output directory."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bnn_vs_gp.backend.checkpoints import use_checkpoint_store
from bnn_vs_gp.results.checkpoints import Checkpoint, CheckpointScope
from bnn_vs_gp.results.format import read_tree, write_tree
from bnn_vs_gp.results.trees import build_tree, get_versions, read_dataset
from bnn_vs_gp.studies.run import Run
from bnn_vs_gp.studies.tasks import TASK_TYPES, Task
from bnn_vs_gp.validation import InputError

_CHECKPOINT_PATTERN = "checkpoint-" + "[0-9a-f]" * 12


@dataclass(frozen=True)
class SavedTask:
    """A task as its checkpoint directory records it.

    Attributes:
        task: The task.
        directory: The checkpoint directory, which is inside the output directory.
        run_digest: The hash of the output directory's ``run.nc`` when the task began, if any.
        continues_run: Whether that ``run.nc`` is an earlier state of this task.
    """

    task: Task
    directory: Path
    run_digest: str | None
    continues_run: bool

    def write_files(self, include_inputs: bool = True) -> None:
        """Write ``task.nc``, and the data or the previous result as ``inputs.nc``."""
        task = self.task
        if include_inputs:
            tree = (
                task.previous.tree
                if task.previous
                else build_tree("inputs", {}, {}, data=task.data)
            )
            write_tree(tree, self.directory / "inputs.nc")
        state = {
            "kind": task.kind,
            "run_digest": self.run_digest,
            "continues_run": self.continues_run,
        }
        write_tree(build_tree("task", {}, task.to_settings() | state), self.directory / "task.nc")

    def load_partial_result(self) -> Run:
        """Return the comparison or width study that the checkpoint holds."""
        checkpoint = Checkpoint(self.directory, lambda: self.directory)
        with use_checkpoint_store(CheckpointScope(checkpoint)):
            result = self.task.read_partial_result()
        if result is None:
            raise InputError(
                f"{self.directory.parent} holds the checkpoint of an unfinished {self.task.kind} "
                "run, with no result yet. Continue it with bnn-vs-gp resume."
            )
        return result

    def is_superseded(self) -> bool:
        """Return whether an intact run was saved in the output directory after the task began."""
        output_directory = self.directory.parent
        if compute_run_digest(output_directory) not in (None, self.run_digest):
            with suppress(InputError):
                read_tree(output_directory / "run.nc")
                return True
        return False


def create_checkpoint(
    directory: Path | None, create_directory: Callable[[], Path], interval: float | None
) -> Checkpoint:
    """Return a `Checkpoint` that reuses steps only under the current library versions."""
    return Checkpoint(directory, create_directory, repr(get_versions()), interval)


def list_checkpoint_directories(output_directory: Path) -> list[Path]:
    """Return the checkpoint directories in ``output_directory``, most recently written first."""
    directories = output_directory.glob(_CHECKPOINT_PATTERN)
    return sorted(directories, key=lambda path: path.stat().st_mtime_ns, reverse=True)


def read_saved_task(directory: Path) -> SavedTask | None:
    """Return the task that a checkpoint directory records, or None if the record is damaged."""
    with suppress(InputError, OSError):
        settings = json.loads(read_tree(directory / "task.nc").attrs["settings"])
        inputs, task_type = read_tree(directory / "inputs.nc"), TASK_TYPES[settings["kind"]]
        data = read_dataset(inputs) if "data" in inputs.attrs else None
        previous = task_type.result_type(inputs) if inputs.attrs["kind"] == task_type.kind else None
        task = task_type.from_settings(settings, data, previous)
        return SavedTask(task, directory, settings["run_digest"], settings["continues_run"])
    return None


def find_saved_tasks(output_directory: Path) -> list[SavedTask]:
    """Return the intact tasks that no later save has superseded, most recent first."""
    return [
        saved_task
        for directory in list_checkpoint_directories(output_directory)
        if (saved_task := read_saved_task(directory)) and not saved_task.is_superseded()
    ]


def compute_run_digest(output_directory: Path) -> str | None:
    """Return the hash of the directory's ``run.nc``, or None if there is none."""
    with suppress(FileNotFoundError), (output_directory / "run.nc").open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None
