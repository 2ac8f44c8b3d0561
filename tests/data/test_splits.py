"""Splits and subsamples: no leak, no dependence on row order, and unchanged class shares."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bnn_vs_gp as bg
from bnn_vs_gp.cli.main import app

EXAMPLES = Path(__file__).parents[2] / "examples"
REFERENCE_TABLES = [
    "snelson",
    "yacht",
    *(
        f"uci/{name}"
        for name in ("concrete", "energy", "kin8nm", "power-plant", "wine-quality-red")
    ),
]


def make_visits(name="patient_id", identifiers=range(1, 41)):
    """Ten visits by each of 40 patients. Column ``a`` rounds to the patient's position."""
    rng = np.random.default_rng(0)
    patients = np.column_stack([rng.permutation(40), rng.normal(0, 10, (40, 2))])
    visits = np.repeat(patients, 10, axis=0) + rng.normal(0, 0.01, (400, 3))
    frame = pd.DataFrame(visits, columns=["a", "b", "y"])
    frame.insert(0, name, np.repeat(list(identifiers), 10))
    return frame


def make_table(row_count=100):
    values = np.random.default_rng(0).standard_normal((row_count, 3))
    return pd.DataFrame(values, columns=["a", "b", "y"])


def make_flags(row_count=200, column_count=2):
    flags = np.random.default_rng(0).integers(2, size=(row_count, column_count))
    frame = pd.DataFrame(np.array(["no", "yes"])[flags]).add_prefix("flag")
    return frame.assign(y=flags.sum(1) % 2)


def count_shared_patients(data):
    column = data.input_names.index("a")
    return len(set(data.x_train[:, column].round()) & set(data.x_test[:, column].round()))


def count_copies(data):
    training_rows = set(map(tuple, np.c_[data.x_train, data.y_train]))
    return sum(tuple(row) in training_rows for row in np.c_[data.x_test, data.y_test])


@pytest.mark.parametrize(
    ("name", "identifiers", "options"),
    [
        ("patient_id", range(1, 41), {}),
        ("patient_id", range(1, 41), {"exclude": "patient_id"}),
        ("patient_id", range(1, 41), {"inputs": "a,b"}),
        ("patient_id", range(1, 41), {"train_rows": 200, "test_rows": 80}),
        ("MRN", range(7_000_001, 9_000_000, 50_001), {}),
        ("Kundennummer", range(10_001, 10_041), {}),
        ("patient", [f"P{number:03}" for number in range(40)], {}),
        ("animal", range(1, 41), {"group": "animal"}),
    ],
)
def test_a_repeated_identifier_keeps_its_rows_on_one_side(name, identifiers, options):
    data = bg.Dataset.from_frame(make_visits(name, identifiers), **options)
    assert data.input_names == ("a", "b")
    assert (count_shared_patients(data), len(data.x_test)) == (0, 80)
    assert any(repr(name) in note and "40 groups" in note for note in data.notes)


@pytest.mark.parametrize(
    "identifiers",
    [range(1, 41), range(7_000_001, 9_000_000, 50_001), [f"K-{n}" for n in range(40)]],
)
def test_a_possible_group_column_with_an_unknown_name_is_refused(identifiers):
    frame = make_visits("animal", identifiers)
    with pytest.raises(bg.InputError, match=r"'animal' may identify groups.*--group.*--inputs"):
        bg.Dataset.from_frame(frame)
    assert bg.Dataset.from_frame(frame, inputs="animal,a,b").input_names[0].startswith("animal")


@pytest.mark.parametrize("group", [False, "none"])
def test_grouping_can_be_disabled(group):
    data = bg.Dataset.from_frame(make_visits(), group=group)
    assert data.input_names == ("a", "b")
    assert count_shared_patients(data) > 20


def test_crossed_identifiers():
    visits = make_visits()
    visits.insert(1, "visit_id", np.tile(range(10), 40))
    assert count_shared_patients(bg.Dataset.from_frame(visits)) == 0
    with pytest.raises(bg.InputError, match=r"400 of 400 rows are linked.*--group"):
        bg.Dataset.from_frame(visits.rename(columns={"patient_id": "item_id"}))


