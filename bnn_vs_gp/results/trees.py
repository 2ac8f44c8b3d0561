"""Building the DataTree that holds a result, and reading values from it."""

from __future__ import annotations

import functools
import json
import math
import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from bnn_vs_gp import __version__
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.lazy import xr
from bnn_vs_gp.models.likelihoods import one_hot
from bnn_vs_gp.results.format import FORMAT

LIBRARIES = ("jax", "numpyro", "blackjax", "arviz-stats", "numpy", "scipy", "xarray")


@functools.cache
def get_versions() -> dict[str, str]:
    """Return the versions of Python, this package and the libraries that results depend on."""
    return {"python": platform.python_version(), "bnn-vs-gp": __version__} | {
        name: version(name) for name in LIBRARIES
    }


def to_json_value(value: Any) -> Any:
    """Return ``value`` in strict JSON's types: arrays become lists, and NaN and infinities null."""
    if type(value) is str:
        return value
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def build_tree(
    kind: str,
    groups: Mapping[str, xr.Dataset | xr.DataTree],
    settings: Mapping[str, Any],
    *,
    data: Dataset | None = None,
    **records: Any,
) -> xr.DataTree:
    """Assemble a result's tree, stamped with the format number and the library versions.

    Args:
        kind: What was run, such as ``"comparison"``.
        groups: A Dataset or DataTree for each group.
        settings: All that is needed to run it again.
        data: If given, is kept in ``constant_data``, ``observed_data`` and the record ``data``.
        **records: More records, such as ``timings`` and ``notes``. Each is a JSON attribute.
    """
    records["settings"] = settings
    records["versions"] = get_versions()
    if data is not None:
        inputs = {
            "x_train": (("row", "input"), data.x_train),
            "x_test": (("point", "input"), data.x_test),
        }
        y_train, y_test = one_hot.encode_regression_targets(data)
        targets = {"y_train": (("row", "output"), y_train)}
        if y_test is not None:
            targets["y_test"] = (("point", "output"), y_test)
        groups = {
            "constant_data": xr.Dataset(inputs),
            "observed_data": xr.Dataset(targets),
            **groups,
        }
        attribute_names = ("name", "input_names", "target_names", "classes", "images", "notes")
        records["data"] = {name: getattr(data, name) for name in attribute_names}
        records["data"]["encoder"] = data.encoder and data.encoder.to_dict()
    attrs = {name: json.dumps(to_json_value(record)) for name, record in records.items()}
    root = xr.Dataset(attrs={"format": FORMAT, "kind": kind, **attrs})
    return xr.DataTree.from_dict({"/": root, **groups})


def read_dataset(tree: xr.DataTree) -> Dataset:
    """Return the data that `build_tree` stored in ``tree``."""
    arrays = get_group_values(tree["constant_data"]) | get_group_values(tree["observed_data"])
    record = json.loads(tree.attrs["data"])
    if record["classes"] and not one_hot.is_class_coding(arrays["y_train"]):
        # Format 1 regressed on any coding that came with ``classes``. Predictions need that one.
        record["classes"] = None
    return Dataset(**arrays, **record)


def to_public_value(variable: xr.DataArray) -> Any:
    """Return a variable with no axis for a single output, and a scalar as a Python number."""
    if variable.sizes.get("output") == 1:
        variable = variable.squeeze("output")
    return variable.values if variable.ndim else variable.item()


def get_group_values(group: xr.Dataset | xr.DataTree | xr.DataArray) -> dict[str, Any]:
    """Return the public value of every variable of a group, by name."""
    return {str(name): to_public_value(variable) for name, variable in group.data_vars.items()}
