"""A suite file becomes the right jobs, or is refused with the key at fault."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnn_vs_gp as bg

CLEAN = """\
name = "Größe"
splits = 2
seeds = [3, 5]

[[data]]
source = "table.csv"
target = "y"
inputs = ["a", "b"]

[[network]]
width = [4, 8]
activation = ["relu", "erf"]

[[network]]
width = [[6, 2, 6]]

[settings]
noise_var = 0.1
"""


@pytest.fixture
def list_jobs(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=list("abcy"))
    table.to_csv(tmp_path / "table.csv", index=False)

    def list_suite_jobs(text=CLEAN, encoding="utf-8"):
        (tmp_path / "suite.toml").write_bytes(text.encode(encoding))
        return bg.suite_jobs(tmp_path / "suite.toml", tmp_path / "out")

    return list_suite_jobs


def test_lists_are_axes_and_tables_are_alternatives(list_jobs, tmp_path):
    jobs = list_jobs()
    assert len(jobs) == jobs["key"].nunique() == (2 * 2 + 1) * 2 * 2
    assert set(jobs["width"]) == {4, 8, "6, 2, 6"}
    assert set(jobs["inputs"]) == {"a, b"}
    assert (set(jobs["split"]), set(jobs["seed"])) == ({0, 1}, {3, 5})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("noise_var", "Noise-Var").replace("[[data]]", "[DATA]"), "utf-8"),
        (CLEAN.replace('"relu"', '" ReLU"').replace('"y"', '"Y "'), "utf-8"),
        (CLEAN.replace("Größe", "Another name").replace("[3, 5]", "[3, 5, 3]"), "utf-8"),
        (CLEAN + "target_ess = 1000\n", "utf-8"),
    ],
)
def test_the_same_suite_written_another_way_has_the_same_keys(list_jobs, text, encoding):
    assert list(list_jobs(text, encoding)["key"]) == list(list_jobs()["key"])


def test_a_key_follows_the_content_of_the_data_and_not_its_file(list_jobs, tmp_path):
    before, text = set(list_jobs()["key"]), (tmp_path / "table.csv").read_text()
    (tmp_path / "moved.tsv").write_text(text.replace(",", "\t"))
    assert set(list_jobs(CLEAN.replace("table.csv", "moved.tsv"))["key"]) == before
    (tmp_path / "table.csv").write_text(text.rstrip().rpartition(",")[0] + ",7.5\n")
    assert not set(list_jobs()["key"]) & before


@pytest.mark.parametrize("change", ["chains = 2", "gap_tolerance = 0.2", "standardize = false"])
def test_a_key_follows_the_settings(list_jobs, change):
    assert not set(list_jobs(CLEAN + change)["key"]) & set(list_jobs()["key"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("width = [4, 8]", "widht = [4, 8]", r"network\[1\]: 'widht'.*Did you mean width"),
        ("[[6, 2, 6]]", "[6, 2, 6]", r"network\[2\]: width repeats.*\[\[6, 2, 6\]\]"),
        ("[4, 8]", "[4, 0]", r"network\[1\]: width must be at least 1"),
        ("[4, 8]", "[]", r"network\[1\]: width is an empty list"),
        ('"erf"', '"erff"', r"network\[1\]: activation"),
        ("noise_var = 0.1", 'tune = "false"', "settings: tune must be"),
        ("noise_var = 0.1", "noise_var = nan", "settings: noise_var must be"),
        ("noise_var = 0.1", "seed = 1", "Put seeds at the top"),
        ("noise_var = 0.1", "depth = 2", r"Put depth under \[\[network\]\]"),
        ("noise_var = 0.1", "tune = true\nTUNE = false", "tune is given twice"),
        ("[settings]", "[setting]", "Did you mean settings"),
        ('target = "y"', 'target = "z"', "In data: .*'z'"),
        ('target = "y"', "noise_var = 1", "noise_var is given both"),
        ("table.csv", "absent.csv", "In data: .*absent.csv"),
        ('source = "table.csv"', "", "source is missing"),
        ('source = "table.csv"', "source = 3", "source must name"),
        ("splits = 2", "splits = 2.5", "splits must be a whole number"),
        ("[3, 5]", "[3, -5]", "seeds must be at least 0"),
        ('"y"', "“y”", "not valid TOML.*line 7.*straight quotes"),
    ],
)
def test_a_mistake_names_its_key(list_jobs, old, new, message):
    with pytest.raises(bg.InputError, match=message):
        list_jobs(CLEAN.replace(old, new))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_names_survive_the_encodings_that_editors_save(list_jobs, encoding):
    text = CLEAN.replace('target = "y"', 'name = "Größe"')
    assert set(list_jobs(text, encoding)["data"]) == {"Größe"}


def test_a_suite_past_the_limit_is_refused_before_it_is_expanded():
    values = range(1, 10_001)
    start_time = time.process_time()
    with pytest.raises(bg.InputError, match=r"1,000,000,000,000 jobs .* limit is 100,000"):
        bg.suite_jobs(
            {
                "data": "absent.csv",
                "network": {"width": values, "bias_var": values},
                "seeds": values,
            }
        )
    assert time.process_time() - start_time < 5


def test_splits_that_hold_the_same_rows_count_once_and_so_do_overlapping_grids():
    suite = {
        "data": "xor",
        "splits": 5,
        "network": [{"width": [4, 8]}, bg.Network(width=8, input_weight_var=0.8)],
    }
    assert list(bg.suite_jobs(suite)["width"]) == [4, 8]


def test_a_dict_takes_data_sets_and_frames_but_no_activation_that_a_key_cannot_see():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["x", "y"])
    data = bg.Dataset([0, 1], [1, 0], [2], name="two")
    jobs = bg.suite_jobs({"data": [data, {"source": frame, "name": "frame"}], "splits": 2})
    assert list(jobs["data"]) == ["two", "frame", "frame"]
    with pytest.raises(bg.InputError, match="both called 'two'"):
        bg.suite_jobs({"data": [data, {"source": frame, "name": "two"}]})
    for activation in (lambda x: x, bg.Activation("mine", lambda x: x)):
        with pytest.raises(bg.InputError, match="activation must be a name"):
            bg.suite_jobs({"data": data, "network": {"activation": activation}})


def test_the_directory_of_an_earlier_run_does_not_hide_its_problem(tmp_path):
    (tmp_path / "xor").mkdir()
    (tmp_path / "suite.toml").write_text('data = "xor"')
    assert list(bg.suite_jobs(tmp_path / "suite.toml")["data"]) == ["xor"]


@pytest.mark.integration
def test_every_example_is_valid_and_a_dry_run_starts_no_jax(tmp_path):
    examples = sorted(Path(__file__).parents[2].glob("examples/*.toml"))
    script = f"""
