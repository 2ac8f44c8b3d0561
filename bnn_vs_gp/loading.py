"""Opening a saved result of any kind."""

from pathlib import Path
from typing import Any

from bnn_vs_gp.backend.files import PathLike
from bnn_vs_gp.results.format import read_tree
from bnn_vs_gp.studies.compare import Comparison
from bnn_vs_gp.studies.gp import GPResult
from bnn_vs_gp.studies.lee import LeeStudy
from bnn_vs_gp.studies.paper import Reproduction
from bnn_vs_gp.studies.prior_study import PriorStudy
from bnn_vs_gp.studies.run import Run
from bnn_vs_gp.studies.saved_tasks import find_saved_tasks, list_checkpoint_directories
from bnn_vs_gp.studies.width_result import WidthStudy
from bnn_vs_gp.suites.result import Suite
from bnn_vs_gp.validation import InputError

# A file only selects one of these, so it cannot name code to run.
RESULT_TYPES: dict[str, type[Run]] = {
    "comparison": Comparison,
    "gp": GPResult,
    "lee": LeeStudy,
    "paper": Reproduction,
    "prior": PriorStudy,
    "suite": Suite,
    "widths": WidthStudy,
}


def load(path: PathLike) -> Any:
    """Open a saved result of any kind. The file holds numbers and text only, and runs no code.

    Args:
        path: The directory that ``save`` wrote, or the ``run.nc`` in it. If a command was killed
            before it saved a run there, the result is that of its last checkpoint.

    Returns:
        The result, as the call that computed it returned it.
    """
    file = Path(path).expanduser()
    if file.is_dir():
        file /= "run.nc"
        if not file.exists():
            if saved_tasks := find_saved_tasks(file.parent):
                return saved_tasks[0].load_partial_result()
            if list_checkpoint_directories(file.parent):
                raise InputError(
                    f"The checkpoint in {file.parent} is damaged. Repeat the original command with "
                    "that output directory, which reuses the intact parts."
                )
    if not file.is_file():
        raise InputError(f"There is no saved run at {file}.")
    tree = read_tree(file)
    if (kind := tree.attrs["kind"]) not in RESULT_TYPES:
        raise InputError(
            f"{file} holds a run of the kind {kind!r}, from a newer bnn-vs-gp. "
            "Upgrade this one to open it."
        )
    return RESULT_TYPES[kind](tree)
