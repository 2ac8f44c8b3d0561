"""The time and peak memory of ``bnn-vs-gp gp`` on Fashion-MNIST, as a whole process (Linux).

python benchmarks/gp_scale.py /usr/share/datasets/fashion-mnist
"""

import argparse
import json
import resource
import subprocess
import tempfile
import time


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", help="Fashion-MNIST's four IDX files")
    parser.add_argument("--rows", type=int, default=50_000)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as output_directory:
        command = ["bnn-vs-gp", "gp", arguments.directory, "--train-rows", str(arguments.rows)]
        start_time = time.perf_counter()
        output = subprocess.check_output([*command, "--json", "--out", output_directory])
        seconds = time.perf_counter() - start_time
    usage, gp = resource.getrusage(resource.RUSAGE_CHILDREN), json.loads(output)["gp"]
    print("| Training rows | Test rows | Accuracy | Time | CPU time | Peak memory | Whole kernel |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    print(
        f"| {arguments.rows:,} | {len(gp['mean']):,} | {gp['accuracy']:.4f} | {seconds:.0f} s "
        f"| {usage.ru_utime + usage.ru_stime:.0f} s | {usage.ru_maxrss * 1024 / 1e9:.1f} GB "
        f"| {8 * arguments.rows**2 / 1e9:.1f} GB |"
    )


if __name__ == "__main__":
    main()
