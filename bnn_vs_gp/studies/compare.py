"""``compare``: a network and its GP on the same data, from the options to the verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn_vs_gp import inference
from bnn_vs_gp.backend.deadline import limit_time
from bnn_vs_gp.backend.stopwatch import Stopwatch
from bnn_vs_gp.inference.gp.options import GPOptions
from bnn_vs_gp.inference.method import Draws
from bnn_vs_gp.inference.options import Options
from bnn_vs_gp.inference.sampler.resources import check_host_memory, select_kept_points
from bnn_vs_gp.report.comparison import build_comparison_page
from bnn_vs_gp.results import sampler_groups
from bnn_vs_gp.results.comparison import BUILT_IN_LABELS, NETWORK_NAME, ComparisonResult
from bnn_vs_gp.results.prediction import add_output_axis, drop_single_output
from bnn_vs_gp.studies.continuation import rescore_gp
from bnn_vs_gp.studies.gp_stage import run_gp_stage
from bnn_vs_gp.studies.method_stage import run_method_stage, validate_methods
from bnn_vs_gp.studies.network_stage import ComparisonContext, create_key, run_network_stage
from bnn_vs_gp.studies.problems import check_arguments
from bnn_vs_gp.studies.run import Run
from bnn_vs_gp.validation import InputError, validate_choice, validate_integer, validate_seed

if TYPE_CHECKING:
    import xarray as xr
    from jax import Array
    from jaxtyping import Float
    from numpy.typing import ArrayLike

    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.data.scaler import ScaledData
    from bnn_vs_gp.inference.method import Method
    from bnn_vs_gp.models.activations import Activation
    from bnn_vs_gp.models.model import Model
    from bnn_vs_gp.models.network import Network
    from bnn_vs_gp.report.page import Page

_GP_CHAIN_COUNT, _GP_DRAW_COUNT = 4, 1024


def compare(
    net: Network, data: Dataset, *, methods: Iterable[Method] = (), **options: Any
) -> Comparison:
    """Find out whether a finite Bayesian network behaves like its GP on some data.

    Ctrl-C during sampling returns the work so far, with ``interrupted`` set. `Comparison.resume`
    goes on from there.

    Args:
        net: The network, which also defines the GP.
        data: The training and test rows.
        methods: Further instances of `Method`, to fit to the same model and show beside both.
        **options: Those of `Options`. The main ones are ``noise_var=None`` (fitted),
            ``standardize=True``, ``tune=False``, ``evidence=True``, ``target_ess=1000`` and
            ``seed=0``.

    Returns:
        Both posteriors, their gap and the verdict.

    Raises:
        InputError: If the data or an option cannot be used. It is a ``ValueError``.
        TimeoutError: If ``max_seconds`` ends before the GP and the ``methods`` are fitted.
    """
    check_arguments("compare", net, data)
    settings = Options.from_keywords(**options)
    return run_comparison(net, data, settings, methods=validate_methods(methods))


def run_comparison(
    net: Network,
    data: Dataset,
    options: Options,
    background_task: Callable[[], None] = lambda: None,
    methods: Sequence[Method] = (),
) -> Comparison:
    """`compare`, with its options as one value. See `run_network_stage` for ``background_task``."""
    check_host_memory(net, data, options)
    stopwatch = Stopwatch()
    with limit_time(options.max_seconds):
        with stopwatch.time_stage("gp"):
            model, gp_posterior, gp = run_gp_stage(net, data, GPOptions.from_comparison(options))
        scaled, key = gp_posterior.data.copy_to_host(), create_key(options.seed)
        method_groups, method_notes = run_method_stage(methods, model, scaled, data, key, stopwatch)
        context = ComparisonContext(
            model=model,
            data=data,
            scaled=scaled,
            options=options,
            gp=gp,
            fitted_names=list(gp_posterior.choice.fitted),
            method_labels={method.name: method.label or method.name for method in methods},
            method_groups=method_groups,
            notes=[*gp_posterior.notes, *method_notes],
            stopwatch=stopwatch,
        )
        result = run_network_stage(context, background_task=background_task)
    return Comparison(result.tree, model.network)


def resume_comparison(previous: ComparisonResult, options: Options) -> Comparison:
    """`Comparison.resume`, with its options as one value."""
    for name in Options.FIXED:
        if getattr(options, name) != getattr(previous.options, name):
            raise InputError(f"{name} cannot change in a resumed run. Start a new comparison.")
    with limit_time(options.max_seconds):
        model, scaled = _restore_problem(previous)
        group_names = [name + suffix for name in previous.methods for suffix in ("", "_state")]
        context = ComparisonContext(
            model=model,
            data=previous.data,
            scaled=scaled,
            options=options,
            gp=rescore_gp(previous, model.likelihood),
            fitted_names=previous.fitted_names,
            method_labels={name: previous.labels[name] for name in previous.methods},
            method_groups={name: previous.tree[name].to_dataset() for name in group_names},
            notes=previous.settings["gp_notes"],
            stopwatch=Stopwatch(previous.timings),
        )
        return Comparison(run_network_stage(context, previous).tree, previous.network)


def _restore_problem(result: ComparisonResult) -> tuple[Model, ScaledData]:
    """Return the model and the data as ``result``'s methods saw them."""
    model = inference.build_model(result.network, np.atleast_1d(result.noise_var), result.scaler)
    return model, inference.apply_scaler(result.data, result.scaler)


