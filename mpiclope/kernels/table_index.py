"""Finds a table row's candidates by counting its misses in 512 clusters at once.

`counters.py` explains the counting. It stops when few clusters are left, and those are compared with the row
one by one. Items are numbered rarest first, so that most clusters are out early.

An index with few members skips all that, and compares the row's words with eight clusters at a time.
So does one that is emptied every window, since entering a cluster is then only a copy of its words.
"""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, not_inlined
from mpiclope.kernels.bits import (
    ONE,
    add_overlaps,
    common_bits,
    either,
    full_add,
    half_add,
    lowest_bit,
    negative_words,
    popcount,
    signed,
    unsigned,
    words_with_zeros,
)
from mpiclope.kernels.counters import ALL_BITS, add_four, lane_of, set_start
from mpiclope.kernels.rule import list_candidate
from mpiclope.kernels.steps import Members
from mpiclope.kernels.table import TableStore, count_shared
from mpiclope.kernels.vectors import (
    BIT_LANES,
    LANE_WORDS,
    aligned_empty,
    in_all_lanes,
    load_vector,
    store_vector,
)

_DIGITS = 8  # of a counter; one more line marks the lanes that are out
_TOP = 2**_DIGITS - 1
_BATCH = 8  # items summed between two looks at the lanes that are left
_FEW_WORDS = 24  # comparing this many words of the clusters left is cheaper than counting another batch
_FEW_MEMBERS = 256


