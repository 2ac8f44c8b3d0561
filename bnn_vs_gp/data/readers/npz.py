"""NumPy's npz archives."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.data.names import normalize_name
from bnn_vs_gp.data.options import format_list
from bnn_vs_gp.data.readers.part import Part
from bnn_vs_gp.validation import InputError


def read_npz(path: Path) -> tuple[Part, Part | None]:
    """Read the training arrays, and the test arrays if there are any."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        require_memory(size, path.name, "Save fewer of its rows.")
        with np.load(path, allow_pickle=False) as file:
            arrays = {normalize_name(name): file[name] for name in file.files}
    except InputError:
        raise
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {str(path)!r} as an npz file: {error}.") from None

    def find_array(split: str, *stems: str) -> np.ndarray | None:
        names = (name for stem in stems for name in (stem + split, split + stem))
        return next((arrays[name] for name in names if name in arrays), None)

    def find_part(split: str) -> Part | None:
        x = find_array(split, "x", "images", "inputs")
        return (
            None if x is None else Part(path.name, x, find_array(split, "y", "labels", "targets"))
        )

    test = find_part("test")
    if (train := find_part("train") or find_part("") or test) is None:
        raise InputError(
            f"{path.name} should hold x and y, or x_train, y_train, x_test and y_test. It holds "
            f"{format_list(arrays) or 'nothing'}."
        )
    return train, None if test is train else test
