"""What every kind of result shares: one DataTree, and typed views of it."""

from __future__ import annotations

import functools
import json
from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from bnn_vs_gp.results.stored_data import StoredData
from bnn_vs_gp.results.trees import read_dataset, to_json_value

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from bnn_vs_gp.data.dataset import Dataset


class Result(ABC):
    """The numbers of a run, with no way to draw or to continue it.

    Attributes:
        tree: The numbers, in ArviZ's layout, with the settings and library versions as attributes.
    """

    def __init__(self, tree: xr.DataTree) -> None:
        self.tree = tree

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result as a table."""

    @abstractmethod
    def fields(self) -> dict[str, Any]:
        """The figures that go in ``summary.json``, under the names of the attributes."""

    def record(self, name: Hashable) -> Any:
        """One of the tree's JSON attributes, such as ``"settings"`` or ``"versions"``."""
        return json.loads(self.tree.attrs[name])

    @property
    def kind(self) -> str:
        """What was run, for instance ``"comparison"`` or ``"gp"``."""
        return self.tree.attrs["kind"]

    @property
    def settings(self) -> dict[str, Any]:
        """The network and the options, with the seed."""
        return self.record("settings")

    @property
    def timings(self) -> dict[str, float]:
        """The seconds that each stage took, compilation included."""
        return json.loads(self.tree.attrs.get("timings", "{}"))

    @property
    def notes(self) -> list[str]:
        """Anything that a reader of the numbers must know."""
        return json.loads(self.tree.attrs.get("notes", "[]"))

    @property
    def sampler_info(self) -> dict[str, str | int | float]:
        """The sampler's tuning, cost and device. Empty if nothing was sampled."""
        return json.loads(self.tree.attrs.get("sampler", "{}"))

    @property
    def device(self) -> str | None:
        """Where the GP was fitted, such as ``"cpu, 8 cores"``, if the run records it."""
        return json.loads(self.tree.attrs.get("device", "null"))

    @property
    def versions(self) -> dict[str, str]:
        """The versions of Python and of the libraries that computed it."""
        return self.record("versions")

    @functools.cached_property
    def data(self) -> Dataset:
        """The data that the result was computed on."""
        return read_dataset(self.tree)

    @functools.cached_property
    def stored_data(self) -> StoredData:
        """The same rows and their names as they were saved, which is quicker to read."""
        return StoredData.from_tree(self.tree)

    def to_dict(self) -> dict[str, Any]:
        """What ``summary.json`` holds, in strict JSON's types."""
        header = {name: self.tree.attrs[name] for name in ("format", "kind")}
        records = {name: self.record(name) for name in self.tree.attrs if name not in header}
        return to_json_value(header | self.fields() | records)

    def to_json(self) -> str:
        """The text of ``summary.json``."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)
