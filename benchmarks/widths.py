"""Width studies on xor and on three real tables. Prints their findings as a Markdown table.

    python benchmarks/widths.py [xor] [snelson] [yacht] [diabetes] [--out DIR] [--max-width N]

Snelson and Yacht are read from the directory that BNN_VS_GP_REFERENCE names. Each study is saved
under ``--out``; with ``--resume``, the widths found there are kept.
"""

import argparse
import os
import sys
from pathlib import Path

import bnn_vs_gp as bg
from bnn_vs_gp.formatting import format_duration, format_with_error

STUDIES = ("xor", "snelson", "yacht", "diabetes")
XOR_POINTS = [[1, 1], [0, 0], [0.5, -0.5], [2, 2], [-2, 1]]


def load_problem(name):
    """The network, data and options of a study, or None if its table is unavailable."""
    if name == "xor":
        xor = bg.problem("xor")
        data = bg.Dataset(xor.x_train, xor.y_train, XOR_POINTS, name="xor")
        return bg.paper_network(), data, {"noise_var": 0.1, "standardize": False}
    if name == "diabetes":
        return bg.Network(), bg.read_table(Path(__file__).parents[1] / "examples/diabetes.csv"), {}
    if reference_directory := os.environ.get("BNN_VS_GP_REFERENCE"):
        return bg.Network(), bg.read_table(Path(reference_directory, "data", f"{name}.csv")), {}
    return None


def build_table_row(name, study):
    frame, (low, high) = study.to_frame(), study.critical_interval
    critical = f"at least {low:,.0f}"
    if study.critical_width:
        critical = f"{study.critical_width:,} ({low:,.0f} to {high:,.0f})"
        critical += ", extrapolated" * study.extrapolated

    def format_difference(width, column):
        row = frame.loc[width]
        return format_with_error(row[column], row[column + "_se"], sign=column != "gap")

    best, widest = study.best_width, frame.index[-1]
    widths = (f"{width}{'' if converged else '*'}" for width, converged in frame.converged.items())
    return [
        name,
        len(study.data.x_train),
        ", ".join(widths),
        critical,
        f"{format_difference(widest, 'gap')}, {frame.verdict[widest]}",
        f"{format_difference(best, 'log_evidence_difference')} at {best}" if best else "–",
        format_difference(best, "log_predictive_difference") if best else "–",
        format_duration(sum(result.timings["total"] for result in study.results.values())),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("studies", nargs="*", default=STUDIES, help=", ".join(STUDIES))
    parser.add_argument("--out", type=Path, default=Path("runs/benchmark-widths"))
    parser.add_argument("--max-width", type=int)
    parser.add_argument("--resume", action="store_true")
    arguments = parser.parse_args()

    header = ["Data", "Training rows", "Widths tried (* unconverged)", "Critical width (95%)"]
    header += ["Gap at the widest", "Best log evidence, over the GP's"]
    header += ["Log predictive there, over the GP's", "Time"]
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for name in arguments.studies:
        if (setup := load_problem(name)) is None:
            print(f"Skipping {name}: set BNN_VS_GP_REFERENCE.", file=sys.stderr)
            continue
        (net, data, options), output_directory = setup, arguments.out / name
        previous_study = (
            bg.load(output_directory) if arguments.resume and output_directory.exists() else None
        )
        study = bg.width_study(
            net, data, max_width=arguments.max_width, resume=previous_study, **options
        )
        study.save(output_directory, overwrite=True)
        print("| " + " | ".join(map(str, build_table_row(name, study))) + " |", flush=True)
        if study.interrupted:
            break


if __name__ == "__main__":
    main()
