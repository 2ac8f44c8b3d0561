"""The sampler on a GPU, against importance sampling."""

import jax
import pytest
from studies.test_network_posterior import PAPER, WIDTH_50, XOR, compute_max_error

import bnn_vs_gp as bg

pytestmark = pytest.mark.gpu


def test_hundreds_of_chains_match_importance_sampling_and_resume_on_the_cpu(tmp_path):
    result = bg.compare(bg.paper_network(), XOR, device="gpu", target_ess=20_000, **PAPER)
    assert jax.devices("gpu")[0].device_kind in result.record("sampler")["device"]
    assert (result.options.chains, result.converged) == (256, True)
    assert compute_max_error(result, WIDTH_50) < 4

    resumed = bg.load(result.save(tmp_path, report=False)).resume(target_ess=int(1.2 * result.ess))
    assert resumed.record("sampler")["device"].startswith("cpu")
    assert resumed.converged
    assert compute_max_error(resumed, WIDTH_50) < 4
