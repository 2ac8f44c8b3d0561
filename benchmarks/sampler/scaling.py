"""Time and peak memory at ten times the rows, the width and the draws, each in its own process."""

import json
import resource
import subprocess
import sys
import time

import numpy as np
from table import format_number, print_header, print_row

import bnn_vs_gp as bg

# Training rows, width and target ESS.
CASES = [
    (200, 50, 1000),
    (2000, 50, 1000),
    (200, 50, 10_000),
    (4, 1000, 1000),
    (4, 10_000, 1000),
    (200, 500, 1000),
]


def time_comparison(rows, width, target_ess):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows + 20, 4))
    y = np.sin(2 * x[:rows, 0]) + x[:rows, 1] * x[:rows, 2] + 0.3 * rng.standard_normal(rows)
    net, data = bg.Network(width=width), bg.Dataset(x[:rows], y, x[rows:])
    options = {"noise_var": 0.1, "evidence": False, "progress": False}
    bg.compare(net, data, max_draws=8, **options)
    start = time.perf_counter()
    result = bg.compare(net, data, target_ess=target_ess, **options)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, result.record("sampler")["gradients"], peak / 1e3, bool(result.converged)


def main(names):
    print_header("Rows; Width; Target ESS; Time; Gradients; µs a gradient; Peak MB; Converged", 0)
    for case in CASES:
        output = subprocess.check_output([sys.executable, __file__, *map(str, case)])
        seconds, gradients, peak, converged = json.loads(output)
        figures = map(format_number, (gradients, 1e6 * seconds / gradients, peak))
        print_row(
            *map(format_number, case), f"{seconds:.1f} s", *figures, "yes" if converged else "no"
        )


if __name__ == "__main__":
    print(json.dumps(time_comparison(*map(int, sys.argv[1:]))))
