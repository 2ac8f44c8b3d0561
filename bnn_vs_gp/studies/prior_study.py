"""How fast a network's prior approaches its GP: section 4 of Matthews et al. (2018)."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnn_vs_gp import inference
from bnn_vs_gp.backend.checkpoints import Arrays, restore_or_compute
from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.backend.progress import show_progress
from bnn_vs_gp.data.arrays import validate_matrix
from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.lazy import scipy, xr
from bnn_vs_gp.metrics import jackknife, mmd, tails
from bnn_vs_gp.metrics.power_law import fit_power_law
from bnn_vs_gp.models.generative.prior_draws import sample_gp_prior, sample_prior
from bnn_vs_gp.models.kernels.kernel import describe_collapse, kernel
from bnn_vs_gp.models.network import Network, require_network
from bnn_vs_gp.report.prior import build_prior_page
from bnn_vs_gp.results.prior import AXES, PriorStudyResult
from bnn_vs_gp.results.trees import build_tree
from bnn_vs_gp.studies.prior_options import MAX_POINTS, PriorOptions, find_bottleneck
from bnn_vs_gp.studies.problems import paper_network
from bnn_vs_gp.studies.run import Run
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    from jaxtyping import Float
    from numpy.typing import ArrayLike

    from bnn_vs_gp.report.page import Page

type Inputs = Float[np.ndarray, "point input"]
type Coordinates = dict[str, list[str | int]]

FUNCTION_COUNT = 12
# The added noise's squared norm, in squared length scales: 10 x 0.001 / 0.5² in the paper.
RELATIVE_ADDED_VAR = 0.04


class _Reference(NamedTuple):
    """The GP that networks are measured against. ``cov`` includes the noise ``added_var``."""

    cov: mmd.Covariance
    lengthscale: float
    added_var: float


class PriorStudy(PriorStudyResult, Run):
    """The distance between a network's prior and its GP's, against width and depth.

    ``to_frame()`` has a row for each schedule, depth and width. Beside each measure stands its
    standard error, with the suffix ``_se``:

    - ``mmd2``: the squared MMD to the GP.
    - ``kurtosis``: the output's excess kurtosis, averaged over the inputs. It is 0 for a GP, and
      infinite where the prior has no fourth moment.
    - ``tail_ratio``: the output's central 95% interval over its central 50% interval, relative
      to a normal's. It is 1 for a GP, and exists for every prior.
    """

    def page(self) -> Page:
        return build_prior_page(self)


def prior_study(
    net: Network | None = None, x: ArrayLike | Dataset | None = None, **options: Any
) -> PriorStudy:
    """Measure how a network's prior approaches its GP as it widens, or fails to.

    Args:
        net: The network whose width and depth are varied; by default the paper's. If its layers
            differ in width, the narrowest stay as they are, as a bottleneck, and the rest grow.
        x: The inputs: an array (points, inputs) or a `Dataset`. By default the paper's, which
            are ten standard normal points in four dimensions.
        **options: The fields of `PriorOptions`.
    """
    net = paper_network() if net is None else net
    return run_prior_study(net, x, PriorOptions.from_keywords(**options))


def run_prior_study(
    net: Network, x: ArrayLike | Dataset | None, options: PriorOptions
) -> PriorStudy:
    """`prior_study`, with its options as one value."""
    require_network(net)
    networks = options.networks(net)
    uses_paper_inputs, start_time = x is None, time.perf_counter()
    x, inputs_name, notes = _select_inputs(x, options)
    value_count = options.repeats * options.draws * len(x)
    require_memory(
        56 * value_count, f"A study of {value_count:,} outputs", "Lower draws or repeats."
    )

    references = {}
    for depth, network in {
        depth: candidate for (_, depth, _), candidate in networks.items()
    }.items():
        references[depth] = _build_reference(kernel(network, x), options)
        messages = describe_collapse(network, x), _check_lengthscale(depth, references[depth])
        notes += filter(None, messages)
    measured = _measure_networks(networks.values(), x, references, options)

    coords: Coordinates = {
        axis: list(dict.fromkeys(values))
        for axis, values in zip(AXES, zip(*networks, strict=True), strict=True)
    }
    measures = _build_grid([measured[network] for network in networks.values()], coords)
    first_schedule, max_depth = coords["schedule"][0], max(references)
    deepest_networks = {
        width: network
        for (schedule, depth, width), network in networks.items()
        if (schedule, depth) == (first_schedule, max_depth)
    }
    reference_variables = {
        "x": (("point", "input"), x),
        "lengthscale": references[max_depth].lengthscale,
        "lengthscales": ("depth", [reference.lengthscale for reference in references.values()]),
        "calibration": _compute_calibration(x, options, uses_paper_inputs),
    }
    groups = {
        "measures": measures,
        "rates": _fit_rates(measures, coords),
        "reference": xr.Dataset(reference_variables, {"depth": coords["depth"]}),
        "functions": _sample_functions(deepest_networks, x, options.seed),
    }
    tree = build_tree(
        "prior",
        groups,
        {"network": net.to_dict(), "options": asdict(options)},
        inputs=inputs_name,
        bottleneck=list(find_bottleneck(net).items()),
        notes=notes,
        timings={"total": time.perf_counter() - start_time},
    )
    return PriorStudy(tree)


def _select_inputs(
    x: ArrayLike | Dataset | None, options: PriorOptions
) -> tuple[Inputs, str, list[str]]:
    """Return the inputs to use, their name, and notes on how they were read."""
    points, inputs_name, notes = options.points, "the given inputs", []
    if x is None:
        x, inputs_name = np.random.RandomState(3).randn(10, 4), "the inputs of Matthews et al."
    elif isinstance(x, Dataset):
        points, inputs_name, notes = points or 10, x.name, list(x.notes)
        x = inference.scale_data(x, options.standardize).copy_to_host().x_train
    x = validate_matrix("x", x)
    if points is not None and points < len(x):
        notes.append(f"The inputs are {points:,} rows, picked at random from {len(x):,}.")
        x = x[np.sort(np.random.default_rng(options.seed).choice(len(x), points, replace=False))]
    if len(x) > MAX_POINTS:
        raise InputError(f"x has {len(x):,} rows, and the limit is {MAX_POINTS:,}. Set points=10.")
    return x, inputs_name, notes


def _estimate_cost(net: Network) -> int:
    """Return a network's share of the progress bar. The MMD takes about as long as 100 units."""
    return 100 + sum(net.widths)


