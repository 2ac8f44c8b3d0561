"""The network's infinite-width GP, solved exactly, as a `Method`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.backend.arrays import to_backend
from bnn_vs_gp.backend.devices import describe_devices
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.backend.threads import limit_blas_threads
from bnn_vs_gp.inference.gp.choice import FittedSettings, choose_settings
from bnn_vs_gp.inference.gp.hyperparameters import Objective
from bnn_vs_gp.inference.gp.options import GPOptions
from bnn_vs_gp.inference.gp.plan import choose_tile_side
from bnn_vs_gp.inference.gp.solver import Solution, compute_posterior
from bnn_vs_gp.inference.method import Batches, Method, Moments, Posterior
from bnn_vs_gp.models.kernels.kernel import describe_collapse
from bnn_vs_gp.models.likelihoods.gaussian import GaussianLikelihood
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jax import Array
    from jaxtyping import Float

    from bnn_vs_gp.data.scaler import ScaledData
    from bnn_vs_gp.models.model import Model


@dataclass(frozen=True)
class GPPosterior(Posterior):
    """The exact posterior, and the settings that were fitted for it.

    Attributes:
        data: The rows that it was fitted on.
        choice: The network and the noise, with whatever was fitted.
        solution: The posterior at the test rows.
        tile_side: The side of the tiles that it was solved in.
        device: Where it was solved.
    """

    data: ScaledData
    choice: FittedSettings
    solution: Solution
    tile_side: int
    device: str
    log_evidence: float | None = None
    notes: tuple[str, ...] = ()

    def predict(self, x: Float[np.ndarray, "point input"]) -> Moments:
        """Solve again, for ``x``: the factor is too large to keep."""
        problem = self.data.x_train, self.data.y_train, use_float64(to_backend)(x)
        with limit_blas_threads():
            solution = compute_posterior(
                self.choice.net, *problem, self.choice.noise_var, tile_side=self.tile_side
            )
        return Moments(solution.mean, solution.var)

    def compute_batches(self, model: Model, data: ScaledData) -> Batches:
        likelihood = GaussianLikelihood(self.choice.noise_var + self.solution.jitter)
        return Batches.from_moments(Moments(*self.solution[:2]), likelihood, data)


@dataclass
class ExactGP(Method):
    """Fits what ``options`` and the likelihood leave open by the evidence, and solves the GP."""

    name = "gp"
    options: GPOptions = field(default_factory=GPOptions)

    @use_float64
    def fit(self, model: Model, data: ScaledData, key: Array | None = None) -> GPPosterior:
        options, likelihood = self.options, model.likelihood
        if not isinstance(likelihood, GaussianLikelihood):
            raise InputError(f"The exact GP needs Gaussian noise, not {type(likelihood).__name__}.")
        noise_var = likelihood.noise_var
        if noise_var is not None:
            noise_var = np.broadcast_to(noise_var, data.y_train.shape[1])
        x_train, x_test = to_backend(data.x_train), to_backend(data.x_test)
        objective = Objective(
            x_train, data.y_train, noise_var, data.is_one_hot, options.least_noise
        )
        tile_side = choose_tile_side(model.network, data, options)
        with limit_blas_threads():
            choice = choose_settings(model.network, objective, data.scaler, options)
            solution = compute_posterior(
                *(choice.net, x_train, data.y_train, x_test, choice.noise_var),
                tile_side=tile_side,
                covariance=options.covariance,
                progress=options.progress,
            )
            notes = [*choice.notes, describe_collapse(choice.net, x_train)]
        if jitter := (solution.jitter * data.scaler.y_scale**2).max():
            notes.append(
                f"The GP's kernel matrix was singular to working precision, so a jitter of "
                f"{jitter:.2g} was added to its noise variance. Its figures are for that larger "
                "noise."
            )
        return GPPosterior(
            *(data, choice, solution, tile_side, describe_devices()),
            log_evidence=solution.log_evidence,
            notes=tuple(filter(None, notes)),
        )
