"""Whether chains have converged, by ArviZ's rank-normalised ESS and R-hat (Vehtari et al. 2021).

They are applied to predictions and the log likelihood, never to weights, whose symmetric modes do
not mix and need not. Many short chains, in superchains that each start from one point, take the
nested R-hat of Margossian et al. (2024).
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from bnn_vs_gp.backend.threads import map_in_threads

if TYPE_CHECKING:
    from jaxtyping import Float

MAX_RHAT = 1.01
SEPARATE_MODES_RHAT = 1.2
# The log likelihood only has to be sampled well enough for its R-hat to mean something.
LOG_LIKELIHOOD_ESS = 200
MIN_ACCEPTANCE = 0.2
MAX_DIVERGING = 0.002
# In fewer draws, rejections and divergences more likely show an unfinished warm-up than a fault.
MIN_DIAGNOSABLE_DRAWS = 100


class Diagnostics(NamedTuple):
    """The state of a run's chains.

    Attributes:
        converged: Whether every check passed.
        reason: If not, why, and what to change.
        ess: The least effective sample size of a watched prediction or its square.
        rhat: The greatest R-hat of those predictions and of the log likelihood.
        log_likelihood_ess: The log likelihood's effective sample size.
        divergences: The number of trajectories whose energy error exceeded the threshold.
        draws: The draws in each chain.
    """

    converged: bool
    reason: str
    ess: float
    rhat: float
    log_likelihood_ess: float
    divergences: int
    draws: int


def compute_ess(draws: Float[np.ndarray, "chain draw ..."]) -> float:
    """Return the least ESS among the quantities of ``draws``, (chain, draw, ...)."""
    return float(np.min(array_stats.ess(draws, chain_axis=0, draw_axis=1)))


def compute_rhat(
    draws: Float[np.ndarray, "chain draw ..."], superchain_count: int | None = None
) -> float:
    """Return the greatest R-hat among the quantities of ``draws``, (chain, draw, ...)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if superchain_count is None or superchain_count == len(draws):
            values = array_stats.rhat(draws, chain_axis=0, draw_axis=1)
        else:
            labels = np.arange(len(draws)) * superchain_count // len(draws)
            values = array_stats.rhat_nested(draws, labels, chain_axis=0, draw_axis=1)
    return float(np.max(np.nan_to_num(values, nan=np.inf, posinf=np.inf)))


def compute_nested_ess(draws: Float[np.ndarray, "chain draw ..."], superchain_count: int) -> float:
    """Return the least ESS among the quantities of many short chains, (chain, draw, quantity).

    The scatter of the chains' means gives it directly, where an autocorrelation sum would be cut
    off at their length. It is then divided by the factor by which superchains' shared starts raise
    the variance. One quantity's estimate of that factor is noisy, so all are averaged.
    """
    # Like ranks, this gives heavy tails a finite variance, and it needs no sort.
    low, median, high = np.quantile(draws[:, -1], [0.05, 0.5, 0.95], axis=0)
    draws = np.arcsinh((draws - median) / np.where(high > low, high - low, 1))
    chain_means = draws.mean(axis=1)
    variances = chain_means.var(axis=0, ddof=1)
    grouped = chain_means.reshape(superchain_count, -1, draws.shape[-1])
    factor = np.mean(grouped.shape[1] * grouped.mean(axis=1).var(axis=0, ddof=1) / variances)
    return float(np.min(len(draws) * draws.var(axis=(0, 1)) / variances) / np.fmax(factor, 1))


def diagnose_chains(
    f: Float[np.ndarray, "chain draw ..."],
    stats: Mapping[str, np.ndarray],
    target_ess: int,
    *,
    superchain_count: int | None = None,
    budget_name: str = "max_draws",
) -> Diagnostics:
    """Check predictions ``f``, (chain, draw, ...), and the sampler's ``stats``, (chain, draw).

    ``budget_name`` is the option that ended the run, if it has not converged.
    """
    chain_count, draw_count = f.shape[:2]
    superchain_count = superchain_count or chain_count
    f, log_likelihood = f.reshape(chain_count, draw_count, -1), stats["log_likelihood"]
    divergences = int(stats["diverging"].sum())
    # A quantity that the model fixes, such as f(0) without biases, has nothing to converge to.
    f = f[..., np.ptp(f, axis=(0, 1)) != 0]
    if not (f.size and np.isfinite(f).all() and np.isfinite(log_likelihood).all()):
        reason = "The draws are constant or not finite. Standardise the data, or raise noise_var."
        return Diagnostics(False, reason, 0.0, np.inf, 0.0, divergences, draw_count)

    def estimate_ess(draws: Float[np.ndarray, "chain draw ..."]) -> float:
        is_nested = superchain_count < chain_count
        return compute_nested_ess(draws, superchain_count) if is_nested else compute_ess(draws)

    def check_quantities(part: np.ndarray) -> tuple[float, float]:
        return estimate_ess(np.dstack([part, part**2])), compute_rhat(part, superchain_count)

    # The parts do not depend on the number of cores, and so neither does the nested ESS.
    parts = np.array_split(f, max(f.shape[-1] // 16, 1), axis=-1)
    sizes, rhats = zip(*map_in_threads(check_quantities, parts), strict=True)
    ess, rhat, likelihood_ess = min(sizes), max(rhats), float(chain_count * draw_count)
    if np.ptp(log_likelihood):
        likelihood_ess = estimate_ess(log_likelihood[..., None])
        rhat = max(rhat, compute_rhat(log_likelihood, superchain_count))

    after = f"after {draw_count:,} draws in each of {chain_count} chains"
    is_stuck = stats["acceptance_rate"].reshape(superchain_count, -1).mean(1).min() < MIN_ACCEPTANCE
    is_diverging = divergences > MAX_DIVERGING * chain_count * draw_count
    if not ess >= target_ess:
        failure = f"the ESS is {ess:,.0f} of the {target_ess:,} asked for"
    elif rhat >= MAX_RHAT:
        failure = f"R-hat is {rhat:.3f}, not under {MAX_RHAT}"
    elif likelihood_ess < min(target_ess, LOG_LIKELIHOOD_ESS):
        failure = f"the log likelihood's ESS is only {likelihood_ess:,.0f}"
    else:
        failure = ""

    budget_ended = f"The {budget_name} budget ended {after}"
    if draw_count < MIN_DIAGNOSABLE_DRAWS and (failure or is_stuck or is_diverging):
        reason = f"{budget_ended}, too few to trust any of the network's figures."
        reason += f" Raise {budget_name}."
    elif is_stuck:
        reason = f"A chain is stuck {after}. Raise noise_var, or lower the variances or the depth."
    elif is_diverging:
        reason = (
            f"{divergences:,} trajectories diverged {after}, so part of the posterior may be "
            "missed. Raise noise_var or the width, or try sampler='slice'."
        )
    elif rhat > SEPARATE_MODES_RHAT and draw_count >= 1000:
        reason = (
            f"{budget_ended}, and the chains disagree (R-hat {rhat:.2f}). Raise {budget_name}; if "
            "that does not help, the posterior has separate modes, as is common at small widths."
        )
    else:
        reason = failure and f"{budget_ended}, and {failure}. Raise {budget_name}."
    return Diagnostics(not reason, reason, ess, rhat, likelihood_ess, divergences, draw_count)


def estimate_length_factor(diagnostics: Diagnostics, target_ess: int) -> float:
    """Return roughly how many times longer the chains must be to converge."""
    return max(target_ess / max(diagnostics.ess, 1), (diagnostics.rhat - 1) / (MAX_RHAT - 1), 1)
