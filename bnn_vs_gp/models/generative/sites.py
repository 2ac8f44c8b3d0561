"""The NumPyro sites that the network and the GP share."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpyro.primitives import Message, Messenger

from bnn_vs_gp.models.generative.arguments import validate_noise_var, validate_output_shape
from bnn_vs_gp.models.likelihoods.gaussian import GaussianLikelihood

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike


def sample_standard_normal(name: str, *shape: int) -> Array:
    """Declare a latent site of independent standard normals."""
    return cast("Array", numpyro.sample(name, dist.Normal().expand(shape).to_event(len(shape))))


def sample_observations(
    f: Float[Array, "row output"],
    y: Float[Array, "row *output"] | None,
    noise_var: ArrayLike,
    f_var: Float[Array, "row 1"] | None = None,
) -> None:
    """Declare the sites ``f`` and ``y``, given the function's values as (rows, outputs).

    ``f_var``, (rows, 1), is any variance of the function that is integrated out, and not drawn.
    """
    shape = validate_output_shape(y, *f.shape)
    variance = validate_noise_var(noise_var, *f.shape).astype(f.dtype)
    if f_var is not None:
        variance += f_var
    if variance.ndim:
        variance = jnp.broadcast_to(variance, f.shape).reshape(shape)
    # Samples hold f at the training rows, which ``log_likelihood`` would substitute at any rows.
    with _DeterministicAs("derived"):
        numpyro.deterministic("f", f := f.reshape(shape))
    numpyro.sample("y", GaussianLikelihood(variance).build_distribution(f), obs=y)


def restore_or_record(name: str, value: Array) -> Array:
    """Return the samples' value of a site if they have one, and otherwise record ``value``."""
    with _DeterministicAs("param"):
        return cast("Array", numpyro.deterministic(name, value))


class _DeterministicAs(Messenger):
    """Shows a deterministic site to the handlers that substitute values as a site of another type.

    ``Predictive`` substitutes a "param" site from its samples, and no handler substitutes a type
    that NumPyro does not know. Without a substitute, the site is traced as deterministic.
    """

    def __init__(self, site_type: str) -> None:
        super().__init__()
        self.site_type = site_type

    def process_message(self, msg: Message) -> None:
        value = msg["value"]

        def restore_site() -> Array:
            msg["type"] = "deterministic"
            return value

        msg.update(type=self.site_type, value=None, fn=restore_site, args=(), kwargs={})
