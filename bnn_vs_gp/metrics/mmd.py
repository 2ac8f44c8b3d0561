"""Maximum mean discrepancy (Gretton et al. 2012) with the kernel exp(-|a - b|² / (2 l²))."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.backend.threads import SINGLE_CORE_OPTIONS, map_in_threads
from bnn_vs_gp.data.arrays import validate_matrix
from bnn_vs_gp.lazy import jax, jnp, scipy
from bnn_vs_gp.validation import (
    InputError,
    validate_integer,
    validate_lengthscale,
)

if TYPE_CHECKING:
    from jaxtyping import Array, Bool, Float
    from numpy.typing import ArrayLike

type Covariance = Float[np.ndarray, "point point"]

TILE_SIZE = 256
MAX_MEDIAN_DRAWS = 2000
# Further than this many length scales from the centre, |a|² + |b|² - 2 a·b loses digits.
MAX_EXPANSION_DISTANCE = 1e3


class MMDTest(NamedTuple):
    """The outcome of a permutation test.

    Attributes:
        mmd2: The unbiased squared MMD.
        p_value: The probability of so large a value if both samples have one law. It is never under
            1 / (permutations + 1).
        lengthscale: The kernel's length scale.
        null: The squared MMD after each permutation, (permutations,).
    """

    mmd2: float
    p_value: float
    lengthscale: float
    null: Float[np.ndarray, " permutation"]


def mmd2(a: ArrayLike, b: ArrayLike, lengthscale: float | str = "median") -> float:
    """The unbiased squared MMD between two samples. It can fall just under zero.

    Memory is linear in the number of draws.

    Args:
        a: One sample, (draws, points), or (draws,) for one point.
        b: The other, with any number of draws.
        lengthscale: The RBF kernel's length scale, or ``"median"`` for the median distance
            between the pooled draws, with which the result does not depend on their units.
    """
    pooled, in_a, _ = _concatenate_samples(a, b, lengthscale)
    return float(_compute_statistics(pooled, in_a[:, None])[0])


def mmd_test(
    a: ArrayLike,
    b: ArrayLike,
    lengthscale: float | str = "median",
    *,
    permutations: int = 199,
    seed: int = 0,
) -> MMDTest:
    """Test whether two samples come from one law, by permuting their labels.

    Args:
        a: One sample, (draws, points), or (draws,) for one point.
        b: The other, with any number of draws.
        lengthscale: As in `mmd2`.
        permutations: How many random relabellings to compare with.
        seed: The source of the permutations.
    """
    permutations = validate_integer("permutations", permutations)
    rng = np.random.default_rng(validate_integer("seed", seed, minimum=0))
    pooled, in_a, lengthscale = _concatenate_samples(a, b, lengthscale)
    require_memory(
        (4 * len(pooled) + 64 * TILE_SIZE) * permutations,
        f"A test with {permutations:,} permutations",
        "Lower permutations.",
    )
    labels = np.stack([in_a, *(rng.permutation(in_a) for _ in range(permutations))], axis=1)
    statistics = _compute_statistics(pooled, labels)
    observed, null = statistics[0], statistics[1:]
    # The observed labelling counts as one of them, and so do ties up to rounding.
    exceedance_count = np.sum(statistics >= observed - 1e-9 * np.abs(statistics).max())
    return MMDTest(float(observed), float(exceedance_count / len(statistics)), lengthscale, null)


def estimate_mmd2_to_gaussian(
    samples: Float[np.ndarray, "repeat draw point"], cov: Covariance, lengthscale: float
) -> Float[np.ndarray, " repeat"]:
    """Return the unbiased squared MMD of each of ``samples`` to N(0, cov).

    The kernel's means over the Gaussian have closed forms. They replace a sample of it, which
    saves three quarters of the work and that sample's noise.
    """
    draw_count = samples.shape[1]
    values, vectors = np.linalg.eigh(cov)
    whitening = vectors / np.sqrt(values.clip(0) + lengthscale**2)
    peak = compute_mean_kernel(cov, lengthscale)
    within_gaussian = compute_mean_kernel(2 * cov, lengthscale)

    def estimate_mmd2(sample: Float[np.ndarray, "draw point"]) -> float:
        within = _sum_kernel(sample / lengthscale, np.ones((draw_count, 1), bool), map)[0, 0]
        between = peak * np.exp(-0.5 * np.square(sample @ whitening).sum(1)).mean()
        return within / (draw_count * (draw_count - 1)) - 2 * between + within_gaussian

    return np.array(map_in_threads(estimate_mmd2, samples))


def compute_gaussian_mmd2(first: Covariance, second: Covariance, lengthscale: float) -> float:
    """The exact squared MMD between N(0, first) and N(0, second)."""
    within = sum(compute_mean_kernel(2 * cov, lengthscale) for cov in (first, second))
    return within - 2 * compute_mean_kernel(first + second, lengthscale)


def compute_mean_kernel(cov: Covariance, lengthscale: float) -> float:
    """The kernel's mean over a - b ~ N(0, cov), which is det(I + cov / l²)^(-1/2)."""
    return float(np.exp(-0.5 * np.log1p(np.linalg.eigvalsh(cov).clip(0) / lengthscale**2).sum()))


