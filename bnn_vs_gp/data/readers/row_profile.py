"""Classifying a row as data, a header or a comment, by comparison with a sample of rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from bnn_vs_gp.data.readers.patterns import COMMENT, CURRENCY, DATE, MISSING_NUMBER

# A loose pattern: it distinguishes a row of values from a row of words, and parses nothing.
VALUE = re.compile(rf"(?:[-+−(.,]|{CURRENCY} ?)*\d[-+\d.,'’\seE]*(?:[%)]|{CURRENCY})?$|{DATE}")
NUMERIC_PREFIX = re.compile(r"[-+−.,]*\d")

Row = Sequence[str]


def get_mode(sizes: Iterable[int]) -> int:
    """Return the most common size; the largest if there is a tie."""
    return max((count, size) for size, count in Counter(sizes).items())[1]


def get_trimmed_length(row: Row) -> int:
    """Return the length of a row without its trailing blanks."""
    return next((length for length in range(len(row), 0, -1) if row[length - 1]), 0)


def count_nonblank(row: Row) -> int:
    """Count the cells that are not blank."""
    return sum(map(bool, row))


def _is_numeric(cell: str) -> bool:
    return bool(NUMERIC_PREFIX.match(cell) or VALUE.match(cell))


class RowProfile:
    """The typical data row of a sample.

    Attributes:
        length: Its number of cells.
        trimmed_length: Its length without trailing blanks.
        nonblank_count: Its number of cells that are not blank.
        rows: The sample's data rows of that length.
        value_columns: Maps the index of each column of numbers or dates to whether its cells are
            bare values, or have a unit as in "12 kg".
        missing: The missing-value markers, in lower case.
    """

    def __init__(self, rows: Sequence[Row], missing: Collection[str]) -> None:
        self.missing = {"", *MISSING_NUMBER, *(marker.lower() for marker in missing)}
        rows = [row for row in rows if not re.match(COMMENT, " ".join(row[:2]))] or rows
        rows = [row for row in rows if any(map(_is_numeric, row))] or rows
        self.length = get_mode(map(len, rows))
        self.rows = [row for row in rows if len(row) == self.length]
        self.nonblank_count = get_mode(map(count_nonblank, self.rows))
        self.trimmed_length = get_mode(map(get_trimmed_length, self.rows))
        self.value_columns: dict[int, bool] = {}
        for index, column in enumerate(zip(*self.rows, strict=True)):
            cells = [cell for cell in column if cell.lower() not in self.missing]
            if cells and 2 * len([*filter(VALUE.match, cells)]) >= len(cells):
                self.value_columns[index] = True
            elif cells and 2 * sum(map(_is_numeric, cells)) >= len(cells):
                self.value_columns[index] = False

    def partition_cells(self, row: Row) -> tuple[list[str], list[str]]:
        """Return the values and the words that a row has in the value columns."""
        values: list[str] = []
        words: list[str] = []
        for index, is_bare in self.value_columns.items():
            if index < len(row) and (cell := row[index]).lower() not in self.missing:
                is_value = VALUE.match(cell) if is_bare else _is_numeric(cell)
                (values if is_value else words).append(cell)
        return values, words

    def is_data(self, row: Row) -> bool:
        """Return whether most of a row's values are present, with no word among them."""
        values, words = self.partition_cells(row)
        return (
            not words
            and 2 * len(values) > len(self.value_columns)
            and 2 * count_nonblank(row) > self.nonblank_count
        )

    def is_comment(self, row: Row) -> bool:
        """Return whether a row that starts with a comment character is a comment.

        It may instead be data that starts with a label such as "#3", or with "#N/A".
        """
        if row[0].lower() in self.missing:
            return False
        if 0 in self.value_columns:
            return True
        values, words = self.partition_cells(row)
        if re.match(COMMENT, row[0]):
            return len(row) != self.length or count_nonblank(row) == 1 or bool(words)
        return not values and (len(row) != self.length or bool(words))

    def is_header(self, row: Row) -> bool:
        """Return whether a row could name the columns, possibly by year, wavelength or index."""
        values, words = self.partition_cells(row)
        # pandas and R leave the first cell blank, above their row labels.
        if 2 * (count_nonblank(row) + (not row[0])) <= self.nonblank_count:
            return False
        if len(words) > len(values):
            return True
        if len(values) < 2 or not all(re.fullmatch(r"\d{1,9}", value) for value in values):
            return False
        steps = set(np.diff([int(value) for value in values]))
        if words:
            return min(steps) > 0
        # Evenly spaced integers are names only above columns that hold no other integer.
        other_rows = [other for other in self.rows if other != row]
        fractional_column_count = sum(
            not any(other[index].lstrip("-").isdigit() for other in other_rows)
            for index in self.value_columns
        )
        is_range = (values[:2] == ["0", "1"] or len(values) > 2) and len(steps) == 1
        return is_range and min(steps) > 0 and fractional_column_count > 1 and len(other_rows) > 2
