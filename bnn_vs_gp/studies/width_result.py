"""`WidthStudy`, and its assembly from comparisons."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn_vs_gp.lazy import xr
from bnn_vs_gp.metrics.critical_width import (
    CriticalWidth,
    Curve,
    Law,
    fit_law,
    locate_critical_width,
)
from bnn_vs_gp.report.widths import build_widths_page, describe_critical_width
from bnn_vs_gp.results.row import build_comparison_row
from bnn_vs_gp.results.trees import build_tree, to_json_value
from bnn_vs_gp.results.widths import PART_PREFIX, WidthRows, WidthStudyResult
from bnn_vs_gp.studies.compare import Comparison
from bnn_vs_gp.studies.run import Run

if TYPE_CHECKING:
    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.inference.options import Options
    from bnn_vs_gp.models.network import Network
    from bnn_vs_gp.report.page import Page


class WidthStudy(WidthStudyResult, Run):
    """What `width_study` returns: comparisons at several widths, and the critical width."""

    @functools.cached_property
    def results(self) -> dict[int, Comparison]:
        """The whole comparison at each width, narrowest first."""
        return {width: Comparison(result.tree) for width, result in self.comparisons.items()}

    def page(self) -> Page:
        return build_widths_page(self)


def build_study(
    net: Network,
    data: Dataset,
    options: Options,
    results: Mapping[int, Comparison],
    *,
    widths: Sequence[int] | None,
    max_width: int | None,
    seconds: float,
    interrupted: bool = False,
    budget_ended: bool = False,
    notes: Sequence[str] = (),
) -> WidthStudy:
    """Assemble a study from its comparisons. ``widths`` and ``max_width`` are those requested."""
    rows = {width: build_comparison_row(results[width]) for width in sorted(results)}
    notes = list(notes)
    if interrupted:
        notes.append("The study was interrupted. It holds the work so far, and can be resumed.")
    if budget_ended:
        notes.append(
            "The max_seconds budget ended before the study finished. It holds the work so far, "
            "and can be resumed."
        )
    if len(set(net.widths)) > 1:
        notes.append("The layers keep their proportions; each width is that of the widest layer.")
    critical = estimate_critical_width(rows, net, options)
    sentence = describe_critical_width(critical, rows)
    if objection := _find_objection(results):
        critical = critical._replace(width=None, high=math.inf, extrapolated=False)
        sentence = f"The data cannot determine a critical width. {objection}"
    subtrees = {f"{PART_PREFIX}{width}": results[width].tree for width in rows}
    tree = build_tree(
        "widths",
        {"widths": _build_table(rows), **subtrees},
        describe_settings(net, options) | {"widths": widths, "max_width": max_width},
        data=data,
        critical={
            **critical._asdict(),
            "best_width": _find_best_width(rows),
            "interrupted": interrupted,
            "budget_ended": budget_ended,
        },
        sentence=sentence,
        laws={name: law._asdict() for name, law in _fit_laws(rows).items()},
        timings={"total": seconds},
        notes=notes,
    )
    return WidthStudy(tree)


def _find_objection(results: Mapping[int, Comparison]) -> str:
    """Return the objection to ``gp-like`` of the widest converged comparison, or else ""."""
    widths = [width for width, result in results.items() if result.converged]
    return results[max(widths)].objection if widths else ""


def describe_settings(net: Network, options: Options) -> dict[str, Any]:
    """Return the network and the options as JSON values, without a width that the study sets."""
    settings = to_json_value({"network": net.to_dict(), "options": asdict(options)})
    if len(set(net.widths)) == 1:
        del settings["network"]["width"]
    return settings


def _build_curve(rows: WidthRows, name: str, error: str, tolerance: float = math.inf) -> Curve:
    """Return one column as a function of width.

    Unconverged chains have no trustworthy error, so are left out. An open evidence bracket stays
    in, since it has already widened the error.
    """
    points = [
        (w, row[name], row[error]) for w, row in sorted(rows.items()) if row["chains_converged"]
    ]
    widths, values, errors = np.reshape(points, (-1, 3)).T
    return Curve(widths, values, errors, tolerance)


def estimate_critical_width(rows: WidthRows, net: Network, options: Options) -> CriticalWidth:
    """Return the critical width under the tolerances of ``options``."""
    tolerances = {"gap": options.gap_tolerance}
    if options.evidence:
        tolerances["log_evidence_difference"] = options.evidence_tolerance
    # A NaN exceeds no tolerance, and would count as GP-like.
    required_columns = [name + suffix for name in tolerances for suffix in ("", "_se")]
    rows = {
        w: row for w, row in rows.items() if all(math.isfinite(row[n]) for n in required_columns)
    }
    curves = [_build_curve(rows, name, name + "_se", limit) for name, limit in tolerances.items()]
    return locate_critical_width(curves, converges=net.prior.name == "gaussian")


def _fit_laws(rows: WidthRows) -> dict[str, Law]:
    errors = {
        "gap": "gap_se",
        "log_evidence_difference": "log_evidence_difference_se",
        # Every width has the same test rows, so only Monte Carlo error scatters this curve.
        "log_predictive_difference": "bnn_mean_log_predictive_mcse",
    }
    curves = {name: _build_curve(rows, name, error) for name, error in errors.items()}
    laws = {name: fit_law(c) for name, c in curves.items() if np.isfinite(c.values).all()}
    return {name: law for name, law in laws.items() if law}


def _find_best_width(rows: WidthRows) -> int | None:
    widths, evidence, *_ = _build_curve(rows, "bnn_log_evidence", "bnn_log_evidence_se")
    return int(widths[np.nanargmax(evidence)]) if np.isfinite(evidence).any() else None


def _build_table(rows: WidthRows) -> xr.Dataset:
    names = next(iter(rows.values()))
    columns = {name: ("width", [row[name] for row in rows.values()]) for name in names}
    return xr.Dataset(columns, coords={"width": list(rows)})
