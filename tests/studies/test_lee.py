"""Lee et al.'s experiments."""

import numpy as np
import pytest

import bnn_vs_gp as bg
from bnn_vs_gp.studies import lee


@pytest.fixture(scope="module")
def mnist(reference_dir):
    return bg.read_data(reference_dir / "data/mnist", train_rows=1000, balance_classes=True)


@pytest.mark.parametrize(
    ("net", "published"), lee.PUBLISHED_ACCURACIES.items(), ids=["relu", "tanh"]
)
def test_deep_gps_reach_the_published_accuracy_on_mnist(mnist, net, published):
    gp = bg.fit_gp(net, mnist, lee.NOISE_VAR, progress=False)
    assert (len(mnist.x_train), len(mnist.x_test)) == (1000, 10_000)
    assert gp.accuracy == pytest.approx(published, abs=0.007)
    assert gp.uncertainty.correlation > 0.9


@pytest.mark.slow
def test_trained_networks_approach_the_gp_on_mnist(mnist):
    trained = bg.lee_study(mnist, quick=True, progress=False).to_frame()
    assert trained.accuracy.is_monotonic_increasing
    assert abs(trained.gp_accuracy - trained.accuracy).iloc[-1] < 0.02


def test_a_wide_network_learns_quadrants_that_one_unit_cannot(tmp_path):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 240)
    x, quadrant = np.column_stack([np.cos(angles), np.sin(angles)]), (angles // (np.pi / 2)) % 2
    data = bg.Dataset(x[:120], quadrant[:120], x[120:], quadrant[120:], classify=True)
    study = bg.lee_study(data, widths=[1, 32], quick=True, progress=False)
    narrow, wide = study.to_frame().itertuples()
    assert narrow.accuracy < 0.8
    assert min(wide.accuracy, wide.gp_accuracy) > 0.9

    loaded = bg.load(study.save(tmp_path / "lee"))
    assert loaded.to_dict() == study.to_dict()
    assert list(loaded.page().plots) == ["lee-width", "lee-uncertainty"]


def test_regression_data_is_refused():
    with pytest.raises(bg.InputError, match="classes"):
        bg.lee_study(bg.problem("line"))
