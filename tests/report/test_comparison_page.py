import sys

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from report.pages import ParsedPage, find_line, read_tables
from report.trees import make_comparison, make_dataset, make_diagnostics
from scipy.signal import lfilter

import bnn_vs_gp as bg
from bnn_vs_gp.report import render
from bnn_vs_gp.report.export import to_csv, to_latex
from bnn_vs_gp.report.page import Table

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

EVERY_FIGURE = ["predictions", "log-densities", "marginal", "evidence", "trace", "rank"]
SAMPLED_ROWS = [
    "Log predictive density",
    "RMSE",
    "95% coverage",
    "Mean posterior sd",
    "Log evidence",
    "Gap",
    "Log evidence difference",
]


@pytest.fixture(scope="module")
def result():
    return make_comparison(
        make_dataset(notes=["Left out 'id', which numbers the rows."], name="boats")
    )


def test_the_page_opens_with_the_verdict_and_holds_every_figure(result):
    before = dict(mpl.rcParams), plt.get_fignums()
    page = result.page()
    parsed = ParsedPage(render.to_html(page))
    assert (dict(mpl.rcParams), plt.get_fignums()) == before
    assert list(page.plots) == EVERY_FIGURE
    assert len(parsed.get_figure_labels()) == len(EVERY_FIGURE)
    order = [
        result.tree["comparison"].attrs["sentence"],
        "Side by side",
        "noise_var = 0.04. Fitting on the GP favours the GP",
        "x1, x2, x3",
        "Left out 'id'",
        "seed=0",
        "sampling 1 min 15 s",
        f"python {sys.version.split()[0]}",
    ]
    indices = [parsed.text.index(part) for part in order]
    assert indices == sorted(indices)


def test_a_terminal_says_what_was_left_out_and_fits_80_columns(result):
    text = render.to_text(result.page(), 80)
    assert "Left out 'id'" in text
    assert "25 training rows, 40 test rows, 3 inputs" in text
    assert " Log evidence -20.200 ± 0.080 -20.500 +0.300 ± 0.080 " in " ".join(text.split())


def test_the_tables_hold_the_results_numbers(result):
    table = read_tables(result)
    for name, key in [("RMSE", "rmse"), ("Log predictive density", "mean_log_predictive")]:
        network, gp = (result.tree[model][key].item() for model in ("bnn", "gp"))
        actual = [float(text.split()[0]) for text in table[name]]
        assert actual == pytest.approx([network, gp, network - gp], abs=5e-4)
    assert table["Evidence bracket"] == ["-20.300 to -20.100, closed", "closed"]
    assert table["Effective sample size"] == ["1,234", "1,000 or more"]


def test_only_what_was_fitted_is_said_to_be():
    text = " ".join(render.to_text(make_comparison(make_dataset(), fitted=[]).page()).split())
    assert "Nothing was fitted. The noise variance, 0.04, was given." in text
    assert "favours" not in text


def test_an_open_bracket_is_actual_beside_the_gps_evidence():
    result = make_comparison(make_dataset(), evidence=(-8.0, -3.0, False))
    assert read_tables(result)["Evidence bracket"][0] == "-8.0 to -3.0, open"
    assert read_tables(result)["Log evidence"] == ["-5.5 ± 2.5 †", "-20.50", "+15.0 ± 2.5 †"]
    runs, models = result.plot("evidence").axes
    (bracket,) = runs.patches
    assert (bracket.get_label(), bracket.get_x(), bracket.get_width()) == ("Bracket (open)", -8, 5)
    np.testing.assert_array_equal(runs.lines[0].get_xdata(), result.tree["evidence"]["log_weights"])
    assert find_line(models, "GP").get_xdata() == [-20.5, -20.5]
    assert models.get_xlim()[0] < -21.5 < -0.5 < models.get_xlim()[1]


