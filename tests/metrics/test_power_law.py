import numpy as np
import pytest

from bnn_vs_gp.metrics.power_law import fit_power_law


def test_the_rate_is_fitted_to_the_widest_distances_that_are_significantly_positive():
    widths = np.array([1, 2, 10, 20, 50, 100, 200])
    mmd2, se = np.array([1, 1, *(3 / widths[2:5] ** 2), 1e-6, 9e-4]), np.full(7, 1e-4)
    law = fit_power_law(widths, mmd2, se)
    assert (law.rate, law.scale) == pytest.approx((2, 3))
    assert (law.first_width, law.last_width) == (10, 50)
    assert np.isnan(fit_power_law(widths[4:], mmd2[4:], se[4:]).rate)
