"""A network's infinite-width kernels: as NumPy matrices, and as JAX functions to differentiate."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn_vs_gp.backend.arrays import take_rows
from bnn_vs_gp.backend.devices import validate_device
from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.data.arrays import LARGEST, select_named_columns, validate_matrix
from bnn_vs_gp.lazy import jnp
from bnn_vs_gp.models import kernels
from bnn_vs_gp.models.kernels.placement import (
    estimate_kernel_flops,
    is_faster_on_accelerator,
    use_single_device,
)
from bnn_vs_gp.models.network import Network, Variances, require_network
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jax import Array, Device
    from jaxtyping import Float
    from numpy.typing import ArrayLike

    from bnn_vs_gp.backend.arrays import BackendArray

# A prior has collapsed if its draws differ between inputs by under this fraction of their scale.
COLLAPSE_THRESHOLD = 1e-4
# A fit checks that on at most this many rows.
COLLAPSE_ROW_COUNT = 256


def kernel(
    net: Network, x1: ArrayLike, x2: ArrayLike | None = None, *, device: str | Device | None = None
) -> Float[np.ndarray, "row point"]:
    """The NNGP kernel: the prior covariance of an output of the infinitely wide network.

    Args:
        net: The network. Its widths and its readout's prior play no part.
        x1: Inputs, (rows1, inputs) or (rows1,). They are used as given.
        x2: More inputs, (rows2, inputs). The default is ``x1``.
        device: Where to compute: cpu, gpu, tpu, or one device such as gpu:1. The default is
            ``jax.default_device`` if that is set, and otherwise whichever suits the matrix's size.

    Returns:
        The matrix, (rows1, rows2), in float64.

    Raises:
        InputError: If it overflows, cannot fit in memory, or cannot be computed to within 1e-6 of
            its diagonal.

    Warns:
        UserWarning: If the prior has collapsed to a constant over ``x1``, and there is no ``x2``.
    """
    return _compute_matrix(net, x1, x2, device, tangent=False)


def tangent_kernel(
    net: Network, x1: ArrayLike, x2: ArrayLike | None = None, *, device: str | Device | None = None
) -> Float[np.ndarray, "row point"]:
    """The neural tangent kernel (Jacot et al. 2018), with the arguments and result of `kernel`.

    Gradients are taken in the standard normal parameters: neural-tangents' "ntk" parameterisation.
    """
    if not net.phi.differentiable:
        raise InputError(f"There is no tangent kernel for {net.phi.name}, which has no gradient.")
    return _compute_matrix(net, x1, x2, device, tangent=True)


def nngp_kernel(
    net: Network, x1: ArrayLike, x2: ArrayLike | None = None, *, variances: Variances | None = None
) -> Float[Array, "row point"]:
    """`kernel` as a pure JAX function, for ``jit``, ``grad``, ``vmap`` and NumPyro models.

    It is differentiable in the inputs and the variances, and follows JAX's precision. Traced code
    cannot raise an error, so an entry that `kernel` would refuse is infinite or NaN.

    Args:
        net: The network. Its variances may be traced values.
        x1: Inputs, (rows1, inputs) or (rows1,).
        x2: More inputs, (rows2, inputs). The default is ``x1``.
        variances: Values to use in place of ``net.variances``.

    Returns:
        The matrix, (rows1, rows2).
    """
    x1 = _convert_to_jax_matrix("x1", x1)
    x2 = x1 if x2 is None else _convert_to_jax_matrix("x2", x2)
    _check_columns(x1, x2)
    norms = jnp.append((x1 * x1).sum(1), (x2 * x2).sum(1))
    # On an accelerator, a float32 product would otherwise be rounded to TF32.
    pairs = kernels.build_pairs(jnp.matmul(x1, x2.T, precision="highest"), norms, x1.shape[1])
    return kernels.compute_covariance(net.phi, len(net.widths), variances or net.variances, pairs)


def nngp_diagonal(
    net: Network, x: ArrayLike, *, variances: Variances | None = None
) -> Float[Array, " row"]:
    """The prior variance at each row, (rows,): `nngp_kernel`'s diagonal, without the matrix."""
    squares = (_convert_to_jax_matrix("x", x) ** 2).mean(1)
    return kernels.compute_variance(net.phi, len(net.widths), variances or net.variances, squares)


