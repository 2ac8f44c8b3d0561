"""Comparisons over a range of widths, to find the width from which a network is its GP."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from bnn_vs_gp.backend.deadline import DeadlineExceededError, check_deadline, limit_time
from bnn_vs_gp.backend.signals import ignore_sigint
from bnn_vs_gp.inference.options import BUDGET_OPTIONS, Options, inherit_fixed_options
from bnn_vs_gp.limits import MAX_WIDTH
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.report.widths import format_progress_line
from bnn_vs_gp.results.checkpoints import read_parts, save_part, use_part
from bnn_vs_gp.results.row import build_comparison_row
from bnn_vs_gp.results.widths import PART_PREFIX
from bnn_vs_gp.studies.compare import Comparison, resume_comparison, run_comparison
from bnn_vs_gp.studies.method_stage import validate_methods
from bnn_vs_gp.studies.problems import check_arguments
from bnn_vs_gp.studies.width_result import (
    WidthStudy,
    build_study,
    describe_settings,
    estimate_critical_width,
)
from bnn_vs_gp.studies.width_search import compute_default_max_width, select_next_width
from bnn_vs_gp.validation import InputError, validate_integer, validate_sorted_values

if TYPE_CHECKING:
    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.inference.method import Method


def width_study(
    net: Network,
    data: Dataset,
    widths: Iterable[int] | None = None,
    *,
    max_width: int | None = None,
    resume: WidthStudy | None = None,
    methods: Iterable[Method] = (),
    **options: Any,
) -> WidthStudy:
    """Compare a network with its GP at several widths, and find the width from which they agree.

    Ctrl-C ends the study early, with the work so far. So does ``max_seconds``, which is one budget
    for all widths.

    Args:
        net: The network. Each width replaces its own; layers of unequal widths keep their
            proportions, and the width is then that of the widest.
        data: The training and test rows.
        widths: The widths to try. Left out, the study widens the network until it is GP-like, and
            then refines the crossing.
        max_width: The largest width of that search. By default, it falls as the data grows.
        resume: An earlier study of the same data, whose widths are kept. Of its settings, only the
            budgets, the stopping rules and the device may differ.
        methods: Further instances of `Method`, to fit at every width. Their scores are columns of
            ``to_frame()``, such as ``NAME_rmse``.
        **options: The options of ``compare``.

    Returns:
        The study, with ``critical_width``, ``critical_interval``, ``best_width`` and ``results``.
    """
    check_arguments("width_study", net, data)
    settings, methods = Options.from_keywords(**options), validate_methods(methods)
    return run_width_study(net, data, settings, widths, max_width, resume, methods)


def run_width_study(
    net: Network,
    data: Dataset,
    options: Options,
    widths: Iterable[int] | None = None,
    max_width: int | None = None,
    resume: WidthStudy | None = None,
    methods: Sequence[Method] = (),
) -> WidthStudy:
    """`width_study`, with its options as one value."""
    start_time = time.perf_counter()
    if widths is not None:
        widths = _validate_widths(widths, max_width)
    elif max_width is None:
        max_width = compute_default_max_width(len(net.widths), len(data.x_train), len(data.x_test))
    width_limit = validate_integer(
        "max_width", max(widths) if widths else max_width, maximum=MAX_WIDTH
    )
    if resume is not None:
        _check_resumable(resume, net, data, options, methods)

    results = {} if resume is None else dict(resume.results)
    snapshots = read_width_snapshots()
    latest_results = results | snapshots
    for snapshot_width, snapshot in snapshots.items():
        results[snapshot_width] = _select_better(results.get(snapshot_width), snapshot)
    unfinished = {w: run for w, run in latest_results.items() if _is_unfinished(run, options)}

    def select_width() -> int | None:
        if unfinished:
            return min(unfinished)
        if widths:
            return next((width for width in widths if width not in results), None)
        # The objection to gp-like holds at every width, so wider networks add nothing.
        if any(run.objection and run.reason == run.objection for run in results.values()):
            return None
        rows = {width: build_comparison_row(result) for width, result in results.items()}
        verdicts = {
            w: row["verdict"] if row["chains_converged"] else None for w, row in rows.items()
        }
        return select_next_width(verdicts, estimate_critical_width(rows, net, options), width_limit)

    interrupted, budget_ended, notes = False, False, []
    try:
        with limit_time(options.max_seconds):
            while (width := select_width()) is not None:
                check_deadline()
                if options.progress:
                    print(f"Width {width:,}", file=sys.stderr)
                with use_part(f"{PART_PREFIX}{width}"):
                    if width in unfinished:
                        result = _resume_width(unfinished.pop(width), net, options)
                    else:
                        scaled_net = _scale_to_width(net, width)
                        result = run_comparison(scaled_net, data, options, methods=methods)
                results[width] = _select_better(results.get(width), result)
                save_part(f"{PART_PREFIX}{width}", result)
                if result.interrupted:
                    raise KeyboardInterrupt
                if options.progress:
                    print(format_progress_line(build_comparison_row(result)), file=sys.stderr)
                if not result.converged:
                    check_deadline()
    except (KeyboardInterrupt, DeadlineExceededError) as error:
        if not results:
            raise
        interrupted = isinstance(error, KeyboardInterrupt)
        budget_ended = not interrupted
    # JAX reports a device that is out of memory as a RuntimeError.
    except (InputError, MemoryError, RuntimeError) as error:
        if not results:
            raise
        notes.append(f"The study stopped at width {width:,}. {str(error) or 'Out of memory.'}")

    with ignore_sigint():
        widest = max(results)
        is_finished_search = not (widths or interrupted or budget_ended)
        if is_finished_search and widest >= width_limit and results[widest].verdict != "gp-like":
            notes.append(
                f"The search stopped at width {width_limit:,}. Raise max_width to go further."
            )
        return build_study(
            net,
            data,
            options,
            results,
            widths=widths,
            max_width=max_width,
            seconds=time.perf_counter() - start_time,
            interrupted=interrupted,
            budget_ended=budget_ended,
            notes=notes,
        )


def read_width_snapshots() -> dict[int, Comparison]:
    """Return the comparisons that the current checkpoint holds, by width."""
    trees = read_parts(f"{PART_PREFIX}*")
    return {int(name.removeprefix(PART_PREFIX)): Comparison(tree) for name, tree in trees.items()}


def _resume_width(previous: Comparison, net: Network, options: Options) -> Comparison:
    # A loaded run lacks the user's own activation, which ``net`` has.
    if not isinstance(net.activation, str):
        previous = previous.with_activation(net.activation)
    return resume_comparison(previous, inherit_fixed_options(options, previous.options))


def _is_unfinished(result: Comparison, options: Options) -> bool:
    """Return whether resuming ``result`` under ``options`` could improve it."""
    previous = result.options
    if result.interrupted or options.target_ess > previous.target_ess:
        return True
    if options.evidence and options.evidence_error < previous.evidence_error:
        return True
    return not result.converged and (
        previous.max_seconds is not None
        or options.max_draws > previous.max_draws
        or options.max_temperatures > previous.max_temperatures
    )


def _select_better(previous: Comparison | None, result: Comparison) -> Comparison:
    """Return ``result``, unless ``previous`` is converged and ``result`` is incomplete."""
    is_complete = result.converged and not result.interrupted
    return previous if previous and previous.converged and not is_complete else result


def _validate_widths(widths: Iterable[int], max_width: int | None) -> list[int]:
    if max_width is not None:
        raise InputError("max_width bounds the automatic search. Give it or widths, not both.")
    values = list(widths) if isinstance(widths, Iterable) else []
    if not values:
        raise InputError(f"widths must list some widths, such as [5, 20, 100], not {widths!r}.")
    return list(validate_sorted_values("widths", values, validate_integer, maximum=MAX_WIDTH))


def _scale_to_width(net: Network, width: int) -> Network:
    if len(set(net.widths)) == 1:
        return replace(net, width=width)
    scale = width / max(net.widths)
    return replace(net, width=[max(round(scale * layer), 1) for layer in net.widths])


def _check_resumable(
    study: WidthStudy, net: Network, data: Dataset, options: Options, methods: Sequence[Method]
) -> None:
    if not isinstance(study, WidthStudy):
        raise InputError(f"resume must be a width study, not a {type(study).__name__}.")
    if study.data.fingerprint() != data.fingerprint():
        raise InputError("The study to resume was run on other data.")
    # Rebuilding fills in the defaults of options that an older version did not save.
    previous_settings = describe_settings(
        Network.from_dict(study.settings["network"]), study.options
    )
    ignored_names = BUDGET_OPTIONS | ({"chains"} if options.chains is None else set())
    for group, values in describe_settings(net, options).items():
        previous_values = previous_settings[group]
        for name in sorted((values.keys() | previous_values.keys()) - ignored_names):
            if (old := previous_values.get(name)) != (new := values.get(name)):
                raise InputError(f"The study to resume had {name} {old!r}, not {new!r}.")
    first_result = next(iter(study.results.values()))
    if (old := list(first_result.methods)) != (new := [method.name for method in methods]):
        raise InputError(f"The study to resume had methods {old!r}, not {new!r}.")
    if not isinstance(net.activation, str):
        # The settings hold only the name of the user's own activation.
        first_result.with_activation(net.activation)
