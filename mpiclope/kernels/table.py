"""Histograms for data with few items. A transaction is a row of bits, and so is a cluster's item set.

The low byte of every count is kept as eight more such rows, one for each binary digit. A move then adds a
whole word of items at once, and touches one cache line for it. Only a carry reaches the rest of a count.
"""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.bits import ONE, lowest_bit, popcount, prefetch, take_marks, unsigned
from mpiclope.kernels.rule import CLUSTER, Rule, delta_remove, rebudget, recount, worth
from mpiclope.kernels.steps import extended

_LOW_DIGITS = 8


class TableStore(NamedTuple):
    rule: Rule
    clusters: np.ndarray  # CLUSTER [slot]
    low: np.ndarray  # uint64 [slot, word, _LOW_DIGITS]: the low digits of the counts
    high: np.ndarray  # int32 [slot, item], in whole words: the rest of each count; mostly never written
    many: np.ndarray  # uint64 [slot, word]: items whose `high` is above 0
    present: np.ndarray  # uint64 [slot, word]: items with a count above 0
    once: np.ndarray  # uint64 [slot, word]: items with a count of 1
    budgets: np.ndarray  # int32 [slot, band]
    flipped: np.ndarray  # uint64 [word]: the items that the last shift brought or took
    rebudgeted: np.ndarray  # int32 [band]: what the last shift added to each budget

    @classmethod
    def empty(cls, rule: Rule, n_items: int) -> "TableStore":
        words, bands = -(-n_items // 64), len(rule.bands)
        high, budgets = np.zeros((0, 64 * words), np.int32), np.zeros((0, bands), np.int32)
        low, sets = np.zeros((0, words, _LOW_DIGITS), np.uint64), np.zeros((0, words), np.uint64)
        scratch = np.zeros(words, np.uint64), np.zeros(bands, np.int32)
        return cls(rule, np.zeros(0, CLUSTER), low, high, sets, sets, sets, budgets, *scratch)

    def with_slots(self, n_slots: int) -> "TableStore":
        high, large = (
            extended(self.high[:0], n_slots),
            np.flatnonzero(self.clusters["size"] >= 2**_LOW_DIGITS),
        )
        high[large] = self.high[large]
        return self._replace(
            clusters=extended(self.clusters, n_slots),
            low=extended(self.low, n_slots),
            high=high,
            many=extended(self.many, n_slots),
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
        n_flipped = (
            _count_in(self, unsigned(slot), row) if step > 0 else _count_out(self, unsigned(slot), row)
        )
        recount(self.clusters[slot], length, n_flipped, step, self.rule.power)
        changed = rebudget(self.clusters[slot], self.budgets[slot], self.rule, self.rebudgeted)
        return changed or n_flipped > 0

    def expect(self, slot: int, row: np.ndarray) -> None:
        for word in range(self.low.shape[1] + 1):
            prefetch(self.low[unsigned(slot)], word)
        prefetch(self.present, slot)
        prefetch(self.once, slot)
        prefetch(self.budgets, slot)

    def expect_score(self, slot: int) -> None:
        prefetch(self.once, slot)

    def fill(self, slot: int, items: np.ndarray, counts: np.ndarray) -> None:
        for place in range(len(items)):
            item = items[place]
            for digit in range(_LOW_DIGITS):
                self.low[slot, item >> 6, digit] |= unsigned(counts[place] >> digit & 1) << unsigned(
                    item & 63
                )
            if counts[place] >> _LOW_DIGITS:
                self.high[slot, item] = counts[place] >> _LOW_DIGITS
                self.many[slot, item >> 6] |= ONE << unsigned(item & 63)
            self.present[slot, item >> 6] |= ONE << unsigned(item & 63)
            self.once[slot, item >> 6] |= unsigned(counts[place] == 1) << unsigned(item & 63)
        cluster = self.clusters[slot]
        cluster.worth = worth(cluster.area, cluster.size, cluster.width, self.rule.power)
        rebudget(cluster, self.budgets[slot], self.rule, self.rebudgeted)


@lean_kernel
def pack_rows(
    starts: np.ndarray, items: np.ndarray, numbering: np.ndarray, marks: np.ndarray, rows: np.ndarray
) -> None:
    """Gives each of the uint64 [transaction, word] `rows` the bits `numbering[item]` of its items.

    Setting bits one by one would make each wait for the last. So a byte is marked for each in the zeroed
    scratch `marks`, for several rows, and then those are read as bits.
    """
    n_words, at_once = rows.shape[1], len(marks) // (64 * rows.shape[1])
    for first in range(0, len(rows), at_once):
        for t in range(first, min(first + at_once, len(rows))):
            own = marks[64 * n_words * (t - first) :]
            for place in range(unsigned(starts[t]), unsigned(starts[t + 1])):
                own[np.uint32(numbering[np.uint32(items[place])])] = 255
        for t in range(first, min(first + at_once, len(rows))):
            for word in range(n_words):
                rows[unsigned(t), word] = take_marks(marks, n_words * (t - first) + word)


@inline
def count_shared(row: np.ndarray, other: np.ndarray) -> int:
    shared = 0
    for word in range(len(row)):
        shared += popcount(row[word] & other[word])
    return shared


@inline
def _count_in(store: TableStore, slot: int, row: np.ndarray) -> int:
    """Adds 1 to the counts of the row's items, and returns how many were 0."""
    n_flipped = 0
    for word in range(unsigned(len(row))):
        carry = bits = row[word]
        for digit in range(_LOW_DIGITS):
            old = store.low[slot, word, digit]
            store.low[slot, word, digit], carry = old ^ carry, old & carry
        if carry:
            _carry(store.high[slot], store.many[slot], word, carry, 1)
        store.flipped[word] = flipped = bits & ~store.present[slot, word]
        store.present[slot, word] |= bits
        store.once[slot, word] = store.once[slot, word] & ~bits | flipped
        n_flipped += popcount(flipped)
    return n_flipped


@inline
def _count_out(store: TableStore, slot: int, row: np.ndarray) -> int:
    """Takes 1 from the counts of the row's items, and returns how many reach 0."""
    n_flipped = 0
    for word in range(unsigned(len(row))):
        borrow, above_one = row[word], unsigned(0)
        for digit in range(_LOW_DIGITS):
            store.low[slot, word, digit] ^= borrow
            borrow &= store.low[slot, word, digit]
            above_one |= store.low[slot, word, digit] if digit else unsigned(0)
        if borrow:
            _carry(store.high[slot], store.many[slot], word, borrow, -1)
        store.flipped[word] = flipped = row[word] & store.once[slot, word]
        store.present[slot, word] ^= flipped
        store.once[slot, word] = store.low[slot, word, 0] & ~(above_one | store.many[slot, word])
        n_flipped += popcount(flipped)
    return n_flipped


@inline
def _carry(high: np.ndarray, many: np.ndarray, word: int, items: int, step: int) -> None:
    while items:
        bit = lowest_bit(items)
        items &= items - ONE
        item = unsigned(64) * word + bit
        high[item] += step
        many[word] = many[word] & ~(ONE << bit) | unsigned(high[item] > 0) << bit
