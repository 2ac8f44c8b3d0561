"""What a sampler sees of a NumPyro model: a log likelihood over one standard normal vector."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpyro import handlers

from bnn_vs_gp.inference.mcmc.chain_map import replicate_on_devices

type Values = Array | np.ndarray
type ModelFunction = Callable[[Any, Array | None], None]
"""``model(data, blur)``: a hashable NumPyro model whose latent sites are all standard normal."""

# A step moves the coordinates by about its length, so that is how far slopes are averaged.
BLUR_PER_STEP = 0.7

# NumPyro's handlers share one stack, so two threads cannot trace models at once.
_TRACE_LOCK = threading.RLock()


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Target:
    """A posterior to sample. Only ``data`` is traced, so equal shapes share compiled programs.

    Attributes:
        data: The model's arrays.
        model: The model.
        shapes: The name and shape of each latent site, in their order in a position.
        allows_float32: Whether `compute_force` may use float32.
    """

    data: Any
    model: ModelFunction = field(metadata={"static": True})
    shapes: tuple[tuple[str, tuple[int, ...]], ...] = field(metadata={"static": True})
    allows_float32: bool = field(metadata={"static": True})

    @classmethod
    def from_model(cls, model: ModelFunction, data: Any, allows_float32: bool = False) -> "Target":
        """Find the model's latent sites without running it."""
        sites = _find_latent_sites.eval_shape(model, data)
        shapes = tuple((name, site.shape) for name, site in sites.items())
        return cls(replicate_on_devices(data), model, shapes, allows_float32)

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return sum(math.prod(shape) for _, shape in self.shapes)

    @property
    def work(self) -> int:
        """The coordinates times the data's rows, to which a gradient's cost is proportional."""
        arrays = jax.tree.leaves(self.data)
        return self.size * max((len(array) for array in arrays if array.ndim), default=1)

    def split_position(self, position: Array) -> dict[str, Array]:
        """Cut a position into the model's sites."""
        ends = np.cumsum([math.prod(shape) for _, shape in self.shapes])
        return {
            name: position[end - math.prod(shape) : end].reshape(shape)
            for (name, shape), end in zip(self.shapes, ends, strict=True)
        }

    def label_blocks(self) -> np.ndarray:
        """A label for each coordinate. Those with one label share a step length.

        Each site is a block, and its last column, where models keep what is stiff, is another.
        """
        labels = []
        for index, (_, shape) in enumerate(self.shapes):
            last = np.arange(shape[-1]) == shape[-1] - 1
            labels.append(np.broadcast_to(2 * index + last * (len(shape) > 1), shape).ravel())
        return np.concatenate(labels)

    def compute_log_likelihood(self, position: Values) -> Array:
        """The model's log likelihood. Where that is not a number, it is -inf."""
        return _compute_log_likelihood(self, position)

    def compute_force(self, position: Array, step_size: Array) -> Array:
        """Nearly the gradient of `compute_log_likelihood`, for an integrator with this step.

        Any force gives a reversible, volume-preserving map, and the Metropolis test uses the exact
        likelihood. So this one may be in float32, and may average slopes over a step,
        which removes most of the energy error that a kink such as ReLU's causes.
        """
        dtype = jnp.float32 if self.allows_float32 else position.dtype
        data, cast_position, blur = jax.tree.map(
            lambda array: jnp.asarray(array, dtype),
            (self.data, position, BLUR_PER_STEP * jnp.minimum(step_size, 0.5)),
        )
        # Accelerators otherwise multiply float32 matrices with three digits.
        with jax.default_matmul_precision("highest"):
            gradient = jax.grad(
                lambda z: _sum_observed_sites(self.model, self.split_position(z), data, blur)
            )(cast_position)
        return gradient.astype(position.dtype)


@jax.jit
def _compute_log_likelihood(target: Target, position: Array) -> Array:
    value = _sum_observed_sites(target.model, target.split_position(position), target.data, None)
    return jnp.where(jnp.isfinite(value), value, -jnp.inf)


def _trace_model(model: ModelFunction, data: Any, blur: Array | None) -> Any:
    with _TRACE_LOCK:
        return handlers.trace(model).get_trace(data, blur)


def _sum_observed_sites(
    model: ModelFunction, sites: dict[str, Array], data: Any, blur: Array | None
) -> Any:
    trace = _trace_model(handlers.substitute(model, sites), data, blur)
    observed = (site for site in trace.values() if site.get("is_observed"))
    return sum(jnp.sum(site["fn"].log_prob(site["value"])) for site in observed)


@partial(jax.jit, static_argnums=0)
def _find_latent_sites(model: ModelFunction, data: Any) -> dict[str, Array]:
    def build_zeros(site: dict[str, Any]) -> Array | None:
        is_latent = site["type"] == "sample" and not site["is_observed"]
        return jnp.zeros(site["fn"].shape()) if is_latent else None

    trace = _trace_model(handlers.substitute(model, substitute_fn=build_zeros), data, None)
    return {name: site["value"] for name, site in trace.items() if site.get("is_observed") is False}
