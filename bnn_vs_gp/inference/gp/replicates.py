"""Exact draws of the GP's leave-one-out and posterior predictive distributions."""

import jax
import numpy as np

from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.data.scaler import ScaledData
from bnn_vs_gp.inference.mcmc.thinning import ThinnedDraws, choose_stride
from bnn_vs_gp.models.kernels.gram import Gram
from bnn_vs_gp.models.likelihoods.gaussian import GaussianLikelihood
from bnn_vs_gp.models.model import Model


@use_float64
def sample_gp_replicates(
    model: Model, data: ScaledData, chain_count: int, draw_count: int, seed: int
) -> ThinnedDraws:
    """Return independent draws of `replicate_targets`, thinned as the sampler's are."""
    assert isinstance(model.likelihood, GaussianLikelihood)
    row_count, output_count = data.y_train.shape
    require_memory(
        8 * (5 + 3 * output_count) * row_count**2,
        f"Leaving out each of {row_count:,} training rows",
        "Subsample with train_rows.",
    )
    # A GP is a readout of fixed features: any whose Gram matrix is the kernel.
    values, vectors = np.linalg.eigh(Gram(model.network, data.x_train).compute_matrix())
    features = (vectors * np.sqrt(values.clip(0))).T
    likelihood = GaussianLikelihood.from_variances(model.likelihood.noise_var)
    stride = choose_stride(draw_count, chain_count, 3 * data.y_train.size)
    indices = np.arange(0, draw_count, stride)
    keys = jax.random.split(jax.random.key(seed), chain_count * len(indices))
    draws = np.asarray(_replicate_targets(likelihood, features, data.y_train, keys))
    return ThinnedDraws(indices, draws.reshape(chain_count, -1, *draws.shape[1:]))


_replicate_targets = jax.jit(jax.vmap(GaussianLikelihood.replicate_targets, (None, None, None, 0)))