class Comparison(ComparisonResult, Run):
    """What `compare` returns: both posteriors, their distances and the verdict."""

    def page(self) -> Page:
        return build_comparison_page(self)

    def resume(self, **changes: Any) -> Comparison:
        """Go on sampling from where this run stopped, and judge again. Also works after loading.

        Args:
            **changes: New budgets, stopping rules or tolerances, such as ``max_draws=80_000`` or
                ``target_ess=4000``. Options that define the model or the chains cannot change.

        Returns:
            A new result. It includes this one's draws, unless its chains needed more warm-up.
        """
        # A saved device may not exist on this machine, so each call chooses its own.
        return resume_comparison(self, self.options.replace_keywords(**{"device": None} | changes))

    def with_activation(self, activation: Callable[[Array], Array] | Activation) -> Comparison:
        """Give a loaded run back your own activation, which a file does not hold.

        Only `resume`, `sample_functions`, `sample_weights` and ``to_arviz("gp")`` need it.

        Raises:
            InputError: If ``activation`` does not give the likelihoods that the run saved.
        """
        if isinstance(name := self.network.activation, str):
            raise InputError(f"This run's activation is {name}, and its draws suit no other.")
        restored = Comparison(self.tree, replace(self.network, activation=activation))
        if not inference.matches_state(*_restore_problem(restored), self.state):
            raise InputError(
                f"This function is not the activation {self.network.phi.name!r} that the run "
                "used: at the chains' saved positions it gives other likelihoods."
            )
        return restored

    def sample_functions(
        self, x: ArrayLike, draws: int = 100, seed: int = 0
    ) -> Float[np.ndarray, "draw point *output"]:
        """Draw whole functions from the network's posterior, in the target's own units.

        Args:
            x: Any inputs, (points, inputs), in their own units.
            draws: The number of functions.
            seed: Picks the draws.

        Returns:
            (draws, points), or (draws, points, outputs) if there are several outputs.
        """
        inputs = self.scaler.scale_inputs(x)
        draws, seed = validate_integer("draws", draws), validate_seed("seed", seed)
        f = inference.draw_functions(*_restore_problem(self), self.state, inputs, draws, seed)
        return drop_single_output(self.scaler.unscale_targets(f))

    def sample_weights(self, draws: int = 100, seed: int = 0) -> dict[str, np.ndarray]:
        """Draw the weights and biases from the network's posterior.

        Returns:
            The latent sites of the model `bnn`, each with a first axis of ``draws``, as NumPyro's
            ``Predictive`` takes them. They map inputs to targets as the network saw them:
            standardised, unless ``standardize`` was off.
        """
        draws, seed = validate_integer("draws", draws), validate_seed("seed", seed)
        return inference.draw_weights(*_restore_problem(self), self.state, draws, seed)

    def to_arviz(self, model: str = NETWORK_NAME) -> xr.DataTree:
        """One model's draws, for ArviZ's ``loo``, ``compare`` and predictive checks.

        Args:
            model: ``"bnn"``, or ``"gp"``, whose draws are exact and are made on request.

        Returns:
            A tree with the groups ``posterior``, ``log_likelihood``, ``posterior_predictive``,
            ``observed_data`` and ``constant_data``.
        """
        if validate_choice("model", model, BUILT_IN_LABELS) != NETWORK_NAME:
            groups = self._sample_gp_groups()
        elif "log_likelihood" in self.tree:
            groups = {name: self.tree[name].to_dataset() for name in sampler_groups.DRAW_GROUPS}
        else:
            raise InputError(
                "This run was saved without pointwise log likelihoods. Add draws that have them, "
                f"with resume(target_ess={2 * round(self.ess)})."
            )
        return sampler_groups.build_arviz_tree(groups, self.tree)

    def _sample_gp_groups(self) -> dict[str, xr.Dataset]:
        shape, seed, gp = (_GP_CHAIN_COUNT, _GP_DRAW_COUNT), self.options.seed, self.gp
        noise_var = np.atleast_1d(self.noise_var) + (gp.jitter or 0)
        model = inference.build_model(self.network, noise_var, self.scaler)
        scaled = inference.apply_scaler(self.data, self.scaler)
        replicates = inference.sample_gp_replicates(model, scaled, *shape, seed)
        points = select_kept_points(*add_output_axis(gp.mean).shape)
        mean, sd = (add_output_axis(values)[points] for values in (gp.mean, gp.sd))
        f = np.random.default_rng(seed).normal(mean, sd, (*shape, *mean.shape))
        groups = {"posterior": sampler_groups.build_posterior_group(Draws(points, f))}
        return groups | sampler_groups.build_replicate_groups(replicates, self.scaler)
