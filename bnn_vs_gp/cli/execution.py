"""Running a task with checkpoints, saving its result, and saying how to continue."""

from __future__ import annotations

import shlex
import shutil
import sys
from contextlib import nullcontext, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import typer

import bnn_vs_gp as bg
from bnn_vs_gp import studies
from bnn_vs_gp.backend.deadline import DeadlineExceededError
from bnn_vs_gp.backend.files import RUN_FILES, create_unique_directory
from bnn_vs_gp.backend.signals import TolerantStream, ignore_sigint, was_interrupted
from bnn_vs_gp.cli.output import INTERRUPTED_STATUS, OutputOptions, print_message, print_result
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from bnn_vs_gp.studies.run import Run
    from bnn_vs_gp.studies.tasks import Task


def execute_task(
    task: Task,
    default_name: str,
    output: OutputOptions,
    *,
    continues_run: bool = False,
    checkpoint_name: str | None = None,
) -> None:
    """Run a task to its end or to a signal, then save and print the result.

    If the output directory holds a checkpoint of the same task, the task continues from it.

    Args:
        task: What to compute.
        default_name: Names the output directory if ``output`` has none.
        output: The output options.
        continues_run: Whether the run in the output directory is an earlier state of the task.
        checkpoint_name: The checkpoint to continue, if the task's options have changed since.
    """
    name = checkpoint_name or task.checkpoint_name
    execution = _Execution(task, default_name, output, continues_run, name)
    try:
        result = execution.task.run_with_checkpoint(execution.checkpoint)
    except (KeyboardInterrupt, DeadlineExceededError, MemoryError) as error:
        with ignore_sigint():
            is_interrupt = isinstance(error, KeyboardInterrupt)
            print_message(
                "Interrupted." if is_interrupt else f"Error: {str(error) or 'out of memory.'}"
            )
            if not isinstance(error, MemoryError) or execution.checkpoint.directory:
                execution.checkpoint.write_progress()
            execution.print_checkpoint_hint()
        raise typer.Exit(INTERRUPTED_STATUS if is_interrupt else 1) from None
    with ignore_sigint():
        execution.save_and_print_result(result)


