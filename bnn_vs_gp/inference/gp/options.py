"""The options of the GP alone, validated before anything compiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.limits import MAX_DEPTH
from bnn_vs_gp.validation import (
    InputError,
    Keywords,
    validate_boolean,
    validate_choice,
    validate_integer,
    validate_positive,
    validate_sorted_values,
)

# Each candidate costs an eigendecomposition, so the more candidates, the fewer rows.
FIT_ROWS = {"noise": 3000, "tune": 2000, "search": 1000}
GRID = {
    "depths": (1, 3, 5, 10, 20),
    "weight_vars": (0.5, 1.0, 1.5, 2.0, 2.5, 3.5, 5.0),
    "bias_vars": (0.0, 0.1, 0.5, 1.0, 2.0),
}


@dataclass(frozen=True, kw_only=True)
class GPOptions(Keywords):
    """All that ``fit_gp`` takes besides the network and the data.

    Attributes:
        noise_var: The noise variance, in the target's own units: one value, or one for each
            target. Left out, it is fitted by the marginal likelihood.
        least_noise: The lower bound on a fitted noise variance, as a share of the target's.
        standardize: Centre and scale the inputs and targets, using the training rows alone.
        tune: Fit the weight and bias variances by the marginal likelihood too.
        search: Pick the depth and the two variances from a grid, by ``"evidence"`` or by
            ``"validation"``, the leave-one-out error on the training rows.
        depths: The depths to search. Left out: 1, 3, 5, 10 and 20.
        weight_vars: The weight variances to search. Left out: seven, from 0.5 to 5.
        bias_vars: The bias variances to search. Left out: five, from 0 to 2.
        fit_rows: Fit and search on at most this many training rows, picked at random. Left out:
            3,000 for the noise, 2,000 to tune and 1,000 to search. Predictions use all rows.
        covariance: Also compute the posterior covariance between the test rows.
        device: Where to compute: cpu, gpu, tpu, or one device such as gpu:1. Left out, it is
            ``jax.default_device`` if that is set, and otherwise whichever suits the problem's size.
        max_seconds: A time budget for the whole call. A fit that exceeds it raises a
            ``TimeoutError`` that names the stage.
        progress: Whether to show progress on standard error.
    """

    noise_var: float | Sequence[float] | None = None
    least_noise: float = 1e-6
    standardize: bool = True
    tune: bool = False
    search: str | None = None
    depths: Sequence[int] | None = None
    weight_vars: Sequence[float] | None = None
    bias_vars: Sequence[float] | None = None
    fit_rows: int | None = None
    covariance: bool = False
    device: str | None = None
    max_seconds: float | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        options = Options(**{name: getattr(self, name) for name in Options.FOR_GP})
        validated: dict[str, Any] = {name: getattr(options, name) for name in Options.FOR_GP}
        validated["covariance"] = validate_boolean("covariance", self.covariance)
        if self.max_seconds is not None:
            validated["max_seconds"] = validate_positive("max_seconds", self.max_seconds)
        if self.fit_rows is not None:
            validated["fit_rows"] = validate_integer("fit_rows", self.fit_rows, minimum=2)
        if self.search is not None:
            validated |= self._validate_search()
        elif grid_names := [name for name in GRID if getattr(self, name) is not None]:
            raise InputError(f"{grid_names[0]} sets a search's grid, so give search=evidence too.")
        vars(self).update(validated)

    @classmethod
    def from_comparison(cls, options: Options) -> "GPOptions":
        """Return the options of a comparison's GP."""
        return cls(
            noise_var=options.noise_var,
            least_noise=options.least_noise,
            standardize=options.standardize,
            tune=options.tune,
            device=options.device,
            progress=options.progress,
        )

    def _validate_search(self) -> dict[str, Any]:
        criterion = validate_choice("search", self.search, ("evidence", "validation"))
        if self.tune and criterion == "validation":
            raise InputError("tune=True would replace the variances that validation picked.")
        grid = GRID | {name: values for name in GRID if (values := getattr(self, name)) is not None}
        return {
            "search": criterion,
            "depths": validate_sorted_values(
                "depths", grid["depths"], validate_integer, maximum=MAX_DEPTH
            ),
            "weight_vars": validate_sorted_values(
                "weight_vars", grid["weight_vars"], validate_positive
            ),
            "bias_vars": validate_sorted_values(
                "bias_vars", grid["bias_vars"], validate_positive, allow_zero=True
            ),
        }

    @property
    def cell_count(self) -> int:
        """The number of networks in the search's grid: 0 without a search."""
        return math.prod(len(getattr(self, name) or ()) for name in GRID)

    def rows_for(self, stage: str) -> int:
        """The most rows on which to fit the ``"noise"``, to ``"tune"`` or to ``"search"``."""
        return self.fit_rows or FIT_ROWS[stage]
