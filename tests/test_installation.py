"""The package installs outside the checkout, and its command runs a comparison there."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.install


def run_uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def get_git_url():
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    return f"git+{ROOT.as_uri()}@{commit}"


def build_wheel(directory):
    run_uv("build", "--wheel", "--out-dir", directory, ROOT)
    return next(directory.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_runs_a_comparison(source, tmp_path):
    requirement = build_wheel(tmp_path) if source == "wheel" else get_git_url()
    run_uv("venv", "--python", sys.executable, tmp_path / "environment")
    run_uv("pip", "install", "--python", tmp_path / "environment", requirement)
    command = [tmp_path / "environment/bin/bnn-vs-gp", "compare", "line", "--out", "run", "--json"]
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    summary = json.loads(subprocess.check_output(command, cwd=tmp_path, env=variables))
    assert summary["verdict"] == "gp-like"
    assert "<svg" in (report := (tmp_path / "run/report.html").read_text()) or "<img" in report
