"""A run's data as it was saved, read without the copies and checks of a `Dataset`."""

from __future__ import annotations

import functools
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.data.dataset import DUPLICATE_NOTE_PREFIX, Dataset

if TYPE_CHECKING:
    import xarray as xr
    from jaxtyping import Bool, Float

    from bnn_vs_gp.data.labels import Label


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredData:
    """The fields of a `Dataset` that reports show.

    Classes are one-hot targets, and ``notes`` are those that the run recorded.
    """

    x_train: Float[np.ndarray, "row input"]
    y_train: Float[np.ndarray, "row output"]
    x_test: Float[np.ndarray, "point input"]
    y_test: Float[np.ndarray, "point output"] | None = None
    name: str
    input_names: list[str]
    target_names: list[str]
    classes: list[Label] | None
    notes: list[str]

    @classmethod
    def from_tree(cls, tree: xr.DataTree) -> StoredData:
        """Return the data that `build_tree` stored in ``tree``."""
        record = json.loads(tree.attrs["data"])
        names = ("name", "input_names", "target_names", "classes", "notes")
        variables = {**tree["constant_data"].data_vars, **tree["observed_data"].data_vars}
        arrays = {str(name): variable.values for name, variable in variables.items()}
        return cls(**{name: record[name] for name in names} | arrays)

    @functools.cached_property
    def is_scored(self) -> Bool[np.ndarray, " point"]:
        """Whether each test row counts in the run's scores."""
        # A run that left any out has this note. Runs in format 1 scored copies too.
        if not any(note.startswith(DUPLICATE_NOTE_PREFIX) for note in self.notes):
            return np.ones(len(self.x_test), bool)
        arrays = self.x_train, self.y_train, self.x_test, self.y_test
        return Dataset(*arrays, classes=self.classes).is_scored
