"""The GP's evidence as a function of the noise, from one eigendecomposition of the kernel.

With K = U diag(values) U^T, the rotated targets U^T y are independent, with variances
values + noise. So each noise level costs one sum over the rows, and the best one found is the
global maximum. K and U stay on the backend; only the eigenvalues and U^T y return to the host.
"""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.backend.arrays import BackendArray, is_on_host, jit_on_device
from bnn_vs_gp.backend.deadline import check_deadline, get_remaining_seconds
from bnn_vs_gp.models.likelihoods.conditioning import compute_log_marginal

if TYPE_CHECKING:
    from jaxtyping import Float

# A fitted noise is at least this fraction of the prior variance: smaller eigenvalues are rounding.
MIN_RIDGE = 1e-10
# An eigendecomposition of up to this many rows takes a fraction of a second.
MAX_UNTIMED_ROWS = 1000


class Spectrum:
    """A kernel matrix and the targets ``y``, in its eigenbasis.

    ``least_noise`` bounds a fitted noise from below, as a fraction of each target's variance.
    """

    def __init__(
        self,
        kernel: Float[BackendArray, "row row"],
        y: Float[np.ndarray, "row output"],
        least_noise: float,
    ) -> None:
        self.vectors, values, rotated = _decompose_kernel(kernel, y)
        values, self.rotated = np.asarray(values), np.asarray(rotated)
        self.values = values.clip(0)[:, None]
        target_var = np.where(np.ptp(y, axis=0) > 0, y.var(0), y[0] ** 2)
        self.least_noise = np.maximum(least_noise * target_var, MIN_RIDGE * values.mean())

    def compute_log_evidence(self, noise_var: Float[np.ndarray, " output"]) -> float:
        """Return the log marginal likelihood, given each output's noise variance."""
        total = self.values + noise_var
        return float(
            compute_log_marginal(self.rotated / np.sqrt(total), np.log(total).sum(0).mean())
        )

    def fit_noise(self, is_shared: bool) -> Float[np.ndarray, " output"]:
        """Return the noise variances of greatest evidence: one for all outputs, or one for each."""
        squares = self.rotated**2
        if is_shared:
            noise = _maximize_evidence(self.values, squares.mean(1), self.least_noise.max())
            return np.full(len(self.least_noise), noise)
        pairs = zip(squares.T, self.least_noise, strict=True)
        return np.array([_maximize_evidence(self.values, *pair) for pair in pairs])

    def compute_kernel_gradient(
        self, noise_var: Float[np.ndarray, " output"]
    ) -> Float[BackendArray, "row row"]:
        """Return the log evidence's derivative in each entry of K."""
        return _compute_kernel_gradient(self.vectors, self.rotated, 1 / (self.values + noise_var))

    def compute_loo_errors(
        self, noise_var: Float[np.ndarray, " output"]
    ) -> Float[np.ndarray, "row output"]:
        """Return each target less its prediction from the other rows."""
        precision = 1 / (self.values + noise_var)
        return np.asarray(_compute_loo_errors(self.vectors, self.rotated, precision))


def check_decomposition_time(kernel: Float[BackendArray, "row row"]) -> None:
    """Raise `DeadlineExceededError` if the budget is clearly too short to decompose ``kernel``.

    That step cannot be interrupted, so its time is extrapolated from a block of a quarter of the
    rows. A device would have to compile for that block, and is not timed.
    """
    if (
        len(kernel) <= MAX_UNTIMED_ROWS
        or not is_on_host(kernel)
        or get_remaining_seconds() == math.inf
    ):
        return

    def estimate_seconds() -> float:
        side, start_time = len(kernel) // 4, time.perf_counter()
        np.linalg.eigh(kernel[:side, :side])
        # The cost is cubic. Half of that is a lower bound, as a larger matrix is more efficient.
        return (time.perf_counter() - start_time) * 4**3 / 2

    # A second measurement keeps one scheduling delay from ending the fit.
    if estimate_seconds() > get_remaining_seconds():
        check_deadline(required_seconds=estimate_seconds())


@jit_on_device
def _decompose_kernel(
    kernel: Float[BackendArray, "row row"], y: Float[np.ndarray, "row output"]
) -> tuple[
    Float[BackendArray, "row row"], Float[BackendArray, " row"], Float[BackendArray, "row output"]
]:
    values, vectors = kernel.__array_namespace__().linalg.eigh(kernel)
    return vectors, values, vectors.T @ y


@jit_on_device
def _compute_kernel_gradient(
    vectors: Float[BackendArray, "row row"],
    rotated: Float[np.ndarray, "row output"],
    precision: Float[np.ndarray, "row output"],
) -> Float[BackendArray, "row row"]:
    # Rasmussen and Williams (2006), equation 5.9.
    weights, root = vectors @ (rotated * precision), vectors * precision.sum(1) ** 0.5
    return (weights @ weights.T - root @ root.T) / 2


@jit_on_device
def _compute_loo_errors(
    vectors: Float[BackendArray, "row row"],
    rotated: Float[np.ndarray, "row output"],
    precision: Float[np.ndarray, "row output"],
) -> Float[BackendArray, "row output"]:
    # Rasmussen and Williams (2006), equation 5.12.
    return (vectors @ (rotated * precision)) / (vectors**2 @ precision)


def _maximize_evidence(
    values: Float[np.ndarray, "row 1"], squares: Float[np.ndarray, " row"], lower_bound: float
) -> float:
    """Find the best noise on a grid, then bisect for the zero of the evidence's slope."""
    squares = squares[:, None]
    # Past the largest square, more noise lowers every term of the evidence.
    grid = np.geomspace(lower_bound, 2 * max(squares.max(), lower_bound), 100)
    best = (np.log(values + grid) + squares / (values + grid)).sum(0).argmin()
    low, high = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    for _ in range(50):
        total = values + (middle := (low + high) / 2)
        low, high = (middle, high) if ((squares / total - 1) / total).sum() > 0 else (low, middle)
    return low
