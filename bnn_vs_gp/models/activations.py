"""The activations, each beside its kernel map.

The kernel map of φ gives E[φ(u) φ(v)] for centred normals u and v, from their covariance and
variances. To add an activation, add one definition here.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from bnn_vs_gp.lazy import jax, jnp
from bnn_vs_gp.models import expectations
from bnn_vs_gp.validation import InputError, validate_choice

if TYPE_CHECKING:
    from jax import Array
    from jaxtyping import Float

type Function = Callable[[Float[Array, "*shape"]], Float[Array, "*shape"]]
type Moment = Float[Array, "*#pair"]
"""A covariance, a variance or an expectation, broadcasting over pairs of inputs."""
type KernelMap = Callable[[Moment, Moment, Moment], Moment]


@dataclass(frozen=True)
class Activation:
    """A nonlinearity, for the finite network and for its kernel. `Network` also takes one of these.

    Attributes:
        name: What reports and saved runs call it.
        function: The JAX function, applied to each element.
        kernel_map: ``(cov, var1, var2) -> E[function(u) function(v)]``, broadcasting. Without
            one, the expectation is a Hermite series with a bounded error.
        differentiable: Whether its gradient can guide a sampler.
    """

    name: str
    function: Function
    kernel_map: KernelMap | None = None
    differentiable: bool = True


ACTIVATIONS: dict[str, Activation] = {}


def _register_activation[Map: KernelMap](
    name: str, function: Function, **flags: bool
) -> Callable[[Map], Map]:
    """Register ``function`` under ``name``, with the kernel map that this decorates."""

    def register_kernel_map(kernel_map: Map) -> Map:
        ACTIVATIONS[name] = Activation(name, function, kernel_map, **flags)
        return kernel_map

    return register_kernel_map


# Cho and Saul (2009), orders 0 to 3 (Matthews et al. 2018, equation 14), and derived functions.


@_register_activation("relu", lambda x: jax.nn.relu(x))
def _compute_relu_map(cov: Moment, var1: Moment, var2: Moment, order: int = 1) -> Moment:
    c, sd1, sd2 = expectations.compute_correlation(cov, var1, var2)
    return sd1**order * expectations.compute_arc_cosine(order, c) * sd2**order


_register_activation("relu2", lambda x: jax.nn.relu(x) ** 2)(
    functools.partial(_compute_relu_map, order=2)
)
_register_activation("relu3", lambda x: jax.nn.relu(x) ** 3)(
    functools.partial(_compute_relu_map, order=3)
)


@_register_activation("step", lambda x: (x > 0).astype(x.dtype), differentiable=False)
def _compute_step_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
    return jnp.where((var1 == 0) | (var2 == 0), 0, _compute_relu_map(cov, var1, var2, order=0))


@_register_activation("sign", lambda x: jnp.sign(x), differentiable=False)
def _compute_sign_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
    return 4 * _compute_relu_map(cov, var1, var2, order=0) - 1


@functools.cache
def _build_leaky_relu(name: str, slope: float) -> Activation:
    def compute_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
        return slope * cov + (1 - slope) ** 2 * _compute_relu_map(cov, var1, var2)

    return Activation(name, lambda x: jax.nn.leaky_relu(x, slope), compute_map)


ACTIVATIONS["leaky_relu"] = _build_leaky_relu("leaky_relu", 0.01)
ACTIVATIONS["abs"] = _build_leaky_relu("abs", -1.0)


# Smooth functions with a closed form.


@_register_activation("erf", lambda x: jax.lax.erf(x))
def _compute_erf_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
    # Williams (1997).
    r = cov * jax.lax.rsqrt(var1 + 0.5) * jax.lax.rsqrt(var2 + 0.5)
    return 2 / math.pi * expectations.compute_arcsin(r)


@_register_activation("gelu", lambda x: jax.nn.gelu(x, approximate=False))
def _compute_gelu_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
    # Tsuchida et al. (2021), arranged so that no product of variances can overflow.
    inverse_sd1, inverse_sd2 = jax.lax.rsqrt(1 + var1), jax.lax.rsqrt(1 + var2)
    r = cov * inverse_sd1 * inverse_sd2
    s = expectations.compute_cosine(r)
    remainder = (
        r * r * inverse_sd1 * inverse_sd2 / s + (var1 * inverse_sd1) * (var2 * inverse_sd2) * s
    )
    return cov / 4 + (cov * expectations.compute_arcsin(r) + remainder) / (2 * math.pi)


@_register_activation("sin", lambda x: jnp.sin(x))
def _compute_sin_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
    # exp(-(var1 + var2) / 2) sinh(cov), without its overflow at large variances.
    sign = jnp.where(cov < 0, -1, 1)
    return -sign * jnp.exp(sign * cov - (var1 + var2) / 2) * jnp.expm1(-2 * sign * cov) / 2


@_register_activation("identity", lambda x: x)
def _compute_identity_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
    return cov


# The logistic function is an average of Φ(x / s) over scales s, where Φ is the normal distribution
# function. So each function derived from it is an average of rescaled functions with a closed form.


@_register_activation("tanh", lambda x: jnp.tanh(x))
def _compute_tanh_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
    def compute_term(s: Array, t: Array) -> Moment:  # erf(√2 x / s)
        return _compute_erf_map(cov * (2 / (s * t)), var1 * (2 / s**2), var2 * (2 / t**2))

    return expectations.average_over_scales(compute_term, cov)


@_register_activation("sigmoid", lambda x: jax.nn.sigmoid(x))
def _compute_sigmoid_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
    return (1 + _compute_tanh_map(cov / 4, var1 / 4, var2 / 4)) / 4


@_register_activation("silu", lambda x: jax.nn.silu(x))
def _compute_silu_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
    def compute_term(s: Array, t: Array) -> Moment:  # s gelu(x / s)
        return s * t * _compute_gelu_map(cov * (1 / (s * t)), var1 / s**2, var2 / t**2)

    return expectations.average_over_scales(compute_term, cov)


@_register_activation("softplus", lambda x: jax.nn.softplus(x))
def _compute_softplus_map(cov: Moment, var1: Moment, var2: Moment) -> Moment:
    def compute_term(s: Array, t: Array) -> Moment:  # ReLU, averaged over noise of variance s²
        return _compute_relu_map(cov, var1 + s**2, var2 + t**2)

    return expectations.average_over_scales(compute_term, cov)


# With no kernel map, the function alone is enough.

ACTIVATIONS["elu"] = Activation("elu", lambda x: jax.nn.elu(x))


@dataclass(frozen=True)
class UnsavedFunction:
    """A placeholder for a user's function in a loaded run, which keeps its name and no code."""

    name: str

    def __call__(self, x: Array) -> NoReturn:
        raise InputError(
            f"This network's activation, {self.name!r}, was your own function, and a saved run "
            "keeps only its name. Build the Network again with the function."
        )


