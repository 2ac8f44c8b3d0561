"""Tables with one row of pixels for each image."""

from pathlib import Path

import numpy as np

from bnn_vs_gp.data.names import ColumnLookup
from bnn_vs_gp.data.options import DataOptions, format_list, format_option
from bnn_vs_gp.data.readers.formats import read_table_file
from bnn_vs_gp.data.readers.identifiers import is_identifier
from bnn_vs_gp.data.readers.part import Part
from bnn_vs_gp.data.readers.values import ColumnReader
from bnn_vs_gp.validation import InputError


def read_pixel_table(path: Path, options: DataOptions) -> Part:
    """Read the images. The label column is the target, "label", or the first or last column."""
    reader = ColumnReader(read_table_file(path, options), options)
    lookup = ColumnLookup(reader.names, path.name)
    skipped = {*lookup.find_indices("exclude", options.exclude), *[0] * is_identifier(reader, 0)}

    def read_values(index: int) -> np.ndarray:
        column = reader.read_column(index)
        if (is_missing := np.isnan(column.values)).any():
            reader.reject_cell(index, int(is_missing.argmax()), "is a missing value.")
        if column.labels:
            return np.array(column.labels)[column.values.astype(int)]
        as_bytes = column.values.clip(0, 255).astype(np.uint8)
        return as_bytes if np.array_equal(as_bytes, column.values) else column.values

    def score_as_pixel(index: int) -> tuple[bool, int]:
        """A corner pixel is nearly constant, or else takes more values than a label does."""
        counts = np.unique(columns[index], return_counts=True)[1]
        return bool(counts.max() > 0.9 * counts.sum()), len(counts)

    columns = {
        index: read_values(index) for index in range(len(reader.names)) if index not in skipped
    }
    if len(columns) < 2:
        raise InputError(f"{path.name} has no columns of pixels.")
    label_indices = [*lookup.find_indices("target", options.target), lookup.get_index("label")]
    target = next((index for index in label_indices if index in columns), None)
    if target is None:
        target = min(max(columns), min(columns), key=score_as_pixel)
    labels, pixels = columns.pop(target), np.stack(list(columns.values())).T
    if not options.images and (pixels.dtype != np.uint8 or len(columns) < 64):
        raise InputError(
            f"{path.name} does not look like pixels. For a table, pass the file itself, and "
            f"{format_option('test')}; for images, set {format_option('images')}."
        )
    # The extra axis marks the rows as images.
    return Part(
        f"{path.name}, with labels in {format_list([reader.names[target]])}",
        pixels[:, None],
        labels,
    )
