"""The numbers of a width study."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, cast

from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.metrics.critical_width import CriticalWidth, Law
from bnn_vs_gp.results.comparison import ComparisonResult
from bnn_vs_gp.results.result import Result
from bnn_vs_gp.results.row import ComparisonRow

if TYPE_CHECKING:
    import pandas as pd

type WidthRows = dict[int, ComparisonRow]
"""The row of each width's comparison, narrowest first."""

PART_PREFIX = "width_"
"""Followed by the width, it names a comparison in the study's tree and in its checkpoint."""


class WidthStudyResult(Result):
    """Comparisons at several widths, and the critical width that is estimated from them."""

    @functools.cached_property
    def comparisons(self) -> dict[int, ComparisonResult]:
        """The numbers of the comparison at each width, narrowest first."""
        subtrees = {width: self.tree.children[f"{PART_PREFIX}{width}"] for width in self.rows}
        return {width: ComparisonResult(tree.copy()) for width, tree in subtrees.items()}

    @functools.cached_property
    def rows(self) -> WidthRows:
        """The rows of `to_frame`, by width."""
        return cast("WidthRows", self.to_frame().to_dict("index"))

    @property
    def options(self) -> Options:
        """The options that every comparison ran with."""
        return Options(**self.settings["options"])

    @property
    def sentence(self) -> str:
        """The finding in plain words."""
        return self.record("sentence")

    @property
    def laws(self) -> dict[str, Law]:
        """The 1/width law of each difference that follows it, by the name of its column."""
        return {name: Law(**fields) for name, fields in self.record("laws").items()}

    @property
    def critical(self) -> CriticalWidth:
        """The critical width, its interval and whether it is extrapolated, as one value."""
        fields = self.record("critical")
        # JSON holds an infinite upper end as null.
        high = fields["high"] or math.inf
        return CriticalWidth(fields["width"], fields["low"], high, fields["extrapolated"])

    @property
    def critical_width(self) -> int | None:
        """The width from which the network is GP-like. None if the study cannot estimate it."""
        return self.critical.width

    @property
    def critical_interval(self) -> tuple[float, float]:
        """A 95% interval for the critical width. Its upper end may be infinite."""
        return self.critical.low, self.critical.high

    @property
    def extrapolated(self) -> bool:
        """Whether the critical width lies outside the widths that were measured."""
        return self.critical.extrapolated

    @property
    def best_width(self) -> int | None:
        """The tried width with the highest log evidence, if evidence was computed."""
        return self.record("critical")["best_width"]

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C ended the study. Pass it as ``resume`` to continue."""
        return self.record("critical")["interrupted"]

    @property
    def budget_ended(self) -> bool:
        """Whether ``max_seconds`` ended the study. Pass it as ``resume`` to continue."""
        return self.record("critical").get("budget_ended", False)

    def to_frame(self) -> pd.DataFrame:
        """One row for each width, with every posterior's scores.

        Differences are network minus GP.
        """
        return self.tree["widths"].to_dataset().to_dataframe()

    def fields(self) -> dict[str, Any]:
        return {
            "critical_width": self.critical_width,
            "critical_interval": self.critical_interval,
            "extrapolated": self.extrapolated,
            "best_width": self.best_width,
            "interrupted": self.interrupted,
            "budget_ended": self.budget_ended,
            "results": [{"width": width, **row} for width, row in self.rows.items()],
        }
