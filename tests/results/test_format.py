"""The checksums of format 2, and the migration of runs saved in format 1."""

import json
import tarfile
from pathlib import Path

import h5py
import pytest
import xarray as xr

import bnn_vs_gp as bg

# One small run of each kind, on built-in or random data, saved by version 0.2.0 without reports.
# Never regenerate it: users have files like these.
FORMAT_1_ARCHIVE = Path(__file__).with_name("format-1.tar.xz")
BLOCK_SIZE = 4096


@pytest.fixture(scope="module")
def format_1_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-1")
    with tarfile.open(FORMAT_1_ARCHIVE) as archive:
        archive.extractall(directory, filter="data")
    return directory


@pytest.fixture
def saved_file(format_1_directory, tmp_path):
    return bg.load(format_1_directory / "comparison").save(tmp_path, report=False) / "run.nc"


def assert_contains(actual, expected, path="summary"):
    """Assert that ``actual`` has every value of ``expected``. It may have more keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_contains(*pair, f"{path}[{index}]")
    else:
        assert actual == expected, path


@pytest.mark.filterwarnings("error:.*(could not be drawn|Could not render)")
@pytest.mark.parametrize(
    "pattern",
    [
        "comparison",
        "gp",
        "suite",
        *(
            pytest.param(pattern, marks=pytest.mark.integration)
            for pattern in ("prior", "widths", "paper", "lee", "suite/jobs/line-*")
        ),
    ],
)
def test_every_kind_of_run_in_format_1_opens_whole(format_1_directory, pattern, tmp_path):
    [directory] = format_1_directory.glob(pattern)
    expected = json.loads((directory / "summary.json").read_text())
    run = bg.load(directory)
    assert expected["format"] == 1
    assert_contains(run.to_dict(), expected | {"format": 2})
    assert len(run.to_frame())
    assert run.page().title in run.summary()
    assert run.report().count("<img") == len(run.page().plots)
    for node in run.tree.subtree:
        assert node.attrs.get("format", 2) == 2
        if node.name == "sample_stats":
            assert "log_likelihood" not in node
            assert node["total_log_likelihood"].dims == ("chain", "draw")
    xr.testing.assert_identical(bg.load(run.save(tmp_path, report=False)).tree, run.tree)


def test_migration_keeps_the_values_of_a_nested_run(format_1_directory):
    original = xr.load_datatree(format_1_directory / "widths" / "run.nc", engine="h5netcdf")
    migrated = bg.load(format_1_directory / "widths").results[4].tree
    xr.testing.assert_equal(
        migrated["sample_stats/total_log_likelihood"],
        original["width_4/sample_stats/log_likelihood"],
    )


@pytest.mark.integration
def test_a_comparison_in_format_1_resumes(format_1_directory):
    run = bg.load(format_1_directory / "comparison")
    assert not run.converged
    resumed = run.resume(max_draws=20_000, max_temperatures=16_384, target_ess=400)
    expected = bg.compare(run.network, run.data, **vars(resumed.options))
    assert resumed.converged
    for name in ("gap", "log_evidence_difference"):
        variance = getattr(resumed, f"{name}_se") ** 2 + getattr(expected, f"{name}_se") ** 2
        assert abs(getattr(resumed, name) - getattr(expected, name)) < 4 * variance**0.5


def test_a_zeroed_block_anywhere_is_refused_or_harmless(saved_file):
    content = saved_file.read_bytes()
    # The last offsets damage only the trailer, or part of it.
    for offset in [*range(0, len(content), BLOCK_SIZE // 2), *range(-100, 0, 9)]:
        damaged = bytearray(content)
        block = slice(offset % len(content), offset % len(content) + BLOCK_SIZE)
        damaged[block] = bytes(len(damaged[block]))
        if damaged != content:
            saved_file.write_bytes(damaged)
            with pytest.raises(bg.InputError, match="damaged"):
                bg.load(saved_file)


def test_other_programs_open_the_file_and_verify_its_arrays(saved_file):
    draws = xr.load_datatree(saved_file)["posterior/f"]
    xr.testing.assert_equal(draws, bg.load(saved_file).tree["posterior/f"])
    with h5py.File(saved_file) as file:
        offset = file["posterior/f"].id.get_chunk_info(0).byte_offset
    with saved_file.open("rb+") as file:
        file.seek(offset)
        file.write(bytes(8))
    with pytest.raises(OSError, match="filter returned failure"):
        xr.load_datatree(saved_file)


def test_a_tree_that_xarray_wrote_opens(saved_file, tmp_path):
    tree = bg.load(saved_file).tree
    tree.to_netcdf(tmp_path / "exported.nc", engine="h5netcdf")
    xr.testing.assert_identical(bg.load(tmp_path / "exported.nc").tree, tree)
