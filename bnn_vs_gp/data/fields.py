"""What the table and image loaders pass to `Dataset`."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    from collections.abc import Sequence

    import numpy as np
    from jaxtyping import Float, Shaped

    from bnn_vs_gp.data.labels import Label


class DatasetFields(TypedDict):
    """Keyword arguments of `Dataset`."""

    x_train: Float[np.ndarray, "row input"]
    y_train: Shaped[np.ndarray, "row *output"]
    x_test: Float[np.ndarray, "point input"]
    y_test: Shaped[np.ndarray, "point *output"] | None
    classes: Sequence[Label] | None
    images: bool
    notes: Sequence[str]
