"""Test rows that are copies of training rows, and targets that are outliers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bnn_vs_gp as bg

FRAME = pd.DataFrame(np.random.default_rng(0).standard_normal((60, 3)), columns=["a", "b", "y"])
# The first ten test rows are copies.
TRAIN, TEST = FRAME[:40], FRAME[30:]


def build_dataset(train, test):
    train, test = np.asarray(train), np.asarray(test)
    return bg.Dataset(train[:, :-1], train[:, -1], test[:, :-1], test[:, -1])


def find_notes(data, text):
    return [note for note in data.notes if text in note]


def test_copies_are_not_scored(write_file):
    train, test = write_file(TRAIN.to_csv(), "train.csv"), write_file(TEST.to_csv(), "test.csv")
    for data in (
        bg.read_table(train, test=test),
        bg.Dataset.from_frame(TRAIN, test=TEST),
        build_dataset(TRAIN, TEST),
    ):
        assert data.is_scored.tolist() == [False] * 10 + [True] * 20
        assert len(find_notes(data, "copies of training rows: 10 of 30")) == 1


def test_scores_are_those_of_the_new_rows():
    actual, expected = (
        bg.fit_gp(bg.Network(), build_dataset(TRAIN, test), 0.01, progress=False)
        for test in (TEST, TEST[10:])
    )
    assert len(actual.mean) == 30
    assert actual.rmse == pytest.approx(expected.rmse)
    assert actual.mean_log_predictive == pytest.approx(expected.mean_log_predictive)
    assert actual.data.notes == build_dataset(TRAIN, TEST).notes


def test_a_copy_is_equal_in_every_column():
    train = np.random.default_rng(0).integers(2, size=(50, 101)).astype(float)
    test = np.repeat(train[:1], 102, axis=0)
    test[np.arange(101), np.arange(101)] += 2
    test[-1] = np.where(test[-1] == 0, -0.0, test[-1])
    assert build_dataset(train, test).is_scored.tolist() == [True] * 101 + [False]


def test_all_rows_are_scored_if_all_are_copies():
    data = build_dataset(TRAIN, TRAIN)
    assert data.is_scored.all()
    assert find_notes(data, "40 of 40. The scores measure the fit")


def test_derived_notes_follow_the_arrays():
    data = build_dataset(TRAIN.assign(y=np.r_[12345.6, TRAIN.y[1:]]), TEST)
    assert len(data.notes) == 2
    assert replace(data, name="other").notes == data.notes
    assert replace(data, y_train=TRAIN.y, x_test=data.x_test[10:], y_test=TEST.y[10:]).notes == ()


@pytest.mark.parametrize("row", [3, 50])
def test_a_mistyped_target_is_named(write_file, row):
    frame = FRAME.assign(y=1 + 0.3 * FRAME.y)
    frame.loc[row, "y"] = 12345.6
    from_file = bg.read_table(write_file(frame.to_csv(index=False)))
    for data, location in [
        (from_file, f"table.csv, line {row + 2}"),
        (replace(from_file, name="other"), f"table.csv, line {row + 2}"),
        (bg.Dataset.from_frame(frame[:40], test=frame[40:]), f"DataFrame, row {row}"),
        (build_dataset(frame[:40], frame[40:]), "y_train[3]" if row < 40 else "y_test[10]"),
    ]:
        (note,) = find_notes(data, "outlier")
        assert f"{location} is 12345.6." in note


def test_outliers_do_not_mask_each_other():
    y = np.r_[FRAME.y[:58], 9000, -12345.6]
    (note,) = bg.Dataset(FRAME.a.to_numpy(), y, [0]).notes
    assert "y_train[59] is -12345.6; y_train[58] is 9000." in note


@pytest.mark.parametrize(
    "y",
    [
        np.geomspace(0.01, 1e4, 60),
        np.exp(2 * FRAME.y),
        np.maximum(FRAME.y - 1, 0),
        np.arange(60) == 7,
        np.r_[FRAME.y[:45], 1000 + FRAME.y[45:]],
    ],
    ids=["geometric", "log-normal", "zero-inflated", "rare event", "bimodal"],
)
def test_skewed_targets_have_no_outlier(y):
    assert bg.Dataset(FRAME.a.to_numpy(), y, [0]).notes == ()
