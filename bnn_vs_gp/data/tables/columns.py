"""The role of each column of a table: target, input, group, or unused."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bnn_vs_gp.data.arrays import MAX_CATEGORIES
from bnn_vs_gp.data.names import ColumnLookup
from bnn_vs_gp.data.options import format_list, format_option
from bnn_vs_gp.data.readers import identifiers
from bnn_vs_gp.data.readers.values import Column, ColumnReader
from bnn_vs_gp.data.tables.encoder import is_boolean
from bnn_vs_gp.validation import InputError


class ColumnRoles(NamedTuple):
    """The inputs and targets by their index in the table, and the indices of the group columns."""

    inputs: dict[int, Column]
    targets: dict[int, Column]
    groups: list[int]


def assign_roles(reader: ColumnReader) -> ColumnRoles:
    """Read the targets and the inputs, as the options name them or else by default."""
    options, names = reader.options, reader.names
    lookup = ColumnLookup(names, reader.table.source)
    targets, inputs, excluded, categorical = (
        lookup.find_indices(name, getattr(options, name))
        for name in ("target", "inputs", "exclude", "categorical")
    )
    groups = lookup.find_indices("group", options.group or None)
    if overlap := [names[index] for index in targets if index in inputs]:
        raise InputError(f"{format_list(overlap)} cannot be both the target and an input.")
    unassigned = sorted(set(range(len(names))) - {*targets, *inputs, *excluded, *groups})
    if not targets:
        if not unassigned:
            raise InputError(f"No column is left to predict. Set {format_option('target')}.")
        targets = [unassigned.pop()]
        reader.notes.append(
            f"Took the last column, {format_list([names[targets[0]]])}, as the target."
        )
    if unused := excluded + (unassigned if inputs else []):
        reader.notes.append(f"Left out as asked: {format_list(names[index] for index in unused)}.")
    inputs = inputs or sorted([*unassigned, *(set(groups) & set(categorical) - set(targets))])
    inputs = [index for index in inputs if index not in excluded]
    target_columns = _read_targets(reader, targets, categorical)
    input_columns = read_inputs(reader, inputs, categorical, is_confirmed=False)
    if options.group is None:
        others = sorted(set(range(len(names))) - {*targets, *input_columns})
        groups = identifiers.find_group_columns(reader, others)
    return ColumnRoles(input_columns, target_columns, groups)


def _read_targets(
    reader: ColumnReader, indices: Sequence[int], categorical: Collection[int]
) -> dict[int, Column]:
    targets = {}
    for index in indices:
        column = targets[index] = _read_column(reader, index, categorical)
        problem = "dates" if column.kind == "date" else None
        if reader.options.target is None:
            is_identifier = identifiers.is_identifier(reader, index)
            problem = "identifiers" if is_identifier else problem or _get_exclusion_reason(column)
            header = reader.table.names
            if header[index] and header.count(header[index]) > 1:
                problem = "one of several of that name"
        if len(indices) > 1 and (column.labels or reader.options.classify):
            problem = "class labels, which must be the only target"
        if problem:
            raise InputError(
                f"The target cannot be {format_list([column.name])}, which is {problem}. Choose "
                f"from {format_list(reader.names, 30)} with {format_option('target')}."
            )
    return targets


def read_inputs(
    reader: ColumnReader,
    indices: Sequence[int],
    categorical: Collection[int],
    *,
    is_confirmed: bool,
) -> dict[int, Column]:
    """Read the columns that are inputs, and note those that are not.

    Args:
        reader: The training table's reader.
        indices: The columns to consider.
        categorical: Those to one-hot encode whatever they hold.
        is_confirmed: Whether the user passed these columns as inputs, which resolves ambiguity.
    """
    is_explicit = reader.options.inputs is not None
    inputs: dict[int, Column] = {}
    excluded_names: dict[str, list[str]] = {}
    for index in indices:
        is_requested = is_explicit or index in categorical
        reason: str | None = "identifiers"
        if is_requested or not identifiers.is_identifier(reader, index):
            column = _read_column(reader, index, categorical)
            reason = None if is_requested else _get_exclusion_reason(column)
        if reason:
            excluded_names.setdefault(reason, []).append(reader.names[index])
            continue
        if len(column.labels) > MAX_CATEGORIES and index not in categorical:
            raise InputError(
                f"{reader.table.source}, column {format_list([column.name])} has "
                f"{len(column.labels):,} categories, and the limit is {MAX_CATEGORIES:,}. List it "
                f"in {format_option('exclude')}; in {format_option('group')} if it is an "
                f"identifier; or in {format_option('categorical')} to encode it regardless."
            )
        inputs[index] = column
    notes = [
        f"Left out as {reason}: {format_list(names)}." for reason, names in excluded_names.items()
    ]
    if not inputs:
        raise InputError(
            f"{reader.table.source} has no input column besides the target. {' '.join(notes)} "
            f"Its columns are {format_list(reader.names)}; see {format_option('inputs')} and "
            f"{format_option('separator')}.".replace("  ", " ")
        )
    reader.notes += notes
    if not is_explicit:
        _check_ambiguous_inputs(reader, list(inputs.values()), is_confirmed or len(inputs) == 1)
    return inputs


def _read_column(reader: ColumnReader, index: int, categorical: Collection[int]) -> Column:
    is_categorical = index in categorical or index in reader.table.categorical
    return reader.read_column(index, "category" if is_categorical else None)


def _get_exclusion_reason(column: Column) -> str | None:
    """Why a column's values show it to be no input, if they do."""
    value_count = len(column.values) - np.count_nonzero(np.isnan(column.values))
    if not value_count:
        return "empty"
    if (label_count := len(column.labels)) and not is_boolean(column.labels):
        if label_count == value_count or label_count > max(value_count / 2, 10):
            return "names or free text"
        return "the same text throughout" if label_count == 1 else None
    return "identifiers" if identifiers.is_serial_number(column) else None


def _check_ambiguous_inputs(
    reader: ColumnReader, inputs: Sequence[Column], is_confirmed: bool
) -> None:
    """Refuse an input that could be an identifier, unless something resolves the ambiguity."""
    for column in inputs:
        if not (ambiguity := identifiers.describe_ambiguity(column, inputs)):
            continue
        name = format_list([column.name])
        if not (is_confirmed or identifiers.has_quantity_name(column)):
            raise InputError(
                f"{reader.table.source}, column {name} {ambiguity}. If so, list it in "
                f"{format_option('group' if 'groups' in ambiguity else 'exclude')}. If it is a "
                f"real input, list all inputs in {format_option('inputs')}."
            )
        reader.notes.append(f"Kept {name} as an input, although it {ambiguity}.")
