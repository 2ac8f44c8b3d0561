"""A suite of 100 small jobs against a warm loop over ``compare``. Prints a Markdown table.

    python benchmarks/suite.py [--jobs 100] [--target-ess 1000] [--no-evidence]

The loop is timed warm, and keeps nothing. The suite is timed with all that it writes, once from a
cold start and once with warm workers. No compilation cache is used.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

import bnn_vs_gp as bg

VARIANCES = [1.2, 1.6, 2.0, 2.4]
COMPILED = "Finished XLA compilation"


def run_loop(seeds, settings):
    data = bg.problem("xor").subsample(test_rows=20)
    options = {"noise_var": 0.1, "standardize": False, "progress": False, **settings}
    for variance in VARIANCES:
        net = bg.Network(width=20, weight_var=variance, input_weight_var=0.8)
        for seed in seeds:
            bg.compare(net, data, seed=seed, **options)


def run_suite(seeds, settings, out):
    grid = {
        "data": {"source": "xor", "test_rows": 20},
        "network": {"width": 20, "weight_var": VARIANCES},
        "settings": settings,
        "seeds": seeds,
    }
    result = bg.run_suite(grid, out, progress=False)
    assert result.counts["finished"] == len(VARIANCES) * len(seeds)


def measure_run(label, log, run):
    """Time ``run``, and follow the compilations and the memory of this process and its workers."""
    memory_samples, stop_event, process = [], threading.Event(), psutil.Process()

    def get_cpu_seconds():
        return sum(sum(p.cpu_times()[:2]) for p in [process, *process.children()])

    def sample_memory():
        while not stop_event.wait(0.5):
            memory_samples.append(
                sum(p.memory_info().rss for p in [process, *process.children()]) / 1e6
            )

    earlier_count = log.read_text().count(COMPILED)
    memory_thread = threading.Thread(target=sample_memory)
    memory_thread.start()
    start_time, start_cpu_seconds = time.perf_counter(), get_cpu_seconds()
    try:
        run()
    finally:
        seconds = time.perf_counter() - start_time
        stop_event.set()
    cpu_seconds = get_cpu_seconds() - start_cpu_seconds
    compilation_count = log.read_text().count(COMPILED) - earlier_count
    memory = (
        f"{memory_samples[len(memory_samples) // 2]:,.0f}, {memory_samples[-1]:,.0f}"
        if memory_samples
        else "–"
    )
    print(
        f"| {label} | {seconds:.1f} | {cpu_seconds:.1f} | {compilation_count} | {memory} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=100)
    parser.add_argument("--target-ess", type=int, default=1000)
    parser.add_argument("--evidence", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--side", choices=["loop", "suite"], help="Measure just this side.")
    parser.add_argument("--log", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    seeds = range(arguments.jobs // len(VARIANCES))
    settings = {"target_ess": arguments.target_ess, "evidence": arguments.evidence}

    if (log := arguments.log) is None:
        print("| | Seconds | CPU seconds | Programs compiled | MB half-way, at the end |")
        print("|---" * 5 + "|", flush=True)
        # Each side gets a fresh process, whose workers log their compilations to the same file.
        environment = os.environ | {"JAX_LOG_COMPILES": "1", "JAX_ENABLE_COMPILATION_CACHE": "0"}
        for side in [arguments.side] if arguments.side else ["loop", "suite"]:
            with (
                tempfile.TemporaryDirectory() as directory,
                Path(directory, "log").open("a") as file,
            ):
                command = [sys.executable, *sys.argv, "--side", side, "--log", file.name]
                if subprocess.run(command, stderr=file, env=environment).returncode:
                    sys.exit(Path(file.name).read_text()[-3000:])
    elif arguments.side == "loop":
        measure_run(
            "Warming the loop, on 4 other jobs", log, lambda: run_loop([len(seeds)], settings)
        )
        measure_run("Warm loop, saving nothing", log, lambda: run_loop(seeds, settings))
    else:
        first, second = log.with_name("first"), log.with_name("second")
        measure_run("Suite from a cold start", log, lambda: run_suite(seeds, settings, first))
        measure_run("Suite with warm workers", log, lambda: run_suite(seeds, settings, second))
        measure_run("Suite again, all finished", log, lambda: run_suite(seeds, settings, second))


if __name__ == "__main__":
    main()
