"""One frozen value that defines both a finite network and its infinite-width kernel."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from bnn_vs_gp.limits import MAX_DEPTH, MAX_WIDTH
from bnn_vs_gp.models.activations import (
    ACTIVATIONS,
    Activation,
    UnsavedFunction,
    resolve_activation,
)
from bnn_vs_gp.models.priors import Gaussian, Prior, as_prior
from bnn_vs_gp.validation import InputError, validate_choice, validate_integer, validate_positive

if TYPE_CHECKING:
    from jax import Array
    from jaxtyping import Float


class Variances(NamedTuple):
    """A network's prior variances, as a pytree that JAX can trace and differentiate."""

    weight_var: float | Float[Array, ""]
    bias_var: float | Float[Array, ""]
    input_weight_var: float | Float[Array, ""]


@dataclass(frozen=True, kw_only=True)
class Network:
    """A fully connected network with weights N(0, weight_var / fan-in) and biases N(0, bias_var).

    The variances may be JAX values, so a network can be built inside ``jit``, ``grad`` or a
    NumPyro model.

    Attributes:
        depth: The number of hidden layers. Three, unless ``width`` lists the layers.
        width: The units in every hidden layer, or a width for each.
        activation: The name of an activation, such as relu, tanh, erf, gelu or leaky_relu:0.2.
            In Python, also any JAX function.
        weight_var: The variance of a weight, times its layer's fan-in.
        bias_var: The variance of a bias.
        input_weight_var: ``weight_var`` for the first layer, if that differs.
        prior: The distribution of the readout weights: gaussian, stable:ALPHA or student-t:DF.
    """

    depth: int | None = None
    width: int | Sequence[int] = 50
    activation: str | Callable[[Any], Any] | Activation = "relu"
    weight_var: float = 1.6
    bias_var: float = 0.2
    input_weight_var: float | None = None
    prior: Prior = Gaussian()  # noqa: RUF009  (it is frozen)

    def __post_init__(self) -> None:
        validated: dict[str, Any] = {}
        if hasattr(self.width, "__len__") and not isinstance(self.width, str):
            widths: Any = self.width
            validated["width"] = tuple(
                validate_integer("width", w, maximum=MAX_WIDTH) for w in widths
            )
            if not len(widths):
                raise InputError("width lists no layers.")
            if self.depth not in (None, len(widths)):
                raise InputError(f"depth is {self.depth}, but width lists {len(widths)} layers.")
            depth = len(widths)
        else:
            validated["width"] = validate_integer("width", self.width, maximum=MAX_WIDTH)
            depth = 3 if self.depth is None else self.depth
        validated["depth"] = validate_integer("depth", depth, maximum=MAX_DEPTH)
        validated["weight_var"] = _validate_variance("weight_var", self.weight_var)
        validated["bias_var"] = _validate_variance("bias_var", self.bias_var, allow_zero=True)
        if self.input_weight_var is not None:
            validated["input_weight_var"] = _validate_variance(
                "input_weight_var", self.input_weight_var
            )
        phi = resolve_activation(self.activation)
        if isinstance(self.activation, str) or phi is ACTIVATIONS.get(phi.name):
            validated["activation"] = phi.name
        validated["prior"] = as_prior(self.prior)
        vars(self).update(validated)

    @property
    def phi(self) -> Activation:
        """The activation, with its function and kernel map."""
        return resolve_activation(self.activation)

    @property
    def widths(self) -> tuple[int, ...]:
        """The width of each hidden layer."""
        if isinstance(self.width, int):
            return (self.width,) * (self.depth or 0)
        return tuple(self.width)

    @property
    def variances(self) -> Variances:
        """The prior variances, with the first layer's filled in."""
        input_weight_var = (
            self.weight_var if self.input_weight_var is None else self.input_weight_var
        )
        return Variances(self.weight_var, self.bias_var, input_weight_var)

    @property
    def structure(self) -> Network:
        """This network without its variances: all that a compiled program depends on."""
        return replace(self, weight_var=1.0, bias_var=1.0, input_weight_var=None)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-safe form that `from_dict` reads. A user's activation keeps its name."""
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "width": self.width if isinstance(self.width, int) else list(self.width),
            "activation": self.phi.name,
            "prior": self.prior.to_dict(),
            **({} if isinstance(self.activation, str) else {"own_activation": True}),
        }

    @classmethod
    def from_dict(cls, settings: Mapping[str, Any]) -> Network:
        """Rebuild a network. With a user's activation it can be shown, but not computed with."""
        arguments = dict(settings)
        if arguments.pop("own_activation", False):
            arguments["activation"] = UnsavedFunction(arguments["activation"])
        for name in arguments:
            validate_choice("A network's setting", name, [field.name for field in fields(cls)])
        return cls(**arguments)


def _validate_variance(name: str, value: Any, *, allow_zero: bool = False) -> Any:
    """Return ``value`` as a validated float, or unchanged if JAX is tracing it."""
    if (jax := sys.modules.get("jax")) and isinstance(value, jax.core.Tracer):
        return value
    is_scalar_array = getattr(value, "shape", None) == ()
    return validate_positive(
        name, value.item() if is_scalar_array else value, allow_zero=allow_zero
    )


def require_network(net: object) -> None:
    """Refuse a first argument that is not a network, as when two arguments are swapped."""
    if not isinstance(net, Network):
        raise InputError(f"net must be a Network, not {type(net).__name__}. The inputs follow it.")
