"""The readout, integrated out: given the last features, y is N(0, features.T @ features + noise).

Features are (width + 1, rows) and y is (rows, outputs). Each function factors the smaller of two
matrices, rows x rows or width x width. The noise variance is a scalar, or one for each output.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.stats import norm

from bnn_vs_gp.backend.linalg import compute_inverse_cholesky
from bnn_vs_gp.models.likelihoods.conditioning import compute_log_marginal, condition_gaussian

if TYPE_CHECKING:
    from jaxtyping import Float

# A GP's left-out density has no parameter to vary with, and ArviZ cannot fit a Pareto tail to
# constant weights. So this fraction of a row's variance is a latent variable, drawn from its
# posterior and conditioned on. Importance sampling has the same expectation for any fraction.
SHARED_VARIANCE_FRACTION = 1e-4


def compute_log_likelihood(
    features: Float[Array, "feature row"],
    y: Float[Array, "row output"],
    noise_var: Float[Array, "*output"],
) -> Float[Array, ""]:
    """Return the log density of the targets."""
    return jnp.sum(
        _map_over_noise(
            lambda y, noise: _compute_shared_log_likelihood(features, y, noise), y, noise_var
        )
    )


def predict_moments(
    features: Float[Array, "feature row"],
    y: Float[Array, "row output"],
    noise_var: Float[Array, "*output"],
    test: Float[Array, "feature point"],
) -> tuple[Float[Array, "point output"], Float[Array, "point output"]]:
    """Return the function's conditional mean and variance at the features ``test``."""

    def compute_moments(y: Array, noise: Array) -> Array:
        inverse = _compute_inverse_factor(features, noise)
        if _has_few_rows(features):
            prior_var = jnp.sum(test**2, 0)
            mean, var = condition_gaussian(
                inverse.__matmul__, inverse @ y, features.T @ test, prior_var
            )
        else:
            whitened = inverse @ test
            mean, var = whitened.T @ (inverse @ (features @ y)), noise * jnp.sum(whitened**2, 0)
        return jnp.stack(jnp.broadcast_arrays(mean, var[:, None]))

    mean, var = _map_over_noise(compute_moments, y, noise_var).reshape(2, test.shape[1], y.shape[1])
    return mean, var


def compute_mean_weights(
    features: Float[Array, "feature row"],
    y: Float[Array, "row output"],
    noise_var: Float[Array, "*output"],
) -> Float[Array, "feature output"]:
    """Return the conditional mean of the readout's standard normal weights."""

    def solve_outputs(y: Array, noise: Array) -> Array:
        return _solve_weights(features, y, noise, _compute_inverse_factor(features, noise))[0]

    return _map_over_noise(solve_outputs, y, noise_var).reshape(len(features), y.shape[1])


def replicate_targets(
    features: Float[Array, "feature row"],
    y: Float[Array, "row output"],
    noise_var: Float[Array, "*output"],
    key: Array,
) -> Float[Array, "3 row output"]:
    """Return one draw of what ArviZ needs at the training rows.

    The first array is the posterior predictive draw of ``y``. The second is a draw of each row
    given the other rows' targets, and the third is the log density of ``y`` under that
    distribution (Rasmussen and Williams, eq. 5.12). With the readout integrated out, leave-one-out
    importance weights only have to undo a row's effect on the hidden layers.
    """
    normal = jax.random.normal(key, (len(features) + 4 * len(y), y.shape[1]), jnp.float32)
    weights, normal = jnp.split(normal.astype(y.dtype), [len(features)])
    prior_noise, new_noise, shared_part, independent_part = normal.reshape(4, *y.shape)
    noise_sd = jnp.sqrt(noise_var)

    def solve_outputs(targets: Array, noise: Array) -> Array:
        inverse = _compute_inverse_factor(features, noise)
        if _has_few_rows(features):
            precision = jnp.sum(inverse**2, 0)
        else:
            precision = (1 - jnp.sum((inverse @ features) ** 2, 0)) / noise
        alpha = [_solve_weights(features, part, noise, inverse)[1] for part in targets]
        return jnp.stack(jnp.broadcast_arrays(*alpha, precision[:, None]))

    # Matheron's rule: a prior draw, plus the mean that explains its residuals.
    targets = jnp.stack([y, y - features.T @ weights - noise_sd * prior_noise])
    alpha, residual_alpha, precision = _map_over_noise(solve_outputs, targets, noise_var).reshape(
        3, *y.shape
    )
    posterior_draw = y - noise_var * residual_alpha + noise_sd * (new_noise - prior_noise)

    sd = precision**-0.5
    score, shared_sd, independent_sd = (
        alpha * sd,
        SHARED_VARIANCE_FRACTION**0.5,
        (1 - SHARED_VARIANCE_FRACTION) ** 0.5,
    )
    independent_score = score - shared_sd * (shared_sd * score + independent_sd * shared_part)
    left_out_draw = y + sd * (independent_sd * independent_part - independent_score)
    log_density = norm.logpdf(independent_score, 0, independent_sd) - jnp.log(sd)
    return jnp.stack([posterior_draw, left_out_draw, log_density])


