"""The array types that recur in this package. Aliases are lazy, so jaxtyping is not imported."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Bool, Float, Int, Real, UInt64

type Matrix = Real[np.ndarray, "row column"]
type Vector = Float[np.ndarray, " row"]
type IntVector = Int[np.ndarray, " row"]
type Mask = Bool[np.ndarray, " row"]
type Hashes = UInt64[np.ndarray, " row"]
