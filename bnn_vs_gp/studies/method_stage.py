"""The middle stage of a comparison: the methods that the user passed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from bnn_vs_gp.backend.deadline import check_deadline
from bnn_vs_gp.backend.precision import use_float64
from bnn_vs_gp.inference.method import Method, Posterior
from bnn_vs_gp.lazy import jax
from bnn_vs_gp.results.format import RESERVED_NAMES
from bnn_vs_gp.results.prediction import summarize_posterior
from bnn_vs_gp.results.sampler_groups import build_state_group
from bnn_vs_gp.results.schema import build_group
from bnn_vs_gp.validation import InputError

if TYPE_CHECKING:
    import xarray as xr

    from bnn_vs_gp.backend.stopwatch import Stopwatch
    from bnn_vs_gp.data.dataset import Dataset
    from bnn_vs_gp.data.scaler import ScaledData
    from bnn_vs_gp.models.model import Model


def validate_methods(methods: Method | Iterable[Method]) -> list[Method]:
    """Return ``methods`` as a list, or refuse any whose name a saved run could not hold."""
    is_iterable = isinstance(methods, Iterable) and not isinstance(methods, str)
    values: list = list(methods) if is_iterable else [methods]  # type: ignore[arg-type]
    used_names = set(RESERVED_NAMES)
    for method in values:
        if not isinstance(method, Method):
            raise InputError(f"methods must hold instances of Method, not {method!r}.")
        name = getattr(method, "name", None)
        if not (isinstance(name, str) and name.isidentifier()):
            raise InputError(f"{type(method).__name__}.name must be an identifier, not {name!r}.")
        if name in used_names or name.endswith(("_state", "_se", "_converged")):
            raise InputError(f"The method name {name!r} is repeated or reserved. Choose another.")
        used_names.add(name)
    return values


@use_float64
def run_method_stage(
    methods: Sequence[Method],
    model: Model,
    scaled: ScaledData,
    data: Dataset,
    key: jax.Array,
    stopwatch: Stopwatch,
) -> tuple[dict[str, xr.Dataset], list[str]]:
    """Fit each method, and return their groups of the tree and their notes."""
    groups, notes = {}, []
    for index, method in enumerate(methods):
        check_deadline()
        with stopwatch.time_stage(method.name):
            posterior = method.fit(model, scaled, jax.random.fold_in(key, index))
            if not isinstance(posterior, Posterior):
                raise InputError(f"{method.name}'s fit must return a Posterior, not {posterior!r}.")
            prediction = summarize_posterior(posterior, model, scaled, data).prediction
        groups[method.name] = build_group(vars(prediction))
        groups[f"{method.name}_state"] = build_state_group(posterior.get_state())
        notes += [f"{method.label or method.name}: {note}" for note in posterior.notes]
    return groups, notes
