"""Checks of batched chains, as a script: forced host devices must be set before JAX starts."""

import jax
import numpy as np

import bnn_vs_gp as bg
from bnn_vs_gp import inference
from bnn_vs_gp.inference.mcmc.batches import BatchSums
from bnn_vs_gp.inference.mcmc.chain_map import replicate_integer
from bnn_vs_gp.inference.mcmc.chains import Chains
from bnn_vs_gp.inference.mcmc.sampling import DrawRecord
from bnn_vs_gp.inference.sampler.predictions import Predictor
from bnn_vs_gp.inference.sampler.target import build_target

net = bg.Network(depth=1, width=50)
# So many test rows take several tiles.
data = bg.Dataset([-1.0, 0, 1], [-1.0, 0, 1], np.linspace(-2, 2, 12_000))
data = inference.scale_data(data, standardize=False).copy_to_host()

with jax.enable_x64(True):
    target = build_target(inference.build_model(net, np.array([0.1]), data.scaler), data, "hmc")
    chains = Chains.from_prior(target, "hmc", 32, (0,))
    predictor, record = Predictor(net, target, data, np.arange(3), 32), DrawRecord(BatchSums(2))
    assert len(predictor.tiles) > 1

    trace = chains.run_plan(chains.make_plan(np.ones(8)), adaptation_rate=1.0).trace
    assert np.ptp(trace.step_size[:16], axis=0).max() == 0, "a device's chains share their step"
    assert np.ptp(trace.step_size[0]) > 0

    for integer in range(3):
        replicate_integer(integer)
    for index in range(8):
        # The first chunk compiles, and uploads the plan.
        with jax.transfer_guard_host_to_device("disallow_explicit" if index else "allow"):
            chunk = chains.sample_chunk(2)
            record = record.add_chunk(chunk, predictor(chunk, 16))
    assert record.sums.draw_count == 16
    assert all(isinstance(array, jax.Array) for array in (*chains.state, chunk.positions))
