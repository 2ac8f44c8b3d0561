"""``bnn-vs-gp compare``."""

from bnn_vs_gp import studies
from bnn_vs_gp.cli.execution import execute_task
from bnn_vs_gp.cli.options import CompareGroup, DataGroup, NetworkGroup, Source
from bnn_vs_gp.cli.output import (
    CheckpointSeconds,
    Json,
    Out,
    OutputOptions,
    Overwrite,
)
from bnn_vs_gp.cli.setup import build_setup
from bnn_vs_gp.inference.options import Options


def run_command(
    source: Source,
    data_flags: DataGroup,
    network_flags: NetworkGroup,
    option_flags: CompareGroup,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
    checkpoint_seconds: CheckpointSeconds = None,
) -> None:
    """Find out whether a finite Bayesian network behaves like its GP on your data.

    Gives both posteriors side by side, says which predicts better, and ends in a verdict:
    gp-like, differs or undecided. Writes report.html, summary.json and run.nc. Ctrl-C saves the
    work so far, and resume continues it.

    Examples:
      bnn-vs-gp compare xor
      bnn-vs-gp compare yacht.csv --target resistance --width 200 --tune
    """
    setup = build_setup(source, network_flags, data_flags, option_flags, Options)
    output = OutputOptions(out, overwrite, as_json, checkpoint_seconds)
    data = setup.read_data()
    execute_task(studies.tasks.ComparisonTask(setup.net, data, setup.options), data.name, output)
