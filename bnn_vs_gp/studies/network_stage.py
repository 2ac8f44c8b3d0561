"""The last stage of a comparison: sample the network, assess it, and assemble the result."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp import inference
from bnn_vs_gp.backend.checkpoints import offer_snapshot
from bnn_vs_gp.backend.signals import ignore_sigint
from bnn_vs_gp.lazy import jax
from bnn_vs_gp.results.comparison import NETWORK_NAME, ComparisonResult
from bnn_vs_gp.results.fitted import GP_NAME, build_scaler_group
from bnn_vs_gp.results.prediction import summarize_posterior
from bnn_vs_gp.results.sampler_groups import build_sampler_groups
from bnn_vs_gp.results.schema import build_group
from bnn_vs_gp.results.trees import build_tree
from bnn_vs_gp.studies import continuation
from bnn_vs_gp.studies.assessment import assess_network

if TYPE_CHECKING:
    import xarray as xr

    from bnn_vs_gp.backend.stopwatch import Stopwatch
    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.data.scaler import ScaledData
    from bnn_vs_gp.inference.options import Options
    from bnn_vs_gp.inference.sampler.method import SampledPosterior
    from bnn_vs_gp.models.model import Model
    from bnn_vs_gp.results.prediction import Prediction


@dataclass(frozen=True, kw_only=True)
class ComparisonContext:
    """All that a comparison knows before the network is sampled.

    Attributes:
        model: The network and the likelihood, as the GP fitted them.
        data: The data in its own units.
        scaled: The data in the models' units.
        options: The comparison's options.
        gp: The GP's prediction.
        fitted_names: The names of the settings that the GP fitted.
        method_labels: The label of each further method, by name.
        method_groups: Their predictions and states, as groups of the tree.
        notes: The notes of the GP and of those methods.
        stopwatch: The time so far.
    """

    model: Model
    data: Dataset
    scaled: ScaledData
    options: Options
    gp: Prediction
    fitted_names: list[str]
    method_labels: dict[str, str]
    method_groups: dict[str, xr.Dataset]
    notes: list[str]
    stopwatch: Stopwatch


def run_network_stage(
    context: ComparisonContext,
    previous: ComparisonResult | None = None,
    background_task: Callable[[], None] = lambda: None,
) -> ComparisonResult:
    """Sample from the prior or from ``previous``, and return the whole comparison.

    ``background_task`` runs on the core that compilation leaves idle.
    """
    options = context.options
    sampler = inference.Sampler(
        options,
        None if previous is None else continuation.build_start(previous, options),
        context.stopwatch,
        lambda build: offer_snapshot(lambda: build_comparison(context, build(), previous)),
    )
    # It starts once the sampler is imported, as two threads' imports of one package can clash.
    with ThreadPoolExecutor(1) as executor:
        executor.submit(background_task)
        posterior = sampler.fit(context.model, context.scaled, create_key(options.seed))
    with ignore_sigint():
        return build_comparison(context, posterior, previous)


def create_key(seed: int) -> jax.Array:
    """Return the random key of ``seed``, whatever generator JAX is set to use."""
    return jax.random.wrap_key_data(
        jax.device_put(np.array([0, seed], np.uint32)), impl="threefry2x32"
    )


def build_comparison(
    context: ComparisonContext,
    posterior: SampledPosterior,
    previous: ComparisonResult | None = None,
) -> ComparisonResult:
    """Return the result of a comparison whose network has this ``posterior``."""
    model, data, gp = context.model, context.data, context.gp
    network = summarize_posterior(posterior, model, context.scaled, data)
    had_converged = previous is not None and previous.converged
    assessment, notes = assess_network(
        posterior, network, gp, data, context.options, had_converged=had_converged
    )
    groups = {
        GP_NAME: build_group(vars(gp)),
        NETWORK_NAME: build_group(vars(network.prediction)),
        "comparison": build_group(vars(assessment)),
        "scaler": build_scaler_group(context.scaled.scaler),
    }
    settings = {
        "network": model.network.to_dict(),
        "options": asdict(replace(context.options, chains=posterior.chain_count)),
        "noise_var": np.atleast_1d(np.asarray(gp.noise_var)),
        "fitted": context.fitted_names,
        "methods": context.method_labels,
        "gp_notes": context.notes,
    }
    tree = build_tree(
        "comparison",
        groups | build_sampler_groups(posterior) | context.method_groups,
        settings,
        data=data,
        timings=context.stopwatch.get_timings(),
        sampler=posterior.info,
        notes=context.notes + notes,
    )
    result = ComparisonResult(tree, model.network)
    return result if previous is None else continuation.preserve_verdict(result, previous)