class _Execution:
    """One task in its output directory, which is created only when something is written."""

    def __init__(
        self,
        task: Task,
        default_name: str,
        output: OutputOptions,
        continues_run: bool,
        checkpoint_name: str,
    ) -> None:
        self.task, self._default_name, self._output = task, default_name, output
        self._continues_run, self._checkpoint_name = continues_run, checkpoint_name
        self._directory = output.directory
        self._run_digest: str | None = None
        self._has_saved_inputs = False
        self._earlier_checkpoints: list[Path] = []
        self.checkpoint = studies.saved_tasks.create_checkpoint(
            output.directory and self._open_checkpoint(output.directory),
            self._create_checkpoint_directory,
            output.checkpoint_seconds,
        )

    def _open_checkpoint(self, directory: Path) -> Path | None:
        """Return this task's checkpoint in ``directory``. Another task's needs ``overwrite``."""
        self._run_digest = studies.saved_tasks.compute_run_digest(directory)
        self._earlier_checkpoints = studies.saved_tasks.list_checkpoint_directories(directory)
        path = directory / self._checkpoint_name
        if not path.is_dir():
            if not self._output.overwrite and (
                other_tasks := studies.saved_tasks.find_saved_tasks(directory)
            ):
                raise InputError(
                    f"{directory} holds the checkpoint of an unfinished {other_tasks[0].task.kind} "
                    "run with other data or options. Continue it with bnn-vs-gp resume, choose "
                    "another directory, or replace it with overwrite=True."
                )
            return None
        if saved_task := studies.saved_tasks.read_saved_task(path):
            if saved_task.is_superseded():
                shutil.rmtree(path)
                return None
            self.task = replace(self.task, previous=saved_task.task.previous)
            self._continues_run, self._has_saved_inputs = saved_task.continues_run, True
        print_message(f"Continuing from the checkpoint in {directory}.")
        return path

    def _create_output_directory(self) -> Path:
        if self._directory is None:
            self._directory = create_unique_directory(self._default_name)
        return self._directory

    def _create_checkpoint_directory(self) -> Path:
        path = self._create_output_directory() / self._checkpoint_name
        saved_task = studies.saved_tasks.SavedTask(
            self.task, path, self._run_digest, self._continues_run
        )
        saved_task.write_files(include_inputs=not self._has_saved_inputs)
        if not self._has_saved_inputs and self._output.directory is None:
            print_message(f"Writing checkpoints to {path.parent}.")
        self._has_saved_inputs = True
        return path

    def save_and_print_result(self, result: Run) -> None:
        """Save and print the result, and set the exit status."""
        is_interrupted = was_interrupted() or self.task.is_interrupted(result)
        is_worse = self._is_worse_than_saved_run(result, is_interrupted)
        # The report takes seconds to draw, and SIGKILL often follows SIGTERM.
        if is_interrupted or is_worse or self.checkpoint.directory:
            is_snapshot = isinstance(result, bg.Comparison) and result.interrupted == is_interrupted
            self.checkpoint.write_progress(build_snapshot=(lambda: result) if is_snapshot else None)

        is_saved = not is_worse and self._save_result(result)
        exit_status = INTERRUPTED_STATUS if is_interrupted else 0
        # After SIGHUP the terminal may be gone, which is no reason for another exit status.
        with redirect_stdout(TolerantStream(sys.stdout)) if is_interrupted else nullcontext():
            try:
                print_result(result, self._output.as_json)
            except BrokenPipeError:
                raise
            except Exception as error:  # The user must still learn where the run is.
                print_message(f"Error: could not print the result. {type(error).__name__}: {error}")
                exit_status = exit_status or 1
        if not is_saved:
            if is_worse:
                print_message(
                    f"The run saved in {self._directory} is unchanged, because this result is "
                    f"{'incomplete' if is_interrupted else 'not converged'}."
                )
            self.print_checkpoint_hint()
            raise typer.Exit(exit_status if is_worse and self.checkpoint.directory else 1)

        directory = self._create_output_directory()
        if missing_names := [name for name in RUN_FILES if not (directory / name).exists()]:
            print_message(f"Saved in {directory}, but without {' and '.join(missing_names)}.")
            exit_status = exit_status or 1
        else:
            print_message(f"Saved in {directory}. The figures are in {directory / 'report.html'}")
        if self.task.is_resumable(result):
            print_message(f"To continue: bnn-vs-gp resume {shlex.quote(str(directory))}")
        raise typer.Exit(exit_status)

    def _is_worse_than_saved_run(self, result: Run, is_interrupted: bool) -> bool:
        """Return whether saving ``result`` would replace a run that is more complete."""
        if self._run_digest is None or not (is_interrupted or self._continues_run):
            return False
        if not self._continues_run:
            return True
        try:
            saved_run = bg.load(self._create_output_directory() / "run.nc")
        except InputError:  # It was damaged or deleted after the checkpoint began.
            return False
        return self.task.is_worse(result, saved_run, is_interrupted)

    def _save_result(self, result: Run) -> bool:
        """Save in the output directory, delete the checkpoints, and return whether that worked."""
        try:
            directory = result.save(self._create_output_directory(), self._output.overwrite)
        except (OSError, InputError) as error:
            print_message(f"Error: could not save in {self._directory or 'runs'}. {error}")
            self._save_to_fallback_directory(result)
            return False

        obsolete_paths = {*self._earlier_checkpoints, directory / self._checkpoint_name}
        is_unfinished_study = isinstance(result, bg.WidthStudy) and self.task.is_resumable(result)
        if is_unfinished_study and self.checkpoint.has_steps():
            # The saved study lacks the steps of the width that was in progress.
            self._run_digest, self._continues_run = (
                studies.saved_tasks.compute_run_digest(directory),
                True,
            )
            obsolete_paths.remove(self._create_checkpoint_directory())
        for path in obsolete_paths:
            shutil.rmtree(path, ignore_errors=True)
        return True

    def _save_to_fallback_directory(self, result: Run) -> None:
        """Try a new directory under ``runs/``, which may be on another disk."""
        with suppress(OSError, InputError):
            directory = create_unique_directory(self._default_name)
            try:
                result.save(directory, report=False)
            except (OSError, InputError):
                directory.rmdir()
            else:
                print_message(f"The run is saved, without its report, in {directory}")

    def print_checkpoint_hint(self) -> None:
        """Print the command that continues from the checkpoint, if there is one."""
        if (path := self.checkpoint.directory) is not None:
            replaces_run = self._run_digest is not None and not self._continues_run
            command = ["bnn-vs-gp", "resume", str(path.parent), *["--overwrite"] * replaces_run]
            print_message(f"To continue from the checkpoint: {shlex.join(command)}")
