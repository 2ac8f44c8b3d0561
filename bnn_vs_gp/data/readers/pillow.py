"""PNG, JPEG and the other image formats that Pillow decodes."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from bnn_vs_gp.validation import InputError


def decode_image(encoded: Path | bytes, source: str) -> np.ndarray:
    """Return the pixels: (height, width), or (height, width, channels)."""
    try:
        with Image.open(encoded if isinstance(encoded, Path) else io.BytesIO(encoded)) as image:
            # A palette's indices are not intensities.
            return np.asarray(image.convert("RGB") if image.mode in ("P", "RGBA") else image)
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read an image in {source}: {error}.") from None