def _build_reference(cov: mmd.Covariance, options: PriorOptions) -> _Reference:
    """Return the GP whose kernel matrix is ``cov``, with the defaults that follow its scale."""
    lengthscale, added_var = options.lengthscale, options.added_var
    if not isinstance(lengthscale, float):
        # Distances between draws are the same in the basis of the eigenvectors.
        normals = np.random.default_rng(options.seed).standard_normal((1000, len(cov)))
        lengthscale = mmd.compute_median_distance(
            normals * np.sqrt(np.linalg.eigvalsh(cov).clip(0))
        )
    if added_var is None:
        added_var = RELATIVE_ADDED_VAR * lengthscale**2 / len(cov)
    return _Reference(cov + added_var * np.eye(len(cov)), lengthscale, added_var)


def _measure_networks(
    networks: Iterable[Network],
    x: Inputs,
    references: Mapping[int, _Reference],
    options: PriorOptions,
) -> dict[Network, Arrays]:
    """Return the measures of each distinct network. At depth 1 the schedules coincide."""
    costs = {net: _estimate_cost(net) for net in networks}
    measured: dict[Network, Arrays] = {}
    with show_progress("Prior", sum(costs.values()), show=options.progress) as update:
        for index, net in enumerate(costs):
            update(
                sum(map(_estimate_cost, measured)), f"depth {net.depth}, width {max(net.widths)}"
            )
            measure = partial(_measure_network, net, x, references[len(net.widths)], options)
            measured[net] = restore_or_compute(f"prior/measures/{index}", measure)
    return measured


