"""What a worker does with one job. It reads and writes no file: all goes in and out by value."""

from __future__ import annotations

import time
import traceback
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from bnn_vs_gp.report.page import Note, Plot, Section
from bnn_vs_gp.report.render import render_html, to_html
from bnn_vs_gp.results.row import build_comparison_row
from bnn_vs_gp.studies.compare import run_comparison

if TYPE_CHECKING:
    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.inference.options import Options
    from bnn_vs_gp.models.network import Network
    from bnn_vs_gp.studies.run import Run

# Figures take about half a second, which is little only beside a job at least this long.
FIGURES_AFTER_SECONDS = 5


class Finished(NamedTuple):
    """A job's row of the table, its files by name, and whether its report has figures."""

    row: dict[str, Any]
    files: dict[str, bytes]
    has_figures: bool


class Failed(NamedTuple):
    """Why a job failed, in a line and in full."""

    cause: str
    details: str

    @classmethod
    def from_error(cls, error: BaseException) -> Failed:
        """Return the failure that ``error`` describes."""
        return cls(f"{type(error).__name__}: {error}", "".join(traceback.format_exception(error)))


def run_job(net: Network, data: Dataset, options: Options, figures: bool | None) -> Finished:
    """Run one comparison. With ``figures=None``, they are drawn if it took long."""
    start_time = time.perf_counter()
    result = run_comparison(net, data, options)
    if result.interrupted:
        raise KeyboardInterrupt
    seconds = time.perf_counter() - start_time
    report, has_figures = render_report(
        result, seconds > FIGURES_AFTER_SECONDS if figures is None else figures
    )
    files = result.to_files(report=False) | {"report.html": report}
    return Finished(build_comparison_row(result) | {"seconds": seconds}, files, has_figures)


def render_report(result: Run, with_figures: bool) -> tuple[bytes, bool]:
    """Return a run's report, whole or with its tables alone, and whether it has every figure."""
    page = result.page()
    if with_figures:
        html, errors = render_html(page)
        return html.encode(), not errors
    sections = [
        replace(section, blocks=[block for block in section.blocks if not isinstance(block, Plot)])
        for section in page.sections
    ]
    hint = "To add the figures, run the suite again with --figures. It will not sample again."
    sections.insert(1, Section("Figures", [Note(hint)]))
    return to_html(replace(page, sections=sections)).encode(), False
