"""The numbers of a prior study."""

from __future__ import annotations

import functools
import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnn_vs_gp.metrics.power_law import PowerLaw
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.results.result import Result
from bnn_vs_gp.results.schema import read_group

if TYPE_CHECKING:
    import pandas as pd
    from jaxtyping import Float, Int

AXES = ("schedule", "depth", "width")
MEASURE_NAMES = ("mmd2", "kurtosis", "tail_ratio")


class PriorCurve(NamedTuple):
    """The measures against width, at one schedule and depth.

    Attributes:
        schedule: How the layers grow.
        depth: The number of hidden layers.
        widths: The widths, ascending.
        values: Each measure of `MEASURE_NAMES` at those widths.
        errors: Their standard errors.
        law: The power law that is fitted to the squared MMD.
    """

    schedule: str
    depth: int
    widths: Int[np.ndarray, " width"]
    values: dict[str, Float[np.ndarray, " width"]]
    errors: dict[str, Float[np.ndarray, " width"]]
    law: PowerLaw


class FunctionDraws(NamedTuple):
    """Prior draws at ``positions`` on a line: from ``networks``, by width, and from the ``gp``."""

    positions: Float[np.ndarray, " point"]
    networks: dict[int, Float[np.ndarray, "draw point"]]
    gp: Float[np.ndarray, "draw point"]


class PriorStudyResult(Result):
    """The distance between a network's prior and its GP's, against width and depth."""

    @property
    def network(self) -> Network:
        """The network whose width and depth were varied."""
        return Network.from_dict(self.settings["network"])

    @property
    def bottleneck(self) -> dict[int, int]:
        """The width of each hidden layer that did not grow, by its index."""
        return dict(self.record("bottleneck"))

    @property
    def inputs(self) -> Float[np.ndarray, "point input"]:
        """The inputs at which the priors were compared."""
        return np.asarray(self.tree["reference/x"])

    @property
    def inputs_name(self) -> str:
        """What reports call the `inputs`."""
        return self.record("inputs")

    @property
    def rates(self) -> pd.DataFrame:
        """For each schedule and depth, the fitted law mmd2 = ``scale`` * width^(-``rate``).

        It holds from ``first_width`` to ``last_width``, and is NaN where fewer than two widths
        have a distance above three standard errors.
        """
        return self.tree["rates"].to_dataset().to_dataframe(AXES[:2]).reset_index()

    @property
    def calibration(self) -> float:
        """The squared MMD between two RBF processes whose length scales differ twofold."""
        return self.tree["reference/calibration"].item()

    @property
    def lengthscale(self) -> float:
        """The length scale of the MMD's kernel at the greatest depth."""
        return self.tree["reference/lengthscale"].item()

    @property
    def lengthscales(self) -> dict[int, float]:
        """The length scale of the MMD's kernel, by depth."""
        depths = np.asarray(self.tree["measures/depth"])
        reference = self.tree["reference"].data_vars
        # A study in format 1 has one length scale for all depths.
        values = np.broadcast_to(reference.get("lengthscales", self.lengthscale), depths.shape)
        return dict(zip(depths.tolist(), values.tolist(), strict=True))

    @functools.cached_property
    def curves(self) -> dict[str, dict[int, PriorCurve]]:
        """The measures against width, by schedule and then by depth."""
        measures, rates = self.tree["measures"], self.tree["rates"]
        schedules, depths = (np.asarray(measures[axis]).tolist() for axis in AXES[:2])
        curves: dict[str, dict[int, PriorCurve]] = {schedule: {} for schedule in schedules}
        for schedule, depth in itertools.product(schedules, depths):
            group = measures.sel(schedule=schedule, depth=depth)
            curves[schedule][depth] = PriorCurve(
                schedule,
                depth,
                widths=np.asarray(group["width"]),
                values={name: np.asarray(group[name]) for name in MEASURE_NAMES},
                errors={name: np.asarray(group[f"{name}_se"]) for name in MEASURE_NAMES},
                law=read_group(PowerLaw, rates.sel(schedule=schedule, depth=depth)),
            )
        return curves

    @property
    def function_draws(self) -> FunctionDraws:
        """Draws from both priors at the greatest depth, along the inputs' principal axis."""
        positions, widths, draws, gp = (
            np.asarray(self.tree["functions"][name])
            for name in ("position", "width", "network", "gp")
        )
        return FunctionDraws(positions, dict(zip(widths.tolist(), draws, strict=True)), gp)

    def to_frame(self) -> pd.DataFrame:
        """A row for each schedule, depth and width."""
        return self.tree["measures"].to_dataset().to_dataframe(AXES).reset_index()

    def fields(self) -> dict[str, Any]:
        return {
            "measures": self.to_frame().to_dict("records"),
            "rates": self.rates.to_dict("records"),
            "calibration": self.calibration,
            "lengthscale": self.lengthscale,
        }
