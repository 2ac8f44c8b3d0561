"""The report of a width study."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from bnn_vs_gp.formatting import format_list, format_with_error
from bnn_vs_gp.report.convergence import mark_unconverged
from bnn_vs_gp.report.page import Block, Cell, Note, Page, Plot, Section, Table, Tone
from bnn_vs_gp.report.provenance import (
    build_data_section,
    build_settings_section,
    describe_data,
    describe_network,
    list_notes,
)
from bnn_vs_gp.report.widths_figure import DIFFERENCES, draw_difference, format_law, has_converged

if TYPE_CHECKING:
    from bnn_vs_gp.metrics.critical_width import CriticalWidth, Law
    from bnn_vs_gp.results.row import ComparisonRow
    from bnn_vs_gp.results.widths import WidthRows, WidthStudyResult

_CAPTIONS = {
    "gap": "How far the two posteriors lie apart, on an axis that is logarithmic down to a tenth "
    "of the tolerance. The vertical line and band are the critical width and its interval. Bars "
    "are two standard errors; hollow points did not converge.",
    "log_evidence_difference": "The network's log evidence minus the GP's. Above zero, the data "
    "favour the finite network.",
    "log_predictive_difference": "The network's mean predictive log-likelihood minus the GP's. "
    "The bars include the luck of the test rows, which all widths share.",
}


def format_progress_line(row: ComparisonRow) -> str:
    """Return one finished comparison as a line of text."""
    return f"  {row['verdict']}: gap {build_difference_cell(row, 'gap').text}"


def describe_critical_width(critical: CriticalWidth, rows: WidthRows) -> str:
    """Return the finding in plain words, with its assumptions."""
    measured = [width for width, row in rows.items() if row["chains_converged"]]
    if not measured:
        return "No run converged, so no tried width is GP-like and the critical width is unknown."
    width, low, high, is_extrapolated = critical
    lower_end = _format_width(low, math.floor)
    has_gp_like_width = any(row["verdict"] == "gp-like" for row in rows.values())
    prefix = "" if has_gp_like_width else f"No tried width, up to {max(rows):,}, is GP-like. "
    if width is None:
        return (
            f"{prefix}The critical width is at least {lower_end}, if there is one: the differences "
            "are not seen to fall steadily enough to extrapolate."
        )
    if high <= measured[0]:
        suffix = f" Extrapolating the 1/width law downwards suggests about {_format_width(width)}."
        return (
            f"The network is GP-like from the narrowest measured width, {measured[0]:,}, so the "
            f"critical width is at most that.{suffix * is_extrapolated}"
        )
    upper_end = f"to {_format_width(high, math.ceil)}" if math.isfinite(high) else "and up"
    interval = f"95% interval: {lower_end} {upper_end}"
    summary = f"GP-like from a width of about {_format_width(width)} ({interval})."
    if is_extrapolated:
        side = "wider" if width > measured[-1] else "narrower"
        return (
            f"{prefix}Extrapolating, the network is {summary} Try {side} networks to confirm that."
        )
    return f"{prefix}The network {'is' if has_gp_like_width else 'seems'} {summary}"


def _format_width(width: float, rounding: Callable[[float], int] = round) -> str:
    """Return ``width`` to two significant digits, which is the precision of any estimate."""
    unit = 10 ** max(len(str(int(width))) - 2, 0)
    return f"{rounding(width / unit) * unit:,}"


def build_widths_page(result: WidthStudyResult) -> Page:
    """Return the page of the finding, the table of widths, and each difference against width."""
    rows = result.rows
    names = [name for name in DIFFERENCES if any(math.isfinite(row[name]) for row in rows.values())]
    blocks: list[Block] = [_build_widths_table(rows, names)]
    if result.best_width:
        blocks.append(_describe_best_width(rows, result.best_width))
    blocks += [*_build_convergence_notes(rows), *map(Note, list_notes(result))]
    plots = [
        Plot(name, _CAPTIONS[name], partial(draw_difference, result, name, names)) for name in names
    ]
    widest_network = result.comparisons[max(rows)].settings["network"]
    return Page(
        title=f"Width study on {result.stored_data.name}",
        subtitle=f"Up to a {describe_network(widest_network)}; {describe_data(result)}",
        headline=result.sentence,
        tone=_select_tone(result),
        badge="extrapolated" if result.extrapolated else "critical width",
        sections=[
            Section("By width", blocks),
            Section("The 1/width law", [_build_laws_table(result.laws, names), *plots]),
            build_data_section(result),
            build_settings_section(result),
        ],
    )


def build_difference_cell(row: Mapping[str, Any], name: str) -> Cell:
    """Return a number with its standard error and any mark, which sorts by the number."""
    text = format_with_error(row[name], row[name + "_se"], sign=name.endswith("difference"))
    return Cell(mark_unconverged(text, has_converged(row, name)), row[name])


def _select_tone(result: WidthStudyResult) -> Tone:
    if all(row["verdict"] == "differs" for row in result.rows.values()):
        return "differs"
    width, _, high, is_extrapolated = result.critical
    is_located = width is not None and not is_extrapolated and math.isfinite(high)
    return "gp-like" if is_located else "undecided"


def _build_widths_table(rows: WidthRows, names: Sequence[str]) -> Table:
    return Table(
        [
            {"Width": width, "Verdict": Cell(row["verdict"], tone=row["verdict"])}
            | {DIFFERENCES[name]: build_difference_cell(row, name) for name in names}
            | {"ESS": round(row["ess"]) if math.isfinite(row["ess"]) else None}
            for width, row in rows.items()
        ],
        "The gap is how many GP standard deviations the two posteriors lie apart. "
        + "Differences are network minus GP. " * (len(names) > 1)
        + "Each error is one standard error.",
    )


def _build_convergence_notes(rows: WidthRows) -> list[Note]:
    widths_by_problem = {
        "did not converge, so no estimate uses it": [
            width for width, row in rows.items() if not row["chains_converged"]
        ],
        "has no verdict, and a widened error in its evidence": [
            width for width, row in rows.items() if row["chains_converged"] and not row["converged"]
        ],
    }
    return [
        Note(
            f"Width {widths[0]:,} {problem}. {rows[widths[0]]['reason']}"
            + (f" The same goes for {format_list(widths[1:])}." if widths[1:] else "")
        )
        for problem, widths in widths_by_problem.items()
        if widths
    ]


def _build_laws_table(laws: Mapping[str, Law], names: Sequence[str]) -> Table:
    entries = dict.fromkeys((DIFFERENCES[name] for name in names), "not seen at these widths")
    for name, law in laws.items():
        coefficient = f"({format_with_error(law.coefficient, law.se)})"
        entries[DIFFERENCES[name]] = f"{format_law(coefficient, law)}, from width {law.start:,}"
    return Table(entries, "A constant beside the width is the bend that narrow networks show.")


def _describe_best_width(rows: WidthRows, best_width: int) -> str:
    name = "log_evidence_difference"
    value, se = rows[best_width][name], rows[best_width][name + "_se"]
    caveat = "" if has_converged(rows[best_width], name) else ", not converged"
    relation = "level with"
    if abs(value) > 2 * se:
        relation = "better than" if value > 0 else "still worse than"
    tied_widths = [
        width
        for width, row in rows.items()
        if width != best_width
        and row["chains_converged"]
        and value - row[name] < 2 * math.hypot(se, row[name + "_se"])
    ]
    return (
        f"Width {best_width:,} has the best evidence, {relation} the GP's "
        f"({format_with_error(value, se, sign=True)} nats{caveat})."
        + (f" Within error of it: {format_list(tied_widths)}." if tied_widths else "")
    )
