"""Weka's ARFF files, through SciPy's reader."""

import csv
import io
import re

import numpy as np
import pyarrow as pa

from bnn_vs_gp.data.arrays import check_shape
from bnn_vs_gp.data.readers.cells import Table, build_typed_table
from bnn_vs_gp.lazy import scipy
from bnn_vs_gp.validation import InputError

ARFF_SIGNATURE = re.compile(rb"(?:\s|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
QUOTED_VALUE = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")


def read_arff(text: str, source: str) -> Table:
    """Read a dense ARFF file. Nominal attributes are categorical, even if they hold numbers."""
    lines = io.StringIO(text, newline=None).readlines()
    data_lines = {
        line_number: line
        for line_number, line in enumerate(map(str.strip, lines), 1)
        if line and line[0] not in "%@"
    }
    check_shape(source, len(data_lines), 0)
    try:
        if any(line.startswith("{") for line in data_lines.values()):
            raise NotImplementedError("its rows are sparse")
        records, metadata = scipy.io.arff.loadarff(io.StringIO("".join(lines)))
        if "relational" in metadata.types():
            raise NotImplementedError("it has a relational attribute")
        # SciPy ignores the values after the last attribute, which an unquoted comma shifts there.
        for line_number, line in data_lines.items():
            if QUOTED_VALUE.sub("''", line).rstrip(",").count(",") >= len(metadata.names()):
                raise ValueError(f"line {line_number} has more values than there are attributes")
    except IndexError:
        raise _build_error(source, "a row has fewer values than there are attributes") from None
    except (
        scipy.io.arff.ArffError,
        ValueError,
        NotImplementedError,
        StopIteration,
        csv.Error,
    ) as error:
        raise _build_error(source, str(error) or "it has no @data section") from None

    columns = [(name.strip('"'), _convert_attribute(records[name])) for name in metadata.names()]
    return build_typed_table(source, columns, np.arange(1, len(records) + 1))


def _convert_attribute(values: np.ndarray) -> pa.Array:
    if values.dtype.kind == "S":
        return pa.array(values.astype(str), mask=values == b"?").dictionary_encode()
    return pa.array(values.astype("datetime64[s]") if values.dtype.kind == "M" else values)


def _build_error(source: str, reason: str) -> InputError:
    return InputError(
        f"{source} is an ARFF file that cannot be read: {reason.rstrip('.')}. The reader supports "
        "dense rows of numeric, date and ASCII nominal attributes; save other data as CSV."
    )
