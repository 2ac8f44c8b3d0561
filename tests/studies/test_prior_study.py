import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import bnn_vs_gp as bg
from bnn_vs_gp.backend.checkpoints import use_checkpoint_store
from bnn_vs_gp.cli.main import app
from bnn_vs_gp.studies.paper import WIDTHS

# From the results released by Matthews et al.: the squared MMD at depth 2, and its error.
PUBLISHED = {
    ("identity", 2): (0.043406, 0.00022551),
    ("identity", 10): (0.0023333, 2.6996e-05),
    ("largest_first", 2): (0.030705, 0.00015426),
    ("largest_first", 10): (0.0015235, 2.0939e-05),
    ("largest_last", 2): (0.023717, 0.00013321),
    ("largest_last", 10): (0.0010745, 1.511e-05),
}


@pytest.fixture(scope="module")
def study():
    return bg.prior_study(
        widths=[10, 2], depths=2, schedules="all", lengthscale=0.5, repeats=10, progress=False
    )


def test_each_schedule_agrees_with_the_published_values(study):
    frame = study.to_frame().set_index(["schedule", "width"])
    assert set(frame.index) == set(PUBLISHED)
    for key, (value, se) in PUBLISHED.items():
        assert abs(frame.mmd2[key] - value) < 4 * np.hypot(se, frame.mmd2_se[key]) < value / 4
    assert study.calibration == pytest.approx(0.0078, abs=1e-4)


@pytest.mark.slow
def test_the_whole_figure_agrees_with_the_published_one(reference_dir):
    study = bg.prior_study(widths=WIDTHS, schedules="all", lengthscale=0.5, progress=False)
    inputs = pd.read_csv(reference_dir / "reference/published_mmd_inputs.csv")
    np.testing.assert_allclose(study.inputs, inputs)
    published = pd.read_csv(reference_dir / "reference/published_mmd.csv")
    both = published.merge(study.to_frame(), on=["schedule", "depth", "width"])
    z = (both.mmd2_y - both.mmd2_x) / np.hypot(both.mmd2_se, both.se)
    print(
        f"largest {z.abs().max():.2f}, rms {np.sqrt((z**2).mean()):.2f}, {(z.abs() < 2).mean():.1%}"
    )
    print(study.rates)
    assert len(z) == 171
    assert z.abs().max() < stats.t(19).isf(0.01 / 2 / len(z))
    assert np.sqrt((z**2).mean()) < 1.25


def test_a_saved_study_opens_with_its_report(study, tmp_path):
    loaded = bg.load(study.save(tmp_path / "run"))
    pd.testing.assert_frame_equal(loaded.to_frame(), study.to_frame())
    assert json.loads((tmp_path / "run/summary.json").read_text()) == loaded.to_dict()
    assert (tmp_path / "run/report.html").read_text().count("<img") == 3
    assert "largest_last" in loaded.summary()


def test_the_kurtosis_of_one_relu_layer_is_known_and_the_rate_is_two():
    # f² has mean 1/2 and, given the units, variance (3/2 - 1/4) / width: 3 Var / E² = 15 / width.
    net = bg.Network(depth=1, weight_var=1, bias_var=0)
    study = bg.prior_study(net, [1.0], widths=[8, 16, 32], draws=1000, repeats=200, progress=False)
    frame = study.to_frame()
    assert (abs(frame.kurtosis_se) < 0.1 * 15 / frame.width).all()
    assert (abs(frame["kurtosis"] - 15 / frame.width) < 4 * frame.kurtosis_se).all()
    rate, se = study.rates.loc[0, ["rate", "rate_se"]]
    assert abs(rate - 2) < 4 * se < 1


def test_a_bottleneck_stays_while_the_other_layers_grow():
    options = bg.PriorOptions(widths=[7], schedules="identity,largest-last")
    networks = options.networks(bg.Network(width=[200, 3, 100]))
    assert [net.widths for net in networks.values()] == [(7, 3, 7), (7, 3, 21)]