def test_rows_with_no_identifier_are_separate_groups():
    visits = make_visits().astype({"patient_id": "Int64"})
    visits.loc[:99, "patient_id"] = None
    assert any("130 groups" in note for note in bg.Dataset.from_frame(visits).notes)


def test_a_repeated_row_index_is_no_group():
    frame = pd.concat([make_table()[:50], make_table()[50:].reset_index(drop=True)]).reset_index()
    assert bg.Dataset.from_frame(frame).fingerprint() == (
        bg.Dataset.from_frame(make_table()).fingerprint()
    )


def test_groups_shared_with_a_test_table_are_counted():
    visits = make_visits()
    data = bg.Dataset.from_frame(visits[:355], test=visits[355:])
    assert any(note.startswith("5 of 45 test rows share their 'patient_id'") for note in data.notes)


@pytest.mark.parametrize("copy_count", [2, 10])
@pytest.mark.parametrize("options", [{}, {"train_rows": 50, "test_rows": 10}, {"group": False}])
def test_copies_stay_on_one_side(copy_count, options):
    frame = pd.concat([make_table(50)] * copy_count)
    frame.insert(0, "id", range(len(frame)))
    assert count_copies(bg.Dataset.from_frame(frame, **options)) == 0


def test_copies_in_saved_arrays_stay_on_one_side(tmp_path):
    rows = np.tile(make_table(50), (2, 1))
    np.savez(tmp_path / "rows.npz", x=rows[:, :2], y=rows[:, 2])
    assert count_copies(bg.read_data(tmp_path / "rows.npz")) == 0


@pytest.mark.parametrize("column_count", [2, 5])
def test_a_table_of_few_distinct_rows_is_split_by_row_and_fully_scored(column_count):
    frame = make_flags(column_count=column_count)
    data = bg.Dataset.from_frame(frame)
    assert len(data.x_test) == 40
    assert count_copies(data) > 30
    assert data.is_scored.all()
    assert not any("copies" in note for note in data.notes)


def test_replicates_with_different_targets_are_not_copies():
    doses = np.repeat([0.5, 1, 2, 4], 25)
    data = bg.Dataset.from_frame(pd.DataFrame({"dose": doses, "y": make_table().y}))
    assert set(data.x_train.flat) == set(data.x_test.flat)
    assert data.is_scored.all()


