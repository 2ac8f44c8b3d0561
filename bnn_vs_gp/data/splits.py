"""Seeded train/test splits and subsamples, which do not depend on the order of the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bnn_vs_gp.data.duplicates import has_few_distinct_rows, rank_rows
from bnn_vs_gp.data.options import DataOptions, format_list, format_option
from bnn_vs_gp.data.shapes import IntVector, Matrix
from bnn_vs_gp.lazy import scipy
from bnn_vs_gp.validation import InputError

# Linked groups that hold more of the rows than this leave no usable split.
MAX_LINKED_FRACTION = 0.9


@dataclass(frozen=True)
class RowSet:
    """Some rows of a table.

    Attributes:
        indices: The rows, as indices into the other fields.
        matrices: The inputs and any targets, as (rows, columns) matrices side by side.
        labels: Each row's class index, if the target is a class.
        groups: For each group column's name, each row's group index; -1 if it has none.
    """

    indices: IntVector
    matrices: Sequence[Matrix]
    labels: IntVector | None = None
    groups: Mapping[str, IntVector] = field(default_factory=dict)


def select_rows(
    train: RowSet, test: RowSet | None, options: DataOptions
) -> tuple[IntVector, IntVector, list[str]]:
    """The indices of the training rows and of the test rows, and notes on their selection.

    Without ``test``, ``train`` is split. Selected rows come in canonical order, except that test
    rows that the user supplied keep theirs.
    """
    notes: list[str] = []
    is_split = test is None
    if test is None:
        train, test = _split_rows(train, options, notes)
    train_indices = _subsample_rows(train, options.train_rows, "training", options, notes)
    test_indices = _subsample_rows(test, options.test_rows, "test", options, notes)
    return train_indices, test_indices if is_split else np.sort(test_indices), notes


def _compute_canonical_order(rows: RowSet) -> tuple[IntVector, IntVector]:
    """The indices in an order that their values determine, and the `rank_rows` of each.

    The order is a fixed shuffle, so that the first rows are a fair sample of all.
    """
    ranks = rank_rows(rows.matrices, rows.indices)
    if ranks.max() + 1 == len(ranks):
        order = np.empty_like(ranks)
        order[ranks] = np.arange(len(ranks))
    elif rows.groups:
        order = np.lexsort([*(codes[rows.indices] for codes in rows.groups.values()), ranks])
    else:
        order = np.argsort(ranks)
    order = np.random.default_rng([0, 2]).permutation(order)
    return rows.indices[order], ranks[order]


def _interleave_classes(order: IntVector, labels: IntVector, *, balance: bool) -> IntVector:
    """Reorder so that every prefix has the classes in their overall shares, or in equal ones."""
    labels = labels[order]
    class_sizes, by_class = np.bincount(labels), np.argsort(labels, kind="stable")
    class_starts = np.cumsum(class_sizes) - class_sizes
    priority = np.empty(len(order))
    priority[by_class] = np.arange(len(order)) - np.repeat(class_starts, class_sizes) + 0.5
    return order[np.argsort(priority if balance else priority / class_sizes[labels], kind="stable")]


def _subsample_rows(
    rows: RowSet, limit: int | None, part: str, options: DataOptions, notes: list[str]
) -> IntVector:
    """At most ``limit`` rows. For one seed, a smaller subsample is a subset of a larger one."""
    if limit is None or limit >= len(rows.indices):
        return rows.indices
    indices, _ = _compute_canonical_order(rows)
    order = np.random.default_rng([options.split_seed, 1]).permutation(len(indices))
    method = "at random"
    if rows.labels is not None:
        order = _interleave_classes(order, rows.labels[indices], balance=options.balance_classes)
        method = "balanced over the classes" if options.balance_classes else "keeping class shares"
    notes.append(
        f"Kept {limit:,} of {len(indices):,} {part} rows, {method}, with seed {options.split_seed}."
    )
    return indices[np.sort(order[:limit])]


def _split_rows(rows: RowSet, options: DataOptions, notes: list[str]) -> tuple[RowSet, RowSet]:
    """Hold out whole clusters of rows, stratified by class."""
    row_count = len(rows.indices)
    if row_count < 2:
        raise InputError(
            f"One row cannot be split into training and test rows. Give {format_option('test')}."
        )
    indices, ranks = _compute_canonical_order(rows)
    clusters = _find_clusters(replace(rows, indices=indices), ranks, notes)
    sizes = np.bincount(clusters)
    order = np.random.default_rng(options.split_seed).permutation(len(sizes))
    if rows.labels is not None:
        # A cluster of several classes counts as its highest one.
        cluster_labels = np.zeros(len(sizes), int)
        np.maximum.at(cluster_labels, clusters, rows.labels[indices])
        order = _interleave_classes(order, cluster_labels, balance=False)
    test_count = min(max(round(options.test_fraction * row_count), 1), row_count - 1)
    is_test_cluster = np.zeros(len(sizes), bool)
    is_test_cluster[_select_test_clusters(order, sizes, test_count)] = True
    is_test = is_test_cluster[clusters]
    notes.append(
        f"Held out {is_test.sum():,} of {row_count:,} rows at random, "
        f"with seed {options.split_seed}."
    )
    return replace(rows, indices=indices[~is_test]), replace(rows, indices=indices[is_test])


def _select_test_clusters(order: IntVector, sizes: IntVector, test_count: int) -> IntVector:
    """Early clusters of ``order`` with about ``test_count`` rows: at least one, and never all."""
    if sizes.max() == 1:
        return order[:test_count]
    is_oversized = sizes[order] > 2 * test_count
    order = np.r_[order[~is_oversized], order[is_oversized]]
    totals = np.r_[0, np.cumsum(sizes[order])]
    count = int(np.searchsorted(totals, test_count, side="right")) - 1
    shortfall, remaining = test_count - totals[count], order[count:]
    single_rows = remaining[sizes[remaining] == 1]
    if len(single_rows) >= shortfall:
        return np.r_[order[:count], single_rows[:shortfall]]
    count += int(totals[count + 1] - test_count < shortfall)
    return order[: min(max(count, 1), len(order) - 1)]


def _find_clusters(rows: RowSet, ranks: IntVector, notes: list[str]) -> IntVector:
    """Number the clusters: sets of rows that share a group or are duplicates, transitively."""
    row_count, row_counts = len(ranks), np.bincount(ranks)
    clusters = np.arange(row_count)
    if duplicate_count := row_count - len(row_counts):
        indices = np.sort(rows.indices)
        columns = (column[indices] for matrix in rows.matrices for column in matrix.T)
        if not has_few_distinct_rows(row_counts, columns):
            clusters = ranks
            notes.append(
                f"{duplicate_count:,} of {row_count:,} rows are copies of others. "
                "Copies stay on one side of the split."
            )
    if not rows.groups:
        return clusters

    # Each row has an edge to the first row of each of its groups.
    positions, endpoints = np.arange(row_count), []
    for codes in (clusters, *(codes[rows.indices] for codes in rows.groups.values())):
        first_rows = np.full(codes.max() + 2, row_count)
        np.minimum.at(first_rows, codes, positions)
        endpoints.append(np.where(codes < 0, positions, first_rows[codes]))
    edges = (np.tile(positions, len(endpoints)), np.concatenate(endpoints))
    graph = scipy.sparse.coo_array(
        (np.ones(len(edges[0]), bool), edges), shape=(row_count, row_count)
    )
    cluster_count, clusters = scipy.sparse.csgraph.connected_components(graph, directed=False)
    if (largest := np.bincount(clusters).max()) > MAX_LINKED_FRACTION * row_count:
        raise InputError(
            f"{largest:,} of {row_count:,} rows are linked by equal values of "
            f"{format_list(rows.groups)}, so no split keeps the groups apart. Set "
            f"{format_option('group')} to another column, or to 'none'."
        )
    notes.append(
        f"Rows with the same {format_list(rows.groups)} stay on one side of the split: "
        f"{cluster_count:,} groups. {format_option('group')} changes that."
    )
    return clusters
