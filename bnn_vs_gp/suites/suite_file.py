"""Reading a suite file: its keys checked, its lists made into axes, and its size bounded."""

import itertools
import math
import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from bnn_vs_gp.backend.files import PathLike
from bnn_vs_gp.data.options import NAME_LISTS, DataOptions
from bnn_vs_gp.data.readers.files import decode_text, read_bytes
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.limits import MAX_SUITE_JOBS
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.validation import InputError, suggest_name, validate_integer, validate_seed

TOP_LEVEL = "the top of the file"
KEYS = {
    TOP_LEVEL: ["name", "splits", "seeds", "data", "network", "settings"],
    "data": ["source", "name", "noise_var"]
    + [field.name for field in fields(DataOptions) if field.name != "split_seed"],
    "network": [field.name for field in fields(Network)],
    "settings": [f.name for f in fields(Options) if f.name not in ("seed", "progress")],
}
KEY_CORRECTIONS = {"seed": "seeds", "split_seed": "splits", "file": "source", "path": "source"}


@dataclass(frozen=True)
class Grid:
    """One table of the file, such as a ``[[network]]``.

    Attributes:
        location: What a message calls it, such as ``network[2]``.
        axes: The values that each of its keys takes.
    """

    location: str
    axes: dict[str, list[Any]]

    @property
    def size(self) -> int:
        """The number of combinations."""
        return math.prod(map(len, self.axes.values()))

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for values in itertools.product(*self.axes.values()):
            yield dict(zip(self.axes, values, strict=True))


@dataclass(frozen=True)
class SuiteFile:
    """What a suite asks for: every combination of data, network, settings, split and seed.

    Attributes:
        file: The file's resolved path, or None for a dict.
        directory: Where its relative paths start from.
    """

    name: str
    file: Path | None
    directory: Path
    data: list[Grid]
    network: list[Grid]
    settings: list[Grid]
    splits: Sequence[int]
    seeds: Sequence[int]


@contextmanager
def add_error_context(location: str) -> Iterator[None]:
    """Prefix any `InputError` from the block with its ``location`` in the file."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {location}: {error}") from None


def read_suite(suite: PathLike | Mapping[str, Any]) -> SuiteFile:
    """Read a TOML file, or a dict of the same form."""
    if isinstance(suite, Mapping):
        return _parse_suite(suite, None)
    if not isinstance(suite, str | os.PathLike):
        raise InputError(f"A suite is a file's path or a dict, not a {type(suite).__name__}.")

    path = Path(suite).expanduser()
    try:
        document = tomllib.loads(decode_text(read_bytes(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes in straight quotes, and a path with "
            "backslashes in single ones."
        ) from None
    return _parse_suite(document, path)


def _parse_suite(document: Mapping[str, Any], path: Path | None) -> SuiteFile:
    values = _validate_keys(document, TOP_LEVEL, TOP_LEVEL)
    if "data" not in values:
        raise InputError('The suite has no data. Add [[data]], and under it source = "table.csv".')
    data, network, settings = (
        _parse_grids(k, values.get(k, {})) for k in ("data", "network", "settings")
    )
    splits, seeds = (_parse_seeds(key, values.get(key, 1)) for key in ("splits", "seeds"))

    sizes = {
        "data sets": sum(grid.size for grid in data),
        "networks": sum(grid.size for grid in network),
        "settings": sum(grid.size for grid in settings),
        "splits": len(splits),
        "seeds": len(seeds),
    }
    if (job_count := math.prod(sizes.values())) > MAX_SUITE_JOBS:
        factors = " × ".join(f"{size:,} {axis}" for axis, size in sizes.items() if size > 1)
        raise InputError(
            f"The suite has {job_count:,} jobs ({factors}), and the limit is {MAX_SUITE_JOBS:,}. "
            "Split it into several files."
        )
    name = _validate_text("name", values.get("name", path.stem if path else "suite"))
    file, directory = (path.resolve(), path.absolute().parent) if path else (None, Path.cwd())
    return SuiteFile(name, file, directory, data, network, settings, splits, seeds)


def _validate_keys(table: Mapping[str, Any], kind: str, location: str) -> dict[str, Any]:
    """Return the table with its keys spelled as in Python: ``Noise-Var`` is ``noise_var``."""
    validated = {}
    for raw_key, value in table.items():
        key = re.sub(r"[\s-]+", "_", str(raw_key).strip().lower())
        if key not in KEYS[kind]:
            hint = _suggest_key(key, KEYS[kind])
            raise InputError(f"In {location}: {raw_key!r} is not a key. {hint}")
        if key in validated:
            raise InputError(f"In {location}: {key} is given twice.")
        validated[key] = value
    return validated


def _suggest_key(key: str, valid_keys: Collection[str]) -> str:
    corrected_key = KEY_CORRECTIONS.get(key, key)
    if corrected_key in valid_keys:
        return f"Did you mean {corrected_key}?"
    for kind, keys in KEYS.items():
        if corrected_key in keys:
            location = (
                f"at {TOP_LEVEL}, above every table" if kind == TOP_LEVEL else f"under [[{kind}]]"
            )
            return f"Put {corrected_key} {location}."
    return suggest_name(key, valid_keys)


def _parse_grids(kind: str, tables: Any) -> list[Grid]:
    tables = tables if isinstance(tables, list | tuple) else [tables]
    if not tables:
        raise InputError(f"{kind} is an empty list, so the suite would have no jobs.")
    grids = []
    for number, table in enumerate(tables, start=1):
        location = f"{kind}[{number}]" if len(tables) > 1 else kind
        if kind == "network" and isinstance(table, Network):
            table = {key: [getattr(table, key)] for key in KEYS[kind]}
        elif kind == "data" and not isinstance(table, Mapping):
            table = {"source": table}
        elif not isinstance(table, Mapping):
            raise InputError(f"{location} must be a table, written [[{kind}]], not {table!r}.")
        table = _validate_keys(table, kind, location)
        with add_error_context(location):
            if kind == "data" and "source" not in table:
                raise InputError("source is missing. It names a file or a built-in problem.")
            grids.append(
                Grid(location, {key: _parse_axis(key, value) for key, value in table.items()})
            )
    return grids


def _parse_axis(key: str, value: Any) -> list[Any]:
    if key != "source" and hasattr(value, "tolist"):
        value = value.tolist()
    if not isinstance(value, list | tuple | range):
        return [value]
    if not value:
        raise InputError(f"{key} is an empty list, so the suite would have no jobs.")
    if key in NAME_LISTS and not any(isinstance(item, list | tuple) for item in value):
        return [value]
    validate_integer(f"The number of values of {key}", len(value), maximum=MAX_SUITE_JOBS)
    # Elsewhere, width=[200, 5, 200] is one network. A repeated value indicates that mistake.
    numbers = [item for item in value if isinstance(item, int | float)]
    if key in ("width", "noise_var") and len(set(numbers)) < len(numbers):
        raise InputError(
            f"{key} repeats a value, but a list gives a job for each value. For one value with "
            f"these parts, write {key} = [{list(value)}]."
        )
    return list(value)


def _parse_seeds(key: str, value: Any) -> Sequence[int]:
    """Return the seeds that a list or a count specifies."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(value, list | tuple | range):
        return range(validate_integer(key, value, maximum=MAX_SUITE_JOBS))
    seeds = [validate_seed(f"Each of {key}", seed) for seed in _parse_axis(key, value)]
    return list(dict.fromkeys(seeds))


def _validate_text(key: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{key} must be some text in quotes, not {value!r}.")
    return value.strip()
