"""The time to make a comparison's report in a fresh process, and the size of the file.

Run: python benchmarks/report.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import bnn_vs_gp as bg

REPEAT_COUNT = 3
# By the time it writes its report, a comparison has loaded xarray and ArviZ's statistics, and with
# them Matplotlib's core. All that the report imports beyond those is counted.
MEASUREMENT_SCRIPT = """
import sys, time
import arviz_stats, bnn_vs_gp as bg
run = bg.load(sys.argv[1])
start = time.process_time()
size = len(run.report().encode())
first = time.process_time()
run.report()
print(first - start, time.process_time() - first, size)
"""


def generate_cases():
    """Each case's name and data."""
    yield "`line`: bands", bg.problem("line")
    yield "`xor`: maps of 4,900 test rows", bg.problem("xor")
    yield "`teacher`: network against GP", bg.problem("teacher")
    x = np.random.default_rng(0).normal(size=(100_010, 4))
    yield "100,000 test rows", bg.Dataset(x[:10], x[:10, 0], x[10:], x[10:, 0])


def main():
    print("| Comparison | First report (s) | Second report (s) | File (kB) |\n|---|--:|--:|--:|")
    # Only the shapes matter to the report, so the network is tiny.
    net = bg.Network(depth=1, width=3)
    for name, data in generate_cases():
        with tempfile.TemporaryDirectory() as output_directory:
            run = bg.compare(net, data, noise_var=0.1, max_draws=500, progress=False)
            path = run.save(Path(output_directory) / "run", report=False)
            command = [sys.executable, "-c", MEASUREMENT_SCRIPT, path]
            measurements = [subprocess.check_output(command).split() for _ in range(REPEAT_COUNT)]
        first, second, size = np.median(np.array(measurements, dtype=float), axis=0)
        print(f"| {name} | {first:.2f} | {second:.2f} | {size / 1000:.0f} |", flush=True)


if __name__ == "__main__":
    main()
