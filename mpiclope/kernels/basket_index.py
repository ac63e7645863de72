"""Finds a basket's candidates: through lines of bits for common items, and posting lists for rare ones.

The misses among the common items are counted in 512 clusters at once, as `counters.py` explains. A rare item
lists the clusters that hold it, and walking the basket's lists tallies the rare items that each one shares.
Most clusters share one at most, which a single extra line brings into the count. The few that share more are
compared with the basket directly. A basket with more rare items than any budget allows needs no count.

Items are numbered commonest first. Inside the index, a cluster is named by its place among the members.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline, not_inlined
from mpiclope.kernels.baskets import BasketStore, list_items, prefetch_lone
from mpiclope.kernels.bits import (
    ONE,
    either,
    half_add,
    lowest_bit,
    prefetch,
    signed,
    unsigned,
    words_with_zeros,
)
from mpiclope.kernels.counters import ALL_BITS, add_four, lane_of, set_start
from mpiclope.kernels.flips import FlipLog, clear_flips, list_flippers, log_flips
from mpiclope.kernels.postings import Postings, clear_postings, fetch_lists, post, unpost
from mpiclope.kernels.rule import list_candidate
from mpiclope.kernels.steps import NOWHERE, SPENT, Members
from mpiclope.kernels.vectors import (
    BIT_LANES,
    LANE_WORDS,
    aligned_empty,
    in_all_lanes,
    load_vector,
    store_vector,
)

# The split into common and rare items changes only the speed. These were tried on 4,000 to 300,000 clusters.
_FEWEST_BITS, _MOST_BITS = 64, 320  # what the lines may take of memory, for each item that a cluster holds
_FEW_SLOTS = 32768  # among so many clusters, reading an item's lines takes about as long as finding its list
_FEWEST_COMMON = 256
_OUTGROWN = 2.5  # an index is rebuilt for so many times the lines; new slots rebuild it at 2 anyway
_LOW_DIGITS = 4  # the digits of a counter that stay in registers
_STRETCH = 2**_LOW_DIGITS  # so many items can overflow the low digits only once
_GROUPS_AHEAD = 12  # about as many as a basket of usual length can have on their way from memory
_ANY = 255

# Three more lines follow those of the common items.
_NO_RARE = 0  # the members that share no rare item with the basket being probed; all, between probes
_ALL_MISS = 1  # stands for each of the basket's other rare items
_NONE_MISS = 2  # pads the items to a multiple of four
_EXTRA_LINES = 3


class BasketIndex(NamedTuple):
    members: Members
    postings: Postings
    n_common: int
    n_groups: int  # an item's lines lie side by side, so that the CPU can stream them from memory
    absent: np.ndarray  # uint64 [item * n_groups + group, LANE_WORDS]: the members that lack a common item
    counters: np.ndarray  # uint64 [digit * n_groups + group, LANE_WORDS]: where each count starts
    first_digits: np.ndarray  # int64 [band + 1]: each band has the digits that its lengths need, then `out`
    most: np.ndarray  # int32 [band, group + 1]: the highest budget there has been; the last is of all groups
    allowed: np.ndarray  # uint8 [band, place]: budget + 1, or _ANY; small, as every cluster met is looked up
    tallies: np.ndarray  # [place]: base + shared rare items; below the base if not met in this probe
    base: np.ndarray  # int64 [2]: the base and its limit; raising it for each probe spares clearing tallies
    met: np.ndarray  # int32 [place + 1], scratch: the members to compare with the basket
    lines: np.ndarray  # uint32, scratch: the first group's lines to add up, beginning with the common items'
    items: np.ndarray  # uint32, scratch: the basket's rare items, or all those of a member that enters
    digits: np.ndarray  # uint64 [digit, LANE_WORDS], scratch
    flips: FlipLog  # this and the next are empty unless the index is brief
    held: np.ndarray  # uint64: a bit for each item that some member has held

    @classmethod
    def empty(cls, members: Members, store: BasketStore, n_cells: int) -> "BasketIndex":
        n_slots, bands = len(members.slots), store.rule.bands
        n_common = _n_common(store, members.is_brief)
        groups = -(-n_slots // BIT_LANES) | 1  # odd, so that one group's lines use all sets of the cache
        n_lines = [max(length.bit_length(), _LOW_DIGITS) + 1 for length in bands["longest"].tolist()]
        tally = np.uint16 if len(store.rule.alone) < 2**14 else np.int32  # short ones stay in the cache
        return cls(
            members,
            Postings.empty(store.n_items, _most_postings(store, n_cells)),
            n_common,
            groups,
            aligned_empty(((n_common + _EXTRA_LINES) * groups, LANE_WORDS), np.uint64),
            aligned_empty((sum(n_lines) * groups, LANE_WORDS), np.uint64),
            np.cumsum([0, *n_lines]),
            np.full((len(bands), groups + 1), -1, np.int32),
            np.empty((len(bands), groups * BIT_LANES + 64), np.uint8),
            np.empty(groups * BIT_LANES, tally),
            np.array([1, np.iinfo(tally).max - len(store.rule.alone)]),
            np.empty(n_slots + 1, np.int32),
            np.empty(len(store.rule.alone) + 4, np.uint32),
            np.empty(store.n_items + 1, np.uint32),
            aligned_empty((max(n_lines), LANE_WORDS), np.uint64),
            FlipLog.empty(store.n_items + len(bands) if members.is_brief else 0),
            np.zeros(store.n_items // 64 + 1 if members.is_brief else 0, np.uint64),
        )

    def has_room(self, store: BasketStore, n_cells: int) -> bool:
        return (
            len(self.members.places) == len(store.clusters)
            and _n_common(store, self.members.is_brief) <= _OUTGROWN * self.n_common
            and self.postings.has_room(_most_postings(store, n_cells))
        )

    def clear(self) -> None:
        """A group is wiped when its first member enters."""
        clear_postings(self.postings)
        clear_flips(self.flips)
        for word in range(len(self.held)):
            self.held[word] = 0
        for band in range(len(self.most)):
            self.most[band, -1] = -1

    def enter(self, store: BasketStore, slot: int) -> None:
        place = signed(self.members.places[slot])
        if place % BIT_LANES == 0:
            _wipe(self, place // BIT_LANES)
        n_items = list_items(store.cells, store.tables[slot], self.items)
        _flip(self, self.items[:n_items], place, signed(1))
        for band in range(len(self.most)):
            if store.budgets[slot, band] >= 0:
                _set_budget(self, place, band, signed(store.budgets[slot, band]))

    def follow(self, store: BasketStore, slot: int, step: int) -> None:
        place = signed(self.members.places[slot])
        _flip(self, store.flipped[1 : store.flipped[0] + 1], place, step)
        for band in range(len(self.most)):
            if store.rebudgeted[band]:
                _set_budget(self, place, band, signed(store.budgets[slot, band]))

    def log_shift(self, store: BasketStore, slot: int) -> bool:
        return log_flips(self.flips, store, slot)

    def probe_logged(
        self, store: BasketStore, row: np.ndarray, length: int, home: int, found: np.ndarray, end: int
    ) -> int:
        return list_flippers(self.flips, store, row, home, found, end)

    def expect_probe(self, store: BasketStore, row: np.ndarray, home: int) -> None:
        if self.members.size[0] > BIT_LANES:
            n_rare = _split(self, row)
            for at in range(n_rare):
                prefetch(self.postings.lists, self.items[at])
            if n_rare <= self.most[store.rule.band_of[len(row)], -1]:
                _prefetch_lines(self, len(row) - n_rare)
                if home != NOWHERE:
                    prefetch_lone(store, home, row)

    def probe(
        self, store: BasketStore, row: np.ndarray, length: int, home: int, found: np.ndarray, end: int
    ) -> int:
        band = signed(store.rule.band_of[length])
        budget = self.most[band, -1]
        self.members.effort[SPENT] += 2 * length
        if budget < 0 or (self.members.is_brief and _held_by_none(self.held, row) > budget):
            return end
        n_rare = _split(self, row)
        base, needed = _next_base(self.base, self.tallies[: self.members.size[0]], n_rare), n_rare - budget
        n_postings = fetch_lists(self.postings, self.items[:n_rare])
        counting = _worth_counting(needed, n_postings, self.members.size[0], length, n_rare)
        n_met = _tally_rare(self, n_rare, base, 2 if counting else needed, counting)
        n_met = _keep_in_budget(self.met, n_met, self.tallies, base + n_rare, self.allowed[band])
        if counting:
            n_met = _count_misses(self, band, length, n_rare, base, n_met)
        self.members.effort[SPENT] += 10 * n_rare + 2 * n_postings + n_met * (4 + length - n_rare)
        for at in range(n_met):
            place = unsigned(self.met[at])
            slot = signed(self.members.slots[place])
            prefetch(store.clusters, slot)
            misses = n_rare - max(self.tallies[place] - base, 0)
            misses += _lacked(self.absent, self.lines, length - n_rare, place)
            if min(misses, _ANY - 1) < self.allowed[band, place] and slot != home:
                end = list_candidate(found, end, store.clusters, slot, length, misses, store.rule.power)
        return end


def _n_common(store: BasketStore, is_brief: bool) -> int:
    """How many items get lines: more if wide clusters would make lists long, or if few make lines cheap."""
    n_slots = len(store.clusters)
    bits = 0 if is_brief else min(_FEWEST_BITS + _FEWEST_BITS * _FEW_SLOTS // n_slots, _MOST_BITS)
    return min(max(bits * int(store.totals[1]) // n_slots, _FEWEST_COMMON), store.n_items)


def _most_postings(store: BasketStore, n_cells: int) -> int:
    """The most postings there can be once the clusters have gained `n_cells` more items."""
    return int(store.totals[1]) + n_cells


@inline
def _next_base(base: np.ndarray, tallies: np.ndarray, n_rare: int) -> int:
    if base[0] > base[1]:
        for place in range(len(tallies)):
            tallies[place] = 0
        base[0] = 1
    base[0] += n_rare + 1
    return base[0] - n_rare - 1


@inline
def _held_by_none(held: np.ndarray, row: np.ndarray) -> int:
    """The misses that a row has in every member. With few members, that settles most rows at once."""
    misses = len(row)
    for at in range(len(row)):
        item = unsigned(np.uint32(row[at]))
        misses -= signed(held[item >> unsigned(6)] >> (item & unsigned(63)) & ONE)
    return misses


@inline
def _split(index: BasketIndex, row: np.ndarray) -> int:
    """Lists the `lines` of the row's common items, and its rare `items`. Returns how many are rare."""
    n_rare = 0
    for at in range(len(row)):  # writing to both lists saves an unpredictable branch
        index.lines[unsigned(at - n_rare)], index.items[unsigned(n_rare)] = row[at] * index.n_groups, row[at]
        n_rare += row[at] >= index.n_common
    return n_rare


