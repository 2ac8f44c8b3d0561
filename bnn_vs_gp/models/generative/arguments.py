"""The array arguments of the NumPyro models, checked as `Dataset` checks its own.

Shapes are always checked. Values are checked unless JAX is tracing them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from bnn_vs_gp.data.arrays import validate_matrix, validate_row_order
from bnn_vs_gp.validation import InputError, validate_integer

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike


def validate_data(
    x: ArrayLike, y: ArrayLike | None
) -> tuple[Float[Array, "row input"], Float[Array, "row *output"] | None]:
    """Return ``x`` as (rows, inputs), and ``y`` in its own shape: (rows,) or (rows, outputs)."""
    validate_row_order("x", x, "y", y)
    x = _convert_array("x", x)
    x = x.reshape(len(x), -1)
    if y is None:
        return x, None
    y = _convert_array("y", y).astype(x.dtype)
    if len(y) != len(x):
        raise InputError(
            f"x and y must have the same number of rows, but their shapes are {x.shape} and "
            f"{y.shape}. The first axis of each runs over the rows."
        )
    return x, y


def count_outputs(y: Float[Array, "row *output"] | None, outputs: int) -> int:
    """Return the number of columns of ``y``, or ``outputs`` if there is no ``y``."""
    outputs = validate_integer("outputs", outputs)
    if y is None:
        return outputs
    if outputs not in (1, column_count := y.size // len(y)):
        raise InputError(f"outputs is {outputs}, but y has shape {y.shape}.")
    return column_count


def validate_output_shape(
    y: Float[Array, "row *output"] | None, row_count: int, output_count: int
) -> tuple[int, ...]:
    """Return the shape of the sites ``f`` and ``y``, given the latent sites' ``output_count``."""
    if y is None:
        return (row_count,) if output_count == 1 else (row_count, output_count)
    if y.size != row_count * output_count:
        raise InputError(f"y has shape {y.shape}, but the samples have {output_count} outputs.")
    return y.shape


def validate_input_count(x: Float[Array, "row input"], expected: int) -> None:
    """Refuse inputs whose columns are not as many as those that the samples were drawn with."""
    if x.shape[1] != expected:
        raise InputError(
            f"x has shape {x.shape} as (rows, inputs), but the samples have {expected} inputs. "
            f"Pass an array of shape (rows, {expected})."
        )


def validate_noise_var(
    noise_var: ArrayLike, row_count: int, output_count: int
) -> Float[Array, "*#row_output"]:
    """Return ``noise_var`` as a scalar, or as a matrix that broadcasts to (rows, outputs)."""
    is_scalar = np.isscalar(noise_var) or getattr(noise_var, "ndim", None) == 0
    values = _convert_array("noise_var", [noise_var] if is_scalar else noise_var)
    if not _is_traced(noise_var) and (lowest := np.asarray(noise_var, float).min()) <= 0:
        raise InputError(f"noise_var must be positive, not {lowest:g}.")
    if values.size == 1:
        return values.reshape(())
    if values.shape == (row_count,) == (output_count,):
        raise InputError(
            f"noise_var has shape {values.shape}, which is ambiguous with {row_count} rows and "
            f"{output_count} outputs. Pass shape ({row_count}, 1) for a value for each row, or "
            f"(1, {output_count}) for one for each output."
        )
    matrix = values[None] if values.shape == (output_count,) else values.reshape(len(values), -1)
    if matrix.shape[0] not in (1, row_count) or matrix.shape[1] not in (1, output_count):
        raise InputError(
            f"noise_var has shape {values.shape}. It must be a scalar, or have a value for each of "
            f"{row_count} rows, for each of {output_count} outputs, or for each row and output."
        )
    return matrix


def _convert_array(name: str, values: Any) -> Float[Array, "row *column"]:
    """Return a floating-point JAX array with the one or two axes of ``values``."""
    if not _is_traced(values):
        matrix = validate_matrix(name, values)
        is_float32 = getattr(values, "dtype", None) == np.float32
        return jnp.asarray(matrix.reshape(np.shape(values)), np.float32 if is_float32 else float)
    array = jnp.asarray(values)
    if array.ndim not in (1, 2) or not array.size or jnp.iscomplexobj(array):
        raise InputError(
            f"{name} must hold real numbers in the shape (rows,) or (rows, columns), not "
            f"{array.dtype} in the shape {array.shape}."
        )
    return array.astype(jnp.result_type(array, float))


def _is_traced(values: object) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))
