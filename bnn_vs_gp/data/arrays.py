"""Validation of array-likes, which become read-only float64 matrices."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.data.names import ColumnLookup
from bnn_vs_gp.data.options import format_list, format_option
from bnn_vs_gp.data.shapes import Matrix
from bnn_vs_gp.limits import MAX_COLUMNS, MAX_ROWS
from bnn_vs_gp.validation import InputError

# Squares and their sums stay finite below this.
LARGEST = 1e150
# Each category of an input, and each class of a target, takes a column.
MAX_CATEGORIES = 1_000


def check_shape(subject: str, rows: int, columns: int) -> None:
    """Refuse data that exceeds `MAX_ROWS` or `MAX_COLUMNS`."""
    for count, limit, unit in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise InputError(f"{subject} has {count:,} {unit}, and the limit is {limit:,}.")


def check_fits(subject: str, rows: int, columns: int) -> None:
    """Refuse a float64 matrix that exceeds the limits, or too large for this machine."""
    check_shape(subject, rows, columns)
    hint = f"Keep fewer rows with {format_option('train_rows')} and {format_option('test_rows')}."
    require_memory(8 * rows * columns, f"{subject}, {rows:,} x {columns:,},", hint)


def make_read_only(array: np.ndarray) -> np.ndarray:
    """Make a fresh array read-only, so that `validate_matrix` can keep it without a copy."""
    array.flags.writeable = False
    return array


def validate_matrix(name: str, values: Any) -> Matrix:
    """Return ``values`` as a finite, read-only float64 (rows, columns), or refuse them."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.") from None
    if array.ndim not in (1, 2) or array.size == 0:
        raise InputError(
            f"{name} must be an array of shape (rows,) or (rows, columns) with at least one "
            f"number, not {type(values).__name__} of shape {array.shape}."
        )
    matrix = array[:, None] if array.ndim == 1 else array
    check_fits(name, *matrix.shape)
    if array.dtype.kind in "cmM":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}.")
    flags = matrix.flags
    if matrix.dtype != np.float64 or flags.writeable or not (flags.owndata and flags.c_contiguous):
        try:
            matrix = np.array(matrix, np.float64, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{name} must hold numbers ({error}). For class labels set classify=True; "
                "Dataset.from_frame encodes categories and can drop missing values."
            ) from None
    if np.ma.is_masked(values):
        matrix[np.ma.getmaskarray(values).reshape(matrix.shape)] = np.nan
    if not (matrix.min() > -LARGEST and matrix.max() < LARGEST):
        row, column = np.argwhere(~(np.abs(matrix) < LARGEST))[0]
        raise InputError(
            f"{name} holds {matrix[row, column]} in row {row}, column {column} (from 0). Values "
            f"must be finite and under {LARGEST:g} in size. Dataset.from_frame(..., "
            "drop_missing=True) leaves out rows with missing values."
        )
    return make_read_only(matrix)


def select_named_columns(name: str, values: Any, names: Sequence[object]) -> Any:
    """A DataFrame's columns in the order of ``names``. Without any of them, it is unchanged."""
    header = [str(column) for column in getattr(values, "columns", ())]
    if not header or len(set(header)) < len(header):
        return values
    lookup = ColumnLookup(header, name)
    indices = [None if column is None else lookup.get_index(str(column)) for column in names]
    missing_columns = [
        column for column, index in zip(names, indices, strict=True) if index is None
    ]
    if len(missing_columns) == len(names):
        return values
    if missing_columns:
        raise InputError(
            f"{name} has no column {format_list(missing_columns)}. It has {format_list(header)}."
        )
    return values[[values.columns[index] for index in indices]]


def validate_points(name: str, values: Any, names: Sequence[object]) -> Matrix:
    """`validate_matrix` for new rows of known columns, where a flat list of them all is one row."""
    if hasattr(values, "to_frame") and len(values) == len(names) > 1:
        values = values.to_frame().T
    matrix = validate_matrix(name, select_named_columns(name, values, names))
    is_one_row = matrix.shape == (len(names), 1) and np.ndim(values) == 1
    return matrix.T if is_one_row else matrix


def is_pandas(values: object, *class_names: str) -> bool:
    """Return whether ``values`` is an instance of one of pandas' classes."""
    # A caller that holds a DataFrame has imported pandas; other callers need not.
    pandas = sys.modules.get("pandas")
    return pandas is not None and any(isinstance(values, getattr(pandas, n)) for n in class_names)


def get_header(values: Any) -> list[str] | None:
    """Return the column names of a DataFrame or of a named Series; otherwise None."""
    if is_pandas(values, "DataFrame"):
        return list(values.columns)
    return [values.name] if is_pandas(values, "Series") and values.name is not None else None


def validate_row_order(x_name: str, x: Any, y_name: str, y: Any) -> None:
    """Rows pair by position, which is not what pandas users expect after sorting one side."""
    if not all(is_pandas(v, "DataFrame", "Series") for v in (x, y)):
        return
    if len(x) == len(y) and not x.index.equals(y.index) and x.index.isin(y.index).all():
        raise InputError(
            f"{x_name} and {y_name} list the same index in different orders. Pass "
            f"{y_name}.loc[{x_name}.index], or {y_name}.to_numpy() to pair rows by position."
        )
