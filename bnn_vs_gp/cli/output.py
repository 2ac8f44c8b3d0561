"""The output options that commands share, and printing a result."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bnn_vs_gp.backend.files import check_output
from bnn_vs_gp.validation import validate_positive

if TYPE_CHECKING:
    from bnn_vs_gp.studies.run import Run

INTERRUPTED_STATUS = 130
_PANEL = "Output"


def create_out_option(default: str) -> Any:
    """Return the option ``--out``, whose help describes ``default``."""
    text = f"The output directory. Default: {default}."
    return typer.Option(metavar="DIR", help=text, rich_help_panel=_PANEL)


SavedRun = Annotated[
    Path, typer.Argument(metavar="RUN", help="The directory of a saved run.", show_default=False)
]
Out = Annotated[Path | None, create_out_option("a new one under runs/")]
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace a run that --out holds.", rich_help_panel=_PANEL),
]
Json = Annotated[
    bool, typer.Option("--json", help="Print summary.json, not the tables.", rich_help_panel=_PANEL)
]
CheckpointSeconds = Annotated[
    float | None,
    typer.Option(
        metavar="X",
        envvar="BNN_VS_GP_CHECKPOINT_SECONDS",
        show_envvar=False,
        help="The time between checkpoints. Default: 10, or more if they are slow to write.",
        rich_help_panel=_PANEL,
    ),
]


@dataclasses.dataclass(frozen=True)
class OutputOptions:
    """A command's output options. Unusable values are refused on construction.

    Attributes:
        directory: The output directory, or None for a new one under ``runs/``.
        overwrite: Whether to replace a run that the directory holds.
        as_json: Whether to print ``summary.json`` in place of the tables.
        checkpoint_seconds: The interval between checkpoints, or None for an adaptive one.
    """

    directory: Path | None
    overwrite: bool
    as_json: bool
    checkpoint_seconds: float | None

    def __post_init__(self) -> None:
        if self.checkpoint_seconds is not None:
            validate_positive("checkpoint_seconds", self.checkpoint_seconds, allow_zero=True)
        if self.directory is None:
            check_output("runs", overwrite=True)
        else:
            vars(self)["directory"] = check_output(self.directory, overwrite=self.overwrite)


def print_result(result: "Run", as_json: bool) -> None:
    """Print a result on standard output."""
    typer.echo(result.to_json() if as_json else result.summary())


def print_message(message: str) -> None:
    """Print a message on standard error, unless it is empty."""
    if message:
        print(message, file=sys.stderr, flush=True)
