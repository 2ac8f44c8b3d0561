"""What the sampler takes from an earlier run, so that it never comes out worse."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np

    from bnn_vs_gp.inference.ais.estimate import Evidence
    from bnn_vs_gp.inference.mcmc.thinning import ThinnedDraws


class ResumeState(NamedTuple):
    """An earlier run's output, in standardised units.

    Attributes:
        state: Its ``get_state()``.
        replicates: Its draws of `replicate_targets`.
        sufficient_ess: If its chains converged, the ESS at which they did. Chains that reach it
            again have converged, even if they end short of a higher ``target_ess``.
        evidence: Its estimate of the log evidence, which only a better one replaces.
        is_evidence_final: Whether annealing again would gain nothing.
    """

    state: Mapping[str, np.ndarray]
    replicates: ThinnedDraws | None = None
    sufficient_ess: int | None = None
    evidence: Evidence | None = None
    is_evidence_final: bool = False
