"""``bnn-vs-gp widths``."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import bnn_vs_gp as bg
from bnn_vs_gp import studies
from bnn_vs_gp.cli.execution import execute_task
from bnn_vs_gp.cli.options import CompareGroup, DataGroup, Flags, Group, Source, create_list_parser
from bnn_vs_gp.cli.output import (
    CheckpointSeconds,
    Json,
    Out,
    OutputOptions,
    Overwrite,
)
from bnn_vs_gp.cli.setup import build_setup
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.models.network import Network

PANEL = "Widths"


def run_command(
    source: Source,
    data_flags: DataGroup,
    network_flags: Annotated[Flags, Group(Network, "Network", exclude=("width",))],
    option_flags: CompareGroup,
    widths: Annotated[
        Any,
        typer.Option(
            parser=create_list_parser(int),
            metavar="N,N,…",
            help="The widths to try. Default: chosen one by one, to locate the critical width.",
            rich_help_panel=PANEL,
        ),
    ] = None,
    max_width: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="The largest width to search. Default: smaller for larger data.",
            rich_help_panel=PANEL,
        ),
    ] = None,
    resume: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Keep the widths of the study saved in DIR, and add to it there.",
            rich_help_panel=PANEL,
        ),
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    checkpoint_seconds: CheckpointSeconds = None,
) -> None:
    """Find the width from which the network is just its GP.

    Compares at several widths, and gives the critical width with an interval. Ctrl-C saves the
    work so far, and resume continues it.

    Examples:
      bnn-vs-gp widths xor
      bnn-vs-gp widths table.csv --target y --widths 10,40,160
    """
    setup = build_setup(source, network_flags, data_flags, option_flags, Options)
    is_in_place = resume is not None and (out is None or out.resolve() == resume.resolve())
    if is_in_place:
        out, overwrite = resume, True
    output = OutputOptions(out, overwrite, as_json, checkpoint_seconds)
    data = setup.read_data()

    task = studies.tasks.WidthTask(
        setup.net, data, setup.options, widths=widths, max_width=max_width
    )
    # The study's own checkpoint already includes whatever that study resumed.
    saved_tasks = studies.saved_tasks.find_saved_tasks(resume) if resume and is_in_place else []
    if resume and all(saved.directory.name != task.checkpoint_name for saved in saved_tasks):
        task = replace(task, previous=bg.load(resume))
    execute_task(task, f"{data.name}-widths", output, continues_run=is_in_place)
