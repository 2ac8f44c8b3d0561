"""The columns in use of one table, and its rows that have no missing value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnn_vs_gp.data.names import ColumnLookup
from bnn_vs_gp.data.options import format_list
from bnn_vs_gp.data.readers.cells import Table
from bnn_vs_gp.data.readers.identifiers import MIN_ROW_COUNT
from bnn_vs_gp.data.readers.values import Column, ColumnReader
from bnn_vs_gp.data.shapes import IntVector, Vector
from bnn_vs_gp.data.tables.columns import ColumnRoles
from bnn_vs_gp.data.tables.encoder import Encoder
from bnn_vs_gp.validation import InputError


@dataclass(frozen=True)
class ParsedTable:
    """A training or test table whose columns in use have been read.

    Attributes:
        reader: Its reader, which collects its notes.
        inputs: The converted values of each input, by its index in the table.
        targets: The targets, likewise. A test table may have none.
        complete_rows: The indices of the rows that have all those values.
    """

    reader: ColumnReader
    inputs: dict[int, Vector]
    targets: dict[int, Column]
    complete_rows: IntVector


def parse_training_table(
    reader: ColumnReader, roles: ColumnRoles, hint: str
) -> tuple[Encoder, ParsedTable]:
    """Fit the encoder, and apply it. ``hint`` ends the error message for a missing value."""
    encoder = Encoder.from_columns(
        reader,
        list(roles.inputs.values()),
        [column.name for column in roles.targets.values()],
        [reader.names[index] for index in roles.groups],
    )
    inputs = {}
    for column_encoder, (index, column) in zip(encoder.inputs, roles.inputs.items(), strict=True):
        reader.notes += column_encoder.describe_encoding()
        inputs[index] = column_encoder.convert_column(column, reader)
    return encoder, _build_parsed_table(reader, encoder, inputs, roles.targets, hint)


def parse_test_table(table: Table, encoder: Encoder, train: ParsedTable, hint: str) -> ParsedTable:
    """Read a table of test rows as the training table was read."""
    reader = ColumnReader(encoder.align_header(table), train.reader.options, train.reader)
    inputs = encoder.read_inputs(reader)
    lookup, targets, absent_names = ColumnLookup(reader.names, table.source), {}, []
    for column in train.targets.values():
        if (index := lookup.get_index(column.name)) is None:
            absent_names.append(column.name)
        else:
            targets[index] = reader.read_column(index, column.kind)
    if train.targets and all(np.isnan(column.values).all() for column in targets.values()):
        reader.notes.append(f"{table.source} has no target, so predictions are not scored.")
        targets = {}
    elif absent_names:
        raise InputError(f"{table.source} has some targets, but lacks {format_list(absent_names)}.")
    return _build_parsed_table(reader, encoder, inputs, targets, hint)


def _build_parsed_table(
    reader: ColumnReader,
    encoder: Encoder,
    inputs: dict[int, Vector],
    targets: dict[int, Column],
    hint: str,
) -> ParsedTable:
    table = reader.table
    columns = inputs | {index: column.values for index, column in targets.items()}
    kinds = [column.kind for column in encoder.inputs] + [c.kind for c in targets.values()]
    if encoder.targets and _has_totals_row(list(columns.values()), kinds):
        reader.notes.append(f"Skipped {table.format_location(-1)}: it holds the columns' totals.")
        columns = {index: values[:-1] for index, values in columns.items()}
    return ParsedTable(reader, inputs, targets, _find_complete_rows(reader, columns, hint))


def _find_complete_rows(reader: ColumnReader, columns: dict[int, Vector], hint: str) -> IntVector:
    """The rows with no missing value. Others are refused, unless ``drop_missing`` is set."""
    table, row_count = reader.table, len(next(iter(columns.values())))
    is_incomplete = np.zeros(row_count, bool)
    for values in columns.values():
        is_incomplete |= np.isnan(values)
    if incomplete_count := is_incomplete.sum():
        if incomplete_count == row_count or not reader.options.drop_missing:
            # The column with most missing values is the one that the user may want to exclude.
            index = max(columns, key=lambda index: np.isnan(columns[index]).sum())
            is_missing = np.isnan(columns[index])
            extent = f"{incomplete_count:,} of {row_count:,} rows have one"
            if is_missing.sum() < incomplete_count:
                extent += f", {is_missing.sum():,} in this column"
            problem = f"is a missing value ({extent}). {hint}"
            reader.reject_cell(index, int(is_missing.argmax()), problem)
        lines = ", ".join(map(str, table.lines[np.flatnonzero(is_incomplete)[:8]]))
        reader.notes.append(
            f"Dropped {incomplete_count:,} of {row_count:,} rows of {table.source} for missing "
            f"values: {table.unit} {lines}{' and more' * bool(incomplete_count > 8)}."
        )
    return np.flatnonzero(~is_incomplete)


def _has_totals_row(columns: Sequence[Vector], kinds: Sequence[str]) -> bool:
    """Whether the last row, with no label to say so, holds the sums of the rows above it."""
    if len(columns[0]) <= MIN_ROW_COUNT:
        return False
    sum_count, is_partial = 0, False
    for values, kind in zip(columns, kinds, strict=True):
        if np.isnan(values[-1]):
            is_partial = True
        elif kind != "number" or not np.isclose(np.nansum(values[:-1]), values[-1], 1e-4, 0):
            return False
        else:
            sum_count += bool(np.count_nonzero(values[:-1]) > 1 and values[-1] != 0)
    return sum_count > (0 if is_partial else 1)
