"""A long computation as a value, which its checkpoint records so that it can be continued."""

from __future__ import annotations

import functools
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

from bnn_vs_gp.backend.checkpoints import use_checkpoint_store
from bnn_vs_gp.inference.gp.options import GPOptions
from bnn_vs_gp.inference.options import BUDGET_OPTIONS, Options, inherit_fixed_options
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.results.checkpoints import MAIN_PART, Checkpoint, CheckpointScope, read_parts
from bnn_vs_gp.results.trees import to_json_value
from bnn_vs_gp.studies.compare import Comparison, resume_comparison, run_comparison
from bnn_vs_gp.studies.gp import GPResult, run_gp_fit
from bnn_vs_gp.studies.paper import Reproduction, reproduce_paper
from bnn_vs_gp.studies.paper_options import PaperOptions
from bnn_vs_gp.studies.prior_options import PriorOptions
from bnn_vs_gp.studies.prior_study import PriorStudy, run_prior_study
from bnn_vs_gp.studies.run import Run, prepare_to_save
from bnn_vs_gp.studies.width_result import WidthStudy, build_study
from bnn_vs_gp.studies.width_study import read_width_snapshots, run_width_study
from bnn_vs_gp.validation import InputError, Keywords

if TYPE_CHECKING:
    from bnn_vs_gp.data.dataset import Dataset


@dataclass(frozen=True)
class Task[OptionsT: Keywords, ResultT: Run](ABC):
    """One call of a study, with all its arguments.

    Attributes:
        net: The network, if the call takes one.
        data: The data, if the call takes any.
        options: The call's options.
        previous: The result that it continues.
    """

    net: Network | None
    data: Dataset | None
    options: OptionsT
    previous: ResultT | None = None

    kind: ClassVar[str]
    """The kind of its result."""
    options_type: ClassVar[type[Keywords]]
    result_type: ClassVar[type[Run]]
    argument_names: ClassVar[tuple[str, ...]] = ()
    """The fields that a subclass adds. They are saved, but are not part of the hash."""
    changeable_options: ClassVar[Collection[str]] = BUDGET_OPTIONS
    """The options that may change when it is resumed."""

    @abstractmethod
    def compute_result(self) -> ResultT:
        """Compute the result, continuing from whatever the current checkpoint holds."""

    def run_with_checkpoint(self, checkpoint: Checkpoint) -> ResultT:
        """Compute the result, reading and writing ``checkpoint``."""
        with use_checkpoint_store(CheckpointScope(checkpoint)):
            return self.compute_result()

    def read_partial_result(self) -> ResultT | None:
        """Return the result that the current checkpoint holds, if any."""
        return None

    def is_interrupted(self, result: ResultT) -> bool:
        """Return whether a signal ended ``result`` early."""
        return False

    def is_resumable(self, result: ResultT) -> bool:
        """Return whether resuming ``result`` could improve it."""
        return False

    def is_worse(self, result: ResultT, previous: ResultT, is_interrupted: bool) -> bool:
        """Return whether ``result`` is less complete than a ``previous`` state of this task."""
        return is_interrupted and not self.is_interrupted(previous)

    @functools.cached_property
    def checkpoint_name(self) -> str:
        """The name of its checkpoint directory: a hash of all that defines the computation."""
        identity = [
            self.kind,
            self.net and self.net.to_dict(),
            self.data and self.data.fingerprint(),
            {k: value for k, value in asdict(self.options).items() if k not in BUDGET_OPTIONS},
        ]
        text = json.dumps(to_json_value(identity), sort_keys=True)
        return f"checkpoint-{hashlib.sha256(text.encode()).hexdigest()[:12]}"

    def replace_options(self, changes: Mapping[str, Any]) -> Self:
        """Return the task with new option values, or refuse those that it cannot change."""
        for name in sorted(changes):
            if name not in self.changeable_options or not hasattr(self.options, name):
                raise InputError(f"{name} cannot change in a resumed {self.kind} run.")
        return replace(self, options=replace(self.options, **changes))

    def to_settings(self) -> dict[str, Any]:
        """Return the record that `from_settings` reads."""
        return {
            "network": self.net and self.net.to_dict(),
            "options": asdict(self.options),
            **{name: getattr(self, name) for name in self.argument_names},
        }

    @classmethod
    def from_settings(
        cls, settings: Mapping[str, Any], data: Dataset | None, previous: ResultT | None
    ) -> Self:
        """Return the task that the settings of a checkpoint or of a result describe."""
        net = settings["network"] and Network.from_dict(settings["network"])
        options: Any = cls.options_type(**settings["options"])
        arguments = {name: settings[name] for name in cls.argument_names}
        return cls(net, data, options, previous, **arguments)


