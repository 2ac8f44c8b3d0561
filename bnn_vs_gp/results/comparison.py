"""The numbers of a comparison."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from bnn_vs_gp.inference.ais.estimate import Evidence
from bnn_vs_gp.inference.method import Draws
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.lazy import pd, xr
from bnn_vs_gp.results.fitted import GP_NAME, FittedResult
from bnn_vs_gp.results.prediction import Prediction
from bnn_vs_gp.results.sampler_groups import read_evidence
from bnn_vs_gp.results.schema import read_group
from bnn_vs_gp.results.trees import get_group_values

NETWORK_NAME = "bnn"
"""The posterior that is judged, against the one named `GP_NAME`."""
BUILT_IN_LABELS = {NETWORK_NAME: "Network", GP_NAME: "GP"}
SCORE_NAMES = ("mean_log_predictive", "rmse", "coverage", "accuracy", "log_evidence")
_ERROR_NAMES = ("mean_log_predictive_mcse", "log_evidence_se")


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The network's distances from its GP, its diagnostics and the verdict: see `ComparisonResult`.

    ``chains_converged`` is ``converged`` without the evidence, which the scores do not need.
    """

    verdict: str
    sentence: str
    reason: str
    objection: str
    gap: float
    gap_se: float
    log_predictive_difference: float | None = None
    log_predictive_difference_se: float | None = None
    log_evidence_difference: float | None = None
    log_evidence_difference_se: float | None = None
    converged: bool
    ess: float
    rhat: float
    log_likelihood_ess: float
    divergences: int
    draws: int
    gap_tolerance: float
    evidence_tolerance: float
    chains_converged: bool
    interrupted: bool


class SampleStats(NamedTuple):
    """The sampler's statistics, each (chain, draw)."""

    total_log_likelihood: np.ndarray
    acceptance_rate: np.ndarray
    diverging: np.ndarray


def _make_assessment_property(name: str) -> Any:
    """Return a property that reads the field ``name`` of the assessment."""
    return property(attrgetter(f"assessment.{name}"))


