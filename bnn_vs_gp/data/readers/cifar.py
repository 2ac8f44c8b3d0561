"""The binary version of CIFAR-10."""

from pathlib import Path

import numpy as np

from bnn_vs_gp.data.readers.files import read_bytes
from bnn_vs_gp.data.readers.part import Part
from bnn_vs_gp.validation import InputError

RECORD_BYTES = 1 + 3 * 32 * 32


def read_cifar(path: Path) -> Part:
    """Read records of a label byte and 32 x 32 red, green and blue planes."""
    content = np.frombuffer(read_bytes(path, memory_factor=2), np.uint8)
    if len(content) % RECORD_BYTES:
        raise InputError(f"{path.name} is not a complete CIFAR-10 binary file.")
    records = content.reshape(-1, RECORD_BYTES)
    return Part(
        path.name, records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]
    )
