import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist

import bnn_vs_gp as bg
from bnn_vs_gp.metrics.mmd import compute_gaussian_mmd2, estimate_mmd2_to_gaussian


def compute_by_definition(a, b, lengthscale):
    def average_kernel(squares):
        return np.exp(-squares / (2 * lengthscale**2)).mean()

    within = average_kernel(pdist(a, "sqeuclidean")) + average_kernel(pdist(b, "sqeuclidean"))
    return within - 2 * average_kernel(cdist(a, b, "sqeuclidean"))


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(410, 3)), rng.normal(0.2, 1.3, size=(290, 3))


@pytest.mark.parametrize(("shift_a", "shift_b"), [(0, 0), (1e9, 1e9), (0, 1e9)])
def test_tiles_give_the_definition_wherever_the_samples_lie(samples, shift_a, shift_b):
    a, b = samples[0] + shift_a, samples[1] + shift_b
    # Numbers that far apart cannot share a centre without rounding in their last digit.
    rounding = 1e-10 + np.spacing(float(shift_b - shift_a))
    assert bg.mmd2(a, b, 0.7) == pytest.approx(compute_by_definition(a, b, 0.7), rel=rounding)


def test_the_default_lengthscale_does_not_depend_on_units(samples):
    a, b = samples
    expected = compute_by_definition(a, b, np.median(pdist(np.vstack(samples))))
    assert bg.mmd2(a, b, "median") == pytest.approx(expected, rel=1e-10)
    assert bg.mmd2(1e3 * a, 1e3 * b) == pytest.approx(expected, rel=1e-10)
    assert bg.mmd_test(1e-3 * a, 1e-3 * b).mmd2 == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_the_default_ranks_a_close_law_before_a_distant_one_in_any_units(scale):
    reference, close, distant = scale * np.random.default_rng(0).normal(size=(3, 350, 3))
    assert bg.mmd2(reference, 3 * distant) > 10 * abs(bg.mmd2(reference, 1.1 * close))


def test_samples_far_apart_get_the_minimum_p_value_and_never_zero():
    near, far = np.random.default_rng(0).normal([0, 50], size=(20, 2)).T
    assert bg.mmd_test(near, far, permutations=99).p_value == 0.01


def test_identical_draws_tie_with_every_permutation():
    assert bg.mmd_test(np.ones(20), np.ones(20), "median", permutations=99).p_value == 1


def test_each_permutation_is_a_relabelling():
    pooled = np.array([[0.0], [0.3], [1.0], [1.2], [2.5]])
    expected = [
        compute_by_definition(pooled[[i, j]], np.delete(pooled, [i, j], 0), 0.5)
        for i in range(5)
        for j in range(i)
    ]
    null = bg.mmd_test(pooled[:2], pooled[2:], 0.5).null
    np.testing.assert_allclose(np.unique(null.round(10)), np.sort(expected), atol=1e-9)


@pytest.mark.parametrize("lengthscale", [0.5, "median"])
def test_p_values_are_uniform_under_the_null(lengthscale):
    draws = np.random.default_rng(0).standard_t(3, size=(500, 40))
    p = [
        bg.mmd_test(z[:15], z[15:], lengthscale, permutations=99, seed=seed).p_value
        for seed, z in enumerate(draws)
    ]
    decile_counts = np.histogram(p, np.linspace(0.005, 1.005, 11))[0]
    assert stats.chisquare(decile_counts).pvalue > 1e-3


def test_the_closed_forms_agree_with_two_samples():
    rng = np.random.default_rng(0)
    first, second = np.array([[1, 1], [1, 1]]) / 2, np.array([[0.3, -0.1], [-0.1, 0.2]])
    a, b = (rng.multivariate_normal([0, 0], cov, (40, 250)) for cov in (first, second))
    exact = compute_gaussian_mmd2(first, second, 0.5)
    two_samples = [compute_by_definition(*pair, 0.5) for pair in zip(a, b, strict=True)]
    for estimates in (
        two_samples,
        estimate_mmd2_to_gaussian(a, second, 0.5),
        estimate_mmd2_to_gaussian(b, first, 0.5),
    ):
        assert abs(np.mean(estimates) - exact) < 4 * stats.sem(estimates) < exact / 10


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, 2], [[1, 2], [3, 4]]), "same points"),
        (([1], [1, 2]), "at least 2 draws"),
        (([1, np.nan], [1, 2]), "a holds nan"),
        (([1, 2], [1, 2], 0), "lengthscale must be positive"),
        (([1, 2], [1, 2], "mean"), "number or median"),
    ],
)
def test_bad_input_is_refused(arguments, cause):
    with pytest.raises(bg.InputError, match=cause):
        bg.mmd2(*arguments)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's units")
def test_fifty_thousand_draws_a_side_fit_in_a_gigabyte():
    script = """
import pathlib, numpy as np, bnn_vs_gp as bg
a, b = np.random.default_rng(0).normal(size=(2, 50_000, 10))
status = pathlib.Path("/proc/self/status")
print(bg.mmd2(a, 1.2 * b, 2.0), status.read_text().split("VmHWM:")[1].split()[0])
"""
    value, kilobytes = map(float, subprocess.check_output([sys.executable, "-c", script]).split())
    assert kilobytes < 1e6
    assert value == pytest.approx(
        compute_gaussian_mmd2(np.eye(10), 1.44 * np.eye(10), 2.0), rel=0.05
    )
