"""The sampler on a GPU, against 2 CPU cores and NumPyro's vectorised NUTS. Prints Markdown tables.

BNN_VS_GP_REFERENCE=DIRECTORY python benchmarks/sampler/gpu.py
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
from numpyro.infer import NUTS
from peers import Model
from problems import DIABETES, build_problem
from table import print_row

import bnn_vs_gp as bg
from bnn_vs_gp.inference.mcmc.diagnostics import compute_ess

NET = bg.Network()
RATE_SECONDS = {"gpu": 25, "cpu": 90}
NUTS_CHAIN_COUNT, NUTS_WARM_UP_COUNT, NUTS_SECONDS = 64, 20, 20
# (whether the readout is integrated out, the tree depth)
NUTS_SETTINGS = ((True, 7), (False, 8))


def read_kin8nm():
    path = Path(os.environ["BNN_VS_GP_REFERENCE"], "data", "uci", "kin8nm.csv")
    return bg.read_table(path, train_rows=2000, test_rows=128)


def time_call(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def measure_sampler(device):
    """Return a warm run to the default target, its seconds, and the ESS a second after that."""
    data, options = read_kin8nm(), {"evidence": False, "progress": False, "device": device}
    bg.compare(NET, data, max_draws=8, **options)
    result, seconds = time_call(bg.compare, NET, data, seed=1, **options)
    budget = {"target_ess": 10**9, "max_draws": 10**7, "max_seconds": RATE_SECONDS[device]}
    resumed, resume_seconds = time_call(result.resume, device=device, **budget)
    figures = {
        "device": resumed.record("sampler")["device"],
        "chains": result.options.chains,
        "seconds": seconds,
        "converged": result.converged,
        "rate": (resumed.ess - result.ess) / resume_seconds,
        "gap": f"{resumed.gap:.3f} ± {resumed.gap_se:.3f}",
    }
    return resumed, figures


def measure_nuts(result, weights, collapsed, depth):
    """Return NUTS's ESS a second after warm-up. Its chains start, free, at posterior draws."""
    model = Model(build_problem(result), collapsed)
    layers = [weights[name] for name in [*(f"layer_{i}" for i in range(NET.depth)), "readout"]]
    parts = [part for w in layers for part in (w[..., :-1].reshape(len(w), -1), w[..., -1])]
    starts = np.hstack(parts)[:, : model.size].astype(model.dtype)
    kernel = NUTS(
        potential_fn=lambda z: -model.log_density(z),
        step_size=0.002,
        max_tree_depth=depth,
        adapt_mass_matrix=False,
    )
    keys = jax.random.split(jax.random.key(0), len(starts))
    state = kernel.init(keys, NUTS_WARM_UP_COUNT, starts)

    @jax.jit
    def advance_chains(state):
        state = kernel.sample(state, (), {})
        return state, jax.vmap(model.sample_outputs)(state.z, state.rng_key)[0]

    draws = []
    with jax.default_matmul_precision("highest"):
        for _ in range(NUTS_WARM_UP_COUNT):
            state, f = jax.block_until_ready(advance_chains(state))
        start = time.perf_counter()
        while (seconds := time.perf_counter() - start) < NUTS_SECONDS or len(draws) < 8:
            state, f = advance_chains(state)
            draws.append(np.asarray(f))
    f = np.stack(draws, axis=1)
    return compute_ess(np.dstack([f, f**2])) / seconds, len(draws)


def print_default_device_table():
    print_row("Default `compare`", "Ran on", "Cold", "Warm", "With `device`", "Cold", "Warm")
    print("|---|---|--:|--:|---|--:|--:|")
    data, cells = bg.read_table(DIABETES), []
    for device in (None, "other"):
        device = device and ("gpu" if cells[0].startswith("cpu") else "cpu")
        runs = [time_call(bg.compare, NET, data, device=device, progress=False) for _ in range(2)]
        cells += [runs[0][0].record("sampler")["device"], *(f"{s:.1f} s" for _, s in runs)]
    print_row(data.name, *cells)


def main():
    # The CPU's process has two cores to itself, so both sides can run at once.
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[-2:])
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    command = [sys.executable, __file__, "cpu"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        os.sched_setaffinity(0, cores[:-2] or cores)
        print_default_device_table()
        print()
        print_row("Sampler", "On", "Chains", "To an ESS of 1,000", "ESS a second", "Ratio", "Gap")
        print("|---|---|--:|--:|--:|--:|--:|")
        result, gpu = measure_sampler("gpu")

        def print_sampler_row(figures):
            seconds = f"{figures['seconds']:.1f} s" + ", not converged" * (not figures["converged"])
            rates = f"{figures['rate']:.3g}", f"{gpu['rate'] / figures['rate']:.3g}"
            cells = figures["device"], figures["chains"], seconds, *rates, figures["gap"]
            print_row("`compare`", *cells)

        print_sampler_row(gpu)
        weights = result.sample_weights(NUTS_CHAIN_COUNT)
        for collapsed, depth in NUTS_SETTINGS:
            rate, draw_count = measure_nuts(result, weights, collapsed, depth)
            name = "readout integrated out" if collapsed else "all weights"
            name = f"NUTS, {name}, depth {depth}, {draw_count} draws"
            rates = f"{rate:.3g}", f"{gpu['rate'] / rate:.3g}"
            print_row(name, gpu["device"], NUTS_CHAIN_COUNT, "", *rates, "")
        print_sampler_row(json.loads(process.communicate()[0]))


if __name__ == "__main__":
    if sys.argv[1:] == ["cpu"]:
        print(json.dumps(measure_sampler("cpu")[1]))
    else:
        main()
