"""IDX files, the format of MNIST."""

import math
import re
from pathlib import Path

import numpy as np

from bnn_vs_gp.data.readers.files import read_bytes
from bnn_vs_gp.data.readers.part import Part
from bnn_vs_gp.validation import InputError

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
IDX_NAME = re.compile(r"[-._]idx\d?([-._]|$)|-ubyte")


def read_idx(path: Path) -> Part:
    """Read an IDX file of images, and the file of labels beside it if there is one."""
    label_path = path.with_name(path.name.replace("images", "labels").replace("idx3", "idx1"))
    labels = _read_idx_array(label_path) if label_path != path and label_path.exists() else None
    return Part(path.name, _read_idx_array(path), labels)


def _read_idx_array(path: Path) -> np.ndarray:
    """Parse two zero bytes, the dtype, the number of axes, the shape and big-endian values."""
    content = read_bytes(path, memory_factor=2)
    if len(content) < 4 or content[:2] != b"\0\0" or content[2] not in IDX_TYPES:
        raise InputError(f"{path.name} is not an IDX file.")
    dtype, data_offset = np.dtype(IDX_TYPES[content[2]]), 4 + 4 * content[3]
    shape = [int.from_bytes(content[i : i + 4]) for i in range(4, data_offset, 4)]
    if len(content) != data_offset + math.prod(shape) * dtype.itemsize:
        raise InputError(f"{path.name} is truncated or corrupt: it should hold {shape} values.")
    return np.frombuffer(content, dtype, offset=data_offset).reshape(shape)
