"""Reading a file's bytes within the size limit, and decoding them."""

import bz2
import codecs
import gzip
import lzma
import zlib
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path

import chardet

from bnn_vs_gp.backend.memory import get_memory_limit
from bnn_vs_gp.data.options import format_option
from bnn_vs_gp.limits import MAX_FILE_BYTES
from bnn_vs_gp.validation import InputError

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
DECOMPRESSORS: dict[str, Callable[..., BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
# Peak bytes of memory for each byte of a text file.
TEXT_MEMORY_FACTOR = 12


def read_bytes(path: Path, memory_factor: int = TEXT_MEMORY_FACTOR) -> bytes:
    """Return the decompressed content, unless ``memory_factor`` times its size exceeds memory."""
    max_size = min(MAX_FILE_BYTES, get_memory_limit() // memory_factor)
    try:
        with DECOMPRESSORS.get(path.suffix.lower(), open)(path, "rb") as file:
            # Seeking finds a compressed file's size without holding its content.
            if not (file.seekable() and file.seek(max_size) == max_size and file.read(1)):
                if file.seekable():
                    file.seek(0)
                return file.read()
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {str(path)!r}: {reason}.") from None
    raise InputError(
        f"{path.name} holds more than {max_size / 1e9:.2g} GB, which is the limit for a file on "
        "this machine. Save fewer of its rows."
    )


def decode_text(content: bytes) -> str:
    """Decode Unicode or Windows-1252 text."""
    return convert_to_utf8(content, "The file").decode()


def convert_to_utf8(content: bytes, source: str, encoding: str | None = None) -> bytes:
    """Convert text from ``encoding``, by default Unicode or Windows-1252, to UTF-8."""
    # A sample suffices for ASCII; otherwise any byte may rule out UTF-8.
    is_ascii = content.isascii()
    sample_size = chardet.DEFAULT_MAX_BYTES if is_ascii else len(content)
    encoding = (
        encoding
        or chardet.detect(content, include_encodings=ENCODINGS, max_bytes=sample_size)["encoding"]
    )
    hint = f"Set {format_option('encoding')} to its text encoding."
    try:
        if encoding and not (is_ascii and encoding == "utf-8"):
            content = content.decode(encoding).encode()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{source} is not valid {encoding} ({error}). {hint}") from None
    if encoding is None:
        raise InputError(f"{source} is not text, or is in an unknown encoding. {hint}")
    if (offset := content.find(b"\0")) >= 0:
        line_number = content.count(b"\n", 0, offset) + 1
        raise InputError(
            f"{source}, line {line_number} has a NUL character. Remove it, or check "
            f"{format_option('encoding')}."
        )
    return content.removeprefix(codecs.BOM_UTF8)