@use_float64
def describe_collapse(net: Network, x: Float[BackendArray, "row input"]) -> str | None:
    """Return a warning's text if the prior is constant over ``x``, and otherwise None."""
    sample = take_rows(x, np.arange(0, len(x), math.ceil(len(x) / COLLAPSE_ROW_COUNT)))
    return _describe_collapse(net, np.asarray(sample), kernels.Gram(net, sample).compute_matrix())


def _describe_collapse(
    net: Network, x: Float[np.ndarray, "row input"], matrix: Float[np.ndarray, "row row"]
) -> str | None:
    var = matrix.diagonal()
    scale = var.max()
    if scale < 1:
        # With no bias, the constant is 0: the variance has decayed since the first layer.
        scale = max(scale, min(net.variances.input_weight_var * np.mean(x * x), 1))
    # E (f(x) - f(x0))² is small for every pair if it is for those with the first row.
    if (var - matrix[0] + (var[0] - matrix[0])).max() > COLLAPSE_THRESHOLD**2 * scale:
        return None
    if (x == x[0]).all():
        return None
    return (
        f"This prior has collapsed to a constant: with {net.phi.name}, depth {net.depth}, "
        f"weight_var {net.weight_var:g} and bias_var {net.bias_var:g}, a draw differs between "
        f"these inputs by under {COLLAPSE_THRESHOLD:g} of its scale. Raise weight_var, lower "
        "depth or bias_var, or standardise the inputs."
    )


def _compute_matrix(
    net: Network, x1: ArrayLike, x2: ArrayLike | None, device: str | Device | None, tangent: bool
) -> Float[np.ndarray, "row point"]:
    require_network(net)
    device = validate_device(device)
    x2 = select_named_columns("x2", x2, getattr(x1, "columns", ()))
    x1, x2 = _validate_inputs("x1", x1), None if x2 is None else _validate_inputs("x2", x2)
    (row_count, input_count), column_count = x1.shape, len(x1 if x2 is None else x2)
    _check_columns(x1, x1 if x2 is None else x2)
    if row_count * column_count > 1e6:  # Reading the memory limit takes as long as a small kernel.
        require_memory(
            8 * row_count * column_count,
            f"A {row_count:,} x {column_count:,} kernel",
            "Pass fewer rows.",
        )

    def prefers_accelerator() -> bool:
        entry_count = row_count * column_count / (2 if x2 is None else 1)
        return is_faster_on_accelerator(estimate_kernel_flops(net, entry_count, input_count))

    with use_single_device(device, prefers_accelerator):
        matrix = kernels.Gram(net, x1, x2, tangent).compute_matrix()
    if x2 is None and not tangent and (message := _describe_collapse(net, x1, matrix)):
        warnings.warn(message, stacklevel=3)
    return matrix


def _validate_inputs(name: str, x: Any) -> Float[np.ndarray, "row input"]:
    """Return ``x`` as a finite float64 matrix, without a copy if it already is one."""
    is_valid = type(x) is np.ndarray and x.dtype == np.float64 and x.ndim == 2 and x.size
    return x if is_valid and np.einsum("ij,ij", x, x) < LARGEST else validate_matrix(name, x)


def _check_columns(
    x1: Float[BackendArray, "row _input"], x2: Float[BackendArray, "point _input"]
) -> None:
    if x1.shape[1] != x2.shape[1]:
        raise InputError(f"x1 has {x1.shape[1]} columns, but x2 has {x2.shape[1]}.")


def _convert_to_jax_matrix(name: str, x: ArrayLike) -> Float[Array, "row input"]:
    x = jnp.asarray(x)
    if x.ndim not in (1, 2):
        raise InputError(f"{name} must have shape (rows,) or (rows, inputs), not {x.shape}.")
    return (x[:, None] if x.ndim == 1 else x).astype(jnp.result_type(x, float))
