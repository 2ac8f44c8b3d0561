"""What an inference method fits."""

from dataclasses import dataclass

from bnn_vs_gp.models.likelihoods.base import Likelihood
from bnn_vs_gp.models.network import Network


@dataclass(frozen=True)
class Model:
    """A prior over functions and a likelihood, in standardised units.

    Attributes:
        network: The prior. It defines both the finite network and its GP.
        likelihood: The distribution of the targets given the function, such as Gaussian noise with
            its ``noise_var``.
    """

    network: Network
    likelihood: Likelihood
