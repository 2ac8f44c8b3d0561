import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bnn_vs_gp.formatting import (
    format_count,
    format_duration,
    format_list,
    format_number,
    format_value,
    format_with_error,
)


@pytest.mark.parametrize(
    ("value", "se", "text"),
    [
        (-11.74321, 0.0312, "-11.743 ± 0.031"),
        (0.25, 0.0996, "0.25 ± 0.10"),
        (-1e-5, 0.02, "0.000 ± 0.020"),
        (15432.1, 321.0, "15,432 ± 321"),
        (3.21456e-9, 1.2e-11, "3.215e-09 ± 1.2e-11"),
        (0.000418, 6.7e-5, "0.000418 ± 0.000067"),
        (1.5, 0.0, "1.5"),
        (1.5, None, "1.5"),
        (1.5, math.inf, "1.5 ± ∞"),
        (math.nan, 0.1, "–"),
        (None, None, "–"),
    ],
)
def test_a_value_is_rounded_at_its_errors_second_digit(value, se, text):
    assert format_with_error(value, se) == text


def test_a_difference_shows_its_sign():
    assert format_with_error(np.float64(0.3), 0.08, sign=True) == "+0.300 ± 0.080"
    assert format_with_error(-0.3, 0.08, sign=True) == "-0.300 ± 0.080"


@given(st.floats(-1, 1), st.floats(1e-5, 1), st.integers(-30, 30))
def test_rounding_loses_under_a_tenth_of_the_error_at_any_scale(value, se, power):
    value, se = value * 10.0**power, se * 10.0**power
    rounded, error = (
        float(part.replace(",", "")) for part in format_with_error(value, se).split(" ± ")
    )
    assert abs(rounded - value) <= se / 10
    assert error == pytest.approx(se, rel=0.06)


def test_numbers_times_and_lists():
    values = [0.0123456, 12345.6, 1.23456e9, -0.0, math.inf]
    assert [format_number(value) for value in values] == [
        "0.01235",
        "12,346",
        "1.235e+09",
        "0",
        "inf",
    ]
    times = ["0.42 s", "12.3 s", "1 min 00 s", "4 min 05 s", "1 h 20 min"]
    assert [format_duration(seconds) for seconds in (0.42, 12.34, 59.99, 245, 4800)] == times
    assert (format_count(1, "row"), format_count(1200, "row")) == ("1 row", "1,200 rows")
    assert format_list("abcde", 2) == "a, b and 3 more"


def test_any_value_has_a_text():
    values = [None, pd.NA, np.nan, np.True_, np.int64(2027), 250_000, np.array([0.5, 2.0])]
    texts = ["–", "–", "–", "yes", "2027", "250,000", "0.5, 2"]
    assert [format_value(value) for value in values] == texts
