"""The sampler's benchmarks, as Markdown tables: python benchmarks/sampler [PART ...]."""

import argparse
import importlib

from problems import NAMES

PARTS = ("draws", "evidence", "cold", "scaling")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
parser.add_argument("--problems", nargs="+", default=NAMES, choices=NAMES)
arguments = parser.parse_args()
for part in arguments.parts:
    print(f"\n## {part}\n")
    importlib.import_module(part).main(arguments.problems)