def compute_median_distance(sample: Float[np.ndarray, "draw point"]) -> float:
    """The median distance between unequal rows of ``sample``, or of a random part of many rows."""
    rows = np.random.default_rng(0).permutation(len(sample))[:MAX_MEDIAN_DRAWS]
    distances = scipy.spatial.distance.pdist(sample[rows])
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def _concatenate_samples(
    a: ArrayLike, b: ArrayLike, lengthscale: float | str
) -> tuple[Float[np.ndarray, "draw point"], Bool[np.ndarray, " draw"], float]:
    """Both samples in units of the length scale, which rows are ``a``'s, and the length scale."""
    a, b = validate_matrix("a", a), validate_matrix("b", b)
    lengthscale = validate_lengthscale(lengthscale)
    if a.shape[1] != b.shape[1] or min(len(a), len(b)) < 2:
        raise InputError(
            "a and b must be (draws, points), with the same points and at least 2 draws each; "
            f"not {a.shape} and {b.shape}."
        )
    pooled = np.concatenate([a, b])
    scale = compute_median_distance(pooled) if isinstance(lengthscale, str) else lengthscale
    return (pooled - np.median(pooled, axis=0)) / scale, np.arange(len(pooled)) < len(a), scale


@use_float64
def _compute_statistics(
    pooled: Float[np.ndarray, "draw point"], in_a: Bool[np.ndarray, "draw labelling"]
) -> Float[np.ndarray, " labelling"]:
    """Gretton et al.'s equation 3 for each labelling in the columns of ``in_a``."""
    m = int(in_a[:, 0].sum())
    n = len(pooled) - m
    within, with_all = _sum_kernel(
        pooled, np.column_stack([np.ones(m + n, bool), in_a]), map_in_threads
    )
    total, aa, ab = within[0], within[1:], with_all[1:] - within[1:]
    return aa / (m * (m - 1)) + (total - aa - 2 * ab) / (n * (n - 1)) - 2 * ab / (m * n)


def _sum_kernel(
    z: Float[np.ndarray, "draw point"],
    members: Bool[np.ndarray, "draw group"],
    mapper: Callable[..., Iterable[np.ndarray]],
) -> Float[np.ndarray, "2 group"]:
    """Sums of the kernel over ordered pairs of distinct rows of ``z``.

    Each column of ``members`` marks a group of rows, and the first marks them all. The first sum
    is within each group, and the second between the group and all rows.
    """
    tile = min(TILE_SIZE, 1 << (len(z) - 1).bit_length())
    tiles = [
        jax.device_put(np.pad(a, ((0, -len(z) % tile), (0, 0))).reshape(-1, tile, a.shape[1]))
        for a in (z, members)
    ]
    sum_tile_row = _compile_tile_row(bool(np.abs(z).max() > MAX_EXPANSION_DISTANCE))
    return sum(
        mapper(lambda i: np.asarray(sum_tile_row(i, *tiles)), range(len(tiles[0]))), np.zeros(1)
    )


@functools.cache
def _compile_tile_row(use_differences: bool) -> Callable[..., Array]:
    """Compile one row of `_sum_kernel`'s tiles, from the diagonal on, and its mirror."""

    def compute_log_kernel(
        a: Float[Array, "draw point"], b: Float[Array, "draw point"]
    ) -> Float[Array, "draw draw"]:
        if not use_differences:
            return a @ b.T - 0.5 * (a * a).sum(1)[:, None] - 0.5 * (b * b).sum(1)[None, :]
        return jax.lax.fori_loop(
            0,
            a.shape[1],
            lambda k, total: total - 0.5 * (a[:, k, None] - b[None, :, k]) ** 2,
            jnp.zeros((len(a), len(b))),
        )

    def sum_tile_row(
        i: int, z: Float[Array, "tile draw point"], members: Bool[Array, "tile draw group"]
    ) -> Float[Array, "2 group"]:
        left = members[i].astype(z.dtype)
        rows = jnp.arange(len(left))

        def add_tile(j: int, sums: Float[Array, "2 draw group"]) -> Float[Array, "2 draw group"]:
            is_counted = (j > i) | (rows[:, None] < rows[None, :])
            kernel = jnp.where(is_counted, jnp.exp(compute_log_kernel(z[i], z[j])), 0)
            right = kernel @ members[j].astype(float)
            return sums + jnp.stack([2 * left * right, left * right[:, :1] + left[:, :1] * right])

        return jax.lax.fori_loop(i, len(z), add_tile, jnp.zeros((2, *left.shape))).sum(1)

    return jax.jit(sum_tile_row, compiler_options=SINGLE_CORE_OPTIONS)
