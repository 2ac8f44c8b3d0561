"""What the readers of images and arrays return."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Shaped


class Part(NamedTuple):
    """The training rows or the test rows of a source.

    Attributes:
        source: Their name in messages.
        x: Numbers; or one encoded image for each row, as a path or as bytes.
        y: The labels or targets, if there are any.
    """

    source: str
    x: Shaped[np.ndarray, "row *input"]
    y: Shaped[np.ndarray, "row *output"] | None
