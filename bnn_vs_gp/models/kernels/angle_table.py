"""Lee et al.'s (2018) table, for inputs that all have one norm.

Every layer's kernel then depends on the angle between two inputs alone, and so does the whole
stack's. It is tabulated once, as cubics, after which depth and activation cost nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial.chebyshev import chebpts1
from numpy.polynomial.polynomial import polyvander

from bnn_vs_gp.models.expectations.angles import compute_arcsin
from bnn_vs_gp.models.kernels.recursion import Pairs

if TYPE_CHECKING:
    from jaxtyping import Float

INTERVAL_COUNT = 8192
# Positions within an interval: where its cubic is fitted, and where that is checked.
FIT_POSITIONS, CHECK_POSITIONS = (chebpts1(4) + 1) / 2, np.linspace(0, 1, 4)


def are_norms_equal(norms: Float[np.ndarray, " row"]) -> bool:
    """Return whether these squared norms are equal to within rounding."""
    return bool(np.ptp(norms) < 1e-13 * norms[0])


def build_table(
    compute_kernel: Callable[[np.ndarray], np.ndarray],
) -> Float[np.ndarray, "4 interval"] | None:
    """Return cubics in the angle, or None if their relative error exceeds 1e-11.

    ``compute_kernel`` maps the cosines of angles, (intervals, 8), to the kernel's values there.
    """
    angles = (
        np.add.outer(np.arange(INTERVAL_COUNT), np.append(FIT_POSITIONS, CHECK_POSITIONS))
        * np.pi
        / INTERVAL_COUNT
    )
    fitted, checked = np.split(compute_kernel(np.cos(angles)).T, 2)
    cubics = np.linalg.solve(polyvander(FIT_POSITIONS, 3), fitted)
    error = np.abs(polyvander(CHECK_POSITIONS, 3) @ cubics - checked).max()
    return cubics if error <= 1e-11 * checked[0, 0] else None


def interpolate_table(
    cubics: Float[Array, "4 interval"], pairs: Pairs
) -> Float[Array, "row point"]:
    """Return the tabulated kernel at each pair."""
    cosine = jnp.where(pairs.is_same, 1, pairs.products * (1 / pairs.squares[0]))
    position = INTERVAL_COUNT * (0.5 - compute_arcsin(cosine) * (1 / np.pi))
    interval = jnp.clip(position.astype(jnp.int32), 0, INTERVAL_COUNT - 1)
    a, b, c, d = (row.at[interval].get(mode="promise_in_bounds") for row in cubics)
    t = position - interval
    return a + t * (b + t * (c + t * d))
