"""Gaussian noise: y ~ N(f, noise_var). Classes are regressed on, as in Lee et al. (2018)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.special

from bnn_vs_gp.lazy import numpyro
from bnn_vs_gp.models.likelihoods import readout
from bnn_vs_gp.models.likelihoods.base import ConjugateLikelihood, Predictive, Targets, Values
from bnn_vs_gp.models.likelihoods.one_hot import encode_regression_targets

if TYPE_CHECKING:
    from jax import Array
    from jaxtyping import Float
    from numpyro.distributions import Distribution

    from bnn_vs_gp.data.dataset import Dataset


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class GaussianLikelihood(ConjugateLikelihood):
    """Independent Gaussian noise on each target.

    Attributes:
        noise_var: A scalar, which lets outputs share a factorisation; (outputs,); or, for the log
            densities alone, a matrix that broadcasts to (rows, outputs). None asks the exact GP
            to fit it.
    """

    noise_var: Any = None

    @classmethod
    def from_variances(cls, noise_var: Float[np.ndarray, " output"]) -> GaussianLikelihood:
        """Return the likelihood with each output's variance, as a scalar if all are equal."""
        # HMC is chaotic, so a last digit that depends on the target's units would change all draws.
        mantissa, exponent = np.frexp(noise_var)
        noise_var = np.ldexp(np.round(mantissa * 2**32), exponent - 32)
        return cls(noise_var if np.ptp(noise_var) else noise_var[0])

    @classmethod
    def encode_targets(cls, data: Dataset) -> Targets:
        return encode_regression_targets(data)

    def build_distribution(self, f: Array) -> Distribution:
        return numpyro.distributions.Normal(f, jnp.sqrt(self.noise_var))

    def evaluate_predictive(self, mean: Values, var: Values, y: Values) -> Predictive:
        # NumPy serves the exact GP, whose small fits would otherwise wait for compilation.
        xp: Any = mean.__array_namespace__()
        erfc: Any = scipy.special.erfc if xp is np else jax.lax.erfc
        total_var = var + self.noise_var
        score = (y - mean) / xp.sqrt(total_var)
        log_density = -0.5 * (score**2 + xp.log(2 * math.pi * total_var)).sum(-1)
        return Predictive(log_density, erfc(-score / math.sqrt(2)) / 2)

    def compute_marginal_log_density(self, features: Array, y: Array) -> Array:
        noise_var = jnp.asarray(self.noise_var, features.dtype)
        if noise_var.ndim < 2:
            return readout.compute_log_likelihood(features, y, noise_var)
        if len(noise_var) == 1:
            return readout.compute_log_likelihood(features, y, noise_var[0])

        def compute_whitened(y: Array, sd: Array) -> Array:
            # Dividing each row by its noise's standard deviation leaves a noise variance of 1.
            whitened = readout.compute_log_likelihood(
                features / sd, y / sd[:, None], jnp.ones((), y.dtype)
            )
            return whitened - y.shape[1] * jnp.log(sd).sum()

        # Outputs that share a column of noise_var share a factorisation.
        targets = y.reshape(len(y), noise_var.shape[1], -1)
        return jax.vmap(compute_whitened, in_axes=1)(targets, jnp.sqrt(noise_var)).sum()

    def condition_readout(
        self, features: Array, y: Array, test_features: Array
    ) -> tuple[Array, Array]:
        return readout.predict_moments(features, y, self.noise_var, test_features)

    def sample_readout(self, features: Array, y: Array, key: Array) -> Array:
        # Matheron's rule: a prior draw, plus the mean that explains its residuals.
        weight_key, noise_key = jax.random.split(key)
        weights = jax.random.normal(weight_key, (len(features), y.shape[1]))
        noise = jnp.sqrt(self.noise_var) * jax.random.normal(noise_key, y.shape)
        residuals = y - features.T @ weights - noise
        return (weights + readout.compute_mean_weights(features, residuals, self.noise_var)).T

    def replicate_targets(self, features: Array, y: Array, key: Array) -> Array:
        return readout.replicate_targets(features, y, self.noise_var, key)
