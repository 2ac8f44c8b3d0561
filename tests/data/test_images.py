"""The same few images, kept in each way that is read, give the same data set."""

import gzip
import io
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from huggingface_hub import constants as hub
from PIL import Image

import bnn_vs_gp as bg

RNG = np.random.default_rng(0)
PARTS = {
    "train": (RNG.integers(256, size=(12, 9, 9), dtype=np.uint8), np.repeat(np.arange(3), 4)),
    "test": (RNG.integers(256, size=(6, 9, 9), dtype=np.uint8), np.repeat(np.arange(3), 2)),
}


def encode_idx(array):
    sizes = np.array(array.shape, ">u4").tobytes()
    return bytes([0, 0, 8, array.ndim]) + sizes + array.astype(np.uint8).tobytes()


def encode_png(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "png")
    return content.getvalue()


def save_idx(directory, split, x, y):
    (directory / f"{split}-images-idx3-ubyte.gz").write_bytes(gzip.compress(encode_idx(x)))
    (directory / f"{split}-labels-idx1-ubyte.gz").write_bytes(gzip.compress(encode_idx(y)))


def save_csv(directory, split, x, y):
    np.savetxt(directory / f"{split}.csv.gz", np.c_[x.reshape(len(x), -1), y], "%d", ",")


def save_csv_label_first(directory, split, x, y):
    frame = pd.DataFrame(x.reshape(len(x), -1), pd.Index(y, name="label")).add_prefix("pixel")
    frame.to_csv(directory / f"{split}.csv")


def save_csv_label_first_no_header(directory, split, x, y):
    np.savetxt(directory / f"{split}.csv", np.c_[y, x.reshape(len(x), -1)], "%d", ",")


def save_npz(directory, split, x, y):
    np.savez(directory / f"{split}.npz", images=x, labels=y)


def save_png_files(directory, split, x, y):
    for row, (pixels, label) in enumerate(zip(x, y, strict=True)):
        (directory / split / str(label)).mkdir(parents=True, exist_ok=True)
        (directory / split / str(label) / f"{row:02}.png").write_bytes(encode_png(pixels))


def save_parquet(directory, split, x, y):
    frame = pd.DataFrame(
        {"img": [{"bytes": encode_png(p), "path": "a.png"} for p in x], "label": y}
    )
    frame.to_parquet(directory / f"{split}-00000-of-00001.parquet")


def assert_images_match(data, parts=PARTS):
    actual = [(data.x_train, data.y_train), (data.x_test, data.y_test)]
    for (x, y), (pixels, labels) in zip(actual, parts.values(), strict=True):
        flat = pixels.reshape(len(pixels), -1)
        np.testing.assert_allclose(x, ((flat.T - flat.mean(1)) / flat.std(1)).T, atol=1e-12)
        np.testing.assert_array_equal(y.astype(int), labels)
    assert data.images


@pytest.mark.parametrize(
    "save",
    [
        save_idx,
        save_csv,
        save_csv_label_first,
        save_csv_label_first_no_header,
        save_npz,
        save_png_files,
        save_parquet,
    ],
)
def test_directories(tmp_path, save):
    for split, part in PARTS.items():
        save(tmp_path, split, *part)
    assert_images_match(bg.read_data(tmp_path))


def test_a_table_of_pixels_with_an_idx_test_file(tmp_path):
    save_csv(tmp_path, "train", *PARTS["train"])
    save_idx(tmp_path, "t10k", *PARTS["test"])
    assert_images_match(
        bg.read_data(tmp_path / "train.csv.gz", test=tmp_path / "t10k-images-idx3-ubyte.gz")
    )
    assert bg.read_data(tmp_path / "train.csv.gz", images=True).x_train.shape == (10, 81)


def test_a_directory_of_tables_is_not_taken_for_images(tmp_path):
    np.savetxt(tmp_path / "train.csv", RNG.standard_normal((5, 100)), delimiter=",")
    with pytest.raises(bg.InputError, match="does not look like pixels"):
        bg.read_data(tmp_path)


