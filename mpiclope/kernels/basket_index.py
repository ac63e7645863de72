"""Finds a basket's candidates through posting lists: for each item, the clusters that hold it.

A rare item lists all its clusters, so walking the basket's lists counts each overlap exactly, and the
common items are added from their bits. The lists of common items would be the long ones. They are needed
only to find clusters that share no rare item. If a basket and a cluster must share n items, they still share
one when each leaves out its n - 1 commonest, so those are neither posted nor looked up. One last list holds
the clusters that need no shared item.
"""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline
from mpiclope.kernels.baskets import COMMON_WORDS, N_COMMON, BasketStore
from mpiclope.kernels.bits import ONE, lowest_bit, popcount, signed, unsigned
from mpiclope.kernels.rule import list_candidate
from mpiclope.kernels.steps import Members

_LIST = np.dtype([("start", np.int64), ("size", np.int32), ("capacity", np.int32)], align=True)
_ANY = 255
_LAST_BASE = 2**30  # tallies are int32


class Postings(NamedTuple):
    lists: np.ndarray  # _LIST [item], empty for a common item; the common items' own lists are at the end
    slots: np.ndarray  # int32: the arena
    opened: np.ndarray  # int32: the items that have a list
    totals: np.ndarray  # int64 [3]: the arena handed out, the lists opened, and the postings


class BasketIndex(NamedTuple):
    members: Members
    postings: Postings
    posted: np.ndarray  # uint64 [slot, COMMON_WORDS + 1]: the common lists it is on, then the last list
    budgets: np.ndarray  # int64 [band]: the most misses that any member has allowed
    allowed: np.ndarray  # uint8 [band, slot]: budget + 1, or _ANY; small, as every cluster met is looked up
    tallies: np.ndarray  # int32 [slot]: base + shared rare items; below the base if not met in this probe
    base: np.ndarray  # int64 [1]: rises with each probe, so that tallies need no clearing
    met: np.ndarray  # int32 [slot + 1], scratch
    misses: np.ndarray  # int32 [slot], scratch
    common: np.ndarray  # uint64 [COMMON_WORDS + 1], scratch: the basket's common items, and a word to spare

    @classmethod
    def empty(cls, members: Members, store: BasketStore, n_cells: int) -> "BasketIndex":
        n_slots, n_lists = len(store.clusters), store.n_items + N_COMMON + 1
        arena = np.empty(16 * _most_postings(store, n_cells), np.int32)
        return cls(
            members,
            Postings(np.zeros(n_lists, _LIST), arena, np.empty(n_lists, np.int32), np.zeros(3, np.int64)),
            np.empty((n_slots, COMMON_WORDS + 1), np.uint64),
            np.full(len(store.rule.bands), -1),
            np.empty((len(store.rule.bands), n_slots), np.uint8),
            np.zeros(n_slots, np.int32),
            np.ones(1, np.int64),
            np.empty(n_slots + 1, np.int32),
            np.empty(n_slots, np.int32),
            np.empty(COMMON_WORDS + 1, np.uint64),
        )

    def has_room(self, store: BasketStore, n_cells: int) -> bool:
        handed_out, _, n_postings = self.postings.totals.tolist()
        # A list that doubles its way to n postings takes 4 n of the arena at most.
        needed = handed_out + 4 * (n_postings + _most_postings(store, n_cells))
        return len(self.tallies) == len(store.clusters) and needed <= len(self.postings.slots)

    def clear(self) -> None:
        lists, _, opened, totals = self.postings
        for place in range(totals[1]):
            lists[opened[place]].size = lists[opened[place]].capacity = 0
        totals[0] = totals[1] = totals[2] = 0
        for band in range(len(self.budgets)):
            self.budgets[band] = -1

    def enter(self, store: BasketStore, slot: int) -> None:
        table = store.tables[slot]
        for cell in range(table.start, table.start + table.capacity):
            if store.cells[cell, 1] and store.cells[cell, 0] >= N_COMMON:
                _post(self.postings, signed(store.cells[cell, 0]), slot)
        for word in range(COMMON_WORDS + 1):
            self.posted[slot, word] = 0
        needed = _note_budgets(self.budgets, self.allowed, store.budgets[slot], store.rule.bands, slot)
        _post_common(self.postings, self.posted[slot], store.common[slot], needed, slot)

    def follow(self, store: BasketStore, slot: int, step: int) -> None:
        for place in range(1, store.flipped[0] + 1):
            item = signed(store.flipped[place])
            if item >= N_COMMON and step > 0:
                _post(self.postings, item, slot)
            elif item >= N_COMMON:
                _unpost(self.postings, item, slot)
        needed = _note_budgets(self.budgets, self.allowed, store.budgets[slot], store.rule.bands, slot)
        _post_common(self.postings, self.posted[slot], store.common[slot], needed, slot)

    def probe(
        self, store: BasketStore, row: np.ndarray, length: int, home: int, found: np.ndarray, end: int
    ) -> int:
        band = store.rule.band_of[length]
        budget, base = self.budgets[band], _next_base(self.base, self.tallies, length)
        if budget < 0:
            return end
        n_common = _set_common(row, self.common)
        needed = length - budget
        n_met, work = _tally_rare(self.postings, row, self.tallies, base, max(needed - n_common, 1), self.met)
        if needed <= n_common:
            n_met = _meet_common(self.postings, self.common, needed, self.tallies, base, self.met, n_met)
        self.members.effort[0] += 2 * work + 8 * n_met
        if n_met == 0:
            return end
        allowed, unshared = self.allowed[band], base + length
        n_met = _sieve_by_rare(self.met, n_met, self.tallies, unshared - n_common, allowed)
        n_met = _sieve_by_all(
            self.met, n_met, self.tallies, unshared, allowed, self.common, store.common, self.misses
        )
        for place in range(n_met):
            slot, misses = signed(self.met[place]), signed(self.misses[place])
            if slot != home:
                end = list_candidate(found, end, store.clusters, slot, length, misses, store.rule.power)
        return end