class TableIndex(NamedTuple):
    members: Members
    absent: np.ndarray  # uint64 [group, item + 1, LANE_WORDS]; the last line is zeros, to pad a batch
    counters: np.ndarray  # uint64 [group, band, digit + 1, LANE_WORDS]: where each count starts
    lacks: np.ndarray  # uint64 [octet, word, LANE_WORDS]: the items that each of the first members lacks
    margins: np.ndarray  # int64 [band, octet, LANE_WORDS]: -1 - budget, so that only too many misses reach 0
    items: np.ndarray  # uint32, scratch: the row's items
    out: np.ndarray  # uint64 [1, LANE_WORDS], scratch

    @classmethod
    def empty(cls, members: Members, store: TableStore, n_cells: int) -> "TableIndex":
        n_slots, n_items, bands = len(members.slots), store.high.shape[1], len(store.rule.bands)
        groups = 0 if members.is_brief else -(-n_slots // BIT_LANES)
        absent = aligned_empty((groups, n_items + 1, LANE_WORDS), np.uint64)
        counters = aligned_empty((groups, bands, _DIGITS + 1, LANE_WORDS), np.uint64)
        octets = -(-(n_slots if members.is_brief else _FEW_MEMBERS) // LANE_WORDS)
        few = (
            aligned_empty((octets, n_items // 64, LANE_WORDS), np.uint64),
            np.zeros((bands, octets, LANE_WORDS), np.int64),
        )
        scratch = np.empty(n_items + _BATCH, np.uint32), aligned_empty((1, LANE_WORDS), np.uint64)
        return cls(members, absent, counters, *few, *scratch)

    def has_room(self, store: TableStore, n_cells: int) -> bool:
        return len(self.members.places) == len(store.clusters)

    def clear(self) -> None:
        """A group is wiped when its first member enters."""

    def enter(self, store: TableStore, slot: int) -> None:
        place = self.members.places[slot]
        _copy_member(self.lacks, self.margins, place, store.present[slot], store.budgets[slot])
        if self.members.is_brief:
            return
        if place % BIT_LANES == 0:
            _wipe(self.absent[place // BIT_LANES], self.counters[place // BIT_LANES])
        _flip(self.absent, place, store.present[slot])
        for band in range(len(store.rule.bands)):
            _set_counter(self.counters, place, band, store.budgets[slot, band])

    def follow(self, store: TableStore, slot: int, step: int) -> None:
        place = self.members.places[slot]
        _copy_member(self.lacks, self.margins, place, store.present[slot], store.budgets[slot])
        if self.members.is_brief:
            return
        _flip(self.absent, place, store.flipped)
        for band in range(len(store.rule.bands)):
            if store.rebudgeted[band]:
                _set_counter(self.counters, place, band, store.budgets[slot, band])

    def probe(
        self, store: TableStore, row: np.ndarray, length: int, home: int, found: np.ndarray, end: int
    ) -> int:
        size = self.members.size[0]
        is_few = size <= _FEW_MEMBERS and size * (len(row) + 1) <= LANE_WORDS * (_FEW_WORDS + length)
        if is_few or self.members.is_brief:
            return _probe_few(self, store, row, length, home, found, end)
        return _probe_many(self, store, row, length, home, found, end)


@inline
def _probe_few(
    index: TableIndex, store: TableStore, row: np.ndarray, length: int, home: int, found: np.ndarray, end: int
) -> int:
    band, size = unsigned(store.rule.band_of[length]), index.members.size[0]
    index.members.effort[0] += size * (len(row) + 1) // 16
    for first in range(0, size, 64):
        within = unsigned(0)
        for octet in range(first >> 3, min(first + 64, size + 7) >> 3):
            margins = load_vector(index.margins[band], octet)
            for word in range(len(row)):
                margins = add_overlaps(margins, load_vector(index.lacks, octet * len(row) + word), row[word])
            within |= negative_words(margins) << unsigned(8 * octet - first)
        within &= ALL_BITS >> unsigned(max(first + 64 - size, 0))
        while within:
            slot = unsigned(index.members.slots[unsigned(first) + lowest_bit(within)])
            within &= within - ONE
            if signed(slot) != home:
                misses = length - count_shared(row, store.present[slot])
                end = list_candidate(
                    found, end, store.clusters, signed(slot), length, misses, store.rule.power
                )
    return end


@inline
def _probe_many(
    index: TableIndex, store: TableStore, row: np.ndarray, length: int, home: int, found: np.ndarray, end: int
) -> int:
    band, size, effort = store.rule.band_of[length], index.members.size[0], 0
    _list_items(row, index.items, index.absent.shape[1] - 1)
    counted = min(length, _TOP - _BATCH)  # so that a count never overflows if its budget is above _TOP
    for group in range(-(-size // BIT_LANES)):
        counter = index.counters[group, band]
        effort += 18 * _knock_out(index.absent[group], counter, index.items, counted, len(row), index.out)
        words = words_with_zeros(load_vector(index.out, 0))
        while words:
            word = lowest_bit(words)
            words &= words - ONE
            first, left = unsigned(group * BIT_LANES + 64 * signed(word)), ~index.out[0, word]
            while left:
                slot = unsigned(index.members.slots[first + lowest_bit(left)])
                left &= left - ONE
                misses = length - count_shared(row, store.present[slot])
                if misses <= store.budgets[slot, band] and signed(slot) != home:
                    end = list_candidate(
                        found, end, store.clusters, signed(slot), length, misses, store.rule.power
                    )
                effort += 5 + len(row)
    index.members.effort[0] += effort
    return end


@inline
def _copy_member(
    lacks: np.ndarray, margins: np.ndarray, place: int, present: np.ndarray, budgets: np.ndarray
) -> None:
    if place >> 3 < len(lacks):
        for word in range(len(present)):
            lacks[place >> 3, word, place & 7] = ~present[word]
        for band in range(len(budgets)):
            margins[band, place >> 3, place & 7] = -1 - budgets[band]


@inline
def _knock_out(
    absent: np.ndarray, counter: np.ndarray, items: np.ndarray, last: int, words: int, result: np.ndarray
) -> int:
    """Marks in `result` lanes that miss more than their budget. Returns the batches it took."""
    d0, d1, d2 = load_vector(counter, 0), load_vector(counter, 1), load_vector(counter, 2)
    d3, d4, d5 = load_vector(counter, 3), load_vector(counter, 4), load_vector(counter, 5)
    d6, d7, out = load_vector(counter, 6), load_vector(counter, 7), load_vector(counter, _DIGITS)
    first = 0
    while first < last and popcount(~common_bits(out)) * words > _FEW_WORDS:
        fours_a, d1, d0 = add_four(absent, items, first, d1, d0)
        fours_b, d1, d0 = add_four(absent, items, first + 4, d1, d0)
        carry, d2 = full_add(d2, fours_a, fours_b)
        carry, d3 = half_add(d3, carry)
        carry, d4 = half_add(d4, carry)
        carry, d5 = half_add(d5, carry)
        carry, d6 = half_add(d6, carry)
        carry, d7 = half_add(d7, carry)
        out = either(out, carry)
        first += _BATCH
    store_vector(result, 0, out)
    return first // _BATCH


@inline
def _list_items(row: np.ndarray, items: np.ndarray, padding: int) -> None:
    count = 0
    for word in range(len(row)):
        left, end = row[word], count + popcount(row[word])
        while count < end:  # whole batches may write past the end, but mispredict fewer branches
            for extra in range(_BATCH):
                items[unsigned(count + extra)] = unsigned(64 * word) + lowest_bit(left)
                left &= left - ONE
            count += _BATCH
        count = end
    for extra in range(_BATCH):
        items[unsigned(count + extra)] = padding


@not_inlined
def _wipe(absent: np.ndarray, counters: np.ndarray) -> None:
    """Empties a group. A lane without a member lacks every item, and is out from the start."""
    for item in range(len(absent)):
        store_vector(absent, item, in_all_lanes(ALL_BITS if item < len(absent) - 1 else unsigned(0)))
    for band in range(len(counters)):
        store_vector(counters[band], _DIGITS, in_all_lanes(ALL_BITS))


@inline
def _flip(absent: np.ndarray, place: int, items: np.ndarray) -> None:
    group, lane_word, bit = lane_of(place)
    lines, lane = absent[group], ONE << bit
    for word in range(len(items)):
        left = items[word]
        while left:
            lines[unsigned(64 * word) + lowest_bit(left), lane_word] ^= lane
            left &= left - ONE


@inline
def _set_counter(counters: np.ndarray, place: int, band: int, budget: int) -> None:
    set_start(counters[lane_of(place)[0], band], 0, 1, _DIGITS, place, budget)
