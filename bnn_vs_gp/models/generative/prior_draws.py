"""Functions drawn from the prior of a finite network, and from that of its GP."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bnn_vs_gp.backend.memory import require_memory
from bnn_vs_gp.backend.threads import count_cores, map_in_threads
from bnn_vs_gp.data.arrays import validate_matrix
from bnn_vs_gp.models import finite
from bnn_vs_gp.models.kernels.kernel import kernel
from bnn_vs_gp.models.network import Network, require_network
from bnn_vs_gp.models.priors import Gaussian
from bnn_vs_gp.validation import InputError, validate_integer

if TYPE_CHECKING:
    from jaxtyping import Float, Int
    from numpy.typing import ArrayLike

# A batch of draws has about this many activities, so that it stays in the processor's cache.
BATCH_ACTIVITY_COUNT = 2**18


def sample_prior(
    net: Network, x: ArrayLike, draws: int = 2000, seed: int = 0
) -> Float[np.ndarray, "draw point"]:
    """Draw functions from a finite network's prior.

    With fewer points than fan-in, a layer's units are drawn without its weights, so the cost is
    linear in the width. Repeated inputs get identical outputs.

    Args:
        net: The network.
        x: The inputs, (points, inputs), or (points,) for one input.
        draws: How many independent networks to draw.
        seed: The source of the randomness.

    Returns:
        Each network's output at each input, (draws, points).
    """
    x, inverse_indices, draws, rng = _validate_arguments(net, x, draws, seed)
    padded_widths = [_pad_width(width) for width in net.widths]
    activity_count = sum(padded_widths) * len(x)
    batch_size = min(max(1, BATCH_ACTIVITY_COUNT // activity_count), 1 << (draws - 1).bit_length())
    generators = rng.spawn(math.ceil(draws / batch_size))
    require_memory(
        32 * activity_count * min(count_cores(), len(generators)),
        f"A network of {sum(net.widths):,} units at {len(x):,} points",
        "Use fewer points or a smaller width.",
    )
    fan_ins, width = (x.shape[1], *padded_widths), net.widths[-1]
    compute_outputs = finite.compile_forward_pass(
        replace(net.structure, width=padded_widths, prior=Gaussian())
    )
    # Zeroes the padding units, and gives the others' weights the variance of the true fan-in.
    masks = [
        np.append((np.arange(padded_count) < unit_count) * math.sqrt(padded_count / unit_count), 1)
        for unit_count, padded_count in zip(net.widths, padded_widths, strict=True)
    ]

    def sample_batch(rng: np.random.Generator) -> Float[np.ndarray, "draw point"]:
        hidden = []
        for fan_in, unit_count, padded_count in zip(
            fan_ins, net.widths, padded_widths, strict=False
        ):
            hidden.append(np.zeros((batch_size, padded_count, min(fan_in + 1, len(x))), np.float32))
            hidden[-1][:, :unit_count] = _sample_normals(rng, hidden[-1][:, :unit_count].shape)
        z = rng.standard_normal((batch_size, width + 1 + net.prior.coordinates(width)))
        if net.prior != Gaussian():
            z = np.asarray(finite.compile_readout_weights(net.prior, width)(z))
        readout = np.zeros((batch_size, padded_widths[-1] + 1))
        readout[:, :width], readout[:, -1] = z[:, :-1], z[:, -1]
        return np.asarray(compute_outputs(net.variances, x, masks, hidden, readout))

    f = np.concatenate(map_in_threads(sample_batch, generators))[:draws]
    if not np.isfinite(f).all():
        raise InputError(
            f"The network's output overflows at depth {net.depth} with weight_var "
            f"{net.weight_var:g}. Lower either, or scale the inputs."
        )
    return f.take(inverse_indices, axis=1)


def sample_gp_prior(
    net: Network, x: ArrayLike, draws: int = 2000, seed: int = 0
) -> Float[np.ndarray, "draw point"]:
    """Draw functions from the prior of a network's GP. Arguments and result as `sample_prior`."""
    x, inverse_indices, draws, rng = _validate_arguments(net, x, draws, seed)
    require_memory(32 * len(x) ** 2, f"A GP at {len(x):,} points", "Use fewer points.")
    # An eigendecomposition, because the kernel matrix may be singular.
    f = rng.multivariate_normal(
        np.zeros(len(x)), kernel(net, x), draws, method="eigh", check_valid="ignore"
    )
    return f.take(inverse_indices, axis=1)


def _validate_arguments(
    net: Network, x: ArrayLike, draws: int, seed: int
) -> tuple[
    Float[np.ndarray, "unique_point input"], Int[np.ndarray, " point"], int, np.random.Generator
]:
    """Return the unique inputs, each input's index among them, ``draws`` and the generator."""
    require_network(net)
    x, draws = validate_matrix("x", x), validate_integer("draws", draws)
    rng = np.random.default_rng(validate_integer("seed", seed, minimum=0))
    require_memory(
        24 * draws * len(x), f"Holding {draws:,} draws at {len(x):,} points", "Ask for fewer draws."
    )
    unique_x, inverse_indices = np.unique(x, axis=0, return_inverse=True)
    return unique_x, inverse_indices.ravel(), draws, rng


def _pad_width(width: int) -> int:
    """Return the width that a layer is compiled for, so that nearby widths share a program."""
    return max(16, 1 << (width - 1).bit_length()) if width < 512 else width


def _sample_normals(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Return float32 standard normals, by Box and Muller's method.

    Random numbers are the main cost of a draw, and this vectorises where NumPy's ziggurat cannot.
    """
    count = math.prod(shape)
    u, v = pairs = rng.random((2, (count + 1) // 2), np.float32)
    radius, angle = np.sqrt(-2 * np.log(1 - u)), 2 * math.pi * v
    np.multiply(radius, np.cos(angle), out=u)
    np.multiply(radius, np.sin(angle), out=v)
    return pairs.ravel()[:count].reshape(shape)
