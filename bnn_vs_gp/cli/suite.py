"""``bnn-vs-gp suite``."""

from pathlib import Path
from typing import Annotated

import typer

import bnn_vs_gp as bg
from bnn_vs_gp.cli.output import (
    INTERRUPTED_STATUS,
    Json,
    Overwrite,
    create_out_option,
    print_message,
    print_result,
)


def run_command(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The suite file.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check the file and list the jobs. Run nothing.")
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Processes on this machine. Default: one for each core.",
            rich_help_panel="Where",
        ),
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Run the jobs on the Dask cluster at this address.",
            rich_help_panel="Where",
        ),
    ] = None,
    figures: Annotated[
        bool | None,
        typer.Option(
            "--figures/--no-figures",
            help="Draw the figures in each job's report. Default: in small suites and slow jobs.",
            show_default=False,
            rich_help_panel="Output",
        ),
    ] = None,
    out: Annotated[Path | None, create_out_option("runs/NAME-suite")] = None,
    overwrite: Overwrite = False,
    progress: Annotated[bool, typer.Option(help="Show progress.", rich_help_panel="Output")] = True,
    as_json: Json = False,
) -> None:
    """Run a grid of comparisons, on this machine or on a cluster.

    Finished jobs are skipped, so the same command continues a suite that was stopped. The exit
    status is 1 if any job failed.

    Examples:
      bnn-vs-gp suite examples/quick.toml
      bnn-vs-gp suite examples/tables.toml --scheduler tcp://127.0.0.1:8786
    """
    if dry_run:
        jobs = bg.suite_jobs(file, out)
        typer.echo(
            jobs.to_json(orient="records") if as_json else jobs.to_string(index=False, na_rep="–")
        )
        print_message(
            f"Jobs: {len(jobs):,}, of which {(jobs['status'] == 'finished').sum():,} are finished."
        )
        return
    suite = bg.run_suite(
        file,
        out,
        workers=workers,
        scheduler=scheduler,
        figures=figures,
        overwrite=overwrite,
        progress=progress,
    )
    print_result(suite, as_json)
    print_message(
        f"Saved in {suite.folder}. Open report.html there for the figures and each job's report."
    )
    if suite.counts["waiting"]:
        print_message("To continue, repeat this command.")
        raise typer.Exit(INTERRUPTED_STATUS)
    if suite.counts["failed"]:
        raise typer.Exit(1)
