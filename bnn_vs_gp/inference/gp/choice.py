"""Choosing the settings that the user left open: the depth, the prior variances and the noise."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnn_vs_gp.backend.progress import show_progress
from bnn_vs_gp.data.scaler import Scaler
from bnn_vs_gp.inference.gp.hyperparameters import (
    Objective,
    find_variances_at_bounds,
    tune_variances,
)
from bnn_vs_gp.inference.gp.options import GPOptions
from bnn_vs_gp.inference.gp.search import (
    AXES,
    find_settings_at_edges,
    get_best_network,
    search_grid,
)
from bnn_vs_gp.inference.gp.stages import enter_stage
from bnn_vs_gp.models.network import Network

if TYPE_CHECKING:
    import xarray as xr
    from jaxtyping import Float

# On more rows than this, the noise fit lasts long enough to show its progress.
MIN_PROGRESS_ROWS = 1500


class FittedSettings(NamedTuple):
    """The settings to predict with, which of them were fitted, and any caveats."""

    net: Network
    noise_var: Float[np.ndarray, " output"]
    fitted: tuple[str, ...]
    notes: list[str]
    search: xr.Dataset | None


def choose_settings(
    net: Network, objective: Objective, scaler: Scaler, options: GPOptions
) -> FittedSettings:
    """Search, tune and fit the noise, as far as asked. The noise is in the models' units."""
    fitted: list[str] = []
    notes, grid, noise, row_count = [], None, objective.noise_var, len(objective.x)

    def select_rows(stage: str, description: str) -> Objective:
        if (count := options.rows_for(stage)) < row_count:
            notes.append(
                f"{description} on {count:,} of the {row_count:,} training rows, at random."
            )
        return objective.select_rows(count)

    if options.search:
        axes: Any = (options.depths, options.weight_vars, options.bias_vars)
        subset = select_rows("search", "The search ran")
        with enter_stage("search"):
            grid = search_grid(net, subset, axes, options.search, scaler, options.progress)
        net = get_best_network(net, grid)
        fitted += AXES
        if edges := " and ".join(find_settings_at_edges(net, grid)):
            notes.append(f"The search ended on its grid's edge in {edges}. Try a wider grid.")
    if options.tune:
        subset = select_rows("tune", "The variances were fitted")
        with (
            enter_stage("tune"),
            show_progress("Tuning the prior", 3, show=options.progress) as update,
        ):
            net = tune_variances(net, subset, update)
        fitted += ["weight_var", "bias_var"]
        notes += [
            f"The fitted {name}, {getattr(net, name):.3g}, is at an end of the range searched."
            for name in find_variances_at_bounds(net)
        ]
    if noise is None:
        subset = select_rows("noise", "The noise was fitted")
        show = options.progress and row_count > MIN_PROGRESS_ROWS
        with enter_stage("noise"), show_progress("Fitting the noise", show=show) as update:
            noise, lower_bound = subset.evaluate_network(
                "noise", net, lambda spectrum, noise_var: (noise_var, spectrum.least_noise)
            )
            update(1)
        fitted.append("noise_var")
        if np.any(noise <= lower_bound * (1 + 1e-9)):
            notes.append(
                "The fitted noise variance is at its lower bound, "
                f"{(lower_bound * scaler.y_scale**2).max():.2g}: the evidence would "
                "be higher with less. If you know the targets' noise, give noise_var."
            )
    return FittedSettings(net, noise, tuple(dict.fromkeys(fitted)), notes, grid)
