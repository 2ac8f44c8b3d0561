"""The report of a suite: means over splits, trends, and a link to each job's own report."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bnn_vs_gp.formatting import format_count, format_value
from bnn_vs_gp.report import style
from bnn_vs_gp.report.layout import create_figure
from bnn_vs_gp.report.page import Block, Cell, Note, Page, Plot, Section, Table
from bnn_vs_gp.report.widths import build_difference_cell
from bnn_vs_gp.report.widths_figure import DIFFERENCES, UNITS
from bnn_vs_gp.results.suite import OUTCOMES, SuiteResult

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

COLUMNS = {
    "gap": "Gap",
    "bnn_mean_log_predictive": "Network log predictive",
    "gp_mean_log_predictive": "GP log predictive",
    "log_predictive_difference": "Log predictive difference",
    "bnn_log_evidence": "Network log evidence",
    "gp_log_evidence": "GP log evidence",
    "log_evidence_difference": "Log evidence difference",
}
MAX_FIGURES = 20


def build_suite_page(suite: SuiteResult) -> Page:
    """Return the page of a suite."""
    jobs, means, labels, counts = suite.to_frame(), suite.table(), suite.label_names, suite.counts
    varying_labels = _list_varying_labels(means, labels)
    outcome_counts = {outcome: int(means[outcome.replace("-", "_")].sum()) for outcome in OUTCOMES}
    gp_like_count, differs_count = outcome_counts.pop("gp-like"), outcome_counts.pop("differs")
    other_outcomes = _format_counts(outcome_counts)

    blocks: list[Block] = [build_means_table(suite, brief=True)]
    if unconverged := int(means["unconverged"].sum()):
        reason = jobs["reason"][(jobs["status"] == "finished") & ~jobs["chains_converged"]].iloc[0]
        blocks.append(
            Note(
                f"The means leave out {format_count(unconverged, 'job')} whose chains did not "
                f"converge, so rows may rest on different splits. The first: {reason}"
            )
        )
    if open_count := int(means["open_brackets"].sum()):
        blocks.append(
            Note(
                f"The evidence bracket stayed open in {format_count(open_count, 'job')}, which "
                "withholds the verdict and widens the evidence's error. Raise max_temperatures."
            )
        )
    blocks += map(Note, suite.notes)
    failed_jobs = jobs[jobs["status"] == "failed"]
    causes = [
        {"Jobs": len(runs), "Cause": Cell(str(cause), link=runs.iloc[0] + "/error.txt")}
        for cause, runs in failed_jobs.groupby("reason", sort=False)["run"]
    ]
    constant_labels = {name: means[name].iloc[0] for name in labels if _is_constant(means[name])}
    data_labels = [
        name for name in labels if name not in varying_labels and name not in constant_labels
    ]
    data_sets = [
        _build_label_cells(row, ["data", *data_labels])
        for row in means.drop_duplicates("data").to_dict("records")
    ]
    constant_labels.pop("data", None)
    unfinished_count = counts["failed"] + counts["waiting"]
    return Page(
        title=f"Suite: {suite.name}",
        subtitle=", ".join(
            f"{name} {format_value(value)}" for name, value in constant_labels.items()
        ),
        headline=f"The network is GP-like in {gp_like_count:,} of "
        f"{format_count(len(jobs), 'job')}, and differs in {differs_count:,}."
        + f" The rest: {other_outcomes}." * bool(other_outcomes)
        + f" {counts['reused']:,} finished earlier." * bool(counts["reused"])
        + " Run the suite again to do the rest." * bool(unfinished_count),
        tone="failed" if counts["failed"] else "undecided" if unfinished_count else "neutral",
        sections=[
            Section("Network minus GP", blocks),
            Section("Failed jobs", [Table(causes)] if causes else []),
            Section("Trends", _build_trend_plots(means, varying_labels), detail=True),
            Section("Each model", [_build_models_table(means, labels)], detail=True),
            Section(
                "Jobs",
                [_build_jobs_table(jobs, _list_varying_labels(jobs, [*labels, "split", "seed"]))],
                True,
            ),
            Section("Data sets", [Table(data_sets)] if data_labels else [], detail=True),
        ],
    )


def build_means_table(suite: SuiteResult, *, brief: bool = False) -> Table:
    """Return the verdicts and mean differences; unless ``brief``, each model's numbers too."""
    means = suite.table()
    names = _list_computed_columns(means, DIFFERENCES if brief else COLUMNS)
    varying_labels = _list_varying_labels(means, suite.label_names)
    rows = []
    for row in _list_means(means):
        splits = {} if _is_constant(means["splits"]) else {"Splits": row["splits"]}
        if means["unconverged"].any():
            splits["Unconverged, left out"] = row["unconverged"]
        outcome_counts = {outcome: row[outcome.replace("-", "_")] for outcome in OUTCOMES}
        unanimous_outcome: Any = next(
            (outcome for outcome, count in outcome_counts.items() if count == row["jobs"]),
            "neutral",
        )
        text = unanimous_outcome if row["jobs"] == 1 else _format_counts(outcome_counts)
        verdicts = Cell(
            text, tone="neutral" if unanimous_outcome == "waiting" else unanimous_outcome
        )
        rows.append(
            _build_label_cells(row, varying_labels)
            | {"Verdicts": verdicts}
            | splits
            | _build_number_cells(row, names)
        )
    errors = "Errors are standard errors across splits; with one split, they are the jobs' own."
    return Table(rows, f"Above zero, a difference favours the network. {errors}", sortable=True)


