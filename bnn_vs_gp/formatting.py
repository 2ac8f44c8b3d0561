"""Values as text, with no more digits than are known."""

import math
import re
from collections.abc import Iterable
from numbers import Integral, Real

MISSING = "–"
# Control characters drive terminals and are illegal in SVG; the rest reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def make_printable(text: object) -> str:
    """``text`` on one line, with a space in place of each control character."""
    return _UNPRINTABLE.sub(" ", str(text))


def format_number(value: float | None, digits: int = 4) -> str:
    """``value`` to ``digits`` significant digits, as in 0.01234, 12,346 and 1.235e+09."""
    if value is None or math.isnan(value):
        return MISSING
    if 10 ** (digits - 1) <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def format_with_error(value: float | None, se: float | None, *, sign: bool = False) -> str:
    """``value ± se``, both rounded at the error's second digit, as in -11.743 ± 0.031.

    With ``sign``, a positive value gets a plus, as suits a difference.
    """
    if value is None or math.isnan(value):
        return MISSING
    plus = "+" * (sign and bool(value > 0))
    if not se or math.isnan(se) or math.isinf(value):
        return plus + format_number(value)
    if math.isinf(se):
        return f"{plus}{format_number(value)} ± ∞"
    decimals, size = 1 - math.floor(math.log10(float(f"{se:.1e}"))), max(abs(value), se)
    if 1e-5 <= size < 1e7 and decimals <= 7:
        return f"{plus}{value:z,.{max(decimals, 0)}f} ± {se:,.{max(decimals, 0)}f}"
    return f"{plus}{value:z.{min(math.floor(math.log10(size)) + decimals, 6)}e} ± {se:.1e}"


def format_to_precision(value: float | None, se: float | None) -> str:
    """``value`` as `format_with_error` rounds it, but without the error."""
    return format_with_error(value, se).partition(" ± ")[0]


def format_percent(fraction: float | None, decimals: int = 1) -> str:
    """A fraction as a percentage, as in 94.4%."""
    return MISSING if fraction is None or math.isnan(fraction) else f"{fraction:.{decimals}%}"


def format_duration(seconds: float) -> str:
    """A time, as in 0.42 s, 12.3 s, 4 min 05 s and 1 h 20 min."""
    if seconds < 59.95:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    minutes, remainder = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {remainder:02d} s"
    return f"{minutes // 60} h {minutes % 60:02d} min"


def format_count(count: int, noun: str, plural: str = "") -> str:
    """``count`` with its noun, as in 1 row and 1,200 rows."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(items: Iterable[object], max_count: int = 12) -> str:
    """The first ``max_count`` items between commas, and how many more there are."""
    values = list(items)
    suffix = f" and {len(values) - max_count:,} more" if len(values) > max_count else ""
    return ", ".join(map(format_value, values[:max_count])) + suffix


def format_value(value: object) -> str:
    """Any value as the text of a table cell."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}" if abs(int(value)) >= 10_000 else str(value)
    if isinstance(value, Real):
        return format_number(float(value))
    if isinstance(value, list | tuple):
        return format_list(value)
    if isinstance(value, dict):
        return ", ".join(f"{name} {format_value(item)}" for name, item in value.items())
    return str(value)
