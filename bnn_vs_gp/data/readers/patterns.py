"""Patterns of numbers, dates, comments and missing values, valid in both Python and Arrow."""

COMMENT_PREFIXES = ("#", "%", "//")
# A comment marker that no label such as "#3" starts with.
COMMENT = r"(?:#+|%+|//+)(?:\s|$)"

# Missing in any column. "None" and "-" are also valid names for a category.
MISSING = ("NA", "na", "N/A", "n/a", "NaN", "nan", "NULL", "null", "?", "#N/A", "<NA>", "NaT")
# Missing among numbers and dates, in any letter case.
MISSING_NUMBER = (
    *(marker.lower() for marker in MISSING),
    *("none", "missing", "n.a.", ".", "-", "--", "–", "—", "inf", "-inf", "infinity", "-infinity"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)

CURRENCY = "[$€£¥₹]"
_EXPONENT = r"(?:[eE][+-]?\d+)?"
# Anything that may be a number, with its prefix and suffix: $1,200 or 3.5 kg. A letter followed by
# several digits, as in 12B07, is part of a code and not a unit.
QUANTITY = (
    rf"^(?P<before>{CURRENCY}?) ?(?P<number>[+-]?[.,]?\d(?:[\d.,'’ ]*[\d.])?{_EXPONENT})"
    rf" ?(?P<after>(?:[%°a-zA-Zμ]|{CURRENCY})\d?(?:[^\s\d]\S*)?|)$"
)


def _build_number_pattern(mark: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}'’ ]\d{{2,3}})*[{group}'’ ]\d{{3}}"
    return rf"^[+-]?(?:(?:{grouped}|\d+)(?:[{mark}]\d+|\.)?|[{mark}]\d+){_EXPONENT}$"


# A number under each decimal mark. 1,234 and 1.234 fit both.
NUMBER = {".": _build_number_pattern(".", ","), ",": _build_number_pattern(",", ".")}

# 31/12/2024 or 12/31/24, with anything after it taken for a time.
DAY_AND_MONTH = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4}|\d\d)(?P<time>,? .*|)$"
# An ISO 8601 calendar, week or ordinal date and optional time, in basic or extended format.
ISO_DATE_TIME = (
    r"^(?P<date>\d{4}(?:-\d\d-\d\d|\d{4}|-?W\d\d(?:-?\d)?|-?\d{3}))"
    r"(?:[Tt ](?P<hour>\d\d)(?::?(?P<minute>\d\d)(?::?(?P<second>\d\d))?)?"
    r"(?:[.,](?P<fraction>\d+))?"
    r"(?:[Zz]|(?P<sign>[+-])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)?$"
)
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*"
DATE = "|".join(
    [
        DAY_AND_MONTH,
        r"^\d{4}[-/.]\d\d?[-/.]\d\d?(?:[ Tt].*)?$",
        # Without a time, 20240131 may be a number and 2024-031 an identifier.
        r"^\d{4}(?:\d{4}|-?\d{3})[Tt]\d\d.*$",
        r"^\d{4}[01]\d[0-3]\d \d\d:?\d\d.*$",
        r"^\d{4}-?W\d\d(?:-?\d)?(?:[Tt ].*)?$",
        r"^(?:1[5-9]|2[01])\d\d[-/](?:0[1-9]|1[0-2])$",
        r"^(?:19|20)\d\d-?Q[1-4]$",
        rf"^(?:[a-zA-Z]+,? )?\d\d?[a-z.]{{0,2}}[- ]{_MONTH}[.,]?[- ]\d\d(?:\d\d)?(?:,? .*)?$",
        rf"^(?:[a-zA-Z]+,? )?{_MONTH}\.?[- ](?:\d\d?[a-z]{{0,2}},?[- ])?\d{{4}}(?:,? .*)?$",
    ]
)
