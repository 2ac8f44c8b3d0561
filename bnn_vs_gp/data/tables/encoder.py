"""The fitted encoder: from a table's raw columns to the numeric inputs of the models."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bnn_vs_gp.data.arrays import check_fits, make_read_only
from bnn_vs_gp.data.names import ColumnLookup
from bnn_vs_gp.data.options import DataOptions, format_list
from bnn_vs_gp.data.parallel import map_in_parallel
from bnn_vs_gp.data.readers.cells import Table
from bnn_vs_gp.data.readers.formats import read_table_file
from bnn_vs_gp.data.readers.frame import convert_frame
from bnn_vs_gp.data.readers.values import Column, ColumnReader, normalize_label
from bnn_vs_gp.data.shapes import IntVector, Matrix, Vector
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    import pandas as pd

UNKNOWN_CATEGORY = -1
# The matrix is filled column by column, in chunks of rows that stay in the CPU cache.
CHUNK_ROW_COUNT = 2**15


def is_boolean(labels: Sequence[str]) -> bool:
    """Whether a text column's categories are only true and false."""
    return bool(labels) and all(label.lower() in ("true", "false") for label in labels)


@dataclass(frozen=True)
class ColumnEncoder:
    """How one column becomes inputs.

    Attributes:
        name: The column's name.
        kind: As `Column.kind`. Dates become days since 1970.
        labels: The categories, each of which becomes an input, unless they are true and false.
    """

    name: str
    kind: str
    labels: tuple[str, ...] = ()

    @property
    def is_one_hot(self) -> bool:
        """Whether the column becomes one input for each category."""
        return bool(self.labels) and not is_boolean(self.labels)

    @property
    def input_names(self) -> list[str]:
        """The names of the inputs that the column becomes."""
        return [f"{self.name}={label}" for label in self.labels] if self.is_one_hot else [self.name]

    def describe_encoding(self) -> list[str]:
        """A note on how the column is encoded, unless it holds plain numbers."""
        name = format_list([self.name])
        if self.is_one_hot:
            return [f"One-hot encoded {name}, with the categories {format_list(self.labels)}."]
        if self.labels:
            return [f"Read {name} as 1 for true and 0 for false."]
        return [f"Read the dates in {name} as days since 1970."] if self.kind == "date" else []

    def convert_column(self, column: Column, reader: ColumnReader) -> Vector:
        """The values of ``column``, with categories as indices into ``labels``; NaN if missing."""
        if not self.labels:
            return column.values
        if self.is_one_hot:
            index_by_label = {
                normalize_label(label, self.kind): i for i, label in enumerate(self.labels)
            }
            keys = [normalize_label(label, self.kind) for label in column.labels]
        else:
            index_by_label, keys = (
                {"false": 0, "true": 1},
                [label.lower() for label in column.labels],
            )
        if unknown := [
            text for text, k in zip(column.labels, keys, strict=True) if k not in index_by_label
        ]:
            reader.notes.append(
                f"Only {reader.table.source} has {format_list(unknown)} in "
                f"{format_list([self.name])}: encoded as none of the training categories."
            )
        codes = np.array([*(index_by_label.get(key, UNKNOWN_CATEGORY) for key in keys), np.nan])
        return codes[np.nan_to_num(column.values, nan=-1).astype(int)]


