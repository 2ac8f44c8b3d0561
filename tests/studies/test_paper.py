import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import bnn_vs_gp as bg
from bnn_vs_gp.cli.main import app
from bnn_vs_gp.studies import paper

FIGURES = ["figure-2", "figure-3", "figure-4", "figure-5-log-densities", "figure-5-marginal"]


def sample_importance_batch(grid, rng, draws=2000, resample_count=100):
    """Estimate the evidence and posterior mean on XOR from prior draws, with no MCMC."""
    data = bg.problem("xor")
    layers = [
        (
            rng.normal(0, np.sqrt(var / fan_in), (draws, fan_in, 50)),
            rng.normal(0, 0.2**0.5, (draws, 1, 50)),
        )
        for var, fan_in in [(0.8, 2), (1.6, 50), (1.6, 50)]
    ]

    def compute_features(h, indices):
        for w, b in layers:
            h = np.maximum(h @ w[indices] + b[indices], 0)
        return h * np.sqrt(1.6 / 50)

    train = compute_features(data.x_train, slice(None))
    cov = train @ train.mT + 0.2 + 0.1 * np.eye(4)
    solved = np.linalg.solve(cov, data.y_train)
    weights = np.exp(-0.5 * (solved * data.y_train).sum((1, 2))) / np.sqrt(np.linalg.det(cov))
    indices = rng.choice(draws, resample_count, p=weights / weights.sum())
    means = [
        compute_features(grid, i) @ (train[i].T @ solved[i]) + 0.2 * solved[i].sum()
        for i in indices
    ]
    return weights.mean(), np.mean(means, axis=0)[:, 0]


def compute_true_differences(run):
    """Yield the mean absolute difference from each GP, and its jackknife error."""
    grid, rng = run.parts["xor"].data.x_test, np.random.default_rng(0)
    evidence, means = map(
        np.array, zip(*(sample_importance_batch(grid, rng) for _ in range(40)), strict=True)
    )
    # The posterior mean is odd in each input, and symmetric in the two.
    side = round(len(grid) ** 0.5)
    means = means.reshape(-1, side, side)
    means = means + means.mT
    means = means - means[:, ::-1]
    means = (means - means[:, :, ::-1]).reshape(len(means), -1) / 8
    weights = (1 - np.eye(len(evidence))) * evidence
    without_each = weights @ means / weights.sum(1, keepdims=True)
    for pair, gp in ("as printed", "xor_printed_gp/mean"), ("matched", "xor/gp/mean"):
        leave_one_out = np.abs(without_each - run.tree[gp].values[:, 0]).mean(1)
        yield pair, leave_one_out.mean(), np.sqrt((len(leave_one_out) - 1) * leave_one_out.var())


def assert_reproduced(run):
    table = run.to_frame().set_index("quantity")
    actual, errors = table.reproduced, table.reproduced_se
    assert actual["GP's log evidence, as printed"] == pytest.approx(-11.004, abs=5e-4)
    assert actual["GP's log evidence, matched"] == pytest.approx(-11.897, abs=5e-4)
    name = "Network's log evidence"
    assert abs(actual[name] + 11.743) < 4 * np.hypot(errors[name], 0.003)
    # The published differences carry their chain's noise, so they are no reference.
    for pair, expected, se in compute_true_differences(run):
        name = f"Mean absolute difference, {pair}"
        print(f"{name}: {actual[name]:.4f}; by importance sampling {expected:.4f} ± {se:.4f}")
        assert abs(actual[name] - expected) < 3 * np.hypot(errors[name], se) < 0.025
    mmd = table.dropna()
    assert len(mmd) == 4
    assert (
        abs(mmd.reproduced - mmd.published) < 5 * np.hypot(mmd.reproduced_se, mmd.published_se)
    ).all()
    assert all(run.parts[name].converged for name in ("line", "xor", "teacher"))


@pytest.mark.slow
def test_the_quick_command_writes_the_report_and_every_figure(tmp_path):
    completed = CliRunner().invoke(
        app, ["paper", "--quick", "--no-progress", "--out", str(tmp_path)]
    )
    assert completed.exit_code == 0, completed.output
    assert "mismatched pair" in completed.stdout
    written = {path.name for path in (tmp_path / "figures").iterdir()}
    assert written == {f"{name}.{suffix}" for name in FIGURES for suffix in ("pdf", "png")}
    assert (tmp_path / "report.html").read_text().count("<img") == len(FIGURES)
    run = bg.load(tmp_path)
    assert run.to_dict() == json.loads((tmp_path / "summary.json").read_text())
    assert_reproduced(run)


@pytest.mark.slow
def test_the_full_run_with_mnist(reference_dir):
    run = bg.reproduce_paper(mnist=reference_dir / "data/mnist", progress=False)
    assert_reproduced(run)
    lee = run.to_frame().query("figure == 'Lee'")
    assert len(lee) == 2
    np.testing.assert_allclose(lee.reproduced, lee.published, atol=0.007)


def test_the_quoted_values_are_the_released_ones(reference_dir):
    mmd = pd.read_csv(reference_dir / "reference/published_mmd.csv")
    mmd = mmd.query("schedule == 'identity'").set_index(["depth", "width"])
    assert tuple(mmd.loc[1].index) == paper.WIDTHS
    for key, (value, se) in paper.PUBLISHED_MMD2.items():
        assert (value, se) == (mmd.mmd2[key], pytest.approx(mmd.se[key], rel=0.03))
    xor = pd.read_csv(reference_dir / "reference/published_xor.csv")
    assert round((xor.nn_mean - xor.gp_mean).abs().mean(), 3) == paper.PUBLISHED_XOR["matched"][1]


def test_the_printed_gp_is_the_one_with_the_mismatched_first_layer():
    net = bg.Network(input_weight_var=paper.PRINTED_INPUT_WEIGHT_VAR)
    gp = bg.fit_gp(net, bg.problem("xor"), noise_var=0.1, standardize=False, progress=False)
    assert gp.log_evidence == pytest.approx(-11.004, abs=5e-4)


def test_a_missing_directory_of_images_is_found_before_any_work(tmp_path):
    arguments = ["paper", "--mnist", str(tmp_path / "absent"), "--out", str(tmp_path / "run")]
    completed = CliRunner().invoke(app, arguments)
    assert completed.exit_code == 2
    assert "absent" in completed.stderr
    assert not (tmp_path / "run").exists()
