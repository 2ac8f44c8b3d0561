"""Fitting the noise and the prior variances by the GP's marginal likelihood."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import scipy

from bnn_vs_gp.backend.arrays import BackendArray, jit_on_device, take_rows
from bnn_vs_gp.backend.checkpoints import restore_or_compute
from bnn_vs_gp.backend.deadline import check_deadline
from bnn_vs_gp.backend.progress import Update
from bnn_vs_gp.inference.gp.spectrum import Spectrum, check_decomposition_time
from bnn_vs_gp.models.kernels.gram import Gram
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike

BOUNDS = {"weight_var": (1e-3, 1e3), "bias_var": (1e-6, 1e4)}
# The evidence can have several local maxima, so one optimisation starts from the best of these.
STARTS = tuple(itertools.product((0.1, 0.5, 1.5, 2.5, 5.0, 12.0, 40.0), (1e-3, 0.3, 30.0)))
INITIAL_ROW_COUNT = 200
DIFFERENCE_STEP = 1e-4


@dataclass(frozen=True)
class Objective:
    """The training rows that the evidence is taken on. Use it with JAX in double precision.

    Attributes:
        x: The inputs, on the backend.
        y: The targets.
        noise_var: The noise variances, or None to fit them.
        is_one_hot: Whether the targets are one-hot, and so share one noise variance.
        least_noise: The lowest fitted noise, as a fraction of the target's variance.
    """

    x: Float[BackendArray, "row input"]
    y: Float[np.ndarray, "row output"]
    noise_var: Float[np.ndarray, " output"] | None
    is_one_hot: bool
    least_noise: float

    def select_rows(self, row_count: int) -> Objective:
        """Return this objective on at most ``row_count`` random rows, with a fixed seed."""
        if row_count >= len(self.x):
            return self
        indices = np.random.default_rng(0).permutation(len(self.x))[:row_count]
        return replace(self, x=take_rows(self.x, indices), y=self.y[indices])

    def compute_kernel(self, net: Network) -> Float[BackendArray, "row row"]:
        """Return the kernel matrix of these rows, on the backend."""
        check_deadline()
        gram = Gram(net, self.x)
        return (
            gram.compute_matrix() if gram.is_on_host else gram.compute_block(gram.rows, gram.rows)
        )

    def evaluate_network(
        self,
        step: str,
        net: Network,
        summarize: Callable[[Spectrum, Float[np.ndarray, " output"]], ArrayLike],
    ) -> np.ndarray:
        """Return ``summarize(spectrum, noise_var)`` under ``net``, as one checkpointed step.

        An optimiser is deterministic, so a restarted one replays its steps from the checkpoint.
        """

        def compute_summary() -> dict[str, np.ndarray]:
            kernel = self.compute_kernel(net)
            check_deadline()
            check_decomposition_time(kernel)
            spectrum, noise_var = Spectrum(kernel, self.y, self.least_noise), self.noise_var
            if noise_var is None:
                noise_var = spectrum.fit_noise(self.is_one_hot)
            return {"summary": np.array(summarize(spectrum, noise_var))}

        key = f"gp/{step}/{len(self.x)}/{net.depth}/{net.weight_var}/{net.bias_var}"
        return restore_or_compute(key, compute_summary)["summary"]

    def compute_log_evidence(self, net: Network) -> float:
        """Return the evidence under ``net``, or minus infinity if its kernel is out of range."""
        try:
            return self.evaluate_network("evidence", net, Spectrum.compute_log_evidence).item()
        except InputError:
            return -math.inf


def tune_variances(net: Network, objective: Objective, update: Update) -> Network:
    """Return ``net`` with the ``weight_var`` and ``bias_var`` of greatest evidence in ``BOUNDS``.

    Two optimisations run on a few of the rows, and a third refines the better result on all of
    them. ``update`` receives the number of completed optimisations.
    """
    subset = objective.select_rows(INITIAL_ROW_COUNT)
    starts = (replace(net, weight_var=weight, bias_var=bias) for weight, bias in STARTS)
    best_start = max(starts, key=subset.compute_log_evidence)
    maxima = [_maximize_evidence(start, subset) for start in (net, best_start)]
    update(2)
    best = max(maxima, key=objective.compute_log_evidence)
    if subset is not objective:
        best = _maximize_evidence(best, objective)
    update(3)
    return best


def _maximize_evidence(net: Network, objective: Objective) -> Network:
    """Find a local maximum from ``net``, in the logarithms of its two variances."""
    bounds = np.array(list(BOUNDS.values()))

    def build_network(log_variances: Float[np.ndarray, " 2"]) -> Network:
        return replace(
            net, weight_var=math.exp(log_variances[0]), bias_var=math.exp(log_variances[1])
        )

    def compute_loss(
        log_variances: Float[np.ndarray, " 2"],
    ) -> tuple[float, Float[np.ndarray, " 2"]]:
        def summarize_evidence(spectrum: Spectrum, noise_var: np.ndarray) -> list[float]:
            # A fitted noise is at its maximum, so its own change adds nothing to the gradient.
            # Differencing the kernel reuses its compiled program, where autodiff needs another.
            gradient = spectrum.compute_kernel_gradient(noise_var)
            summary = [spectrum.compute_log_evidence(noise_var)]
            for step in DIFFERENCE_STEP * np.eye(2):
                kernels = [
                    objective.compute_kernel(build_network(log_variances + s))
                    for s in (step, -step)
                ]
                summary.append(float(_compute_change(gradient, *kernels)) / (2 * DIFFERENCE_STEP))
            return summary

        try:
            summary = objective.evaluate_network(
                "tune", build_network(log_variances), summarize_evidence
            )
        except InputError:
            return math.inf, np.zeros(2)
        return -summary[0] / len(objective.x), -summary[1:] / len(objective.x)

    start = np.log(np.clip([net.weight_var, net.bias_var], *bounds.T))
    # SLSQP backtracks from variances whose kernel overflows, where L-BFGS-B would stop.
    result = scipy.optimize.minimize(
        compute_loss, start, jac=True, method="SLSQP", bounds=np.log(bounds), tol=1e-9
    )
    # Further digits are the optimiser's rounding, and would differ from machine to machine.
    weight_var, bias_var = (float(f"{variance:.5g}") for variance in np.exp(result.x))
    return replace(net, weight_var=weight_var, bias_var=bias_var)


@jit_on_device
def _compute_change(
    gradient: Float[BackendArray, "row row"],
    upper: Float[BackendArray, "row row"],
    lower: Float[BackendArray, "row row"],
) -> Float[BackendArray, ""]:
    return gradient.__array_namespace__().vdot(gradient, upper - lower)


def find_variances_at_bounds(net: Network) -> list[str]:
    """Return the tuned variances that stopped at an end of their range."""
    return [
        name
        for name, bounds in BOUNDS.items()
        if any(math.isclose(getattr(net, name), bound, rel_tol=1e-3) for bound in bounds)
    ]
