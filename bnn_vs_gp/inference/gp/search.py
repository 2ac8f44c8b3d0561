"""A grid search over the depth and the two prior variances, as in Lee et al. (2018)."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from bnn_vs_gp.backend.progress import show_progress
from bnn_vs_gp.backend.threads import map_in_threads
from bnn_vs_gp.data.scaler import Scaler
from bnn_vs_gp.inference.gp.hyperparameters import Objective
from bnn_vs_gp.inference.gp.spectrum import Spectrum
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float

AXES = ("depth", "weight_var", "bias_var")


def search_grid(
    net: Network,
    objective: Objective,
    axes: Sequence[Sequence[float]],
    criterion: str,
    scaler: Scaler,
    progress: bool,
) -> xr.Dataset:
    """Score every network of a grid. One whose kernel is out of range scores NaN.

    Args:
        net: Gives the activation, and the first layer's variance if that is set apart.
        objective: The training rows.
        axes: The depths, the weight variances and the bias variances.
        criterion: What to rank by: ``"evidence"`` or ``"validation"``.
        scaler: How the targets were standardised. Scores are in their own units.
        progress: Whether to show progress.

    Returns:
        ``rank``, ``log_evidence``, and the leave-one-out ``validation_rmse`` and, for classes,
        ``validation_accuracy``, each (depth, weight_var, bias_var).
    """
    cells, counter, y = list(itertools.product(*axes)), itertools.count(1), objective.y

    def compute_scores(
        spectrum: Spectrum, noise_var: Float[np.ndarray, " output"]
    ) -> tuple[float, float, float]:
        errors = spectrum.compute_loo_errors(noise_var)
        return (
            spectrum.compute_log_evidence(noise_var) - len(y) * scaler.log_unit,
            np.sqrt(np.mean((errors * scaler.y_scale) ** 2)),
            np.mean((y - errors).argmax(1) == y.argmax(1)),
        )

    def score_cell(cell: Sequence[float]) -> Float[np.ndarray, " 3"]:
        update(next(counter))
        try:
            return objective.evaluate_network("search", _build_network(net, *cell), compute_scores)
        except InputError:
            return np.full(3, np.nan)

    with show_progress("Searching", len(cells), show=progress) as update:
        evidence, rmse, accuracy = np.transpose(map_in_threads(score_cell, cells))
    if np.isnan(evidence).all():
        raise InputError("Every kernel of the search overflows. Lower depths or weight_vars.")
    # Accuracies often tie, and then the squared error decides. NaN sorts last.
    validation = (rmse, -accuracy) if objective.is_one_hot else (rmse,)
    order = np.lexsort((-evidence,) if criterion == "evidence" else validation)
    scores = {"rank": order.argsort() + 1, "log_evidence": evidence, "validation_rmse": rmse}
    if objective.is_one_hot:
        scores["validation_accuracy"] = accuracy
    return xr.Dataset(
        {name: (AXES, values.reshape(*map(len, axes))) for name, values in scores.items()},
        coords={name: list(axis) for name, axis in zip(AXES, axes, strict=True)},
    )


def get_best_network(net: Network, grid: xr.Dataset) -> Network:
    """Return the network that a search ranks first."""
    best = grid.isel(grid["rank"].argmin(AXES))
    return _build_network(net, *(best[name].item() for name in AXES))


def find_settings_at_edges(net: Network, grid: xr.Dataset) -> list[str]:
    """Return the settings of ``net`` that lie at an end of the grid that could be extended."""
    minimum = {"depth": 1, "weight_var": 0, "bias_var": 0}
    return [
        name
        for name in AXES
        if len(axis := grid[name].values) > 1
        and getattr(net, name) in {axis[0], axis[-1]} - {minimum[name]}
    ]


def _build_network(net: Network, depth: float, weight_var: float, bias_var: float) -> Network:
    # A kernel has no widths, but a list of them would fix the depth.
    width = max(net.widths)
    return replace(net, width=width, depth=int(depth), weight_var=weight_var, bias_var=bias_var)
