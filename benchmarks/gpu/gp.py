"""The kernel and the GP on a GPU, against plain JAX and the CPU. Prints a Markdown table.

python benchmarks/gpu/gp.py
"""

import argparse
import functools
import time

import jax
import jax.numpy as jnp
import numpy as np

import bnn_vs_gp as bg

NET = bg.Network()
NOISE_VAR = 0.1
INPUT_COUNT = 784
HEADER = (
    "| Work | Ran on | First call | Warm | Baseline | Its first call | Its warm time | Ratio |",
    "|---|---|--:|--:|---|--:|--:|--:|",
)


def compute_plain_kernel(x1, x2):
    """The default network's kernel and the prior variances at ``x2``, from the textbook."""
    weight_var, bias_var, _ = NET.variances
    cov = bias_var + weight_var * (x1 @ x2.T) / x1.shape[1]
    var1, var2 = (bias_var + weight_var * (x * x).mean(1) for x in (x1, x2))
    for _ in range(NET.depth):
        scale = jnp.outer(jnp.sqrt(var1), jnp.sqrt(var2))
        c = (cov / scale).clip(-1, 1)
        cov = bias_var + weight_var * scale * (jnp.sqrt(1 - c * c) + c * jnp.arccos(-c)) / (
            2 * np.pi
        )
        var1, var2 = bias_var + weight_var * var1 / 2, bias_var + weight_var * var2 / 2
    return cov, var2


@jax.jit
def fit_plain_gp(x, y, x_test):
    """The posterior mean and variance, by one factorisation and one triangular solve."""
    matrix = compute_plain_kernel(x, x)[0] + NOISE_VAR * jnp.eye(len(x))
    root = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
    cross, prior_var = compute_plain_kernel(x, x_test)
    whitened = jax.scipy.linalg.solve_triangular(root, jnp.hstack([y, cross]), lower=True)
    return whitened[:, 1:].T @ whitened[:, 0], prior_var - (whitened[:, 1:] ** 2).sum(0)


def call_from_numpy(function, *arrays):
    """Call a JAX function in float64, with the transfers in both directions."""
    with jax.enable_x64(True):
        return jax.device_get(function(*arrays))


def measure_calls(function, max_seconds=1.5):
    """Return the result, the first call's time, and the median time of further calls."""
    times = []
    while len(times) < 2 or (sum(times[1:]) < max_seconds and len(times) < 20):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return result, times[0], np.median(times[1:])


def make_data(row_count):
    random = np.random.default_rng(0)
    x = random.normal(size=(row_count + row_count // 5, INPUT_COUNT))
    y = np.sin(x[:, :1]) + 0.3 * random.normal(size=(len(x), 1))
    return bg.Dataset(x[:row_count], y[:row_count], x[row_count:], y[row_count:])


def format_row(work, device, times, baseline, baseline_times):
    seconds = [f"{value:.3g} s" for value in (*times, *baseline_times)]
    ratio = f"{times[1] / baseline_times[1]:.3g}"
    return f"| {' | '.join([work, device, *seconds[:2], baseline, *seconds[2:], ratio])} |"


def generate_rows(row_count=20_000):
    """Yield the table's lines. The ratio is our warm time over the baseline's."""
    yield from HEADER
    data = make_data(row_count)
    fit_gp = functools.partial(bg.fit_gp, NET, progress=False)
    arrays = data.x_train, data.y_train, data.x_test
    (mean, var), *plain_times = measure_calls(lambda: call_from_numpy(fit_plain_gp, *arrays))
    for standardize in (False, True):
        gp, *times = measure_calls(functools.partial(fit_gp, data, NOISE_VAR, standardize))
        if not standardize:
            np.testing.assert_allclose([gp.mean, gp.sd**2], [mean, var], atol=1e-8)
        work = f"`fit_gp`, {row_count:,} x {INPUT_COUNT}, given noise, `{standardize=}`"
        yield format_row(work, gp.device, times, "plain JAX", plain_times)

    x = data.x_train[: row_count // 2]
    platform = jax.default_backend()
    _, *times = measure_calls(lambda: bg.kernel(NET, x, device=platform))
    plain_kernel = jax.jit(lambda x: compute_plain_kernel(x, x)[0])
    baselines = {
        "plain JAX": lambda: call_from_numpy(plain_kernel, x),
        '`device="cpu"`': lambda: bg.kernel(NET, x, device="cpu"),
    }
    for name, function in baselines.items():
        work = f"`kernel`, {len(x):,} x {INPUT_COUNT}, to NumPy"
        yield format_row(work, f'`device="{platform}"`', times, name, measure_calls(function)[1:])

    cases = [(count, {}) for count in (100, row_count // 10, row_count)]
    for count, options in [*cases, (row_count // 10, {"search": "evidence"})]:
        fit = functools.partial(fit_gp, make_data(count), **options)
        gp, *times = measure_calls(fit)
        expected, *cpu_times = measure_calls(functools.partial(fit, device="cpu"))
        np.testing.assert_allclose(gp.mean, expected.mean, atol=1e-6)
        work = f"`fit_gp`, {count:,} x {INPUT_COUNT}, fitted noise{', search' * bool(options)}"
        yield format_row(work, gp.device, times, '`device="cpu"`', cpu_times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000, help="the largest training set")
    for line in generate_rows(parser.parse_args().rows):
        print(line, flush=True)
