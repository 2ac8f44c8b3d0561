"""The benchmark's problems, standardised and with 20 test points each."""

import os
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

import bnn_vs_gp as bg
from bnn_vs_gp import inference
from bnn_vs_gp.inference.options import SamplerSettings
from bnn_vs_gp.models.likelihoods.gaussian import GaussianLikelihood

DIABETES = Path(__file__).parents[2] / "examples" / "diabetes.csv"
NAMES = ("xor", "teacher", "smooth-xor", "snelson", "yacht", "diabetes", "xor-500")
TEST_POINTS = 20


class Problem(NamedTuple):
    net: bg.Network
    data: bg.ScaledData
    noise_var: np.ndarray

    def build_model(self) -> bg.Model:
        return bg.Model(self.net, GaussianLikelihood(self.noise_var))

    def sample_posterior(self, seed: int, **settings):
        sampler = inference.Sampler(SamplerSettings(progress=False, **settings))
        return sampler.fit(self.build_model(), self.data, jax.random.key(seed))

    @property
    def stiffness(self) -> float:
        """About the greatest curvature of the likelihood over all weights."""
        return np.trace(bg.kernel(self.net, self.data.x_train)) / self.noise_var[0]


def load_problem(name: str) -> Problem | None:
    """The problem, or None if it needs reference data that is not at hand."""
    if name in ("snelson", "yacht"):
        directory = os.environ.get("BNN_VS_GP_REFERENCE")
        if not directory:
            print(f"Skipping {name}: set BNN_VS_GP_REFERENCE to the directory of reference data.")
            return None
        return _tune_problem(bg.read_table(Path(directory, "data", f"{name}.csv")), rows=100)
    if name == "diabetes":
        return _tune_problem(bg.read_table(DIABETES), rows=None)
    data = bg.problem(name.removesuffix("-500"))
    if name == "teacher":
        extra_inputs = np.random.default_rng(1).standard_normal((10, 4))
        data = bg.Dataset(data.x_train, data.y_train, np.vstack([data.x_test, extra_inputs]))
    net = bg.paper_network(500 if name.endswith("-500") else 50)
    scaled = inference.scale_data(data.subsample(test_rows=TEST_POINTS), standardize=False)
    return Problem(net, scaled, np.array([0.1]))


def _tune_problem(data: bg.Dataset, rows: int | None) -> Problem:
    # The floor binds on Yacht alone, whose GP would take no noise at all.
    data, floor = data.subsample(rows, TEST_POINTS), 1e-2
    return build_problem(
        bg.fit_gp(bg.Network(), data, tune=True, progress=False, least_noise=floor)
    )


def build_problem(result) -> Problem:
    """Return the network, data and noise of a comparison or a GP, as it standardised them."""
    data = inference.apply_scaler(result.data, result.scaler)
    return Problem(result.network, data, result.noise_var / result.scaler.y_scale**2)
