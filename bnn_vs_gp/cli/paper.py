"""``bnn-vs-gp paper``."""

from typing import Annotated

import typer

import bnn_vs_gp as bg
from bnn_vs_gp import studies
from bnn_vs_gp.cli.execution import execute_task
from bnn_vs_gp.cli.options import Flags, Group
from bnn_vs_gp.cli.output import (
    CheckpointSeconds,
    Json,
    Out,
    OutputOptions,
    Overwrite,
)
from bnn_vs_gp.studies.paper_options import PaperOptions

PANEL = "Experiments"


def run_command(
    option_flags: Annotated[Flags, Group(PaperOptions, PANEL)],
    mnist: Annotated[
        str | None,
        typer.Option(
            metavar="DATA",
            help="Add the experiments of Lee et al. on MNIST: its directory, or mnist to fetch it.",
            rich_help_panel=PANEL,
        ),
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    checkpoint_seconds: CheckpointSeconds = None,
) -> None:
    """Reproduce figures 2 to 5 of Matthews et al., beside the published values.

    Besides the report, the output directory gets every figure as PDF and PNG, under figures/.
    """
    options = PaperOptions(**option_flags)
    output = OutputOptions(out, overwrite, as_json, checkpoint_seconds)
    images = None if mnist is None else bg.read_data(mnist)
    execute_task(studies.tasks.PaperTask(None, images, options), "paper", output)
