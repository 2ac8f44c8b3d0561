"""The critical width and the search for it, on curves whose crossing is known."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq

from bnn_vs_gp.metrics.critical_width import Curve, fit_law, locate_critical_width
from bnn_vs_gp.studies.width_search import (
    MAX_WIDTH_COUNT,
    compute_default_max_width,
    select_next_width,
)

SHAPES = {
    "law": lambda w: 12 / w,
    "bent": lambda w: 15.4 / (w + 11),
    "plateau": lambda w: 20 / np.hypot(w, 30),
    "steep": lambda w: 6 / w + 150 / w**2,
}


def build_curve(shape, widths, error=0.015, tolerance=0.3, rng=None):
    widths = np.array(widths, dtype=float)
    noise = rng.normal(0, error, len(widths)) if rng else 0
    return Curve(widths, shape(widths) + noise, np.full(len(widths), error), tolerance)


def find_crossing(shape, tolerance=0.3):
    return brentq(lambda w: shape(w) - tolerance, 1, 1e7)


def test_exact_xor_gaps_cross_near_40_and_bend_away_from_the_law():
    gaps = build_curve(lambda w: np.array([1.1, 0.49, 0.25, 0.03]), [5, 20, 50, 500], error=0.008)
    critical = locate_critical_width([gaps])
    assert critical.width == 40
    assert 30 <= critical.low < 40 < critical.high <= 46
    assert not critical.extrapolated
    law = fit_law(gaps)
    # 1 / gap is 0.91, 2.04 and 4 at widths 5, 20 and 50: a line of slope 1/14 through -8.
    assert law.coefficient == pytest.approx(14, abs=1)
    assert law.bend == pytest.approx(8, abs=1)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("widths", [[5, 20, 100, 500], [8, 32, 40, 48, 60, 128], [4, 8, 16]])
def test_interval_covers_the_true_crossing(name, widths):
    rng, expected, repeats = np.random.default_rng(1), find_crossing(SHAPES[name]), 60
    estimates = [
        locate_critical_width([build_curve(SHAPES[name], widths, rng=rng)]) for _ in range(repeats)
    ]
    covered = np.mean([c.low <= expected <= c.high for c in estimates])
    assert covered >= 0.95 - 2 * math.sqrt(0.95 * 0.05 / repeats)


def test_interval_is_no_wider_than_the_errors_demand():
    # Under the law, a 5% error in the gap is a 5% error in the width.
    critical = locate_critical_width([build_curve(SHAPES["law"], [8, 33, 48, 128])])
    assert 40 * 0.85 <= critical.low < critical.high <= 40 * 1.2


@pytest.mark.parametrize("sign", [1, -1])
def test_evidence_sets_the_width_when_it_is_the_last_within_tolerance(sign):
    widths = [10, 40, 160, 640]
    evidence = build_curve(lambda w: sign * 300 / w, widths, error=0.02, tolerance=1)
    critical = locate_critical_width([build_curve(SHAPES["law"], widths), evidence])
    assert critical.width == pytest.approx(300, abs=1)


def test_evidence_that_passes_through_zero_on_its_way_up_is_not_yet_within_tolerance():
    def compute_difference(w):
        return 400 * (w - 10) / (w + 20) ** 2

    critical = locate_critical_width(
        [build_curve(compute_difference, [5, 10, 40, 160, 640], error=0.05, tolerance=1)]
    )
    assert critical.low <= brentq(lambda w: compute_difference(w) - 1, 50, 1e4) <= critical.high
    assert critical.low > 160


def test_extrapolation_is_flagged_and_follows_the_bend():
    critical = locate_critical_width([build_curve(SHAPES["bent"], [4, 8, 16])])
    assert critical.extrapolated
    assert critical.width == math.ceil(find_crossing(SHAPES["bent"]))


def test_no_estimate_from_a_flat_curve_one_width_or_a_prior_with_another_limit():
    flat = locate_critical_width([build_curve(lambda w: 0 * w + 0.9, [10, 100, 1000])])
    single = locate_critical_width([build_curve(SHAPES["law"], [10])])
    escaping = locate_critical_width([build_curve(SHAPES["bent"], [4, 8, 16])], converges=False)
    for critical, widest in [(flat, 1000), (single, 10), (escaping, 16)]:
        assert critical.width is None
        assert widest <= critical.low < critical.high == math.inf


def test_widths_that_are_all_gp_like_bound_it_from_above():
    critical = locate_critical_width([build_curve(SHAPES["law"], [100, 400])])
    assert critical == (40, 1, 100, True)


def test_a_huge_error_leaves_the_interval_open():
    widths = [10, 40, 160]
    open_bracket = build_curve(lambda w: 0 * w, widths, error=5, tolerance=1)
    assert (
        locate_critical_width([build_curve(SHAPES["law"], widths), open_bracket]).high == math.inf
    )


def test_law_recovers_its_coefficient_and_is_refused_where_it_does_not_hold():
    law = fit_law(build_curve(SHAPES["law"], [5, 20, 80], rng=np.random.default_rng(0)))
    assert (law.start, law.bend) == (5, 0)
    assert abs(law.coefficient - 12) < 3 * law.se
    assert fit_law(build_curve(SHAPES["plateau"], [4, 8, 16])) is None
    assert fit_law(build_curve(SHAPES["law"], [40, 44])) is None


def test_the_laws_error_matches_its_scatter():
    rng, widths = np.random.default_rng(2), [5, 10, 20, 40, 80]
    laws = [fit_law(build_curve(SHAPES["bent"], widths, rng=rng)) for _ in range(200)]
    scores = [(law.coefficient - 15.4) / law.se for law in laws if law and law.start == 5]
    assert np.std(scores) == pytest.approx(1, abs=3 / math.sqrt(2 * len(scores)))


def run_search(shape, max_width, has_converged=lambda width: True):
    verdicts = {}
    while True:
        critical = locate_critical_width(
            [build_curve(shape, sorted(w for w in verdicts if verdicts[w]))]
        )
        width = select_next_width(verdicts, critical, max_width)
        if width is None:
            return sorted(verdicts), critical
        assert width not in verdicts
        verdict = "gp-like" if shape(width) < 0.27 else "differs"
        verdicts[width] = verdict if has_converged(width) else None


@pytest.mark.parametrize("scale", [0.01, 0.1, 0.3, 1, 7, 30])
def test_search_converges_with_few_widths(scale):
    def compute_difference(w):
        return SHAPES["bent"](w / scale)

    evaluated_widths, critical = run_search(compute_difference, 4096)
    expected = find_crossing(SHAPES["bent"]) * scale
    assert len(evaluated_widths) <= 8
    assert critical.width == pytest.approx(expected, rel=0.02, abs=1)
    assert critical.high <= 1.5 * critical.low + 1
    assert evaluated_widths[-1] <= max(8 * expected, 8)


def test_search_stops_at_max_width_and_when_runs_stop_converging():
    assert run_search(lambda w: 5000 / (w + 100), 200)[0] == [8, 32, 128, 200]
    assert run_search(SHAPES["bent"], 4096, has_converged=lambda w: False)[0] == [8, 32, 128]
    assert (
        len(run_search(SHAPES["bent"], 4096, has_converged=lambda w: not 20 < w < 60)[0])
        <= MAX_WIDTH_COUNT
    )


def test_larger_tables_get_a_lower_max_width():
    max_widths = [compute_default_max_width(3, rows, rows // 4) for rows in (4, 160, 353, 5000)]
    assert max_widths == [4096, 512, 128, 32]
