"""The numbers of a suite: a row for each job, and their means over splits."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bnn_vs_gp.lazy import pd, xr
from bnn_vs_gp.results.result import Result

VERDICTS = ("gp-like", "differs", "undecided")
OUTCOMES = (*VERDICTS, "failed", "waiting")
"""How a job can end. `SuiteResult.table` counts each in a column, with ``_`` for ``-``."""


class SuiteResult(Result):
    """The two tables of a suite."""

    @property
    def name(self) -> str:
        """The suite's name."""
        return self.settings["name"]

    @property
    def label_names(self) -> list[str]:
        """The columns that identify a row of `table`: the data, the network and the settings."""
        return self.settings["labels"]

    @property
    def counts(self) -> dict[str, int]:
        """How many jobs are ``finished``, ``failed``, ``waiting``, and ``reused`` from before."""
        return self.record("counts")

    def to_frame(self) -> pd.DataFrame:
        """One row for each job. Differences are network minus GP."""
        return self._read_frame("jobs")

    def table(self) -> pd.DataFrame:
        """One row for each data set, network and settings: verdicts counted, and numbers averaged.

        Means are over jobs whose chains converged. Each ``_se`` column is the standard error
        across splits, or, where there is one split, the jobs' own error.
        """
        return self._read_frame("table")

    def fields(self) -> dict[str, Any]:
        return {
            "table": self.table().to_dict("records"),
            "jobs": self.to_frame().to_dict("records"),
        }

    def _read_frame(self, group_name: str) -> pd.DataFrame:
        variables = self.tree.children[group_name].variables
        return pd.DataFrame({name: variable.values for name, variable in variables.items()})


def build_table_group(rows: Sequence[Mapping[str, Any]], dimension: str) -> xr.Dataset:
    """Return ``rows`` as a group with one variable for each column."""
    return xr.Dataset(
        {name: (dimension, _build_column([row[name] for row in rows])) for name in rows[0]}
    )


def _build_column(values: list[Any]) -> np.ndarray:
    """Return a column of one type, as netCDF requires: text if any value is text."""
    if any(isinstance(value, str) for value in values):
        return np.array(["" if value is None else str(value) for value in values], dtype=object)
    return np.array([math.nan if value is None else value for value in values])
