"""``bnn-vs-gp gp``."""

from typing import Annotated

from bnn_vs_gp import studies
from bnn_vs_gp.cli.execution import execute_task
from bnn_vs_gp.cli.options import DataGroup, Flags, Group, Source
from bnn_vs_gp.cli.output import (
    CheckpointSeconds,
    Json,
    Out,
    OutputOptions,
    Overwrite,
)
from bnn_vs_gp.cli.setup import build_setup
from bnn_vs_gp.inference.gp.options import GPOptions
from bnn_vs_gp.models.network import Network


def run_command(
    source: Source,
    data_flags: DataGroup,
    network_flags: Annotated[Flags, Group(Network, "Network", exclude=("width", "prior"))],
    option_flags: Annotated[Flags, Group(GPOptions, "GP")],
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    checkpoint_seconds: CheckpointSeconds = None,
) -> None:
    """Predict or classify with the infinite-width GP alone: exactly, with no sampling."""
    setup = build_setup(source, network_flags, data_flags, option_flags, GPOptions)
    output = OutputOptions(out, overwrite, as_json, checkpoint_seconds)
    data = setup.read_data()
    execute_task(studies.tasks.GPTask(setup.net, data, setup.options), data.name, output)