@dataclass(frozen=True)
class ComparisonTask(Task[Options, Comparison]):
    """A call of ``compare`` or of `Comparison.resume`."""

    net: Network
    data: Dataset

    kind, options_type, result_type = "comparison", Options, Comparison
    changeable_options = vars(Options()).keys() - Options.FIXED

    def compute_result(self) -> Comparison:
        if previous := self.read_partial_result():
            return resume_comparison(
                previous, inherit_fixed_options(self.options, previous.options)
            )
        return run_comparison(self.net, self.data, self.options, prepare_to_save)

    def read_partial_result(self) -> Comparison | None:
        snapshot = read_parts(MAIN_PART).get(MAIN_PART)
        return self.previous if snapshot is None else Comparison(snapshot)

    def is_interrupted(self, result: Comparison) -> bool:
        return result.interrupted

    def is_resumable(self, result: Comparison) -> bool:
        return result.interrupted or result.verdict == "undecided"

    def is_worse(self, result: Comparison, previous: Comparison, is_interrupted: bool) -> bool:
        has_lost_convergence = previous.converged and not result.converged
        return has_lost_convergence or super().is_worse(result, previous, is_interrupted)


@dataclass(frozen=True)
class WidthTask(Task[Options, WidthStudy]):
    """A call of ``width_study``."""

    net: Network
    data: Dataset
    widths: Sequence[int] | None = None
    max_width: int | None = None

    kind, options_type, result_type = "widths", Options, WidthStudy
    argument_names = ("widths", "max_width")

    def compute_result(self) -> WidthStudy:
        return run_width_study(
            self.net, self.data, self.options, self.widths, self.max_width, self.previous
        )

    def read_partial_result(self) -> WidthStudy | None:
        results = (self.previous.results if self.previous else {}) | read_width_snapshots()
        if not results:
            return None
        return build_study(
            self.net,
            self.data,
            self.options,
            results,
            widths=self.widths,
            max_width=self.max_width,
            seconds=sum(result.timings["total"] for result in results.values()),
            interrupted=True,
        )

    def is_interrupted(self, result: WidthStudy) -> bool:
        return result.interrupted

    def is_resumable(self, result: WidthStudy) -> bool:
        return result.interrupted or result.budget_ended


@dataclass(frozen=True)
class GPTask(Task[GPOptions, GPResult]):
    """A call of ``fit_gp``."""

    net: Network
    data: Dataset

    kind, options_type, result_type = "gp", GPOptions, GPResult

    def compute_result(self) -> GPResult:
        return run_gp_fit(self.net, self.data, self.options)


@dataclass(frozen=True)
class PriorTask(Task[PriorOptions, PriorStudy]):
    """A call of ``prior_study``. Without data, it uses the paper's inputs."""

    net: Network

    kind, options_type, result_type = "prior", PriorOptions, PriorStudy

    def compute_result(self) -> PriorStudy:
        return run_prior_study(self.net, self.data, self.options)


@dataclass(frozen=True)
class PaperTask(Task[PaperOptions, Reproduction]):
    """A call of ``reproduce_paper``. Any data is MNIST."""

    kind, options_type, result_type = "paper", PaperOptions, Reproduction

    def compute_result(self) -> Reproduction:
        options = self.options
        return reproduce_paper(
            quick=options.quick, mnist=self.data, seed=options.seed, progress=options.progress
        )


TASK_TYPES: dict[str, type[Task]] = {
    task_type.kind: task_type
    for task_type in (ComparisonTask, WidthTask, GPTask, PriorTask, PaperTask)
}


def build_resume_task(result: Comparison | WidthStudy) -> Task:
    """Return the task that continues a saved result."""
    task = TASK_TYPES[result.kind].from_settings(result.settings, result.data, result)
    # The device that it ran on may not exist on this machine.
    return task.replace_options({"device": None})