@pytest.mark.parametrize(
    ("chains_converged", "is_closed", "marked_rows", "marked_figures"),
    [
        (True, True, [], []),
        (True, False, ["Log evidence", "Log evidence difference"], ["evidence"]),
        (False, True, SAMPLED_ROWS, EVERY_FIGURE),
    ],
)
def test_unconverged_figures_are_marked_in_every_medium(
    chains_converged, is_closed, marked_rows, marked_figures
):
    diagnostics = make_diagnostics(converged=chains_converged, reason="The budget ended.")
    evidence = (-20.3, -20.1, is_closed)
    result = make_comparison(make_dataset(), evidence=evidence, diagnostics=diagnostics)
    table = read_tables(result)
    assert [name for name, cells in table.items() if cells[0].endswith("†")] == marked_rows
    assert not any("†" in cells[1] for cells in table.values())
    report = ParsedPage(result.report())
    for text in (str(result.summary()), result._repr_html_(), report.text):
        assert ("† Not converged" in text) == bool(marked_rows)
    latex = to_latex(result.page().sections[0].blocks[0])
    assert (r"$^\dagger$ Not converged" in latex) == bool(marked_rows)
    labels = dict(zip(EVERY_FIGURE, report.get_figure_labels(), strict=True))
    assert [name for name in labels if "† Not converged" in labels[name]] == marked_figures


def test_copies_of_training_rows_are_noted_beside_the_scores_and_left_out_of_their_figures():
    new = make_dataset()
    x_test, y_test = np.r_[new.x_train[:7], new.x_test], np.r_[new.y_train[:7], new.y_test]
    data = bg.Dataset(new.x_train, new.y_train, x_test, y_test)
    comparison, gp = make_comparison(data), bg.fit_gp(bg.Network(), data, noise_var=0.1)
    for result in (comparison, gp):
        first_section = result.page().sections[0]
        notes = " ".join(getattr(block, "text", "") for block in first_section.blocks)
        assert "copies of training rows: 7 of 47" in notes
    densities = find_line(comparison.plot("log-densities").axes[0], "Test rows").get_xdata()
    np.testing.assert_array_equal(densities, comparison.gp.log_predictive[7:])
    assert "40 test rows" in gp.page().headline
    np.testing.assert_array_equal(gp.plot().axes[0].lines[0].get_xdata(), new.y_test[:, 0])


def test_one_input_gives_bands_in_the_order_of_the_input():
    result = make_comparison(make_dataset(1))
    left, _ = result.plot("predictions").axes
    order = np.argsort(result.tree["constant_data"]["x_test"].values[:, 0])
    for label, model, band in zip(["Network", "GP"], ["bnn", "gp"], left.collections, strict=True):
        mean, sd = (result.tree[model][name].values[order, 0] for name in ("mean", "sd"))
        np.testing.assert_array_equal(find_line(left, label).get_ydata(), mean)
        assert band.get_paths()[0].vertices[:, 1].max() == (mean + 2 * sd).max()


@pytest.mark.parametrize("grid", [True, False])
def test_two_inputs_give_maps_with_each_value_at_its_coordinates(grid):
    result = make_comparison(make_dataset(2, 6, grid=grid))
    marks = result.plot("predictions").axes[1].collections[0]
    if grid:
        corners = marks.get_coordinates()
        x = ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2)
    else:
        x = marks.get_offsets()
    gp_mean = np.sin(1.5 * x[:, 0]) * np.cos(x[:, 1])
    np.testing.assert_allclose(marks.get_array().ravel(), gp_mean, atol=1e-12)


def test_more_inputs_give_network_against_gp_with_the_gap_as_a_distance(result):
    means, _, differences = result.plot("predictions").axes
    expected = np.c_[result.tree["gp"]["mean"], result.tree["bnn"]["mean"]]
    np.testing.assert_array_equal(means.lines[0].get_xydata(), expected)
    distance = np.sqrt(np.mean(np.sum(differences.lines[0].get_xydata() ** 2, axis=1)))
    assessment = result.tree["comparison"]
    assert distance == pytest.approx(assessment["gap"].item(), abs=4 * assessment["gap_se"].item())


