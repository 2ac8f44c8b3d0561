"""What columns mean: targets, identifiers, categories, dates and missing values."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnn_vs_gp as bg

X, Y = [0.5, 1.5, 0.25, 2.5, 1.75, 3.5], [1.0, 2.5, 0.5, 4.0, 3.5, 6.0]


def make_csv(**columns):
    return pd.DataFrame({**columns, "x": X, "y": Y}).to_csv(index=False)


def join_notes(data):
    return " ".join(data.notes)


def test_diabetes_matches_its_published_summary():
    data = bg.read_table(Path(__file__).parents[2] / "examples" / "diabetes.csv")
    assert (data.x_train.shape, data.x_test.shape) == ((354, 10), (88, 10))
    assert np.vstack([data.y_train, data.y_test]).mean() == pytest.approx(152.1335, abs=1e-4)


def test_split_is_seeded_and_keeps_rows_whole(write_file):
    path = write_file(make_csv())
    first, same_seed, other = (bg.read_table(path, split_seed=seed) for seed in (0, 0, 1))
    assert first.fingerprint() == same_seed.fingerprint() != other.fingerprint()
    rows = np.block([[first.x_train, first.y_train], [first.x_test, first.y_test]])
    assert sorted(map(tuple, rows)) == sorted(zip(X, Y, strict=True))


def test_choosing_columns(read_content):
    content = make_csv(**{" Wind Speed ": Y, "a,b": X})
    assert read_content(content, target="wind_speed").target_names == ("Wind Speed",)
    assert read_content(content, target="a,b").target_names == ("a,b",)
    assert read_content(content, target="y,X").y_train.T.tolist() == [Y, X]
    assert read_content(content, inputs=["x", "wind speed"]).input_names == ("x", "Wind Speed")
    assert read_content(content, exclude="x").input_names == ("Wind Speed", "a,b")
    with pytest.raises(bg.InputError, match=r"--target\) names 'z'.*'x', 'y'"):
        read_content(content, target="z")
    with pytest.raises(bg.InputError, match="both the target and an input"):
        read_content(content, target="y", inputs=["x", "y"])


def test_repeated_names(read_content):
    assert read_content("a,a,y\n1.5,2,3\n4,5,7\n").input_names == ("a (1)", "a (2)")
    for target in (None, "y"):
        with pytest.raises(bg.InputError, match=r"'y \(1\)', 'y \(2\)'"):
            read_content("a,y,y\n1.5,2,3\n4,5,7\n", target=target)


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "$x^{$", "=1+1"])
def test_names_are_kept_as_text(read_content, name):
    assert read_content(make_csv(**{name: Y})).input_names[0] == name


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("id", [1, 2, 3, 4, 5, 6]),
        ("PatientID", [11, 11, 57, 57, 30, 30]),
        ("sample_id", ["A1", "17", "18", "B2", "20", "21"]),
        ("No.", [1, 2, 4, 5, 6, 9]),
        ("row", [0, 1, 2, 3, 4, 5]),
        ("subject", [1, 1, 2, 2, 3, 3]),
        ("name", ["Ann", "Ann", "Bo", "Bo", "Cy", "Cy"]),
        ("town", ["Ayr", "Bath", "Cork", "Deal", "Ely", "Fife"]),
        ("comment", ["", "late", "", "", "wet", ""]),
        ("unused", [""] * 6),
        ("uid", [907, 12, 455, 38, 7001, 264]),
        ("MRN", [4410293, 8812004, 1029384, 5564738, 9081726, 3344556]),
        ("Kundennummer", [10432, 10077, 19310, 15508, 12001, 17764]),
    ],
)
def test_identifiers_are_left_out_and_named(read_content, name, cells):
    data = read_content(make_csv(**{name: cells}))
    assert data.input_names == ("x",)
    assert any(note.startswith("Left out") and repr(name) in note for note in data.notes)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("year", [2001, 2002, 2003, 2004, 2005, 2006]),
        ("x1", [0, 1, 2, 3, 4, 5]),
        ("rooms", [1, 2, 3, 5, 8, 9]),
        ("ID", [12.5, 15.8, 12.5, 20.9, 26.6, 15.8]),
        ("uv index", [3, 5, 3, 8, 1, 2]),
        ("constant", [7] * 6),
        ("NO", [14, 85, 3, 41, 160, 22]),
        ("NO", [1.4, 8.5, 0.3, 4.1, 16, 2.2]),
        ("student", [0, 1, 1, 0, 0, 1]),
    ],
)
def test_real_inputs_are_kept(read_content, name, cells):
    assert read_content(make_csv(**{name: cells})).x_train[:, 0].tolist() == cells


def test_a_column_that_counts_needs_a_choice(read_content):
    content = make_csv(plot=[3, 1, 2, 6, 5, 4])
    with pytest.raises(bg.InputError, match=r"'plot' may only number.*--exclude.*--inputs"):
        read_content(content)
    assert read_content(content, inputs="plot,x").input_names == ("plot", "x")
    assert read_content(content, exclude="x").input_names == ("plot",)


def test_long_distinct_integers_need_a_choice_unless_named_like_a_quantity():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"ref": rng.integers(10**6, 10**7, 30), "x": rng.random(30), "y": 0.5})
    with pytest.raises(bg.InputError, match=r"'ref' may only number.*--exclude.*--inputs"):
        bg.Dataset.from_frame(frame)
    assert "price" in bg.Dataset.from_frame(frame.rename(columns={"ref": "price"})).input_names


def test_an_integer_factor_of_a_designed_experiment_is_an_input():
    angle, load = np.divmod(np.arange(120), 4)
    frame = pd.DataFrame({"angle": angle, "lift": np.sin(angle / 9), "load": load, "y": angle / 7})
    assert bg.Dataset.from_frame(frame).input_names == ("angle", "lift", "load")


@pytest.mark.parametrize("name", ["class", "Label", "wine_class", "species"])
def test_integers_under_a_class_name_are_labels(read_content, name):
    content = f"x,{name}\n0.5,0\n1,2\n2,1\n3,0\n"
    assert read_content(content).classes == (0, 1, 2)
    assert read_content(content, classify=False).y_train.ravel().tolist() == [0, 2, 1, 0]
    assert read_content(content.replace(",2\n", ",2.5\n")).classes is None


@pytest.mark.parametrize(("name", "class_count"), [("target", 3), ("label", 30)])
def test_a_target_that_may_be_labels_needs_a_choice(name, class_count):
    frame = pd.DataFrame({"x": np.arange(90) / 7, name: np.arange(90) % class_count})
    with pytest.raises(bg.InputError, match=r"may be class labels.*--classify.*--no-classify"):
        bg.Dataset.from_frame(frame)
    assert len(bg.Dataset.from_frame(frame, classify=True).classes) == class_count


@pytest.mark.parametrize(
    ("target", "message"), [("y", r"'town' has 8,000 categories.*--exclude"), ("town", "8,000")]
)
def test_too_many_categories_are_refused_before_encoding(write_file, target, message):
    path = write_file("town,y\n" + "".join(f"town {i % 8000} A,{i / 8}\n" for i in range(24_000)))
    tracemalloc.start()
    with pytest.raises(bg.InputError, match=message):
        bg.read_table(path, target=target)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 24_000 * 8000


def test_an_identifier_is_no_default_target(read_content):
    with pytest.raises(bg.InputError, match=r"'id', which is identifiers.*--target"):
        read_content("x,y,id\n0.5,1,1\n1.5,3,2\n")


def test_categories(read_content):
    data = read_content(
        make_csv(colour=["red", "Blue", " RED", "blue", "None", "red."], ok=[True, False] * 3)
    )
    assert data.input_names == ("colour=Blue", "colour=None", "colour=red", "ok", "x")
    np.testing.assert_array_equal(data.x_train[:, :3], np.eye(3)[[2, 0, 2, 0, 1, 2]])
    assert data.x_train[:, 3].tolist() == [1, 0] * 3
    assert "One-hot encoded 'colour'" in join_notes(data)


@pytest.mark.parametrize(
    "labels", [["AA", "Aa", "aa"], ["1st", "2nd", "3rd"], ["0-9", "10-19", "20+"]]
)
def test_categories_that_look_like_something_else(read_content, labels):
    assert read_content(make_csv(g=labels * 2)).input_names[:3] == tuple(
        f"g={label}" for label in labels
    )


def test_numbers_as_categories(read_content):
    content = make_csv(doors=["2", "4", "5+"] * 2)
    with pytest.raises(bg.InputError, match=r"line 4.*--categorical"):
        read_content(content)
    assert read_content(content, categorical="doors").input_names[:3] == (
        "doors=2",
        "doors=4",
        "doors=5+",
    )


def test_percentages_and_money(read_content):
    data = read_content('rate,cost\n12.5%,"$1,200.50"\n-5%,-$3\n100%,($4.25)\n')
    assert data.x_train.ravel().tolist() == [0.125, -0.05, 1]
    assert data.y_train.ravel().tolist() == [1200.5, -3, -4.25]


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%d",
        "%Y%m%d",
        "%b-%d-%Y",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%Y-%m-%dT%H:%MZ",
    ],
)
def test_dates_are_days(read_content, style):
    days = [0, 1, 31, 45, 11000, 19727]
    dates = pd.to_datetime(days, unit="D").strftime(style)
    assert read_content(make_csv(date=dates)).x_train[:, 0].tolist() == days


def test_months_and_quarters(read_content):
    data = read_content("m,q,y\n1970-01,1970Q1,1\n1970-03,1970Q2,2\n")
    assert data.x_train.tolist() == [[0, 0], [59, 90]]


def test_day_or_month_first_needs_a_choice(read_content):
    content = "when,y\n01/02/1970,1\n02/03/1970 12:00,2\n"
    with pytest.raises(bg.InputError, match=r"line 2, column 'when'.*--date-order"):
        read_content(content)
    assert read_content(content, date_order="dmy").x_train.ravel().tolist() == [31, 60.5]
    assert read_content(content, date_order="mdy").x_train.ravel().tolist() == [1, 33.5]
    with pytest.raises(bg.InputError, match=r"line 4.*not a date"):
        read_content("when,y\n13/02/1970,1\n14/02/1970,1\n02/13/1970,2\n")


@pytest.mark.parametrize("marker", ["", "NA", "nan", "?", "-", "#DIV/0!", "inf"])
def test_missing_values(read_content, marker):
    content = f"x,y\n1,1.2\n2,{marker}\n3,0.4\n"
    with pytest.raises(bg.InputError, match=r"line 3, column 'y'.*drop_missing \(--drop-missing\)"):
        read_content(content)
    data = read_content(content, drop_missing=True)
    assert (data.x_train.ravel().tolist(), data.y_train.ravel().tolist()) == ([1, 3], [1.2, 0.4])
    assert "Dropped 1 of 3 rows of table.csv for missing values: line 3" in join_notes(data)


def test_a_code_for_missing_is_not_taken_for_a_number(read_content):
    content = make_csv(rain=[0, 3.5, -999, 12, 0, 1])
    with pytest.raises(bg.InputError, match=r"line 4, column 'rain'.*--missing"):
        read_content(content)
    assert len(read_content(content, missing="NA,-999", drop_missing=True).x_train) == 5
    assert read_content(content, missing="NA").x_train[2, 0] == -999
    assert read_content(make_csv(debt=[-600, 300, -999, 12, 0, 1])).x_train[2, 0] == -999


def test_the_users_frame_is_left_alone():
    frame = pd.DataFrame({"x": [np.inf, *X[1:]], "y": Y})
    assert len(bg.Dataset.from_frame(frame, drop_missing=True).x_train) == 4
    assert frame.x[0] == np.inf


def test_text_target_is_one_hot(read_content):
    data = read_content("x,kind\n0.5,b\n1,a\n2,b\n")
    assert data.classes == data.target_names == ("a", "b")
    assert data.y_train.tolist() == ["b", "a", "b"]
    assert read_content("x,kind\n0.5,10\n1,2\n2,10\n", classify=True).classes == (2, 10)


@pytest.fixture
def read_test_file(write_file):
    train = write_file("id,c,x,y\n1,red,0.5,1\n2,blue,1.5,2\n3,red,2,4\n", "train.csv")
    return lambda content, **options: bg.read_table(train, test=write_file(content), **options)


@pytest.mark.parametrize(
    ("content", "has_target"),
    [
        ("Y;X ;C\n7;2,5;RED\n", True),
        ("x,c,other\n2.5,red,1\n", False),
        ("c,x,y\nred,2.5,\n", False),
        ("9,red,2.5,7\n", True),
        ("9,red,2.5\n", False),
    ],
)
def test_test_file_is_matched_by_name_or_else_position(read_test_file, content, has_target):
    data = read_test_file(content)
    assert data.x_test.tolist() == [[0, 1, 2.5]]
    assert data.y_test.tolist() == [[7]] if has_target else data.y_test is None


def test_test_file_faults(read_test_file):
    with pytest.raises(bg.InputError, match="lacks the input 'c'"):
        read_test_file("x,y\n1,2\n")
    with pytest.raises(bg.InputError, match=r"table\.csv, line 3, column 'x'"):
        read_test_file("c,x\nred,1\nred,one\n")


def test_category_that_only_the_test_file_has(read_test_file):
    data = read_test_file("c,x\ngreen,1\nblue,2\n")
    assert data.x_test.tolist() == [[0, 0, 1], [1, 0, 2]]
    assert "'green' in 'c'" in join_notes(data)


def test_test_file_of_one_column(write_file):
    train = write_file("wind speed;y\n0,5;1\n1,5;2\n", "train.csv")
    data = bg.read_table(train, test=write_file("wind speed\n1,25\n2,5\n"))
    assert data.x_test.tolist() == [[1.25], [2.5]]


def test_frame_reads_as_its_file_does(read_content):
    frame = pd.DataFrame(
        {
            "id": range(6),
            "c": pd.Categorical(list("ababcc")),
            "ok": [True, False] * 3,
            "when": pd.date_range("2024-01-01", periods=6, freq="36h"),
            "count": pd.array([1, None, 1, 4, 2, 2], "Int64"),
            "mixed": [1, "2.5", 3.5, 1, 1, 2],
            "y": Y,
        }
    )
    data = bg.Dataset.from_frame(frame, "y", frame, drop_missing=True)
    assert (
        data.fingerprint()
        == read_content(frame.to_csv(index=False), drop_missing=True).fingerprint()
    )
    saved = frame.astype({"mixed": str}).to_parquet()
    assert data.fingerprint() == read_content(saved, drop_missing=True).fingerprint()
    with pytest.raises(bg.InputError, match="row 1, column 'count'"):
        bg.Dataset.from_frame(frame)


@pytest.mark.parametrize(
    "option",
    [
        {"test_fraction": 1},
        {"decimal": ";"},
        {"train_rows": 0},
        {"separator": "ab"},
        {"encoding": "morse"},
        {"classify": "no"},
        {"date_order": "ymd"},
        {"group": True},
        {"balance_classes": "no"},
    ],
)
def test_impossible_options(option):
    with pytest.raises(bg.InputError, match=next(iter(option))):
        bg.DataOptions(**option)


def test_a_misspelt_option_is_refused_with_the_right_one():
    with pytest.raises(bg.InputError, match="Did you mean drop_missing"):
        bg.read_table("table.csv", dropmissing=True)
    with pytest.raises(bg.InputError, match="Did you mean exclude"):
        bg.Dataset.from_frame(pd.DataFrame({"x": [1.5, 2], "y": [3, 4]}), exlude="x")


def test_a_refusal_for_missing_values_names_the_emptiest_column(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b,y\n,2,3\n4,,6\n7,,9\n2,5,1\n3,1,2\n")
    with pytest.raises(bg.InputError, match=r"line 3, column 'b'.*3 of 5 rows have one, 2 in this"):
        bg.read_table(path)


@pytest.mark.parametrize("visit_count", [40, 100, 200])
def test_groups_are_detected_in_a_table_that_cycles_through_them(visit_count):
    rng = np.random.default_rng(0)
    units = np.tile(np.arange(50), visit_count)
    x = rng.standard_normal((50, 2))[units] + 0.01 * rng.standard_normal((len(units), 2))
    frame = pd.DataFrame({"unit": units, "a": x[:, 0], "b": x[:, 1], "y": x.sum(1)})
    with pytest.raises(bg.InputError, match="'unit' may identify groups"):
        bg.Dataset.from_frame(frame)
