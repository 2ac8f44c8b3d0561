"""Through the command, an export gives the clean file's fit, and errors name the flags."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from bnn_vs_gp.cli.main import app


def run_gp(*arguments):
    return CliRunner().invoke(app, ["gp", *map(str, arguments), "--noise-var", "0.1", "--json"])


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_spreadsheets_export_gives_the_clean_files_fit(write_file):
    clean = write_file("c,x,y\na,0.5,1.25\nb,1.5,2\na,2.25,4\nb,3,3.5\n", "clean.csv")
    rows = "1;a;0,5;1,25\n2;b;1,5;2\n;;;\n3;a;2,25;4\n4;b;3;3,5\n5;a;1;\nTotal;;8,25;10,75\n"
    export = write_file(f"Trial 7\r\n\r\nID;C;X ;Y\r\n{rows}".encode("utf-16"), "export.csv")
    test = write_file("x,c\n1,b\n2,a\n", "test.csv")
    runs = (
        run_gp(clean, "--test", test),
        run_gp(export, "--test", test, "--target", "y", "--drop-missing"),
    )
    first, second = (json.loads(run.stdout) for run in runs)
    np.testing.assert_array_equal(second["gp"]["mean"], first["gp"]["mean"])
    notes = " ".join(second["data"]["notes"])
    assert "One-hot encoded 'C'" in notes
    assert "Left out as identifiers: 'ID'" in notes


@pytest.mark.parametrize(
    ("content", "expected_phrases"),
    [
        ("x,y\n1,1.2\n2,\n3,0.4\n", ["line 3, column 'y'", "Set drop_missing (--drop-missing)"]),
        ("x,y\n1,1.2\n2,0.4\n3", ["line 4 has 1 cell"]),
        ("x;y\n1,234;1\n2,500;2\n", ["line 2, column 'x'", "Set decimal (--decimal)"]),
    ],
)
def test_invalid_files_exit_with_status_2(write_file, content, expected_phrases):
    run = run_gp(write_file(content))
    assert run.exit_code == 2
    assert all(phrase in run.stderr for phrase in expected_phrases)