def _map_over_noise(function: Callable[[Array, Array], Array], y: Array, noise_var: Array) -> Array:
    """Call ``function`` once for a scalar noise, or else for each output, on a last axis."""
    if jnp.ndim(noise_var) == 0:
        return function(y, noise_var)
    return jax.vmap(function, (-2, 0), -1)(y[..., None], noise_var)


def _has_few_rows(features: Array) -> bool:
    return features.shape[1] <= features.shape[0]


def _compute_inverse_factor(
    features: Float[Array, "feature row"], noise_var: Float[Array, ""]
) -> Float[Array, "side side"]:
    """Return the inverse Cholesky factor of the smaller Gram matrix plus the noise."""
    gram = features.T @ features if _has_few_rows(features) else features @ features.T
    return compute_inverse_cholesky(gram + noise_var * jnp.eye(len(gram), dtype=gram.dtype))


def _solve_weights(
    features: Float[Array, "feature row"],
    y: Float[Array, "row output"],
    noise_var: Float[Array, ""],
    inverse: Float[Array, "side side"],
) -> tuple[Float[Array, "feature output"], Float[Array, "row output"]]:
    """Return the mean weights, and the residuals divided by the noise variance."""
    if _has_few_rows(features):
        alpha = inverse.T @ (inverse @ y)
        return features @ alpha, alpha
    weights = inverse.T @ (inverse @ (features @ y))
    return weights, (y - features.T @ weights) / noise_var


def _evaluate_log_likelihood(
    features: Array, y: Array, noise_var: Array
) -> tuple[Array, Array, Array, Array]:
    inverse = _compute_inverse_factor(features, noise_var)
    weights, alpha = _solve_weights(features, y, noise_var, inverse)
    log_det = -2 * jnp.log(jnp.diag(inverse)).sum() + (len(y) - len(inverse)) * jnp.log(noise_var)
    # y^T C^-1 y splits into the residuals' term and the weights', neither of which cancels.
    value = compute_log_marginal(alpha * jnp.sqrt(noise_var), log_det) - 0.5 * jnp.sum(weights**2)
    return value, inverse, weights, alpha


@jax.custom_jvp
def _compute_shared_log_likelihood(features: Array, y: Array, noise_var: Array) -> Array:
    return _evaluate_log_likelihood(features, y, noise_var)[0]


@_compute_shared_log_likelihood.defjvp
def _differentiate_log_likelihood(
    primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    # Two products replace differentiating through the factorisation.
    features, y, noise_var = primals
    value, inverse, weights, alpha = _evaluate_log_likelihood(*primals)
    precision = inverse.T @ inverse
    leverage = features @ precision if _has_few_rows(features) else precision @ features
    trace = jnp.trace(precision) + (len(y) - len(inverse)) / noise_var
    gradients = (
        weights @ alpha.T - y.shape[1] * leverage,
        -alpha,
        0.5 * (jnp.sum(alpha**2) - y.shape[1] * trace),
    )
    tangent = sum(jnp.sum(g * t) for g, t in zip(gradients, tangents, strict=True))
    return value, jnp.asarray(tangent)
