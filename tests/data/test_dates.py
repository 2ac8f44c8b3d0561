"""ISO 8601 dates and date-times become days since 1970, in every format and under any name."""

import datetime

import pandas as pd
import pytest

import bnn_vs_gp as bg

DATES = [datetime.datetime(2019, 6, 1), datetime.datetime(2019, 11, 2)]
DAYS = [18048, 18202]


def build_csv(cells):
    return "t;y\n" + "".join(f"{cell};{index}.5\n" for index, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("template", "seconds"),
    [
        ("%Y%m%d", 0),
        ("%Y%m%dT000000", 0),
        ("%Y%m%dT12", 43200),
        ("%Y%m%dT1230Z", 45000),
        ("%Y%m%dT123015.25+0100", 41415.25),
        ("%Y%m%dT123015,25-03", 55815.25),
        ("%Y%m%d 12:30", 45000),
        ("%Y%m%d123015", 45015),
        ("%Y-%m-%dT12", 43200),
        ("%Y-%m-%dT12.5", 45000),
        ("%Y-%m-%dT12:30,5", 45030),
        ("%Y-%m-%dt12:30:15z", 45015),
        ("%Y-%m-%dT12:30:15−05:30", 64815),
        ("%Y-%m-%dT24:00", 86400),
        ("%Y-%m-%dT23:59:60Z", 86400),
        ("%Y-%m-%d 12:30:15 UTC", 45015),
        ("%G-W%V-%u", 0),
        ("%GW%V%uT06", 21600),
        ("%Y-%jT06:00", 21600),
        ("%Y%jT0600", 21600),
    ],
)
def test_iso_formats(read_content, template, seconds):
    data = read_content(build_csv(date.strftime(template) for date in DATES))
    expected = [day + seconds / 86400 for day in DAYS]
    assert data.x_train.ravel().tolist() == pytest.approx(expected, rel=0, abs=1e-9)


def test_years_outside_the_nanosecond_range(read_content):
    data = read_content(build_csv(["0001-01-01", "99991231T00"]))
    assert data.x_train.ravel().tolist() == [-719162, 2932896]


def test_compact_dates_in_a_frame_with_missing_values():
    frame = pd.DataFrame({"t": [20190601, None, 20191102], "y": [0.5, 1, 2]})
    data = bg.Dataset.from_frame(frame, test=frame, drop_missing=True)
    assert data.x_train.ravel().tolist() == DAYS


def test_eight_digit_measurements_stay_numbers(read_content):
    values = [20190601, 19873456, 20554321, 21000000]
    assert read_content(build_csv(values)).x_train.ravel().tolist() == values


@pytest.mark.parametrize(
    "typo", ["20190231", "2019061", "20191301T00", "20190601T2460", "2019-366T00", "2019-W54-1"]
)
def test_invalid_date_is_refused(read_content, typo):
    with pytest.raises(bg.InputError, match=f"line 14, column 't': '{typo}' is not a date"):
        read_content(build_csv([*(f"2019{month:02}01T00" for month in range(1, 13)), typo]))


def test_typo_among_compact_dates_is_refused(read_content):
    with pytest.raises(bg.InputError, match=r"line 14.*'20190231' is not a date"):
        read_content(build_csv([*(f"2019{month:02}01" for month in range(1, 13)), "20190231"]))


def test_code_is_not_a_number_with_a_unit(read_content):
    assert read_content(build_csv(["12B07", "31B07"] * 2)).input_names == ("t=12B07", "t=31B07")