class ComparisonResult(FittedResult):
    """A finite network's posterior beside its GP's, and whether the two can be told apart.

    Attributes:
        verdict: ``"gp-like"``, ``"differs"`` or ``"undecided"``.
        sentence: The verdict in plain words.
        reason: If undecided, why, and what to raise. Otherwise empty.
        objection: Why the data cannot support ``gp-like`` at any width, if so. Otherwise empty.
        converged: Whether the chains converged, the evidence's bracket closed and the run finished.
        interrupted: Whether Ctrl-C ended the run.
        gap: How many GP standard deviations the two posteriors lie apart.
        gap_se: Its standard error.
        log_evidence_difference: The network's log evidence minus the GP's, or None.
        log_evidence_difference_se: Its standard error.
        log_predictive_difference: The network's mean log predictive density minus the GP's, paired
            over test rows, or None.
        log_predictive_difference_se: Its standard error, from the spread over test rows and from
            Monte Carlo noise.
        ess: The smallest effective sample size of the watched predictions and their squares.
        rhat: The largest R-hat.
        divergences: The number of divergent trajectories.
    """

    verdict: str = _make_assessment_property("verdict")
    sentence: str = _make_assessment_property("sentence")
    reason: str = _make_assessment_property("reason")
    objection: str = _make_assessment_property("objection")
    converged: bool = _make_assessment_property("converged")
    interrupted: bool = _make_assessment_property("interrupted")
    gap: float = _make_assessment_property("gap")
    gap_se: float = _make_assessment_property("gap_se")
    log_evidence_difference: float | None = _make_assessment_property("log_evidence_difference")
    log_evidence_difference_se: float | None = _make_assessment_property(
        "log_evidence_difference_se"
    )
    log_predictive_difference: float | None = _make_assessment_property("log_predictive_difference")
    log_predictive_difference_se: float | None = _make_assessment_property(
        "log_predictive_difference_se"
    )
    ess: float = _make_assessment_property("ess")
    rhat: float = _make_assessment_property("rhat")
    divergences: int = _make_assessment_property("divergences")

    @functools.cached_property
    def assessment(self) -> Assessment:
        """The verdict and every figure behind it, as one value."""
        return read_group(Assessment, self.tree["comparison"])

    @property
    def labels(self) -> dict[str, str]:
        """What reports call each of the `predictions`."""
        return BUILT_IN_LABELS | self.settings.get("methods", {})

    @functools.cached_property
    def predictions(self) -> dict[str, Prediction]:
        """Every posterior and its scores, by name: the network's, the GP's, and the `methods`'."""
        return {name: read_group(Prediction, self.tree[name]) for name in self.labels}

    @property
    def bnn(self) -> Prediction:
        """The network's posterior and scores, with their Monte Carlo errors."""
        return self.predictions[NETWORK_NAME]

    @property
    def methods(self) -> dict[str, Prediction]:
        """The posterior and scores of each method that was passed in ``methods``, by name."""
        return {k: v for k, v in self.predictions.items() if k not in BUILT_IN_LABELS}

    @property
    def options(self) -> Options:
        """The options that the comparison ran with."""
        return Options(**self.settings["options"])

    @functools.cached_property
    def evidence(self) -> Evidence | None:
        """The network's annealing runs and their bracket, if it has any."""
        return read_evidence(self.tree)

    @property
    def draws(self) -> Draws:
        """The network's kept draws ``f``, (chain, draw, point, output), and their ``points``."""
        f = np.asarray(self.tree["posterior/f"])
        return Draws(np.asarray(self.tree["posterior/point"]), f.reshape(*f.shape[:3], -1))

    @property
    def sample_stats(self) -> SampleStats:
        """The sampler's statistics at each draw."""
        return read_group(SampleStats, self.tree["sample_stats"])

    @property
    def state(self) -> dict[str, np.ndarray]:
        """The sampler's state, from which it can go on."""
        return self.read_state("sampler")

    def read_state(self, name: str) -> dict[str, np.ndarray]:
        """The arrays that the posterior of the method ``name`` saved with the run."""
        variables = self.tree[f"{name}_state"].data_vars
        return {str(key): array.values.copy() for key, array in variables.items()}

    def has_converged(self, name: str, *, evidence: bool = False) -> bool:
        """Whether the scores of the posterior ``name``, or else its evidence, can be trusted."""
        if name != NETWORK_NAME:
            return True
        if evidence and self.evidence is not None:
            return self.evidence.closed and self.evidence.chains_converged
        return self.assessment.chains_converged

    def to_frame(self) -> pd.DataFrame:
        """Every posterior, with a row for each test row, or for each test row and target."""
        prefixes = {"observed_data": ""} | {name: f"{name}_" for name in self._get_table_order()}
        columns: dict[str, Any] = {
            prefix + str(name): array
            for group, prefix in prefixes.items()
            for name, array in self.tree[group].data_vars.items()
            if "point" in array.dims
        }
        columns[f"{NETWORK_NAME}_converged"] = self.has_converged(NETWORK_NAME)
        target_names = self.record("data")["target_names"]
        table = xr.Dataset(columns, {"output": target_names})
        if len(target_names) == 1:
            return table.squeeze("output", drop=True).to_dataframe()
        return table.to_dataframe(dim_order=["point", "output"])

    def scores(self) -> pd.DataFrame:
        """The scores side by side: a row for each, and the columns ``gp``, ``bnn`` and any others.

        If some of a posterior's have not converged, a column such as ``bnn_converged`` marks them.
        """
        rows = [*SCORE_NAMES, *_ERROR_NAMES]
        columns = {
            name: [getattr(self.predictions[name], row) for row in rows]
            for name in self._get_table_order()
        }
        table = pd.DataFrame(columns, rows, dtype=float).dropna(how="all")
        for name in columns:
            marks = [self.has_converged(name, evidence="evidence" in row) for row in table.index]
            if not all(marks):
                table[f"{name}_converged"] = marks
        return table

    def fields(self) -> dict[str, Any]:
        fields = vars(self.assessment) | {"noise_var": self.noise_var}
        fields |= {name: vars(prediction) for name, prediction in self.predictions.items()}
        if self.evidence is not None:
            fields["evidence"] = get_group_values(self.tree["evidence"])
        return fields

    def _get_table_order(self) -> list[str]:
        return sorted(self.labels, key=lambda name: name != GP_NAME)
