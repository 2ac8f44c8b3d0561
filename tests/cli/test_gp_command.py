import json

import pytest
from typer.testing import CliRunner

from bnn_vs_gp.cli.main import app


def test_a_problem_runs_with_the_papers_settings(tmp_path):
    run = CliRunner().invoke(app, ["gp", "line", "--json", "--out", str(tmp_path / "run")])
    assert run.exit_code == 0, run.output
    assert json.loads(run.stdout)["gp"]["log_evidence"] == pytest.approx(-4.4643336543, abs=1e-8)
    saved = {file.name for file in (tmp_path / "run").iterdir()}
    assert saved == {"report.html", "run.nc", "summary.json"}


def test_a_search_takes_its_grid_from_the_options(tmp_path):
    grid = ["--depths", "1,2", "--weight-vars", "1,2,3", "--bias-vars", "0.5"]
    arguments = [
        "gp",
        "smooth-xor",
        "--search",
        "evidence",
        *grid,
        "--json",
        "--out",
        str(tmp_path),
    ]
    summary = json.loads(CliRunner().invoke(app, arguments).stdout)
    assert len(summary["search"]) == 6
    best = max(row["log_evidence"] for row in summary["search"])
    assert summary["gp"]["log_evidence"] == pytest.approx(best)


def test_no_noise_is_refused(tmp_path):
    run = CliRunner().invoke(app, ["gp", "line", "--noise-var", "0", "--out", str(tmp_path)])
    assert run.exit_code == 2
    assert "noise_var must be positive" in run.stderr
    assert "noise_var is --noise-var" in run.stderr
