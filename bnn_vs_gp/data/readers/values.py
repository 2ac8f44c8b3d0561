"""Parsing a table's columns as numbers, dates or categories. An ambiguous cell is refused."""

import contextlib
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnn_vs_gp.data.arrays import LARGEST
from bnn_vs_gp.data.names import make_unique_names
from bnn_vs_gp.data.options import DataOptions, format_list, format_option
from bnn_vs_gp.data.readers.cells import Table, convert_mask, match_pattern
from bnn_vs_gp.data.readers.dates import (
    format_integers,
    has_compact_dates,
    infer_date_order,
    parse_dates,
)
from bnn_vs_gp.data.readers.numbers import (
    CellError,
    NumberFormat,
    find_decimal_marks,
    find_sentinel,
    normalize_numbers,
    parse_numbers,
)
from bnn_vs_gp.data.readers.patterns import DATE, DAY_AND_MONTH, MISSING, MISSING_NUMBER, QUANTITY
from bnn_vs_gp.data.readers.plain_numbers import (
    Numbers,
    cast_columns,
    cast_plain_numbers,
    summarize_columns,
)
from bnn_vs_gp.data.shapes import IntVector, Vector
from bnn_vs_gp.validation import InputError

# A column's kind is inferred from about this many of its cells.
SAMPLE_CELLS = 5000


@dataclass(frozen=True)
class Column:
    """A parsed column.

    Attributes:
        name: Its name.
        kind: "number", "date", "text", or "category" for text that is taken exactly as written.
        values: (rows,) numbers, days since 1970, or indices into ``labels``; NaN where missing.
        labels: The categories, if the column is text.
        is_integer: Whether it is a column of numbers that are all integers, or missing.
    """

    name: str
    kind: str
    values: Vector
    labels: tuple[str, ...] = ()
    is_integer: bool = False


def normalize_label(label: str, kind: str) -> str:
    """Return the key that merges spellings of a category. Short labels keep case: Aa is not AA."""
    label = " ".join(unicodedata.normalize("NFKC", label).split())
    is_word = len(label) > 2 or label.lower() == "no"
    has_usual_case = label in (label.lower(), label.upper(), label.title(), label.capitalize())
    is_case_insensitive = kind == "text" and is_word and has_usual_case
    return label.casefold().removesuffix(".") if is_case_insensitive else label


