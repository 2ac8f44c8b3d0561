"""Figures 2 to 5 of Matthews et al. (2018), and Lee et al.'s MNIST experiment, in one run."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.backend.files import PathLike
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.data.source import read_data
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.report import render
from bnn_vs_gp.report.paper import build_paper_page
from bnn_vs_gp.results.checkpoints import read_parts, save_part, use_part
from bnn_vs_gp.results.paper import PRINTED_GP_GROUP, PublishedValue, ReproductionResult
from bnn_vs_gp.results.schema import build_group
from bnn_vs_gp.results.trees import build_tree
from bnn_vs_gp.studies.compare import Comparison, run_comparison
from bnn_vs_gp.studies.gp import fit_gp
from bnn_vs_gp.studies.lee import LeeStudy, lee_study
from bnn_vs_gp.studies.presets import PAPER_OPTIONS
from bnn_vs_gp.studies.prior_study import PriorStudy, prior_study
from bnn_vs_gp.studies.problems import paper_network, problem
from bnn_vs_gp.studies.run import Renderer, Run
from bnn_vs_gp.validation import validate_seed

if TYPE_CHECKING:
    from bnn_vs_gp.models.network import Network
    from bnn_vs_gp.report.page import Page
    from bnn_vs_gp.results.prediction import Prediction

WIDTHS = (*range(1, 11), 15, 20, 30, 40, 50, 75, 100, 250, 500)
# The GP behind the printed figure 4 had this first-layer variance, and the network 0.8.
PRINTED_INPUT_WEIGHT_VAR = 1.0

# From the paper, and from the results that its authors released with their code (Apache 2.0).
# The squared MMD and its standard error, by (depth, width):
PUBLISHED_MMD2 = {
    (1, 5): (0.0014783, 1.6e-5),
    (2, 5): (0.0092172, 6.8e-5),
    (3, 5): (0.021752, 1.3e-4),
    (3, 50): (0.00028032, 8.5e-6),
}
PUBLISHED_CALIBRATION = 0.0078
PUBLISHED_NETWORK_EVIDENCE = -11.74
# The GP's log evidence on XOR, and the mean absolute difference between the posterior means. The
# matched difference is that of the released grids.
PUBLISHED_XOR = {"as printed": (-11.004, 0.027), "matched": (None, 0.064)}


def reproduce_paper(
    *,
    quick: bool = False,
    mnist: PathLike | Dataset | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Reproduction:
    """Run the experiments of Matthews et al. (2018), and set them beside the published values.

    Args:
        quick: A version for a classroom: fewer widths, repeats and draws, and a coarser grid.
        mnist: MNIST as a directory, a `Dataset` or the name ``"mnist"``. If given, the experiments
            of Lee et al. (2018) on 1,000 training images are added.
        seed: The source of all randomness, with the data of figure 5.
        progress: Whether to show progress on standard error.
    """
    seed, start_time = validate_seed("seed", seed), time.perf_counter()
    lee = None
    # This comes first, so that an error in the only input is found before the long experiments.
    if mnist is not None:
        images = mnist if isinstance(mnist, Dataset) else read_data(str(mnist))
        run_lee = partial(lee_study, images, quick=quick, seed=seed, progress=progress)
        lee = _run_part("lee", LeeStudy, run_lee)

    run_prior = partial(prior_study, lengthscale=0.5, seed=seed, progress=progress)
    if quick:
        run_prior = partial(run_prior, widths=(1, 2, 5, 20, 50), repeats=5)
    else:
        run_prior = partial(run_prior, widths=WIDTHS, schedules="all")
    prior = _run_part("prior", PriorStudy, run_prior)

    net, xor = paper_network(), problem("xor")
    if quick:
        xor = replace(xor, x_test=xor.x_test.reshape(70, 70, 2)[::3, ::3].reshape(-1, 2))
    options = Options.from_keywords(
        **PAPER_OPTIONS, target_ess=1000 if quick else 4000, seed=seed, progress=progress
    )
    problems = {
        "line": (problem("line"), replace(options, evidence=False)),
        "xor": (xor, replace(options, evidence_error=0.1 if quick else 0.03)),
        "teacher": (problem("teacher", seed=seed), replace(options, evidence=False)),
    }
    comparisons = {name: _run_comparison_part(name, net, *args) for name, args in problems.items()}
    mismatched = replace(net, input_weight_var=PRINTED_INPUT_WEIGHT_VAR)
    printed_gp = fit_gp(mismatched, xor, options.noise_var, options.standardize, progress=False).gp

    parts = {"lee": lee, "prior": prior, **comparisons}
    groups = {name: part.tree for name, part in parts.items() if part is not None}
    values = [
        *_list_prior_values(prior),
        *_list_posterior_values(comparisons, printed_gp),
        *_list_lee_values(lee),
    ]
    tree = build_tree(
        "paper",
        {**groups, PRINTED_GP_GROUP: build_group(vars(printed_gp))},
        {"network": net.to_dict(), "quick": quick, "seed": seed, **PAPER_OPTIONS},
        published=[value._asdict() for value in values],
        timings={"total": time.perf_counter() - start_time},
    )
    return Reproduction(tree)


def _run_part[R: Run](name: str, result_type: type[R], compute: Callable[[], R]) -> R:
    """Return the experiment ``name`` from the checkpoint, or else compute it and save it there."""
    if (snapshot := read_parts(name).get(name)) is not None:
        return result_type(snapshot)
    return _compute_part(name, compute)


def _compute_part[R: Run](name: str, compute: Callable[[], R]) -> R:
    with use_part(name):
        result = compute()
    save_part(name, result)
    return result


def _run_comparison_part(name: str, net: Network, data: Dataset, options: Options) -> Comparison:
    """As `_run_part`, but continue a comparison whose snapshot is of an interrupted run."""
    if (snapshot := read_parts(name).get(name)) is None:
        result = _compute_part(name, partial(run_comparison, net, data, options))
    elif (result := Comparison(snapshot)).interrupted:
        result = _compute_part(name, partial(result.resume, progress=options.progress))
    if result.interrupted:
        raise KeyboardInterrupt
    return result


def _list_prior_values(prior: PriorStudy) -> Iterator[PublishedValue]:
    for (depth, width), published in PUBLISHED_MMD2.items():
        curve = prior.curves["identity"][depth]
        index = curve.widths.tolist().index(width)
        reproduced = curve.values["mmd2"][index], curve.errors["mmd2"][index]
        quantity = f"Squared MMD, depth {depth}, width {width}"
        yield PublishedValue("2", quantity, *published, *reproduced)
    yield _build_published_value("2", "Calibration line", PUBLISHED_CALIBRATION, prior.calibration)


def _list_posterior_values(
    comparisons: Mapping[str, Comparison], printed_gp: Prediction
) -> Iterator[PublishedValue]:
    line, xor, teacher = comparisons.values()
    yield _build_published_value("3", "Gap between the posteriors", None, line.gap, line.gap_se)

    network = xor.bnn
    assert network.mean_mcse is not None
    evidence = network.log_evidence, network.log_evidence_se
    yield _build_published_value(
        "4", "Network's log evidence", PUBLISHED_NETWORK_EVIDENCE, *evidence
    )
    for label, gp in {"as printed": printed_gp, "matched": xor.gp}.items():
        published_evidence, published_difference = PUBLISHED_XOR[label]
        yield _build_published_value(
            "4", f"GP's log evidence, {label}", published_evidence, gp.log_evidence
        )
        # Noise moves a mean of absolute values by no more than its own mean size, however it is
        # correlated over the grid.
        difference = np.abs(network.mean - gp.mean).mean(), network.mean_mcse.mean()
        quantity = f"Mean absolute difference, {label}"
        yield _build_published_value("4", quantity, published_difference, *difference)

    difference = teacher.log_predictive_difference, teacher.log_predictive_difference_se
    yield _build_published_value("5", "Log predictive, network − GP", None, *difference)


def _list_lee_values(lee: LeeStudy | None) -> Iterator[PublishedValue]:
    for row in lee.published() if lee else ():
        yield _build_published_value("Lee", row["quantity"], row["published"], row["reproduced"])


def _build_published_value(
    figure: str,
    quantity: str,
    published: float | None,
    reproduced: float | None,
    se: float | None = None,
) -> PublishedValue:
    """Return the row of a quantity that was published without a standard error."""
    assert reproduced is not None
    return PublishedValue(figure, quantity, published, None, reproduced, se)


class Reproduction(ReproductionResult, Run):
    """The papers' experiments. ``to_frame()`` pairs the published and the reproduced values."""

    @property
    def parts(self) -> dict[str, Run]:
        """Each experiment's own result: prior, line, xor, teacher and, with MNIST, lee."""
        parts: dict[str, Run] = {"lee": LeeStudy(self.lee.tree)} if self.lee else {}
        parts["prior"] = PriorStudy(self.prior.tree)
        return parts | {name: Comparison(part.tree) for name, part in self.comparisons.items()}

    def page(self) -> Page:
        return build_paper_page(self)

    def _get_renderers(self, report: bool) -> dict[str, Renderer]:
        """With the report, every figure is also saved in ``figures/``, as PDF and PNG."""
        figures = {"figures/": self._render_figure_files} if report else {}
        return super()._get_renderers(report) | figures

    def _render_figure_files(self) -> dict[str, bytes]:
        with tempfile.TemporaryDirectory() as directory:
            paths = render.save_figures(self.page(), directory)
            return {f"figures/{path.name}": path.read_bytes() for path in paths}
