"""Class labels: detecting, validating and indexing them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.data.arrays import MAX_CATEGORIES, make_read_only, validate_matrix
from bnn_vs_gp.data.names import split_words
from bnn_vs_gp.data.options import format_list, format_option
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from collections.abc import Sequence

    from jaxtyping import Float, Int, Shaped
    from numpy.typing import ArrayLike

type Label = str | int | float

# So many distinct labels are plausible in a table of any size.
SMALL_CLASS_COUNT = 20
CLASS_NAME = re.compile(
    r"(.* )?(class|label|category|species|cultivar|variety|cluster|digit|diagnosis|type|kind"
    r"|klasse|classe|clase|categoria|kategorie)(es|s)?( (id|index|idx|code|no|number))?"
)


def infer_classification(name: str, values: Float[np.ndarray, " row"], notes: list[str]) -> bool:
    """Whether a numeric target holds class labels, where ``classify`` is not set.

    Raises:
        InputError: If its name and its values leave that ambiguous.
    """
    has_class_name = bool(CLASS_NAME.fullmatch(split_words(name)))
    if not (has_class_name or split_words(name) == "target") or (values % 1 != 0).any():
        return False
    levels = np.unique(values)
    if has_class_name and 2 <= len(levels) <= SMALL_CLASS_COUNT:
        notes.append(
            f"Took the integers in {format_list([name])} as class labels. For regression, set "
            "classify=False (--no-classify)."
        )
        return True
    # scikit-learn's data sets number their classes from 0, in a column named "target".
    is_enumeration = 2 < len(levels) <= 10 and np.array_equal(levels, np.arange(len(levels)))
    if 2 < len(levels) <= len(values) / 2 and (has_class_name or is_enumeration):
        raise InputError(
            f"The target {format_list([name])} holds {len(levels):,} distinct integers, which may "
            "be class labels. Set classify=True (--classify) or classify=False (--no-classify)."
        )
    return False


def describe_classes(classes: tuple[Label, ...]) -> str:
    """The note that lists the classes."""
    return f"Classifying into {len(classes)} classes: {format_list(classes)}."


def validate_labels(name: str, values: ArrayLike) -> Shaped[np.ndarray, " row"]:
    """Return one label for each row. A one-hot row's label is the index of its set column."""
    labels = np.asarray(values)
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked labels. Remove those rows.")
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif _is_one_hot(labels):
        labels = labels.argmax(1)
    if labels.ndim != 1 or not len(labels):
        raise InputError(
            f"{name} must hold labels or one-hot rows, but is neither: its shape is {labels.shape}."
        )
    if labels.dtype.kind == "O":
        for row, label in enumerate(labels):
            if not isinstance(label, str) and str(label) in ("None", "nan", "<NA>"):
                raise InputError(f"{name} has no label in row {row} (from 0).")
        labels = np.array(labels.tolist())
    if labels.dtype.kind == "f" and (validate_matrix(name, labels) % 1 == 0).all():
        return labels.astype(int)
    return labels.astype(str) if labels.dtype.kind == "S" else labels


def _is_one_hot(values: np.ndarray) -> bool:
    if values.ndim != 2 or not values.size or values.dtype.kind not in "fiub":
        return False
    return bool(((values == values.max()).sum(1) == 1).all())


def find_classes(labels: Shaped[np.ndarray, " row"]) -> tuple[Label, ...]:
    """Return the distinct ``labels``, sorted."""
    classes = np.unique(labels)
    if not 2 <= len(classes) <= min(max(len(labels) / 2, SMALL_CLASS_COUNT), MAX_CATEGORIES):
        raise InputError(
            f"The target cannot be class labels: it has {len(classes):,} distinct in "
            f"{len(labels):,} rows ({format_list(classes[:3])}). There can be 2 to "
            f"{MAX_CATEGORIES:,} classes, which must repeat. Check {format_option('target')} and "
            f"{format_option('classify')}."
        )
    return tuple(classes.tolist())


def find_class_indices(
    labels: Shaped[np.ndarray, " row"], classes: Sequence[Label]
) -> Int[np.ndarray, " row"]:
    """Return each label's index in ``classes``."""
    class_array = np.array(classes)
    order = np.argsort(class_array)
    indices = order.take(np.searchsorted(class_array[order], labels), mode="clip")
    if (is_unknown := class_array[indices] != labels).any():
        raise InputError(
            f"The label {labels[is_unknown.argmax()].item()!r} is not in classes, {list(classes)}. "
            "To take the classes from the labels, set classify=True instead."
        )
    return indices


def validate_class_targets(
    y_train: ArrayLike, y_test: ArrayLike | None, classes: Sequence[Label] | None
) -> tuple[Shaped[np.ndarray, " row"], Shaped[np.ndarray, " point"] | None, tuple[Label, ...]]:
    """Return the read-only training and test labels, and the classes: by default, those in them."""
    if classes is not None:
        classes = tuple(np.array(classes, ndmin=1).tolist())
        if len(set(classes)) < len(classes) or not classes:
            raise InputError(f"classes must list each class once, not {list(classes)}.")
    train = _read_labels("y_train", y_train, classes)
    test = train[:0] if y_test is None else _read_labels("y_test", y_test, classes)
    labels = np.concatenate([train, test])
    classes = classes or find_classes(labels)
    labels = make_read_only(np.array(classes)[find_class_indices(labels, classes)])
    return labels[: len(train)], None if y_test is None else labels[len(train) :], classes


def _read_labels(
    name: str, values: ArrayLike, classes: Sequence[Label] | None
) -> Shaped[np.ndarray, " row"]:
    """Apply `validate_labels`, where any ``classes`` name the columns of one-hot rows."""
    labels, shape = validate_labels(name, values), np.shape(values)
    if classes is None or shape[1:] in ((), (1,)):
        return labels
    if shape[1] != len(classes):
        raise InputError(f"classes has {len(classes)} labels for {shape[1]} columns of {name}.")
    return np.array(classes)[labels]
