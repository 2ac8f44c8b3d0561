"""`Suite`, and its tables from the rows of its jobs."""

from __future__ import annotations

import math
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn_vs_gp.backend.files import PathLike, check_output
from bnn_vs_gp.report.export import to_csv, to_latex
from bnn_vs_gp.report.page import Page
from bnn_vs_gp.report.suite import build_means_table, build_suite_page
from bnn_vs_gp.results.row import FLAG_COLUMNS, NUMBER_COLUMNS
from bnn_vs_gp.results.suite import OUTCOMES, SuiteResult, build_table_group
from bnn_vs_gp.results.trees import build_tree
from bnn_vs_gp.studies.run import Renderer, Run

if TYPE_CHECKING:
    from bnn_vs_gp.suites.jobs import Plan

TABLE_FILES = ("jobs.csv", "table.csv", "table.tex")
# Each averaged column, with the column of its Monte Carlo error in one job; None if it is exact.
ERROR_COLUMNS = {
    "gap": "gap_se",
    "bnn_mean_log_predictive": "bnn_mean_log_predictive_mcse",
    "gp_mean_log_predictive": None,
    "log_predictive_difference": "log_predictive_difference_se",
    "bnn_log_evidence": "bnn_log_evidence_se",
    "gp_log_evidence": None,
    "log_evidence_difference": "log_evidence_difference_se",
}


class Suite(SuiteResult, Run):
    """The results of a suite. ``load(suite.folder / row.run)`` opens one job's comparison.

    Attributes:
        folder: Where `run_suite` saved it.
    """

    folder: Path | None = None

    def to_latex(self) -> str:
        """The report's main table, for LaTeX's booktabs package."""
        return to_latex(build_means_table(self))

    def page(self) -> Page:
        return build_suite_page(self)

    def save(self, path: PathLike, overwrite: bool = False, *, report: bool = True) -> Path:
        """As for any result, with ``jobs.csv``, ``table.csv`` and ``table.tex`` too."""
        check_output(path, overwrite=overwrite, names=TABLE_FILES)
        return super().save(path, overwrite, report=report)

    def _get_renderers(self, report: bool) -> dict[str, Renderer]:
        return super()._get_renderers(report) | {"the tables": self._render_table_files}

    def _render_table_files(self) -> dict[str, bytes]:
        texts = to_csv(self.to_frame()), to_csv(self.table()), self.to_latex()
        return {name: text.encode() for name, text in zip(TABLE_FILES, texts, strict=True)}


def build_suite(plan: Plan, rows: list[dict[str, Any]], reused_count: int, seconds: float) -> Suite:
    """Return the result that has ``rows``, one for each of the plan's jobs."""
    labels = [name for name in plan.jobs[0].labels if name not in ("split", "seed")]
    defaults: dict[str, Any] = {"status": "", "verdict": ""} | dict.fromkeys(FLAG_COLUMNS, False)
    defaults |= dict.fromkeys(NUMBER_COLUMNS, math.nan) | {
        "seconds": math.nan,
        "reason": "",
        "key": "",
        "run": "",
    }
    rows = [{**job.labels, **defaults, **row} for job, row in zip(plan.jobs, rows, strict=True)]

    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in labels), []).append(row)
    table = [
        dict(zip(labels, key, strict=True)) | summarize_jobs(jobs) for key, jobs in groups.items()
    ]
    status_counts = Counter(row["status"] for row in rows)
    tree = build_tree(
        "suite",
        {"jobs": build_table_group(rows, "job"), "table": build_table_group(table, "entry")},
        {"name": plan.name, "labels": labels},
        counts={key: status_counts[key] for key in ("finished", "failed", "waiting")}
        | {"reused": reused_count},
        timings={"total": seconds},
        notes=plan.notes,
    )
    return Suite(tree)


def summarize_jobs(jobs: list[dict[str, Any]]) -> dict[str, Any]:
    """Count the verdicts of jobs that differ only in split and seed, and average their numbers.

    Seeds repeat one split's computation and are not new splits, so they are averaged first.
    """
    splits: dict[int, list[dict[str, Any]]] = {}
    for job in jobs:
        if job["chains_converged"]:
            splits.setdefault(job["split"], []).append(job)
    outcome_counts = Counter(job["verdict"] or job["status"] for job in jobs)
    summary: dict[str, Any] = {"jobs": len(jobs), "splits": len(splits)}
    summary |= {outcome.replace("-", "_"): outcome_counts[outcome] for outcome in OUTCOMES}
    summary["unconverged"] = sum(
        bool(job["verdict"]) and not job["chains_converged"] for job in jobs
    )
    summary["open_brackets"] = sum(job["chains_converged"] and not job["converged"] for job in jobs)
    for name, error_name in ERROR_COLUMNS.items():
        means = [np.mean([job[name] for job in seeds]) for seeds in splits.values()]
        se = float(np.std(means, ddof=1)) / math.sqrt(len(means)) if len(means) > 1 else math.nan
        # Averaging shrinks neither one split's sampling error nor an open bracket's bias.
        if error_name and (len(splits) == 1 or (summary["open_brackets"] and "evidence" in name)):
            variances = [job[error_name] ** 2 for seeds in splits.values() for job in seeds]
            se = np.fmax(se, math.sqrt(np.mean(variances)))
        summary |= {name: np.mean(means) if means else math.nan, name + "_se": se}
    return summary
