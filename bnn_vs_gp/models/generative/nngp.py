"""The infinitely wide network as a NumPyro model."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpyro
from jax import Array

from bnn_vs_gp.models.generative.arguments import count_outputs, validate_data, validate_input_count
from bnn_vs_gp.models.generative.sites import (
    restore_or_record,
    sample_observations,
    sample_standard_normal,
)
from bnn_vs_gp.models.kernels.kernel import nngp_kernel
from bnn_vs_gp.models.network import Network, Variances, require_network
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike


def nngp(
    net: Network,
    x: ArrayLike,
    y: ArrayLike | None = None,
    *,
    noise_var: ArrayLike,
    outputs: int = 1,
    variances: Variances | None = None,
) -> None:
    """The network's Gaussian process, for NumPyro's ``MCMC`` and ``Predictive``.

    It takes the arguments of `bnn`, and has its sites ``f`` and ``y``. The latent site is ``z``,
    (outputs, rows), which is standard normal: ``f`` is ``z`` times a Cholesky factor of the kernel.
    So that the factor exists for repeated rows, each prior variance is raised by a fraction
    ``10 sqrt(rows) eps`` of itself, where ``eps`` is 2e-16 in float64 and 1e-7 in float32.

    The deterministic site ``x_train`` records the inputs that ``z`` belongs to. Given samples of
    both, the model draws ``f`` at ``x`` conditionally on the function at ``x_train``.

    Args:
        net: The network. Its variances may be sampled values.
        x: The inputs, (rows, inputs), or (rows,) for one input.
        y: The targets, (rows,) or (rows, outputs). ``f`` and ``y`` take their shape.
        noise_var: The variance of the observation noise: a scalar, (rows,), (outputs,), or a
            matrix that broadcasts to (rows, outputs).
        outputs: The number of outputs, without ``y`` or samples. With one, ``f`` is (rows,).
        variances: Replaces the network's variances.
    """
    require_network(net)
    x, y = validate_data(x, y)
    x_train = restore_or_record("x_train", x)
    with numpyro.handlers.trace() as sites:
        z = sample_standard_normal("z", count_outputs(y, outputs), len(x_train))
        if z.shape[-1] != len(x_train):
            raise _build_missing_inputs_error()
        if x_train is x:
            sample_observations(_factor_kernel(net, variances, x) @ z.T, y, noise_var)
        else:
            f, f_var = _condition_function(net, variances, x_train, z, x)
            sample_observations(f, y, noise_var, f_var)
    # A site has a key only if it is drawn. A given z with a drawn y is a prediction from samples.
    is_z_drawn, *_, is_y_drawn = (
        site["kwargs"].get("rng_key") is not None for site in sites.values()
    )
    if x_train is x and is_y_drawn and not is_z_drawn:
        raise _build_missing_inputs_error()


def _factor_kernel(
    net: Network, variances: Variances | None, *blocks: Float[Array, "_row input"]
) -> Float[Array, "row row"]:
    """Return the Cholesky factor of the kernel at the blocks' rows.

    The jitter of a block ignores later blocks, so the factor of the first is the same without them.
    """
    cov = nngp_kernel(net, jnp.concatenate(blocks), variances=variances)
    precision, fractions = jnp.finfo(cov.dtype), list[float]()
    for block in blocks:
        fractions += [10 * math.sqrt(len(fractions) + len(block)) * precision.eps] * len(block)
    # The second term is for a row with no variance at all: x = 0 with no bias.
    jitter = jnp.asarray(fractions, cov.dtype) * cov.diagonal() + precision.tiny**0.5
    return jnp.linalg.cholesky(cov + jnp.diag(jitter))


def _condition_function(
    net: Network,
    variances: Variances | None,
    x_train: Float[Array, "row *input"],
    z: Float[Array, "output row"],
    x: Float[Array, "point input"],
) -> tuple[Float[Array, "point output"], Float[Array, "point 1"] | None]:
    """Return a draw of the function at ``x``, (rows, outputs), given ``z`` at ``x_train``.

    Without a random key, as in ``log_likelihood``, return its mean and its variance at each row.
    """
    x_train = x_train.reshape(len(x_train), -1)
    validate_input_count(x, x_train.shape[1])
    train_rows, new_rows = jnp.split(_factor_kernel(net, variances, x_train, x), [len(x_train)])
    if x.shape == x_train.shape:
        # At the training inputs the samples' own f comes back, with no jitter added to it.
        new_rows = jnp.where((x == x_train).all(), train_rows, new_rows)
    weights, residual_factor = jnp.split(new_rows, [len(x_train)], axis=1)
    mean = weights @ z.T
    if (key := numpyro.prng_key()) is None:
        return mean, jnp.sum(residual_factor**2, axis=1, keepdims=True)
    return mean + residual_factor @ jax.random.normal(key, mean.shape, mean.dtype), None


def _build_missing_inputs_error() -> InputError:
    return InputError(
        "The samples hold z without x_train, the inputs that z belongs to. Pass every site of the "
        "posterior, or use numpyro.handlers.substitute(nngp, {'x_train': x_train}) as the model."
    )
