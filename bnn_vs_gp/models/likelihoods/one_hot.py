"""Classes as regression targets, as in Lee et al. (2018). This module does not import JAX."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.data.arrays import check_fits
from bnn_vs_gp.data.labels import find_class_indices
from bnn_vs_gp.models.likelihoods.base import Targets

if TYPE_CHECKING:
    from collections.abc import Sequence

    from jaxtyping import Float, Shaped

    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.data.labels import Label

# The target for a row's class, and for each other class.
ON_VALUE, OFF_VALUE = 0.9, -0.1


def encode_regression_targets(data: Dataset) -> Targets:
    """Return ``data``'s targets as real numbers, with one output for each of any classes."""
    if data.classes is None:
        return Targets(data.y_train, data.y_test)
    y_test = None if data.y_test is None else _encode_labels(data.y_test, data.classes)
    return Targets(_encode_labels(data.y_train, data.classes), y_test)


def is_class_coding(y: Float[np.ndarray, "row output"]) -> bool:
    """Return whether ``y`` holds only the two values that labels are encoded with."""
    return bool(np.isin(y, (ON_VALUE, OFF_VALUE)).all())


def _encode_labels(
    labels: Shaped[np.ndarray, " row"], classes: Sequence[Label]
) -> Float[np.ndarray, "row output"]:
    check_fits("The one-hot target", len(labels), len(classes))
    is_row_class = find_class_indices(labels, classes)[:, None] == np.arange(len(classes))
    return np.where(is_row_class, ON_VALUE, OFF_VALUE)
