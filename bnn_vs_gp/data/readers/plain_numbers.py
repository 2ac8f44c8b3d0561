"""The fast path for numbers without grouping or units: Arrow casts many columns at a time."""

from __future__ import annotations

import contextlib
import itertools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from bnn_vs_gp.data.parallel import map_in_parallel
from bnn_vs_gp.data.readers.cells import cast_floats

if TYPE_CHECKING:
    from collections.abc import Sequence

    from jaxtyping import Bool, Float

# Short columns are cast in batches of this many cells, which amortizes the overhead of each call.
BATCH_CELLS = 100_000
# A failing cast is slow, so this many rows are tried first.
PROBE_ROWS = 20
# Byte translations after which Arrow parses only the numbers that have this decimal mark. Under
# None, it parses only numbers without a mark.
CAST_TRANSLATIONS = {",": bytes.maketrans(b",.", b".,"), None: bytes.maketrans(b".", b",")}


class Numbers(NamedTuple):
    """A column's values, with NaN where one is missing, and what the later checks ask of them."""

    values: Float[np.ndarray, " row"]
    max_magnitude: float
    is_integer: bool


def cast_columns(
    columns: Sequence[pa.Array], mark: str | None, missing_values: Sequence[float]
) -> list[Numbers | None]:
    """Cast each column whose cells are all plain numbers; the others give None."""

    def cast_batch(batch: Sequence[pa.Array]) -> list[Numbers | None]:
        values = cast_plain_numbers(pa.concat_arrays(batch) if len(batch) > 1 else batch[0], mark)
        if values is not None:
            return [*summarize_columns(values.reshape(len(batch), -1), missing_values)]
        if len(batch) == 1:
            return [None]
        return [numbers for cells in batch for numbers in cast_batch([cells])]

    batch_size = max(1, BATCH_CELLS // len(columns[0]))
    batches = [
        batch
        for _, same_type in itertools.groupby(columns, lambda cells: cells.type)
        for batch in itertools.batched(same_type, batch_size)
    ]
    return [numbers for batch in map_in_parallel(cast_batch, batches) for numbers in batch]


def cast_plain_numbers(cells: pa.Array, mark: str | None) -> Float[np.ndarray, " row"] | None:
    """Cast cells that are all numbers without grouping or units; otherwise return None."""
    with contextlib.suppress(pa.ArrowInvalid):
        if len(cells) > 50 * PROBE_ROWS:
            cast_floats(_translate_marks(cells[:PROBE_ROWS], mark))
        return cast_floats(_translate_marks(cells, mark))
    return None


def _translate_marks(cells: pa.Array, mark: str | None) -> pa.Array:
    if mark == "." or not pa.types.is_string(cells.type):
        return cells
    # Concatenation trims the buffers, which a slice shares with the whole table.
    validity, offsets, characters = pa.concat_arrays([cells]).buffers()
    translated = pa.py_buffer(bytes(characters or b"").translate(CAST_TRANSLATIONS[mark]))
    return pa.Array.from_buffers(pa.string(), len(cells), [validity, offsets, translated])


def summarize_columns(
    columns: Float[np.ndarray, "column row"], missing_values: Sequence[float]
) -> list[Numbers]:
    """Replace infinities and ``missing_values`` by NaN, in place, and describe each column."""
    columns[np.isinf(columns)] = np.nan
    for value in missing_values:
        columns[columns == value] = np.nan
    magnitudes = np.maximum(np.fmax.reduce(columns, 1), -np.fmin.reduce(columns, 1))
    is_integer = _find_integer_columns(columns[:, :PROBE_ROWS])
    if is_integer.any():
        is_integer = _find_integer_columns(columns)
    # float32 holds pixels and counts exactly, in half the memory.
    return [
        Numbers(
            values.astype(np.float32) if integer and magnitude < 2**24 else values,
            magnitude,
            integer,
        )
        for values, magnitude, integer in zip(
            columns, magnitudes.tolist(), is_integer.tolist(), strict=True
        )
    ]


def _find_integer_columns(columns: Float[np.ndarray, "column row"]) -> Bool[np.ndarray, " column"]:
    # A comparison with NaN is false, so missing values are ignored.
    return ~(np.floor(columns) < columns).any(1)