@inline
def _prefetch_lines(index: BasketIndex, n_common: int) -> None:
    """Asks for the first groups' lines all at once. A longer run is streamed by the CPU itself."""
    for group in range(min(-(-index.members.size[0] // BIT_LANES), _GROUPS_AHEAD)):
        for at in range(n_common):
            prefetch(index.absent, index.lines[at] + group)


@inline
def _worth_counting(needed: int, n_postings: int, n_members: int, length: int, n_rare: int) -> bool:
    """Whether to count misses in all members, if a candidate must share `needed` of the rare items.

    If it needs none, only a count can find it. If it needs one, comparing all who hold one may be cheaper.
    """
    count_is_cheaper = n_postings * (length - n_rare) > (n_members // BIT_LANES + 1) * (length + _LOW_DIGITS)
    return needed < 1 or (needed == 1 and count_is_cheaper)


@inline
def _tally_rare(index: BasketIndex, n_rare: int, base: int, needed: int, counting: bool) -> int:
    """Lists in `met` the members that share the `needed` rare items, and returns how many.

    For `counting`, all that share any are also taken off the _NO_RARE line.
    """
    absent, tallies, met, postings = index.absent, index.tallies, index.met, index.postings
    no_rare, enough = unsigned(_extra_line(index, _NO_RARE)), base + needed
    n_met = 0
    for at in range(n_rare):
        holders = postings.lists[index.items[at]]
        for cell in range(unsigned(holders.start), unsigned(holders.start + holders.size)):
            place = unsigned(np.uint32(postings.places[cell]))
            tally = max(tallies[place], base) + 1
            tallies[place] = tally
            met[unsigned(n_met)] = place
            n_met += tally == enough
            if counting:
                group, word, bit = lane_of(place)
                absent[no_rare + group, word] &= ~(ONE << bit)
    return n_met


@inline
def _keep_in_budget(met: np.ndarray, n_met: int, tallies: np.ndarray, full: int, allowed: np.ndarray) -> int:
    """Keeps the members whose misses among the rare items alone are within budget.

    `full` is the tally of one that shares them all. A branch in the loop would be unpredictable.
    """
    kept = 0
    for at in range(n_met):
        place = unsigned(met[at])
        met[unsigned(kept)] = place
        kept += min(full - tallies[place], _ANY - 1) < allowed[place]
    return kept


@inline
def _count_misses(index: BasketIndex, band: int, length: int, n_rare: int, base: int, n_met: int) -> int:
    """Adds to `met` the members within budget that share one rare item at most. Returns its new length."""
    for at in range(length - n_rare, length):
        index.lines[unsigned(at)] = _extra_line(index, _NO_RARE if at == length - 1 else _ALL_MISS)
    for at in range(4):
        index.lines[unsigned(length + at)] = _extra_line(index, _NONE_MISS)
    first, n_digits = _counter_of(index, band)
    n_counted = 0
    for group in range(-(-index.members.size[0] // BIT_LANES)):
        if n_rare - 1 <= index.most[unsigned(band), unsigned(group)]:
            n_counted += 1
            out = _lanes_out(index, group, first + group, n_digits, length)
            n_met = _meet_the_rest(index, out, group, base + 2, n_met)
        if n_rare:
            store_vector(index.absent, _extra_line(index, _NO_RARE) + group, in_all_lanes(ALL_BITS))
    index.members.effort[SPENT] += n_counted * (length + _LOW_DIGITS)
    return n_met


@inline
def _counter_of(index: BasketIndex, band: int) -> tuple[int, int]:
    """The line at which the band's counter starts for the first group, and its number of digits."""
    first = index.first_digits[band]
    return first * index.n_groups, index.first_digits[band + 1] - first - 1


@inline
def _extra_line(index: BasketIndex, which: int) -> int:
    return (index.n_common + which) * index.n_groups


@inline
def _lanes_out(index: BasketIndex, group: int, first: int, n_digits: int, length: int) -> Any:
    """The lanes that are out once the basket's lines are added to the counter that starts at line `first`."""
    absent, counters, digits, apart = (
        index.absent[unsigned(group) :],
        index.counters,
        index.digits,
        index.n_groups,
    )
    d0, d1 = load_vector(counters, first), load_vector(counters, first + apart)
    d2, d3 = load_vector(counters, first + 2 * apart), load_vector(counters, first + 3 * apart)
    out = load_vector(counters, first + n_digits * apart)
    for digit in range(_LOW_DIGITS, n_digits):
        store_vector(digits, digit, load_vector(counters, first + digit * apart))
    at = 0
    while at < length:
        overflow, last = in_all_lanes(unsigned(0)), min(at + _STRETCH, length)
        while at < last:
            carry, d1, d0 = add_four(absent, index.lines, at, d1, d0)
            carry, d2 = half_add(d2, carry)
            carry, d3 = half_add(d3, carry)
            overflow = either(overflow, carry)
            at += 4
        for digit in range(_LOW_DIGITS, n_digits):
            overflow, high = half_add(load_vector(digits, digit), overflow)
            store_vector(digits, digit, high)
        out = either(out, overflow)
        if at < length and not words_with_zeros(out):
            break
    return out


@inline
def _meet_the_rest(index: BasketIndex, out: Any, group: int, listed: int, n_met: int) -> int:
    """Adds to `met` the members that are not `out`, unless their tallies show that they are `listed`."""
    words = words_with_zeros(out)
    store_vector(index.digits, 0, out)
    while words:
        word = lowest_bit(words)
        words &= words - ONE
        first, left = unsigned(group * BIT_LANES + 64 * signed(word)), ~index.digits[0, word]
        while left:
            place = first + lowest_bit(left)
            left &= left - ONE
            index.met[unsigned(n_met)] = place
            n_met += index.tallies[place] < listed
    return n_met


@inline
def _lacked(absent: np.ndarray, lines: np.ndarray, n_items: int, place: int) -> int:
    """How many of the basket's common items a member lacks."""
    group, word, bit = lane_of(place)
    lacked = unsigned(0)
    for at in range(unsigned(n_items)):
        lacked += absent[lines[at] + group, word] >> bit & ONE
    return signed(lacked)


@not_inlined
def _wipe(index: BasketIndex, group: int) -> None:
    """Empties a group. A lane without a member lacks every item, and is out from the start."""
    most, allowed = index.most, index.allowed
    for lines in (index.absent, index.counters):
        for line in range(group, len(lines), index.n_groups):
            store_vector(lines, line, in_all_lanes(ALL_BITS))
    store_vector(index.absent, _extra_line(index, _NONE_MISS) + group, in_all_lanes(unsigned(0)))
    for band in range(len(most)):
        most[band, group] = -1
        for place in range(unsigned(group * BIT_LANES), unsigned(group * BIT_LANES + BIT_LANES)):
            allowed[band, place] = 0
    for place in range(unsigned(group * BIT_LANES), unsigned(group * BIT_LANES + BIT_LANES)):
        index.tallies[place] = 0


@inline
def _flip(index: BasketIndex, items: np.ndarray, place: int, step: int) -> None:
    """A member has gained these items (step 1) or lost them (step -1)."""
    group, word, bit = lane_of(place)
    postings, n_common = index.postings, index.n_common
    for at in range(len(items)):
        if index.members.is_brief:
            index.held[items[at] >> 6] |= ONE << unsigned(items[at] & 63)
        prefetch(postings.lists, max(items[at], n_common))
    for at in range(len(items)):
        if items[at] < n_common:
            index.absent[items[at] * unsigned(index.n_groups) + group, word] ^= ONE << bit
        elif step > 0:
            post(postings, signed(items[at]), place)
        else:
            unpost(postings, signed(items[at]), place)


@inline
def _set_budget(index: BasketIndex, place: int, band: int, budget: int) -> None:
    group = lane_of(place)[0]
    index.most[band, group] = max(index.most[band, group], budget)
    index.most[band, -1] = max(index.most[band, -1], budget)
    index.allowed[band, unsigned(place)] = min(budget + 1, _ANY)
    first, n_digits = _counter_of(index, band)
    set_start(index.counters, first + signed(group), index.n_groups, n_digits, place, budget)
