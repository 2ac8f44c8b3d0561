"""``bnn-vs-gp show``."""

import bnn_vs_gp as bg
from bnn_vs_gp.cli.output import Json, SavedRun, print_result


def run_command(run: SavedRun, as_json: Json = False) -> None:
    """Print a saved run of any kind.

    Examples:
      bnn-vs-gp show runs/yacht
    """
    print_result(bg.load(run), as_json)