class ColumnReader:
    """Parses the columns of one table, which share a decimal mark and a date order.

    A test file's reader takes the training file's as ``training_reader``, which resolves what the
    test rows leave ambiguous.
    """

    def __init__(
        self, table: Table, options: DataOptions, training_reader: "ColumnReader | None" = None
    ) -> None:
        self.table, self.options, self.notes = table, options, list(table.notes)
        self.names = make_unique_names(table.names)
        if not any(table.names):
            self.notes.append(f"{table.source} has no header: columns are column1, column2, …")
        elif duplicates := [name for name, n in Counter(table.names).items() if name and n > 1]:
            self.notes.append(f"Numbered the columns that share a name: {format_list(duplicates)}.")
        # "NA,-99" is two markers, but "-99,9" is one number.
        self.markers = [
            marker.strip()
            for text in options.missing or ()
            for marker in ([text] if re.fullmatch(r"-?\d+,\d\d?", text) else text.split(","))
        ]
        self.date_order: str | None = training_reader.date_order if training_reader else None
        marks = find_decimal_marks(table)
        if not marks and training_reader and training_reader.table.separator == table.separator:
            marks = training_reader.number_format.observed_marks
        self.number_format: NumberFormat = NumberFormat(options.decimal, table.separator, marks)
        self._missing_values = _parse_numeric_markers(self.markers)
        self._plain_numbers = cast_columns(
            table.columns, self.number_format.known_mark, self._missing_values
        )

    def has_plain_numbers(self, index: int) -> bool:
        """Return whether every cell of a column is a number without grouping or a unit."""
        return self._plain_numbers[index] is not None

    def reject_cell(self, index: int, row: int, reason: str) -> NoReturn:
        """Raise an `InputError` that locates and quotes the cell in column ``index``."""
        cell = self.table.columns[index][row].as_py()
        quoted_cell = "a blank" if cell in ("", None) else format_list([cell])
        location = f"{self.table.format_location(row)}, column {format_list([self.names[index]])}"
        raise InputError(f"{location}: {quoted_cell} {reason}") from None

    def read_column(self, index: int, kind: str | None = None) -> Column:
        """Parse a column as ``kind``, by default as the kind of most of its cells."""
        name, cells = self.names[index], self.table.columns[index]
        if kind in ("text", "category"):
            return self._encode_categories(name, cells.cast(pa.string()).fill_null(""), kind)
        if (numbers := self._plain_numbers[index]) is None:
            rows = self._find_present_rows(cells)
            text = cells.take(rows) if len(rows) < len(cells) else cells
            mark = self.number_format.known_mark
            if text is not cells and (present := cast_plain_numbers(text, mark)) is not None:
                values = np.full(len(cells), np.nan)
                values[rows] = present
                numbers = self._summarize_numbers(values)
        if numbers is not None:
            if kind == "number" or not (kind == "date" or has_compact_dates(numbers, name)):
                return self._build_number_column(index, numbers)
            kind, rows = "date", np.flatnonzero(~np.isnan(numbers.values))
            text = format_integers(numbers.values[rows])
        elif (kind := kind or _infer_kind(text)) == "text":
            return self._encode_categories(name, cells, kind)

        values, text = np.full(len(cells), np.nan), _normalize_text(text)
        try:
            if kind == "date":
                values[rows] = self._parse_dates(text)
                return Column(name, kind, values)
            values[rows], notes = parse_numbers(text, name, self.number_format)
        except CellError as error:
            self.reject_cell(index, rows[error.index], error.reason)
        self.notes += notes
        return self._build_number_column(index, self._summarize_numbers(values))

    def _find_present_rows(self, cells: pa.Array) -> IntVector:
        markers = [marker.lower() for marker in self.markers] or MISSING_NUMBER
        is_missing = pc.is_in(pc.utf8_lower(cells), pa.array(["", *markers]))
        return np.flatnonzero(~convert_mask(is_missing))

    def _summarize_numbers(self, values: Vector) -> Numbers:
        return summarize_columns(values[None], self._missing_values)[0]

    def _build_number_column(self, index: int, numbers: Numbers) -> Column:
        values, max_magnitude, is_integer = numbers
        if max_magnitude >= LARGEST:
            self.reject_cell(index, int(np.nanargmax(np.abs(values))), "is too large. Rescale it.")
        if not self.markers and (row := find_sentinel(values, max_magnitude)) is not None:
            self.reject_cell(
                index,
                row,
                f"looks like a code for a missing value. If it is, list it in "
                f"{format_option('missing')}; if it is a real number, set that option to 'NA'.",
            )
        return Column(self.names[index], "number", values, is_integer=is_integer)

    def _encode_categories(self, name: str, cells: pa.Array, kind: str) -> Column:
        encoded = cells.dictionary_encode()
        spellings = encoded.dictionary.to_pylist()
        missing = {"", *(self.markers or MISSING)}
        keys = ["" if text in missing else normalize_label(text, kind) for text in spellings]
        # A category's label is its first spelling.
        labels = {key: text for key, text in zip(keys[::-1], spellings[::-1], strict=True) if key}
        indices = {key: index for index, key in enumerate(sorted(labels))}
        codes = np.array([indices.get(key, np.nan) for key in keys], float)
        values = codes[encoded.indices.to_numpy()]
        return Column(name, kind, values, tuple(labels[key] for key in indices))

    def _parse_dates(self, text: pa.Array) -> Vector:
        if (needs_order := match_pattern(text, DAY_AND_MONTH)).any():
            self.date_order = self.options.date_order or infer_date_order(text) or self.date_order
            if self.date_order is None:
                raise CellError(
                    int(needs_order.argmax()),
                    f"could have the day or the month first. Set {format_option('date_order')} to "
                    "dmy or mdy.",
                )
        days = parse_dates(text, self.date_order)
        if (is_invalid := np.isnan(days)).any():
            raise CellError(
                int(is_invalid.argmax()),
                f"is not a date like the others. Correct it, check {format_option('date_order')}, "
                f"or list the column in {format_option('categorical')} or "
                f"{format_option('exclude')}.",
            )
        return days


def _parse_numeric_markers(markers: list[str]) -> list[float]:
    values = []
    for marker in markers:
        with contextlib.suppress(ValueError):
            values.append(float(marker.replace(",", ".")))
    return values


def _normalize_text(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–]", "-")


def _infer_kind(text: pa.Array) -> str:
    """Return the kind of half of the cells, or of half of the distinct cells."""
    sample = _normalize_text(text[:: max(1, len(text) // SAMPLE_CELLS)])

    def is_majority_match(cells: pa.Array, pattern: str) -> bool:
        return any(match_pattern(part, pattern).mean() >= 0.5 for part in (cells, cells.unique()))

    if is_majority_match(sample, DATE):
        return "date"
    has_ordinals = match_pattern(sample, r"^\d+(st|nd|rd|th)$").any()
    is_numeric = is_majority_match(normalize_numbers(sample), QUANTITY)
    return "number" if is_numeric and not has_ordinals else "text"
