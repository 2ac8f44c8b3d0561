import numpy as np
import pytest
from scipy import stats

from bnn_vs_gp.metrics.tails import estimate_excess_kurtosis, estimate_tail_ratio


@pytest.mark.parametrize("law", [stats.norm(), stats.laplace(), stats.uniform(-1, 2)])
def test_tail_measures_match_the_law_at_any_scale_and_ignore_a_constant_zero(law):
    f = law.rvs((20, 5000, 3), random_state=np.random.default_rng(0)) * [1e-100, 1e100, 0]
    quantile_ratio, normal_ratio = (
        distribution.ppf(0.975) / distribution.ppf(0.75) for distribution in (law, stats.norm)
    )
    kurtosis, tail_ratio = estimate_excess_kurtosis(f), estimate_tail_ratio(f)
    assert abs(kurtosis.value - law.stats("k")) < 4 * kurtosis.se < 0.5
    assert abs(tail_ratio.value - quantile_ratio / normal_ratio) < 4 * tail_ratio.se < 0.05
