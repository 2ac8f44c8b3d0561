"""The two interfaces of inference: a `Method` fits a model, and returns a `Posterior`.

Everything here is in standardised units. Results convert to the target's own.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jax import Array
    from jaxtyping import Float, Int

    from bnn_vs_gp.data.scaler import ScaledData
    from bnn_vs_gp.models.likelihoods.base import Likelihood, Predictive
    from bnn_vs_gp.models.model import Model


class Moments(NamedTuple):
    """The posterior mean and variance of the latent function, each (points, outputs)."""

    mean: Float[np.ndarray, "point output"]
    var: Float[np.ndarray, "point output"]


class Batches(NamedTuple):
    """A posterior at the test rows, as equal, independent batches of draws describe it.

    Their scatter gives every figure's Monte Carlo error. A posterior without one has one batch.

    Attributes:
        mean: Each batch's mean of the latent function.
        var: Its variance within each batch.
        predictive: Each batch's predictive distribution at the test targets, if there are any.
    """

    mean: Float[np.ndarray, "batch point output"]
    var: Float[np.ndarray, "batch point output"]
    predictive: Predictive | None

    @classmethod
    def from_moments(cls, moments: Moments, likelihood: Likelihood, data: ScaledData) -> Batches:
        """Return the one batch of a posterior that is Gaussian at each of ``data``'s test rows."""
        mean, var = (np.asarray(array, float)[None] for array in moments)
        expected_shape = len(data.x_test), data.y_train.shape[1]
        if {mean.shape[1:], var.shape[1:]} != {expected_shape}:
            raise InputError(
                f"predict must return a mean and a variance of shape (points, outputs) = "
                f"{expected_shape}, not {mean.shape[1:]} and {var.shape[1:]}."
            )
        if data.y_test is None:
            return cls(mean, var, None)
        return cls(mean, var, likelihood.evaluate_predictive(mean, var, data.y_test))


class Draws(NamedTuple):
    """Draws ``f`` of the latent function at the test rows whose indices are ``points``."""

    points: Int[np.ndarray, " kept_point"]
    f: Float[np.ndarray, "chain draw kept_point output"]


class Posterior(ABC):
    """A posterior over the latent function, in standardised units.

    A subclass defines `predict`. It may also set the attributes and override the other methods.

    Attributes:
        log_evidence: The log marginal likelihood of the training targets, or an estimate of it.
        log_evidence_se: Its standard error, unless it is exact.
        draws: Draws at some test rows. With several batches, they give quantiles where the
            variance is infinite.
        notes: Sentences that a reader of its numbers must not miss.
    """

    log_evidence: float | None = None
    log_evidence_se: float | None = None
    draws: Draws | None = None
    notes: tuple[str, ...] = ()

    @abstractmethod
    def predict(self, x: Float[np.ndarray, "point input"]) -> Moments:
        """Return the latent function's mean and variance at ``x``, (points, inputs)."""

    def compute_batches(self, model: Model, data: ScaledData) -> Batches:
        """Return the posterior at ``data``'s test rows. By default, it is Gaussian at each."""
        return Batches.from_moments(self.predict(data.x_test), model.likelihood, data)

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the named arrays that are saved with the run."""
        return {}


class Method(ABC):
    """A way to compute or approximate a posterior. Pass your own to ``compare`` in ``methods``.

    Attributes:
        name: Its key in results and saved runs: a Python identifier, such as ``"laplace"``.
        label: What reports call it. The default is ``name``.
    """

    name: str
    label: str = ""

    @abstractmethod
    def fit(self, model: Model, data: ScaledData, key: Array) -> Posterior:
        """Condition ``model`` on ``data``'s training rows. ``key`` is the JAX random key to use."""
