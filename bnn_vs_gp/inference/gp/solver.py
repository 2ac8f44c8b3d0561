"""Exact regression with a network's Gaussian process (Lee et al. 2018, section 2.4)."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnn_vs_gp.backend.arrays import BackendArray, jit_on_device, split_array, to_backend
from bnn_vs_gp.backend.checkpoints import Arrays, restore_or_compute
from bnn_vs_gp.backend.deadline import check_deadline
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.backend.progress import show_progress
from bnn_vs_gp.inference.gp.factor import MIN_PIVOT, Factor, map_strips, subtract_product
from bnn_vs_gp.inference.gp.stages import enter_stage
from bnn_vs_gp.models.kernels.gram import Gram
from bnn_vs_gp.models.kernels.tiles import Rows, assemble_matrix, prepare_rows
from bnn_vs_gp.models.likelihoods.conditioning import compute_log_marginal, compute_moments
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float

# The jitters to try in turn, as fractions of the mean prior variance, when the noise is too small.
JITTERS = np.geomspace(10 * MIN_PIVOT, 1e-6, 6)
# Fewer multiplications than this finish before a progress bar could be read.
MIN_PROGRESS_WORK = 1e9


class Solution(NamedTuple):
    """The posterior of the latent function at the test points.

    Attributes:
        mean: Its mean.
        var: Its variance.
        log_evidence: The log marginal likelihood of the training targets.
        jitter: What had to be added to the noise variance. Nearly always 0.
        covariance: Its covariance, if that was requested.
    """

    mean: Float[np.ndarray, "point output"]
    var: Float[np.ndarray, "point output"]
    log_evidence: float
    jitter: Float[np.ndarray, " output"]
    covariance: Float[np.ndarray, "point point output"] | None


@use_float64
def compute_posterior(
    net: Network,
    x: Float[BackendArray, "row input"],
    y: Float[np.ndarray, "row output"],
    x_test: Float[BackendArray, "point input"],
    noise_var: Float[np.ndarray, " output"],
    *,
    tile_side: int,
    covariance: bool = False,
    progress: bool = False,
) -> Solution:
    """Condition the GP on ``y`` at ``x``, and return its posterior at ``x_test``.

    The training and the test rows are processed in strips of at most ``tile_side``.
    """
    (row_count, output_count), point_count = y.shape, len(x_test)
    train, test = prepare_rows(x), prepare_rows(x_test)
    if point_count <= 100 * train.host_side:  # Too few tiles to justify compiling another shape.
        test = test._replace(host_side=train.host_side)
    gram = Gram(net, test, train)
    train_strips, test_strips = (
        train.split_into_strips(tile_side),
        test.split_into_strips(tile_side),
    )
    mean, var = np.empty((2, point_count, output_count))
    jitter = np.empty(output_count)
    joint = np.empty((point_count, point_count, output_count)) if covariance else None
    noises = np.unique(noise_var)
    total_work, completed_work = len(noises) * row_count**2 * (row_count / 6 + point_count / 2), 0.0

    def add_progress(work: float) -> None:
        nonlocal completed_work
        update(completed_work := completed_work + work)

    def solve_outputs(noise: float) -> float:
        """Write the outputs that have this noise, and so share a factor; return their evidence."""
        outputs = noise_var == noise
        with enter_stage("factor"):
            factor, jitter[outputs] = _factor_kernel(gram, train_strips, noise, add_progress)
            targets = to_backend(y.T[outputs])
            whitened_y = factor.whiten_rows(split_array(targets, tile_side, axis=1))

        def whiten_strip(strip: Rows) -> BackendArray:
            return factor.whiten_rows(gram.compute_block(strip, rows) for rows in train_strips)

        def predict_strip(index: int) -> Arrays:
            def compute_arrays() -> Arrays:
                prior_var = gram.compute_variances(strip)
                moments = _compute_moments(whiten_strip(strip), whitened_y, prior_var)
                return dict(zip(("mean", "var"), map(np.asarray, moments), strict=True))

            strip = test_strips[index]
            key = f"gp/predictions/{noise}/{tile_side}/{index}"
            arrays = restore_or_compute(key, compute_arrays)
            add_progress(len(strip.x) * row_count**2 / 2)
            return arrays

        with enter_stage("predict"):
            parts = map_strips(gram, predict_strip, range(len(test_strips)))
            mean[:, outputs] = np.concatenate([part["mean"] for part in parts])
            var[:, outputs] = np.concatenate([part["var"] for part in parts])[:, None]
            if joint is not None:
                whitened = map_strips(gram, whiten_strip, test_strips)
                joint[:, :, outputs] = _compute_covariance(gram, test_strips, whitened)[:, :, None]
        return float(compute_log_marginal(np.asarray(whitened_y).T, factor.log_det))

    is_long = total_work > MIN_PROGRESS_WORK
    with show_progress("Solving the GP", total_work, show=progress and is_long) as update:
        log_evidence = sum(map(solve_outputs, noises.tolist()))
    return Solution(mean, var, log_evidence, jitter, joint)


def _factor_kernel(
    gram: Gram, strips: list[Rows], noise: float, add_progress: Callable[[float], None]
) -> tuple[Factor, float]:
    """Return the factor with the least jitter that works, and that jitter."""

    def generate_jitters() -> Iterator[float]:
        yield 0.0
        jitters = JITTERS * np.concatenate([gram.compute_variances(s) for s in strips]).mean()
        yield from jitters[jitters > noise]

    for jitter in generate_jitters():
        with suppress(np.linalg.LinAlgError):
            return Factor(gram, strips, noise + jitter, add_progress), jitter
    raise InputError(
        f"The kernel matrix is singular to working precision, even with {JITTERS[-1]:g} of its "
        "diagonal added. Raise noise_var, or lower depth or weight_var."
    )


def _compute_covariance(
    gram: Gram, strips: list[Rows], whitened: list[Float[BackendArray, "_point row"]]
) -> Float[np.ndarray, "point point"]:
    """Return the posterior covariance of the test rows, from their whitened cross covariances."""

    def compute_tile(i: int, j: int) -> BackendArray:
        check_deadline()
        return subtract_product(gram.compute_block(strips[i], strips[j]), whitened[i], whitened[j])

    return assemble_matrix(compute_tile, strips, strips, functools.partial(map_strips, gram))


@jit_on_device
def _compute_moments(
    whitened: Float[BackendArray, "point row"],
    whitened_y: Float[BackendArray, "output row"],
    prior_var: Float[BackendArray, " point"],
) -> tuple[Float[BackendArray, "point output"], Float[BackendArray, " point"]]:
    return compute_moments(whitened.T, whitened_y.T, prior_var)
