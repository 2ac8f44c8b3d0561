"""Atomic file replacement, and the checks on an output directory."""

import errno
import itertools
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bnn_vs_gp.lazy import psutil
from bnn_vs_gp.validation import InputError

PathLike = str | os.PathLike[str]
RUN_FILES = ("run.nc", "summary.json", "report.html")
_DISK_FULL_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def to_file_name(text: str) -> str:
    """Return a short file name made of the letters and digits of ``text``."""
    return "-".join(re.findall(r"\w+", text))[:50].strip("-") or "run"


@contextmanager
def replace_files(directory: PathLike, obsolete_names: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty directory whose files replace their namesakes in ``directory`` atomically.

    If the block fails or the process dies at any point, ``directory`` shows either all of the old
    files or all of the new ones. Files of other names are never touched.

    Args:
        directory: The destination. It is created if necessary.
        obsolete_names: Files to delete in the same transaction, unless the block writes them.
    """
    directory = Path(directory)
    directory.mkdir(parents=True, exist_ok=True)
    _recover_transactions(directory)
    # Inside the destination, so that each move is a rename within one file system.
    staging = directory / f".saving-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    (staging / "new").mkdir(parents=True)
    try:
        yield staging / "new"
        new_names = _list_files(staging / "new")
        deleted_names = {Path(name) for name in obsolete_names} - new_names
        for name in new_names:
            _sync_file(staging / "new" / name)
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            if (directory / name).is_dir():
                raise IsADirectoryError(errno.EISDIR, "Is a directory", str(directory / name))
        # A file system without links leaves only the renames below, each atomic by itself.
        if len(new_names | deleted_names) > 1:
            with suppress(OSError):
                _switch_versions(staging, new_names | deleted_names)
        for name in deleted_names:
            (directory / name).unlink(missing_ok=True)
        for name in new_names:
            (staging / "new" / name).replace(directory / name)
    finally:
        _close_transaction(staging)


def _switch_versions(staging: Path, names: Collection[Path]) -> None:
    """Route every name through the symbolic link ``current``, then retarget it in one rename."""
    current, temporary_link = staging / "current", staging / "link"
    current.symlink_to("old", target_is_directory=True)
    for name in names:
        path = staging.parent / name
        if path.exists():
            (staging / "old" / name).parent.mkdir(parents=True, exist_ok=True)
            (staging / "old" / name).hardlink_to(path.resolve())
        temporary_link.symlink_to(os.path.relpath(current / name, path.parent))
        temporary_link.replace(path)
    temporary_link.symlink_to("new", target_is_directory=True)
    temporary_link.replace(current)


def _close_transaction(staging: Path) -> None:
    """Replace each link into ``staging`` by the file that it shows, then delete ``staging``."""
    for name in _list_files(staging / "old") | _list_files(staging / "new"):
        path = staging.parent / name
        if path.is_symlink() and staging.name in path.readlink().parts:
            if path.exists():
                (staging / "current" / name).replace(path)
            else:
                path.unlink()
    shutil.rmtree(staging, ignore_errors=True)


def _recover_transactions(directory: Path) -> None:
    """Close the transactions that killed processes left in ``directory``."""
    for staging in directory.glob(".saving-*"):
        match = re.fullmatch(r"\.saving-(\d{1,9})-[0-9a-f]{8}", staging.name)
        if match and not psutil.pid_exists(int(match[1])):
            _close_transaction(staging)


def _list_files(directory: Path) -> set[Path]:
    return {path.relative_to(directory) for path in directory.rglob("*") if path.is_file()}


def _sync_file(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replace_file(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, whose file replaces ``path`` atomically after the block."""
    path = Path(path)
    with replace_files(path.parent) as staging:
        yield staging / path.name


def check_output(
    directory: PathLike, *, overwrite: bool = False, names: Collection[str] = RUN_FILES
) -> Path:
    """Refuse a directory that cannot be written, or that holds any of ``names``. Creates nothing.

    Raises:
        InputError: If the path is unusable, or holds a run and ``overwrite`` is false.
        OSError: If the disk is full, which is no fault of the input.
    """
    directory = Path(directory).expanduser()
    try:
        ancestor = next(p for p in (directory, *directory.absolute().parents) if os.path.lexists(p))
        missing_parts = directory.absolute().relative_to(ancestor.absolute()).parts
        # Only an attempt reveals a read-only mount, a full disk or an invalid name.
        with tempfile.TemporaryDirectory(prefix=".probe-", dir=ancestor) as probe:
            Path(probe, "probe").write_bytes(b"0")
            Path(probe, "path", *(part for part in missing_parts if part != "..")).mkdir(
                parents=True
            )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        message = f"Cannot write to the directory {directory}: {cause}."
        if isinstance(error, OSError) and error.errno in _DISK_FULL_ERRORS:
            raise OSError(error.errno, message) from None
        raise InputError(message) from None
    existing_names = [name for name in names if (directory / name).exists()]
    if existing_names and not overwrite:
        raise InputError(
            f"{directory} already holds {existing_names[0]}. Choose another directory, or replace "
            "it with overwrite=True."
        )
    return directory


def create_unique_directory(name: str, parent: PathLike = "runs") -> Path:
    """Create and return ``parent/name``, or ``name-2``, ``name-3``... if that exists."""
    Path(parent).mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        directory = Path(parent, to_file_name(name) + (f"-{number}" if number > 1 else ""))
        try:
            directory.mkdir()
        except FileExistsError:
            continue
        break
    return directory
