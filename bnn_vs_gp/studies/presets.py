"""The settings that come with the name of a built-in problem. Nothing here loads data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bnn_vs_gp.data.options import DataOptions
from bnn_vs_gp.validation import InputError

PROBLEMS = ("line", "xor", "teacher", "smooth-xor")
PAPER_NETWORK: dict[str, Any] = {"input_weight_var": 0.8}
PAPER_OPTIONS: dict[str, Any] = {"noise_var": 0.1, "standardize": False}
# The fields of `DataOptions` that also apply to data that is in no file.
_ROW_OPTIONS = {"train_rows", "test_rows", "split_seed", "balance_classes"}


def normalize_problem_name(name: object) -> object:
    """Return a string as `PROBLEMS` spells it, and any other value unchanged."""
    return name.strip().lower().replace("_", "-") if isinstance(name, str) else name


def is_problem(source: object) -> bool:
    """Return whether ``source`` names a problem. A file of the same name takes precedence."""
    if not isinstance(source, str):
        return False
    return normalize_problem_name(source) in PROBLEMS and not Path(source).is_file()


def build_data_options(source: object, values: Mapping[str, Any]) -> DataOptions:
    """Return the options for reading ``source``, and refuse those that a problem would ignore."""
    if is_problem(source):
        check_row_options(values, f"{source} is a built-in problem")
    return DataOptions(**values)


def check_row_options(values: Mapping[str, Any], reason: str) -> None:
    """Refuse the options that apply only to files, with ``reason`` in the message."""
    if unused_names := sorted(values.keys() - _ROW_OPTIONS):
        raise InputError(f"{unused_names[0]} is for files, and {reason}.")


def format_presets(presets: Mapping[str, Any]) -> str:
    """Return ``presets`` as a list of ``name=value``."""
    return ", ".join(f"{name}={value}" for name, value in presets.items())
