"""Counts each cluster's items. It stands apart so that reading a stored run compiles and loads nothing."""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import lean_kernel
from mpiclope.kernels.bits import unsigned


class SparseCounts(NamedTuple):
    """A sparse matrix: line k has `counts[starts[k]:starts[k + 1]]` in those `columns`."""

    starts: np.ndarray  # int64 [lines + 1]
    columns: np.ndarray  # int32
    counts: np.ndarray  # int32

    @classmethod
    def with_room(cls, n_lines: int, n_cells: int) -> "SparseCounts":
        return cls(np.zeros(n_lines + 1, np.int64), np.empty(n_cells, np.int32), np.empty(n_cells, np.int32))

    def transposed(self, n_columns: int) -> "SparseCounts":
        """The columns of each line of the result are in rising order."""
        result = SparseCounts.with_room(n_columns, self.starts[-1])
        _transpose(self, result)
        return result


def count_items(
    row_starts: np.ndarray, row_items: np.ndarray, n_items: int, labels: np.ndarray, sizes: np.ndarray
) -> SparseCounts:
    """A line for each cluster, with its items in rising order. Rows labelled -1 are left out.

    If a count for every item of every cluster takes no more memory than the rows, these are counted in one
    sweep, in the order in which they lie in memory. Otherwise they are counted a cluster at a time.
    """
    n_clusters, labels = len(sizes), labels.astype(np.int32)
    if n_clusters * n_items <= len(row_items):
        tally(row_starts, row_items, labels, tallies := np.zeros((n_clusters, n_items), np.int32))
        return listed(tallies)
    counted = SparseCounts.with_room(n_clusters, len(row_items) + 1)
    _count_in_turn(
        row_starts, row_items, *rows_by_cluster(labels, sizes), np.zeros(n_items, np.int32), counted
    )
    return counted.transposed(n_items).transposed(n_clusters)  # which sorts each line, in linear time


def listed(tallies: np.ndarray) -> SparseCounts:
    """The counts above 0 of an int32 matrix."""
    counted = SparseCounts.with_room(len(tallies), int(np.count_nonzero(tallies)) + 1)
    _list(tallies, counted)
    return SparseCounts(counted.starts, counted.columns[:-1], counted.counts[:-1])


def warm_up() -> None:
    """Compiles or loads both ways of counting."""
    for n_items in 1, 2:
        count_items(np.arange(2), np.zeros(1, np.int32), n_items, np.zeros(1, np.int32), np.ones(1, np.int64))


def rows_by_cluster(labels: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns `firsts` and `rows`: cluster k has `rows[firsts[k]:firsts[k + 1]]`. Label -1 is left out."""
    firsts = np.concatenate(([0], np.cumsum(sizes)))
    rows = np.empty(firsts[-1], np.int64)
    _group_rows(labels.astype(np.int32), firsts.copy(), rows)
    return firsts, rows


@lean_kernel
def tally(row_starts: np.ndarray, row_items: np.ndarray, labels: np.ndarray, tallies: np.ndarray) -> None:
    """Adds the rows to the int32 [cluster, item] `tallies`. Rows labelled -1 are left out."""
    for row in range(len(labels)):
        if labels[row] >= 0:
            line = tallies[labels[row]]
            for place in range(unsigned(row_starts[row]), unsigned(row_starts[row + 1])):
                line[np.uint32(row_items[place])] += 1


@lean_kernel
def _list(tallies: np.ndarray, counted: SparseCounts) -> None:
    """It writes every item and keeps some, as a branch would be mispredicted. So leave a cell spare."""
    end = 0
    for cluster in range(len(tallies)):
        for item in range(tallies.shape[1]):
            counted.columns[unsigned(end)], counted.counts[unsigned(end)] = item, tallies[cluster, item]
            end += tallies[cluster, item] > 0
        counted.starts[cluster + 1] = end


@lean_kernel
def _count_in_turn(
    row_starts: np.ndarray,
    row_items: np.ndarray,
    firsts: np.ndarray,
    rows: np.ndarray,
    line: np.ndarray,
    counted: SparseCounts,
) -> None:
    """`line` is zeroed scratch. As in `_list`, `counted` needs a cell to spare."""
    starts, items, counts = counted
    end = 0
    for cluster in range(len(firsts) - 1):
        for row in rows[firsts[cluster] : firsts[cluster + 1]]:
            for place in range(unsigned(row_starts[row]), unsigned(row_starts[row + 1])):
                item = np.uint32(row_items[place])
                items[unsigned(end)] = item
                end += line[item] == 0
                line[item] += 1
        for place in range(starts[cluster], end):
            counts[place] = line[items[place]]
            line[items[place]] = 0
        starts[cluster + 1] = end


@lean_kernel
def _group_rows(labels: np.ndarray, next_places: np.ndarray, rows: np.ndarray) -> None:
    for row in range(len(labels)):
        if labels[row] >= 0:
            rows[next_places[labels[row]]] = row
            next_places[labels[row]] += 1


@lean_kernel
def _transpose(source: SparseCounts, result: SparseCounts) -> None:
    """A counting sort. Each line is filled from its end, which leaves `result.starts` at its start."""
    for place in range(source.starts[-1]):
        result.starts[np.uint32(source.columns[place])] += 1
    for later in range(1, len(result.starts)):
        result.starts[later] += result.starts[later - 1]
    for line in range(len(source.starts) - 2, -1, -1):
        for place in range(unsigned(source.starts[line]), unsigned(source.starts[line + 1])):
            column = np.uint32(source.columns[place])
            result.starts[column] -= 1
            target = unsigned(result.starts[column])
            result.columns[target], result.counts[target] = line, source.counts[place]
