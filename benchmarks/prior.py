"""Figure 2 of Matthews et al., against vectorised NumPy that draws every weight.

Run: python benchmarks/prior.py [--peer-repeats 20]
"""

import argparse
import functools
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from threadpoolctl import threadpool_limits

import bnn_vs_gp as bg
from bnn_vs_gp.backend.threads import count_cores
from bnn_vs_gp.studies.paper import WIDTHS

DEPTHS, DRAWS, REPEATS = (1, 2, 3), 2000, 20
X = np.random.RandomState(3).randn(10, 4)
NOISE_SD, LENGTHSCALE = 1e-3**0.5, 0.5


def sample_numpy_prior(net, rng):
    """Single precision, in batches whose weights fit the cache."""
    batch_size = min(DRAWS, max(1, 2**18 // (net.width * (net.width if net.depth > 1 else 10))))
    outputs = []
    for start in range(0, DRAWS, batch_size):
        h, draw_count = X.astype(np.float32), min(batch_size, DRAWS - start)
        for layer, width in enumerate((*net.widths, 1)):
            var = net.weight_var if layer else net.input_weight_var
            f = h @ rng.standard_normal((draw_count, h.shape[-1], width), np.float32)
            f *= (var / h.shape[-1]) ** 0.5
            f += net.bias_var**0.5 * rng.standard_normal((draw_count, 1, width), np.float32)
            h = np.maximum(f, 0)
        outputs.append(f[..., 0])
    return np.concatenate(outputs)


def sum_kernel(a, b):
    """One matrix product and one exponential for each block of rows."""
    halves = [-0.5 * (z * z).sum(1) for z in (a, b)]
    left = np.column_stack([a, halves[0], np.ones(len(a))]).astype(np.float32)
    right = np.vstack([b.T, np.ones(len(b)), halves[1]]).astype(np.float32)
    # Without the floor, far pairs underflow, which is slow.
    blocks = (np.maximum(rows @ right, -60) for rows in np.array_split(left, 32))
    return sum(float(np.exp(block, out=block).sum()) for block in blocks)


def estimate_numpy_mmd2(net, cov, seed):
    """One squared MMD, and the share of its time that went on the network's draws."""
    rng = np.random.Generator(np.random.SFC64([seed, *net.widths]))
    start = time.thread_time()
    f = sample_numpy_prior(net, rng)
    sampling_seconds = time.thread_time() - start
    g = rng.multivariate_normal(np.zeros(len(X)), cov, DRAWS)
    a, b = (rng.normal(z, NOISE_SD) / LENGTHSCALE for z in (f, g))
    within = (sum_kernel(a, a) + sum_kernel(b, b) - 2 * DRAWS) / (DRAWS * (DRAWS - 1))
    return within - 2 * sum_kernel(a, b) / DRAWS**2, sampling_seconds, time.thread_time() - start


def compute_numpy_figure(repeats):
    """Estimates and times, (depth and width, repeat, 3). The longest jobs start first."""
    covs = {depth: bg.kernel(bg.paper_network(depth=depth), X) for depth in DEPTHS}
    nets = [bg.paper_network(width, depth) for depth in DEPTHS for width in WIDTHS]
    with threadpool_limits(1), ThreadPoolExecutor(count_cores()) as pool:
        jobs = {
            (net, seed): pool.submit(estimate_numpy_mmd2, net, covs[net.depth], seed)
            for net in sorted(nets, key=lambda net: -(net.depth - 1) * net.width)
            for seed in range(repeats)
        }
    return np.array([[jobs[net, seed].result() for seed in range(repeats)] for net in nets])


def measure_time(function):
    start = np.array([time.perf_counter(), time.process_time()])
    result = function()
    seconds = np.array([time.perf_counter(), time.process_time()]) - start
    print(f"{seconds[0]:.1f} s, {seconds[1]:.1f} CPU s", file=sys.stderr)
    return result, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--peer-repeats", type=int, default=2, help="NumPy's time is scaled from this many to 20"
    )
    repeats = parser.parse_args().peer_repeats

    jax.config.update("jax_enable_compilation_cache", False)
    run_study = functools.partial(
        bg.prior_study, widths=WIDTHS, depths=DEPTHS, lengthscale=0.5, progress=False
    )
    (_, cold), (study, warm) = measure_time(run_study), measure_time(run_study)
    peer_results, peer = measure_time(lambda: compute_numpy_figure(repeats))
    peer *= REPEATS / repeats

    print("| Figure 2 | Wall (s) | CPU (s) | Times faster, wall | Times faster, CPU |")
    print("|---|--:|--:|--:|--:|")
    rows = {
        f"NumPy, every weight (scaled from {repeats} of {REPEATS} repeats)": peer,
        "`prior_study`, first call, with compilation": cold,
        "`prior_study`, second call": warm,
    }
    for name, seconds in rows.items():
        print(f"| {name} | " + " | ".join(f"{v:.1f}" for v in (*seconds, *(peer / seconds))) + " |")

    frame, (estimates, sampling_seconds, total) = study.to_frame(), np.moveaxis(peer_results, -1, 0)
    sampling_fraction = sampling_seconds.sum() / total.sum()
    print(f"\nNumPy spends {sampling_fraction:.0%} of its time on the networks' draws.")
    narrow = (frame.width <= 5).to_numpy()
    ratio = (estimates.mean(1) / frame.mmd2)[narrow].mean()
    print(f"Up to width 5, its estimates are on average {ratio:.3f} times those of `prior_study`.")


if __name__ == "__main__":
    main()
