"""Typed values as the groups of a tree, and back. A field's name gives its dimensions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bnn_vs_gp.lazy import xr
from bnn_vs_gp.results.format import DIMENSIONS
from bnn_vs_gp.results.trees import get_group_values


def build_group(fields: Mapping[str, Any]) -> xr.Dataset:
    """Return ``fields`` as a group. Strings become attributes, and None is left out."""
    variables, attrs = {}, {}
    for name, value in fields.items():
        if isinstance(value, str):
            attrs[name] = value
        elif value is not None:
            dims = DIMENSIONS.get(name, ())
            # Users get no axis for a single output, but the tree always has it.
            has_all_axes = np.ndim(value) == len(dims)
            variables[name] = dims, value if has_all_axes else np.expand_dims(value, -1)
    return xr.Dataset(variables, attrs=attrs)


def read_group[T](value_type: Callable[..., T], group: xr.DataTree | xr.DataArray) -> T:
    """Return the dataclass or named tuple whose fields ``group`` holds."""
    values = {**group.attrs, **get_group_values(group)}
    names = inspect.signature(value_type).parameters
    return value_type(**{name: values[name] for name in names if name in values})
