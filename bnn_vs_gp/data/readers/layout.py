"""Extracting the table from a grid: without its titles, comments, totals, footnotes and margins."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from bnn_vs_gp.data.arrays import check_shape
from bnn_vs_gp.data.options import DataOptions, format_list, format_option
from bnn_vs_gp.data.readers.cells import Grid, Table, convert_mask, match_pattern
from bnn_vs_gp.data.readers.header import find_first_data_row, find_header, parse_header
from bnn_vs_gp.data.readers.patterns import COMMENT, COMMENT_PREFIXES
from bnn_vs_gp.data.readers.row_profile import RowProfile, count_nonblank, get_trimmed_length
from bnn_vs_gp.validation import InputError

SUMMARY_LABEL = re.compile(
    r"(grand |sub-?)?totals?|sums?|mean|average|avg|median|sd|std|stdev|count|min|max", re.I
)
# The layout is inferred from this many rows at each end, or fewer if they are wide.
SAMPLE_ROWS, SAMPLE_CELLS = 200, 50_000
MAX_LISTED_ROWS = 6


def extract_table(
    grid: Grid,
    source: str,
    options: DataOptions,
    expected_keys: Collection[str],
    unit: str = "line",
    separator: str = ",",
) -> Table:
    """Extract the header and the data rows.

    Args:
        grid: The file's rows.
        source: The file's name in messages.
        options: The user's options.
        expected_keys: Normalized names that the header should contain, such as the target's.
        unit: "line" or "row", for messages.
        separator: The cell separator.
    """
    check_shape(source, 0, max_length := int(grid.lengths.max()))
    sample_size = min(SAMPLE_ROWS, max(8, SAMPLE_CELLS // max_length))
    offset = int(np.searchsorted(grid.lines, options.header_line or 0))
    if options.header_line and options.header_line not in grid.lines[offset : offset + 1]:
        raise InputError(f"{format_option('header_line')} points to a blank {unit} of {source}.")
    if not options.header_line:
        # Leading comments may take up at most half of the sample.
        uncommented = (i for i in range(len(grid)) if not re.match(COMMENT, grid.get_row(i)[0]))
        offset = max(0, next(uncommented, 0) - sample_size // 2)
    sample = grid.select_rows(slice(offset, offset + sample_size)).list_rows()
    profile = RowProfile(sample, options.missing or ())

    if options.header_line is None:
        header = find_header(sample, grid.lines[offset:], profile, expected_keys, separator)
    else:
        header = 0 if options.header_line else None
    body = grid.select_rows(slice(offset + find_first_data_row(sample, header, profile), None))
    body = _drop_comments(body, profile)
    names = [""] * profile.length
    if header is not None:
        names = parse_header(sample[header], profile, separator)
        body = _drop_repeated_headers(body, sample[header])
    body = _drop_footer(body, profile)
    if not body:
        raise InputError(f"{source} has no rows of data.")
    check_shape(source, len(body), 0)

    table = Table(source, names, [], body.lines, unit, separator)
    if len(body) + (header is not None) < len(grid):
        is_skipped = ~np.isin(grid.lines, body.lines, kind="table")
        if header is not None:
            is_skipped[offset + header] = False
        table.notes.append(_describe_skipped_rows(grid.select_rows(is_skipped), table))
    _check_row_lengths(body, table, get_trimmed_length(names) or profile.trimmed_length)
    table.columns = [body.get_column(index) for index in range(len(names))]
    _drop_margins(table)
    return table


def _describe_skipped_rows(skipped: Grid, table: Table) -> str:
    descriptions = [
        f"{line} ({format_list([' '.join(filter(None, skipped.get_row(index)))])})"
        for index, line in enumerate(skipped.lines[:MAX_LISTED_ROWS])
    ]
    unlisted_count = len(skipped) - len(descriptions)
    return f"Skipped what is not data in {table.source}: {table.unit} {', '.join(descriptions)}" + (
        f" and {unlisted_count:,} more." if unlisted_count else "."
    )


def _drop_comments(body: Grid, profile: RowProfile) -> Grid:
    first_cells = body.get_column(0)
    is_comment = np.any([convert_mask(pc.starts_with(first_cells, p)) for p in COMMENT_PREFIXES], 0)
    for index in np.flatnonzero(is_comment).tolist():
        is_comment[index] = profile.is_comment(body.get_row(index))
    return body.select_rows(~is_comment)


def _drop_repeated_headers(body: Grid, header: list[str]) -> Grid:
    """Drop the copies of the header that concatenating files leaves."""
    last_index = get_trimmed_length(header) - 1
    is_header = convert_mask(pc.equal(body.get_column(last_index), header[last_index])).copy()
    for index in np.flatnonzero(is_header).tolist():
        is_header[index] = body.get_row(index) == header
    return body.select_rows(~is_header)


def _drop_footer(body: Grid, profile: RowProfile) -> Grid:
    """Drop the footnotes, and the rows labelled as totals or means, that end a table."""
    for _ in range(SAMPLE_ROWS if profile.value_columns else 0):
        if len(body) < 2:
            break
        row, previous = body.get_row(-1), body.select_rows(slice(-1))
        index, label = next((index, cell) for index, cell in enumerate(row) if cell)
        values, words = profile.partition_cells(row)
        # In a text column, "Max" may be a name and "average" a grade.
        previous_labels = previous.get_column(index)
        is_repeated = pc.any(pc.equal(previous_labels, label)).as_py()
        follows_blank_line = body.lines[-1] > previous.lines[-1] + 1
        if SUMMARY_LABEL.fullmatch(name := label.rstrip(":.")) and values:
            follows_summary = SUMMARY_LABEL.fullmatch(previous_labels[-1].as_py())
            is_name = name.lower() == "max" and not (follows_blank_line or follows_summary)
            if index not in profile.value_columns and (is_repeated or is_name):
                break
            if name.lower().startswith(("grand", "total")):
                is_subtotal = match_pattern(previous_labels, r"(?i)^sub-?total|\S total$")
                previous = previous.select_rows(~is_subtotal)
        else:
            is_prose = label in words or follows_blank_line or ":" in label or label.count(" ") > 1
            is_sparse = 2 * count_nonblank(row) <= profile.nonblank_count + 1
            is_text = re.search(r"[^\W\d]{2}|^\W+$", " ".join(row))
            is_footnote = is_prose and is_text and (is_sparse or len(row) != profile.length)
            is_data = (
                label.lower() in profile.missing or is_repeated or (values and label not in words)
            )
            if is_data or not is_footnote:
                break
        body = previous
    return body


def _check_row_lengths(body: Grid, table: Table, min_length: int) -> None:
    """Refuse a row with fewer than ``min_length`` cells, or with text after the last column."""
    is_invalid = body.lengths < min_length
    long_rows = np.flatnonzero(body.lengths > len(table.names))
    for index in range(len(table.names), body.lengths.max()):
        long_rows = long_rows[body.lengths[long_rows] > index]
        extra_cells = body.select_rows(long_rows).get_column(index)
        is_invalid[long_rows] |= pc.binary_length(extra_cells).to_numpy() > 0
    if is_invalid.any():
        row = int(is_invalid.argmax())
        cells = body.get_row(row)
        raise InputError(
            f"{table.format_location(row)} has {len(cells):,} cell{'s' * (len(cells) > 1)} "
            f"({format_list(cells, 4)}), but the table has {min_length:,} columns. Correct that "
            f"{table.unit}, or set {format_option('separator')} or {format_option('header_line')}."
        )


def _drop_margins(table: Table) -> None:
    """Drop unnamed columns that are blank, or that only hold a few remarks beside the table."""
    max_comment_count = len(table.lines) / 2 if any(table.names) else 0
    for index in reversed(range(len(table.names))):
        if table.names[index]:
            continue
        nonblank_count = np.count_nonzero(pc.binary_length(table.columns[index]).to_numpy())
        if nonblank_count <= max_comment_count:
            del table.names[index], table.columns[index]
            if nonblank_count:
                table.notes.append(f"Skipped column {index + 1} of {table.source}: mostly blank.")
