"""The numbers of ``fit_gp``."""

from __future__ import annotations

from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnn_vs_gp.lazy import xr
from bnn_vs_gp.metrics.scores import UncertaintyBins
from bnn_vs_gp.results.fitted import GP_NAME, FittedResult
from bnn_vs_gp.results.schema import read_group
from bnn_vs_gp.results.trees import get_group_values

if TYPE_CHECKING:
    import pandas as pd
    from jaxtyping import Float

    from bnn_vs_gp.data.labels import Label


class PhaseMap(NamedTuple):
    """The order-to-chaos map of the network's activation, as `phase_map` computes it."""

    weight_var: Float[np.ndarray, " weight_var"]
    bias_var: Float[np.ndarray, " bias_var"]
    slope: Float[np.ndarray, "bias_var weight_var"]
    critical_weight_var: Float[np.ndarray, " bias_var"]


class GPFitResult(FittedResult):
    """The exact posterior of a network's GP, in the target's own units.

    Arrays have no output axis when there is one output. The scores are None without test targets.

    Attributes:
        mean: The latent function's posterior mean, (points, outputs).
        sd: Its posterior standard deviation, without the noise, (points, outputs).
        covariance: Its posterior covariance, (points, points, outputs), if that was asked for.
        log_evidence: The log marginal likelihood of the training targets.
        jitter: The most that had to be added to a noise variance. Nearly always 0.
        log_predictive: The log predictive density of each test row, (points,).
        mean_log_predictive: Its mean.
        rmse: The root mean squared error on the test rows.
        coverage: The share of test targets inside their central 95% predictive interval.
        accuracy: The share of test rows classified correctly, if the targets are classes.
    """

    mean = property(attrgetter("gp.mean"))
    sd = property(attrgetter("gp.sd"))
    covariance = property(attrgetter("gp.covariance"))
    log_evidence = property(attrgetter("gp.log_evidence"))
    jitter = property(attrgetter("gp.jitter"))
    log_predictive = property(attrgetter("gp.log_predictive"))
    mean_log_predictive = property(attrgetter("gp.mean_log_predictive"))
    rmse = property(attrgetter("gp.rmse"))
    coverage = property(attrgetter("gp.coverage"))
    accuracy = property(attrgetter("gp.accuracy"))

    @property
    def labels(self) -> list[Label] | None:
        """The predicted class of each test row, if the targets are classes."""
        classes = self.record("data")["classes"]
        return classes and [classes[index] for index in self.gp.mean.argmax(1)]

    @property
    def uncertainty(self) -> UncertaintyBins | None:
        """The test errors against the predictive variance, if there are enough test rows."""
        if "uncertainty" not in self.tree:
            return None
        return read_group(UncertaintyBins, self.tree["uncertainty"])

    @property
    def search(self) -> pd.DataFrame | None:
        """The scores of every network in the search, best first, if there was one."""
        if "search" not in self.tree:
            return None
        table = self.tree["search"].to_dataset().to_dataframe()
        return table.reset_index().set_index("rank").sort_index()

    @property
    def phase(self) -> PhaseMap | None:
        """The order-to-chaos map around the network, if its activation has a derivative."""
        if "phase" not in self.tree:
            return None
        return PhaseMap(*(np.asarray(self.tree["phase"][name]) for name in PhaseMap._fields))

    def to_frame(self) -> pd.DataFrame:
        """A row for each test row and output: the mean, the sd and any observed target."""
        variables = {**self.tree[GP_NAME].data_vars, **self.tree["observed_data"].data_vars}
        names = [name for name in ("mean", "sd", "log_predictive", "y_test") if name in variables]
        coords = {"output": self.record("data")["target_names"]}
        table = xr.Dataset({name: variables[name] for name in names}, coords)
        return table.to_dataframe(dim_order=["point", "output"]).reset_index()

    def fields(self) -> dict[str, Any]:
        # Under the GP's name, as in a comparison's summary. The covariance is too large for one.
        values = get_group_values(self.tree[GP_NAME])
        values.pop("covariance", None)
        fields: dict[str, Any] = {
            GP_NAME: values | ({"labels": self.labels} if self.labels else {})
        }
        if (search := self.search) is not None:
            fields["search"] = search.to_dict("records")
        return fields
