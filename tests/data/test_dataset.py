import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bnn_vs_gp as bg
from bnn_vs_gp.data import problems
from bnn_vs_gp.inference import scale_data
from bnn_vs_gp.results.trees import read_dataset


def get_bytes(data):
    return [np.asarray(a).tobytes() for a in (data.x_train, data.y_train, data.x_test, data.y_test)]


@pytest.mark.parametrize(
    "y", [[1, 2, 4], np.array([1.0, 2, 4]), np.array([[1], [2], [4]]), pd.Series([1, 2, 4])]
)
def test_any_form_of_y(y):
    data = bg.Dataset([0, 1, 2], y, [0.5])
    assert data.y_train.dtype == np.float64
    assert data.y_train.tolist() == [[1], [2], [4]]
    assert data.fingerprint() == bg.Dataset([0, 1, 2], [1.0, 2.0, 4.0], [0.5]).fingerprint()


def test_later_changes_to_the_users_array_do_not_reach_it():
    x = np.zeros((2, 1))
    data = bg.Dataset(x, [1, 2], x)
    x += 1
    assert not data.x_train.any()
    assert pickle.loads(pickle.dumps(data)).fingerprint() == data.fingerprint()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (([1, 2], [1.2, np.nan], [1]), "y_train holds nan in row 1, column 0"),
        (([1, 2], [1.2, None], [1]), "drop_missing"),
        (([1, 2], np.ma.array([1.0, 2], mask=[0, 1]), [1]), "y_train holds nan in row 1"),
        (([1, 2], [1, 2], [np.inf]), "x_test holds inf"),
        (([1, 2], [1, 2, 3], [1]), "same number of rows"),
        (([[1, 2]], [1], [[1, 2, 3]]), "same number of columns"),
        (([1], [1], [1], [1, 2]), "x_test and y_test"),
        (([], [], [1]), "at least one"),
        (([[1, 2], [3]], [1, 2], [1]), "differ in length"),
        (([1j], [1], [1]), "real numbers"),
        (([1, 2], ["a", "b"], [1]), "classify=True"),
        ((pd.Series([1, 2]), pd.Series([1, 2])[::-1], [1]), "different orders"),
    ],
)
def test_refusals(arrays, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Dataset(*arrays)


def test_frames_are_matched_by_name_and_encoded():
    train = pd.DataFrame({"id": [1, 2, 3], "a": [0.5, 1, 2], "c": ["u", "v", "u"]})
    data = bg.Dataset(train, pd.Series([1, 2, 3], name="cost"), train[["c", "a"]])
    assert (data.input_names, data.target_names) == (("a", "c=u", "c=v"), ("cost",))
    assert data.x_test.tolist() == data.x_train.tolist() == [[0.5, 1, 0], [1, 0, 1], [2, 1, 0]]


def test_labels():
    data = bg.Dataset([0, 1, 2], pd.Series(["b", "a", "b"]), [3], ["a"], classify=True)
    assert data.classes == ("a", "b")
    assert (data.y_train.tolist(), data.y_test.tolist()) == (["b", "a", "b"], ["a"])
    assert not data.y_train.flags.writeable
    assert replace(data, name="copy").fingerprint() == data.fingerprint()
    assert replace(data, y_train=["a", "a", "b"]).fingerprint() != data.fingerprint()
    assert bg.Dataset([0, 1], np.eye(2), [3], classify=True).y_train.tolist() == [0, 1]
    with pytest.raises(bg.InputError, match="cannot be class labels"):
        bg.Dataset(np.arange(50), np.arange(50) / 7, [0], classify=True)
    with pytest.raises(bg.InputError, match="no label in row 1"):
        bg.Dataset([0, 1, 2], pd.Series(["a", None, "b"]), [0], classify=True)


@pytest.mark.parametrize("off_value", [-0.1, 0])
def test_one_hot_rows_become_labels_and_classes_keep_their_order(off_value):
    one_hot = np.eye(3)[[0, 1, 0]] + off_value
    data = bg.Dataset([0, 1, 2], one_hot, [3], one_hot[1:2], classes=["dog", "cat", "eel"])
    assert data.classes == data.target_names == ("dog", "cat", "eel")
    assert (data.y_train.tolist(), data.y_test.tolist()) == (["dog", "cat", "dog"], ["cat"])
    np.testing.assert_array_equal(scale_data(data).y_train, np.eye(3)[[0, 1, 0]] - 0.1)


@pytest.mark.parametrize(
    ("y", "classes", "message"),
    [
        (["a", "c"], ["a", "b"], "label 'c' is not in classes"),
        ([0, 1], ["a", "b"], "label 0 is not in classes"),
        (["a", "a"], ["a", "a"], "each class once"),
        (np.eye(2), ["a", "b", "c"], "3 labels for 2 columns"),
        ([[0.7, 0.3], [0.4, 0.6]], ["a", "b"], "labels or one-hot rows"),
        (np.ma.array([0, 1], mask=[0, 1]), [0, 1], "masked labels"),
    ],
)
def test_targets_must_agree_with_classes(y, classes, message):
    with pytest.raises(bg.InputError, match=message):
        bg.Dataset([0, 1], y, [3], classes=classes)


def test_a_run_saves_coded_targets_and_returns_labels():
    data = bg.Dataset([0, 1, 2], ["b", "a", "b"], [3], ["a"], classify=True)
    gp = bg.fit_gp(bg.Network(), data, noise_var=0.1, progress=False)
    assert gp.tree["observed_data/y_test"].values.tolist() == [[0.9, -0.1]]
    assert read_dataset(gp.tree).y_train.tolist() == ["b", "a", "b"]
    # Format 1 kept any coding that came with ``classes``.
    gp.tree["observed_data/y_train"] = gp.tree["observed_data/y_train"].round()
    assert read_dataset(gp.tree).y_train.tolist() == [[0, 1], [1, 0], [0, 1]]


def test_a_series_named_like_a_class_holds_labels():
    y = pd.Series([0, 1, 2, 1], name="label")
    assert bg.Dataset(range(4), y, [0]).classes == (0, 1, 2)
    assert bg.Dataset(range(4), y, [0], classify=False).classes is None


def test_test_frames_are_matched_by_the_names_given_to_arrays():
    test = pd.DataFrame({"v": [8.0], "u": [7.0], "B": [6.0], "A": [5.0]})
    names = {"input_names": ["a", "b"], "target_names": ["u", "v"]}
    data = bg.Dataset(np.eye(2), np.eye(2), test[["B", "A"]], test[["v", "u"]], **names)
    assert (data.x_test.tolist(), data.y_test.tolist()) == ([[5, 6]], [[7, 8]])
    with pytest.raises(bg.InputError, match="x_test has no column 'a'"):
        bg.Dataset(np.eye(2), np.eye(2), test[["B", "u"]], **names)


def test_scaling_uses_the_training_rows_alone():
    data = bg.Dataset([[1, 0.1], [3, 0.1], [3, 0.1], [1, 0.1]], [10, 30, 30, 10], [[7, 0.1]], [50])
    scaled = scale_data(data)
    assert scaled.x_train.tolist() == [[-1, 0], [1, 0], [1, 0], [-1, 0]]
    assert (scaled.x_test.tolist(), scaled.y_test.tolist()) == ([[5, 0]], [[3]])
    assert get_bytes(scale_data(data, standardize=False)) == get_bytes(data)


@pytest.mark.parametrize("y", [[3, 9, 16], [0.7, 0.7, 0.7], [3]])
def test_scaled_data_has_the_same_bits_in_any_units(y):
    def get_scaled_bytes(unit):
        data = bg.Dataset(np.multiply(y, unit), np.multiply(y, unit), [unit], [2 * unit])
        return get_bytes(scale_data(data))

    assert get_scaled_bytes(1) == get_scaled_bytes(1000) == get_scaled_bytes(0.0254)


def test_images_and_one_hot_targets_are_not_scaled():
    data = bg.Dataset([[1, -1], [-1, 1], [1, -1]], [0, 1, 0], [[1, -1]], classify=True, images=True)
    scaled = scale_data(data)
    np.testing.assert_array_equal(scaled.x_train, data.x_train)
    np.testing.assert_array_equal(scaled.x_test, data.x_test)
    assert scaled.y_train.tolist() == [[0.9, -0.1], [-0.1, 0.9], [0.9, -0.1]]


@pytest.mark.parametrize("name", ["line", "xor"])
def test_grids_are_the_published_ones(reference_dir, name):
    grid = bg.problem(name).x_test
    published = pd.read_csv(reference_dir / "reference" / f"published_{name}.csv")
    np.testing.assert_allclose(grid, published.iloc[:, : grid.shape[1]], atol=1e-6)


def test_noise_of_the_random_problems():
    smooth = problems.make_smooth_xor_problem(0)
    (a, b), y = smooth.x_train.T, smooth.y_train[:, 0]
    residual = y + a * b * np.exp(2**0.5 - (a**2 + b**2) / 2**0.5)
    assert residual.std() == pytest.approx(0.1, abs=4 * 0.1 / np.sqrt(2 * 100))
    datasets = [problems.make_teacher_problem(lambda x: 3 * x[:, 0], seed) for seed in range(40)]
    residual = np.concatenate([data.y_test[:, 0] - 3 * data.x_test[:, 0] for data in datasets])
    assert residual.var() == pytest.approx(0.1, abs=4 * 0.1 * np.sqrt(2 / 400))
