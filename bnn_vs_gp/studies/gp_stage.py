"""The first stage of every fit: scale the data, fit what was left open, and solve the GP."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnn_vs_gp import inference
from bnn_vs_gp.data.standardization import find_constant_columns
from bnn_vs_gp.inference.gp.memory import check_host_memory
from bnn_vs_gp.results.prediction import Prediction, drop_single_output, summarize_posterior
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float

    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.inference.gp.options import GPOptions
    from bnn_vs_gp.models.model import Model
    from bnn_vs_gp.models.network import Network


class GPStage(NamedTuple):
    """The GP's output, and the model and the scaled data that any other method then takes."""

    model: Model
    posterior: inference.GPPosterior
    prediction: Prediction


def run_gp_stage(net: Network, data: Dataset, options: GPOptions) -> GPStage:
    """Solve ``net``'s GP on ``data``."""
    check_host_memory(data, options)
    noise_var = _validate_noise_var(data, options)
    # JAX starts only now that the input is known to be valid.
    with inference.use_gp_device(net, data, options):
        scaled = inference.scale_data(data, options.standardize)
        model = inference.build_model(net, noise_var, scaled.scaler)
        posterior = inference.ExactGP(options).fit(model, scaled)

    solution, unit = posterior.solution, scaled.scaler.y_scale**2
    if noise_var is None:
        noise_var = posterior.choice.noise_var * unit
    model = inference.build_model(posterior.choice.net, noise_var, scaled.scaler)
    covariance = solution.covariance
    prediction = replace(
        summarize_posterior(posterior, model, scaled, data).prediction,
        noise_var=drop_single_output(noise_var),
        jitter=float((solution.jitter * unit).max()),
        covariance=None if covariance is None else drop_single_output(covariance * unit),
    )
    return GPStage(model, posterior, prediction)


def _validate_noise_var(data: Dataset, options: GPOptions) -> Float[np.ndarray, " output"] | None:
    """Return the user's noise variances, or None if the data is to give them, and can."""
    output_count = len(data.target_names)
    if options.noise_var is not None:
        noise_var = np.array(options.noise_var, ndmin=1)
        if len(noise_var) not in (1, output_count):
            raise InputError(f"noise_var has {len(noise_var)} values, for {output_count} targets.")
        return np.broadcast_to(noise_var, output_count).copy()
    if data.classes is not None:
        return None
    for name, column in zip(data.target_names, data.y_train.T, strict=True):
        # A constant target is all zero once it is standardised.
        if find_constant_columns(column) if options.standardize else not column.any():
            cause = "has one training row" if len(column) == 1 else "is constant"
            raise InputError(
                f"The target {name!r} {cause}, so its noise cannot be fitted. Give noise_var."
            )
    return None