import sys
from bnn_vs_gp.cli.main import app
for example in {list(map(str, examples))}:
    app(["suite", example, "--dry-run"], standalone_mode=False)
assert "jax" not in sys.modules
"""
    completed = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert completed.returncode == 0, completed.stderr
    assert completed.stdout.count("waiting") == 6 + 24
    assert not list(tmp_path.iterdir())


def test_device_group_and_balancing_are_keys_under_their_own_names(tmp_path):
    rng = np.random.default_rng(0)
    table = {"site": np.arange(60) // 5, "a": rng.normal(size=60), "y": list("aaab") * 15}
    pd.DataFrame(table).to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "suite.toml").write_text(
        "settings = {device = 'cpu'}\n[[data]]\nsource = 'table.csv'\ntrain_rows = 12\n"
        "group = [['site'], false]\nbalance-classes = [true, false]\n"
    )
    jobs = bg.suite_jobs(tmp_path / "suite.toml")
    assert jobs["key"].nunique() == 4
    assert list(jobs["group"]) == ["site", "site", False, False]
    assert list(jobs["balance_classes"]) == [True, False] * 2
    assert set(jobs["device"]) == {"cpu"}


def test_a_job_keeps_the_key_that_it_had_in_format_1():
    settings = {"evidence": False, "target_ess": 100}
    suite = {"data": "line", "network": {"depth": 1, "width": 4}, "settings": settings}
    assert list(bg.suite_jobs(suite)["key"]) == ["7eac9889fe6eca6b"]
