"""Selecting the reader for a file or directory of images or arrays."""

import re
from pathlib import Path

import numpy as np

from bnn_vs_gp.data.options import DataOptions, format_list, format_option
from bnn_vs_gp.data.readers.cifar import read_cifar
from bnn_vs_gp.data.readers.idx import IDX_NAME, read_idx
from bnn_vs_gp.data.readers.npz import read_npz
from bnn_vs_gp.data.readers.parquet import read_parquet_images
from bnn_vs_gp.data.readers.part import Part
from bnn_vs_gp.data.readers.pixel_table import read_pixel_table
from bnn_vs_gp.validation import InputError

DATA_NAME = re.compile(rf"{IDX_NAME.pattern}|\.(csv|tsv|npz|parquet|bin)(\.gz)?$")
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".tif", ".tiff", ".webp"}
SPLIT_NAMES = (re.compile("train|data_batch"), re.compile("test|t10k"))


def is_array_source(path: Path) -> bool:
    """Return whether ``path`` is a directory, an IDX file or an npz file, and not a table."""
    is_idx = IDX_NAME.search(path.name) and path.suffix not in (".csv", ".tsv", ".txt", ".xlsx")
    return path.is_dir() or path.suffix.lower() == ".npz" or bool(is_idx)


def read_parts(path: Path, options: DataOptions) -> tuple[Part, Part | None]:
    """Read the rows of a file or directory, and its test rows if it has separate ones."""
    if path.is_dir():
        return _read_directory(path, options)
    if path.suffix.lower() == ".npz":
        return read_npz(path)
    if is_array_source(path):
        return read_idx(path), None
    if path.suffix == ".bin":
        return read_cifar(path), None
    return (path.suffix == ".parquet" and read_parquet_images(path)) or read_pixel_table(
        path, options
    ), None


def _read_directory(directory: Path, options: DataOptions) -> tuple[Part, Part | None]:
    """Read entries named for their split, or else one subdirectory of images for each class."""
    entries = sorted(p for p in directory.iterdir() if not p.name.startswith("."))
    subdirectories = [entry for entry in entries if entry.is_dir()]
    split_paths = []
    for split in SPLIT_NAMES:
        named = [p for p in entries if split.search(p.name.lower()) and "label" not in p.name]
        usable = [p for p in named if p.is_dir() or DATA_NAME.search(p.name)]
        # A download often has a file both compressed and decompressed.
        split_paths.append(
            [p for p in usable if not (p.suffix == ".gz" and p.with_suffix("") in usable)]
        )
    if split_paths[0]:
        train, test = (
            _concatenate_shards(paths, options) if paths else None for paths in split_paths
        )
        assert train is not None
        return train, test
    images = [
        p
        for sub in subdirectories
        for p in sorted(sub.iterdir())
        if p.suffix.lower() in IMAGE_SUFFIXES
    ]
    if images:
        labels = np.array([image.parent.name for image in images])
        return Part(directory.name, np.array(images, object), labels), None
    if len(subdirectories) == 1:
        return _read_directory(subdirectories[0], options)
    raise InputError(
        f"Found no images in the directory {str(directory)!r}. It should hold IDX, CSV, npz, "
        "Parquet or CIFAR-10 binary files with train and test in their names, or a directory of "
        f"images for each class. It holds "
        f"{format_list(entry.name for entry in entries) or 'nothing'}."
    )


def _concatenate_shards(paths: list[Path], options: DataOptions) -> Part:
    """Concatenate numbered shards. Other files could be two data sets, or one data set twice."""
    if len({re.sub(r"\d+", "", path.name) for path in paths}) > 1:
        raise InputError(
            f"Several files could hold the same rows: {format_list(path.name for path in paths)}. "
            f"Pass the training file itself, and {format_option('test')}."
        )
    parts = [read_parts(path, options)[0] for path in paths]
    if len(parts) == 1:
        return parts[0]
    labels = [part.y for part in parts if part.y is not None]
    if len({part.x.shape[1:] for part in parts}) > 1 or len(labels) != len(parts):
        raise InputError(f"{format_list(path.name for path in paths)} differ in shape.")
    source = f"{paths[0].name} to {paths[-1].name}"
    return Part(source, np.concatenate([part.x for part in parts]), np.concatenate(labels))
