"""The logistic distribution as a mixture of centred normals (Monahan and Stefanski 1992).

It turns the kernel maps of tanh, sigmoid, SiLU and softplus into short sums of closed forms. The
approximation is to the activation itself, so the kernel is positive semi-definite, and its error
does not grow with the variance or near a correlation of ±1, as that of quadrature does.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
from jax import Array

if TYPE_CHECKING:
    from jaxtyping import Float

# (scale s, weight), fitted by least squares. For every x, the weighted sum of erf(√2 x / s) is
# tanh(x) to a relative 3e-10.
MIXTURE = (
    (0.6583543664218366, 0.00044871227723430266),
    (0.8219608258755671, 0.011862280500012368),
    (1.0132261408077092, 0.0722690216994165),
    (1.2467969688722629, 0.18697530423668474),
    (1.5364648001752959, 0.269490450416114),
    (1.8975711556862345, 0.24775818401197502),
    (2.3471454384109247, 0.14924895568135635),
    (2.9061240984023384, 0.05310396428042904),
    (3.6099719187553108, 0.008511320575014844),
    (4.547093868801545, 0.00033180628256010425),
)


def average_over_scales(
    compute_term: Callable[[Float[Array, ""], Float[Array, ""]], Float[Array, "*pair"]],
    template: Float[Array, "*pair"],
) -> Float[Array, "*pair"]:
    """Return the mean of ``compute_term(s, t)`` over independent scales, shaped as ``template``."""
    pairs = jnp.array([(s, t, p * q) for s, p in MIXTURE for t, q in MIXTURE], template.dtype)
    # A gradient recomputes each term, where it would otherwise keep a hundred matrices.
    compute_weighted = jax.checkpoint(
        lambda pair: pair[2] * compute_term(pair[0], pair[1]), prevent_cse=False
    )
    total, _ = jax.lax.scan(
        lambda total, pair: (total + compute_weighted(pair), None), jnp.zeros_like(template), pairs
    )
    return total