def _measure_network(
    net: Network, x: Inputs, reference: _Reference, options: PriorOptions
) -> Arrays:
    """Return one row of the study. Its seed depends on the widths, and not on the other rows."""
    rng = np.random.default_rng([options.seed, *net.widths])
    f = sample_prior(net, x, options.repeats * options.draws, int(rng.integers(2**63)))
    f = f.reshape(options.repeats, options.draws, len(x))
    cov, lengthscale, added_var = reference
    noisy_f = rng.normal(f, math.sqrt(added_var))
    row: dict[str, float] = {}
    # A measure that does not exist is NaN or infinite.
    with np.errstate(divide="ignore", invalid="ignore"):
        mmd2 = mmd.estimate_mmd2_to_gaussian(noisy_f, cov, lengthscale)
        estimates = {
            "mmd2": jackknife.estimate_mean(mmd2),
            "kurtosis": tails.estimate_excess_kurtosis(f),
            "tail_ratio": tails.estimate_tail_ratio(f),
        }
        for name, estimate in estimates.items():
            row |= {name: float(estimate.value), f"{name}_se": float(estimate.se)}
    if net.prior.tail_index <= 4:
        row |= {"kurtosis": math.inf, "kurtosis_se": math.nan}
    return {name: np.array(value) for name, value in row.items()}


def _fit_rates(measures: xr.Dataset, coords: Coordinates) -> xr.Dataset:
    """Return the power law of the squared MMD for each schedule and depth."""
    widths = np.array(coords["width"])
    curves = (measures[name].values.reshape(-1, len(widths)) for name in ("mmd2", "mmd2_se"))
    laws = [fit_power_law(widths, *curve)._asdict() for curve in zip(*curves, strict=True)]
    return _build_grid(laws, {axis: coords[axis] for axis in AXES[:2]})


def _check_lengthscale(depth: int, reference: _Reference) -> str | None:
    """Return a note if the MMD's kernel cannot distinguish the GP's draws."""
    cov, lengthscale, _ = reference
    mean_kernel = mmd.compute_mean_kernel(2 * cov, lengthscale)
    if 1e-4 < mean_kernel < 0.99:
        return None
    return (
        f"At depth {depth}, the length scale {lengthscale:.3g} is too "
        f"{'long' if mean_kernel > 0.5 else 'short'} for these functions, so a small MMD says "
        "little. Leave lengthscale at its default, the median."
    )


def _compute_calibration(x: Inputs, options: PriorOptions, uses_paper_inputs: bool) -> float:
    """Return the squared MMD between RBF processes whose length scales are l and 2l.

    l is the root mean square distance between inputs: √8 for the law that the paper's come from.
    """
    square_scale = 8.0 if uses_paper_inputs else 2 * x.var(axis=0).sum() or 1.0
    log_cov = -0.5 * scipy.spatial.distance.cdist(x, x, "sqeuclidean") / square_scale
    cov, lengthscale, added_var = _build_reference(np.exp(log_cov), options)
    smoother_cov = np.exp(log_cov / 4) + added_var * np.eye(len(x))
    return mmd.compute_gaussian_mmd2(cov, smoother_cov, lengthscale)


def _build_grid(rows: Sequence[Mapping[str, Any]], coords: Coordinates) -> xr.Dataset:
    """Return ``rows``, which enumerate the product of ``coords``, as arrays over it."""
    shape = [len(values) for values in coords.values()]
    arrays = {name: np.reshape([row[name] for row in rows], shape) for name in rows[0]}
    return xr.Dataset({name: (list(coords), array) for name, array in arrays.items()}, coords)


def _sample_functions(networks: dict[int, Network], x: Inputs, seed: int) -> xr.Dataset:
    """Return draws along the inputs' principal axis, from three widths and from the GP."""
    axis = np.linalg.svd(x - x.mean(0), full_matrices=False).Vh[0]
    axis *= np.sign(axis[np.abs(axis).argmax()])
    projections = x @ axis
    margin = np.ptp(projections) / 4 or 2.0
    position = np.linspace(projections.min() - margin, projections.max() + margin, 120)
    line = x.mean(0) + np.outer(position - projections.mean(), axis)
    all_widths = list(networks)
    widths = sorted({all_widths[0], all_widths[(len(all_widths) - 1) // 2], all_widths[-1]})
    draws = [sample_prior(networks[width], line, FUNCTION_COUNT, seed) for width in widths]
    variables = {
        "network": (("width", "draw", "position"), np.stack(draws)),
        "gp": (
            ("draw", "position"),
            sample_gp_prior(networks[all_widths[-1]], line, FUNCTION_COUNT, seed),
        ),
    }
    return xr.Dataset(variables, {"width": widths, "position": position})
