"""From the flags that a user gave to a network, data and options, with a problem's presets."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bnn_vs_gp import studies
from bnn_vs_gp.cli.output import print_message
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.studies import presets

if TYPE_CHECKING:
    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.data.options import DataOptions


@dataclass(frozen=True)
class Setup[OptionsT]:
    """A command's validated arguments, before any data is read.

    Attributes:
        source: A file, a directory, or the name of a problem or an image set.
        net: The network.
        data_options: How to read ``source``.
        options: The options of the study.
        applied_presets: The paper's settings that no flag overrides.
    """

    source: str
    net: Network
    data_options: DataOptions
    options: OptionsT
    applied_presets: Mapping[str, Any]

    def read_data(self) -> Dataset:
        """Read the data, and print which presets apply to it."""
        data = studies.problems.read_source(self.source, self.data_options)
        if settings := presets.format_presets(self.applied_presets):
            print_message(f"Using the paper's settings for {self.source}: {settings}.")
        return data


def build_setup[OptionsT](
    source: str,
    network_flags: Mapping[str, Any],
    data_flags: Mapping[str, Any],
    option_flags: Mapping[str, Any],
    options_type: type[OptionsT],
) -> Setup[OptionsT]:
    """Validate the flags. A problem's name adds the paper's settings, which flags override."""
    is_problem = presets.is_problem(source)
    network_presets = presets.PAPER_NETWORK if is_problem else {}
    option_presets = presets.PAPER_OPTIONS if is_problem else {}
    return Setup(
        source,
        Network(**{**network_presets, **network_flags}),
        presets.build_data_options(source, data_flags),
        options_type(**{**option_presets, **option_flags}),
        {
            name: value
            for name, value in (network_presets | option_presets).items()
            if name not in network_flags and name not in option_flags
        },
    )
