"""From the user's units to the models': the one place where data and noise are scaled.

Inputs are standardised on the backend, since on the host that would outlast an accelerator's fit.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.backend.arrays import BackendArray, jit_on_device, to_backend
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.data.scaler import ScaledData, Scaler
from bnn_vs_gp.data.standardization import check_magnitude, compute_moments, standardize_columns
from bnn_vs_gp.models.likelihoods.gaussian import GaussianLikelihood
from bnn_vs_gp.models.model import Model

if TYPE_CHECKING:
    from jaxtyping import Float

    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.models.likelihoods.base import Likelihood, Targets
    from bnn_vs_gp.models.network import Network


@use_float64
def scale_data(
    data: Dataset, standardize: bool = True, likelihood: type[Likelihood] = GaussianLikelihood
) -> ScaledData:
    """Fit a scaler to the training rows, and apply it. Images and classes keep their scale."""
    targets = likelihood.encode_targets(data)
    x_train, x_test = to_backend(data.x_train), to_backend(data.x_test)
    scaler = Scaler(
        *_fit_columns(x_train, standardize and not data.images),
        *_fit_columns(targets.train, standardize and data.classes is None),
        data.input_names,
    )
    return _scale_arrays(scaler, x_train, x_test, targets, data.classes is not None)


def apply_scaler(
    data: Dataset, scaler: Scaler, likelihood: type[Likelihood] = GaussianLikelihood
) -> ScaledData:
    """Apply a saved run's ``scaler`` to its ``data``."""
    targets = likelihood.encode_targets(data)
    return _scale_arrays(scaler, data.x_train, data.x_test, targets, data.classes is not None)


def build_model(
    net: Network, noise_var: Float[np.ndarray, " output"] | None, scaler: Scaler
) -> Model:
    """Return the model whose ``noise_var`` is in the target's own units, or None to be fitted."""
    return Model(
        net, GaussianLikelihood(None if noise_var is None else noise_var / scaler.y_scale**2)
    )


def _scale_arrays(
    scaler: Scaler, x_train: BackendArray, x_test: BackendArray, targets: Targets, is_one_hot: bool
) -> ScaledData:
    x_moments, y_moments = (scaler.x_mean, scaler.x_scale), (scaler.y_mean, scaler.y_scale)
    return ScaledData(
        x_train=_scale_columns(x_train, *x_moments),
        y_train=_scale_columns(targets.train, *y_moments),
        x_test=_scale_columns(x_test, *x_moments),
        y_test=None if targets.test is None else _scale_columns(targets.test, *y_moments),
        scaler=scaler,
        is_one_hot=is_one_hot,
    )


def _fit_columns(values: BackendArray, standardize: bool) -> tuple[np.ndarray, np.ndarray]:
    if not standardize:
        return np.zeros(values.shape[1]), np.ones(values.shape[1])
    mean, scale = _compute_moments(values)
    return np.asarray(mean), np.asarray(scale)


def _scale_columns(values: BackendArray, mean: np.ndarray, scale: np.ndarray) -> BackendArray:
    if not mean.any() and (scale == 1).all():
        return values
    scaled, magnitude = _standardize_columns(values, mean, scale)
    check_magnitude(float(magnitude))
    return scaled


_compute_moments = jit_on_device(compute_moments)


@jit_on_device
def _standardize_columns(
    values: BackendArray, mean: np.ndarray, scale: np.ndarray
) -> tuple[BackendArray, BackendArray]:
    scaled = standardize_columns(values, mean, scale)
    return scaled, scaled.__array_namespace__().maximum(-scaled.min(), scaled.max())
