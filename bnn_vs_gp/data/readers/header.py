"""Locating the header and the first data row, among titles, comments and a row of units."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from bnn_vs_gp.data.names import normalize_name
from bnn_vs_gp.data.readers.patterns import COMMENT, COMMENT_PREFIXES
from bnn_vs_gp.data.readers.row_profile import (
    NUMERIC_PREFIX,
    RowProfile,
    count_nonblank,
    get_trimmed_length,
)
from bnn_vs_gp.data.shapes import IntVector

# Evidence that a comment is a sentence or a "key: value" pair, and not a list of column names.
PROSE = re.compile(r"\w (?:on|by|at|for|from|with|the|this|is|are|was|were) \w|\w: ", re.I)


def find_header(
    rows: Sequence[list[str]],
    lines: IntVector,
    profile: RowProfile,
    expected_keys: Collection[str],
    separator: str,
) -> int | None:
    """Return the index of the most likely header among the rows above the data."""
    candidates = [
        index
        for index, row in enumerate(rows)
        if not row[0].startswith(COMMENT_PREFIXES)
        or _is_commented_header(row, profile, expected_keys, separator)
    ]
    if not profile.value_columns:
        # In a table of only text, a header's cells do not recur below it.
        full_rows = (i for i in candidates if count_nonblank(rows[i]) >= profile.nonblank_count)
        first = next(full_rows, 0)
        is_repeated = [column[0] in column[1:] for column in zip(*rows[first:], strict=False)]
        return None if 2 * sum(is_repeated) > len(is_repeated) else first
    first_data_row = next((i for i in candidates if profile.is_data(rows[i])), len(rows) - 1)
    paragraphs = np.cumsum(np.diff(lines[: len(rows)], prepend=0) > 1)

    def score_header(index: int) -> tuple[int, ...]:
        names = _strip_comment_marker(rows[index], profile)
        return (
            any(normalize_name(name) in expected_keys for name in names),
            profile.trimmed_length <= len(names) and get_trimmed_length(names) <= profile.length,
            len(set(filter(None, names))) - names[0].endswith(":"),
            names == rows[index],
            # A blank line separates a title from the header, and units directly follow the header.
            paragraphs[index],
            -index,
        )

    headers = [
        index
        for index in candidates
        if index <= first_data_row
        and profile.is_header(_strip_comment_marker(rows[index], profile))
    ]
    return max(headers, key=score_header, default=None)


def _is_commented_header(
    row: list[str], profile: RowProfile, expected_keys: Collection[str], separator: str
) -> bool:
    """Return whether a row that starts with a comment character could name the columns."""
    names = _strip_comment_marker(row, profile)
    if len(names) != profile.length:
        return False
    if any(normalize_name(name) in expected_keys for name in names):
        return True
    if PROSE.search(" ".join(row)):
        return False
    if names[0] != "#" or separator not in " \t":
        return True
    # Among spaces, a lone "#" is a column's name only above row numbers.
    labels = [other[0] for other in profile.rows]
    return all(map(str.isdecimal, labels)) and bool((np.diff([*map(int, labels)]) > 0).all())


def _strip_comment_marker(row: list[str], profile: RowProfile) -> list[str]:
    """Remove the "# " that NumPy writes before a header."""
    if re.fullmatch(COMMENT, row[0]) and len(row) == profile.length + 1:
        return row[1:]
    return [row[0].removeprefix("# "), *row[1:]]


def parse_header(row: list[str], profile: RowProfile, separator: str) -> list[str]:
    """Return the column names in a header row."""
    names = _strip_comment_marker(row, profile)
    # R's write.table writes no name above its row labels.
    if separator in " \t" and len(names) == profile.trimmed_length - 1:
        labels = [other[0] for other in profile.rows]
        if len(set(labels)) == len(labels) and not any("." in label for label in labels):
            return ["", *names]
    return names


def find_first_data_row(rows: Sequence[list[str]], header: int | None, profile: RowProfile) -> int:
    """Return the index where data starts. An ambiguous row is data: it is refused, not dropped."""
    start = 0 if header is None else header + 1
    while start < len(rows) and profile.value_columns:
        row = rows[start]
        values, words = profile.partition_cells(row)
        if row[0].startswith(COMMENT_PREFIXES) and profile.is_comment(row):
            is_skipped = True
        elif header is None:
            is_sparse = 2 * count_nonblank(row) <= profile.nonblank_count
            is_title = (is_sparse or len(row) != profile.length) and not (values and not words)
            is_skipped = is_title or bool(words and not values)
        else:
            labels = [(i, c) for i, c in enumerate(row) if c and i not in profile.value_columns]
            is_repeated = any(
                other[i : i + 1] == [label] for other in rows[start + 1 :] for i, label in labels
            )
            has_typos = 2 * sum(bool(NUMERIC_PREFIX.match(word)) for word in words) >= len(words)
            # "1" and "-" denote a dimensionless column.
            is_units = set(values) <= {"1"} and len(words) > len(values)
            is_skipped = (is_units and not (is_repeated or has_typos)) or set(row) <= {"", "-"}
        if not is_skipped:
            break
        start += 1
    return start