def _most_postings(store: BasketStore, n_cells: int) -> int:
    """The most postings there can be once the clusters have gained `n_cells` more items."""
    return int(store.totals[1]) + n_cells + len(store.clusters)


@inline
def _next_base(base: np.ndarray, tallies: np.ndarray, length: int) -> int:
    if base[0] > _LAST_BASE:
        for slot in range(len(tallies)):
            tallies[slot] = 0
        base[0] = 1
    base[0] += length + 1
    return base[0] - length - 1


@inline
def _set_common(row: np.ndarray, common: np.ndarray) -> int:
    for word in range(COMMON_WORDS):
        common[word] = 0
    for place in range(len(row)):  # rare items go to the spare word, which saves a branch
        item = unsigned(np.uint32(row[place]))
        common[min(item >> unsigned(6), unsigned(COMMON_WORDS))] |= ONE << (item & unsigned(63))
    n_common = 0
    for word in range(COMMON_WORDS):
        n_common += popcount(common[word])
    return n_common


@inline
def _tally_rare(
    postings: Postings, row: np.ndarray, tallies: np.ndarray, base: int, enough: int, met: np.ndarray
) -> tuple[int, int]:
    """Lists in `met` the clusters that share `enough` rare items. Returns how many, and the postings read."""
    n_met = n_read = 0
    for place in range(len(row)):
        holders = postings.lists[np.uint32(row[place])]
        n_read += holders.size
        for cell in range(unsigned(holders.start), unsigned(holders.start + holders.size)):
            slot = np.uint32(postings.slots[cell])
            tally = max(tallies[slot], base) + 1
            tallies[slot] = tally
            met[unsigned(n_met)] = slot
            n_met += tally == base + enough
    return n_met, n_read


