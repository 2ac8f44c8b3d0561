"""Parsing dates and date-times as days since 1970-01-01 UTC. An invalid cell becomes NaN."""

import contextlib
import datetime
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnn_vs_gp.data.names import split_words
from bnn_vs_gp.data.readers.cells import cast_floats, convert_mask, match_pattern
from bnn_vs_gp.data.readers.patterns import DATE, DAY_AND_MONTH, ISO_DATE_TIME
from bnn_vs_gp.data.readers.plain_numbers import Numbers
from bnn_vs_gp.data.shapes import Mask, Vector
from bnn_vs_gp.lazy import pd

EPOCH = datetime.date(1970, 1, 1)
SECONDS_PER_DAY = 86_400
# A number that can be a date from 1500 to 2199, with an optional hhmm or hhmmss.
COMPACT_DATE = r"^(?:1[5-9]|2[01])\d{6}(?:\d{4}|\d{6})?$"
MIN_COMPACT_DATE = 1500_01_01
DATE_NAME = re.compile(r"\b(date|day|datetime|timestamp)\b")


def parse_dates(text: pa.Array, date_order: str | None) -> Vector:
    """Parse each cell. ``date_order``, "dmy" or "mdy", applies to dates such as 01/02/2024."""
    # YYYYMMDDhhmm and YYYYMMDDhhmmss are the basic format without its "T".
    text = pc.replace_substring_regex(text, r"^(\d{8})(\d{4}|\d{6})$", r"\1T\2")
    # Seven digits are more likely a mistyped YYYYMMDD than an ordinal date.
    is_iso = match_pattern(text, ISO_DATE_TIME) & ~match_pattern(text, r"^\d{7}$")
    days = np.full(len(text), np.nan)
    days[is_iso] = _parse_iso_dates(text.filter(is_iso))
    if not is_iso.all():
        days[~is_iso] = _parse_other_dates(text.filter(~is_iso), date_order)
    return days


def has_compact_dates(numbers: Numbers, name: str) -> bool:
    """Return whether the numeric column ``name`` holds dates such as 20240131, allowing typos."""
    if not numbers.max_magnitude >= MIN_COMPACT_DATE:
        return False
    distinct = np.unique(numbers.values[~np.isnan(numbers.values)][:1000])
    text = format_integers(distinct)
    days = parse_dates(text.filter(match_pattern(text, COMPACT_DATE)), None)
    # At most 31% of consecutive integers are dates, so serial numbers stay below both thresholds.
    return bool(
        np.isfinite(days).sum()
        >= (0.5 if DATE_NAME.search(split_words(name)) else 0.9) * len(distinct)
    )


def format_integers(values: Vector) -> pa.Array:
    """Format floats as text, writing integers of up to 15 digits in full."""
    return pa.array([f"{value:.15g}" for value in values.tolist()], pa.string())


def infer_date_order(text: pa.Array) -> str | None:
    """Return "dmy" or "mdy" if the cells determine it."""
    first, second, _, _ = pc.extract_regex(text, DAY_AND_MONTH).flatten()
    dmy_count, mdy_count = ((cast_floats(part) > 12).sum() for part in (first, second))
    if dmy_count or mdy_count:
        return "dmy" if dmy_count >= mdy_count else "mdy"
    # No locale writes the month first with dots.
    return "dmy" if match_pattern(text, r"^\d\d?\.").any() else None


def _parse_iso_dates(text: pa.Array) -> Vector:
    parts = pc.extract_regex(text, ISO_DATE_TIME)

    def has_field(name: str) -> Mask:
        return convert_mask(pc.not_equal(parts.field(name), ""))

    def parse_field(name: str, prefix: str = "0") -> Vector:
        return cast_floats(pc.binary_join_element_wise(prefix, parts.field(name), ""))

    dates = parts.field("date").dictionary_encode()
    distinct_days = np.array([*map(_parse_iso_day, dates.dictionary.to_pylist())], float)
    hour, minute, second = map(parse_field, ("hour", "minute", "second"))
    # The fraction belongs to the last component that is written.
    fraction_unit = np.select([has_field("second"), has_field("minute")], [1, 60], 3600)
    seconds = 3600 * hour + 60 * minute + second + fraction_unit * parse_field("fraction", "0.")
    zone_hour, zone_minute = parse_field("zone_hour"), parse_field("zone_minute")
    zone_sign = np.where(convert_mask(pc.equal(parts.field("sign"), "-")), -1, 1)
    # 24:00 is the end of a day, and second 60 is a leap second.
    is_valid = ((hour < 24) | (seconds == SECONDS_PER_DAY)) & (minute < 60) & (second <= 60)
    is_valid &= (zone_hour < 24) & (zone_minute < 60)
    seconds += SECONDS_PER_DAY * distinct_days[dates.indices.to_numpy()]
    seconds -= zone_sign * (3600 * zone_hour + 60 * zone_minute)
    return np.where(is_valid, seconds / SECONDS_PER_DAY, np.nan)


def _parse_iso_day(text: str) -> float:
    with contextlib.suppress(ValueError):
        if not re.fullmatch(r"\d{4}-?\d{3}", text):
            return (datetime.date.fromisoformat(text) - EPOCH).days
        date = datetime.datetime.strptime(f"{text[:4]} {text[-3:]}", "%Y %j").date()
        # strptime moves day 366 of a common year into the next year.
        if date.year == int(text[:4]):
            return (date - EPOCH).days
    return np.nan


def _parse_other_dates(text: pa.Array, date_order: str | None) -> Vector:
    is_valid = match_pattern(text, DATE)
    first, second, year, time = pc.extract_regex(text, DAY_AND_MONTH).flatten()
    day, month = (first, second) if date_order == "dmy" else (second, first)
    # Two-digit years follow POSIX: 69 to 99 are in the twentieth century.
    year = pc.replace_substring_regex(year, r"^(69|[7-9]\d)$", r"19\1")
    year = pc.replace_substring_regex(year, r"^(\d\d)$", r"20\1")
    date = pc.binary_join_element_wise(year, month, day, "-")
    text = pc.coalesce(pc.binary_join_element_wise(date, time, ""), text)
    for quarter in range(4):
        text = pc.replace_substring_regex(text, f"-?Q{quarter + 1}$", f"-{3 * quarter + 1:02}")
    timestamps = pd.to_datetime(text.to_pandas(), format="mixed", errors="coerce", utc=True)
    elapsed = timestamps.dt.tz_localize(None).to_numpy() - np.datetime64(0, "s")
    # pandas swaps the day and the month if the month is above 12.
    is_valid = is_valid & ~(cast_floats(month) > 12)
    return np.where(is_valid, elapsed / np.timedelta64(1, "D"), np.nan)
