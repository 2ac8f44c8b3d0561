"""The Monte Carlo errors, against closed forms and against repeated independent samples."""

import numpy as np
import pytest
from scipy import stats

from bnn_vs_gp.metrics import jackknife
from bnn_vs_gp.metrics.gap import Reference, estimate_gap

BATCHES, SIZE, REPEATS = 32, 25, 400


def compute_gap(mean, sd, gp_mean, gp_sd):
    return estimate_gap(mean, sd, Reference(gp_mean, gp_sd))


def sample_moments(rng, mean, sd, correlation=0.0):
    """Moments from exact draws of a normal posterior, whose points are correlated."""
    shared = rng.normal(size=(BATCHES, SIZE, 1, 1))
    independent = rng.normal(size=(BATCHES, SIZE, *mean.shape))
    f = mean + sd * (np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * independent)
    return jackknife.estimate_moments(f.mean(1), f.var(1))


def test_the_error_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(0).normal(size=(12, 3))
    assert jackknife.estimate_mean(values).se == pytest.approx(stats.sem(values))


def test_the_bias_of_a_variance_is_removed_exactly():
    values = np.random.default_rng(0).normal(size=12)
    first, second = jackknife.estimate_mean(values), jackknife.estimate_mean(values**2)
    variance = jackknife.transform_estimates(lambda m, s: s - m**2, first, second)
    assert variance.unbiased_value == pytest.approx(values.var(ddof=1))


def test_the_errors_of_the_moments_match_a_normal_sample():
    points, draws = 400, BATCHES * SIZE
    mean, sd = sample_moments(np.random.default_rng(0), np.full((points, 1), 5.0), 2.0)
    tolerance = 4 * np.sqrt(2 / (BATCHES - 1) / points)
    assert np.mean(mean.se**2) == pytest.approx(4 / draws, rel=tolerance)
    assert np.mean(sd.se**2) == pytest.approx(4 / (2 * draws), rel=tolerance)


def test_the_gap_follows_its_definition():
    mean, sd = np.array([[1.0], [2.0]]), np.array([[2.0], [1.0]])
    exact = jackknife.estimate_moments(np.stack([mean] * 4), np.stack([sd**2] * 4))
    gap, se = compute_gap(*exact, np.array([[0.0], [2.0]]), np.array([[2.0], [4.0]]))
    assert gap == pytest.approx(np.sqrt((1 / 4 + 9 / 16) / 2))
    assert se == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("points", "correlation"), [(1, 0.0), (20, 0.0), (20, 0.9)])
@pytest.mark.parametrize("true_gap", [0.0, 0.02, 0.05, 0.1, 0.3])
def test_the_gap_is_covered_even_near_zero(true_gap, points, correlation):
    rng = np.random.default_rng(0)
    gp_mean, gp_sd = rng.normal(size=(points, 1)), rng.uniform(0.5, 2, (points, 1))
    mean, sd = gp_mean + 0.8 * true_gap * gp_sd, (1 + 0.6 * true_gap) * gp_sd
    gap, se = np.transpose(
        [
            compute_gap(*sample_moments(rng, mean, sd, correlation), gp_mean, gp_sd)
            for _ in range(REPEATS)
        ]
    )
    nominal = 1 - 2 * stats.t.sf(2, BATCHES - 1)
    covered = np.mean(np.abs(gap - true_gap) <= 2 * se)
    assert covered >= nominal - 3 * np.sqrt(nominal * (1 - nominal) / REPEATS)
    # Nor is it covered by being vague.
    assert np.mean(se) < 2 * np.sqrt(np.mean((gap - true_gap) ** 2))


def test_monte_carlo_noise_is_taken_out_of_the_gap():
    rng, true_gap = np.random.default_rng(0), 0.05
    zeros, ones = np.zeros((50, 1)), np.ones((50, 1))
    samples = (sample_moments(rng, zeros + true_gap, ones) for _ in range(100))
    squares = np.array([compute_gap(*sample, zeros, ones)[0] ** 2 for sample in samples])
    noise = 1.5 / (BATCHES * SIZE)
    assert abs(squares.mean() - true_gap**2) < 4 * stats.sem(squares) < noise / 5


def test_points_where_the_gp_is_certain_are_left_out():
    gp_mean, gp_sd = np.array([[0.0], [1.0], [3.0]]), np.array([[0.0], [2.0], [1e-12]])
    mean = np.stack([np.array([[0.0], [2.0], [3.0]])] * 4)
    gap, _ = compute_gap(
        *jackknife.estimate_moments(mean, np.stack([gp_sd**2] * 4)), gp_mean, gp_sd
    )
    assert gap == pytest.approx(0.5)


def test_rounding_cannot_make_a_variance_negative():
    mean = np.full((4, 1, 1), 0.1)
    _, sd = jackknife.estimate_moments(mean, np.full_like(mean, -1e-18))
    assert sd.value == sd.se == 0


def test_quantiles_recover_a_cauchy_with_honest_errors():
    f = 3 + 2 * np.random.default_rng(0).standard_cauchy((4, 400, 200, 1))
    median, spread = jackknife.estimate_median_and_spread(f, BATCHES)
    for estimate, truth in ((median, 3), (spread, 2 * stats.cauchy.ppf(stats.norm.cdf(1)))):
        scatter = np.mean((estimate.value - truth) ** 2)
        assert abs(estimate.value.mean() - truth) < 4 * np.sqrt(scatter / 200)
        assert np.mean(estimate.se**2) == pytest.approx(scatter, rel=4 * np.sqrt(2 / 200))


def test_densities_are_averaged_without_underflow():
    logs = np.array([[-5000.0, -1.0], [-9000.0, -2.0], [-9000.0, -3.0]])
    average = jackknife.estimate_log_mean(logs)
    assert average.value == pytest.approx([-5000 - np.log(3), np.log(np.exp(logs[:, 1]).mean())])
    assert np.isfinite(average.se).all()


def test_the_paired_error_covers_test_points_and_monte_carlo_noise():
    rng = np.random.default_rng(0)
    gp, advantage = 10 * rng.normal(size=30), rng.normal(size=30)
    noise = rng.normal(size=(BATCHES, 1))
    actual = jackknife.estimate_paired_difference(
        jackknife.estimate_mean(gp + advantage + noise), gp
    )
    expected = advantage.mean() + noise.mean(), np.hypot(stats.sem(advantage), stats.sem(noise)[0])
    assert actual == pytest.approx(expected)


def test_the_gap_from_quantiles_is_covered_by_its_error():
    rng, gp_mean, gp_sd = np.random.default_rng(0), np.zeros((5, 1)), np.ones((5, 1))
    scores = []
    for _ in range(200):
        f = rng.normal(0.3, 1, (4, 288, 5, 1))
        gap, se = compute_gap(*jackknife.estimate_median_and_spread(f, 24), gp_mean, gp_sd)
        scores.append((gap - 0.3) / se)
    assert np.mean(np.abs(scores) < 2) > 0.95 - 3 * np.sqrt(0.95 * 0.05 / 200)
