"""Containers for a file's cells before they are parsed: a ragged `Grid`, and a named `Table`."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnn_vs_gp.data.arrays import check_shape
from bnn_vs_gp.data.options import format_list
from bnn_vs_gp.data.shapes import IntVector, Mask, Vector
from bnn_vs_gp.validation import InputError

# Cells go to Arrow in batches: there a cell takes 4 bytes and its text, in Python over 50.
BATCH_CELLS = 200_000


@dataclass(frozen=True)
class Grid:
    """Rows of text cells without surrounding whitespace. The rows may differ in length.

    Attributes:
        cells: All cells. Cell ``j`` of row ``i`` is at ``starts[i] + j * strides[i]``, so that a
            block of rows can be stored in row-major or in column-major order.
        starts: The index of each row's first cell.
        strides: The step between the indices of each row's cells.
        lengths: The number of cells in each row.
        lines: Each row's line number in the file, from 1.
    """

    cells: pa.Array
    starts: IntVector
    strides: IntVector
    lengths: IntVector
    lines: IntVector

    def __len__(self) -> int:
        return len(self.lines)

    def select_rows(self, rows: IntVector | Mask | slice) -> "Grid":
        """Return the rows that an index array, a mask or a slice selects. Cells are shared."""
        if isinstance(rows, np.ndarray) and rows.dtype == bool and rows.all():
            return self
        fields = (self.starts, self.strides, self.lengths, self.lines)
        return Grid(self.cells, *(values[rows] for values in fields))

    def get_row(self, index: int) -> list[str]:
        """Return one row's cells."""
        return self.select_rows(np.array([index])).list_rows()[0]

    def list_rows(self) -> list[list[str]]:
        """Return the cells of all rows."""
        indices = [
            np.arange(start, start + stride * length, stride)
            for start, stride, length in zip(self.starts, self.strides, self.lengths, strict=True)
        ]
        cells = iter(self.cells.take(np.concatenate(indices)).to_numpy(False).tolist())
        return [list(islice(cells, length)) for length in self.lengths]

    def get_column(self, index: int) -> pa.Array:
        """Return one column's cells, with a blank where a row is too short."""
        if index < self._block_width:
            return self.cells.slice(self.starts[0] + index * self.strides[0], len(self))
        indices, is_short = self.starts + index * self.strides, self.lengths <= index
        if is_short.any():
            return self.cells.take(pa.array(indices, mask=is_short)).fill_null("")
        return self.cells.take(indices)

    @cached_property
    def _block_width(self) -> int:
        """The number of columns that are contiguous in ``cells``, and so need no copy."""
        is_block = len(self) and (np.diff(self.starts) == 1).all() and np.ptp(self.strides) == 0
        return int(self.lengths.min()) if is_block else 0


def build_grid(
    source: str, rows: Iterable[tuple[int, Sequence[str]]], block: Grid | None = None
) -> Grid:
    """Collect the non-blank (line number, cells) pairs, merged by line with those of ``block``."""
    batches, line_numbers, row_lengths = [], array("q"), array("q")
    batch: list[str] = []
    for line_number, row in rows:
        if any(map(str.strip, row)):
            batch += row
            line_numbers.append(line_number)
            row_lengths.append(len(row))
        if len(batch) > BATCH_CELLS:
            check_shape(source, 0, len(row))
            batches.append(pc.utf8_trim_whitespace(pa.array(batch, pa.string())))
            batch = []
    if not line_numbers:
        if not block:
            raise InputError(f"{source} is empty.")
        return block
    batches.append(pc.utf8_trim_whitespace(pa.array(batch, pa.string())))
    lines, lengths = np.array(line_numbers), np.array(row_lengths)
    starts, strides = np.cumsum(lengths) - lengths, np.ones_like(lengths)
    if not block:
        return Grid(pa.concat_arrays(batches), starts, strides, lengths, lines)
    indices = np.searchsorted(block.lines, lines)
    return Grid(
        pa.concat_arrays([block.cells, *batches]),
        np.insert(block.starts, indices, starts + len(block.cells)),
        np.insert(block.strides, indices, strides),
        np.insert(block.lengths, indices, lengths),
        np.insert(block.lines, indices, lines),
    )


@dataclass
class Table:
    """Named columns of equal length.

    Attributes:
        source: The table's name in messages.
        names: Each column's name as written; blank if it has none.
        columns: Arrow arrays of text, or of numbers where the format has types.
        lines: Each row's label in messages, such as its line number.
        unit: "line" or "row".
        separator: The cell separator, which is evidence for the decimal mark.
        categorical: The indices of the columns that the format declares categorical.
        notes: Sentences on what was skipped.
    """

    source: str
    names: list[str]
    columns: list[pa.Array]
    lines: np.ndarray
    unit: str = "line"
    separator: str = ","
    categorical: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    def format_location(self, row: int) -> str:
        """Format a row's location for a message."""
        return f"{self.source}, {self.unit} {self.lines[row]}"


def build_typed_table(
    source: str, columns: Sequence[tuple[str, pa.Array | pa.ChunkedArray]], lines: np.ndarray
) -> Table:
    """Build a table from (name, cells) pairs. Numbers keep their type; all else becomes text."""
    if not columns or not len(lines):
        raise InputError(f"{source} is empty.")
    table = Table(source, [name for name, _ in columns], [], lines, unit="row")
    for index, (name, cells) in enumerate(columns):
        if pa.types.is_dictionary(cells.type):
            table.categorical.add(index)
        if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
            try:
                cells = pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")
            except pa.ArrowException:
                table.notes.append(f"Cannot read {format_list([name])}, of type {cells.type}.")
                cells = pa.repeat("", len(lines))
        table.columns.append(
            cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        )
    return table


def match_pattern(cells: pa.Array, pattern: str) -> Mask:
    """Return a mask of the cells that match a regular expression."""
    return convert_mask(pc.match_substring_regex(cells, pattern))


def convert_mask(mask: pa.Array) -> Mask:
    """Convert an Arrow mask to NumPy, with False for null."""
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def cast_floats(cells: pa.Array) -> Vector:
    """Cast cells to a writable float64 array, with NaN for null."""
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False, writable=True)
