"""A suite's grid as a list of jobs, each with a key that changes whenever its result could."""

from __future__ import annotations

import functools
import hashlib
import itertools
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bnn_vs_gp.backend.files import to_file_name
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.data.options import DataOptions
from bnn_vs_gp.formatting import make_printable
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.report.provenance import select_score_notes
from bnn_vs_gp.studies.presets import (
    PAPER_NETWORK,
    PAPER_OPTIONS,
    build_data_options,
    check_row_options,
    format_presets,
    is_problem,
)
from bnn_vs_gp.studies.problems import read_source
from bnn_vs_gp.suites.suite_file import KEYS, Grid, SuiteFile, add_error_context
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    import pandas as pd

type Source = str | Path | Dataset | pd.DataFrame
type Label = str | float | None


@dataclass(frozen=True, eq=False)
class Split:
    """How to get one split of one data set. Its rows are read again when a job needs them."""

    source: Source
    options: DataOptions
    name: str
    fingerprint: str

    def load_data(self) -> Dataset:
        """Return the rows, which must be those that the jobs' keys were made from."""
        data = _read_source(self.source, self.options)
        if data.fingerprint() != self.fingerprint:
            raise InputError(f"The data {self.name!r} changed while the suite ran. Run it again.")
        return replace(data, name=self.name)


