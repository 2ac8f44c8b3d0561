"""Bidirectional Monte Carlo (Grosse et al. 2015): a rigorous check of the evidence."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from numpyro import handlers

from bnn_vs_gp.backend.deadline import limit_time
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.inference.ais.estimate import Evidence
from bnn_vs_gp.inference.ais.evidence import estimate_evidence
from bnn_vs_gp.inference.options import SamplerSettings
from bnn_vs_gp.inference.sampler import resources
from bnn_vs_gp.inference.sampler.draws import restore_chains
from bnn_vs_gp.inference.sampler.method import Sampler
from bnn_vs_gp.inference.scaling import build_model, scale_data
from bnn_vs_gp.models.generative.bnn import sample_readout_features
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.studies.network_stage import create_key
from bnn_vs_gp.validation import validate_positive


@use_float64
def bidirectional_monte_carlo(
    net: Network, x: Any, noise_var: float, **options: Any
) -> tuple[np.ndarray, Evidence]:
    """Simulate targets from the network at ``x``, and bracket their log evidence.

    On real data, reverse annealing starts from MCMC draws, so its bound holds only as far as the
    chains have converged. Here it starts from the network that made the data, which is an exact
    posterior draw, so both bounds hold. Use inputs and noise like your own to see whether the
    annealing budget is enough for a problem of that kind.

    Args:
        net: The network.
        x: The inputs, (rows, inputs). They are not standardised.
        noise_var: The noise variance.
        **options: Those of `SamplerSettings`, such as ``seed`` and ``max_temperatures``.

    Returns:
        The simulated targets, (rows,), and their `Evidence`.
    """
    settings = SamplerSettings.from_keywords(**{"target_ess": 100, **options})
    noise = np.array([validate_positive("noise_var", noise_var)])
    data = Dataset(x, np.zeros(len(x)), x).subsample(test_rows=1)
    resources.check_host_memory(net, data, settings)

    method = resources.resolve_algorithm(net, settings)
    with handlers.trace() as sites, handlers.seed(rng_seed=settings.seed):
        features = sample_readout_features(
            net, jnp.asarray(data.x_train), None, None, aligned=method != "plain"
        )
    rng = np.random.default_rng([settings.seed, 1])
    sites["readout"] = {"value": rng.standard_normal(len(features))}
    y = sites["readout"]["value"] @ np.asarray(features)
    y += np.sqrt(noise_var) * rng.standard_normal(len(y))

    scaled = scale_data(Dataset(data.x_train, y, data.x_test), standardize=False).copy_to_host()
    model = build_model(net, noise, scaled.scaler)
    with limit_time(settings.max_seconds), resources.use_sampler_device(net, scaled, settings):
        # The chains only supply their tuning: they all move to the exact draw before they go on.
        sampler = Sampler(replace(settings, evidence=False))
        state = sampler.fit(model, scaled, create_key(settings.seed)).get_state()
        chains, spacing = restore_chains(model, scaled, state)
        exact = np.concatenate([np.ravel(sites[name]["value"]) for name, _ in chains.target.shapes])
        start = chains.state._replace(position=np.tile(exact, (len(chains), 1)))
        return y, estimate_evidence(replace(chains, state=start), spacing, settings)
