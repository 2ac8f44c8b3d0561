import numpy as np
import pytest

import bnn_vs_gp as bg


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"noise_var": 0}, "noise_var must be positive"),
        ({"noise_var": [0.1, np.nan]}, "noise_var must be a finite"),
        ({"noise_var": [0.1, 0.2]}, "2 values"),
        ({"gap_tolerance": -1}, "gap_tolerance"),
        ({"standardize": "false"}, "True or False"),
        ({"standardise": False}, "Did you mean standardize"),
        ({"chains": 1}, "chains"),
    ],
)
def test_impossible_options_are_refused_by_name(options, expected):
    with pytest.raises(ValueError, match=expected):
        bg.compare(bg.Network(), bg.problem("line"), **options)


@pytest.mark.parametrize("call", ["compare", "fit_gp", "width_study"])
def test_swapped_arguments_are_refused(call):
    with pytest.raises(ValueError, match="a Network and then a Dataset"):
        getattr(bg, call)(bg.problem("line"), bg.Network())


@pytest.mark.parametrize(
    ("name", "train", "test"),
    [("line", (3, 1), 100), ("XOR", (4, 2), 4900), ("teacher", (10, 4), 10)],
)
def test_the_problems_have_the_papers_sizes(name, train, test):
    data = bg.problem(name)
    assert (data.x_train.shape, len(data.x_test)) == (train, test)
