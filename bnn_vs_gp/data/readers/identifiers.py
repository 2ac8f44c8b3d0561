"""Identifier columns, recognised from their values with their names as hints."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnn_vs_gp.data.names import split_words
from bnn_vs_gp.data.readers.cells import match_pattern
from bnn_vs_gp.data.readers.patterns import MISSING
from bnn_vs_gp.data.readers.values import Column, ColumnReader
from bnn_vs_gp.data.shapes import IntVector, Vector

# With fewer rows than this, integers that all differ, or are consecutive, may be so by chance.
MIN_ROW_COUNT = 5
# With fewer distinct values than this, a column whose name is no hint holds levels or categories.
MIN_IDENTIFIER_COUNT = 10
MIN_CODE_COUNT = 20
# The sample in which other inputs are compared between the values of a possible identifier.
MAX_SAMPLED_LEVELS, SAMPLED_ROW_COUNT = 50, 200
# Rows at a fixed step would miss most identifiers of a table that cycles through them.
SAMPLE_JITTER = np.random.default_rng(0).integers(2**31, size=2 * SAMPLED_ROW_COUNT)

_NUMBER = "(no|nr|num|number|code|#)"
_PERSON_NOUNS = (
    "subject|subj|patient|participant|respondent|customer|client|student|employee|person|proband"
    "|kunde|paciente"
)
_RECORD_NOUNS = (
    "sample|specimen|case|record|obs|observation|run|trial|item|entry|line|order|serial|account"
)
# These label rows. Two rows with the same label, or the same first name, are unrelated.
ROW_LABEL_NAME = re.compile(
    rf"#|idx|index|(index )?level \d+|unnamed \d+( \d+)?|row ?(id|names?|index|idx|{_NUMBER})"
    r"|(first |last |sur)name"
)
# Identifiers, unless they hold fractions: "ID" is also an inner diameter.
IDENTIFIER_NAME = re.compile(
    r"(.* )?(id|uid|uuid|guid|identifier|identifiant|mrn|ssn|usubjid|matricule)|id .*|userid"
    rf"|(full |user ?|file ?)?name|({_PERSON_NOUNS}|{_RECORD_NOUNS})(e?n)? ?({_NUMBER}|id)"
    r"|.*(nummer|kennung|编号|番号)"
)
# Identifiers if they hold more values than a flag or a few categories would.
PERSON_NAME = re.compile(_PERSON_NOUNS)
# Identifiers if they hold integers that all differ.
SERIAL_NAME = re.compile(rf"nr|num|number|code|{_RECORD_NOUNS}|row|key|n o|(s|sl|sr) ?no|seq")
# Ambiguous if they do: an invoice number, or a Reynolds number?
NUMBERED_NAME = re.compile(rf"(\S+ ){{1,2}}({_NUMBER}|key|idx)|no|pid|n[uú]mero.*")
# Real inputs, even if they count 1, 2, 3, ...
QUANTITY_NAME = re.compile(
    r"([a-hk-z]|input|feature) ?\d*|(.* )?(time|second|minute|hour|day|week|month|year|age|step"
    r"|epoch|dose|depth|width|length|height|size|distance|temperature|temp|position|period"
    r"|timestamp|date|price|cost|income|salary|revenue|amount|population|pressure|count|area"
    r"|volume|weight|mass|frequency|easting|northing)s?( .*)?"
)
# Beside these, "no" is nitric oxide.
POLLUTANT_NAMES = frozenset({"no2", "nox", "o3", "so2", "co", "pm10"})

FRACTION = r"^-?\d*[.,]\d*[1-9]\d*$"
INTEGER = r"^\d+([.,]0+)?$"
PREFIXED_NUMBER = r"^[A-Za-z]+[-_]?\d{2,}$"
# P017, AB-2041, or a hexadecimal digest or UUID.
CODE = r"^([A-Za-z]+[-_ ]?\d+|[0-9a-fA-F]{8}[-0-9a-fA-F]{8,})$"


def _match_most_cells(cells: pa.Array, pattern: str, fraction: float = 0.9) -> bool:
    sample = cells[:: 1 + len(cells) // 1000].cast(pa.string())
    sample = sample.filter(pc.not_equal(sample, ""))
    return len(sample) > 0 and bool(match_pattern(sample, pattern).mean() >= fraction)


def _is_row_label(reader: ColumnReader, index: int) -> bool:
    header = reader.table.names
    # pandas and R leave the header of their row labels blank.
    is_index = not header[index] and any(header) and not any(header[:index])
    return is_index or bool(ROW_LABEL_NAME.fullmatch(split_words(header[index])))


def is_identifier(reader: ColumnReader, index: int) -> bool:
    """Whether a column's name and cells together show that it only identifies rows or entities."""
    name, cells = split_words(reader.table.names[index]), reader.table.columns[index]
    if _is_row_label(reader, index) or IDENTIFIER_NAME.fullmatch(name):
        return not _match_most_cells(cells, FRACTION, 0.25)
    if PERSON_NAME.fullmatch(name) and not _match_most_cells(cells, FRACTION, 0.25):
        is_coded = _match_most_cells(cells, f"{INTEGER}|{CODE}")
        return len(cells.unique()) > (2 if is_coded else MIN_CODE_COUNT)
    if not reader.has_plain_numbers(index) and _match_most_cells(cells, PREFIXED_NUMBER):
        return len(cells.unique()) > max(len(cells) / 2, MIN_IDENTIFIER_COUNT)
    return False


def _get_integers(column: Column) -> Vector | None:
    """A column's values without the missing ones, as a copy, if all are integers."""
    if not column.is_integer:
        return None
    values = column.values[~np.isnan(column.values)]
    return values if len(values) else None


