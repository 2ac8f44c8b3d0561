"""The format of ``run.nc``: encoding, checksums, and migrations from older versions.

The file is a netCDF-4 tree followed by a trailer with the SHA-256 digest of all preceding bytes.
Numeric arrays also have HDF5's Fletcher-32 checksums, which other programs verify. Those alone are
not enough: they omit scalars, strings and attributes, and accept a chunk of zeros.
"""

from __future__ import annotations

import hashlib
import io
import json
import sys
import threading
from contextlib import nullcontext
from numbers import Integral
from pathlib import Path

import numpy as np

from bnn_vs_gp.backend.files import replace_file
from bnn_vs_gp.data.standardization import compute_moments
from bnn_vs_gp.lazy import h5py, xr
from bnn_vs_gp.validation import InputError

FORMAT = 2
_GRID, _KEPT_GRID = ("point", "output"), ("kept_point", "output")
DIMENSIONS = {
    **dict.fromkeys(("mean", "sd", "mean_mcse", "sd_mcse"), _GRID),
    **dict.fromkeys(("median", "spread", "median_mcse", "spread_mcse"), _KEPT_GRID),
    **dict.fromkeys(("noise_var", "y_mean", "y_scale"), ("output",)),
    **dict.fromkeys(("x_mean", "x_scale"), ("input",)),
    **dict.fromkeys(("variance", "squared_error"), ("bin",)),
    "log_predictive": ("point",),
    "covariance": ("point", "other_point", "output"),
    "log_weights": ("run",),
    "reverse_log_weights": ("reverse_run",),
}
"""The dimensions of each array that a typed value saves, by the name of its field."""
RESERVED_NAMES = (
    *("bnn", "gp", "comparison", "evidence", "scaler", "sampler", "constant_data", "observed_data"),
    *("posterior", "sample_stats", "log_likelihood", "posterior_predictive"),
    *("format", "kind", "settings", "data", "timings", "notes", "versions", "sampling", "total"),
    *("verdict", "sentence", "reason", "objection", "converged", "interrupted", "noise_var"),
    *("gap", "ess", "rhat", "draws", "divergences"),
)
"""What a comparison's tree, summary or timings already use, and so no method can be called."""
# HDF5 ignores the bytes that follow its own data.
_TRAILER_PREFIX = b"\nbnn-vs-gp sha256 "
_TRAILER_SIZE = len(_TRAILER_PREFIX) + 64
# Marks a file that must have a trailer. Trees in memory lack it, so `tree.to_netcdf` needs none.
_CHECKSUM_ATTRIBUTE = "checksum"
_ENCODING_LOCK = threading.Lock()


def encode_tree(tree: xr.DataTree) -> bytes:
    """Return the content of ``run.nc``.

    It is built in memory, because HDF5 can crash on a full disk where Python raises OSError.
    """
    tree = tree.copy()
    tree.attrs[_CHECKSUM_ATTRIBUTE] = "sha256 trailer"
    encoding = {
        node.path: {
            name: {"fletcher32": True}
            for name, variable in node.to_dataset(inherit=False).variables.items()
            if variable.ndim and variable.size and variable.dtype.kind in "biuf"
        }
        for node in tree.subtree
    }
    # Beside a Dask client, xarray would ask the cluster for a lock on the buffer, which fails.
    dask = sys.modules.get("dask")
    with _ENCODING_LOCK, dask.config.set(scheduler="synchronous") if dask else nullcontext():
        payload = tree.to_netcdf(engine="h5netcdf", encoding=encoding)
    return b"".join([payload, _compute_trailer(payload)])


def write_tree(tree: xr.DataTree, path: Path) -> None:
    """Write ``tree`` to ``path`` atomically."""
    content = encode_tree(tree)
    with replace_file(path) as temporary_path:
        temporary_path.write_bytes(content)


