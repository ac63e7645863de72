"""Finds the best split of each cluster. A split parts the rows that hold an item from the rest.

The widths of the two parts depend on which items occur together. That is worked out for a *batch* of 64 of
the cluster's items at a time, each of which stands for one bit of a word.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.bits import ONE, lowest_bit, popcount, unsigned
from mpiclope.kernels.counting import SparseCounts
from mpiclope.kernels.rule import worth

LEAST_PART = 2  # a single row that is better off alone leaves in a refining pass
_BATCH = 64

# The rows of one cluster that hold one item.
_PART = np.dtype(
    [
        ("first", np.int64),  # where they are listed in `SplitScratch.holders`
        ("area", np.int64),
        ("size", np.int32),
        ("width", np.int32),
        ("exclusive", np.int32),  # how many items occur in these rows and in no others of the cluster
        ("n_seen", np.int32),  # how many of the rows hold an item of the batch; 0 between batches
        ("in_any", np.uint64),  # the batch's items that any of those hold
        ("in_all", np.uint64),  # the batch's items that all of those hold
    ]
)


class ClusterRows(NamedTuple):
    """Cluster k has `rows[firsts[k]:firsts[k + 1]]`, and row t has `items[starts[t]:starts[t + 1]]`."""

    firsts: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    items: np.ndarray


class SplitScratch(NamedTuple):
    """It serves one cluster at a time. A *member* is a row's place among the rows of that cluster."""

    parts: np.ndarray  # _PART [item]
    holders: np.ndarray  # int32: members, listed part by part
    batch_bits: np.ndarray  # uint64 [member]: the batch's items that it holds; 0 between batches
    seen_items: np.ndarray  # int32: the items that occur together with an item of the batch

    @classmethod
    def with_room(cls, n_items: int, size: int, area: int) -> "SplitScratch":
        """For clusters of up to this size and area."""
        parts, seen_items = np.zeros(n_items, _PART), np.empty(n_items, np.int32)
        return cls(parts, np.empty(area, np.int32), np.zeros(size, np.uint64), seen_items)


@lean_kernel
def best_splits(
    clusters: np.ndarray,
    source: ClusterRows,
    histograms: SparseCounts,
    totals: np.ndarray,
    power: np.ndarray,
    to_beat: np.ndarray,
    scratch: SplitScratch,
    leaves: np.ndarray,
) -> None:
    """For each of `clusters`, finds the item whose split leaves the two parts worth most.

    If that is more than the cluster's `to_beat`, sets `leaves` for the rows that hold the item.
    """
    for cluster in clusters:
        first, last = histograms.starts[cluster], histograms.starts[cluster + 1]
        items = histograms.columns[first:last]
        rows = source.rows[source.firsts[cluster] : source.firsts[cluster + 1]]
        _empty_parts(scratch.parts, items, histograms.counts[first:last])
        _fill_parts(scratch, source, rows)
        for start in range(0, len(items), _BATCH):
            batch = items[start : start + _BATCH]
            _mark_batch(scratch, batch)
            n_seen = _spread_batch(scratch, source, rows, batch)
            _count_batch(scratch.parts, scratch.seen_items[:n_seen], batch)
        best = _best_item(scratch.parts, items, totals[cluster], to_beat[cluster], power)
        if best >= 0:
            part = scratch.parts[best]
            for member in scratch.holders[part.first : part.first + part.size]:
                leaves[rows[member]] = True


@inline
def _empty_parts(parts: np.ndarray, items: np.ndarray, counts: np.ndarray) -> None:
    first = 0
    for place in range(len(items)):
        part = parts[items[place]]
        part.first = first
        part.area = part.size = part.width = part.exclusive = 0
        first += counts[place]


@inline
def _fill_parts(scratch: SplitScratch, source: ClusterRows, rows: np.ndarray) -> None:
    """Lists each part's members, and sums its size and area."""
    for member in range(len(rows)):
        first, last = source.starts[rows[member]], source.starts[rows[member] + 1]
        for place in range(unsigned(first), unsigned(last)):
            part = scratch.parts[np.uint32(source.items[place])]
            scratch.holders[unsigned(part.first + part.size)] = member
            part.size += 1
            part.area += last - first


@inline
def _mark_batch(scratch: SplitScratch, batch: np.ndarray) -> None:
    for bit in range(len(batch)):
        part = scratch.parts[batch[bit]]
        for member in scratch.holders[part.first : part.first + part.size]:
            scratch.batch_bits[np.uint32(member)] |= ONE << unsigned(bit)


@inline
def _spread_batch(scratch: SplitScratch, source: ClusterRows, rows: np.ndarray, batch: np.ndarray) -> int:
    """Moves each marked member's bits into the parts that it is in. Returns the length of `seen_items`."""
    n_seen = 0
    for item in batch:
        part = scratch.parts[item]
        for member in scratch.holders[part.first : part.first + part.size]:
            bits = scratch.batch_bits[np.uint32(member)]
            if bits:
                scratch.batch_bits[member] = 0
                row_items = source.items[source.starts[rows[member]] : source.starts[rows[member] + 1]]
                n_seen = _spread_row(scratch, row_items, bits, n_seen)
    return n_seen


@inline
def _spread_row(scratch: SplitScratch, row_items: np.ndarray, bits: int, n_seen: int) -> int:
    for item in row_items:
        part = scratch.parts[np.uint32(item)]
        if part.n_seen == 0:
            part.in_any = part.in_all = bits
            scratch.seen_items[n_seen] = item
            n_seen += 1
        part.n_seen += 1
        part.in_any |= bits
        part.in_all &= bits
    return n_seen


@inline
def _count_batch(parts: np.ndarray, seen_items: np.ndarray, batch: np.ndarray) -> None:
    """If every row that holds an item also holds a second one, it is exclusive to the second one's part."""
    for item in seen_items:
        part = parts[item]
        part.width += popcount(part.in_any)
        always_with = part.in_all if part.n_seen == part.size else unsigned(0)
        while always_with:
            parts[batch[lowest_bit(always_with)]].exclusive += 1
            always_with &= always_with - ONE
        part.n_seen = 0


@inline
def _best_item(parts: np.ndarray, items: np.ndarray, whole: Any, to_beat: float, power: np.ndarray) -> int:
    """Returns -1 if no split is worth more than `to_beat`."""
    best = -1
    for item in items:
        part = parts[item]
        if LEAST_PART <= part.size <= whole.size - LEAST_PART:
            rest = worth(whole.area - part.area, whole.size - part.size, whole.width - part.exclusive, power)
            apart = worth(float(part.area), float(part.size), part.width, power) + rest
            if apart > to_beat:
                to_beat, best = apart, item
    return best
