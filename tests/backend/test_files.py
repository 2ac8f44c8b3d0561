import errno
import itertools
import subprocess
import sys
from pathlib import Path

import pytest

from bnn_vs_gp import InputError
from bnn_vs_gp.backend import files

OLD_FILES = {"a": "old", "b": "old", "figures/c": "old", "obsolete": "old", "unrelated": "old"}
NEW_FILES = {"a": "new", "b": "new", "figures/c": "new", "added": "new", "unrelated": "old"}

# Sends itself SIGKILL before its Nth change to the file system.
REPLACE_AND_KILL_SCRIPT = """
import itertools, os, signal, sys
from bnn_vs_gp.backend.files import replace_files

def kill_before_change(event, arguments, counter=itertools.count()):
    is_change = event in ("os.rename", "os.link", "os.symlink", "os.remove", "os.rmdir")
    if is_change and next(counter) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(kill_before_change)
with replace_files(sys.argv[1], ["obsolete"]) as staging:
    (staging / "figures").mkdir()
    for name in ("a", "b", "figures/c", "added"):
        (staging / name).write_text("new")
"""


def write_files(directory, contents):
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def read_files(directory):
    paths = {name: directory / name for name in OLD_FILES | NEW_FILES}
    return {name: path.read_text() for name, path in paths.items() if path.exists()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("../../etc/passwd", "etc-passwd"),
        ("<script>alert(1)</script>", "script-alert-1-script"),
        ("--help\n", "help"),
        ("Größe 2", "Größe-2"),
        ("$^{$", "run"),
    ],
)
def test_any_text_gives_one_plain_file_name(text, expected):
    assert files.to_file_name(text) == expected


def test_a_long_name_still_fits_the_file_system(tmp_path):
    assert files.create_unique_directory("𝔵" * 1000, tmp_path).is_dir()


def test_unique_directories_never_repeat(tmp_path):
    names = [files.create_unique_directory("my data", tmp_path).name for _ in range(3)]
    assert names == ["my-data", "my-data-2", "my-data-3"]


def test_a_failed_write_changes_nothing(tmp_path):
    (tmp_path / "a").write_text("old")

    def write_and_fail():
        with files.replace_files(tmp_path) as staging:
            (staging / "a").write_text("new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_fail()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.integration
def test_sigkill_at_any_point_leaves_all_old_or_all_new_files(tmp_path):
    outcomes = []
    for change_index in itertools.count():
        directory = tmp_path / str(change_index)
        write_files(directory, OLD_FILES)
        command = [
            sys.executable,
            "-B",
            "-c",
            REPLACE_AND_KILL_SCRIPT,
            directory,
            str(change_index),
        ]
        exit_status = subprocess.run(command).returncode
        outcomes.append(read_files(directory))
        assert outcomes[-1] in (OLD_FILES, NEW_FILES)

        # The next write turns any links back into regular files, and deletes the staging area.
        with files.replace_file(directory / "unrelated") as path:
            path.write_text("old")
        assert read_files(directory) == outcomes[-1]
        assert not any(path.is_symlink() or path.name[0] == "." for path in directory.rglob("*"))
        if exit_status >= 0:
            break
    assert exit_status == 0
    assert (outcomes[0], outcomes[-2]) == (OLD_FILES, NEW_FILES)


@pytest.mark.parametrize("method", ["symlink_to", "hardlink_to"])
def test_files_are_replaced_on_a_file_system_without_links(tmp_path, monkeypatch, method):
    def raise_permission_error(*arguments, **keywords):
        raise OSError(errno.EPERM, "Operation not permitted")

    write_files(tmp_path, OLD_FILES)
    monkeypatch.setattr(Path, method, raise_permission_error)
    with files.replace_files(tmp_path, ["obsolete"]) as staging:
        write_files(staging, {name: text for name, text in NEW_FILES.items() if text == "new"})
    assert read_files(tmp_path) == NEW_FILES


def test_checking_a_directory_creates_nothing(tmp_path):
    assert files.check_output(tmp_path / "a" / "b") == tmp_path / "a" / "b"
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name",
    ["file", "file/below", "dangling", "x" * 300, f"new/{'x' * 300}/run", "é" * 150, "a\0b"],
    ids=lambda name: ascii(name[:12]),
)
def test_a_directory_that_cannot_exist_is_refused(tmp_path, name):
    (tmp_path / "file").touch()
    (tmp_path / "dangling").symlink_to(tmp_path / "nowhere")
    with pytest.raises(InputError, match="Cannot write"):
        files.check_output(tmp_path / name, overwrite=True)
