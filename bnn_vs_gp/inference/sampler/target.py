"""A network and its data as a sampler's target."""

from dataclasses import dataclass

import numpy as np
from jax import Array

from bnn_vs_gp.data.scaler import ScaledData
from bnn_vs_gp.inference.mcmc.target import Target
from bnn_vs_gp.models.finite.predictive import Training
from bnn_vs_gp.models.finite.sizes import compute_layer_shapes
from bnn_vs_gp.models.generative.bnn import sample_network_sites
from bnn_vs_gp.models.kernels.gram import Gram
from bnn_vs_gp.models.likelihoods.base import ConjugateLikelihood
from bnn_vs_gp.models.likelihoods.gaussian import GaussianLikelihood
from bnn_vs_gp.models.model import Model
from bnn_vs_gp.models.network import Network, Variances


@dataclass(frozen=True)
class NetworkSites:
    """The network's NumPyro model, hashable so that equal structures share compiled programs."""

    structure: Network
    is_collapsed: bool

    def __call__(self, training: Training, blur: Array | None) -> None:
        sample_network_sites(self.structure, training, blur, is_collapsed=self.is_collapsed)


def build_target(model: Model, data: ScaledData, algorithm: str) -> Target:
    """Return the posterior of ``model``, in the coordinates that ``algorithm`` uses."""
    net, likelihood, allows_float32 = model.network, model.likelihood, False
    if isinstance(likelihood, GaussianLikelihood):
        likelihood = GaussianLikelihood.from_variances(np.atleast_1d(likelihood.noise_var))
        allows_float32 = _allows_float32(net, data, np.min(likelihood.noise_var))
    variances = Variances(*map(np.float64, net.variances))
    training = Training(variances, data.x_train, data.y_train, likelihood)
    is_collapsed = algorithm != "plain" and isinstance(likelihood, ConjugateLikelihood)
    return Target.from_model(NetworkSites(net.structure, is_collapsed), training, allows_float32)


def _allows_float32(net: Network, data: ScaledData, noise_var: float) -> bool:
    """Return whether the matrices to factor are conditioned well enough for forces in float32."""
    row_count, input_count = data.x_train.shape
    has_few_rows = compute_layer_shapes(net, input_count, row_count) != compute_layer_shapes(
        net, input_count
    )
    if has_few_rows or not net.prior.finite_variance:
        return False
    return bool(Gram(net, data.x_train).diagonal.sum() < 1e6 * noise_var)
