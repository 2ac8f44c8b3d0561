"""The sections that every report ends with: what was read, and how to run it again."""

from collections.abc import Iterable, Mapping
from typing import Any

from bnn_vs_gp.data.dataset import DUPLICATE_NOTE_PREFIX
from bnn_vs_gp.data.outliers import ARRAY_NOTE_PREFIX, TABLE_NOTE_PREFIX
from bnn_vs_gp.formatting import format_count, format_duration, format_list, format_value
from bnn_vs_gp.models.priors import as_prior
from bnn_vs_gp.report.page import Section, Table
from bnn_vs_gp.results.result import Result

MAX_NAMES = 100


def select_score_notes(notes: Iterable[str]) -> list[str]:
    """Return the notes of a data set that bear on scores: copied test rows and target outliers."""
    prefixes = (DUPLICATE_NOTE_PREFIX, ARRAY_NOTE_PREFIX, TABLE_NOTE_PREFIX)
    return [note for note in notes if note.startswith(prefixes)]


def list_notes(result: Result) -> list[str]:
    """Return the notes that go beside the scores: the run's, and those of its data."""
    return [*result.notes, *select_score_notes(result.stored_data.notes)]


def describe_network(network: Mapping[str, Any]) -> str:
    """A network's dict in a few words, as in "3 × 50 relu network"."""
    width = network["width"]
    if isinstance(width, int):
        shape = f"{network['depth']} × {width:,}"
    else:
        shape = "–".join(map(str, width[:8])) + "–…" * (len(width) > 8)
    prior = network["prior"]["name"]
    readout = "" if prior == "gaussian" else f" with a {prior} readout"
    return f"{shape} {network['activation']} network{readout}"


def describe_data(result: Result) -> str:
    """The data's size in a few words, as in "353 training rows, 89 test rows, 10 inputs"."""
    data = result.stored_data
    row_count, input_count = data.x_train.shape
    counts = {"training row": row_count, "test row": len(data.x_test), "input": input_count}
    return ", ".join(format_count(count, noun) for noun, count in counts.items())


def build_data_section(result: Result) -> Section:
    """What was read: the rows, the inputs used, and anything encoded or left out."""
    data = result.stored_data
    unscored = ", without targets" if data.y_test is None else ""
    outputs = data.classes or data.target_names
    kind = "Classes" if data.classes else "Targets" if len(outputs) > 1 else "Target"
    entries = {
        "Data": data.name,
        "Training rows": f"{len(data.x_train):,}",
        "Test rows": f"{len(data.x_test):,}{unscored}",
        f"Inputs ({len(data.input_names):,})": format_list(data.input_names, MAX_NAMES),
        kind: format_list(outputs, MAX_NAMES),
    }
    score_notes = select_score_notes(data.notes)
    other_notes = [note for note in data.notes if note not in score_notes]
    return Section("What was read", [Table(entries, detail=True), *other_notes])


def build_settings_section(result: Result) -> Section:
    """The settings, under the names that set them, the timings and the library versions."""
    settings = result.settings
    groups = {name: value for name, value in settings.items() if isinstance(value, dict)}
    # Notes have their own section in the page.
    others = {
        name: value
        for name, value in settings.items()
        if name not in groups and value != [] and not name.endswith("notes")
    }
    entries = {name.capitalize(): _format_assignments(group) for name, group in groups.items()}
    entries |= {"Other settings" if groups else "Settings": _format_assignments(others)}
    entries["Sampler"] = _format_assignments(result.sampler_info)
    entries["Time"] = ", ".join(
        f"{name.replace('_', ' ')} {format_duration(seconds)}"
        for name, seconds in result.timings.items()
    )
    entries["Versions"] = format_value(result.versions)
    table = Table({name: text for name, text in entries.items() if text})
    return Section("Settings, time and versions", [table], detail=True)


def _format_assignments(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name}={as_prior(value) if name == 'prior' and value else _format_setting(value)}"
        for name, value in values.items()
    )


def _format_setting(value: object) -> str:
    if isinstance(value, dict):
        return f"({_format_assignments(value)})"
    if isinstance(value, list):
        return f"[{format_list(map(_format_setting, value))}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
