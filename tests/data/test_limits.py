"""Input that exceeds a limit is refused before anything large is allocated."""

import gzip
import io
import re
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pytest

import bnn_vs_gp as bg
from bnn_vs_gp.limits import MAX_COLUMNS, MAX_ROWS

READ_UNDER_LIMITS = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (3 * 10**9, 3 * 10**9))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import bnn_vs_gp as bg
for path in sys.argv[1:]:
    try:
        bg.read_table(path, categorical="c")
    except bg.InputError as error:
        print(error)
assert "jax" not in sys.modules
"""


def build_xlsx(dimension, **extra_cells):
    """Build a sheet of three rows whose <dimension> element says ``dimension``."""
    workbook = openpyxl.Workbook()
    for row in [["c", "y"], [0.5, 2], [1.5, 3]]:
        workbook.active.append(row)
    workbook.active["XFD900000"].number_format = "0.0"  # A style without a value takes no memory.
    for reference, value in extra_cells.items():
        workbook.active[reference] = value
    workbook.save(original := io.BytesIO())
    element = f'<dimension ref="{dimension}"'.encode()
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(edited := io.BytesIO(), "w") as copy:
        for name in source.namelist():
            copy.writestr(name, re.sub(rb'<dimension ref="[^"]*"', element, source.read(name)))
    return edited.getvalue()


@pytest.mark.parametrize("dimension", ["A1", "A1:XFD1048576"])
def test_small_sheet_is_read_whatever_its_dimension_says(read_content, dimension):
    assert read_content(build_xlsx(dimension), "table.xlsx").y_train.ravel().tolist() == [2, 3]


@pytest.mark.integration
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_files_under_memory_and_time_limits(write_file):
    cases = {
        write_file("c,y\n" + "1,2\n" * (MAX_ROWS + 1000), "long.csv"): f"limit is {MAX_ROWS:,}",
        write_file(("1," * MAX_COLUMNS + "2\n") * 3, "wide.csv"): f"limit is {MAX_COLUMNS:,}",
        write_file(gzip.compress(b"1,2\n" * 10**6) * 1000, "compressed.csv.gz"): "limit for a file",
        write_file(
            "c,y\n" + "".join(f"a{i},1.5\n" for i in range(40_000)), "many.csv"
        ): "GB of memory",
        write_file(build_xlsx("A1:XFD1000000", XFD1000000="stray"), "stray.xlsx"): "stray cells",
        write_file(build_xlsx("A1:B3", CL1000000="stray"), "understated.xlsx"): "stray cells",
    }
    process = subprocess.run(
        [sys.executable, "-c", READ_UNDER_LIMITS, *cases], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    for message, expected in zip(process.stdout.splitlines(), cases.values(), strict=True):
        assert expected in message


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((MAX_ROWS + 1, 1), "rows, and the limit"),
        ((1, MAX_COLUMNS + 1), "columns, and the limit"),
        ((MAX_ROWS, MAX_COLUMNS), r"4,000.0 GB of memory.*--train-rows"),
    ],
)
def test_arrays(shape, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Dataset(np.broadcast_to(np.uint8(0), shape), [1], [1])
