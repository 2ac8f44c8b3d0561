"""The kernel against neural-tangents: agreement, then speed. Prints two Markdown tables.

    python benchmarks/kernel.py PYTHON [agreement | speed]

PYTHON is the interpreter that has neural-tangents; `neural_tangents_peer` says how to make it.
"""

import argparse
import functools

import jax
import numpy as np
from neural_tangents_peer import Peer, measure_best_time

import bnn_vs_gp as bg

CLOSED_FORMS = "relu leaky_relu abs step relu2 relu3 sign erf gelu sin identity"
NUMERICAL = "tanh sigmoid silu softplus"
# (activation, depth, rows, inputs)
LARGE = [
    ("relu", 3, 4000, 784),
    ("relu", 20, 4000, 784),
    ("erf", 3, 4000, 784),
    ("gelu", 3, 4000, 784),
    ("tanh", 3, 500, 10),
    ("elu", 3, 500, 10),
]
SMALL = [("relu", 3, row_count, 4) for row_count in (10, 30, 100, 300)]


def draw_inputs(row_count, input_count):
    """Return inputs of unequal norms, so that the table for one norm plays no part."""
    return np.random.default_rng(0).normal(size=(row_count, input_count))


def compute_differences(actual, expected):
    """Return the differences, relative to the diagonal."""
    sd = np.sqrt(actual.diagonal())
    return np.abs((actual - expected) / np.outer(sd, sd))


def print_agreement(peer):
    print("| Activation | NNGP kernel | Its diagonal | Tangent kernel | Its diagonal |")
    print("|---|---|---|---|---|")
    x = draw_inputs(16, 5)
    for name in f"{CLOSED_FORMS} {NUMERICAL}".split():
        net, cells = bg.Network(activation=name, input_weight_var=0.8), [f"`{name}`"]
        for get, function in (("nngp", bg.kernel), ("ntk", bg.tangent_kernel)):
            if get == "ntk" and not net.phi.differentiable:
                cells += ["none", "none"]
                continue
            expected, _ = peer.compute_kernel(net, x, get=get, degree=150, seconds=0)
            differences = compute_differences(function(net, x), expected)
            cells += [
                f"{part.max():.0e}" for part in (np.triu(differences, 1), differences.diagonal())
            ]
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def print_speed(peer):
    print("| Activation, depth | Inputs | neural-tangents | `kernel` | Ratio | Notes |")
    print("|---|---|---|---|---|---|")
    for case in LARGE + SMALL:
        name, depth, row_count, input_count = case
        net, x = bg.Network(activation=name, depth=depth), draw_inputs(row_count, input_count)
        seconds = 2.0 if case in LARGE else 0.3
        matrix, our_seconds = measure_best_time(functools.partial(bg.kernel, net, x), seconds)
        batches = (0, row_count // 10) if case in LARGE else (0,)
        runs = [peer.compute_kernel(net, x, batch=batch, seconds=seconds) for batch in batches]
        other, peer_seconds = min(runs, key=lambda run: run[1])
        if case in SMALL:
            note = f"jitted `nngp_kernel`: {1e3 * measure_jitted_time(net, x, seconds):.3g} ms"
        elif name in CLOSED_FORMS.split():
            note = f"they differ by {compute_differences(matrix, other).max():.0e}"
        else:
            fine, _ = peer.compute_kernel(net, x[:20], degree=300, seconds=0)
            errors = [
                compute_differences(candidate[:20, :20], fine).max()
                for candidate in (other, matrix)
            ]
            note = "from its quadrature at degree 300: {:.0e} and {:.0e}".format(*errors)
        print(
            f"| `{name}`, {depth} | {row_count:,} x {input_count} "
            f"| {format_milliseconds(peer_seconds)} | {format_milliseconds(our_seconds)} "
            f"| {peer_seconds / our_seconds:.1f} | {note} |",
            flush=True,
        )


def measure_jitted_time(net, x, seconds):
    """Return our time on the peer's terms: JAX arrays in and out, and no checks."""
    with jax.enable_x64(True):
        function, x = jax.jit(functools.partial(bg.nngp_kernel, net)), jax.device_put(x)
        return measure_best_time(lambda: function(x).block_until_ready(), seconds)[1]


def format_milliseconds(seconds):
    return f"{float(f'{1e3 * seconds:.3g}'):,g} ms"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("only", nargs="?", choices=["agreement", "speed"])
    arguments = parser.parse_args()
    with Peer(arguments.python) as peer:
        for name, print_table in (("agreement", print_agreement), ("speed", print_speed)):
            if arguments.only in (None, name):
                print_table(peer)