def is_serial_number(column: Column) -> bool:
    """Whether a column with a name such as "run" or "No." holds a distinct integer in each row."""
    if not column.is_integer:
        return False
    name = split_words(column.name)
    if name != "no" and not SERIAL_NAME.fullmatch(name):
        return False
    values = _get_integers(column)
    if values is None or len(np.unique_counts(values).values) < len(values):
        return False
    return name != "no" or bool(values.min() <= 1 and values.max() < 2 * len(values))


def describe_ambiguity(column: Column, inputs: Sequence[Column]) -> str | None:
    """Why ``column``, one of ``inputs``, could be an identifier as well as an input; or None."""
    if column.kind == "text" and len(column.labels) >= MIN_CODE_COUNT:
        is_coded = _match_most_cells(pa.array(column.labels), CODE)
        return f"may identify groups of rows ({len(column.labels):,} codes)" if is_coded else None
    values = _get_integers(column)
    if values is None or len(values) < MIN_ROW_COUNT:
        return None
    values.sort()
    levels = values[np.concatenate([[True], values[1:] != values[:-1]])]
    span = float(levels[-1]) - float(levels[0]) + 1
    is_long_number = (
        len(levels) >= MIN_IDENTIFIER_COUNT
        and levels[0] >= 10**5
        and len(str(int(levels[0]))) == len(str(int(levels[-1])))
        and np.mean(levels % 10 == 0) < 0.5
    )
    if len(levels) == len(values):
        # A measurement would have about this many equal pairs.
        expected_pair_count = len(values) ** 2 / (2 * span)
        is_serial = span == len(levels) or expected_pair_count > 20 or is_long_number
        return "may only number the rows" if is_serial or _has_number_name(column, inputs) else None
    is_enumeration = span == len(levels) >= MIN_IDENTIFIER_COUNT and len(values) >= 2 * len(levels)
    if is_long_number or (is_enumeration and _has_clustered_inputs(column, levels[0], inputs)):
        return f"may identify groups of rows ({len(levels):,} repeated integers)"
    return None


def has_quantity_name(column: Column) -> bool:
    """Whether a numeric column is named like a measurement, which resolves any ambiguity."""
    return column.kind == "number" and bool(QUANTITY_NAME.fullmatch(split_words(column.name)))


def _has_number_name(column: Column, inputs: Sequence[Column]) -> bool:
    name = split_words(column.name)
    if name == "no":
        return column.name != "NO" and POLLUTANT_NAMES.isdisjoint(
            split_words(c.name) for c in inputs
        )
    return bool(NUMBERED_NAME.fullmatch(name))


def _has_clustered_inputs(column: Column, first_level: float, inputs: Sequence[Column]) -> bool:
    """Whether most other inputs are nearly constant at each value, with no trend between values."""
    (rows,) = (column.values - first_level < MAX_SAMPLED_LEVELS).nonzero()
    if (step := len(rows) // SAMPLED_ROW_COUNT) > 1:
        starts = np.arange(0, len(rows) - step + 1, step)
        rows = rows[starts + SAMPLE_JITTER[: len(starts)] % step]
    others = [c.values.take(rows) for c in inputs[:9] if c is not column and c.kind == "number"]
    if not others:
        return False
    values, codes = np.array(others, float), (column.values[rows] - first_level).astype(int)
    if (is_missing := np.isnan(values)).any():
        values, codes = values[:, ~is_missing.any(0)], codes[~is_missing.any(0)]
    counts = np.bincount(codes)
    level_count = np.count_nonzero(counts)
    if not MIN_IDENTIFIER_COUNT <= level_count < len(codes):
        return False
    values -= values.sum(1, keepdims=True) / len(codes)
    means = np.array([np.bincount(codes, other) for other in values]) / np.maximum(counts, 1)
    total_squares = np.vecdot(values, values)
    within_variance = (total_squares - means**2 @ counts) / (len(codes) - level_count)
    is_clustered = within_variance < 0.1 * total_squares / len(codes)
    if not is_clustered.any():
        return False
    means = means[:, counts > 0]
    # Unrelated neighbours differ by twice the variance, in the mean square.
    is_trendless = (np.diff(means) ** 2).mean(1) > means.var(1)
    return bool(np.mean(is_clustered & is_trendless) >= 0.5)


def find_group_columns(reader: ColumnReader, indices: Sequence[int]) -> list[int]:
    """The identifiers among ``indices`` that repeat. A person's overrides a visit's or a site's."""
    repeating = []
    for index in indices:
        if is_identifier(reader, index) and not _is_row_label(reader, index):
            identifiers = read_identifiers(reader, index)
            if 1 < pc.count_distinct(identifiers).as_py() < pc.count(identifiers).as_py():
                repeating.append(index)
    return [i for i in repeating if PERSON_NAME.match(split_words(reader.names[i]))] or repeating


def read_identifiers(reader: ColumnReader, index: int) -> pa.Array:
    """A column's cells as lower-case text, with null where the identifier is missing."""
    cells = reader.table.columns[index].cast(pa.string())
    is_missing = pc.is_in(cells, pa.array(["", *(reader.markers or MISSING)]))
    return pc.if_else(is_missing, None, pc.utf8_lower(cells))


def compute_group_codes(identifiers: pa.Array) -> IntVector:
    """Each row's index among the sorted distinct ``identifiers``; -1 where it has none."""
    return (
        pc.index_in(identifiers, identifiers.unique().drop_null().sort()).fill_null(-1).to_numpy()
    )
