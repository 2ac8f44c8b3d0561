"""A sampler's draws and evidence as groups of a tree, in the target's own units, and back.

``log_likelihood`` holds each training row's density given the other rows, under the name ``y_loo``.
ArviZ pairs variables by name, so that name also has draws from the same law, for ``loo_pit``; the
posterior predictive draws are ``y_train``.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.inference.ais.estimate import Evidence
from bnn_vs_gp.inference.mcmc.thinning import ThinnedDraws
from bnn_vs_gp.lazy import xr
from bnn_vs_gp.results.schema import build_group
from bnn_vs_gp.results.trees import get_group_values

if TYPE_CHECKING:
    from bnn_vs_gp.data.scaler import Scaler
    from bnn_vs_gp.inference.method import Draws
    from bnn_vs_gp.inference.sampler.method import SampledPosterior

DRAW_GROUPS = ("posterior", "sample_stats", "log_likelihood", "posterior_predictive")
_DRAW_DIMS = ("chain", "draw")


def build_sampler_groups(posterior: SampledPosterior) -> dict[str, xr.Dataset]:
    """Return the draws as ArviZ expects them, the evidence, and the state to go on from."""
    scaler, draws, stats = posterior.data.scaler, posterior.draws, dict(posterior.stats)
    log_jacobian = len(posterior.data.y_train) * scaler.log_unit
    groups = {"posterior": build_posterior_group(draws._replace(f=scaler.unscale_targets(draws.f)))}
    # Under the name log_likelihood, ArviZ would take the total for pointwise values.
    stats["total_log_likelihood"] = stats.pop("log_likelihood") - log_jacobian
    coords = {name: groups["posterior"][name] for name in _DRAW_DIMS}
    groups["sample_stats"] = xr.Dataset({k: (_DRAW_DIMS, v) for k, v in stats.items()}, coords)
    groups["sampler_state"] = build_state_group(posterior.get_state())
    if posterior.replicates is not None:
        groups |= build_replicate_groups(posterior.replicates, scaler)
    if posterior.evidence is not None:
        fields = posterior.evidence.shift_by(-log_jacobian)._asdict()
        del fields["interrupted"]
        fields["log_evidence_se"] = fields.pop("se")
        groups["evidence"] = build_group(fields)
    return groups


def read_evidence(tree: xr.DataTree) -> Evidence | None:
    """Return the annealing runs that a comparison's ``tree`` holds, if any."""
    if "evidence" not in tree:
        return None
    fields = get_group_values(tree["evidence"])
    return Evidence(se=fields.pop("log_evidence_se"), **fields)


def build_state_group(state: Mapping[str, np.ndarray]) -> xr.Dataset:
    """Return arrays of any shapes as a group."""
    return xr.Dataset(
        {
            name: ([f"{name}_{axis}" for axis in range(np.ndim(array))], np.asarray(array))
            for name, array in state.items()
        }
    )


def build_posterior_group(draws: Draws) -> xr.Dataset:
    """Return the group of ``draws``, which are in the target's own units."""
    points, f = draws
    coords = {"chain": np.arange(f.shape[0]), "draw": np.arange(f.shape[1]), "point": points}
    array = xr.DataArray(f, dims=(*_DRAW_DIMS, "point", "output"), coords=coords)
    return xr.Dataset({"f": array.squeeze("output") if f.shape[-1] == 1 else array})


def build_replicate_groups(replicates: ThinnedDraws, scaler: Scaler) -> dict[str, xr.Dataset]:
    """Return the groups that hold draws of a likelihood's `replicate_targets`."""
    y_train, y_loo, log_density = np.moveaxis(replicates.values, 2, 0)
    coords = {"chain": np.arange(len(y_train)), "draw": replicates.indices}
    targets = {
        name: ((*_DRAW_DIMS, "row", "output"), scaler.unscale_targets(values))
        for name, values in (("y_train", y_train), ("y_loo", y_loo))
    }
    log_likelihood = (*_DRAW_DIMS, "row"), log_density.sum(axis=-1) - scaler.log_unit
    return {
        "posterior_predictive": xr.Dataset(targets, coords),
        "log_likelihood": xr.Dataset({"y_loo": log_likelihood}, coords),
    }


def read_replicates(tree: xr.DataTree, scaler: Scaler) -> ThinnedDraws | None:
    """Invert `build_replicate_groups`. A row's log density is shared evenly among the outputs."""
    if "log_likelihood" not in tree:
        return None
    group = tree["posterior_predictive"].to_dataset()
    targets = [(group[k].values - scaler.y_mean) / scaler.y_scale for k in ("y_train", "y_loo")]
    log_density = np.asarray(tree["log_likelihood/y_loo"])[..., None] + scaler.log_unit
    arrays = np.broadcast_arrays(*targets, log_density / group.sizes["output"])
    return ThinnedDraws(group["draw"].values, np.stack(arrays, axis=2))


def build_arviz_tree(groups: Mapping[str, xr.Dataset], run_tree: xr.DataTree) -> xr.DataTree:
    """Return one posterior's ``groups`` as a tree of their own, with the run's training rows."""
    targets = run_tree["observed_data/y_train"]
    groups = {
        **groups,
        "observed_data": xr.Dataset({"y_train": targets, "y_loo": targets}),
        "constant_data": xr.Dataset({"x_train": run_tree["constant_data/x_train"]}),
    }
    # Some of ArviZ's checks take one dimension of observations.
    if targets.sizes["output"] == 1:
        groups = {k: v.isel(output=0, missing_dims="ignore") for k, v in groups.items()}
    return xr.DataTree.from_dict(groups)
