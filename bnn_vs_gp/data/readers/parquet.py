"""Parquet files: plain tables, and encoded images with their labels."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bnn_vs_gp.data.arrays import check_fits
from bnn_vs_gp.data.readers.cells import Table, build_typed_table
from bnn_vs_gp.data.readers.files import read_bytes
from bnn_vs_gp.data.readers.part import Part
from bnn_vs_gp.validation import InputError

PARQUET_SIGNATURE = b"PAR1"


def read_parquet(content: bytes, source: str) -> Table:
    """Read a table, with any pandas index as its first columns."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        check_fits(source, file.metadata.num_rows, file.metadata.num_columns)
        arrow_table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is not a Parquet file that can be read ({error}).") from None
    # pandas stores its index last, where it would become the default target.
    index_names = (arrow_table.schema.pandas_metadata or {}).get("index_columns", [])
    columns = list(zip(arrow_table.column_names, arrow_table.columns, strict=True))
    columns.sort(key=lambda column: column[0] not in index_names)
    return build_typed_table(source, columns, np.arange(1, len(arrow_table) + 1))


def read_parquet_images(path: Path) -> Part | None:
    """Read encoded images and their labels, or return None if the file is a plain table."""
    try:
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path, memory_factor=4)))
        names = [field.name for field in file.schema_arrow if pa.types.is_struct(field.type)]
        if not names:
            return None
        arrow_table = file.read()
        images = arrow_table[names[0]].combine_chunks().field("bytes")
        return Part(path.name, images.to_numpy(False), np.array(arrow_table["label"].to_pylist()))
    except (pa.ArrowException, KeyError, OSError) as error:
        raise InputError(f"Cannot read images and labels from {path.name}: {error}.") from None
