"""neural-tangents as a peer. It needs an old JAX, so it runs in an interpreter of its own:

    python3.11 -m venv nt
    nt/bin/pip install neural-tangents==0.6.5 jax==0.4.30 jaxlib==0.4.30 tensorflow==2.17.1 \
        tf2jax==0.3.6 numpy==1.26.4

`Peer` starts this file there, and passes it jobs. Every job is jitted and in float64, and its time
is the best of several runs after compilation, with the inputs already on the device.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def measure_best_time(function, seconds=2.0):
    """Return a first call's result, and the least time of further calls within ``seconds``."""
    result, times = function(), []
    while sum(times) < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return result, min(times, default=np.nan)


class Peer:
    """``with Peer(python) as peer``, where ``python`` is the other environment's interpreter."""

    def __init__(self, python):
        self.directory = tempfile.TemporaryDirectory()
        self.process = subprocess.Popen(
            [python, "-W", "ignore", __file__, self.directory.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"TF_CPP_MIN_LOG_LEVEL": "3", "JAX_ENABLE_X64": "1"},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()
        self.directory.cleanup()

    def compute_kernel(self, net, x, *, get="nngp", batch=0, degree=25, seconds=2.0):
        """Return the matrix and the time.

        ``batch`` is the block size for ``nt.batch``, and must divide the rows. ``degree`` is that
        of the quadrature, for activations with no closed form.
        """
        (matrix,), elapsed_seconds = self._submit_job(
            "kernel", net, [x], get, batch, degree, seconds
        )
        return matrix, elapsed_seconds

    def fit_gp(self, net, x, y, x_test, noise_var, *, lean=False, batch=0, degree=25, seconds=2.0):
        """Return the GP's mean (points, outputs), its variance (points,) and the time.

        ``lean`` swaps the library's prediction call for the least linear algebra on its kernel:
        one factorisation, one triangular solve, and no test covariance.
        """
        arrays, job = [x, y, x_test, noise_var], "lean_fit" if lean else "fit"
        (mean, var), elapsed_seconds = self._submit_job(
            job, net, arrays, "nngp", batch, degree, seconds
        )
        return mean, var, elapsed_seconds

    def _submit_job(self, job, net, arrays, *options):
        path = Path(self.directory.name, "arrays.npz")
        np.savez(path, *arrays)
        request = [job, net.phi.name, net.depth, net.variances, *options]
        print(json.dumps(request), file=self.process.stdin, flush=True)
        if not (reply := self.process.stdout.readline()):
            raise RuntimeError("neural-tangents stopped; its error is above.")
        with np.load(path) as results:
            return list(results.values()), float(reply)


def serve_jobs(path):
    import jax
    import jax.numpy as jnp
    import neural_tangents as nt
    from neural_tangents import stax

    closed_forms = {
        "relu": stax.Relu(),
        "leaky_relu": stax.LeakyRelu(0.01),
        "abs": stax.Abs(),
        "step": stax.RectifiedMonomial(0),
        "relu2": stax.RectifiedMonomial(2),
        "relu3": stax.RectifiedMonomial(3),
        "sign": stax.Sign(),
        "erf": stax.Erf(),
        "gelu": stax.Gelu(),
        "sin": stax.Sin(),
        "identity": stax.Identity(),
    }

    def run_job(arrays, job, name, depth, variances, get, batch, degree, seconds):
        weight_std, bias_std, input_weight_std = np.sqrt(variances).tolist()
        phi = closed_forms.get(name) or stax.ElementwiseNumerical(getattr(jax.nn, name), degree)
        hidden = [phi, stax.Dense(1, weight_std, bias_std)] * depth
        _, _, kernel_fn = stax.serial(stax.Dense(1, input_weight_std, bias_std), *hidden)
        unbatched_kernel_fn = kernel_fn
        if name in ("step", "relu2", "relu3"):  # Their variances are otherwise NaN.
            kernel_fn = functools.partial(kernel_fn, diagonal_spatial=True)
        if batch:
            kernel_fn = nt.batch(kernel_fn, batch_size=batch, device_count=0)

        def compute_kernel(x):
            return [kernel_fn(x, None, get)]

        def fit_gp(x, y, x_test, noise_var):
            predict = nt.predict.gradient_descent_mse_ensemble(
                kernel_fn, x, y, diag_reg=noise_var, diag_reg_absolute_scale=True
            )
            mean, covariance = predict(x_test=x_test, get=get, compute_cov=True)
            return [mean, jnp.diag(covariance)]

        def fit_lean_gp(x, y, x_test, noise_var):
            matrix = kernel_fn(x, None, get) + noise_var * jnp.eye(len(x))
            root = jax.lax.linalg.cholesky(matrix, symmetrize_input=False)
            columns = jnp.hstack([y, kernel_fn(x, x_test, get)])
            columns = jax.scipy.linalg.solve_triangular(root, columns, lower=True)
            whitened_y, cross = jnp.split(columns, [y.shape[1]], axis=1)
            prior_var = jax.vmap(lambda row: unbatched_kernel_fn(row[None], None, get)[0, 0])(
                x_test
            )
            return [cross.T @ whitened_y, prior_var - (cross**2).sum(0)]

        function = jax.jit({"kernel": compute_kernel, "fit": fit_gp, "lean_fit": fit_lean_gp}[job])
        return measure_best_time(lambda: jax.block_until_ready(function(*arrays)), seconds)

    for line in sys.stdin:
        with np.load(path) as arguments:
            results, elapsed_seconds = run_job(
                [jnp.array(a) for a in arguments.values()], *json.loads(line)
            )
        np.savez(path, *results)
        print(elapsed_seconds, flush=True)


if __name__ == "__main__":
    serve_jobs(Path(sys.argv[1], "arrays.npz"))
