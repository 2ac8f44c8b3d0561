"""Comparisons with three and four posteriors."""

import numpy as np
import pytest
from report.pages import ParsedPage, find_line, read_tables
from report.trees import (
    NOISE_VAR,
    ShiftedPosterior,
    make_comparison,
    make_dataset,
    make_diagnostics,
)
from scipy.stats import norm

from bnn_vs_gp.inference.method import Batches, Draws
from bnn_vs_gp.report import render
from bnn_vs_gp.report.export import to_latex

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

LAPLACE = ShiftedPosterior(1, shift=0.8, log_evidence=-23.25)
VARIATIONAL = ShiftedPosterior(1, shift=-0.5, log_evidence=-26.0, log_evidence_se=0.5)
METHODS = {"laplace": ("Laplace", LAPLACE), "vi": ("Mean-field VI", VARIATIONAL)}
OKABE_ITO = {"#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"}


class CauchyPosterior(ShiftedPosterior):
    """Has heavy-tailed draws at the first ``point_count`` test rows, in two batches."""

    def __init__(self, point_count):
        super().__init__(1, shift=0.4)
        f = np.random.default_rng(0).standard_cauchy((1, 50, point_count, 1))
        self.draws = Draws(np.arange(point_count), f)

    def compute_batches(self, model, data):
        mean, var = (np.stack([moment] * 2) for moment in self.predict(data.x_test))
        return Batches(mean, var, model.likelihood.evaluate_predictive(mean, var, data.y_test))


