"""Identifying a table file's format from its content, and calling that format's reader."""

import re
from collections.abc import Collection
from pathlib import Path

from bnn_vs_gp.data.names import normalize_name
from bnn_vs_gp.data.options import DataOptions
from bnn_vs_gp.data.readers.arff import ARFF_SIGNATURE, read_arff
from bnn_vs_gp.data.readers.cells import Table
from bnn_vs_gp.data.readers.delimited import read_delimited
from bnn_vs_gp.data.readers.files import convert_to_utf8, read_bytes
from bnn_vs_gp.data.readers.parquet import PARQUET_SIGNATURE, read_parquet
from bnn_vs_gp.data.readers.workbook import WORKBOOK_SIGNATURES, read_workbook
from bnn_vs_gp.validation import InputError

# Patterns of the first bytes of well-known formats that have no reader.
UNSUPPORTED_FORMATS = {
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an HDF5 or netCDF file": rb"\x89HDF|CDF[\x01\x02\x05]",
    "a NumPy npy file": rb"\x93NUMPY",
    "a pickle": rb"\x80[\x02-\x05]",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0",
    "an SQLite database": rb"SQLite format 3\0",
    "an SPSS file": rb"\$FL[23]@",
    "a Stata file": rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}",
    "an R data file": rb"RD[XA][23]\n|X\n\0\0\0",
    "a PDF document": rb"%PDF-\d",
    "an image": rb"\x89PNG|\xff\xd8\xff",
    "a tar archive": rb"(?s).{257}ustar[\0 ][0 ]",
    "a 7z, RAR or Zstandard archive": rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd",
    "compressed, without the suffix .gz, .bz2 or .xz": rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ",
    "a JSON file": rb'\s*(\[\s*[\[{]|\{\s*"|\[[-\d.eE, ]+\]\s)',
    "an HTML or XML file": rb"(?i)\s*<(\?xml|!doctype|html|table)\b",
    "a Matrix Market file": rb"%%MatrixMarket",
    "a LIBSVM file": rb"[-+\d.]+( +\d+:[-+\d.eE]+){2,} *[\r\n]",
    "a Git LFS pointer": rb"version https://git-lfs",
}


def read_table_file(path: Path, options: DataOptions, names: Collection[str] = ()) -> Table:
    """Read a table of any format. ``names`` are column names that its header should contain."""
    content, expected_keys = read_bytes(path), {normalize_name(name) for name in names}
    if content.startswith(PARQUET_SIGNATURE):
        return read_parquet(content, path.name)
    if content.startswith(WORKBOOK_SIGNATURES):
        return read_workbook(content, path.name, options, expected_keys)
    _reject_unsupported_format(content, path.name)
    content = convert_to_utf8(content, path.name, options.encoding)
    # A byte order mark hides the signature of a text format until here.
    _reject_unsupported_format(content, path.name)
    if ARFF_SIGNATURE.match(content):
        return read_arff(content.decode(), path.name)
    return read_delimited(content, path.name, options, expected_keys)


def _reject_unsupported_format(content: bytes, source: str) -> None:
    for description, signature in UNSUPPORTED_FORMATS.items():
        if re.match(signature, content):
            raise InputError(
                f"{source} is {description}, which cannot be read as a table. Save the data as "
                "CSV, xlsx or Parquet, or load it in Python and call Dataset.from_frame."
            )