@pytest.mark.parametrize("options", [{}, {"train_rows": 30, "test_rows": 7}, {"classify": True}])
@pytest.mark.parametrize(
    "frame",
    [
        make_table().round({"y": 0}),
        make_visits().round({"y": -1}),
        pd.concat([make_table().round({"y": 0})] * 2),
        make_flags(),
        make_flags(column_count=30),
        make_flags().assign(batch_id=np.arange(200) // 5)[["batch_id", "flag0", "flag1", "y"]],
    ],
)
def test_row_order_changes_nothing(frame, options):
    shuffled = frame.sample(frac=1, random_state=1)
    expected = bg.Dataset.from_frame(frame, **options)
    actual = bg.Dataset.from_frame(shuffled, **options)
    assert actual.fingerprint() == expected.fingerprint()
    assert bg.Dataset.from_frame(frame, split_seed=1, **options).fingerprint() != (
        expected.fingerprint()
    )


def test_row_order_changes_no_subsample_of_arrays():
    rows = make_table().to_numpy()
    expected, actual = (
        bg.Dataset(train[:, :2], train[:, 2], test[:, :2]).subsample(20, 5)
        for train, test in ((rows[:80], rows[80:]), (rows[79::-1], rows[:79:-1]))
    )
    np.testing.assert_array_equal(actual.x_train, expected.x_train)
    np.testing.assert_array_equal(actual.x_test, expected.x_test[::-1])


def test_the_first_spelling_of_a_class_does_not_change_the_split():
    frame = make_table().assign(y=["Yes", "no", "no", "yes"] * 25)
    expected, actual = bg.Dataset.from_frame(frame), bg.Dataset.from_frame(frame[::-1])
    np.testing.assert_array_equal(actual.x_test, expected.x_test)


def test_units_do_not_change_the_split():
    frame = make_table()
    expected = bg.Dataset.from_frame(frame)
    actual = bg.Dataset.from_frame(frame.assign(a=1.8 * frame.a + 32, y=frame.y / 0.0254))
    np.testing.assert_array_equal(actual.x_test[:, 1], expected.x_test[:, 1])


def test_every_row_is_held_out_equally_often():
    frame, seed_count = make_table(10), 200
    held_out = [bg.Dataset.from_frame(frame, split_seed=seed).y_test for seed in range(seed_count)]
    counts = np.unique_counts(held_out).counts
    assert len(counts) == 10
    np.testing.assert_allclose(counts, 0.2 * seed_count, atol=4 * np.sqrt(seed_count * 0.2 * 0.8))


def test_class_shares_are_kept_unless_balanced():
    frame = make_table(1000).assign(y=np.repeat(["common", "rare"], [940, 60]))

    def count_classes(**options):
        data = bg.Dataset.from_frame(frame, **options)
        return [np.unique_counts(y).counts.tolist() for y in (data.y_train, data.y_test)]

    assert count_classes() == [[752, 48], [188, 12]]
    assert count_classes(train_rows=100, test_rows=50) == [[94, 6], [47, 3]]
    assert count_classes(train_rows=80, test_rows=20, balance_classes=True) == [[40, 40], [10, 10]]


@pytest.mark.parametrize(
    ("balance_classes", "expected"),
    [(False, [[6, 3, 1], [18, 9, 3]]), (True, [[4, 4, 4], [10, 10, 10]])],
)
def test_subsamples_are_nested(balance_classes, expected):
    labels = np.repeat([0, 1, 2], [60, 30, 10])
    data = bg.Dataset(np.arange(100), labels, [0, 1], classify=True)
    small, large = (data.subsample(sum(n), balance_classes=balance_classes) for n in expected)
    assert [np.bincount(part.y_train).tolist() for part in (small, large)] == expected
    np.testing.assert_array_equal(large.y_train, labels[large.x_train[:, 0].astype(int)])
    assert set(small.x_train.flat) < set(large.x_train.flat)


def assert_defaults_keep_all_inputs(path):
    data, frame = bg.read_table(path), pd.read_csv(path)
    assert data.input_names == tuple(frame.columns[:-1])
    assert (data.classes is None) == (frame.iloc[:, -1].dtype.kind in "fi")
    assert (len(data.x_test), count_copies(data)) == (round(0.2 * len(frame)), 0)
    assert not [note for note in data.notes if "groups" in note or "outlier" in note]


@pytest.mark.parametrize("name", ["diabetes", "wine"])
def test_defaults_on_the_examples(name):
    assert_defaults_keep_all_inputs(EXAMPLES / f"{name}.csv")


@pytest.mark.parametrize("name", REFERENCE_TABLES)
def test_defaults_on_the_benchmark_tables(reference_dir, name):
    assert_defaults_keep_all_inputs(reference_dir / "data" / f"{name}.csv")


@pytest.mark.integration
def test_the_command_takes_the_split_options(tmp_path):
    frame = make_visits("animal").rename(columns={"y": "label"}).round({"label": -1})
    frame.to_csv(path := tmp_path / "visits.csv", index=False)
    options = ["--group", "animal", "--no-classify", "--train-rows", "20", "--balance-classes"]
    result = CliRunner().invoke(app, ["gp", str(path), *options, "--json", "--out", tmp_path / "o"])
    assert result.exit_code == 0, result.output
    data = json.loads(result.stdout)["data"]
    assert data["classes"] is None
    assert any("40 groups" in note for note in data["notes"])
