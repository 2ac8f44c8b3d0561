"""What a likelihood provides to the models, the methods and the scores."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnn_vs_gp.data.labels import find_class_indices
from bnn_vs_gp.metrics.scores import Scores, compute_scores

if TYPE_CHECKING:
    from jax import Array
    from jaxtyping import Float
    from numpyro.distributions import Distribution

    from bnn_vs_gp.data.dataset import Dataset

type Values = Array | np.ndarray


class Targets(NamedTuple):
    """A data set's targets as a likelihood models them. The test rows may have none."""

    train: Float[np.ndarray, "row output"]
    test: Float[np.ndarray, "point output"] | None


class Predictive(NamedTuple):
    """The predictive distribution, evaluated at the test targets.

    Attributes:
        log_density: Its log density at each row, all outputs together.
        cdf: Its distribution function at each target.
    """

    log_density: Float[Values, "*batch point"]
    cdf: Float[Values, "*batch point output"]


class Likelihood(ABC):
    """The distribution of the targets given the latent function, in standardised units.

    A subclass is a frozen dataclass, registered as a JAX pytree so that compiled programs do not
    depend on its parameters' values.
    """

    @classmethod
    def encode_targets(cls, data: Dataset) -> Targets:
        """Return the numbers that stand for ``data``'s targets, in the target's own units.

        By default, labels become one column of indices into ``data.classes``.
        """
        if (classes := data.classes) is None:
            return Targets(data.y_train, data.y_test)
        y_test = None if data.y_test is None else find_class_indices(data.y_test, classes)[:, None]
        return Targets(find_class_indices(data.y_train, classes)[:, None], y_test)

    @abstractmethod
    def build_distribution(self, f: Float[Array, "row output"]) -> Distribution:
        """Return the distribution of the targets, whose ``log_prob`` is the log likelihood."""

    @abstractmethod
    def evaluate_predictive(
        self,
        mean: Float[Values, "*batch point output"],
        var: Float[Values, "*batch point output"],
        y: Float[Values, "point output"],
    ) -> Predictive:
        """Evaluate at ``y`` the predictive distribution of a latent function N(mean, var)."""

    def compute_scores(
        self, data: Dataset, mean: Float[np.ndarray, "point output"], predictive: Predictive
    ) -> Scores:
        """Score predictions of ``data``'s test targets, all in the target's own units."""
        y_test, rows = self.encode_targets(data).test, data.is_scored
        assert y_test is not None
        log_density, cdf = (np.asarray(values)[rows] for values in predictive)
        is_one_hot = data.classes is not None
        return compute_scores(y_test[rows], mean[rows], log_density, cdf, is_one_hot=is_one_hot)


class ConjugateLikelihood(Likelihood):
    """A likelihood under which a standard normal linear readout can be integrated out.

    The sampler then moves the hidden layers alone, and averages exact conditional moments.
    """

    @abstractmethod
    def compute_marginal_log_density(
        self, features: Float[Array, "feature row"], y: Float[Array, "row output"]
    ) -> Float[Array, ""]:
        """Return the log density of ``y`` given the readout's features."""

    @abstractmethod
    def condition_readout(
        self,
        features: Float[Array, "feature row"],
        y: Float[Array, "row output"],
        test_features: Float[Array, "feature point"],
    ) -> tuple[Float[Array, "point output"], Float[Array, "point output"]]:
        """Return the latent function's conditional mean and variance at the test rows."""

    @abstractmethod
    def sample_readout(
        self, features: Float[Array, "feature row"], y: Float[Array, "row output"], key: Array
    ) -> Float[Array, "output feature"]:
        """Return one draw of the readout's weights given ``y``."""

    @abstractmethod
    def replicate_targets(
        self, features: Float[Array, "feature row"], y: Float[Array, "row output"], key: Array
    ) -> Float[Array, "3 row output"]:
        """Return one draw of what ArviZ needs at the training rows.

        The first array is a posterior predictive draw of ``y``. The second is a draw of each row
        given the other rows' targets, and the third is the log density of ``y`` under that
        distribution.
        """