def read_tree(path: Path) -> xr.DataTree:
    """Verify and read a saved tree, and migrate it to the current format.

    Raises:
        InputError: If the file is damaged, is not a saved run, or has a newer format.
    """
    content = path.read_bytes()
    payload, trailer = memoryview(content)[:-_TRAILER_SIZE], content[-_TRAILER_SIZE:]
    has_trailer = trailer.startswith(_TRAILER_PREFIX)
    # This precedes parsing, because HDF5 can hang on damaged metadata.
    if has_trailer and trailer != _compute_trailer(payload):
        raise InputError(f"{path} is damaged: its content does not match its checksum.")
    try:
        if not has_trailer and _requires_trailer(content):
            raise ValueError("its checksum is missing, or another program modified it.")
        tree = xr.load_datatree(io.BytesIO(content), engine="h5netcdf")
    except (OSError, KeyError, RuntimeError, ValueError) as error:
        raise InputError(f"{path} is cut short, damaged or not a saved run: {error}") from None
    tree.attrs.pop(_CHECKSUM_ATTRIBUTE, None)

    version = tree.attrs.get("format")
    if not isinstance(version, Integral) or int(version) < 1 or "kind" not in tree.attrs:
        raise InputError(f"{path} is a netCDF file, but not a run saved by bnn-vs-gp.")
    if int(version) > FORMAT:
        raise InputError(
            f"{path} holds a {tree.attrs['kind']} run in format {version}, from a newer "
            f"bnn-vs-gp. This one reads formats up to {FORMAT}: upgrade it to open the run."
        )
    # Width studies and the paper's reproduction hold whole runs as subtrees.
    for run in [node for node in tree.subtree if "kind" in node.attrs]:
        for old_version in range(int(version), FORMAT):
            _MIGRATIONS[old_version](run)
        run.attrs["format"] = FORMAT
    return tree


def _compute_trailer(payload: memoryview) -> bytes:
    return _TRAILER_PREFIX + hashlib.sha256(payload).hexdigest().encode()


def _requires_trailer(content: bytes) -> bool:
    with h5py.File(io.BytesIO(content), "r") as file:
        return _CHECKSUM_ATTRIBUTE in file.attrs


def _migrate_format_1(run: xr.DataTree) -> None:
    """Rename the total log likelihood, which ArviZ would take for pointwise values.

    A comparison also gains an empty objection, and its evidence the record of whether converged
    chains began the reverse runs. A comparison and a GP gain their scaler.
    """
    if run.attrs["kind"] in ("comparison", "gp"):
        run["scaler"] = _fit_format_1_scaler(run)
    if "comparison" in run.children:
        run["comparison"].attrs["objection"] = ""
    if "evidence" in run.children:
        run["evidence/chains_converged"] = run["comparison/chains_converged"]
    if "sample_stats" in run.children:
        stats = run.children["sample_stats"]
        stats.dataset = stats.to_dataset(inherit=False).rename_vars(
            log_likelihood="total_log_likelihood"
        )


def _fit_format_1_scaler(run: xr.DataTree) -> xr.DataTree:
    """Return the scaler that format 1 did not save, but fitted again on every use."""
    data, settings = (json.loads(run.attrs[name]) for name in ("data", "settings"))
    variables: dict[str, np.ndarray] = {}
    for prefix, path, is_unscaled in (
        ("x", "constant_data/x_train", data["images"]),
        ("y", "observed_data/y_train", data["classes"] is not None),
    ):
        values = np.asarray(run[path])
        mean, scale = compute_moments(values)
        if is_unscaled or not settings["options"]["standardize"]:
            mean, scale = np.zeros_like(mean), np.ones_like(scale)
        variables |= {f"{prefix}_mean": mean, f"{prefix}_scale": scale}
    return xr.DataTree(xr.Dataset({name: (DIMENSIONS[name], v) for name, v in variables.items()}))


# Each function converts one run, in place, from its key's format to the next.
_MIGRATIONS = {1: _migrate_format_1}
