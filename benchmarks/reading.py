"""Wall time and peak memory of reading tables: python benchmarks/reading.py"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import bnn_vs_gp as bg

# The file's style, and its numbers of rows and columns.
CASES = [
    ("plain", 500, 10),
    ("plain", 50_000, 10),
    ("plain", 500_000, 10),
    ("plain", 100, 20_000),
    ("integers", 5_000, 500),
    ("decimal commas", 500_000, 10),
    ("one text column", 500_000, 10),
    ("spaces", 50_000, 10),
]
DIALECTS = {"decimal commas": {"sep": ";", "decimal": ","}, "spaces": {"sep": " "}}
REPEAT_COUNT = 3


def read_with_pandas(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, **DIALECTS.get(path.stem, {}))


# For each reader, the function that prepares its argument from the path, and the one that is timed.
READERS = {
    "`read_table`": (Path, bg.read_table),
    "`pandas.read_csv`": (Path, read_with_pandas),
    "`Dataset.from_frame`": (read_with_pandas, bg.Dataset.from_frame),
}


def write_table(path: Path, row_count: int, column_count: int) -> Path:
    rng, shape = np.random.default_rng(0), (row_count, column_count)
    is_integer = path.stem == "integers"
    values = rng.integers(100, size=shape) if is_integer else rng.standard_normal(shape).round(5)
    frame = pd.DataFrame(values).add_prefix("x")
    if path.stem == "one text column":
        frame["x0"] = rng.choice(["north", "south", "east", "west"], row_count)
    frame.to_csv(path, index=False, **DIALECTS.get(path.stem, {}))
    return path


def measure_reader(name: str, path: Path) -> str:
    """Time one reader in this process, after a small file has loaded its libraries."""
    prepare_argument, read_data = READERS[name]
    read_data(prepare_argument(write_table(path.with_suffix(".txt"), 20, 3)))
    argument, durations = prepare_argument(path), []
    for _ in range(REPEAT_COUNT):
        start_time = time.perf_counter()
        read_data(argument)
        durations.append(time.perf_counter() - start_time)
    peak_kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return f"{np.median(durations):.3f} s, {int(peak_kilobytes) / 1e3:,.0f} MB"


def main() -> None:
    print(f"| Rows x columns | File | {' | '.join(READERS)} |")
    print("|---" * (2 + len(READERS)) + "|")
    with tempfile.TemporaryDirectory() as directory:
        for style, row_count, column_count in CASES:
            path = write_table(Path(directory, f"{style}.csv"), row_count, column_count)
            costs = [
                subprocess.check_output([sys.executable, __file__, name, path], text=True).strip()
                for name in READERS
            ]
            description = f"{path.stat().st_size / 1e6:.2f} MB, {style}"
            print(f"| {row_count:,} x {column_count:,} | {description} | {' | '.join(costs)} |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(measure_reader(sys.argv[1], Path(sys.argv[2])))
    else:
        main()
