"""``fit_gp``: a network's GP alone."""

from __future__ import annotations

import functools
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn_vs_gp import inference
from bnn_vs_gp.backend.deadline import limit_time
from bnn_vs_gp.backend.stopwatch import Stopwatch
from bnn_vs_gp.inference.gp.options import GPOptions
from bnn_vs_gp.metrics.scores import bin_errors_by_variance
from bnn_vs_gp.report.gp import build_gp_page
from bnn_vs_gp.results.fitted import GP_NAME, build_scaler_group
from bnn_vs_gp.results.gp import GPFitResult
from bnn_vs_gp.results.prediction import add_output_axis
from bnn_vs_gp.results.schema import build_group
from bnn_vs_gp.results.trees import build_tree
from bnn_vs_gp.studies.gp_stage import GPStage, run_gp_stage
from bnn_vs_gp.studies.problems import check_arguments
from bnn_vs_gp.studies.run import Run

if TYPE_CHECKING:
    from collections.abc import Sequence

    import xarray as xr

    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.models.network import Network
    from bnn_vs_gp.report.page import Page


class GPResult(GPFitResult, Run):
    """What `fit_gp` returns: the exact posterior of a network's GP, in the target's own units."""

    def page(self) -> Page:
        return build_gp_page(self)


def fit_gp(
    net: Network,
    data: Dataset,
    noise_var: float | Sequence[float] | None = None,
    standardize: bool = True,
    **options: Any,
) -> GPResult:
    """Predict with a network's infinite-width GP alone: exactly, with no sampling.

    Args:
        net: The network whose limit is the GP. Its widths and its readout's prior play no part.
        data: The training and test rows, with numbers or classes as targets.
        noise_var: The noise variance, in the target's own units. By default it is fitted.
        standardize: Centre and scale the inputs and targets, using the training rows alone.
        **options: The rest of `GPOptions`, such as ``tune=True`` or ``search="evidence"``.

    Returns:
        The posterior at the test rows, its scores and the log evidence.

    Raises:
        InputError: If the data or an option cannot be used, or the problem cannot fit in memory.
        TimeoutError: If the fit exceeds ``max_seconds``.
    """
    check_arguments("fit_gp", net, data)
    options |= {"noise_var": noise_var, "standardize": standardize}
    return run_gp_fit(net, data, GPOptions.from_keywords(**options))


def run_gp_fit(net: Network, data: Dataset, options: GPOptions) -> GPResult:
    """`fit_gp`, with its options as one value."""
    stopwatch = Stopwatch()
    with stopwatch.time_stage("gp"), limit_time(options.max_seconds):
        stage = run_gp_stage(net, data, options)
        posterior, net = stage.posterior, stage.model.network
        groups = {
            GP_NAME: build_group(vars(stage.prediction)),
            "scaler": build_scaler_group(posterior.data.scaler),
            "search": posterior.choice.search,
            "uncertainty": _build_uncertainty_group(stage, data),
            "phase": _build_phase_map(net, posterior.choice.search),
        }
    settings = {
        "network": net.to_dict(),
        "options": asdict(options),
        "noise_var": np.atleast_1d(stage.prediction.noise_var),
        "fitted": posterior.choice.fitted,
    }
    tree = build_tree(
        "gp",
        {name: group for name, group in groups.items() if group is not None},
        settings,
        data=data,
        timings={"total": stopwatch.get_timings()["total"]},
        device=posterior.device,
        notes=posterior.notes,
    )
    return GPResult(tree, net)


def _build_uncertainty_group(stage: GPStage, data: Dataset) -> xr.Dataset | None:
    y_test, gp, rows = (
        stage.model.likelihood.encode_targets(data).test,
        stage.prediction,
        data.is_scored,
    )
    if y_test is None:
        return None
    variances = add_output_axis(gp.sd) ** 2 + gp.noise_var
    bins = bin_errors_by_variance((add_output_axis(gp.mean) - y_test)[rows], variances[rows])
    return None if bins is None else build_group(bins._asdict())


def _build_phase_map(net: Network, search: xr.Dataset | None) -> xr.Dataset | None:
    """Return the order-to-chaos map, wide enough to show the network and any search."""
    if not net.phi.differentiable:
        return None
    weight_var, bias_var = (
        1.25 * max(getattr(net, name), 0 if search is None else search[name].max().item())
        for name in ("weight_var", "bias_var")
    )
    return _compute_phase_map(net.structure, max(weight_var, 5), max(bias_var, 2)).copy(deep=True)


@functools.lru_cache(maxsize=16)
def _compute_phase_map(net: Network, max_weight_var: float, max_bias_var: float) -> xr.Dataset:
    """Kept between calls, since it takes longer than a small fit."""
    weight_vars, bias_vars = np.linspace(0.02, 1, 50), np.linspace(0, 1, 21) ** 2
    return inference.phase_map(net, max_weight_var * weight_vars, max_bias_var * bias_vars)
