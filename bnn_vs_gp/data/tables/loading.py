"""From tables to the fields of a data set: column roles, classes, the split and the encoding."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from bnn_vs_gp.data import labels
from bnn_vs_gp.data.arrays import validate_points
from bnn_vs_gp.data.fields import DatasetFields
from bnn_vs_gp.data.names import ColumnLookup
from bnn_vs_gp.data.options import DataOptions, format_list, format_option
from bnn_vs_gp.data.outliers import TABLE_NOTE_PREFIX, describe_outliers
from bnn_vs_gp.data.readers import identifiers
from bnn_vs_gp.data.readers.cells import Table
from bnn_vs_gp.data.readers.formats import read_table_file
from bnn_vs_gp.data.readers.frame import convert_frame
from bnn_vs_gp.data.readers.values import ColumnReader, normalize_label
from bnn_vs_gp.data.shapes import Matrix
from bnn_vs_gp.data.splits import RowSet, select_rows
from bnn_vs_gp.data.tables.assembly import ParsedTable, parse_test_table, parse_training_table
from bnn_vs_gp.data.tables.columns import ColumnRoles, assign_roles, read_inputs
from bnn_vs_gp.data.tables.encoder import Encoder
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    import pandas as pd


class TableFields(DatasetFields):
    """With the keyword arguments of `Dataset` that only a table has."""

    input_names: Sequence[str]
    target_names: Sequence[labels.Label]
    encoder: Encoder


def load_files(path: Path, test_path: Path | None, options: DataOptions) -> TableFields:
    """Read a table, and its test file if there is one."""
    table, test_table = read_table_file(path, options, options.target or ()), None
    if test_path is not None:
        # The test file has a layout of its own, unless both lack a header.
        layout = replace(options, header_line=0 if options.header_line == 0 else None)
        test_table = read_table_file(test_path, layout, list(filter(None, table.names)))
    return _load_tables(table, test_table, options)


def load_frames(
    frame: "pd.DataFrame", test_frame: "pd.DataFrame | None", options: DataOptions
) -> TableFields:
    """Read a DataFrame, and one of test rows if there is one."""
    test_table = None if test_frame is None else convert_frame(test_frame, "The test DataFrame")
    return _load_tables(convert_frame(frame, "The DataFrame"), test_table, options)


def encode_input_frames(
    x_train: "pd.DataFrame", x_test: "pd.DataFrame | ArrayLike"
) -> tuple[Matrix, Matrix, Encoder, list[str]]:
    """A DataFrame of inputs and its test rows as matrices, with the encoder and the notes."""
    if not hasattr(x_test, "columns"):
        x_train = x_train.astype(dict.fromkeys(x_train.select_dtypes(bool), float))
        points = validate_points("x_test", x_test, list(x_train))
        if points.shape[1] != x_train.shape[1]:
            raise InputError(
                f"x_train has {x_train.shape[1]} columns, but x_test has {points.shape[1]}."
            )
        x_test = type(x_train)(points, columns=x_train.columns)
    reader = ColumnReader(convert_frame(x_train, "x_train"), DataOptions())
    indices = range(len(reader.names))
    inputs = read_inputs(reader, indices, (), is_confirmed=True)
    groups = identifiers.find_group_columns(reader, [i for i in indices if i not in inputs])
    hint = "Dataset.from_frame(..., drop_missing=True) leaves such rows out."
    encoder, train = parse_training_table(reader, ColumnRoles(inputs, {}, groups), hint)
    test = parse_test_table(convert_frame(x_test, "x_test"), encoder, train, hint)
    train_matrix, test_matrix = (
        encoder.build_matrix(list(part.inputs.values()), part.complete_rows)
        for part in (train, test)
    )
    return train_matrix, test_matrix, encoder, _collect_notes([train, test], groups)


def _load_tables(table: Table, test_table: Table | None, options: DataOptions) -> TableFields:
    reader = ColumnReader(table, options)
    roles = assign_roles(reader)
    hint = (
        f"Set {format_option('drop_missing')} to leave such rows out, or list the column in "
        f"{format_option('exclude')}."
    )
    encoder, train = parse_training_table(reader, roles, hint)
    parts = [train]
    if test_table is not None:
        parts.append(parse_test_table(test_table, encoder, train, hint))
    test = parts[-1]
    notes = [
        f"Read {len(train.complete_rows):,} rows from {table.source}. "
        f"Target: {format_list(encoder.targets)}. "
        f"Inputs: {format_list((column.name for column in encoder.inputs), 30)}.",
        *_collect_notes(parts, roles.groups),
    ]

    labelled_parts = [part for part in parts if part.targets]
    classes, targets = _encode_targets(labelled_parts, options, notes)
    row_sets = [
        _build_row_set(part, y, classes is not None)
        for part, y in zip(parts, [*targets, None], strict=False)
    ]
    if test_table is None:
        groups = {
            reader.names[i]: identifiers.compute_group_codes(
                identifiers.read_identifiers(reader, i)
            )
            for i in roles.groups
        }
        row_sets[0] = replace(row_sets[0], groups=groups)
    train_rows, test_rows, selection_notes = select_rows(
        row_sets[0], None if test_table is None else row_sets[1], options
    )
    notes += selection_notes

    y_train, y_test = targets[0][train_rows], targets[-1][test_rows] if test.targets else None
    if classes is None:

        def format_row(row: int) -> str:
            if row < len(train_rows):
                return table.format_location(train_rows[row])
            return test.reader.table.format_location(test_rows[row - len(train_rows)])

        y = y_train if y_test is None else np.concatenate([y_train, y_test])
        notes += describe_outliers(y, encoder.targets, TABLE_NOTE_PREFIX, format_row)
    else:
        y_train = np.array(classes)[y_train[:, 0]]
        y_test = None if y_test is None else np.array(classes)[y_test[:, 0]]
    return TableFields(
        x_train=encoder.build_matrix(list(train.inputs.values()), train_rows),
        y_train=y_train,
        x_test=encoder.build_matrix(list(test.inputs.values()), test_rows),
        y_test=y_test,
        input_names=encoder.input_names,
        target_names=classes or encoder.targets,
        classes=classes,
        images=False,
        notes=notes,
        encoder=encoder,
    )


def _build_row_set(part: ParsedTable, y: Matrix | None, is_classification: bool) -> RowSet:
    # In the table's order, so that the order of the names in ``inputs`` does not change the split.
    matrices = [part.inputs[index][:, None] for index in sorted(part.inputs)]
    if y is None:
        return RowSet(part.complete_rows, matrices)
    first_target = next(iter(part.targets.values()))
    if first_target.labels:
        # Unlike the class indices, these do not depend on which spelling of a label comes first.
        y = np.nan_to_num(first_target.values).astype(int)[:, None]
    return RowSet(part.complete_rows, [*matrices, y], y[:, 0] if is_classification else None)


def _encode_targets(
    parts: Sequence[ParsedTable], options: DataOptions, notes: list[str]
) -> tuple[tuple[labels.Label, ...] | None, list[Matrix]]:
    """The classes if any, and each table's targets, (rows, targets): values or class indices."""
    columns = [list(part.targets.values()) for part in parts]
    first = columns[0][0]
    is_classification = bool(first.labels or options.classify)
    if not is_classification and options.classify is None and len(columns[0]) == 1:
        values = first.values[parts[0].complete_rows]
        is_classification = labels.infer_classification(first.name, values, notes)
    if not is_classification:
        return None, [np.stack([column.values for column in part], axis=1) for part in columns]

    # A class is named by its spelling in the training table.
    spellings: dict[str, str] = {}
    row_labels = []
    for part, (column,) in zip(parts, columns, strict=True):
        values = column.values[part.complete_rows]
        if column.labels:
            names = [spellings.setdefault(normalize_label(t, first.kind), t) for t in column.labels]
            values = np.array(names)[values.astype(int)]
        row_labels.append(values)
    all_labels = labels.validate_labels("The target", np.concatenate(row_labels))
    classes = labels.find_classes(all_labels)
    codes = labels.find_class_indices(all_labels, classes)
    notes.append(labels.describe_classes(classes))
    targets = [np.zeros((len(column.values), 1), int) for (column,) in columns]
    for part, y, part_codes in zip(
        parts, targets, np.split(codes, [len(row_labels[0])]), strict=False
    ):
        y[part.complete_rows, 0] = part_codes
    return classes, targets


def _collect_notes(parts: Sequence[ParsedTable], groups: Sequence[int]) -> list[str]:
    """The readers' notes, and one for each group column whose groups occur in both tables."""
    notes = list(dict.fromkeys(note for part in parts for note in part.reader.notes))
    train, test = parts[0], parts[-1]
    lookup = ColumnLookup(test.reader.names, test.reader.table.source)
    for index in groups if test is not train else ():
        name = train.reader.names[index]
        if (test_index := lookup.get_index(name)) is None:
            continue
        train_groups, test_groups = (
            identifiers.read_identifiers(part.reader, i).take(part.complete_rows).drop_null()
            for part, i in ((train, index), (test, test_index))
        )
        if shared_count := pc.is_in(test_groups, train_groups).true_count:
            notes.append(
                f"{shared_count:,} of {len(test.complete_rows):,} test rows share their "
                f"{format_list([name])} with training rows, so the scores are not those of new "
                "groups."
            )
    return notes
