"""The fitted encoder, on new raw rows."""

import json
from dataclasses import replace

import pandas as pd
import pytest

import bnn_vs_gp as bg

TRAINING_TABLE = """id;colour;ok;when;mass;y
1;red;true;13/01/1970;0,5;1
2;blue;true;14/01/1970;1,25;2
3;red;true;15/01/1970;2;4
"""
EXPECTED = [[0, 1, 0, 31, 1.234], [0, 0, 1, 60, 2]]
NEW_ROWS = pd.DataFrame(
    {
        "Mass": [1.234, 2],
        "when": ["01/02/1970", "02/03/1970"],
        "other": ["u", None],
        "ok": [False, True],
        "colour": ["RED", "green"],
    }
)


@pytest.fixture
def data(write_file):
    return bg.read_table(write_file(TRAINING_TABLE, "train.csv"))


def test_new_rows_are_encoded_as_the_training_rows_were(data, write_file):
    for rows in (
        NEW_ROWS,
        write_file(NEW_ROWS.to_csv(index=False), "commas.csv"),
        write_file(NEW_ROWS.to_csv(index=False, sep=";", decimal=","), "semicolons.csv"),
        write_file("RED;false;01/02/1970;1,234\ngreen;true;02/03/1970;2\n", "no_header.csv"),
    ):
        x, notes = data.encoder.encode_rows(rows)
        assert x.tolist() == EXPECTED
        assert any("'green' in 'colour'" in note for note in notes)


def test_faults_in_new_rows_are_located(data):
    with pytest.raises(bg.InputError, match="lacks the input 'colour'"):
        data.encoder.encode_rows(NEW_ROWS.drop(columns="colour"))
    with pytest.raises(bg.InputError, match="row 1, column 'Mass': a blank is a missing value"):
        data.encoder.encode_rows(NEW_ROWS.assign(Mass=[1, None]))


def test_the_encoder_survives_json(data):
    record = json.loads(json.dumps(data.encoder.to_dict()))
    restored = replace(data, encoder=record).encoder
    assert (restored, hash(restored)) == (data.encoder, hash(data.encoder))
    assert restored.encode_rows(NEW_ROWS)[0].tolist() == EXPECTED


def test_the_encoder_stays_only_with_the_inputs_that_it_describes(data):
    assert data.subsample(1).encoder is data.encoder
    fewer_inputs = {"x_train": data.x_train[:, 0], "x_test": data.x_test[:, 0], "input_names": "a"}
    assert replace(data, **fewer_inputs).encoder is None
    assert bg.Dataset([0, 1], [0, 1], [2]).encoder is None


def test_a_frame_of_inputs_has_an_encoder():
    x = pd.DataFrame({"c": ["u", "v", "u"], "a": [0.5, 1, 2]})
    data = bg.Dataset(x, [1, 2, 3], x)
    assert data.encoder.encode_rows(x[["a", "c"]])[0].tolist() == data.x_train.tolist()
