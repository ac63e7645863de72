"""Finds a table row's candidates by counting its misses in 512 clusters at once.

`counters.py` explains the counting. It stops when about one cluster of a group is left, which is then
compared with the row. Items are numbered rarest first, so that most clusters are out early.

While no row moves, many rows are *sifted* together: they take turns at one group, whose lines then stay in
the nearest cache. That about halves the cost of a probe among thousands of clusters.

An index with few members skips all that, and compares the row's words with eight clusters at a time.
So does one that is emptied every window, since entering a cluster is then only a copy of its words.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline, not_inlined
from mpiclope.kernels.bits import (
    ONE,
    add_overlaps,
    bytes_with_zeros,
    either,
    full_add,
    half_add,
    lowest_bit,
    negative_words,
    popcount,
    prefetch,
    signed,
    unsigned,
    words_with_zeros,
)
from mpiclope.kernels.counters import ALL_BITS, add_four, lane_of, set_start
from mpiclope.kernels.rule import list_candidate
from mpiclope.kernels.steps import SPARED, SPENT, Members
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
_FEW_WORDS = 24  # comparing a cluster of so many words is cheaper than counting on until it is out
_FEW_MEMBERS = 256
_MOST_COUNTED = _TOP - _BATCH  # so that a count never overflows if its budget is above _TOP
_SIFTED_ROWS = 256
_BATCH_EFFORT, _SIFTED_BATCH_EFFORT = 10, 5

_SIFTED = np.dtype([("length", np.int32), ("band", np.int32), ("last", np.int32)], align=True)
_REMAINDER = np.dtype([("group", np.int32), ("earlier", np.int32)], align=True)


class Sieve(NamedTuple):
    """The rows that were last sifted. Each has a chain of *remainders*: the groups with clusters left."""

    rows: np.ndarray  # _SIFTED [row]; a chain runs from its `last` remainder back to -1
    items: np.ndarray  # uint32 [row, place]: its first items
    remainders: np.ndarray  # _REMAINDER
    outs: np.ndarray  # uint64 [remainder, LANE_WORDS]: the lanes that are out

    @classmethod
    def empty(cls, n_groups: int, longest: int) -> "Sieve":
        most = n_groups * _SIFTED_ROWS  # only the part in use takes memory
        items = np.empty((_SIFTED_ROWS, min(longest, _MOST_COUNTED + 64) + _BATCH), np.uint32)
        outs = aligned_empty((most, LANE_WORDS), np.uint64)
        return cls(np.empty(_SIFTED_ROWS, _SIFTED), items, np.empty(most, _REMAINDER), outs)


class TableIndex(NamedTuple):
    members: Members
    absent: np.ndarray  # uint64 [group, item + 1, LANE_WORDS]; the last line is zeros, to pad a batch
    counters: np.ndarray  # uint64 [group, band, digit + 1, LANE_WORDS]: where each count starts
    lacks: np.ndarray  # uint64 [octet, word, LANE_WORDS]: the items that each of the first members lacks
    margins: np.ndarray  # int64 [band, octet, LANE_WORDS]: -1 - budget, so that only too many misses reach 0
    items: np.ndarray  # uint32, scratch: the row's items
    outs: np.ndarray  # uint64 [64, LANE_WORDS], scratch
    sieve: Sieve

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
        scratch = np.empty(n_items + _BATCH, np.uint32), aligned_empty((64, LANE_WORDS), np.uint64)
        return cls(members, absent, counters, *few, *scratch, Sieve.empty(groups, len(store.rule.alone)))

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
        if _is_few(self, len(row), length):
            return _probe_few(self, store, row, length, home, found, end)
        return _probe_many(self, store, row, length, home, found, end)

    def sift(self, store: TableStore, starts: np.ndarray, cells: np.ndarray) -> int:
        if self.members.size[0] <= _FEW_MEMBERS or self.members.is_brief:
            return 0
        n_rows = len(starts) - 1
        n_rows = -(-n_rows // -(-n_rows // _SIFTED_ROWS))  # equal parts, so that the last is not tiny
        _sift(self, store, starts[: n_rows + 1], cells)
        return n_rows

    def probe_sifted(
        self, store: TableStore, number: int, row: np.ndarray, home: int, found: np.ndarray, end: int
    ) -> int:
        sifted = self.sieve.rows[unsigned(number)]
        at, length = signed(sifted.last), signed(sifted.length)
        while at >= 0:
            remainder, out = self.sieve.remainders[unsigned(at)], self.sieve.outs[unsigned(at)]
            end = _compare_left(self, store, signed(remainder.group), out, row, length, home, found, end)
            at = signed(remainder.earlier)
        return end

    def warming(self) -> int:
        return self.members.size[0] // BIT_LANES * self.absent.shape[1] // 2


@inline
def _is_few(index: TableIndex, n_words: int, length: int) -> bool:
    size = index.members.size[0]
    return index.members.is_brief or (
        size <= _FEW_MEMBERS and size * (n_words + 1) <= LANE_WORDS * (_FEW_WORDS + length)
    )


@inline
def _probe_few(
    index: TableIndex, store: TableStore, row: np.ndarray, length: int, home: int, found: np.ndarray, end: int
) -> int:
    band, size = unsigned(store.rule.band_of[length]), index.members.size[0]
    index.members.effort[SPENT] += size * (len(row) + 1) // 16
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
    band = store.rule.band_of[length]
    _list_items(row, index.items, index.absent.shape[1] - 1)
    for group in range(-(-index.members.size[0] // BIT_LANES)):
        counter = index.counters[group, band]
        out, n_batches = _knock_out(index.absent[group], counter, index.items, signed(1), length, len(row))
        index.members.effort[SPENT] += _BATCH_EFFORT * n_batches
        if words_with_zeros(out):
            store_vector(index.outs, 0, out)
            end = _compare_left(index, store, group, index.outs[0], row, length, home, found, end)
    return end


@not_inlined
def _sift(index: TableIndex, store: TableStore, starts: np.ndarray, cells: np.ndarray) -> None:
    sieve, n_rows = index.sieve, len(starts) - 1
    for number in range(n_rows):
        row, sifted = cells[starts[number] : starts[number + 1]], sieve.rows[number]
        sifted.length, sifted.last = count_shared(row, row), -1
        sifted.band = store.rule.band_of[sifted.length]
        _list_items(row, sieve.items[number], index.absent.shape[1] - 1)
    n_remainders, fewest = 0, signed(1)
    for group in range(-(-index.members.size[0] // BIT_LANES)):
        for first in range(0, n_rows, 64):
            count = min(n_rows - first, 64)
            have_left, n_batches = _take_turns(index, group, first, count, fewest, store.present.shape[1])
            index.members.effort[SPENT] += _SIFTED_BATCH_EFFORT * n_batches
            index.members.effort[SPARED] += (_BATCH_EFFORT - _SIFTED_BATCH_EFFORT) * n_batches
            # All rows count as many batches as most of them need, so that the CPU can predict the loop.
            beyond = n_batches - fewest * count
            fewest = max(fewest + (8 * beyond > count) - (beyond <= 0), 1)
            while have_left:
                turn, have_left = lowest_bit(have_left), have_left & (have_left - ONE)
                _chain(sieve, first + signed(turn), group, index.outs[turn], n_remainders)
                _expect_first_left(index, store, group, index.outs[turn])
                n_remainders += 1


@inline
def _take_turns(
    index: TableIndex, group: int, first: int, count: int, fewest: int, words: int
) -> tuple[int, int]:
    """Fills the index's `outs` for these sifted rows. Returns which have lanes left, and all batches.

    A branch on each row's outcome would often be mispredicted, and is left to the caller.
    """
    absent, counters, have_left, total = index.absent[group], index.counters[group], unsigned(0), 0
    for turn in range(unsigned(count)):
        sifted, items = index.sieve.rows[unsigned(first) + turn], index.sieve.items[unsigned(first) + turn]
        counter = counters[np.uint32(sifted.band)]
        out, n_batches = _knock_out(absent, counter, items, fewest, signed(sifted.length), words)
        store_vector(index.outs, turn, out)
        have_left |= unsigned(words_with_zeros(out) != 0) << turn
        total += n_batches
    return have_left, total


@inline
def _chain(sieve: Sieve, number: int, group: int, out: np.ndarray, at: int) -> None:
    sifted, remainder = sieve.rows[unsigned(number)], sieve.remainders[unsigned(at)]
    remainder.group, remainder.earlier, sifted.last = group, sifted.last, at
    store_vector(sieve.outs, at, load_vector(out, 0))


@inline
def _expect_first_left(index: TableIndex, store: TableStore, group: int, out: np.ndarray) -> None:
    word = lowest_bit(words_with_zeros(load_vector(out, 0)))
    slot = signed(
        index.members.slots[unsigned(group * BIT_LANES + 64 * signed(word)) + lowest_bit(~out[word])]
    )
    prefetch(store.present, slot)
    prefetch(store.budgets, slot)
    prefetch(store.clusters, slot)


@inline
def _compare_left(
    index: TableIndex,
    store: TableStore,
    group: int,
    out: np.ndarray,
    row: np.ndarray,
    length: int,
    home: int,
    found: np.ndarray,
    end: int,
) -> int:
    """Lists the candidates among the group's members that are not `out`."""
    band, words = store.rule.band_of[length], words_with_zeros(load_vector(out, 0))
    while words:
        word = lowest_bit(words)
        words &= words - ONE
        first, left = unsigned(group * BIT_LANES + 64 * signed(word)), ~out[word]
        index.members.effort[SPENT] += popcount(left) * (10 + len(row))
        while left:
            slot = unsigned(index.members.slots[first + lowest_bit(left)])
            left &= left - ONE
            misses = length - count_shared(row, store.present[slot])
            if misses <= store.budgets[slot, band] and signed(slot) != home:
                end = list_candidate(
                    found, end, store.clusters, signed(slot), length, misses, store.rule.power
                )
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
    absent: np.ndarray, counter: np.ndarray, items: np.ndarray, fewest: int, length: int, words: int
) -> tuple[Any, int]:
    """Lanes that miss more than their budget, and the batches that it took: the `fewest`, or more."""
    d0, d1, d2 = load_vector(counter, 0), load_vector(counter, 1), load_vector(counter, 2)
    d3, d4, d5 = load_vector(counter, 3), load_vector(counter, 4), load_vector(counter, 5)
    d6, d7, out = load_vector(counter, 6), load_vector(counter, 7), load_vector(counter, _DIGITS)
    first, last, most_left = 0, min(length, _MOST_COUNTED), signed(words <= _FEW_WORDS)
    while True:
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
        if first >= last or (first >= fewest * _BATCH and popcount(bytes_with_zeros(out)) <= most_left):
            return out, first // _BATCH


@inline
def _list_items(row: np.ndarray, items: np.ndarray, padding: int) -> None:
    """Stops at the word that brings the most that are counted."""
    count = 0
    for word in range(len(row)):
        if count >= _MOST_COUNTED:
            break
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
