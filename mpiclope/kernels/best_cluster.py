"""Finds each row's highest DeltaAdd among fixed clusters, for tables and baskets alike.

A score depends only on the cluster's *shape* (N, S and W), the row's length and its *hits*, the items that
the cluster already holds. It rises with the hits. Clusters stand in slots by shape, and 512 slots make a
*group*. A row's hits are counted in a whole group at once, with a vector of bits for each binary digit. The
group's clusters are then scored from the most hits down, until none of its shapes could match the best.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.bits import (
    ONE,
    either,
    full_add,
    half_add,
    lowest_bit,
    signed,
    unsigned,
    words_with_zeros,
)
from mpiclope.kernels.counters import add_four, lane_of
from mpiclope.kernels.rule import delta_add
from mpiclope.kernels.vectors import BIT_LANES, in_all_lanes, load_vector, store_vector

LOW_DIGITS = 4  # every counter has at least these digits, which stay in registers while items are added


class FixedClusters(NamedTuple):
    """A common item has a vector of bits for each group. A rare one has a list of the slots that hold it."""

    shapes: np.ndarray  # CLUSTER [shape]
    shape_starts: np.ndarray  # int64 [shape + 1]: its first slot. Within a shape, the oldest comes first.
    shape_of: np.ndarray  # int32 [slot]
    ages: np.ndarray  # int64 [slot]
    labels: np.ndarray  # int32 [slot]
    vector_of: np.ndarray  # int64 [item]: where a common item's vectors start in `holds`; 0 for a rare item
    holds: np.ndarray  # uint64 [vector, LANE_WORDS]; those from 0 are of an item that no slot holds
    holder_starts: np.ndarray  # int64 [item + 1], into `holders`
    holders: np.ndarray  # int32
    power: np.ndarray


class Hits(NamedTuple):
    """Scratch for one row at a time."""

    vectors: np.ndarray  # int64 [longest row + 4]: `vector_of` for the row's common items, then zeros
    counters: np.ndarray  # uint64 [group * digit + 1, LANE_WORDS]; the last vector is a spare
    most: np.ndarray  # int64 [group]: none of its clusters has more hits
    limits: np.ndarray  # float64 [hits, group]: what `_limit` has found for rows of this length, or NaN


@lean_kernel
def best_clusters(
    fixed: FixedClusters, rows: tuple, order: np.ndarray, hits: Hits, labels: np.ndarray, scores: np.ndarray
) -> None:
    """Writes `labels` and `scores` for the rows in `order`, which have items and are sorted by length."""
    (starts, items), length, n_digits = rows, 0, signed(LOW_DIGITS)
    for t in order:
        row = items[starts[t] : starts[t + 1]]
        if len(row) != length:
            length = len(row)
            hits.limits[: length + 1] = np.nan
            while length >> n_digits:
                n_digits += 1
        if n_digits == LOW_DIGITS:  # given a constant, the compiler unrolls the loops over digits
            scores[t], slot = _best(fixed, row, signed(LOW_DIGITS), hits)
        else:
            scores[t], slot = _best(fixed, row, n_digits, hits)
        labels[t] = fixed.labels[slot]


@inline
def _best(fixed: FixedClusters, row: np.ndarray, n_digits: int, hits: Hits) -> tuple[float, int]:
    """The most promising group goes first, so that one comparison rules out most of the others."""
    length, groups = len(row), range(len(hits.most))
    n_common = _count_rare(fixed, row, n_digits, hits)
    for group in groups:
        _count_common(fixed.holds[group:], group * n_digits, n_common, n_digits, hits)
    if len(hits.most) == 1:
        hits.most[0] = length
        return _best_in(fixed, signed(0), length, n_digits, -np.inf, signed(0), hits)
    for group in groups:
        hits.most[group] = _highest_count(hits.counters, group * n_digits, n_digits)
    first, highest = 0, -np.inf
    for group in groups:
        limit = _limit(fixed, group, length, hits.most[group], hits.limits)
        if limit > highest:
            first, highest = group, limit
    best, winner = _best_in(fixed, first, length, n_digits, -np.inf, signed(0), hits)
    for group in groups:
        if group != first:
            best, winner = _best_in(fixed, group, length, n_digits, best, winner, hits)
    return best, winner


@inline
def _count_rare(fixed: FixedClusters, row: np.ndarray, n_digits: int, hits: Hits) -> int:
    """Starts the counters at the hits among the row's rare items. Lists the others, and returns how many."""
    counters, n_common = hits.counters, 0
    for place in range(len(row)):
        hits.vectors[unsigned(n_common)] = vector = fixed.vector_of[np.uint32(row[place])]
        n_common += vector > 0
    for place in range(4):
        hits.vectors[unsigned(n_common + place)] = 0
    for place in range(len(hits.most) * n_digits):
        store_vector(counters, place, in_all_lanes(unsigned(0)))
    if n_common == len(row):
        return n_common
    for item in row:
        for place in range(fixed.holder_starts[item], fixed.holder_starts[item + 1]):
            group, word, bit = lane_of(signed(fixed.holders[unsigned(place)]))
            digit, carry = group * unsigned(n_digits), ONE << bit
            while carry:
                counters[digit, word], carry = counters[digit, word] ^ carry, counters[digit, word] & carry
                digit += ONE
    return n_common


