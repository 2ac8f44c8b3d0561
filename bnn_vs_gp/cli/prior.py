"""``bnn-vs-gp prior``."""

from typing import Annotated

import typer

from bnn_vs_gp import studies
from bnn_vs_gp.cli.execution import execute_task
from bnn_vs_gp.cli.options import DataGroup, Flags, Group, NetworkGroup
from bnn_vs_gp.cli.output import (
    CheckpointSeconds,
    Json,
    Out,
    OutputOptions,
    Overwrite,
    print_message,
)
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.studies.presets import PAPER_NETWORK, build_data_options, is_problem
from bnn_vs_gp.studies.prior_options import PriorOptions
from bnn_vs_gp.validation import InputError


def run_command(
    option_flags: Annotated[Flags, Group(PriorOptions, "Study")],
    network_flags: NetworkGroup,
    data_flags: DataGroup,
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[DATA]",
            help="Data as for compare, whose training inputs are used. Default: the ten inputs "
            "of Matthews et al., with their network.",
            show_default=False,
        ),
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    checkpoint_seconds: CheckpointSeconds = None,
) -> None:
    """How fast does the network's prior approach its Gaussian process, if at all?

    A width for each layer keeps the narrowest as a bottleneck while the others grow.

    Examples:
      bnn-vs-gp prior --schedules all
      bnn-vs-gp prior --prior stable:1.5
      bnn-vs-gp prior --width 100,3,100
      bnn-vs-gp prior examples/diabetes.csv --activation tanh
    """
    if source is None and data_flags:
        raise InputError(f"{next(iter(data_flags))} is for data, and none was given.")
    if uses_presets := source is None or is_problem(source):
        net = Network(**PAPER_NETWORK | network_flags)
        options = PriorOptions(**{"standardize": False, **option_flags})
    else:
        net, options = Network(**network_flags), PriorOptions(**option_flags)
    data_options = build_data_options(source, data_flags)
    output = OutputOptions(out, overwrite, as_json, checkpoint_seconds)
    data = None if source is None else studies.problems.read_source(source, data_options)
    if uses_presets and "input_weight_var" not in network_flags:
        print_message(f"Using the paper's input_weight_var={net.input_weight_var}.")
    name = "prior" if data is None else f"{data.name}-prior"
    execute_task(studies.tasks.PriorTask(net, data, options), name, output)