def test_several_outputs_get_a_figure_each_for_the_three_furthest_apart():
    result = make_comparison(make_dataset(outputs=5))
    result.tree["bnn"]["mean"].values[:, 3] += 1
    plots = result.page().plots
    assert list(plots)[:4] == ["predictions", "predictions-2", "predictions-3", "log-densities"]
    assert result.plot("predictions").axes[0].figure.get_suptitle() == "Posterior of y4"
    assert result.plot("marginal").axes[0].get_xlabel() == "y4"


@pytest.mark.parametrize(("inputs", "classes"), [(2, 2), (3, 4)])
def test_classification_has_an_accuracy_and_one_figure_of_predictions(inputs, classes):
    result = make_comparison(make_dataset(inputs, classes=classes))
    assert read_tables(result)["Accuracy"][1] == f"{result.tree['gp']['accuracy'].item():.1%}"
    assert list(result.page().plots) == EVERY_FIGURE
    assert result.plot("predictions").axes[0].has_data()


def test_an_infinite_variance_names_the_reference_and_uses_quantiles():
    result = make_comparison(make_dataset(1, 300, grid=True), prior="stable:1")
    text = " ".join(render.to_text(result.page()).split())
    assert "the reference is the GP of the same network with normal weights" in text

    result.tree["bnn"]["mean"].values[:] = result.tree["bnn"]["sd"].values[:] = 1e9
    result.tree["bnn"]["rmse"].values[()] = 1e9
    table, draws = read_tables(result), result.tree["posterior"]["f"].values
    assert float(table["RMSE of the median"][0]) < 1
    spread = float(table["Mean half 68% range"][0])
    assert spread == pytest.approx(result.tree["bnn"]["spread"].mean().item(), rel=1e-3)
    left, _ = result.plot("predictions").axes
    np.testing.assert_allclose(find_line(left, "Network").get_ydata(), np.median(draws, (0, 1)))
    top = left.collections[0].get_paths()[0].vertices[:, 1].max()
    assert top == pytest.approx(np.quantile(draws, 0.97725, (0, 1)).max())


def test_the_marginal_is_a_density():
    axes = make_comparison(make_dataset(), shift=0).plot("marginal").axes[0]
    heights, edges, _ = axes.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(1)
    x, density = find_line(axes, "GP").get_data()
    assert np.trapezoid(density, x) == pytest.approx(1, abs=1e-3)


def measure_rank_deviations(result):
    """Each drawn chain's largest deviation in the log likelihood's panel, and the band's."""
    axes = result.plot("rank").axes[0]
    deviations = np.array([np.abs(chain.get_ydata()).max() for chain in axes.lines])
    return deviations, axes.patches[0].get_height() / 2


@pytest.mark.parametrize("chain_count", [4, 16])
@pytest.mark.parametrize("shift", [-100, 100, "constant"])
def test_a_stuck_chain_stands_out_in_the_rank_plot(shift, chain_count):
    result = make_comparison(make_dataset(points=2), chains=chain_count)
    chain = result.tree["sample_stats"]["total_log_likelihood"].values[-1]
    chain[:] = -100 if shift == "constant" else chain + shift
    deviations, half_width = measure_rank_deviations(result)
    # It holds all the lowest or highest ranks, so its ECDF is off by the other chains' share.
    assert deviations[-1] == pytest.approx(1 - 1 / chain_count, abs=0.011 * chain_count)
    assert half_width < 0.1


def test_the_rank_band_holds_autocorrelated_chains_but_not_one_that_is_twice_as_wide():
    result = make_comparison(make_dataset(points=2), chains=8, draws=4000)
    draws = result.tree["sample_stats"]["total_log_likelihood"].values
    draws[:] = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=draws.shape))
    deviations, half_width = measure_rank_deviations(result)
    assert half_width / 4 < deviations.max() < half_width
    draws[0] *= 2
    deviations, half_width = measure_rank_deviations(result)
    assert deviations[0] > half_width