def get_legend_labels(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def predict_moments(posterior, x):
    mean, var = posterior.predict(x)
    return mean[:, 0], np.sqrt(var[:, 0])


@pytest.fixture(scope="module")
def result():
    return make_comparison(make_dataset(), methods=METHODS)


def test_each_method_has_a_column_of_its_own_scores(result):
    header, _, _ = result.page().sections[0].blocks[0].build_grid()
    assert header == ["", "Network", "GP", "Laplace", "Mean-field VI", "Network − GP"]
    table, y = read_tables(result), result.data.y_test[:, 0]
    for column, posterior in enumerate([LAPLACE, VARIATIONAL], 2):
        mean, sd = predict_moments(posterior, result.data.x_test)
        predictive = norm(mean, np.sqrt(sd**2 + NOISE_VAR))
        expected = {
            "Log predictive density": predictive.logpdf(y).mean(),
            "RMSE": np.sqrt(np.mean((mean - y) ** 2)),
            "Mean posterior sd": sd.mean(),
        }
        actual = {name: float(table[name][column]) for name in expected}
        assert actual == pytest.approx(expected, abs=5e-5)
        coverage = np.mean(np.abs(predictive.cdf(y) - 0.5) <= 0.475)
        assert table["95% coverage"][column] == f"{coverage:.1%}"
    assert table["Log evidence"][2:4] == ["-23.250", "-26.00 ± 0.50"]


def test_methods_leave_the_other_columns_unchanged(result):
    without_methods = read_tables(make_comparison(make_dataset()))
    actual = {name: cells[:2] + cells[4:] for name, cells in read_tables(result).items()}
    assert actual == without_methods


def test_four_posteriors_fit_80_columns_with_every_digit(result):
    text = render.to_text(result.page(), 80)
    assert max(map(len, text.splitlines())) <= 80
    for cells in read_tables(result).values():
        assert all(word in text for cell in cells for word in cell.split())


def test_only_the_networks_cells_are_marked_unconverged():
    diagnostics = make_diagnostics(False, "The budget ended.")
    methods = {"plain": ("Plain", ShiftedPosterior(1, 0.3))}
    table = read_tables(make_comparison(make_dataset(), methods=methods, diagnostics=diagnostics))
    assert ["†" in cell for cell in table["RMSE"]] == [True, False, False, True]
    assert table["Log evidence"][2] == "–"


def test_each_method_is_a_series_in_one_colour_blind_safe_colour(result):
    figures, gp = result.figures(), result.gp
    colors = {}
    for label, posterior in METHODS.values():
        mean, sd = predict_moments(posterior, result.data.x_test)
        log_density = norm(mean, np.sqrt(sd**2 + NOISE_VAR)).logpdf(result.data.y_test[:, 0])
        axes = [*figures["predictions"].axes, *figures["log-densities"].axes]
        lines = [find_line(panel, label) for panel in axes]
        expected = [mean, sd, sd / gp.sd - 1, log_density - gp.log_predictive]
        np.testing.assert_allclose([line.get_ydata() for line in lines], expected, atol=1e-8)
        marginal = find_line(figures["marginal"].axes[0], label)
        assert np.trapezoid(*marginal.get_data()[::-1]) == pytest.approx(1, abs=1e-3)
        (colors[label],) = {line.get_color() for line in [*lines, marginal]}
    assert len(set(colors.values()) - {"#0072B2", "#D55E00"}) == 2
    assert set(colors.values()) <= OKABE_ITO
    assert get_legend_labels(figures["predictions"].axes[2]) == ["Network", *colors]

    axes = figures["evidence"].axes[1]
    labels = [text.get_text() for text in axes.get_yticklabels()]
    values = [container.lines[0].get_xdata()[0] for container in axes.containers]
    expected = {"Network": -20.2, "GP": -20.5, "Laplace": -23.25, "Mean-field VI": -26}
    assert dict(zip(labels, values, strict=True)) == pytest.approx(expected)


def test_one_input_gives_each_method_a_band_and_its_differences():
    result = make_comparison(make_dataset(1, grid=True), methods=METHODS)
    left, right = result.plot().axes
    assert get_legend_labels(left) == ["Network", "GP", "Laplace", "Mean-field VI", "Training rows"]
    mean, sd = predict_moments(VARIATIONAL, result.data.x_test)
    line = find_line(left, "Mean-field VI")
    np.testing.assert_allclose(line.get_ydata(), mean)
    assert left.collections[3].get_paths()[0].vertices[:, 1].max() == pytest.approx(
        max(mean + 2 * sd)
    )
    actual = [curve.get_ydata() for curve in right.lines if curve.get_color() == line.get_color()]
    expected = np.stack([mean - result.gp.mean, sd - result.gp.sd]) / result.gp.sd
    np.testing.assert_allclose(actual, expected, atol=1e-8)


def test_two_inputs_give_each_method_its_maps():
    result = make_comparison(make_dataset(2), methods={"laplace": METHODS["laplace"]})
    panels = result.plot().axes[6:12]
    titles = ["Laplace mean", "GP mean", "Laplace − GP", "Laplace sd", "GP sd", "Laplace − GP"]
    assert [axes.get_title() for axes in panels] == titles
    actual = [axes.collections[0].get_array() for axes in panels[::3]]
    np.testing.assert_allclose(actual, predict_moments(LAPLACE, result.data.x_test))


@pytest.mark.parametrize("inputs", [1, 3])
def test_legends_of_many_long_labels_stay_inside_the_figure(inputs):
    methods = {f"m{i}": (f"Method number {i} with a long label", LAPLACE) for i in range(4)}
    result = make_comparison(make_dataset(inputs), methods=methods, draws=4)
    for name in ("predictions", "log-densities", "marginal"):
        figure = result.plot(name)
        for legend in filter(None, (axes.get_legend() for axes in figure.axes)):
            assert all(figure.bbox.contains(*xy) for xy in legend.get_window_extent().corners())


@pytest.mark.parametrize("label", ["<b>a</b>&[/x]", "$x^{$", "_hidden"])
def test_a_methods_label_is_plain_text_in_every_medium(label):
    result = make_comparison(make_dataset(), methods={"m": (label, LAPLACE)}, draws=4)
    report = ParsedPage(result.report())
    for text in (
        report.text,
        ParsedPage(result._repr_html_()).text,
        render.to_text(result.page(), 120),
    ):
        assert label in text
    assert "b" not in [tag for tag, _ in report.tags]
    for labels in report.get_figure_labels()[:4]:
        assert label in [text.strip() for text in labels if text]
    assert f"& {label} &" not in to_latex(result.page().sections[0].blocks[0])


def test_under_infinite_variance_a_method_has_quantiles_only_where_its_rows_are_known():
    data = make_dataset(1, 200, grid=True)
    complete, partial = CauchyPosterior(200), CauchyPosterior(128)
    methods = {"complete": ("Complete", complete), "partial": ("Partial", partial)}
    result = make_comparison(data, prior="stable:1", methods=methods, draws=20)
    left, points = result.plot().axes[0], result.draws.points
    medians = np.median(complete.draws.f[..., 0], axis=(0, 1))
    np.testing.assert_allclose(find_line(left, "Complete").get_ydata(), medians[points])
    means, _ = predict_moments(partial, data.x_test)
    np.testing.assert_allclose(find_line(left, "Partial").get_ydata(), means[points])
    caption = result.page().sections[0].blocks[0].caption
    assert "For Partial, they are its mean and standard deviation." in caption
    assert "Complete" not in caption
