"""The options of the reproduction of the papers."""

from dataclasses import dataclass

from bnn_vs_gp.validation import Keywords, validate_seed


@dataclass(frozen=True, kw_only=True)
class PaperOptions(Keywords):
    """All that ``reproduce_paper`` takes besides MNIST.

    Attributes:
        quick: A shorter run for a classroom.
        seed: The source of all randomness.
        progress: Whether to show progress.
    """

    quick: bool = False
    seed: int = 0
    progress: bool = True

    def __post_init__(self) -> None:
        validate_seed("seed", self.seed)
