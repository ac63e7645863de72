"""Histograms for data with few items. A transaction is a row of bits, and so is a cluster's item set."""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.bits import ONE, add_where, popcount, unsigned
from mpiclope.kernels.rule import CLUSTER, Rule, delta_remove, rebudget, recount, worth
from mpiclope.kernels.steps import extended


class TableStore(NamedTuple):
    rule: Rule
    clusters: np.ndarray  # CLUSTER [slot]
    counts: np.ndarray  # int32 [slot, item], padded to whole words
    present: np.ndarray  # uint64 [slot, word]: items with a count above 0
    once: np.ndarray  # uint64 [slot, word]: items with a count of 1
    budgets: np.ndarray  # int32 [slot, band]
    flipped: np.ndarray  # uint64 [word]: the items that the last shift brought or took
    rebudgeted: np.ndarray  # bool [band]: the budgets that the last shift changed

    @classmethod
    def empty(cls, rule: Rule, n_items: int) -> "TableStore":
        words, bands = -(-n_items // 64), len(rule.bands)
        counts, budgets = np.zeros((0, 64 * words), np.int32), np.zeros((0, bands), np.int32)
        sets = np.zeros((0, words), np.uint64)
        scratch = np.zeros(words, np.uint64), np.zeros(bands, np.bool_)
        return cls(rule, np.zeros(0, CLUSTER), counts, sets, sets, budgets, *scratch)

    def with_slots(self, n_slots: int) -> "TableStore":
        return self._replace(
            clusters=extended(self.clusters, n_slots),
            counts=extended(self.counts, n_slots),
            present=extended(self.present, n_slots),
            once=extended(self.once, n_slots),
            budgets=extended(self.budgets, n_slots, -1),
        )

    def with_room(self, n_cells: int) -> "TableStore":
        return self

    def length_of(self, row: np.ndarray) -> int:
        return count_shared(row, row)

    def score_remove(self, slot: int, row: np.ndarray, length: int) -> float:
        return delta_remove(self.clusters[slot], length, count_shared(row, self.once[slot]), self.rule.power)

    def shift(self, slot: int, row: np.ndarray, length: int, step: int) -> bool:
        n_flipped = _count_row(
            self.counts[slot], self.present[slot], self.once[slot], row, step, self.flipped
        )
        recount(self.clusters[slot], length, n_flipped, step, self.rule.power)
        changed = rebudget(self.clusters[slot], self.budgets[slot], self.rule, self.rebudgeted)
        return changed or n_flipped > 0

    def fill(self, slot: int, items: np.ndarray, counts: np.ndarray) -> None:
        for place in range(len(items)):
            item = items[place]
            self.counts[slot, item] = counts[place]
            self.present[slot, item >> 6] |= ONE << unsigned(item & 63)
            self.once[slot, item >> 6] |= unsigned(counts[place] == 1) << unsigned(item & 63)
        cluster = self.clusters[slot]
        cluster.worth = worth(cluster.area, cluster.size, cluster.width, self.rule.power)
        rebudget(cluster, self.budgets[slot], self.rule, self.rebudgeted)


@lean_kernel
def pack_rows(starts: np.ndarray, items: np.ndarray, numbering: np.ndarray, rows: np.ndarray) -> None:
    """Sets bit `numbering[item]` of the zeroed uint64 [transaction, word] `rows` for every item."""
    for t in range(len(rows)):
        row = rows[t]
        for place in range(unsigned(starts[t]), unsigned(starts[t + 1])):
            bit = unsigned(numbering[np.uint32(items[place])])
            row[bit >> unsigned(6)] |= ONE << (bit & unsigned(63))


@inline
def count_shared(row: np.ndarray, other: np.ndarray) -> int:
    shared = 0
    for word in range(len(row)):
        shared += popcount(row[word] & other[word])
    return shared


@inline
def _count_row(
    counts: np.ndarray, present: np.ndarray, once: np.ndarray, row: np.ndarray, step: int, flipped: np.ndarray
) -> int:
    """Adds `step` to the counts of the row's items, and updates the other arrays. How many items flipped?"""
    n_flipped = 0
    for word in range(len(row)):
        bits = row[word]
        flipped[word] = bits & (~present[word] if step > 0 else once[word])
        if bits and step > 0:  # a call of its own, so that its unused result is not computed
            add_where(counts, word, bits, step)
            once[word] = once[word] & ~bits | flipped[word]
        elif bits:
            once[word] = add_where(counts, word, bits, step)
        present[word] ^= flipped[word]
        n_flipped += popcount(flipped[word])
    return n_flipped