def test_a_failing_figure_costs_neither_the_saved_run_nor_the_other_figures(tmp_path, monkeypatch):
    def raise_error(*_, **__):
        raise TypeError("no <such> keyword")

    result = make_comparison(make_dataset(points=2), evidence=None, draws=4)
    monkeypatch.setattr("matplotlib.axes.Axes.stairs", raise_error)
    message = "The figure 'marginal' could not be drawn. TypeError: no <such> keyword"
    expected = ["predictions", "log-densities", "trace"]
    with pytest.warns(UserWarning, match=message):
        result.save(tmp_path)
    parsed = ParsedPage((tmp_path / "report.html").read_text())
    assert message in parsed.text
    assert parsed.get_attributes("img", "alt") == [f"Figure: {name}" for name in expected]
    with pytest.warns(UserWarning, match=message):
        assert list(result.figures()) == expected
    with pytest.raises(TypeError, match="keyword"):
        result.plot("marginal")


def test_thinning_the_trace_hides_no_divergence():
    result = make_comparison(
        make_dataset(points=2), draws=2000, diagnostics=make_diagnostics(divergences=3)
    )
    *chains, ticks = result.plot("trace").axes[0].lines
    assert [len(chain.get_xdata()) for chain in chains] == [400] * 4
    assert ticks.get_xdata().tolist() == [1, 8, 15]


@pytest.mark.parametrize("inputs", [1, 2, 3])
def test_a_minimal_run_has_a_page(inputs):
    """One test row with no target, and three draws before an interruption."""
    unknown = make_diagnostics(False, "", ess=np.nan, rhat=np.nan, log_likelihood_ess=np.nan)
    data = make_dataset(inputs, 1, scored=False)
    result = make_comparison(data, draws=3, evidence=None, interrupted=True, diagnostics=unknown)
    page = result.page()
    text = ParsedPage(render.to_html(page)).text
    assert (page.badge, list(page.plots)) == ("undecided", ["predictions", "marginal", "trace"])
    assert all(part in text for part in ("interrupted", "not computed", "no targets"))
    assert "nan" not in text.split()


@pytest.mark.parametrize(("inputs", "value"), [(1, np.nan), (2, np.inf), (3, 0.0)])
def test_a_broken_run_still_has_a_page_so_that_it_can_be_saved(inputs, value):
    result = make_comparison(make_dataset(inputs), draws=10)
    for group in ("bnn", "posterior", "sample_stats", "evidence"):
        for variable in result.tree[group].data_vars.values():
            if variable.dtype == float:
                variable.values[...] = value
    assert len(ParsedPage(render.to_html(result.page())).get_figure_labels()) == len(EVERY_FIGURE)


@pytest.mark.integration
@pytest.mark.parametrize("inputs", [2, 3])
def test_a_large_run_has_a_small_page_that_keeps_its_outliers(inputs):
    result = make_comparison(make_dataset(inputs, 100_000), chains=16, draws=1000)
    result.tree["bnn"]["log_predictive"].values[54_321] = -1000
    assert len(render.to_html(result.page())) < 1_500_000
    assert find_line(result.plot("log-densities").axes[0], "Test rows").get_ydata().min() < -900


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "$x^{$", "=1+1"])
def test_a_columns_name_is_text_in_the_page_the_figures_and_exported_tables(name):
    data = make_dataset(1, outputs=2, name=name, input_names=[name + "i"], target_names=[name, "y"])
    result = make_comparison(data, evidence=None, draws=4)
    parsed = ParsedPage(result.report())
    assert parsed.get_attributes("script", "src") == []
    assert f"{name}, y" in parsed.text
    assert name in str(result.summary())
    assert name in ParsedPage(result._repr_html_()).text
    assert {name, name + "i"} <= {
        label for labels in parsed.get_figure_labels() for label in labels
    }
    assert all(figure._repr_png_()[0] for figure in result.figures().values())

    frame = result.to_frame()
    assert "'" * (name == "=1+1") + name in to_csv(frame).splitlines()[1].split(",")
    assert not any(raw in to_latex(Table(frame)) for raw in ("<script>", "x^{"))
