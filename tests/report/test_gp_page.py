import numpy as np
import pytest
from report.pages import ParsedPage, find_line
from report.trees import make_dataset

import bnn_vs_gp as bg

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

GRID = {"depths": [1, 2], "weight_vars": [0.5, 1.0, 4.0], "bias_vars": [0.1, 1.0]}


@pytest.fixture(scope="module")
def result():
    return bg.fit_gp(bg.Network(), make_dataset(), search="evidence", progress=False, **GRID)


def test_the_page_says_where_the_gp_ran(result):
    assert result.device.startswith("cpu")
    for text in (str(result.summary()), ParsedPage(result._repr_html_()).text):
        assert f"Computed on {result.device}." in text


def test_the_search_figure_has_each_score_in_its_cell_and_a_star_on_the_best(result):
    panels, network = result.plot("search").axes[:2], result.network
    actual = [axes.images[0].get_array().T for axes in panels]
    np.testing.assert_array_equal(actual, result.tree["search/log_evidence"])
    star = panels[GRID["depths"].index(network.depth)].lines[-1]
    cell = GRID["weight_vars"].index(network.weight_var), GRID["bias_vars"].index(network.bias_var)
    assert star.get_xydata().tolist() == [list(cell)]


def test_the_phase_figure_has_relus_critical_line_and_the_network(result):
    axes, network = result.plot("phase").axes[0], result.network
    # ReLU's slope is weight_var / 2, whatever bias_var is.
    np.testing.assert_allclose(find_line(axes, "Critical line").get_xdata(), 2, rtol=1e-6)
    star = find_line(axes, "This network")
    assert star.get_xydata().tolist() == [[network.weight_var, network.bias_var]]