@dataclass(frozen=True, eq=False)
class Job:
    """One comparison of a suite.

    Attributes:
        labels: Its position in the grid: a value for each column that names jobs.
    """

    net: Network
    split: Split
    options: Options
    labels: Mapping[str, Label]

    @functools.cached_property
    def key(self) -> str:
        """A hash of its settings and its data's content, but of no file name or label."""
        options = {name: value for name, value in vars(self.options).items() if name != "progress"}
        # Defaults that depend on the machine hash as in format 1, so that its suites continue.
        options["chains"] = options["chains"] or 4
        if options["device"] is None:
            del options["device"]
        text = json.dumps([self.net.to_dict(), options, self.split.fingerprint], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @property
    def name(self) -> str:
        """A readable file name that ends in the key."""
        shape = f"{self.net.depth}x{max(self.net.widths)}"
        return f"{to_file_name(self.split.name)[:30]}-{shape}-{self.key}"


class Plan(NamedTuple):
    """A suite's jobs, with those of one shape together, and notes on what was filled in."""

    name: str
    file: Path | None
    jobs: list[Job]
    notes: list[str]


def build_plan(suite: SuiteFile) -> Plan:
    """Check every value and read every data set, so that errors precede the first job."""
    # Settings first: they are validated at once, and reading data takes time.
    _build_networks(suite, {}), _build_options(suite, {})
    columns = {
        "data": _list_keys(suite.data, exclude=("source", "name", "noise_var")),
        "network": list(
            dict.fromkeys(["depth", "width", "activation", *_list_keys(suite.network)])
        ),
        "settings": [
            key for key in _list_keys(suite.settings + suite.data) if key in KEYS["settings"]
        ],
    }
    jobs: dict[tuple[Label, ...], Job] = {}
    notes: list[str] = []
    for entry, splits in _read_data_sets(suite, notes):
        network_presets, option_presets = {}, {}
        if is_problem(splits[0].source):
            network_presets, option_presets = PAPER_NETWORK, dict(PAPER_OPTIONS)
            settings = format_presets(network_presets | option_presets)
            notes.append(f"Built-in problems default to the paper's settings: {settings}.")
        if "noise_var" in entry:
            option_presets["noise_var"] = entry["noise_var"]
        networks = _build_networks(suite, network_presets)
        for net, options in itertools.product(networks, _build_options(suite, option_presets)):
            labels = _format_labels(splits[0].options, columns["data"])
            labels |= _format_labels(net, columns["network"])
            labels |= _format_labels(options, columns["settings"])
            for split, seed in itertools.product(splits, suite.seeds):
                replicate = {"split": split.options.split_seed, "seed": seed}
                job_labels = {"data": split.name, **labels, **replicate}
                _add_job(jobs, Job(net, split, replace(options, seed=seed), job_labels))
    return Plan(suite.name, suite.file, list(jobs.values()), list(dict.fromkeys(notes)))


def _add_job(jobs: dict[tuple[Label, ...], Job], job: Job) -> None:
    """Add ``job`` unless an overlapping grid has. Two different jobs need different labels."""
    if jobs.setdefault(tuple(job.labels.values()), job).key != job.key:
        raise InputError(
            f"Two [[data]] entries are both called {job.split.name!r}. Give each a name."
        )


def _build_networks(suite: SuiteFile, presets: Mapping[str, Any]) -> list[Network]:
    networks = []
    for grid in suite.network:
        with add_error_context(grid.location):
            networks += [Network(**{**presets, **values}) for values in grid]
            if not all(isinstance(net.activation, str) for net in networks):
                raise InputError(
                    "activation must be a name. A function can change without changing a job's "
                    "key, so a rerun would keep stale results."
                )
    return networks


def _build_options(suite: SuiteFile, presets: Mapping[str, Any]) -> list[Options]:
    options = []
    for grid in suite.settings:
        with add_error_context(grid.location):
            options += [Options(**{**presets, **values}, progress=False) for values in grid]
    return options


def _read_data_sets(
    suite: SuiteFile, notes: list[str]
) -> Iterator[tuple[dict[str, Any], list[Split]]]:
    """Yield each data set's entry, with those of its splits that differ from each other."""
    for grid in suite.data:
        with add_error_context(grid.location):
            if "noise_var" in grid.axes:
                if "noise_var" in _list_keys(suite.settings):
                    raise InputError("noise_var is given both here and in settings. Keep one.")
                for noise_var in grid.axes["noise_var"]:
                    Options(noise_var=noise_var)
            entries = [(entry, _read_splits(suite, entry, notes)) for entry in grid]
        for entry, splits in entries:
            if len(splits) < len(suite.splits):
                notes.append(
                    f"{splits[0].name} has only {len(splits)} of the {len(suite.splits)} splits, "
                    "since the others hold the same rows."
                )
            yield entry, splits


def _read_splits(suite: SuiteFile, entry: dict[str, Any], notes: list[str]) -> list[Split]:
    values = {key: value for key, value in entry.items() if key in vars(DataOptions())}
    source = _resolve_source(entry["source"], suite.directory)
    if values.get("test") is not None:
        values["test"] = _resolve_source(values["test"], suite.directory)
    if isinstance(source, Dataset):
        check_row_options(values, "this source is a Dataset")
    elif not (isinstance(source, str | Path) or hasattr(source, "columns")):
        raise InputError(f"source must name a file or a built-in problem, not {source!r}.")
    base_options = build_data_options(source, values)

    splits: dict[str, Split] = {}
    for seed in suite.splits:
        options = replace(base_options, split_seed=seed)
        data = _read_source(source, options)
        name = make_printable(entry.get("name", data.name))
        split = Split(source, options, name, data.fingerprint())
        notes += [f"{name}: {note}" for note in select_score_notes(data.notes)]
        splits.setdefault(split.fingerprint, split)
    return list(splits.values())


def _resolve_source(source: Any, directory: Path) -> Any:
    """Return a path as relative to the suite file. A bare name is a path only if that exists."""
    if not isinstance(source, str | os.PathLike):
        return source
    path = directory / Path(source).expanduser()
    is_name = isinstance(source, str) and source.strip().replace("-", "_").isidentifier()
    # A directory that is named after a problem holds an earlier run of it, and no data.
    is_data = path.is_file() if is_problem(source) else path.exists()
    return source if is_name and not is_data else path


def _read_source(source: Source, options: DataOptions) -> Dataset:
    if isinstance(source, str | Path | Dataset):
        return read_source(source, options)
    return Dataset.from_frame(source, **vars(options))


def _list_keys(grids: list[Grid], exclude: tuple[str, ...] = ()) -> list[str]:
    return list(dict.fromkeys(key for grid in grids for key in grid.axes if key not in exclude))


def _format_labels(settings: DataOptions | Network | Options, keys: list[str]) -> dict[str, Label]:
    """Return settings as table cells: numbers as they are, and all else as one line of text."""
    labels = {}
    for key in keys:
        value = getattr(settings, key)
        if key == "test" and value:
            value = Path(value).name
        if isinstance(value, tuple):
            value = ", ".join(map(str, value))
        labels[key] = value if isinstance(value, int | float | None) else make_printable(value)
    return labels
