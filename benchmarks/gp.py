"""A whole GP fit against neural-tangents: kernels, factorisation, mean and variance.

    python benchmarks/gp.py nt/bin/python

See ``neural_tangents_peer.py`` for the peer's environment.
"""

import argparse

import numpy as np
from neural_tangents_peer import Peer, measure_best_time

import bnn_vs_gp as bg

NOISE_VAR = 0.1
INPUT_COUNT = 784


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", help="the interpreter that has neural-tangents")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 1000, 10_000])
    parser.add_argument("--peers", nargs="+", default=["library", "lean", "lean-batched"])
    arguments = parser.parse_args()

    print("| Training rows | Test rows | Peer | Its time | `fit_gp` | Ratio | Largest difference |")
    print("|--:|--:|---|--:|--:|--:|--:|")
    net, random = bg.Network(), np.random.default_rng(0)
    with Peer(arguments.python) as peer:
        for row_count in arguments.rows:
            x, x_test = (
                random.normal(size=(count, INPUT_COUNT)) for count in (row_count, row_count // 5)
            )
            y = random.normal(size=(row_count, 1))
            data = bg.Dataset(x, y, x_test)
            for name in arguments.peers:
                style = {"lean": "lean" in name, "batch": len(x_test) // 4 * ("batched" in name)}
                mean, var, peer_seconds = peer.fit_gp(net, x, y, x_test, NOISE_VAR, **style)
                fit, our_seconds = measure_best_time(
                    lambda data=data: bg.fit_gp(net, data, NOISE_VAR, False, progress=False)
                )
                difference = max(np.abs(fit.mean - mean[:, 0]).max(), np.abs(fit.sd**2 - var).max())
                print(
                    f"| {row_count:,} | {len(x_test):,} | {name} | {peer_seconds:.3g} s "
                    f"| {our_seconds:.3g} s | {peer_seconds / our_seconds:.2g}x "
                    f"| {difference:.0e} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
