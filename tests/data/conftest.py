import numpy as np
import pytest

import bnn_vs_gp as bg


@pytest.fixture
def write_file(tmp_path):
    """Save text or bytes as a file, with its line ends as they are."""

    def write_file(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def read_content(write_file):
    """Read a table as its own test file, so that all its rows train, in order."""

    def read_content(content, name="table.csv", **options):
        path = write_file(content, name)
        data = bg.read_table(path, test=path, **options)
        np.testing.assert_array_equal(data.x_test, data.x_train)
        np.testing.assert_array_equal(data.y_test, data.y_train)
        return data

    return read_content
