"""The four problems of Matthews et al. (2018), section 5."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from bnn_vs_gp.data.dataset import Dataset
from bnn_vs_gp.data.shapes import Matrix
from bnn_vs_gp.validation import validate_integer

NOISE_VAR = 0.1


def make_line_problem() -> Dataset:
    """Three points on the line y = x, and a grid of 100 test points on [-2, 2]."""
    x = [-1.0, 0.0, 1.0]
    return Dataset(x, x, np.linspace(-2, 2, 100), name="line")


def make_xor_problem() -> Dataset:
    """The corners (±1, ±1) with y = -x1·x2, and a 70 x 70 test grid on [-2, 2]²."""
    x = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    side = np.linspace(-2, 2, 70)
    grid = np.stack(np.meshgrid(side, side, indexing="ij"), axis=-1).reshape(-1, 2)
    return Dataset(x, -x[:, 0] * x[:, 1], grid, name="xor")


def make_smooth_xor_problem(seed: int = 0) -> Dataset:
    """100 training and 100 test points, standard normal, on a smooth XOR with noise of sd 0.1."""
    rng = np.random.default_rng(validate_integer("seed", seed, minimum=0))
    x = rng.standard_normal((200, 2))
    f = -x[:, 0] * x[:, 1] * np.exp(np.sqrt(2) - (x**2).sum(1) / np.sqrt(2))
    y = f + 0.1 * rng.standard_normal(200)
    return Dataset(x[:100], y[:100], x[100:], y[100:], name="smooth-xor")


def make_teacher_problem(draw: Callable[[Matrix], ArrayLike], seed: int = 0) -> Dataset:
    """10 training and 10 test points, standard normal in 4 dimensions, labelled by a network.

    Args:
        draw: Maps inputs (20, 4) to one draw of the network's prior at them: 20 numbers.
        seed: The seed of the inputs and of the noise, whose variance is 0.1.
    """
    rng = np.random.default_rng(validate_integer("seed", seed, minimum=0))
    x = rng.standard_normal((20, 4))
    y = np.reshape(draw(x), 20) + np.sqrt(NOISE_VAR) * rng.standard_normal(20)
    return Dataset(x[:10], y[:10], x[10:], y[10:], name="teacher")
