"""Standardising by the training rows alone, and the numbers that undo it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.data.arrays import make_read_only, validate_points
from bnn_vs_gp.data.standardization import check_magnitude, standardize_columns
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Scaler:
    """The map from a user's units to the models': (value - mean) / scale, column by column.

    Attributes:
        x_mean: (inputs,).
        x_scale: (inputs,).
        y_mean: (outputs,).
        y_scale: (outputs,).
        input_names: What a DataFrame's columns are matched by.
    """

    x_mean: Float[np.ndarray, " input"]
    x_scale: Float[np.ndarray, " input"]
    y_mean: Float[np.ndarray, " output"]
    y_scale: Float[np.ndarray, " output"]
    input_names: tuple[str, ...]

    @property
    def log_unit(self) -> float:
        """What one row's log density loses when it is converted to the target's own units."""
        return float(np.log(self.y_scale).sum())

    def scale_inputs(self, x: ArrayLike) -> Float[np.ndarray, "point input"]:
        """Inputs in the models' units: (points, inputs)."""
        x = validate_points("x", x, self.input_names)
        if x.shape[1] != len(self.x_mean):
            raise InputError(f"x must have shape (points, {len(self.x_mean)}), not {x.shape}.")
        return _scale_columns(x, self.x_mean, self.x_scale)

    def unscale_targets(
        self, y: Float[np.ndarray, "*shape output"]
    ) -> Float[np.ndarray, "*shape output"]:
        """Targets, or values of the latent function, in the target's own units."""
        return self.y_mean + self.y_scale * y


@dataclass(frozen=True, eq=False)
class ScaledData:
    """The rows as a `Method` takes them: numbers, in standardised units.

    Attributes:
        x_train: (rows, inputs).
        y_train: (rows, outputs).
        x_test: (points, inputs).
        y_test: (points, outputs), or None.
        scaler: The map from the data's own units to these.
        is_one_hot: Whether each output stands for a class.
    """

    x_train: Float[np.ndarray, "row input"]
    y_train: Float[np.ndarray, "row output"]
    x_test: Float[np.ndarray, "point input"]
    y_test: Float[np.ndarray, "point output"] | None
    scaler: Scaler
    is_one_hot: bool = False

    def copy_to_host(self) -> ScaledData:
        """The same rows, with any inputs that are on a device as NumPy arrays."""
        return replace(self, x_train=np.asarray(self.x_train), x_test=np.asarray(self.x_test))


def _scale_columns(
    values: Float[np.ndarray, "point input"],
    mean: Float[np.ndarray, " input"],
    scale: Float[np.ndarray, " input"],
) -> Float[np.ndarray, "point input"]:
    if not mean.any() and (scale == 1).all():
        return values
    scaled = standardize_columns(values, mean, scale)
    check_magnitude(max(-scaled.min(), scaled.max()))
    return make_read_only(scaled)
