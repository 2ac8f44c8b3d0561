"""Conditioning a Gaussian on noisy observations, for NumPy and JAX arrays alike.

Rasmussen and Williams (2006), algorithm 2.1, with L L^T = K + noise I.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import jax

if TYPE_CHECKING:
    from jax import Array
    from jaxtyping import Float

    from bnn_vs_gp.backend.arrays import BackendArray


def condition_gaussian(
    whiten: Callable[[Array], Array],
    whitened_y: Float[Array, "row output"],
    cross: Float[Array, "row point"],
    prior_var: Float[Array, " point"],
) -> tuple[Float[Array, "point output"], Float[Array, " point"]]:
    """Return the posterior mean and variance of the latent function at the test points.

    Args:
        whiten: Multiplies by the inverse of L.
        whitened_y: ``whiten(y)``.
        cross: The covariance between the training rows and the test points.
        prior_var: The prior variance at the test points.
    """
    # On an accelerator, a float32 product would otherwise be rounded to TF32.
    with jax.default_matmul_precision("highest"):
        return compute_moments(whiten(cross), whitened_y, prior_var)


def compute_moments(
    whitened: Float[BackendArray, "row point"],
    whitened_y: Float[BackendArray, "row output"],
    prior_var: Float[BackendArray, " point"],
) -> tuple[Float[BackendArray, "point output"], Float[BackendArray, " point"]]:
    """Return the result of `condition_gaussian`, given ``whitened = whiten(cross)``."""
    # Rounding can leave a variance just under zero where the data determine the function.
    return whitened.T @ whitened_y, (prior_var - (whitened * whitened).sum(0)).clip(0)


def compute_log_marginal(
    whitened_y: Float[BackendArray, "row output"], log_det: float | Float[BackendArray, ""]
) -> Float[BackendArray, ""]:
    """Return log N(y | 0, L L^T), summed over the outputs. ``log_det`` is log det(L L^T)."""
    row_count, output_count = whitened_y.shape
    return -0.5 * (
        (whitened_y**2).sum() + output_count * (log_det + row_count * math.log(2 * math.pi))
    )