def _list_means(means: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return each row of means with a job's flags. Unconverged chains are in no mean."""
    flags = {"chains_converged": True, "converged": means["open_brackets"] == 0}
    return means.assign(**flags).to_dict("records")


def _build_models_table(means: pd.DataFrame, labels: Sequence[str]) -> Table:
    names = _list_computed_columns(means, [name for name in COLUMNS if name not in DIFFERENCES])
    varying_labels = _list_varying_labels(means, labels)
    rows = [
        _build_label_cells(row, varying_labels)
        | {"Splits": row["splits"]}
        | _build_number_cells(row, names)
        for row in _list_means(means)
    ]
    caption = (
        "Log predictive is the mean over test rows. Both models share each split, so their "
        "difference is known better than these errors suggest."
    )
    return Table(rows, caption, sortable=True)


def _build_jobs_table(jobs: pd.DataFrame, varying_labels: Sequence[str]) -> Table:
    names, rows, links = _list_computed_columns(jobs, DIFFERENCES), [], []
    for job in jobs.to_dict("records"):
        outcome = job["verdict"] or job["status"]
        file = {"finished": "report.html", "failed": "error.txt"}.get(job["status"])
        rows.append(
            _build_label_cells(job, varying_labels)
            | {"Verdict": Cell(outcome, tone="neutral" if outcome == "waiting" else outcome)}
            | _build_number_cells(job, names)
        )
        links.append(f"{job['run']}/{file}" if file else None)
    caption = "Each job's numbers, with its own standard errors. Its name links to its report."
    return Table(rows, caption, sortable=True, links=links)


def _format_counts(outcome_counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in outcome_counts.items() if count)


def _list_varying_labels(frame: pd.DataFrame, labels: Sequence[str]) -> list[str]:
    """Return the data's name, and the labels that tell the rows of one data set apart."""
    distinct = frame.groupby("data")[[n for n in labels if n != "data"]].nunique(dropna=False)
    return ["data", *distinct.columns[distinct.max() > 1]]


def _is_constant(column: pd.Series) -> bool:
    return column.nunique(dropna=False) == 1


def _list_computed_columns(frame: pd.DataFrame, names: Iterable[str]) -> list[str]:
    return [name for name in names if frame[name].notna().any()]


def _build_label_cells(row: Mapping[Any, Any], labels: Sequence[str]) -> dict[str, Any]:
    return {name.replace("_", " ").capitalize(): row[name] for name in labels}


def _build_number_cells(row: dict[Any, Any], names: Sequence[str]) -> dict[str, Cell]:
    return {COLUMNS[name]: build_difference_cell(row, name) for name in names}


def _build_trend_plots(means: pd.DataFrame, varying_labels: Sequence[str]) -> list[Block]:
    """Plot each data set's differences against width, or else the label that varies most."""
    means = means[means["splits"] > 0]
    parts = [(name, part) for name, part in means.groupby("data", sort=False) if len(part) > 1]
    parts = parts or [("All data sets", means)] * (len(means) > 1)
    blocks: list[Block] = []
    for number, (title, part) in enumerate(parts[:MAX_FIGURES], start=1):
        axis_names = [name for name in varying_labels if not _is_constant(part[name])]
        x_label = (
            "width"
            if "width" in axis_names
            else max(axis_names, key=lambda name: part[name].nunique())
        )
        draw = functools.partial(
            _draw_trend, part, str(title), x_label, [n for n in axis_names if n != x_label]
        )
        caption = f"{title}: network minus GP, against {x_label}. Bars are two standard errors."
        is_converged = not part["open_brackets"].any()
        caption += " Some evidence brackets stayed open." * (not is_converged)
        blocks.append(Plot(f"trend-{number}", caption, draw, is_converged))
    if len(parts) > MAX_FIGURES:
        blocks.append(f"Only the first {MAX_FIGURES} data sets are drawn.")
    return blocks


def _draw_trend(means: pd.DataFrame, title: str, x_label: str, series_labels: list[str]) -> Figure:
    names = _list_computed_columns(means, DIFFERENCES)
    lines = (
        list(means.groupby(series_labels, sort=False, dropna=False))
        if series_labels
        else [((), means)]
    )
    has_legend = bool(series_labels) and len(lines) <= 3 * len(style.SERIES)
    height = 2.5 + 0.2 * has_legend * -(-len(lines) // 3)
    figure, panels = create_figure(1, len(names), height=height, squeeze=False)
    values = means[x_label].drop_duplicates()
    is_numeric = values.dtype.kind in "if" and bool(values.notna().all())
    positions = {format_value(value): position for position, value in enumerate(values)}

    for axes, name in zip(panels[0], names, strict=True):
        for index, (key, line) in enumerate(lines):
            if is_numeric:
                line = line.sort_values(x_label)
                x = line[x_label]
            else:  # Side by side, and not joined: there is nothing between two names.
                x = line[x_label].map(format_value).map(positions) + 0.5 * (
                    (index + 0.5) / len(lines) - 0.5
                )
            cycle, color_index = divmod(index, len(style.SERIES))
            axes.errorbar(
                x,
                line[name],
                2 * line[name + "_se"],
                color=style.SERIES[color_index],
                marker=style.MARKERS[(color_index + cycle) % len(style.MARKERS)],
                elinewidth=0.7,
                capsize=2,
                linestyle="-" if is_numeric else "none",
                label=style.plain(
                    ", ".join(
                        f"{n} {format_value(v)}" for n, v in zip(series_labels, key, strict=True)
                    )
                ),
            )
        axes.axhline(0, color=style.FAINT, zorder=0, linewidth=0.8)
        axes.set_title(DIFFERENCES[name])
        axes.set_ylabel(UNITS[name])
        axes.set_xlabel(x_label.replace("_", " ").capitalize())
        if not is_numeric:
            ticks = [style.plain(position, 14) for position in positions]
            axes.set_xticks(list(positions.values()), ticks, rotation=30, ha="right")
            continue
        if values.min() > 0 and values.max() >= 8 * values.min():
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:,g}")
        if len(values) <= 6:
            axes.set_xticks(values, list(positions))
            axes.minorticks_off()
    figure.suptitle(style.plain(title, 60), x=0.01, ha="left", fontweight="bold")
    if has_legend:
        figure.legend(
            *panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3
        )
    return figure
