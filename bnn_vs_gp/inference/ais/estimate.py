"""An estimate of the log evidence, as a value that needs no JAX."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Float


class Evidence(NamedTuple):
    """An estimate of the log evidence.

    Attributes:
        log_evidence: The estimate, from both directions.
        se: Its standard error. While the bracket is open, at least half the bracket's width.
        lower: The mean forward log weight, a stochastic lower bound.
        upper: The mean reverse log weight, a stochastic upper bound if the runs began at exact
            posterior draws.
        closed: Whether the bounds lie within one nat of each other.
        log_weights: The forward runs' log weights.
        reverse_log_weights: The reverse runs', on the same scale.
        temperatures: The length of the schedule.
        gradients: The cost, with every shorter schedule counted.
        interrupted: Whether Ctrl-C ended the work.
        chains_converged: Whether the reverse runs began at draws of converged chains.
    """

    log_evidence: float
    se: float
    lower: float
    upper: float
    closed: bool
    log_weights: Float[np.ndarray, " run"]
    reverse_log_weights: Float[np.ndarray, " reverse_run"]
    temperatures: int
    gradients: int
    interrupted: bool = False
    chains_converged: bool = True

    @property
    def has_enough_runs(self) -> bool:
        """Whether ``se`` can be trusted. Selecting on one from few runs favours those too low."""
        run_count = len(self.log_weights)
        return run_count >= 32 or run_count * self.temperatures >= 8192

    def shift_by(self, offset: float) -> Evidence:
        """The estimate with ``offset`` added to each log density, as in a change of units."""
        names = ("log_evidence", "lower", "upper", "log_weights", "reverse_log_weights")
        return self._replace(**{name: getattr(self, name) + offset for name in names})

    def get_sort_key(self) -> tuple[bool, bool, bool, float]:
        """A key that sorts sound, closed and precise estimates first."""
        return not self.chains_converged, not self.closed, not self.has_enough_runs, self.se
