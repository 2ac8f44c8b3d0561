import numpy as np
import pandas as pd
import pytest

import bnn_vs_gp as bg
from bnn_vs_gp.inference import scale_data

FRAME = pd.DataFrame({"a": [1.0, 2, 6], "b": [30.0, 10, 20], "y": [0.0, 1, 3]})
X = FRAME[["a", "b"]]
SCALER = scale_data(bg.Dataset(X, FRAME["y"], X)).scaler


@pytest.mark.parametrize("x", [FRAME[["b", "a"]], FRAME, pd.DataFrame(X.to_numpy())])
def test_new_inputs_go_by_name_if_they_have_names(x):
    np.testing.assert_array_equal(SCALER.scale_inputs(x), SCALER.scale_inputs(X.to_numpy()))


def test_an_absent_input_is_named():
    with pytest.raises(ValueError, match="x has no column 'a'"):
        SCALER.scale_inputs(FRAME[["y", "b"]])


def test_the_kernel_matches_columns_by_name():
    actual = bg.kernel(bg.Network(), X, FRAME[["b", "a"]])
    np.testing.assert_allclose(actual, bg.kernel(bg.Network(), X))


@pytest.mark.parametrize("row", [[2, 10], np.array([2.0, 10]), FRAME.loc[1, ["b", "a"]]])
def test_a_flat_list_of_all_inputs_is_one_row(row):
    np.testing.assert_array_equal(SCALER.scale_inputs(row), SCALER.scale_inputs([[2, 10]]))


def test_one_test_row_need_not_be_nested():
    flat = bg.Dataset(X, FRAME[["y", "a"]], FRAME.loc[1, ["b", "a"]], [1, 2])
    assert flat.x_test.tolist() == [[2, 10]]
    assert flat.y_test.tolist() == [[1, 2]]


def test_an_id_is_left_out_also_when_the_test_rows_are_an_array():
    frame = X.assign(id=range(1, len(X) + 1))
    data = bg.Dataset(frame, FRAME["y"], frame.to_numpy()[:2])
    np.testing.assert_array_equal(data.x_test, X[:2])
    assert "'id'" in " ".join(data.notes)
