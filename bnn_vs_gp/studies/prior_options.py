"""The settings of a prior study, and the networks that they stand for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bnn_vs_gp.limits import MAX_DEPTH, MAX_WIDTH
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.validation import (
    InputError,
    Keywords,
    validate_boolean,
    validate_choice,
    validate_integer,
    validate_lengthscale,
    validate_positive,
    validate_seed,
    validate_sorted_values,
)

# Each hidden layer's width as a multiple of the study's, given the depth.
SCHEDULES: dict[str, Callable[[int], Iterable[int]]] = {
    "identity": lambda depth: [1] * depth,
    "largest_first": lambda depth: range(depth, 0, -1),
    "largest_last": lambda depth: range(1, depth + 1),
}
WIDTHS = (1, 2, 5, 10, 20, 50, 100, 200)
MAX_POINTS = 1000


@dataclass(frozen=True, kw_only=True)
class PriorOptions(Keywords):
    """What a prior study measures. The defaults follow section 4 of Matthews et al. (2018).

    Their figure also takes ``lengthscale=0.5``.

    Attributes:
        widths: The widths H to try. By default, eight from 1 to 200, and the network's own.
        depths: The depths to try. By default 1, the network's own, and one halfway.
        schedules: How the layers grow at depth D: identity (H, …, H), largest_first
            (DH, …, 2H, H), largest_last (H, 2H, …, DH), or all.
        draws: The networks drawn for one estimate.
        repeats: The independent estimates that are averaged, and that give the error bars.
        lengthscale: The MMD kernel's length scale, or median for the median distance between
            the GP's draws at each depth, which is the default.
        added_var: The variance of the noise that is added to both models' outputs. By default
            0.04 lengthscale² / points, which is the paper's 0.001 at its settings.
        points: The most inputs to use, picked at random. By default, 10 training rows of a data
            set, or all rows of an array.
        standardize: Whether to standardise a data set's inputs, as a comparison does.
        seed: The source of all randomness.
        progress: Whether to show progress on standard error.
    """

    widths: Sequence[int] | None = None
    depths: Sequence[int] | None = None
    schedules: Sequence[str] = ("identity",)
    draws: int = 2000
    repeats: int = 20
    lengthscale: float | str | None = None
    added_var: float | None = None
    points: int | None = None
    standardize: bool = True
    seed: int = 0
    progress: bool = True

    def __post_init__(self) -> None:
        validated: dict[str, Any] = {
            "schedules": _validate_schedules(self.schedules),
            "draws": validate_integer("draws", self.draws, minimum=10, maximum=10**6),
            "repeats": validate_integer("repeats", self.repeats, minimum=2, maximum=1000),
            "seed": validate_seed("seed", self.seed),
            "standardize": validate_boolean("standardize", self.standardize),
            "progress": validate_boolean("progress", self.progress),
        }
        for name, maximum in (("widths", MAX_WIDTH), ("depths", MAX_DEPTH)):
            if (value := getattr(self, name)) is not None:
                validated[name] = validate_sorted_values(
                    name, value, validate_integer, maximum=maximum
                )
        if self.lengthscale is not None:
            validated["lengthscale"] = validate_lengthscale(self.lengthscale)
        if self.added_var is not None:
            validated["added_var"] = validate_positive("added_var", self.added_var, allow_zero=True)
        if self.points is not None:
            validated["points"] = validate_integer("points", self.points, maximum=MAX_POINTS)
        for name, value in validated.items():
            object.__setattr__(self, name, value)

    def networks(self, net: Network) -> dict[tuple[str, int, int], Network]:
        """``net`` at each (schedule, depth, width), in that order."""
        bottleneck, own_depth = find_bottleneck(net), len(net.widths)
        if bottleneck and self.depths not in (None, (own_depth,)):
            raise InputError("A width for each layer sets the depth, so leave depths out.")
        depths = self.depths or (
            [own_depth] if bottleneck else sorted({1, (own_depth + 1) // 2, own_depth})
        )
        widths = self.widths or sorted({*WIDTHS, max(net.widths)})
        return {
            (schedule, depth, width): replace(
                net,
                depth=depth,
                width=[
                    bottleneck.get(index, factor * width)
                    for index, factor in enumerate(SCHEDULES[schedule](depth))
                ],
            )
            for schedule in self.schedules
            for depth in depths
            for width in widths
        }


def find_bottleneck(net: Network) -> dict[int, int]:
    """Return the width of each layer that does not grow, by index: the narrowest, if any differ."""
    min_width, max_width = min(net.widths), max(net.widths)
    return {
        layer: width for layer, width in enumerate(net.widths) if width == min_width < max_width
    }


def _validate_schedules(value: Any) -> tuple[str, ...]:
    names = ",".join(validate_sorted_values("schedules", value, lambda _, value: str(value)))
    selected_names = {
        validate_choice("schedules", name, [*SCHEDULES, "all"])
        for name in names.replace("-", "_").split(",")
    }
    return tuple(name for name in SCHEDULES if selected_names & {name, "all"})
