"""Training and test rows, validated once on construction."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bnn_vs_gp.data import tables
from bnn_vs_gp.data.arrays import (
    get_header,
    is_pandas,
    make_read_only,
    validate_matrix,
    validate_points,
    validate_row_order,
)
from bnn_vs_gp.data.duplicates import find_duplicates, has_few_distinct_rows, hash_rows
from bnn_vs_gp.data.labels import (
    Label,
    find_class_indices,
    infer_classification,
    validate_class_targets,
)
from bnn_vs_gp.data.options import DataOptions
from bnn_vs_gp.data.outliers import ARRAY_NOTE_PREFIX, TABLE_NOTE_PREFIX, describe_outliers
from bnn_vs_gp.data.shapes import Mask, Matrix
from bnn_vs_gp.data.splits import RowSet, select_rows
from bnn_vs_gp.validation import InputError, validate_boolean

if TYPE_CHECKING:
    import pandas as pd
    from jaxtyping import Bool, Float, Shaped
    from numpy.typing import ArrayLike

    from bnn_vs_gp.data.tables.encoder import Encoder

DUPLICATE_NOTE_PREFIX = "Test rows that are copies of training rows: "


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Dataset:
    """Training rows, and the test rows at which both models predict.

    Takes arrays, lists, Series and DataFrames, and holds read-only float64 copies. A
    one-dimensional ``x`` is one input, or one test row of several inputs. DataFrames are matched
    by column name and encoded as in `from_frame`. With ``classify=True``, ``y`` holds labels;
    that is the default for integers in a Series named like "class". With ``classes``, ``y`` holds
    labels among those, or one-hot rows with a column for each.

    Attributes:
        x_train: (rows, inputs).
        y_train: (rows, outputs); or the labels, (rows,), if the targets are classes.
        x_test: (points, inputs).
        y_test: (points, outputs); or the labels, (points,); or None.
        name: What reports call the data.
        input_names: A name for each input.
        target_names: A name for each output, or for each class.
        classes: The distinct labels, in the order of a result's outputs: sorted, unless they were
            passed. None for regression.
        images: Whether each row is an image that has been scaled by itself, and so is not
            standardised again.
        notes: Sentences on what was read, encoded or left out.
        encoder: If the data came from a table, encodes new raw rows as the inputs were encoded,
            with ``encoder.encode_rows(frame_or_path)``. Otherwise None.
    """

    x_train: Float[np.ndarray, "row input"]
    y_train: Shaped[np.ndarray, "row *output"]
    x_test: Float[np.ndarray, "point input"]
    y_test: Shaped[np.ndarray, "point *output"] | None
    name: str
    input_names: tuple[str, ...]
    target_names: tuple[str, ...]
    classes: tuple[Label, ...] | None
    images: bool
    notes: tuple[str, ...]
    encoder: Encoder | None

    def __init__(
        self,
        x_train: ArrayLike,
        y_train: ArrayLike,
        x_test: ArrayLike,
        y_test: ArrayLike | None = None,
        *,
        name: str = "data",
        input_names: Sequence[str] | None = None,
        target_names: Sequence[Label] | None = None,
        classify: bool | None = None,
        classes: Sequence[Label] | None = None,
        images: bool = False,
        notes: Sequence[str] = (),
        encoder: Encoder | Mapping[str, Any] | None = None,
    ) -> None:
        validate_row_order("x_train", x_train, "y_train", y_train)
        validate_row_order("x_test", x_test, "y_test", y_test)
        notes = list(notes)
        is_classification = classes is not None or _resolve_classify(classify, y_train, notes)
        if isinstance(encoder, Mapping):
            encoder = tables.Encoder.from_dict(encoder)
        if input_names is None and is_pandas(x_train, "DataFrame"):
            x_train, x_test, encoder, table_notes = tables.encode_input_frames(x_train, x_test)
            input_names, notes = encoder.input_names, notes + table_notes

        x_train, x_test, x_names = _validate_columns("x", x_train, x_test, input_names)
        if is_classification:
            y_train, y_test, classes = validate_class_targets(y_train, y_test, classes)
            y_names = _validate_names(
                "y", classes if target_names is None else target_names, len(classes)
            )
        else:
            y_train, y_test, y_names = _validate_columns("y", y_train, y_test, target_names)
        _check_size("rows", 0, x_train=x_train, y_train=y_train)
        if y_test is not None:
            _check_size("rows", 0, x_test=x_test, y_test=y_test)
        vars(self).update(
            x_train=x_train,
            y_train=y_train,
            x_test=x_test,
            y_test=y_test,
            name=str(name),
            input_names=x_names,
            target_names=y_names,
            classes=classes,
            images=bool(images),
            # An encoder does not describe inputs that have since been replaced.
            encoder=encoder if encoder is not None and encoder.input_names == x_names else None,
        )
        # Notes derived from the arrays are derived again, so that a copy has each once, up to date.
        notes = [n for n in notes if not n.startswith((DUPLICATE_NOTE_PREFIX, ARRAY_NOTE_PREFIX))]
        is_scored, duplicate_notes = self._find_scored_rows()
        if classes is None and not any(note.startswith(TABLE_NOTE_PREFIX) for note in notes):
            notes += self._describe_outliers()
        vars(self).update(_is_scored=make_read_only(is_scored), notes=(*notes, *duplicate_notes))

    def _find_scored_rows(self) -> tuple[Mask, list[str]]:
        """The value of `is_scored`, and a note if any test row is a copy."""
        all_rows = np.ones(len(self.x_test), bool)
        if self.y_test is None:
            return all_rows, []
        train = self.x_train, self._build_target_matrix(self.y_train)
        test = self.x_test, self._build_target_matrix(self.y_test)
        is_duplicate = find_duplicates(train, test)
        if not is_duplicate.any():
            return all_rows, []
        row_counts = np.unique_counts(np.r_[hash_rows(train), hash_rows(test)]).counts
        columns = (
            np.concatenate(halves)
            for train_matrix, test_matrix in zip(train, test, strict=True)
            for halves in zip(train_matrix.T, test_matrix.T, strict=True)
        )
        if has_few_distinct_rows(row_counts, columns):
            return all_rows, []
        note = f"{DUPLICATE_NOTE_PREFIX}{is_duplicate.sum():,} of {len(is_duplicate):,}."
        if is_duplicate.all():
            return all_rows, [f"{note} The scores measure the fit, not prediction of new rows."]
        return ~is_duplicate, [f"{note} They are predicted, but only the new rows are scored."]

    def _describe_outliers(self) -> list[str]:
        train_count = len(self.y_train)
        y = self.y_train if self.y_test is None else np.concatenate([self.y_train, self.y_test])

        def format_row(row: int) -> str:
            return f"y_train[{row}]" if row < train_count else f"y_test[{row - train_count}]"

        return describe_outliers(y, self.target_names, ARRAY_NOTE_PREFIX, format_row)

    @staticmethod
    def from_frame(
        frame: pd.DataFrame,
        target: str | Sequence[str] | None = None,
        test: pd.DataFrame | None = None,
        *,
        name: str = "data",
        **options: Any,
    ) -> Dataset:
        """Make a data set from a DataFrame, as `read_table` does from a file.

        Args:
            frame: The rows, inputs and target together.
            target: The column to predict, or several. The default is the last.
            test: A DataFrame of test rows. The default is a seeded split of ``frame``.
            name: What reports call the data.
            **options: Those of `DataOptions`.
        """
        data_options = DataOptions.from_keywords(target=target, **options)
        return Dataset(**tables.load_frames(frame, test, data_options), name=name)

    def subsample(
        self,
        train_rows: int | None = None,
        test_rows: int | None = None,
        seed: int = 0,
        *,
        balance_classes: bool = False,
    ) -> Dataset:
        """Keep at most so many rows, drawn at random, whatever their order.

        Any classes keep their shares, or get equal ones with ``balance_classes``.
        """
        options = DataOptions(
            train_rows=train_rows,
            test_rows=test_rows,
            split_seed=seed,
            balance_classes=balance_classes,
        )
        train, test, notes = select_rows(
            self._build_row_set(self.x_train, self.y_train),
            self._build_row_set(self.x_test, self.y_test),
            options,
        )
        if not notes:
            return self
        return replace(
            self,
            x_train=self.x_train[train],
            y_train=self.y_train[train],
            x_test=self.x_test[test],
            y_test=None if self.y_test is None else self.y_test[test],
            notes=(*self.notes, *notes),
        )

    def _build_row_set(self, x: Matrix, y: np.ndarray | None) -> RowSet:
        if y is None:
            return RowSet(np.arange(len(x)), [x])
        y = self._build_target_matrix(y)
        return RowSet(np.arange(len(x)), [x, y], None if self.classes is None else y[:, 0])

    def _build_target_matrix(self, y: np.ndarray) -> Matrix:
        """Return ``y`` as numbers, (rows, columns): labels become one column of class indices."""
        return y if self.classes is None else find_class_indices(y, self.classes)[:, None]

    @property
    def is_scored(self) -> Bool[np.ndarray, " point"]:
        """Whether each test row counts in the scores, (points,). At least one does.

        A copy of a training row, in inputs and targets, does not count, unless the table has so
        few distinct rows that they coincide by chance, or every test row is a copy.
        """
        return vars(self)["_is_scored"]

    def fingerprint(self) -> str:
        """A hash of all that a result can depend on: the numbers and their names."""
        arrays = [self.x_train, self._build_target_matrix(self.y_train), self.x_test]
        if self.y_test is not None:
            arrays.append(self._build_target_matrix(self.y_test))
        labels = (self.input_names, self.target_names, self.classes, self.images)
        digest = hashlib.sha256(repr(([a.shape for a in arrays], labels)).encode())
        for array in arrays:
            digest.update(array.data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        outputs = "outputs" if self.classes is None else "classes"
        shape = (
            f"Dataset({self.name!r}, training rows: {len(self.x_train):,}, "
            f"test rows: {len(self.x_test):,}, inputs: {len(self.input_names):,}, "
            f"{outputs}: {len(self.target_names):,})"
        )
        return "\n  ".join([shape, *self.notes])


def _resolve_classify(classify: bool | None, y_train: ArrayLike, notes: list[str]) -> bool:
    if classify is not None:
        return validate_boolean("classify", classify)
    header = get_header(y_train)
    if header is None or len(header) > 1 or np.asarray(y_train).dtype.kind not in "fiu":
        return False
    return infer_classification(str(header[0]), validate_matrix("y_train", y_train)[:, 0], notes)


def _validate_columns(
    variable: Literal["x", "y"],
    train: ArrayLike,
    test: ArrayLike | None,
    names: Sequence[Label] | None,
) -> tuple[Matrix, Any, tuple[str, ...]]:
    """Return ``train`` and ``test`` as matrices with the same columns, and the columns' names."""
    header, train = get_header(train), validate_matrix(f"{variable}_train", train)
    column_names = _validate_names(variable, header if names is None else names, train.shape[1])
    if variable == "x" or test is not None:
        # A test DataFrame's columns are matched by name. Generated names match nothing.
        keys = [None] * len(column_names) if names is None else column_names
        test = validate_points(f"{variable}_test", test, header or keys)
        _check_size("columns", 1, **{f"{variable}_train": train, f"{variable}_test": test})
    return train, test, column_names


def _validate_names(
    variable: Literal["x", "y"], names: Sequence[Label] | None, count: int
) -> tuple[str, ...]:
    if names is None:
        return (variable,) if count == 1 else tuple(f"{variable}{i + 1}" for i in range(count))
    names = [names] if isinstance(names, str) else names
    if len(names) != count:
        parameter = "input_names" if variable == "x" else "target_names"
        raise InputError(f"{parameter} has {len(names)} names for {count} columns.")
    return tuple(map(str, names))


def _check_size(unit: str, axis: int, **pair: np.ndarray) -> None:
    (first, a), (second, b) = pair.items()
    if a.shape[axis] != b.shape[axis]:
        raise InputError(
            f"{first} and {second} must have the same number of {unit}, but their shapes "
            f"(rows, columns) are {a.shape} and {b.shape}."
        )
