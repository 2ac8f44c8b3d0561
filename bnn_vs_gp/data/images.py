"""Labelled images and saved arrays. Rows are chosen first, and only then become float64."""

import hashlib
import math
from pathlib import Path

import numpy as np

from bnn_vs_gp.data import readers
from bnn_vs_gp.data.arrays import check_fits, make_read_only
from bnn_vs_gp.data.fields import DatasetFields
from bnn_vs_gp.data.labels import (
    describe_classes,
    find_class_indices,
    find_classes,
    validate_labels,
)
from bnn_vs_gp.data.options import DataOptions
from bnn_vs_gp.data.readers.part import Part
from bnn_vs_gp.data.shapes import IntVector, Matrix
from bnn_vs_gp.data.splits import RowSet, select_rows
from bnn_vs_gp.validation import InputError


def scale_images(x: Matrix) -> Matrix:
    """Give each row mean 0 and variance 1, in place, as Lee et al. (2018) do. Blanks stay 0."""
    x -= x.mean(axis=1, keepdims=True)
    sd = np.sqrt(np.einsum("ij,ij->i", x, x) / x.shape[1])
    x /= np.where(sd > 0, sd, 1)[:, None]
    return x


def load_arrays(train: Part, test: Part | None, options: DataOptions, name: str) -> DatasetFields:
    """Split, subsample and encode. Rows with more than one axis are images."""
    parts = [train] if test is None else [train, test]
    for part in parts:
        if part.x.ndim == 0 or not len(part.x) or part.x.dtype.kind not in "fiubO":
            raise InputError(f"{part.source} holds no rows of numbers.")
        if part.y is not None and part.y.shape[:1] != part.x.shape[:1]:
            raise InputError(
                f"{part.source} has {len(part.x):,} rows, but targets of shape {part.y.shape}."
            )
    if train.y is None:
        raise InputError(f"Found no labels or targets for {train.source}.")
    images = options.images or any(p.x.ndim > 2 or p.x.dtype.kind == "O" for p in parts)
    targets = [part.y for part in parts if part.y is not None]
    if len({part[0].size for part in targets}) > 1:
        raise InputError(f"The training and test targets of {name} differ in shape.")
    y = np.concatenate([part.reshape(len(part), -1) for part in targets])

    notes = [f"Read {len(p.x):,} {'images' if images else 'rows'} from {p.source}." for p in parts]
    classes = None
    has_integer_labels = images and y.dtype.kind not in "US" and np.array_equal(y, np.round(y))
    if (
        y.dtype.kind in "US"
        or options.classify
        or (has_integer_labels and options.classify is None)
    ):
        row_labels = validate_labels("The target", y)
        classes = find_classes(row_labels)
        y = find_class_indices(row_labels, classes)[:, None]
        notes.append(describe_classes(classes))
    elif y.dtype.kind not in "fiub":
        raise InputError(f"The targets of {name} must be real numbers or text, not {y.dtype}.")
    y_train, y_test = y[: len(train.x)], y if test is None else y[len(train.x) :]

    def build_row_set(part: Part, targets: Matrix, limit: int | None) -> RowSet:
        is_selected = test is None or (limit is not None and limit < len(part.x))
        matrices = [_get_row_keys(part)] if is_selected else []
        if not len(targets):
            return RowSet(np.arange(len(part.x)), matrices)
        labels = None if classes is None else targets[:, 0]
        return RowSet(np.arange(len(part.x)), [*matrices, targets], labels)

    def select_targets(targets: Matrix, rows: IntVector) -> np.ndarray:
        return targets[rows] if classes is None else np.array(classes)[targets[rows, 0]]

    train_rows, test_rows, selection_notes = select_rows(
        build_row_set(train, y_train, options.train_rows),
        None if test is None else build_row_set(test, y_test, options.test_rows),
        options,
    )
    if images:
        notes.append("Scaled each image to mean 0 and variance 1.")
    return DatasetFields(
        x_train=_build_inputs(train, train_rows, images),
        y_train=select_targets(y_train, train_rows),
        x_test=_build_inputs(test or train, test_rows, images),
        y_test=select_targets(y_test, test_rows) if len(y_test) else None,
        classes=classes,
        images=images,
        notes=notes + selection_notes,
    )


def _get_row_keys(part: Part) -> Matrix:
    """A matrix whose rows are equal where the inputs are. Image files are hashed, not decoded."""
    if part.x.dtype.kind != "O":
        return part.x.reshape(len(part.x), -1)
    try:
        contents = (item.read_bytes() if isinstance(item, Path) else item for item in part.x)
        digests = b"".join(hashlib.blake2b(item, digest_size=8).digest() for item in contents)
    except OSError as error:
        raise InputError(f"Cannot read an image in {part.source}: {error}.") from None
    return np.frombuffer(digests, "<u4").reshape(-1, 2)


def _build_inputs(part: Part, rows: IntVector, images: bool) -> Matrix:
    is_encoded = part.x.dtype.kind == "O"
    shape = (
        readers.decode_image(part.x[rows[0]], part.source).shape if is_encoded else part.x.shape[1:]
    )
    check_fits(part.source, len(rows), size := math.prod(shape))
    x = np.empty((len(rows), size))
    if is_encoded:
        for index, row in enumerate(rows):
            pixels = readers.decode_image(part.x[row], part.source)
            if pixels.shape != shape:
                raise InputError(
                    f"The images in {part.source} differ in shape: {shape} and {pixels.shape}."
                )
            x[index] = pixels.ravel()
    else:
        x[:] = part.x[rows].reshape(x.shape)
    return make_read_only(scale_images(x) if images else x)