@dataclass(frozen=True)
class Encoder:
    """The roles and encodings of a training table's columns, for use on new rows.

    Attributes:
        inputs: The encoder of each input column.
        targets: The names of the target columns.
        groups: The names of the group columns.
        column_names: All of the table's columns, by which new rows without a header are matched.
        has_header: Whether the table named its columns.
        missing: The table's markers of missing values, if they were set.
        date_order: The order of day and month in the table's dates, if any needed one.
        decimal: The table's decimal mark, if it was set or evident.
        separator: The table's separator. ``decimal`` applies to files with the same one.
    """

    inputs: tuple[ColumnEncoder, ...]
    targets: tuple[str, ...]
    groups: tuple[str, ...]
    column_names: tuple[str, ...]
    has_header: bool
    missing: tuple[str, ...]
    date_order: str | None
    decimal: str | None
    separator: str

    @classmethod
    def from_columns(
        cls,
        reader: ColumnReader,
        inputs: Sequence[Column],
        targets: Sequence[str],
        groups: Sequence[str],
    ) -> Self:
        """The encoder of the table from which ``reader`` has read ``inputs``."""
        marks = reader.number_format.observed_marks
        unambiguous_mark = next(iter(marks)) if len(marks) == 1 else None
        return cls(
            inputs=tuple(ColumnEncoder(c.name, c.kind, c.labels) for c in inputs),
            targets=tuple(targets),
            groups=tuple(groups),
            column_names=tuple(reader.names),
            has_header=any(reader.table.names),
            missing=tuple(reader.options.missing or ()),
            date_order=reader.options.date_order or reader.date_order,
            decimal=reader.options.decimal or unambiguous_mark,
            separator=reader.table.separator,
        )

    def to_dict(self) -> dict[str, Any]:
        """The encoder as a value that `json.dumps` accepts."""
        return asdict(self)

    @classmethod
    def from_dict(cls, record: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`, also after a round trip through JSON."""
        fields: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in record.items()
        }
        fields["inputs"] = tuple(
            ColumnEncoder(c["name"], c["kind"], tuple(c["labels"])) for c in record["inputs"]
        )
        return cls(**fields)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The names of the inputs, once encoded."""
        return tuple(name for column in self.inputs for name in column.input_names)

    def encode_rows(
        self, rows: "pd.DataFrame | str | os.PathLike[str]"
    ) -> tuple[Matrix, list[str]]:
        """Encode new raw rows, with their columns matched by name.

        Args:
            rows: A DataFrame, or the path of a table. Columns that are not inputs are ignored.

        Returns:
            The inputs, (rows, inputs), and notes such as on categories that are new.
        """
        options = DataOptions(missing=self.missing, date_order=self.date_order)
        if isinstance(rows, str | os.PathLike):
            header = self.column_names if self.has_header else ()
            table = read_table_file(Path(rows).expanduser(), options, header)
        else:
            table = convert_frame(rows, "The DataFrame")
        if table.separator == self.separator:
            options = replace(options, decimal=self.decimal)
        reader = ColumnReader(self.align_header(table), options)
        columns = self.read_inputs(reader)
        for index, values in columns.items():
            if (is_missing := np.isnan(values)).any():
                reader.reject_cell(index, int(is_missing.argmax()), "is a missing value.")
        all_rows = np.arange(len(table.lines))
        return self.build_matrix(list(columns.values()), all_rows), reader.notes

    def align_header(self, table: Table) -> Table:
        """Name the columns by position, if ``table`` or the training table has no header."""
        if self.has_header and any(table.names):
            return table
        without_targets = [name for name in self.column_names if name not in self.targets]
        for names in (self.column_names, without_targets, [column.name for column in self.inputs]):
            if len(names) == len(table.names):
                note = f"Matched the columns of {table.source} by position."
                return replace(table, names=list(names), notes=[*table.notes, note])
        raise InputError(
            f"{table.source} has {len(table.names)} columns and the training table has "
            f"{len(self.column_names)}, and without a header in both they cannot be matched."
        )

    def read_inputs(self, reader: ColumnReader) -> dict[int, Vector]:
        """The `ColumnEncoder.convert_column` of each input, by its index in another table."""
        lookup, columns = ColumnLookup(reader.names, reader.table.source), {}
        for encoder in self.inputs:
            index = lookup.get_index(encoder.name)
            if index is None or index in columns:
                raise InputError(
                    f"{reader.table.source} lacks the input {format_list([encoder.name])}. Its "
                    f"columns are {format_list(reader.names)}."
                )
            columns[index] = encoder.convert_column(reader.read_column(index, encoder.kind), reader)
        return columns

    def build_matrix(self, columns: Sequence[Vector], rows: IntVector) -> Matrix:
        """The inputs at ``rows`` of converted ``columns``. An unknown category is all zeros."""
        widths = [len(encoder.labels) if encoder.is_one_hot else 1 for encoder in self.inputs]
        check_fits("The table of inputs", len(rows), sum(widths))
        x = np.empty((len(rows), sum(widths)))
        layout = list(zip(self.inputs, columns, widths, accumulate(widths), strict=True))

        def fill_chunk(start: int) -> None:
            chunk_rows = rows[start : start + CHUNK_ROW_COUNT]
            chunk = x[start : start + CHUNK_ROW_COUNT]
            for encoder, values, width, end in layout:
                if encoder.labels:
                    codes = np.arange(width) if encoder.is_one_hot else 1
                    chunk[:, end - width : end] = values.take(chunk_rows)[:, None] == codes
                else:
                    chunk[:, end - 1] = values.take(chunk_rows)

        map_in_parallel(fill_chunk, range(0, len(rows), CHUNK_ROW_COUNT))
        return make_read_only(x)
