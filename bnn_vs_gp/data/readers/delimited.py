"""Delimited text: CSV, TSV and whitespace-separated columns."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Collection, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bnn_vs_gp.data.arrays import check_shape
from bnn_vs_gp.data.options import DataOptions
from bnn_vs_gp.data.readers.cells import Grid, Table, build_grid
from bnn_vs_gp.data.readers.dialect import (
    count_columns,
    detect_separator,
    sample_lines,
    split_lines,
)
from bnn_vs_gp.data.readers.layout import SAMPLE_ROWS, extract_table
from bnn_vs_gp.validation import InputError

END_MARKER = "\0"
# Without these, a single space is the separator.
WHITESPACE_RUNS = (b"\t", b"  ", b"\n ", b" \n", b" \r")


def read_delimited(
    content: bytes, source: str, options: DataOptions, expected_keys: Collection[str]
) -> Table:
    """Read a table from UTF-8 ``content``."""
    check_shape(source, (line_count := _count_lines(content)) - SAMPLE_ROWS, 0)
    sample = sample_lines(_iterate_lines(content))
    separator = options.separator or detect_separator(sample, expected_keys)
    column_count = count_columns(sample, separator)
    check_shape(source, 0, column_count)
    # Arrow pads each blank line to a full row, which must not exhaust memory.
    is_dense = line_count * column_count <= 2 * len(content)
    grid = _parse_with_arrow(content, separator, source, column_count) if is_dense else None
    if grid is None:
        grid = build_grid(source, _parse_rows(_iterate_lines(content), separator, source))
    return extract_table(grid, source, options, expected_keys, separator=separator)


def _count_lines(content: bytes) -> int:
    """Count the line breaks, in cache-sized blocks: several times faster than ``bytes.count``."""
    blocks = np.array_split(np.frombuffer(content, np.uint8), 1 + len(content) // 2**18)
    line_breaks = [byte for byte in b"\n\r" if byte in content]
    counts = (sum(int(np.count_nonzero(block == byte)) for block in blocks) for byte in line_breaks)
    return max(counts, default=0)


def _iterate_lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _parse_rows(
    lines: Iterable[str], separator: str, source: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the number of its first line."""
    # An unclosed quote consumes the rest of the input, including the end marker.
    reader = split_lines(itertools.chain(lines, [END_MARKER]), separator)
    line_number = 1
    try:
        for row in reader:
            if row == [END_MARKER]:
                return
            yield line_number, row
            last_line_number, line_number = line_number, reader.line_num + 1
    except csv.Error:
        last_line_number = line_number
    raise InputError(f"{source}, line {last_line_number} opens a quote that is never closed.")


def _parse_with_arrow(
    content: bytes, separator: str, source: str, column_count: int
) -> Grid | None:
    """Parse the rows of ``column_count`` cells with Arrow, giving the same grid as `_parse_rows`.

    Returns None for syntax that only the csv module handles: runs of whitespace as the separator,
    spaces before a quote, and line breaks inside quotes (Arrow does not count those lines).
    """
    has_quotes = b'"' in content
    if not separator.isascii() or (has_quotes and b' "' in content):
        return None
    if separator == " " and (has_quotes or any(run in content for run in WHITESPACE_RUNS)):
        return None
    try:
        arrow_table, other_lines = _read_text_columns(content, separator, column_count, has_quotes)
        other_rows = list(split_lines([*other_lines.values(), END_MARKER], separator))[:-1]
    except (pa.ArrowInvalid, csv.Error):
        return None
    if len(other_rows) != len(other_lines) or re.search("[\r\n]", "".join(other_lines.values())):
        return None

    chunks = [chunk for column in arrow_table.columns for chunk in column.chunks]
    for index, chunk in enumerate(chunks):
        # As int8, every byte of ASCII or Unicode whitespace is at most that of a space.
        characters = np.frombuffer(chunk.buffers()[2] or b"", np.int8)
        if characters.min(initial=127) <= ord(" "):
            if has_quotes and ((characters == ord("\n")) | (characters == ord("\r"))).any():
                return None
            chunks[index] = pc.utf8_trim_whitespace(chunk)
    cells = pa.concat_arrays(chunks or [pa.array([], pa.string())])
    row_count = len(arrow_table)
    lines = np.delete(np.arange(row_count + len(other_lines) + 1), [0, *other_lines])
    block = Grid(
        cells,
        np.arange(row_count),
        np.broadcast_to(row_count, row_count),
        np.broadcast_to(column_count, row_count),
        lines,
    )
    if separator == " " or not pc.binary_length(cells[:row_count]).to_numpy().all():
        is_filled = pc.binary_length(cells).to_numpy().reshape(column_count, row_count) > 0
        # Between spaces, a blank cell is part of a run of whitespace.
        if separator == " " and (is_filled.any(0) != is_filled.all(0)).any():
            return None
        block = block.select_rows(is_filled.any(0))
    return build_grid(source, zip(other_lines, other_rows, strict=True), block)


def _read_text_columns(
    content: bytes, separator: str, column_count: int, has_quotes: bool
) -> tuple[pa.Table, dict[int, str]]:
    """Return the rows of ``column_count`` cells, and the text of the others by line number."""
    # With a final line break, an unclosed quote always contains one.
    content = content if content.endswith(b"\n") else content + b"\n"
    names, block_size = list(map(str, range(column_count))), max(2**20, 8192 * column_count)
    other_lines: dict[int, str] = {}

    def record_row(row: pyarrow.csv.InvalidRow) -> str:
        other_lines[row.number] = row.text
        return "skip"

    def read_csv(*, use_threads: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=use_threads, block_size=block_size
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
                invalid_row_handler=None if use_threads else record_row,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )

    if len(content) > block_size:
        # A row of another length fails this attempt: Arrow numbers rows only on one thread.
        with contextlib.suppress(pa.ArrowInvalid):
            return read_csv(use_threads=True), {}
    return read_csv(use_threads=False), other_lines