def resolve_activation(value: str | Function | Activation) -> Activation:
    """Return the activation that a name or a JAX function specifies."""
    if isinstance(value, Activation):
        return value
    if isinstance(value, UnsavedFunction):
        return Activation(value.name, value)
    if callable(value):
        try:
            hash(value)
        except TypeError:
            raise InputError("activation must be hashable. Wrap it: lambda x: f(x).") from None
        return _validate_function(value)
    name, colon, slope = str(value).partition(":")
    name = validate_choice("activation", name.replace("-", "_"), ACTIVATIONS)
    if not colon:
        return ACTIVATIONS[name]
    try:
        number = float(slope)
    except ValueError:
        number = math.nan
    if name != "leaky_relu" or not math.isfinite(number):
        raise InputError(
            f"Only leaky_relu takes a number, its slope, as in leaky_relu:0.2; not {value!r}."
        )
    return _build_leaky_relu(f"leaky_relu:{number!r}", number)


@functools.lru_cache(maxsize=64)
def _validate_function(function: Function) -> Activation:
    """Return a user's function as an activation, after evaluating it on test inputs."""
    name = getattr(function, "__name__", type(function).__name__)
    name = "your function" if name == "<lambda>" else name

    def apply_function(x: Array) -> Array:
        return jnp.asarray(function(x), x.dtype)

    with jax.ensure_compile_time_eval():  # The Network may be built inside a user's jit.
        x = jnp.linspace(-6.0, 7.0, 64).reshape(8, 8)
        try:
            y, slope = jax.jit(lambda x: jax.jvp(apply_function, (x,), (jnp.ones_like(x),)))(x)
            elementwise = jax.jit(jax.vmap(apply_function))(x.reshape(64, 1, 1))
        except Exception as error:
            raise InputError(
                f"activation must be a JAX function of one array, and {name} fails as one: {error}"
            ) from error
        if not jnp.isfinite(y).all():
            raise InputError(f"activation must be finite for every input, and {name} is not.")
        if y.shape != x.shape or not jnp.allclose(elementwise.ravel(), y.ravel(), atol=1e-5):
            raise InputError(f"activation must act on each element alone, and {name} does not.")
        return Activation(name, apply_function, differentiable=bool(jnp.any(slope != 0)))
