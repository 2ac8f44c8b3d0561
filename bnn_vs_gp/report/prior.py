"""The report of a prior study."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.formatting import format_count, format_list, format_number, format_with_error
from bnn_vs_gp.report import prior_figures
from bnn_vs_gp.report.page import Block, Cell, Note, Page, Plot, Section, Table
from bnn_vs_gp.report.provenance import build_settings_section

if TYPE_CHECKING:
    from bnn_vs_gp.metrics.power_law import PowerLaw
    from bnn_vs_gp.models.priors import Prior
    from bnn_vs_gp.results.prior import PriorCurve, PriorStudyResult

_MMD_CAPTION = (
    "The squared MMD between the network's prior and its GP's, with two standard errors. Hollow "
    "points cannot be told from zero, and stand at the top of their interval. Bold lines are the "
    "fitted power laws. The calibration is the distance between two RBF processes whose length "
    "scales differ twofold."
)


def build_prior_page(result: PriorStudyResult) -> Page:
    """Return the page of the finding, each measure against width, the rates and prior draws."""
    prior, limit_paragraphs = result.network.prior, _describe_limit(result)
    tail_names = ["kurtosis", "tail_ratio"] if prior.tail_index > 4 else ["tail_ratio"]
    # The first schedule's deepest network represents the study.
    *_, main_curve = next(iter(result.curves.values())).values()
    blocks: list[Block] = [
        *map(Note, result.notes),
        *limit_paragraphs,
        build_rates_table(result),
        Plot("mmd", _MMD_CAPTION, partial(prior_figures.draw_mmd, result)),
        Plot(
            "tails", _describe_tails(prior), partial(prior_figures.draw_tails, result, tail_names)
        ),
        Plot(
            "functions",
            f"Prior draws at depth {main_curve.depth}, along the line on which the inputs vary "
            "most.",
            partial(prior_figures.draw_functions, result),
        ),
    ]
    readout = "" if prior.name == "gaussian" else f" with a {prior} readout"
    return Page(
        title=f"Prior study on {result.inputs_name}",
        subtitle=f"{result.settings['network']['activation']} networks{readout}, "
        f"at {format_count(len(result.inputs), 'point')}",
        headline=_write_headline(result, main_curve),
        sections=[
            Section("Towards the GP", blocks),
            Section("By width", [_build_measures_table(result, ["mmd2", *tail_names])]),
            build_settings_section(result),
        ],
    )


def build_rates_table(result: PriorStudyResult) -> Table:
    """Return each curve's fitted rate, and the width from which it is under the calibration."""
    rows = []
    for curve in _list_curves(result):
        is_under = curve.values["mmd2"] + 2 * curve.errors["mmd2"] < result.calibration
        widths_under = curve.widths[np.logical_and.accumulate(is_under[::-1])[::-1]]
        law = curve.law
        rows.append(
            _get_labels(result, curve)
            | {
                "Rate": _build_cell(law.rate, law.rate_se),
                "Fitted over widths": None if math.isnan(law.rate) else _format_span(law),
                "Under the calibration from width": widths_under[0] if len(widths_under) else None,
            }
        )
    return Table(
        rows,
        "The squared MMD is fitted as a multiple of width^(−rate). On the way to a GP the rate "
        "tends to 2; for a prior that escapes, to 0. The calibration is "
        f"{format_number(result.calibration, 3)}.",
    )


def _describe_limit(result: PriorStudyResult) -> list[str]:
    """Return the paragraphs on what the network tends to as it widens."""
    prior, bottleneck = result.network.prior, result.bottleneck
    if not bottleneck:
        return [prior.describe()]
    is_plural, layers = len(bottleneck) > 1, format_list(index + 1 for index in bottleneck)
    paragraph = (
        f"Hidden {f'layers {layers} stay' if is_plural else f'layer {layers} stays'} at width "
        f"{min(bottleneck.values()):,} while the others grow. The central limit theorem does not "
        "reach such a bottleneck, so what passes through it is a composition of processes and not "
        "a GP. The reference is the GP with no bottleneck."
    )
    return [paragraph] if prior.name == "gaussian" else [prior.describe(), paragraph]


def _describe_tails(prior: Prior) -> str:
    caption = (
        "The tail ratio is the output's central 95% interval over its central 50% interval, "
        "relative to a normal's. A GP has tail ratio 1 and excess kurtosis 0."
    )
    if prior.tail_index <= 4:
        return f"{caption} This prior has no fourth moment, so only quantiles are shown."
    if prior.tail_index <= 8:
        return f"{caption} This prior has no eighth moment, so the kurtosis's error is too small."
    return caption


def _describe_lengthscales(result: PriorStudyResult) -> str:
    if len(set(result.lengthscales.values())) == 1:
        return format_number(result.lengthscale)
    pairs = result.lengthscales.items()
    return format_list(f"{format_number(value)} at depth {depth}" for depth, value in pairs)


def _write_headline(result: PriorStudyResult, curve: PriorCurve) -> str:
    has_gp_limit = result.network.prior.name == "gaussian" and not result.bottleneck
    value, se, law = curve.values["mmd2"][-1], curve.errors["mmd2"][-1], curve.law
    setting = f"At depth {curve.depth} and width {curve.widths[-1]:,}"
    distance = f"the squared MMD is {format_with_error(value, se)}"
    if value <= 3 * se:
        conclusion = (
            f"{setting}, these draws cannot tell the prior from its GP: {distance}, within three "
            "standard errors of zero."
        )
    else:
        relation = "is close to" if value < result.calibration else "is still far from"
        conclusion = (
            f"{setting}, the prior {relation if has_gp_limit else 'stays away from'} its GP: "
            f"{distance}, against a calibration of {format_number(result.calibration, 2)}."
        )
    if law.rate > 3 * law.rate_se and (has_gp_limit or law.rate >= 0.5):
        rate = format_with_error(law.rate, law.rate_se)
        return f"{conclusion} From width {_format_span(law)} it falls at the rate {rate}."
    return conclusion


def _build_measures_table(result: PriorStudyResult, names: Sequence[str]) -> Table:
    rows = [
        _get_labels(result, curve)
        | {"Width": width}
        | {
            prior_figures.MEASURE_LABELS[name]: _build_cell(
                curve.values[name][index], curve.errors[name][index]
            )
            for name in names
        }
        for curve in _list_curves(result)
        for index, width in enumerate(curve.widths.tolist())
    ]
    options = result.settings["options"]
    caption = (
        f"Each value is from {options['repeats']:,} repeats of {options['draws']:,} networks, with "
        f"one standard error. The MMD's length scale is {_describe_lengthscales(result)}."
    )
    return Table(rows, caption, sortable=True)


def _list_curves(result: PriorStudyResult) -> list[PriorCurve]:
    return [curve for curves in result.curves.values() for curve in curves.values()]


def _get_labels(result: PriorStudyResult, curve: PriorCurve) -> dict[str, object]:
    labels: dict[str, object] = {"Depth": curve.depth}
    if prior_figures.has_unequal_widths(result):
        return {"Schedule": curve.schedule, **labels}
    return labels


def _format_span(law: PowerLaw) -> str:
    return f"{law.first_width:,.0f} to {law.last_width:,.0f}"


def _build_cell(value: float, se: float) -> Cell:
    return Cell(format_with_error(value, se), float(value))
