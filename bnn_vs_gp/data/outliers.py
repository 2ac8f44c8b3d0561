"""Target values so far from all others that they are probably typing errors."""

from collections.abc import Callable, Sequence

import numpy as np

from bnn_vs_gp.data.options import format_list
from bnn_vs_gp.data.shapes import IntVector, Matrix, Vector

# Skewed targets have long tails, but no gap of this ratio in their distances from the median.
MIN_GAP_RATIO = 20
MIN_ROW_COUNT = 8
MAX_OUTLIER_COUNT = 10
# A note that gives a line of a table stays true of that table; one that gives an index is renewed.
TABLE_NOTE_PREFIX = "Target outlier in "
ARRAY_NOTE_PREFIX = "Target outlier at "


def find_outliers(values: Vector) -> IntVector:
    """The indices of the few values that a wide gap separates from the rest, farthest first."""
    count = len(values)
    if count < MIN_ROW_COUNT:
        return np.empty(0, int)
    distances = np.abs(values - np.partition(values, count // 2)[count // 2])
    tail_size = min(2 + count // 20, MAX_OUTLIER_COUNT + 1)
    tail = np.sort(np.partition(distances, -tail_size)[-tail_size:])
    is_gap = (tail[1:] > MIN_GAP_RATIO * tail[:-1]) & (tail[:-1] > 0)
    if not is_gap.any():
        return np.empty(0, int)
    rows = np.flatnonzero(distances > tail[is_gap.argmax()])
    return rows[np.argsort(-distances[rows], kind="stable")]


def describe_outliers(
    y: Matrix, target_names: Sequence[str], prefix: str, format_row: Callable[[int], str]
) -> list[str]:
    """A note for each column of ``y`` that has outliers, with their locations and values."""
    notes = []
    for name, values in zip(target_names, y.T, strict=True):
        if len(rows := find_outliers(values)):
            others = np.delete(values, rows)
            cells = "; ".join(f"{format_row(row)} is {values[row]:.10g}" for row in rows)
            notes.append(
                f"{prefix}{cells}. All other values of {format_list([name])} are between "
                f"{others.min():.4g} and {others.max():.4g}. Check for a typing error."
            )
    return notes
