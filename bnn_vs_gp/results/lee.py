"""The numbers of Lee et al.'s experiments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnn_vs_gp.metrics.scores import UncertaintyBins
from bnn_vs_gp.results.result import Result
from bnn_vs_gp.results.schema import read_group
from bnn_vs_gp.results.trees import get_group_values

if TYPE_CHECKING:
    import pandas as pd
    from jaxtyping import Float


class DeepGPAccuracy(NamedTuple):
    """The ``published`` and the ``reproduced`` test accuracy of the GP with this ``label``."""

    label: str
    published: float
    reproduced: float


class DataSummary(NamedTuple):
    """The data's ``name``, and its counts of ``train`` and ``test`` rows."""

    name: str
    train: int
    test: int


class LeeStudyResult(Result):
    """The test accuracies of deep GPs, of trained networks, and of those networks' GP."""

    @property
    def data_summary(self) -> DataSummary:
        """The name and size of the data, which itself is not saved."""
        return DataSummary(**self.record("rows"))

    @property
    def deep_gp_accuracies(self) -> list[DeepGPAccuracy]:
        """The test accuracy of each of the paper's deep GPs."""
        table = self.tree["published"].to_dataset().to_dataframe()
        return [DeepGPAccuracy(*row) for row in table[["published", "reproduced"]].itertuples()]

    @property
    def trained_accuracies(self) -> dict[int, Float[np.ndarray, " repeat"]]:
        """The test accuracy of each training run, by width."""
        widths, accuracies = (np.asarray(self.tree["trained"][n]) for n in ("width", "accuracy"))
        return dict(zip(widths.tolist(), accuracies, strict=True))

    @property
    def gp_accuracy(self) -> float:
        """The test accuracy of the trained networks' GP."""
        return self.tree["trained/gp_accuracy"].item()

    @property
    def uncertainty(self) -> UncertaintyBins | None:
        """The deep ReLU GP's test errors against its variance, if there are enough test rows."""
        if "uncertainty" not in self.tree:
            return None
        return read_group(UncertaintyBins, self.tree["uncertainty"])

    def published(self) -> list[dict[str, Any]]:
        """The paper's test accuracies for 1,000 MNIST images, beside the reproduced ones."""
        return [
            {
                "quantity": f"Test accuracy of the GP ({gp.label})",
                "published": gp.published,
                "reproduced": gp.reproduced,
            }
            for gp in self.deep_gp_accuracies
        ]

    def to_frame(self) -> pd.DataFrame:
        """A row for each width and training run, with its test accuracy and the GP's."""
        return self.tree["trained"].to_dataset().to_dataframe().reset_index()

    def fields(self) -> dict[str, Any]:
        fields = {name: get_group_values(group) for name, group in self.tree.children.items()}
        fields["trained"]["width"] = list(self.trained_accuracies)
        return fields | {"published": self.published()}
