"""The error for bad input, and the validators of options that raise it."""

import difflib
import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self


class InputError(ValueError):
    """The data or a setting cannot be used. The message names the cause and the way out."""


def validate_integer(name: str, value: Any, *, minimum: int = 1, maximum: int | None = None) -> int:
    """Return ``value`` as an int, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < minimum:
        raise InputError(f"{name} must be at least {minimum}, not {value}.")
    if maximum is not None and int(value) > maximum:
        raise InputError(f"{name} is {value:,}, and the limit is {maximum:,}.")
    return int(value)


def validate_seed(name: str, value: Any) -> int:
    """Return ``value`` as a seed that both NumPy and JAX take, or refuse it."""
    return validate_integer(name, value, minimum=0, maximum=2**32 - 1)


def validate_positive(name: str, value: Any, *, allow_zero: bool = False) -> float:
    """Return ``value`` as a finite positive float, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if float(value) < 0 or (value == 0 and not allow_zero):
        raise InputError(f"{name} must be {'zero or ' * allow_zero}positive, not {value}.")
    return float(value)


def validate_lengthscale(value: object) -> float | str:
    """Return ``value`` as a positive number or as ``"median"``, or refuse it."""
    if isinstance(value, str):
        if value.strip().lower() == "median":
            return "median"
        try:
            value = float(value)
        except ValueError:
            raise InputError(f"lengthscale must be a number or median, not {value!r}.") from None
    return validate_positive("lengthscale", value)


def validate_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return the choice that ``value`` spells, in any letter case, or refuse it."""
    if isinstance(value, str) and (normalized := value.strip().lower()) in choices:
        return normalized
    raise InputError(f"{name} must be one of {', '.join(choices)}; not {value!r}.")


def validate_boolean(name: str, value: Any) -> bool:
    """Return ``value`` as a bool, or refuse it: the string "false" would count as true."""
    if value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def validate_sorted_values(
    name: str, values: Any, validate: Callable[..., Any], **bounds: Any
) -> tuple:
    """Return one value or several, each passed through ``validate``, sorted and deduplicated."""
    is_iterable = isinstance(values, Iterable) and not isinstance(values, str)
    items = list(values) if is_iterable else [values]
    if not items:
        raise InputError(f"{name} is empty.")
    return tuple(sorted({validate(name, item, **bounds) for item in items}))


def suggest_name(name: str, valid_names: Collection[str]) -> str:
    """Return a sentence with the valid name nearest to a misspelt one, or else with all of them."""
    nearest = difflib.get_close_matches(name, valid_names, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"They are {', '.join(valid_names)}."


@dataclass(frozen=True)
class Keywords:
    """Options that users give by name."""

    @classmethod
    def from_keywords(cls, **options: Any) -> Self:
        """As the constructor, but a misspelt name is refused with the nearest right one."""
        names = [field.name for field in fields(cls)]
        for name in options:
            if name not in names:
                raise InputError(f"{name!r} is not one of the options. {suggest_name(name, names)}")
        return cls(**options)

    def replace_keywords(self, **changes: Any) -> Self:
        """Return these options with ``changes``, which are validated as by `from_keywords`."""
        return self.from_keywords(**vars(self) | changes)
