"""The notebooks and the manual's examples run. These are long: use ``pytest -m docs``."""

import os
import shutil
import subprocess
import sys
import sysconfig

import nbformat
import pytest
from nbclient import NotebookClient

from docs import manual

TIMEOUT_SECONDS = 600
RUNNABLE = [page for page in manual.PAGES if manual.list_examples(page.read_text(encoding="utf-8"))]


@pytest.fixture
def work_directory(tmp_path, tmp_path_factory, monkeypatch):
    """A directory with a copy of examples/, and variables that leave the user's cache alone."""
    shutil.copytree(manual.ROOT / "examples", tmp_path / "examples")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        # Many pages use the same shapes, so they share what they compile.
        monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "jax"))
        monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    return tmp_path


def run_page(page, directory):
    return subprocess.run(
        [sys.executable, manual.__file__, page],
        cwd=directory,
        stdin=subprocess.DEVNULL,
        timeout=TIMEOUT_SECONDS,
    ).returncode


@pytest.mark.docs
@pytest.mark.parametrize("page", RUNNABLE, ids=lambda p: p.relative_to(manual.ROOT).as_posix())
def test_a_pages_examples_run(page, work_directory):
    assert run_page(page, work_directory) == 0


@pytest.mark.docs
@pytest.mark.parametrize("path", manual.NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_and_its_answers_run(path, work_directory, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")  # The kernel then draws inline, as a user's does.
    notebook = nbformat.read(path, as_version=4)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    prose = "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    notebook.cells += [
        nbformat.v4.new_code_cell(example.code) for example in manual.list_examples(prose)
    ]
    committed = [count_images(cell) for cell in code_cells]

    (work_directory / "notebooks").mkdir()
    NotebookClient(notebook, timeout=TIMEOUT_SECONDS).execute(cwd=work_directory / "notebooks")

    assert [count_images(cell) for cell in notebook.cells if cell in code_cells] == committed
    # A widget catches its callback's errors, and keeps them in its own state.
    assert "'output_type': 'error'" not in str(notebook.metadata)


def count_images(cell):
    return sum("image/png" in output.get("data", {}) for output in cell.outputs)


@pytest.mark.parametrize(
    ("text", "passes"),
    [
        ("```python\nx = 1\n```\n```sh\ntouch a\n```\n```python\nopen('a', 'w'), x\n```", True),
        ("```python\n1 / 0\n```", False),
        ("```sh\nfalse\ntrue\n```", False),
        ("```console\n$ echo hello\nhello\n```", True),
        ("```console\n$ false\n```", False),
        ("<!-- not run: it fails -->\n```sh\nfalse\n```", True),
        ("<!-- not run: -->\n```sh\nfalse\n```", False),
        ("<!-- not run: it fails -->\n```sh\nfalse\n```\n```sh\nfalse\n```", False),
    ],
)
def test_a_failing_example_fails_its_page(text, passes, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    assert (run_page(page, tmp_path) == 0) == passes
