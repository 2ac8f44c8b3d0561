"""Row hashes, duplicate rows, and a row order that depends on the rows' values alone.

Rows are given as a sequence of (rows, columns) matrices that stand side by side, so that no caller
has to concatenate them or convert them to float64.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bnn_vs_gp.data.shapes import Hashes, IntVector, Mask, Matrix, Vector

# The cells hashed at once: the temporaries stay in the CPU cache.
CHUNK_SIZE = 2**16
# The columns of each matrix that are compared before whole rows are hashed: to sort the rows,
# and to find duplicates.
PROJECTED_COLUMN_COUNT, SCREENED_COLUMN_COUNT = 16, 3
# Fewer distinct rows than this, each repeated, are a table of counts.
MIN_DISTINCT_ROWS = 10
# Dependence between discrete columns makes equal rows up to this many times likelier than chance.
MAX_COINCIDENCE_RATIO = 8


def _mix_bits(bits: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser (Steele et al. 2014), in place."""
    bits ^= bits >> 30
    bits *= 0xBF58476D1CE4E5B9
    bits ^= bits >> 27
    bits *= 0x94D049BB133111EB
    bits ^= bits >> 31
    return bits


def hash_rows(matrices: Sequence[Matrix], rows: IntVector | None = None) -> Hashes:
    """A 64-bit hash of the values in each of ``rows``; by default, of every row."""
    hashes = np.zeros(len(matrices[0] if rows is None else rows), np.uint64)
    first_column = 1
    for matrix in matrices:
        column_count = matrix.shape[1]
        column_numbers = np.arange(first_column, first_column + column_count, dtype=np.uint64)
        multipliers = _mix_bits(column_numbers) | 1
        step = max(1, CHUNK_SIZE // column_count)
        for start in range(0, len(hashes), step):
            chunk = slice(start, start + step)
            # Adding 0 turns -0.0 into 0.0, and copies the values as float64.
            values = np.add(matrix[chunk if rows is None else rows[chunk]], 0, dtype=np.float64)
            hashes[chunk] += _mix_bits(values.view(np.uint64)) @ multipliers
        first_column += column_count
    return hashes


def _select_columns(matrix: Matrix, max_count: int) -> Matrix:
    return matrix[:, :: -(-matrix.shape[1] // max_count)]


def _project_rows(matrices: Sequence[Matrix], rows: IntVector) -> Vector:
    """Return a fixed linear combination of range-normalised columns, at each of ``rows``."""
    columns = [c for matrix in matrices for c in _select_columns(matrix, PROJECTED_COLUMN_COUNT).T]
    weights = np.random.default_rng(0).uniform(1, 2, len(columns))
    selection = slice(None) if np.array_equal(rows, np.arange(len(columns[0]))) else rows
    projection, batch_size = np.zeros(len(rows)), max(1, CHUNK_SIZE // len(rows))
    for start in range(0, len(columns), batch_size):
        batch = slice(start, start + batch_size)
        values = np.array([column[selection] for column in columns[batch]], np.float64)
        values -= values.min(1, keepdims=True)
        ranges = values.max(1)
        values *= (weights[batch] / np.where(ranges > 0, ranges, 1))[:, None]
        # Not a matrix product, whose rounding may depend on a row's index.
        for term in values:
            projection += term
    return projection


def rank_rows(matrices: Sequence[Matrix], rows: IntVector) -> IntVector:
    """Number the distinct rows among ``rows`` from 0, whatever their order. Duplicates are tied.

    Rows are sorted by a projection of their range-normalised values, and only then by their
    hashes. A hash alone would give other ranks after a change of units or a rounding error.
    """
    projection = _project_rows(matrices, rows)
    order = np.argsort(projection)
    is_first = np.r_[True, np.diff(projection[order]) != 0]
    if not is_first.all():
        is_tied, hashes = np.empty(len(rows), bool), np.zeros(len(rows), np.uint64)
        is_tied[order] = ~(is_first & np.r_[is_first[1:], True])
        hashes[is_tied] = hash_rows(matrices, rows[is_tied])
        if np.diff(hashes[order])[~is_first[1:]].any():
            order = np.lexsort((hashes, projection))
            is_first[1:] |= np.diff(hashes[order]) != 0
    ranks = np.empty(len(rows), np.intp)
    ranks[order] = np.cumsum(is_first) - 1
    return ranks


def find_duplicates(train: Sequence[Matrix], test: Sequence[Matrix]) -> Mask:
    """Whether each row of ``test`` equals a row of ``train``."""
    screened = [[_select_columns(m, SCREENED_COLUMN_COUNT) for m in part] for part in (train, test)]
    train_hashes, test_hashes = map(hash_rows, screened)
    is_duplicate = _find_members(test_hashes, train_hashes)
    if is_duplicate.any():
        candidates = np.flatnonzero(_find_members(train_hashes, test_hashes))
        rows = np.flatnonzero(is_duplicate)
        is_duplicate[rows] = _find_members(hash_rows(test, rows), hash_rows(train, candidates))
    return is_duplicate


def _find_members(hashes: Hashes, reference: Hashes) -> Mask:
    """`numpy.isin`, several times faster on 64-bit hashes."""
    reference, order = np.sort(reference), np.argsort(hashes)
    # A search for sorted values has few cache misses.
    indices = np.empty_like(order)
    indices[order] = np.searchsorted(reference, hashes[order])
    return reference.take(indices, mode="clip") == hashes


def has_few_distinct_rows(row_counts: IntVector, columns: Iterable[Vector]) -> bool:
    """Whether equal rows are separate observations that coincide, as in a table of yes/no columns.

    They are if two rows are equal about as often as they would be with independent columns.

    Args:
        row_counts: How many times each distinct row occurs.
        columns: The table's columns. Only as many are consumed as the answer needs.
    """
    if len(row_counts) < MIN_DISTINCT_ROWS and row_counts.mean() >= 3:
        return True
    observed, expected = _compute_collision_rate(row_counts), 1.0
    for column in _merge_indicator_columns(columns):
        expected *= _compute_collision_rate(np.unique_counts(column).counts)
        if observed > MAX_COINCIDENCE_RATIO * expected:
            return False
    return True


def _compute_collision_rate(counts: IntVector) -> float:
    """The fraction of pairs of rows that are equal, given each distinct value's count."""
    total = float(counts.sum())
    return float(counts @ (counts - 1.0)) / (total * (total - 1))


def _merge_indicator_columns(columns: Iterable[Vector]) -> Iterator[Vector]:
    """Yield ``columns``, with each one-hot block as one column: its members are not independent."""
    codes: IntVector | None = None
    for number, column in enumerate(columns, 1):
        is_set = column != column.min()
        is_indicator = bool((column[is_set] == column.max()).all())
        if codes is not None and not (is_indicator and not codes[is_set].any()):
            yield codes
            codes = None
        if is_indicator:
            codes = np.where(is_set, number, 0 if codes is None else codes)
        else:
            yield column
    if codes is not None:
        yield codes
