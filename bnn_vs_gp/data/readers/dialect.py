"""Detecting the separator of delimited text."""

import csv
import itertools
import math
import re
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from bnn_vs_gp.data.names import normalize_name
from bnn_vs_gp.data.readers.layout import SAMPLE_ROWS
from bnn_vs_gp.data.readers.patterns import COMMENT, DATE, NUMBER
from bnn_vs_gp.data.readers.row_profile import VALUE, get_mode

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = "\t;|, "
SAMPLE_CHARACTERS = 200_000
DIGIT = re.compile(r"\d")
# One value, even if it contains spaces: 1 200 or 5 May 2024.
SINGLE_VALUE = re.compile("|".join([*NUMBER.values(), DATE]))


def split_lines(lines: Iterable[str], separator: str) -> "Reader":
    """Return a csv reader. The separator " " stands for any run of spaces and tabs."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def sample_lines(lines: Iterable[str]) -> list[str]:
    """Return the first lines that are neither blank nor comments; fewer if they are long."""
    sample, character_count = [], 0
    uncommented = (line for line in lines if line.strip() and not re.match(COMMENT, line.lstrip()))
    for line in itertools.islice(uncommented, SAMPLE_ROWS):
        sample.append(line)
        character_count += len(line)
        if len(sample) >= 8 and character_count > SAMPLE_CHARACTERS:
            break
    return sample


def detect_separator(lines: Sequence[str], expected_keys: Collection[str]) -> str:
    """Return the separator that splits the most lines into the same number of cells."""
    regular_rows = {separator: _find_regular_rows(lines, separator) for separator in SEPARATORS}

    def score_separator(separator: str) -> tuple[float, ...]:
        if not (rows := regular_rows[separator]):
            return (-1,)
        cells = [cell.strip() for row in rows for cell in row[:50]]
        if len(rows[0]) < 2:
            # One column is plausible only if its name is expected, or if nothing splits.
            return (math.inf,) if normalize_name(cells[0]) in expected_keys else (0,)
        is_ambiguous = separator in ", " or (
            separator == "\t"
            and (
                len(rows) < len(regular_rows[" "]) == len(lines)
                or 2 * sum(any(map(_has_several_values, row[:50])) for row in rows) > len(rows)
            )
        )
        # Commas, spaces, and tabs among spaces, are ranked by the share of clean numbers that they
        # leave. Other separators seldom occur inside cells, and may miss a few lines.
        if not is_ambiguous:
            return (1.25 * len(rows) + (len(rows) > 1), 1)
        clean_count = sum(bool(VALUE.match(c)) and " " not in c and c[-1] != "," for c in cells)
        return (len(rows), clean_count / len(cells))

    return max(SEPARATORS, key=score_separator)


def count_columns(lines: Sequence[str], separator: str) -> int:
    """Return the most common number of cells in a row."""
    return max(map(len, _find_regular_rows(lines, separator)), default=1)


def _find_regular_rows(lines: Sequence[str], separator: str) -> list[list[str]]:
    """Return the rows of the most common length. Titles and notes without a digit do not vote."""
    try:
        rows = list(filter(None, split_lines(lines, separator)))
    except csv.Error:
        return []
    voting_rows = [row for row in rows if DIGIT.search("".join(row))] or rows
    length = get_mode([len(row) for row in voting_rows] or [0])
    return [row for row in rows if len(row) == length]


def _has_several_values(cell: str) -> bool:
    """Return whether a cell holds several space-separated numbers."""
    tokens = cell.split()
    return (
        len(tokens) > 1
        and sum(bool(SINGLE_VALUE.match(token)) for token in tokens) > 1
        and not SINGLE_VALUE.match(cell.strip())
    )
