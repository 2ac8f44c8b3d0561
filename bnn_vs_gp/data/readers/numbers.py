"""Parsing numbers: decimal marks, thousands separators, units and missing-value codes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnn_vs_gp.data.options import format_list, format_option
from bnn_vs_gp.data.readers.cells import Table, cast_floats, convert_mask, match_pattern
from bnn_vs_gp.data.readers.patterns import CURRENCY, NUMBER, QUANTITY
from bnn_vs_gp.data.shapes import Vector

# Codes that instruments and surveys write for a missing value.
SENTINELS = (-999, -999.9, -999.25, -9999, -99999, 9999, 99999)
SAMPLE_CELLS = 20_000


class CellError(Exception):
    """The cell at ``index`` cannot be parsed; ``reason`` continues a sentence that quotes it."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index, self.reason = index, reason


@dataclass(frozen=True)
class NumberFormat:
    """The evidence for a table's decimal mark.

    Attributes:
        decimal: The user's ``decimal`` option.
        separator: The table's cell separator.
        observed_marks: The decimal marks that some cell shows unambiguously.
    """

    decimal: str | None
    separator: str
    observed_marks: frozenset[str]

    @property
    def known_mark(self) -> str | None:
        """The decimal mark, if the evidence determines it for every column."""
        if self.decimal:
            return self.decimal
        if len(self.observed_marks) == 1:
            return min(self.observed_marks)
        return "." if self.separator == "," and not self.observed_marks else None


def find_decimal_marks(table: Table) -> frozenset[str]:
    """Return the decimal marks that the table's first rows show unambiguously."""
    text_columns = [cells for cells in table.columns if pa.types.is_string(cells.type)]
    row_count = max(20, SAMPLE_CELLS // len(table.columns))
    sample = pa.chunked_array([cells.slice(0, row_count) for cells in text_columns], pa.string())
    fits_point, fits_comma = (match_pattern(sample.combine_chunks(), NUMBER[m]) for m in ".,")
    evidence = {".": fits_point & ~fits_comma, ",": fits_comma & ~fits_point}
    return frozenset(mark for mark, is_evidence in evidence.items() if is_evidence.any())


def normalize_numbers(text: pa.Array) -> pa.Array:
    """Rewrite Fortran's 1D+03, and the accounting forms ($5), 5- and -$5, to match `QUANTITY`."""
    text = pc.replace_substring_regex(text, r"(\d)[dD]([+-]\d+)$", r"\1e\2")
    text = pc.replace_substring_regex(text, r"^\((.*)\)$|^([\d.,]*\d)-$", r"-\1\2")
    return pc.replace_substring_regex(text, rf"^([+-])({CURRENCY}) ?", r"\2\1")


def parse_numbers(
    text: pa.Array, name: str, number_format: NumberFormat
) -> tuple[Vector, list[str]]:
    """Parse the column ``name``, whose cells share one unit. Return its values and notes."""
    prefixes, numbers, suffixes = pc.extract_regex(normalize_numbers(text), QUANTITY).flatten()
    units = pc.binary_join_element_wise(prefixes, suffixes, "").fill_null("")
    counts = pc.value_counts(units)
    unit = counts.field("values")[counts.field("counts").to_numpy().argmax()].as_py()
    has_unit = convert_mask(pc.equal(units, unit))
    fits = {mark: match_pattern(numbers, pattern) & has_unit for mark, pattern in NUMBER.items()}
    mark = max(fits, key=lambda mark: fits[mark].sum())
    if not fits[mark].all():
        raise CellError(
            int(fits[mark].argmin()),
            "is not a number like the others. Correct it; or list it in "
            f"{format_option('missing')}; or list the column in {format_option('categorical')} or "
            f"{format_option('exclude')}. If the table starts there, set "
            f"{format_option('header_line')}.",
        )
    if fits[","].all() and fits["."].all():
        mark = _resolve_decimal_mark(numbers, number_format)
    group_mark, notes = "," if mark == "." else ".", []
    if pc.any(pc.match_substring(numbers, group_mark)).as_py():
        notes.append(f"Read {group_mark!r} in {format_list([name])} as a thousands separator.")
    if unit:
        interpretation = (
            "fractions: 5% is 0.05" if unit == "%" else f"numbers, without {format_list([unit])}"
        )
        notes.append(f"Read {format_list([name])} as {interpretation}.")
    digits = pc.replace_substring_regex(numbers, f"[{group_mark}'’ ]", "")
    return cast_floats(pc.replace_substring(digits, ",", ".")) / (100 if unit == "%" else 1), notes


def _resolve_decimal_mark(numbers: pa.Array, number_format: NumberFormat) -> str:
    """Return the decimal mark of a column in which every mark could also group thousands."""
    has_mark = match_pattern(numbers, "[.,]")
    if number_format.decimal or not has_mark.any():
        return number_format.decimal or "."
    written_mark, other_mark = ",." if match_pattern(numbers, ",").any() else ".,"
    marks, has_semicolons = number_format.observed_marks, number_format.separator == ";"
    if number_format.known_mark == written_mark:
        return written_mark
    if marks == {other_mark} and (written_mark == "," or has_semicolons):
        return other_mark
    # No program writes both 1.200 and 987 for fractions.
    is_grouped = not has_mark.all() and match_pattern(numbers, r"\.\d\d0$").any()
    if written_mark == "," or has_semicolons or marks == {","} or is_grouped:
        raise CellError(
            int(has_mark.argmax()),
            f"could be a fraction or thousands. Set {format_option('decimal')} to {written_mark!r} "
            f"for a fraction, or to {other_mark!r} for thousands.",
        )
    return written_mark


def find_sentinel(values: Vector, max_magnitude: float) -> int | None:
    """Return the index of a missing-value code that is far from all other values, if any."""
    if max_magnitude not in SENTINELS and -max_magnitude not in SENTINELS:
        return None
    is_sentinel = (np.abs(values) == max_magnitude) & np.isin(values, SENTINELS)
    other_values = values[~is_sentinel & ~np.isnan(values)]
    if not is_sentinel.any() or len(other_values) <= 2:
        return None
    distance = np.abs(other_values - values[is_sentinel][0]).min()
    is_isolated = distance > max(2 * np.ptp(other_values), max_magnitude / 2)
    return int(is_sentinel.argmax()) if is_isolated else None
