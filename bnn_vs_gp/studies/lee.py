"""The experiments of Lee et al. (2018), "Deep neural networks as Gaussian processes"."""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp import inference
from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.backend.progress import show_progress
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.data.scaler import ScaledData
from bnn_vs_gp.lazy import xr
from bnn_vs_gp.limits import MAX_WIDTH
from bnn_vs_gp.metrics.scores import compute_accuracy
from bnn_vs_gp.models.network import Network
from bnn_vs_gp.report.lee import build_lee_page
from bnn_vs_gp.results.lee import DataSummary, LeeStudyResult
from bnn_vs_gp.results.schema import build_group
from bnn_vs_gp.results.trees import build_tree
from bnn_vs_gp.studies.gp import fit_gp
from bnn_vs_gp.studies.run import Run
from bnn_vs_gp.validation import InputError, validate_integer, validate_seed, validate_sorted_values

if TYPE_CHECKING:
    from jaxtyping import Bool

    from bnn_vs_gp.report.page import Page

TRAIN_ROW_COUNT = 1000
NOISE_VAR = 1e-10
# The paper's best GPs for 1,000 MNIST images, and their test accuracies.
PUBLISHED_ACCURACIES = {
    Network(activation="relu", depth=20, weight_var=1.45, bias_var=0.28): 0.9279,
    Network(activation="tanh", depth=20, weight_var=1.96, bias_var=0.62): 0.9266,
}
# A shallow network, since deep ones without skip connections are slow and hard to train.
TRAINED_NETWORK = Network(depth=2, weight_var=1.45, bias_var=0.28)
STEP_COUNT = 1000


def lee_study(
    data: Dataset,
    *,
    net: Network = TRAINED_NETWORK,
    widths: Sequence[int] | None = None,
    quick: bool = False,
    seed: int = 0,
    progress: bool = True,
) -> LeeStudy:
    """Test Lee et al.'s two claims on a classification problem, with 1,000 training rows.

    Finite networks trained by gradient descent should approach their GP's accuracy as they widen,
    and the GP's predicted variance should track its error. On MNIST, the paper's two deep GPs
    should also reach their published accuracies.

    Args:
        data: Classes, with test labels. More than 1,000 training rows are subsampled, with
            equal shares for the classes.
        net: The network to train. Its width is replaced.
        widths: The widths to train. By default 8 to 1,024, or to 256 if ``quick``.
        quick: Train each width once, not three times.
        seed: Picks the training rows, the initial weights and the batches.
        progress: Whether to show progress on standard error.
    """
    if data.classes is None or data.y_test is None:
        raise InputError("Lee et al.'s experiments need classes as targets, and test labels.")
    if widths is None:
        widths = (8, 16, 64, 256) if quick else (8, 16, 32, 64, 256, 1024)
    widths = validate_sorted_values("widths", widths, validate_integer, maximum=MAX_WIDTH)
    nets = [replace(net, width=width) for width in widths]
    widest, input_count = nets[-1].widths, data.x_train.shape[1]
    float_count = 5 * np.dot(widest, (input_count, *widest[:-1])) + 3 * widest[0] * len(data.x_test)
    require_memory(4 * float_count, f"Training at width {widest[0]:,}", "Give smaller widths.")
    seed, start_time = validate_seed("seed", seed), time.perf_counter()
    data = data.subsample(min(TRAIN_ROW_COUNT, len(data.x_train)), seed=seed, balance_classes=True)

    fits = [fit_gp(gp, data, NOISE_VAR, progress=progress) for gp in (*PUBLISHED_ACCURACIES, net)]
    *deep_accuracies, gp_accuracy = (fit.accuracy for fit in fits)
    seeds = np.random.default_rng(seed).integers(2**31, size=1 if quick else 3).tolist()
    scaled = inference.apply_scaler(data, fits[0].scaler)
    accuracies = _train_networks(nets, scaled, data.is_scored, seeds, progress)
    groups = {
        "published": xr.Dataset(
            {
                "published": ("gp", list(PUBLISHED_ACCURACIES.values())),
                "reproduced": ("gp", deep_accuracies),
            },
            coords={"gp": [f"{gp.activation}, depth {gp.depth}" for gp in PUBLISHED_ACCURACIES]},
        ),
        "trained": xr.Dataset({"accuracy": accuracies, "gp_accuracy": gp_accuracy}),
    }
    if (bins := fits[0].uncertainty) is not None:
        groups["uncertainty"] = build_group(bins._asdict())
    network = {name: value for name, value in net.to_dict().items() if name != "width"}
    settings = {"network": network, "noise_var": NOISE_VAR, "steps": STEP_COUNT, "seed": seed}
    tree = build_tree(
        "lee",
        groups,
        settings,
        rows=DataSummary(data.name, len(data.x_train), len(data.x_test))._asdict(),
        timings={"total": time.perf_counter() - start_time},
        notes=list(dict.fromkeys(note for fit in fits for note in fit.notes)),
    )
    return LeeStudy(tree)


def _train_networks(
    nets: Sequence[Network],
    data: ScaledData,
    is_scored: Bool[np.ndarray, " point"],
    seeds: Sequence[int],
    progress: bool,
) -> xr.DataArray:
    """Return the test accuracy of each network, trained once for each seed: (width, repeat)."""
    assert data.y_test is not None
    widths, accuracies = [net.widths[0] for net in nets], []
    with show_progress("Training", sum(widths) * len(seeds), show=progress) as update:
        completed_width = 0
        for net, training_seed in itertools.product(nets, seeds):
            update(completed_width, f"width {net.width}")
            outputs = inference.train_and_predict(net, data, STEP_COUNT, training_seed)
            if not np.isfinite(outputs).all():
                raise InputError(f"Training diverged at width {net.width}. Lower weight_var.")
            accuracies.append(compute_accuracy(data.y_test[is_scored], outputs[is_scored]))
            completed_width += net.widths[0]
    return xr.DataArray(
        np.reshape(accuracies, (len(nets), -1)), {"width": widths}, ("width", "repeat")
    )


class LeeStudy(LeeStudyResult, Run):
    """What `lee_study` returns. ``to_frame()`` gives the trained networks' accuracies."""

    def page(self) -> Page:
        return build_lee_page(self)
