"""``bnn-vs-gp resume``."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Annotated

import bnn_vs_gp as bg
from bnn_vs_gp import studies
from bnn_vs_gp.cli.execution import execute_task
from bnn_vs_gp.cli.options import Flags, Group
from bnn_vs_gp.cli.output import (
    CheckpointSeconds,
    Json,
    OutputOptions,
    Overwrite,
    SavedRun,
    create_out_option,
)
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.validation import InputError


def run_command(
    run: SavedRun,
    changes: Annotated[
        Flags, Group(Options, "Changes", exclude=Options.FIXED, show_defaults=False)
    ],
    out: Annotated[Path | None, create_out_option("the run's own")] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    checkpoint_seconds: CheckpointSeconds = None,
) -> None:
    """Continue an interrupted command, or give a saved run a larger budget.

    Continues compare, widths, gp, prior or paper from the last checkpoint. Chains keep their draws
    unless they need more warm-up. Options that you leave out keep their values.

    Examples:
      bnn-vs-gp resume runs/yacht
      bnn-vs-gp resume runs/yacht --max-draws 80000 --target-ess 4000
    """
    Options(**changes)  # Refuses an invalid value before the run is read.
    run = run.expanduser()
    saved_task = next(iter(studies.saved_tasks.find_saved_tasks(run)), None)
    task = (saved_task.task if saved_task else _load_task(run)).replace_options(changes)

    run_directory = run if run.is_dir() else run.parent
    out = run_directory if out is None else out.expanduser()
    is_in_place = out.resolve() == run_directory.resolve() and (
        run.is_dir() or run.name == "run.nc"
    )
    continues_run = is_in_place and (saved_task is None or saved_task.continues_run)
    if is_in_place and not (continues_run or overwrite) and (out / "run.nc").exists():
        raise InputError(
            f"{out} holds a saved run and the checkpoint of another command. Continue that command "
            f"and replace the run with overwrite=True, or resume {out / 'run.nc'} instead."
        )
    output = OutputOptions(out, overwrite or continues_run, as_json, checkpoint_seconds)

    checkpoint_name = saved_task.directory.name if saved_task else None
    if saved_task and not is_in_place:
        copy = shutil.copytree(
            saved_task.directory, out / saved_task.directory.name, dirs_exist_ok=True
        )
        run_digest = studies.saved_tasks.compute_run_digest(out)
        studies.saved_tasks.SavedTask(task, copy, run_digest, False).write_files(
            include_inputs=False
        )
    name = out.resolve().name
    execute_task(task, name, output, continues_run=continues_run, checkpoint_name=checkpoint_name)


def _load_task(path: Path) -> studies.tasks.Task:
    result = bg.load(path)
    if isinstance(result, bg.Suite):
        raise InputError(f"{path} holds a suite. To continue it, repeat its suite command.")
    if not isinstance(result, bg.Comparison | bg.WidthStudy):
        raise InputError(
            f"{path} holds a finished {result.kind} run. Only a comparison or a width study can "
            "be resumed after it was saved."
        )
    return studies.tasks.build_resume_task(result)