@inline
def _meet_common(
    postings: Postings,
    common: np.ndarray,
    needed: int,
    tallies: np.ndarray,
    base: int,
    met: np.ndarray,
    n_met: int,
) -> int:
    """Adds to `met` the clusters that may share `needed` items though none is rare."""
    for word in range(COMMON_WORDS + 1):
        left = common[word] if word < COMMON_WORDS else unsigned(needed <= 0)
        while left:
            needed -= 1
            if needed <= 0:
                holders = postings.lists[_list_at(word, left)]
                for cell in range(unsigned(holders.start), unsigned(holders.start + holders.size)):
                    slot = np.uint32(postings.slots[cell])
                    met[unsigned(n_met)] = slot
                    n_met += tallies[slot] < base
                    tallies[slot] = max(tallies[slot], base)
            left &= left - ONE
    return n_met


@inline
def _sieve_by_rare(
    met: np.ndarray, n_met: int, tallies: np.ndarray, unshared: int, allowed: np.ndarray
) -> int:
    """Keeps the clusters that are within budget if they hold all of the basket's common items.

    Their misses would then be `unshared - tallies[slot]`. A branch in the loop would be unpredictable.
    """
    kept = 0
    for place in range(n_met):
        slot = unsigned(met[place])
        met[unsigned(kept)] = slot
        kept += min(unshared - tallies[slot], _ANY - 1) < allowed[slot]
    return kept


@inline
def _sieve_by_all(
    met: np.ndarray,
    n_met: int,
    tallies: np.ndarray,
    unshared: int,
    allowed: np.ndarray,
    common: np.ndarray,
    held: np.ndarray,
    misses: np.ndarray,
) -> int:
    """Keeps those that really are within budget, and notes their `misses`."""
    kept = 0
    for place in range(n_met):
        slot = unsigned(met[place])
        lacked = unshared - tallies[slot]
        for word in range(COMMON_WORDS):
            lacked -= popcount(common[word] & held[slot, word])
        met[unsigned(kept)], misses[unsigned(kept)] = slot, lacked
        kept += min(lacked, _ANY - 1) < allowed[slot]
    return kept


@inline
def _list_at(word: int, bits: int) -> int:
    """The list that the lowest of these bits of `posted` stands for."""
    return -1 - 64 * word - signed(lowest_bit(bits))


@inline
def _note_budgets(
    most: np.ndarray, allowed: np.ndarray, budgets: np.ndarray, bands: np.ndarray, slot: int
) -> int:
    """Returns the fewest items that a basket must share with this cluster."""
    needed = N_COMMON + 1
    for band in range(len(budgets)):
        most[band] = max(most[band], budgets[band])
        allowed[band, slot] = min(budgets[band] + 1, _ANY)
        if budgets[band] >= 0:
            needed = min(needed, bands[band].shortest - budgets[band])
    return needed


@inline
def _post_common(postings: Postings, posted: np.ndarray, common: np.ndarray, needed: int, slot: int) -> None:
    """Posts a cluster under its common items, except the `needed - 1` commonest. It is never taken off."""
    for word in range(COMMON_WORDS + 1):
        left = common[word] if word < COMMON_WORDS else unsigned(needed <= 0)
        while left and needed > 1:
            left &= left - ONE
            needed -= 1
        left &= ~posted[word]
        posted[word] |= left
        while left:
            _post(postings, _list_at(word, left), slot)
            left &= left - ONE


@inline
def _post(postings: Postings, item: int, slot: int) -> None:
    lists, slots, opened, totals = postings
    holders = lists[item]
    if holders.size == holders.capacity:
        if holders.capacity == 0:
            opened[totals[1]] = item
            totals[1] += 1
        for place in range(holders.size):
            slots[totals[0] + place] = slots[holders.start + place]
        holders.start, holders.capacity = totals[0], max(2 * holders.capacity, 4)
        totals[0] += holders.capacity
    slots[holders.start + holders.size] = slot
    holders.size += 1
    totals[2] += 1


@inline
def _unpost(postings: Postings, item: int, slot: int) -> None:
    holders = postings.lists[item]
    holders.size -= 1
    postings.totals[2] -= 1
    last = cell = holders.start + holders.size
    while postings.slots[cell] != slot:  # from the end: most removals undo a guess just made
        cell -= 1
    postings.slots[cell] = postings.slots[last]
