"""Width studies end to end. The statistics are tested alone in ``test_critical_width.py``."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest

import bnn_vs_gp as bg
from bnn_vs_gp.metrics.critical_width import CriticalWidth
from bnn_vs_gp.report.widths import describe_critical_width
from bnn_vs_gp.studies import width_study as module

pytestmark = pytest.mark.integration

NET = bg.paper_network(depth=1)
LINE = bg.problem("line")
Y_TEST = np.linspace(-1, 1, 5)
DATA = bg.Dataset(LINE.x_train, LINE.y_train, np.linspace(-2, 2, 5), Y_TEST)
OPTIONS = {"noise_var": 0.1, "standardize": False, "evidence": False, "target_ess": 100}
XOR_POINTS = [[1, 1], [0, 0], [0.5, -0.5], [2, 2], [-2, 1]]


class WidthMethod(bg.Method, bg.Posterior):
    """Predicts the network's width at every input, so that its scores identify the width."""

    name = "constant"

    def fit(self, model, data, key):
        self.mean = float(model.network.width)
        return self

    def predict(self, x):
        return bg.Moments(np.full((len(x), 1), self.mean), np.ones((len(x), 1)))


@pytest.fixture(scope="module")
def study():
    return bg.width_study(NET, DATA, [16, 4, 16], **OPTIONS, progress=False)


def test_each_result_is_the_plain_comparison(study):
    plain = bg.compare(bg.paper_network(4, depth=1), DATA, **OPTIONS, progress=False)
    assert list(study.results) == [4, 16]
    assert study.results[4].gap == study.to_frame()["gap"][4] == plain.gap
    assert study.best_width is None


def test_a_study_saves_and_loads_whole(study, tmp_path):
    loaded = bg.load(study.save(tmp_path))
    assert (
        loaded.to_dict() == study.to_dict() == json.loads((tmp_path / "summary.json").read_text())
    )
    pd.testing.assert_frame_equal(loaded.to_frame(), study.to_frame())
    assert loaded.results[16].tree.identical(study.results[16].tree)
    reloaded = bg.load(loaded.results[16].save(tmp_path / "one", report=False))
    assert reloaded.gap == study.results[16].gap


def test_a_larger_budget_continues_only_the_unconverged_widths():
    options = OPTIONS | {"progress": False}
    first = bg.width_study(NET, DATA, [4], **options)
    short = bg.width_study(NET, DATA, [16], resume=first, max_draws=8, **options)
    assert short.to_frame()["converged"].to_dict() == {4: True, 16: False}
    extended = bg.width_study(NET, DATA, [4, 16], resume=short, device="cpu", **options)
    assert extended.to_frame()["converged"].all()
    assert extended.results[4].tree.identical(first.results[4].tree)


def test_the_scores_of_further_methods_are_in_the_table_at_every_width(tmp_path):
    options = OPTIONS | {"methods": [WidthMethod()], "progress": False}
    first = bg.width_study(NET, DATA, [4], max_draws=8, **options)
    loaded = bg.load(first.save(tmp_path, report=False))
    resumed = bg.width_study(NET, DATA, [4, 16], resume=loaded, **options)

    frame = resumed.to_frame()
    assert not first.results[4].converged
    assert frame["converged"].all()
    for width in (4, 16):
        squared_error = np.mean((Y_TEST - width) ** 2)
        assert frame["constant_rmse"][width] == pytest.approx(np.sqrt(squared_error))
        expected = -0.5 * (np.log(2 * np.pi * 1.1) + squared_error / 1.1)
        assert frame["constant_mean_log_predictive"][width] == pytest.approx(expected)
    with pytest.raises(bg.InputError, match=r"had methods \['constant'\], not \[\]"):
        bg.width_study(NET, DATA, [8], resume=resumed, **OPTIONS)


def test_running_out_of_memory_keeps_the_finished_widths(study, monkeypatch):
    def raise_memory_error(*_, **__):
        raise MemoryError

    monkeypatch.setattr(module, "run_comparison", raise_memory_error)
    stopped = bg.width_study(NET, DATA, [4, 16, 64], resume=study, **OPTIONS)
    assert list(stopped.results) == [4, 16]
    assert "stopped at width 64" in stopped.summary()


def test_resuming_with_other_settings_or_data_is_refused(study):
    with pytest.raises(bg.InputError, match=r"had noise_var 0\.1, not 0\.2"):
        bg.width_study(NET, DATA, [4], resume=study, **OPTIONS | {"noise_var": 0.2})
    with pytest.raises(bg.InputError, match="other data"):
        bg.width_study(NET, LINE, [4], resume=study, **OPTIONS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"widths": []}, "must list"),
        ({"widths": 50}, "must list"),
        ({"widths": [5, 2.5]}, "whole number"),
        ({"widths": [5, 10**7]}, "limit"),
        ({"widths": [5], "max_width": 9}, "not both"),
        ({"methods": ["laplace"]}, "instances of Method"),
        ({"target_es": 5}, "target_ess"),
    ],
)
def test_bad_input_is_refused_before_any_comparison(arguments, message, monkeypatch):
    monkeypatch.delattr(module, "run_comparison")
    with pytest.raises(bg.InputError, match=message):
        bg.width_study(NET, DATA, **arguments)


def test_unequal_layers_keep_their_proportions():
    assert module._scale_to_width(bg.Network(width=[200, 10, 100]), 40).widths == (40, 2, 20)


@pytest.mark.parametrize(
    ("critical", "verdicts", "expected"),
    [
        (
            (40, 35, 46, False),
            {20: "differs", 80: "gp-like"},
            "is GP-like from a width of about 40",
        ),
        ((90, 60, 200, True), {5: "differs", 20: "differs"}, "No tried width.*Extrapolating"),
        ((None, 70, math.inf, False), {5: "differs", 20: "differs"}, "No tried width.*at least 70"),
        ((40, 1, 100, True), {100: "gp-like"}, "at most that. Extrapolating"),
        ((40, 9, math.inf, False), {50: "undecided"}, "about 40 .95% interval: 9 and up"),
        ((None, 1, math.inf, False), {5: None}, "No run converged"),
    ],
)
def test_the_finding_states_its_assumptions(critical, verdicts, expected):
    rows = {w: {"verdict": v, "chains_converged": bool(v)} for w, v in verdicts.items()}
    assert re.search(expected, describe_critical_width(CriticalWidth(*critical), rows))


@pytest.mark.slow
def test_the_search_finds_the_critical_width_of_xor():
    # Importance sampling gives gaps of 0.49 and 0.25 at widths 20 and 50: 0.3 falls near 40.
    xor = bg.problem("xor")
    data = bg.Dataset(xor.x_train, xor.y_train, np.array(XOR_POINTS))
    study = bg.width_study(bg.paper_network(), data, noise_var=0.1, standardize=False)
    low, high = study.critical_interval
    assert 25 <= low <= 40 <= high <= 60
    assert not study.extrapolated
    assert study.results[max(study.results)].verdict == "gp-like"
