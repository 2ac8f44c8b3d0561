"""Run the GPU tests and benchmarks, and write the tables for the manual.

BNN_VS_GP_REFERENCE=DIRECTORY python benchmarks/gpu tables.md
"""

import argparse
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BENCHMARKS = ("benchmarks/gpu/gp.py", "benchmarks/sampler/gpu.py")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path, help="the Markdown file to write")
    output_path = parser.parse_args().output
    # Each takes most of the GPU's memory, so they run in processes of their own, in turn.
    statuses = [
        subprocess.call(
            [sys.executable, "-m", "pytest", "-q", "-n0", "-m", "gpu", "tests/gpu"], cwd=ROOT
        )
    ]
    with output_path.open("w") as output:
        for script in BENCHMARKS:
            statuses.append(subprocess.call([sys.executable, script], cwd=ROOT, stdout=output))
            print(file=output, flush=True)
    print(output_path.read_text())
    return any(statuses)


if __name__ == "__main__":
    sys.exit(main())
