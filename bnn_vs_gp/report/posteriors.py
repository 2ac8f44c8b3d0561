"""A comparison's posteriors as arrays of one shape, each with the style that it is drawn in."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bnn_vs_gp.report.style import GP_STYLE, NETWORK_STYLE, SeriesStyle, build_method_style, plain
from bnn_vs_gp.results.comparison import NETWORK_NAME, ComparisonResult
from bnn_vs_gp.results.fitted import GP_NAME
from bnn_vs_gp.results.prediction import Prediction, add_output_axis

if TYPE_CHECKING:
    from jaxtyping import Float, Int

MAX_LABEL_LENGTH = 18


class Series(NamedTuple):
    """One posterior of the latent function.

    Attributes:
        style: How it is drawn.
        center: Its mean or, if ``has_quantiles``, its median.
        spread: Its standard deviation, or half its central 68% interval.
        has_quantiles: Whether those two are quantiles of draws.
    """

    style: SeriesStyle
    center: Float[np.ndarray, "point output"]
    spread: Float[np.ndarray, "point output"]
    has_quantiles: bool


class LargestGap(NamedTuple):
    """The test row and the output at which the network differs most from the GP, and its draws."""

    point: int
    output: int
    draws: Float[np.ndarray, "chain draw"]


@dataclass(frozen=True)
class Posteriors:
    """Every posterior of a comparison, at the same test rows.

    Attributes:
        result: The comparison.
        points: The indices of those rows: all, or the kept ones if the network has no moments.
        series: Each posterior, under its name in ``result.predictions``.
    """

    result: ComparisonResult
    points: Int[np.ndarray, " point"]
    series: dict[str, Series]

    @classmethod
    def from_result(cls, result: ComparisonResult) -> Posteriors:
        """Return the posteriors of ``result``."""
        network = result.predictions[NETWORK_NAME]
        points = np.arange(len(network.mean)) if network.median is None else result.draws.points
        styles = {NETWORK_NAME: NETWORK_STYLE, GP_NAME: GP_STYLE} | {
            name: build_method_style(plain(result.labels[name], MAX_LABEL_LENGTH), index)
            for index, name in enumerate(result.methods)
        }
        series = {
            name: _build_series(styles[name], prediction, points, name == NETWORK_NAME)
            for name, prediction in result.predictions.items()
        }
        return cls(result, points, series)

    @property
    def has_quantiles(self) -> bool:
        """Whether the network is described by quantiles, as its variance can be infinite."""
        return self.series[NETWORK_NAME].has_quantiles

    @property
    def statistic_names(self) -> tuple[str, str]:
        """What a series' ``center`` and ``spread`` are called."""
        if self.has_quantiles:
            return "median", "half 68% range"
        return "mean", "standard deviation"

    @property
    def compared(self) -> dict[str, Series]:
        """Every posterior but the GP's, which is their reference."""
        return {name: series for name, series in self.series.items() if name != GP_NAME}

    @property
    def compared_label(self) -> str:
        """What an axis calls the `compared` posteriors."""
        return "Posterior" if self.result.methods else self.result.labels[NETWORK_NAME]

    def compute_differences(self, name: str) -> Float[np.ndarray, "2 point output"]:
        """Return ``name`` minus the GP in center and in spread, in GP standard deviations."""
        series, gp = self.series[name], self.series[GP_NAME]
        differences = np.stack([series.center - gp.center, series.spread - gp.spread])
        zeros = np.zeros_like(differences)
        return np.divide(differences, gp.spread, out=zeros, where=gp.spread > 0)

    def compute_squared_gaps(self) -> Float[np.ndarray, "point output"]:
        """Return each prediction's term of the network's squared gap, with Monte Carlo noise."""
        return np.nan_to_num(np.sum(self.compute_differences(NETWORK_NAME) ** 2, axis=0))

    def find_largest_gap(self) -> LargestGap:
        """Return where the gap is largest, among the test rows whose draws were kept."""
        points, f = self.result.draws
        gaps = self.compute_squared_gaps()[slice(None) if self.has_quantiles else points]
        index, output = np.unravel_index(gaps.argmax(), gaps.shape)
        return LargestGap(int(points[index]), int(output), f[:, :, index, output])


def get_output_names(result: ComparisonResult) -> list[str]:
    """Return what each output predicts."""
    data = result.stored_data
    return [f"class {name}" for name in data.classes or ()] or data.target_names


def _build_series(
    style: SeriesStyle, prediction: Prediction, points: Int[np.ndarray, " point"], is_network: bool
) -> Series:
    center, spread, has_quantiles = prediction.mean[points], prediction.sd[points], False
    if prediction.median is not None and prediction.spread is not None:
        if is_network:
            center, spread, has_quantiles = prediction.median, prediction.spread, True
        # A run does not record which test rows another method's quantiles are at, unless at all.
        elif len(prediction.median) == len(prediction.mean):
            center, spread = prediction.median[points], prediction.spread[points]
            has_quantiles = True
    return Series(style, add_output_axis(center), add_output_axis(spread), has_quantiles)
