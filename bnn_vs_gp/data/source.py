"""The entry point for every kind of data: tables, arrays, images, and image sets by name."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bnn_vs_gp.data import images, readers, tables
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.data.options import DataOptions, format_option
from bnn_vs_gp.validation import InputError


def read_data(source: str | Path, options: DataOptions | None = None, **changes: Any) -> Dataset:
    """Read any file or directory of data, or an image set by name.

    Args:
        source: A table (CSV, TSV, space-separated, xlsx, Parquet); an IDX or npz file; a
            directory of images; or ``"mnist"``, ``"fashion-mnist"`` or ``"cifar10"``.
        options: How to read it.
        **changes: Fields of `DataOptions`, such as ``train_rows=1000``.

    Returns:
        The data. Its ``notes`` say what was read, encoded and left out.
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Expected a path, not {type(source).__name__}. For a DataFrame, use "
            "Dataset.from_frame."
        )
    options = DataOptions.from_keywords(**vars(options or DataOptions()) | changes)
    path = Path(source).expanduser()
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 (resolve would follow links)
    if not os.path.lexists(path):
        path = readers.download_image_set(str(source))
    test = None if options.test is None else Path(options.test).expanduser()
    name = name if path.is_dir() else Path(name.removesuffix(".gz")).stem
    if not (options.images or any(readers.is_array_source(p) for p in (path, test) if p)):
        return Dataset(**tables.load_files(path, test, options), name=name)
    for setting in ("inputs", "categorical", "group", "drop_missing"):
        if getattr(options, setting):
            raise InputError(
                f"{format_option(setting)} is for tables, and {name} holds images or arrays."
            )
    train_part, test_part = readers.read_parts(path, options)
    if test is not None:
        first, second = readers.read_parts(test, options)
        test_part = second or first
    return Dataset(**images.load_arrays(train_part, test_part, options, name), name=name)


def read_table(
    path: str | Path,
    target: str | Sequence[str] | None = None,
    test: str | Path | None = None,
    **options: Any,
) -> Dataset:
    """Read a table as people save it: CSV, TSV, space-separated, xlsx or Parquet.

    Categories are one-hot encoded, and names and IDs are left out. An ambiguous cell is refused,
    with its line and the option that resolves it.

    Args:
        path: The file.
        target: The column to predict, or a list of them. The default is the last column.
        test: A file of test rows. The default is a seeded 80/20 split.
        **options: Other fields of `DataOptions`, such as ``inputs`` or ``drop_missing``.

    Returns:
        The data. Its ``notes`` say what was read, encoded and left out.
    """
    return read_data(path, target=target, test=test, **options)
