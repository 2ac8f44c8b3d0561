"""Whole cold processes: the command with its report, against a plain NumPyro script."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from problems import DIABETES, build_problem
from table import format_number, print_header, print_row

import bnn_vs_gp as bg

COMMAND = Path(sys.executable).with_name("bnn-vs-gp")
SCRIPT = Path(__file__).with_name("plain_numpyro.py")
# Each case's source, and the script's draws in all, which give it an ESS of about 1,000.
CASES = {"xor": ("xor", 1600), "diabetes": (DIABETES, 1600)}


def time_command(*command, cache):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("JAX_")}
    start = time.perf_counter()
    completed = subprocess.run(
        command, env=environment | {"XDG_CACHE_HOME": cache}, capture_output=True, check=True
    )
    return json.loads(completed.stdout), time.perf_counter() - start


def main(names):
    print_header("Problem; Script; Its ESS; Command, empty cache; Command, again; Our ESS; Ratios")
    for name in (name for name in names if name in CASES):
        source, draws = CASES[name]
        with tempfile.TemporaryDirectory() as directory:
            command = COMMAND, "compare", source, "--no-evidence", "--json", "--overwrite", "--out"
            (_, first), (_, second) = (
                time_command(*command, f"{directory}/run", cache=directory) for _ in "12"
            )
            run = bg.load(f"{directory}/run")
            _, data, (noise,) = build_problem(run)
            np.savez(
                f"{directory}/data.npz",
                x=data.x_train,
                y=data.y_train[:, 0],
                x_test=data.x_test,
                noise=noise,
                first=run.network.variances.input_weight_var,
                draws=draws // min(os.cpu_count(), 4),
            )
            ess, script = time_command(
                sys.executable, SCRIPT, f"{directory}/data.npz", cache=directory
            )
        our_ess = run.ess
        print_row(
            *(name, f"{script:.1f} s", f"{ess:,.0f}", f"{first:.1f} s", f"{second:.1f} s"),
            *(
                f"{our_ess:,.0f}",
                f"{format_number(script / first)} and {format_number(script / second)}",
            ),
        )
