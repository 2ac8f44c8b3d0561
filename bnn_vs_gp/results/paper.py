"""The numbers of the papers' reproduction."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from bnn_vs_gp.lazy import pd
from bnn_vs_gp.results.comparison import ComparisonResult
from bnn_vs_gp.results.lee import LeeStudyResult
from bnn_vs_gp.results.prediction import Prediction
from bnn_vs_gp.results.prior import PriorStudyResult
from bnn_vs_gp.results.result import Result
from bnn_vs_gp.results.schema import read_group

FIGURE_PROBLEMS = {"3": "line", "4": "xor", "5": "teacher"}
"""The problem of each of Matthews et al.'s figures that compare posteriors."""
PRINTED_GP_GROUP = "xor_printed_gp"


class PublishedValue(NamedTuple):
    """One quantity of a paper, as published and as reproduced.

    Attributes:
        figure: The number of Matthews et al.'s figure, or ``"Lee"``.
        quantity: What was measured.
        published: The published value. None if it is only plotted.
        published_se: Its standard error, if that is published.
        reproduced: The value of this run.
        reproduced_se: Its standard error, if it has one.
    """

    figure: str
    quantity: str
    published: float | None
    published_se: float | None
    reproduced: float
    reproduced_se: float | None


class ReproductionResult(Result):
    """The results of the papers' experiments, and the published values."""

    @functools.cached_property
    def prior(self) -> PriorStudyResult:
        """The numbers of figure 2."""
        return PriorStudyResult(self.tree.children["prior"].copy())

    @functools.cached_property
    def comparisons(self) -> dict[str, ComparisonResult]:
        """The numbers of figures 3 to 5, by the name of the problem."""
        subtrees = {name: self.tree.children[name] for name in FIGURE_PROBLEMS.values()}
        return {name: ComparisonResult(tree.copy()) for name, tree in subtrees.items()}

    @functools.cached_property
    def lee(self) -> LeeStudyResult | None:
        """The numbers of Lee et al.'s experiments, if the run had MNIST."""
        return LeeStudyResult(self.tree.children["lee"].copy()) if "lee" in self.tree else None

    @property
    def printed_gp(self) -> Prediction:
        """The posterior on XOR of the mismatched GP that the printed figure 4 shows."""
        return read_group(Prediction, self.tree[PRINTED_GP_GROUP])

    @property
    def published_values(self) -> list[PublishedValue]:
        """The rows of `to_frame`."""
        return [PublishedValue(**fields) for fields in self.record("published")]

    def to_frame(self) -> pd.DataFrame:
        """A row for each quantity, with standard errors where there are any."""
        return pd.DataFrame(self.published_values)

    def fields(self) -> dict[str, Any]:
        verdicts = {name: comparison.verdict for name, comparison in self.comparisons.items()}
        return {"verdicts": verdicts, "figure_2": self.prior.fields()}