def test_cifar_binary_batches(tmp_path):
    x, y = RNG.integers(256, size=(9, 32, 32, 3), dtype=np.uint8), np.tile(np.arange(3), 3)
    records = np.c_[y, x.transpose(0, 3, 1, 2).reshape(9, -1)].astype(np.uint8).reshape(3, -1)
    for name, batch in zip(["data_batch_1", "data_batch_2", "test_batch"], records, strict=True):
        batch.tofile(tmp_path / f"{name}.bin")
    assert_images_match(bg.read_data(tmp_path), {"train": (x[:6], y[:6]), "test": (x[6:], y[6:])})


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """The Hub's real client, offline, with an empty cache."""
    monkeypatch.setattr(hub, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(hub, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "hub"


@pytest.mark.parametrize(
    ("name", "repository", "config"),
    [("mnist", "ylecun--mnist", "mnist"), ("CIFAR-10", "uoft-cs--cifar10", "plain_text")],
)
def test_sets_by_name(hub_cache, name, repository, config):
    root, commit = hub_cache / f"datasets--{repository}", "0" * 40
    (directory := root / "snapshots" / commit / config).mkdir(parents=True)
    (root / "refs").mkdir()
    (root / "refs" / "main").write_text(commit)
    for split, part in PARTS.items():
        save_parquet(directory, split, *part)
    assert_images_match(data := bg.read_data(name))
    assert data.name == name


def test_a_set_that_cannot_be_fetched(hub_cache, monkeypatch):
    with pytest.raises(bg.InputError, match=r"(?s)Cannot fetch mnist.*local copy"):
        bg.read_data("mnist")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(bg.InputError, match=r"bnn-vs-gp\[images\]"):
        bg.read_data("mnist")


def test_npz_of_plain_arrays_is_regression(tmp_path):
    np.savez(path := tmp_path / "a.npz", X_train=[[1, 2], [3, 4]], y_train=[5, 6], X_test=[[7, 8]])
    data = bg.read_data(path)
    assert data.fingerprint() == bg.Dataset([[1, 2], [3, 4]], [5, 6], [[7, 8]]).fingerprint()


def test_faults(tmp_path):
    x, y = PARTS["train"]
    path = tmp_path / "train-images-idx3-ubyte"
    for content, message in [
        (encode_idx(x), "no labels"),
        (encode_idx(x)[:-1], "truncated"),
        (b"hi", "not an IDX"),
    ]:
        path.write_bytes(content)
        with pytest.raises(bg.InputError, match=message):
            bg.read_data(path)
    for arrays, message in [
        ({"x": x, "y": y[1:]}, "12 rows"),
        ({"data": x}, "should hold x and y"),
        ({"x": np.array([{}]), "y": [1]}, "allow_pickle"),
    ]:
        np.savez(tmp_path / "train.npz", **arrays)
        with pytest.raises(bg.InputError, match=message):
            bg.read_data(tmp_path / "train.npz")
    with pytest.raises(bg.InputError, match="Several files"):
        bg.read_data(tmp_path)
    with pytest.raises(bg.InputError, match="no file or directory"):
        bg.read_data(tmp_path / "absent.csv")


def test_rows_are_chosen_before_they_become_float64(tmp_path):
    x = np.zeros((20_000, 28, 28), np.uint8)
    np.savez(tmp_path / "a.npz", x=x, y=np.arange(len(x)) % 10)
    bg.read_data(tmp_path / "a.npz", train_rows=100, test_rows=100)
    tracemalloc.start()
    data = bg.read_data(tmp_path / "a.npz", train_rows=100, test_rows=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * x.nbytes
    assert not data.x_train.any()


def test_mnist(reference_dir):
    data = bg.read_data(reference_dir / "data" / "mnist", train_rows=1000, balance_classes=True)
    assert np.bincount(data.y_train).tolist() == [100] * 10
    # The class sizes of MNIST's test set, and its first labels.
    assert np.bincount(data.y_test)[:3].tolist() == [980, 1135, 1032]
    assert data.y_test[:5].tolist() == [7, 2, 1, 0, 4]
    # Nearest class mean scores about 0.8, and 0.1 if the two files' pixels were out of step.
    means = np.eye(10)[data.y_train].T @ data.x_train / 100
    scores = data.x_test @ means.T - (means**2).sum(1) / 2
    assert (scores.argmax(1) == data.y_test).mean() > 0.75