@inline
def _count_common(holds: np.ndarray, first: int, n_common: int, n_digits: int, hits: Hits) -> None:
    """Adds the listed items to the group whose digits start at vector `first` of the counters."""
    counters = hits.counters
    ones, twos = load_vector(counters, first), load_vector(counters, first + 1)
    fours, eights = load_vector(counters, first + 2), load_vector(counters, first + 3)
    for place in range(0, n_common, 8):
        carry, twos, ones = add_four(holds, hits.vectors, place, twos, ones)
        second_carry = in_all_lanes(unsigned(0))
        if place + 4 < n_common:
            second_carry, twos, ones = add_four(holds, hits.vectors, place + 4, twos, ones)
        carry, fours = full_add(fours, carry, second_carry)
        carry, eights = half_add(eights, carry)
        for digit in range(LOW_DIGITS, n_digits):
            carry, total = half_add(load_vector(counters, first + digit), carry)
            store_vector(counters, first + digit, total)
    for digit, total in enumerate((ones, twos, fours, eights)):
        store_vector(counters, first + digit, total)


@inline
def _differing(counters: np.ndarray, place: int, bit: int) -> Any:
    """The lanes of one digit that do not have this value."""
    return half_add(load_vector(counters, place), in_all_lanes(unsigned(-bit)))[1]


@inline
def _highest_count(counters: np.ndarray, first: int, n_digits: int) -> int:
    """From the top down, a digit is 1 if any lane that is left has a 1 there. Lanes that differ drop out."""
    count, out = 0, in_all_lanes(unsigned(0))
    for digit in range(n_digits - 1, -1, -1):
        words = signed(words_with_zeros(either(out, _differing(counters, first + digit, signed(1)))))
        bit = (words + 255) >> 8  # 1 unless `words` is 0, without a branch to mispredict
        count, out = 2 * count + bit, either(out, _differing(counters, first + digit, bit))
    return count


@inline
def _limit(fixed: FixedClusters, group: int, length: int, n_hits: int, limits: np.ndarray) -> float:
    """No cluster of the group scores more than this with at most so many hits."""
    limit = limits[unsigned(n_hits), unsigned(group)]
    if np.isnan(limit):
        limit, numbers = -np.inf, fixed.shape_of[group * BIT_LANES : (group + 1) * BIT_LANES]
        for shape in fixed.shapes[numbers[0] : numbers[-1] + 1]:
            if shape.width + length - n_hits < len(fixed.power):  # or it would need more items than exist
                limit = max(limit, delta_add(shape, length, length - n_hits, fixed.power))
        # It holds for fewer hits too. Among many misses a few more matter little, so those share this work.
        limits[max(n_hits - (length - n_hits) // 8, 0) : n_hits + 1, group] = limit
    return limit


@inline
def _best_in(
    fixed: FixedClusters, group: int, length: int, n_digits: int, best: float, winner: int, hits: Hits
) -> tuple[float, int]:
    """The best score and its slot, once this group's clusters have had their turn."""
    n_hits, spare = hits.most[unsigned(group)], len(hits.counters) - 1
    while n_hits >= 0 and (best == -np.inf or _limit(fixed, group, length, n_hits, hits.limits) >= best):
        others = in_all_lanes(unsigned(0))
        for digit in range(n_digits):
            others = either(others, _differing(hits.counters, group * n_digits + digit, n_hits >> digit & 1))
        store_vector(hits.counters, spare, others)
        words = words_with_zeros(others)
        while words:
            word, words = lowest_bit(words), words & (words - ONE)
            first, left = group * BIT_LANES + 64 * signed(word), ~hits.counters[spare, word]
            while left and first + signed(lowest_bit(left)) < len(fixed.ages):
                slot = first + signed(lowest_bit(left))
                shape = np.uint32(fixed.shape_of[unsigned(slot)])
                score = delta_add(fixed.shapes[shape], length, length - n_hits, fixed.power)
                if score > best or (score == best and fixed.ages[slot] < fixed.ages[winner]):
                    best, winner = score, slot
                # The rest of this shape would score the same, and they are younger.
                left &= ~ONE << unsigned(min(fixed.shape_starts[shape + ONE] - first, 64) - 1)
        n_hits -= 1
    return best, winner
