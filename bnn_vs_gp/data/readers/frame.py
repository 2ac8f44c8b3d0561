"""pandas DataFrames."""

import numpy as np
import pyarrow as pa

from bnn_vs_gp.data.arrays import check_fits
from bnn_vs_gp.data.readers.cells import Table, build_typed_table
from bnn_vs_gp.lazy import pd
from bnn_vs_gp.validation import InputError


def convert_frame(frame: object, source: str) -> Table:
    """Convert a DataFrame. Its index labels the rows in messages, and is not a column."""
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{source} must be a pandas DataFrame, not {type(frame).__name__}.")
    check_fits(source, *frame.shape)
    columns = []
    for name, series in frame.items():
        dtype = series.dtype
        if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
            cells = pa.array(series.to_numpy(), from_pandas=True)
        elif dtype.kind in "fiub" and not isinstance(dtype, pd.SparseDtype):
            cells = pa.array(series)
        else:
            cells = pa.array(series.astype("string"))
            cells = cells.dictionary_encode() if isinstance(dtype, pd.CategoricalDtype) else cells
        columns.append((str(name), cells))
    return build_typed_table(source, columns, frame.index.to_numpy())