@pytest.mark.integration
def test_the_command_reports_a_stable_prior_by_quantiles(tmp_path):
    table = tmp_path / "<b>.csv"
    rows = np.random.default_rng(0).normal(1000, 50, (30, 3))
    pd.DataFrame(rows, columns=list("aby")).to_csv(table, index=False)
    arguments = (
        "--prior stable:1 --depth 1 --widths 30,300 --draws 500 --repeats 8 --json --no-progress"
    )
    completed = CliRunner().invoke(
        app, ["prior", str(table), *arguments.split(), "--out", f"{tmp_path}/run"]
    )
    assert completed.exit_code == 0, completed.output
    summary = json.loads(completed.stdout)
    # The limit is Cauchy at every input.
    quantiles = [law.ppf(0.975) / law.ppf(0.75) for law in (stats.cauchy, stats.norm)]
    for row in summary["measures"]:
        assert row["kurtosis"] is None
        assert row["mmd2"] > 10 * row["mmd2_se"]
        assert abs(row["tail_ratio"] - quantiles[0] / quantiles[1]) < 4 * row["tail_ratio_se"]
    assert abs(summary["rates"][0]["rate"]) < 4 * summary["rates"][0]["rate_se"]
    report = (tmp_path / "run/report.html").read_text()
    for phrase in "stays away", "the reference is the GP", "no fourth moment", "10 rows, picked":
        assert phrase in report
    assert "<b>" not in report


@pytest.mark.parametrize("weight_var", [2e-4, 2e4])
def test_the_default_study_does_not_depend_on_the_scale_of_the_functions(weight_var):
    # With no bias, a ReLU network's output is proportional to weight_var^((depth + 1) / 2).
    options = {"widths": [2, 10], "depths": [1, 2], "repeats": 4, "progress": False}
    expected, scaled = (
        bg.prior_study(bg.Network(weight_var=variance, bias_var=0), **options)
        for variance in (2.0, weight_var)
    )
    pd.testing.assert_frame_equal(scaled.to_frame(), expected.to_frame(), rtol=1e-4)
    assert scaled.calibration == expected.calibration
    assert scaled.lengthscale == pytest.approx(expected.lengthscale * (weight_var / 2) ** 1.5)
    mmd2 = scaled.to_frame().pivot_table("mmd2", "depth", "width")
    assert mmd2[2][2] > mmd2[2][1] > mmd2[10][2] > mmd2[10][1]


def test_an_interrupted_study_continues_to_the_same_result(study):
    class InterruptingStore:
        def __init__(self):
            self.steps, self.computed_keys = {}, []

        def restore_or_compute(self, key, compute):
            if key not in self.steps:
                self.computed_keys.append(key)
                if len(self.computed_keys) == 4:
                    raise KeyboardInterrupt
                self.steps[key] = compute()
            return self.steps[key]

    options = study.settings["options"]
    with use_checkpoint_store(store := InterruptingStore()):
        with pytest.raises(KeyboardInterrupt):
            bg.prior_study(**options)
        continued = bg.prior_study(**options)
    assert len(store.computed_keys) == len(PUBLISHED) + 1
    pd.testing.assert_frame_equal(continued.to_frame(), study.to_frame(), check_exact=True)


def test_a_length_scale_that_sees_nothing_is_announced():
    net = bg.Network(weight_var=500)
    study = bg.prior_study(net, widths=2, depths=2, lengthscale=0.5, repeats=10, progress=False)
    assert "too short" in " ".join(study.summary().split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"widths": []}, "widths is empty"),
        ({"widths": [0]}, "at least 1"),
        ({"depths": [2.5]}, "whole number"),
        ({"schedules": "pyramid"}, "largest_first"),
        ({"repeats": 1}, "at least 2"),
        ({"lengthscale": "wide"}, "number or median"),
        ({"repeat": 5}, "repeats"),
        ({"x": np.zeros((2000, 2))}, "points"),
        ({"net": np.zeros((5, 2))}, "Network"),
        ({"net": bg.Network(width=[9, 2, 9]), "depths": [2]}, "leave depths out"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(bg.InputError, match=cause):
        bg.prior_study(**arguments)
