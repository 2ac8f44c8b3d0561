"""What the results of fitting one network to one data set share."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.data.scaler import Scaler
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.results.prediction import Prediction
from bnn_vs_gp.results.result import Result
from bnn_vs_gp.results.schema import build_group, read_group

if TYPE_CHECKING:
    import xarray as xr
    from jaxtyping import Float

GP_NAME = "gp"
_SCALER_FIELDS = ("x_mean", "x_scale", "y_mean", "y_scale")


def build_scaler_group(scaler: Scaler) -> xr.Dataset:
    """Return the group that `FittedResult.scaler` reads."""
    return build_group({name: getattr(scaler, name) for name in _SCALER_FIELDS})


class FittedResult(Result):
    """A result that holds an exact GP, and the scaling and settings fitted with it."""

    def __init__(self, tree: xr.DataTree, network: Network | None = None) -> None:
        super().__init__(tree)
        self._network = network

    @functools.cached_property
    def network(self) -> Network:
        """The network, with any depth and variances that were fitted."""
        return self._network or Network.from_dict(self.settings["network"])

    @functools.cached_property
    def scaler(self) -> Scaler:
        """The map from the data's own units to those that the models saw."""
        arrays = {name: np.asarray(self.tree["scaler"][name]) for name in _SCALER_FIELDS}
        return Scaler(**arrays, input_names=tuple(self.record("data")["input_names"]))

    @functools.cached_property
    def gp(self) -> Prediction:
        """The GP's posterior and scores, which are exact."""
        return read_group(Prediction, self.tree[GP_NAME])

    @property
    def noise_var(self) -> Float[np.ndarray, " output"] | float:
        """The noise variance, given or fitted: a float, or (outputs,)."""
        assert self.gp.noise_var is not None
        return self.gp.noise_var

    @property
    def fitted_names(self) -> list[str]:
        """The names of the settings that were fitted by the GP, such as ``"noise_var"``."""
        return self.settings["fitted"]
