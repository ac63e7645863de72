"""Each basket's best cluster among very many fixed ones.

A fit's index finds the clusters that beat a new one. Here no cluster may be founded, and most new baskets
have no such cluster, so the search is a different one. Clusters that share a rare item with the basket
are met through posting lists. The rest can share only common items, which are the bits of one word. They
are grouped by shape (N, S, W), since within a shape the score rises with the overlap alone: a shape is
skipped if its best overlap could not win, and otherwise scanned by a vectorised popcount.
"""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.bits import popcount, unsigned
from mpiclope.kernels.rule import CLUSTER, delta_add, worth

_N_COMMON = 64


class BasketSearch(NamedTuple):
    """Clusters stand in slots, by shape and then from the oldest on."""

    shapes: np.ndarray  # CLUSTER
    shape_starts: np.ndarray  # int64 [shapes + 1], into the slots
    shape_most: np.ndarray  # int64 [shape]: the most common items in any of its clusters
    shape_of: np.ndarray  # int32 [slot]
    ages: np.ndarray  # int64 [slot]
    labels: np.ndarray  # int32 [slot]
    common: np.ndarray  # uint64 [slot]: the common items that it holds
    bits: np.ndarray  # uint64 [item]: 0 for a rare one
    list_starts: np.ndarray  # int64 [items + 1]
    lists: np.ndarray  # int32: for each rare item, the slots that hold it
    power: np.ndarray

    @classmethod
    def of(cls, held: Histograms, ages: np.ndarray, n_items: int, power: np.ndarray) -> "BasketSearch":
        """For rows whose every item is held by some cluster."""
        measures = np.stack((held.sizes, held.areas, held.widths))
        labels = np.lexsort((ages, *measures[::-1]))
        is_first = np.diff(measures[:, labels], prepend=0).any(axis=0)
        firsts = np.flatnonzero(is_first)
        holders = np.bincount(held.items, minlength=n_items)
        shapes = np.zeros(len(firsts), CLUSTER)
        shapes["size"], shapes["area"], shapes["width"] = measures[:, labels[firsts]]
        shapes["worth"] = worth(shapes["area"], shapes["size"], shapes["width"], power)

        commonest = np.argsort(-holders)[:_N_COMMON]
        bits = np.zeros(n_items, np.uint64)
        bits[commonest], holders[commonest] = 1 << np.arange(len(commonest), dtype=np.uint64), 0
        cell_bits = bits[held.items]
        common = np.bitwise_or.reduceat(cell_bits, held.starts[:-1])[labels]
        postings = held.items.astype(np.int64) << 32 | np.argsort(labels)[held.clusters]
        return cls(
            shapes,
            np.append(firsts, len(labels)),
            np.maximum.reduceat(np.bitwise_count(common), firsts).astype(np.int64),
            np.cumsum(is_first, dtype=np.int32) - 1,
            ages[labels],
            labels.astype(np.int32),
            common,
            bits,
            np.concatenate(([0], np.cumsum(holders))),
            np.sort(postings[cell_bits == 0]).astype(np.int32),
            power,
        )

    def assign(self, rows: Transactions) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cluster by DeltaAdd, the oldest among equals, and that score. -1 and NaN if empty."""
        labels, scores = np.full(len(rows), -1, np.int32), np.full(len(rows), np.nan)
        tallies, met = np.zeros((2, len(self.labels) + 1), np.int32)
        _assign(self, rows.starts, rows.items, tallies, met, labels, scores)
        return labels, scores


@lean_kernel
def _assign(
    search: BasketSearch,
    starts: np.ndarray,
    items: np.ndarray,
    tallies: np.ndarray,
    met: np.ndarray,
    labels: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Writes `labels` and `scores`. `tallies` (zeros) and `met` are scratch."""
    for t in range(len(labels)):
        row = items[starts[t] : starts[t + 1]]
        if len(row):
            common, n_met = _tally_rare(search, row, tallies, met)
            score, slot = _best_met(search, len(row), common, tallies, met[:n_met])
            scores[t], slot = _best_by_shape(search, len(row), common, score, slot)
            labels[t] = search.labels[slot]


@inline
def _tally_rare(
    search: BasketSearch, row: np.ndarray, tallies: np.ndarray, met: np.ndarray
) -> tuple[int, int]:
    """Returns the row's common items, and how many slots share a rare one: these are listed in `met`."""
    common, n_met = unsigned(0), 0
    for place in range(len(row)):
        item = unsigned(row[place])
        common |= search.bits[item]
        for cell in range(unsigned(search.list_starts[item]), unsigned(search.list_starts[row[place] + 1])):
            slot = np.uint32(search.lists[cell])
            met[unsigned(n_met)] = slot
            n_met += tallies[slot] == 0
            tallies[slot] += 1
    return common, n_met


@inline
def _best_met(
    search: BasketSearch, length: int, common: int, tallies: np.ndarray, met: np.ndarray
) -> tuple[float, int]:
    best, winner = -np.inf, 0
    for place in range(len(met)):
        slot = np.uint32(met[place])
        misses = length - tallies[slot] - popcount(search.common[slot] & common)
        tallies[slot] = 0
        score = delta_add(search.shapes[np.uint32(search.shape_of[slot])], length, misses, search.power)
        if score >= best and (score > best or search.ages[slot] < search.ages[winner]):
            best, winner = score, met[place]
    return best, winner


@inline
def _best_by_shape(
    search: BasketSearch, length: int, common: int, best: float, winner: int
) -> tuple[float, int]:
    """Counts common items alone. That can only underrate a cluster that was met, and so already scored."""
    n_common = popcount(common)
    for number in range(len(search.shapes)):
        shape = search.shapes[number]
        if delta_add(shape, length, length - min(n_common, search.shape_most[number]), search.power) < best:
            continue
        first, overlap = search.shape_starts[number], 0
        for slot in range(unsigned(first), unsigned(search.shape_starts[number + 1])):
            overlap = max(overlap, popcount(search.common[slot] & common))
        score = delta_add(shape, length, length - overlap, search.power)
        if score >= best:
            while overlap and delta_add(shape, length, length - overlap + 1, search.power) == score:
                overlap -= 1  # a tiny repulsion rounds the difference away
            while popcount(search.common[unsigned(first)] & common) < overlap:
                first += 1
            if score > best or search.ages[first] < search.ages[winner]:
                best, winner = score, first
    return best, winner
