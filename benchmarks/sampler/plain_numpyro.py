"""The script one would otherwise write: NUTS on all weights, then the predictions and their ESS.

Usage: python plain_numpyro.py DATA.npz. It makes no report and fits no GP.
"""

import os
import sys
from itertools import pairwise

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS

CHAINS = min(os.cpu_count(), 4)
numpyro.set_host_device_count(CHAINS)
saved = np.load(sys.argv[1])
x, y, x_test, noise_var, first_var = (saved[k] for k in ("x", "y", "x_test", "noise", "first"))
SIZES = [x.shape[1], 50, 50, 50, 1]


def apply_network(weights, h):
    for i, fan_in in enumerate(SIZES[:-1]):
        h = jax.nn.relu(h) if i else h
        sd = ((1.6 if i else first_var) / fan_in) ** 0.5
        h = sd * h @ weights[f"w{i}"] + 0.2**0.5 * weights[f"b{i}"]
    return h[:, 0]


def sample_model():
    weights = {}
    for i, shape in enumerate(pairwise(SIZES)):
        weights[f"w{i}"] = numpyro.sample(f"w{i}", dist.Normal().expand(shape))
        weights[f"b{i}"] = numpyro.sample(f"b{i}", dist.Normal().expand(shape[1:]))
    numpyro.sample("y", dist.Normal(apply_network(weights, x), noise_var**0.5), obs=y)


mcmc = MCMC(
    NUTS(sample_model, adapt_mass_matrix=False),
    num_warmup=200,
    num_samples=int(saved["draws"]),
    num_chains=CHAINS,
    progress_bar=False,
)
mcmc.run(jax.random.key(0))
f = np.asarray(
    jax.jit(lambda w: jax.lax.map(lambda w: apply_network(w, x_test), w))(mcmc.get_samples())
)
monitored_draws = f[:, :: max(len(x_test) // 128, 1)].reshape(CHAINS, len(f) // CHAINS, -1)
print(
    min(
        effective_sample_size(monitored_draws).min(),
        effective_sample_size(monitored_draws**2).min(),
    )
)
