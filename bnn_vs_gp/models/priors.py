"""Priors on the readout, written as scale mixtures of normals over standard normal coordinates.

A network tends to its GP because its output sums many independent terms of finite variance.
Section 6 of Matthews et al. (2018) suggests breaking each condition: `Stable` gives up the finite
variance, `StudentT` the independence, and a narrow layer in ``Network.width`` the many terms.
"""

from __future__ import annotations

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

from bnn_vs_gp.lazy import jax, jnp, np, scipy
from bnn_vs_gp.validation import InputError, validate_choice, validate_positive

if TYPE_CHECKING:
    from jax import Array
    from jaxtyping import Float

PRIORS: dict[str, type[Prior]] = {}

# A coordinate is clipped at this many standard deviations, which it exceeds with probability 1e-15.
MAX_Z = 8.0
# A scale is clipped at exp(40), so that its square is finite in single precision.
MAX_LOG_SCALE = 40.0


@dataclass(frozen=True)
class Prior(ABC):
    """The readout's prior: given its coordinates, the weights are independent normals.

    A new prior is a frozen dataclass that derives from this one. Its ``name``, by default the
    class's, then works wherever a prior is asked for.
    """

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__).lower().replace("_", "-")
        PRIORS[cls.name] = cls

    @abstractmethod
    def coordinates(self, width: int) -> int:
        """Return how many standard normal coordinates scale ``width`` readout weights."""

    @abstractmethod
    def scales(
        self, z: Float[Array, " coordinate"], width: int
    ) -> Float[Array, " feature"] | float:
        """Return factors on the Gaussian standard deviations: (width + 1,), with the bias last."""

    @property
    @abstractmethod
    def tail_index(self) -> float:
        """The output has the moments of every order below this one, and no others."""

    @abstractmethod
    def describe(self) -> str:
        """Return in words what the network tends to, and which GP it is compared with."""

    @property
    def finite_variance(self) -> bool:
        """Whether the output has a variance. If not, only its quantiles mean anything."""
        return self.tail_index > 2

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-safe form that `as_prior` reads back."""
        return {"name": self.name, **asdict(self)}

    def __str__(self) -> str:
        return ":".join([self.name, *(str(v).removesuffix(".0") for v in asdict(self).values())])


@dataclass(frozen=True)
class Gaussian(Prior):
    """Independent normal weights. The network tends to its GP."""

    name = "gaussian"

    def coordinates(self, width: int) -> int:
        return 0

    def scales(
        self, z: Float[Array, " coordinate"], width: int
    ) -> Float[Array, " feature"] | float:
        return 1.0

    @property
    def tail_index(self) -> float:
        return math.inf

    def describe(self) -> str:
        return "The weights are independent normals, so the GP is the limit as every layer widens."


@dataclass(frozen=True)
class Stable(Prior):
    """Heavy-tailed readout weights with Neal's (1996) scaling. The limit is alpha-stable.

    Each weight is symmetric alpha-stable and shrinks as width^(-1/alpha), so a few units carry
    much of the output at any width. At a point, the limit has the characteristic function
    exp(-|t|^alpha (weight_var^(alpha/2) E|activity|^alpha + bias_var^(alpha/2)) / 2^(alpha/2)).

    Attributes:
        alpha: From 0.5 up to 2, which would be `Gaussian`. 1 gives Cauchy weights.
    """

    name = "stable"
    alpha: float = 1.5

    def __post_init__(self) -> None:
        object.__setattr__(self, "alpha", validate_positive("alpha", self.alpha))
        if not 0.5 <= self.alpha < 2:
            raise InputError(
                f"alpha must be at least 0.5 and under 2, not {self.alpha:g}. "
                "The prior at 2 is gaussian."
            )

    def coordinates(self, width: int) -> int:
        return 2 * (width + 1)

    def scales(
        self, z: Float[Array, " coordinate"], width: int
    ) -> Float[Array, " feature"] | float:
        # Kanter's (1975) formula turns a uniform angle and an exponential into a variance with
        # Laplace transform exp(-s^a). Both come from the nearer tail, which keeps their precision.
        a = self.alpha / 2
        z = jnp.clip(z, -MAX_Z, MAX_Z).reshape(2, width + 1)
        tail = jax.scipy.special.ndtr(jnp.where(z < 0, z, -z))
        angle = math.pi * jnp.where(z[0] < 0, tail[0], 1 - tail[0])
        exponential = -jnp.where(z[1] < 0, jnp.log(tail[1]), jnp.log1p(-tail[1]))
        log_variance = (
            jnp.log(jnp.sin(a * angle))
            - jnp.log(jnp.sin(math.pi * tail[0])) / a
            + jnp.log(jnp.sin((1 - a) * angle) / exponential) * (1 - a) / a
        )
        log_width_scale = (0.5 - 1 / self.alpha) * math.log(width)
        return jnp.exp(
            jnp.minimum((log_variance / 2).at[:width].add(log_width_scale), MAX_LOG_SCALE)
        )

    @property
    def tail_index(self) -> float:
        return self.alpha

    def describe(self) -> str:
        return (
            f"The readout is heavy-tailed, so the network tends to a {self.alpha:g}-stable process "
            "and not to a GP. Its variance is infinite and no GP can match it: the reference is "
            "the GP of the same network with normal weights of the same scale (alpha = 2)."
        )


@dataclass(frozen=True)
class StudentT(Prior):
    """Readout weights coupled by one random scale. The limit is a Student-t process.

    The squared scale is (df - 2) / chi-squared(df). Its mean is 1, so the network keeps the
    covariance that it has under `Gaussian`.

    Attributes:
        df: The limit's degrees of freedom, above 2. Fewer give heavier tails.
    """

    name = "student-t"
    df: float = 4.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "df", validate_positive("df", self.df))
        if self.df <= 2:
            raise InputError(
                f"df must be above 2, so that weight_var is a variance; not {self.df:g}. "
                "For an infinite variance, use the stable prior."
            )

    def coordinates(self, width: int) -> int:
        return 1

    def scales(
        self, z: Float[Array, " coordinate"], width: int
    ) -> Float[Array, " feature"] | float:
        knots, cubics = (jnp.asarray(table, z.dtype) for table in _fit_log_scale_spline(self.df))
        clipped = jnp.clip(z[0], -MAX_Z, MAX_Z)
        interval = ((clipped + MAX_Z) / (knots[1] - knots[0])).astype(int).clip(0, len(knots) - 2)
        return jnp.full(
            width + 1, jnp.exp(jnp.polyval(cubics[interval], clipped - knots[interval]))
        )

    @property
    def tail_index(self) -> float:
        return self.df

    def describe(self) -> str:
        return (
            "The readout shares one random scale, so the network tends to a Student-t process "
            f"with {self.df:g} degrees of freedom and not to a GP. The reference is the GP with "
            "the same covariance."
        )


@functools.cache
def _fit_log_scale_spline(
    df: float,
) -> tuple[Float[np.ndarray, " knot"], Float[np.ndarray, "interval 4"]]:
    """Fit `StudentT`'s log scale in its coordinate, to 1e-9: JAX has no chi-squared quantile."""
    z = np.linspace(-MAX_Z, MAX_Z, 1025)
    special, tail = scipy.special, scipy.special.ndtr(-abs(z))
    gamma = np.where(z < 0, special.gammainccinv(df / 2, tail), special.gammaincinv(df / 2, tail))
    return z, scipy.interpolate.CubicSpline(z, 0.5 * np.log((df / 2 - 1) / gamma)).c.T


def as_prior(value: Prior | str | Mapping[str, Any]) -> Prior:
    """Read a prior in any of its forms.

    Args:
        value: A `Prior`; a name, with its parameter after a colon if not the default, as in
            ``"stable"`` or ``"student-t:3"``; or a mapping, as in
            ``{"name": "stable", "alpha": 1.2}``.
    """
    if isinstance(value, Prior):
        return value
    if isinstance(value, Mapping):
        keywords = dict(value)
        name, parameters = keywords.pop("name", None), []
    else:
        keywords = {}
        name, *parameters = value.split(":") if isinstance(value, str) else [value]
    prior_class = PRIORS[
        validate_choice("prior", name.replace("_", "-") if isinstance(name, str) else name, PRIORS)
    ]
    parameter_names = [field.name for field in fields(prior_class)]
    usage = f"The {prior_class.name} prior takes {' and '.join(parameter_names) or 'no parameter'}"
    if len(parameters) > len(parameter_names) or set(keywords) - set(parameter_names):
        raise InputError(f"{usage}; not {value!r}.")
    try:
        positional = [float(parameter) for parameter in parameters]
    except ValueError:
        raise InputError(f"{usage} as a number after the colon; not {value!r}.") from None
    return prior_class(*positional, **keywords)
