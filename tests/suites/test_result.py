"""Means over splits, and the report made from them, on rows whose answers are known."""

import math

import pandas as pd
import pytest
from scipy.stats import sem

import bnn_vs_gp as bg
from bnn_vs_gp.results.row import NUMBER_COLUMNS
from bnn_vs_gp.suites.jobs import build_plan
from bnn_vs_gp.suites.result import build_suite, summarize_jobs
from bnn_vs_gp.suites.suite_file import read_suite


def build_job_row(split, value, error=0.01, **changes):
    row = {
        name: error if name.endswith("se") and "rmse" not in name else value
        for name in NUMBER_COLUMNS
    }
    row |= {"converged": True, "chains_converged": True, "verdict": "differs"}
    return row | {"split": split, "status": "finished"} | changes


def test_seeds_are_averaged_within_a_split_and_the_error_is_across_splits():
    summary = summarize_jobs(
        [
            build_job_row(0, 1.0),
            build_job_row(0, 3.0),
            build_job_row(1, 5.0),
            build_job_row(2, 11.0),
        ]
    )
    assert (summary["jobs"], summary["splits"], summary["differs"]) == (4, 3, 4)
    assert summary["gap"] == pytest.approx(6)
    assert summary["gap_se"] == pytest.approx(sem([2, 5, 11]))


def test_one_split_keeps_the_jobs_own_error():
    summary = summarize_jobs([build_job_row(0, 1.0, 0.3), build_job_row(0, 1.0, 0.3)])
    assert summary["log_predictive_difference_se"] == pytest.approx(0.3)
    assert math.isnan(summary["gp_log_evidence_se"])


def test_unconverged_chains_are_counted_but_not_averaged():
    unconverged_row = build_job_row(
        2, 99.0, converged=False, chains_converged=False, verdict="undecided"
    )
    summary = summarize_jobs([build_job_row(0, 1.0), build_job_row(1, 3.0), unconverged_row])
    assert (summary["gap"], summary["unconverged"], summary["undecided"]) == (2, 1, 1)
    assert math.isnan(summarize_jobs([unconverged_row])["gap"])


def test_an_open_bracket_is_not_averaged_away():
    summary = summarize_jobs(
        [build_job_row(split, 1.0, 4.0, converged=False) for split in range(9)]
    )
    assert summary["log_evidence_difference_se"] == pytest.approx(4)
    assert summary["gap_se"] == 0


def test_tables_and_exports_mark_unconverged_jobs_and_open_brackets(tmp_path):
    grid = {"data": "line", "network": {"width": [5, 50]}, "seeds": 2}
    unconverged_row = build_job_row(
        0, 9.0, converged=False, chains_converged=False, verdict="undecided", reason="ESS."
    )
    rows = [
        build_job_row(0, 1.0),
        unconverged_row,
        build_job_row(0, 2.0, converged=False),
        build_job_row(0, 2.0),
    ]
    suite = build_suite(build_plan(read_suite(grid)), rows, 0, 1.0)
    suite.save(tmp_path, report=False)
    header, _, narrow, wide, _, footnote = (tmp_path / "table.tex").read_text().splitlines()[2:-1]
    assert narrow.split(" & ")[header.split(" & ").index("Unconverged, left out")] == "1"
    assert "dagger" not in narrow
    columns = zip(header.split(" & "), wide.split(" & "), strict=True)
    marked = [name.strip(" \\") for name, text in columns if "dagger" in text]
    assert marked == ["Network log evidence", "Log evidence difference"]
    assert "Not converged" in footnote
    assert list(pd.read_csv(tmp_path / "jobs.csv")["converged"]) == [True, False, False, True]
    assert list(pd.read_csv(tmp_path / "table.csv")["open_brackets"]) == [0, 1]
    (jobs,) = (section.blocks[0] for section in suite.page().sections if section.title == "Jobs")
    assert [sum("†" in cell.text for cell in row) for row in jobs.build_grid()[1]] == [0, 3, 1, 0]


@pytest.mark.parametrize(
    ("grid", "ticks"),
    [
        ({"network": {"width": [5, 50], "activation": ["relu", "erf"]}}, ["5", "50"]),
        ({"network": {"width": [5, [9, 2, 9]]}}, ["5", "9, 2, 9"]),
        ({"settings": [{}, {"noise_var": 0.5}]}, ["–", "0.5"]),
        ({"data": [{"source": "xor", "name": "$x^{$"}, "line"]}, [r"\$x^{\$", "line"]),
    ],
)
def test_trends_follow_what_varies(grid, ticks, tmp_path):
    plan = build_plan(read_suite({"data": bg.Dataset([0, 1], [0, 1], [2])} | grid))
    rows = [build_job_row(0, float(number)) for number in range(len(plan.jobs))]
    suite = bg.load(build_suite(plan, rows, 0, 1.0).save(tmp_path, report=False))
    figure = suite.plot()
    figure.savefig(tmp_path / "trend.svg")
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ticks
    plotted_values = [y for bars in figure.axes[0].containers for y in bars.lines[0].get_ydata()]
    assert sorted(plotted_values) == [row["gap"] for row in rows]
