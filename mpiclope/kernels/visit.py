"""Visits to transactions: score this rank's clusters, and move the transaction.

A visit looks at two kinds of cluster. Those reshaped since the last visit are in an index, and a probe
finds which of them can win. Of the rest, only the candidates that the last visit found can.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.jit import inline, lean_kernel
from mpiclope.kernels import steps
from mpiclope.kernels.bits import signed, unsigned
from mpiclope.kernels.steps import NOWHERE, admit

# MAXLOC gives a tie to the lower index. With age + 1 for a cluster, that is the rule's order of choice.
STAY = 0
NEW = 2**31 - 1


class Candidates(NamedTuple):
    """The clusters of this rank that can win each transaction of a block."""

    starts: np.ndarray  # int64 [t + 1]
    pairs: np.ndarray  # int32 [candidate, 2]: slot and misses
    scores: np.ndarray  # float64 [candidate]: DeltaAdd


class Block(NamedTuple):
    starts: np.ndarray  # int64 [t + 1]
    cells: np.ndarray  # row t is cells[starts[t]:starts[t + 1]], in the layout's form
    first_visit: int  # the number of the visit to row 0; a cluster's age is its founding visit's number
    homes: np.ndarray  # int32 [t]: the slot of its cluster; NOWHERE if on another rank, or in none
    ages: np.ndarray  # int32 [t]: the age of its cluster; -1 if in none
    known: Candidates  # from the last visit
    found: Candidates  # by this one


@lean_kernel
def decide(store: Any, index: Any, block: Block, free: np.ndarray, first: int, last: int) -> int:
    """Visits and moves rows `first:last`, for a rank that holds all clusters.

    Returns the row at which it stopped: early, if it ran out of `free` slots or of room for candidates.
    """
    for t in range(first, last):
        if free[0] == 0 or not has_room(block.known, block.found, index.members.size[0], t):
            return t
        row = block.cells[block.starts[t] : block.starts[t + 1]]
        length, home = steps.length_of(store, row), signed(block.homes[t])
        score_candidates(store, index, row, length, home, block.known, block.found, t, True)
        stay = -steps.score_remove(store, home, row, length) if home != NOWHERE else -np.inf
        _, choice, target = best_offer(store.clusters, block.found, t, home, stay, store.rule.alone[length])
        if choice != STAY:
            if choice == NEW:
                target = found_cluster(store.clusters, free, block.first_visit + t)
            for slot, step in ((home, -1), (target, 1)):
                if slot != NOWHERE:
                    move(store, index, slot, row, length, step, block.first_visit + t)
            block.homes[t], block.ages[t] = target, store.clusters[target].age
    return last


@lean_kernel
def reindex(store: Any, index: Any, slots: np.ndarray) -> None:
    """Makes these int32 slots the index's only members."""
    steps.clear(index)
    for place in range(index.members.size[0]):
        index.members.places[index.members.slots[place]] = NOWHERE
    index.members.size[0] = 0
    for place in range(len(slots)):
        admit(index.members, slots[place])
        steps.enter(index, store, signed(slots[place]))


@lean_kernel
def load(store: Any, starts: np.ndarray, items: np.ndarray, counts: np.ndarray) -> None:
    """Gives the first slots these histograms. Their sizes, areas and widths are already set."""
    for slot in range(len(starts) - 1):
        first, last = starts[slot], starts[slot + 1]
        steps.fill(store, slot, items[first:last], counts[first:last])


@inline
def has_room(known: Candidates, found: Candidates, n_members: int, t: int) -> bool:
    return found.starts[t] + known.starts[t + 1] - known.starts[t] + n_members < len(found.scores)


@inline
def score_candidates(
    store: Any,
    index: Any,
    row: np.ndarray,
    length: int,
    home: int,
    known: Candidates,
    found: Candidates,
    t: int,
    afresh: bool,
) -> None:
    """Fills in row t of `found`. Unless `afresh`, only disturbed clusters are scored again.

    The row's own cluster is listed too, for the time after the row has left it.
    """
    end = found.starts[t]
    for place in range(unsigned(known.starts[t]), unsigned(known.starts[t + 1])):
        slot = np.uint32(known.pairs[place, 0])
        found.pairs[end, 0], found.pairs[end, 1] = slot, known.pairs[place, 1]
        if not afresh:
            found.scores[end] = known.scores[place]
        end += index.members.places[slot] == NOWHERE and (store.clusters[slot].size > 0 or not afresh)
    if index.members.size[0]:
        end = steps.probe(index, store, row, length, found.pairs, end)
    found.starts[t + 1] = end
    for place in range(unsigned(found.starts[t]), unsigned(end)):
        slot, misses = np.uint32(found.pairs[place, 0]), signed(found.pairs[place, 1])
        if slot != home and (afresh or store.clusters[slot].disturbed):
            found.scores[place] = steps.score_add(store, slot, row, length, misses)


@inline
def best_offer(
    clusters: np.ndarray, found: Candidates, t: int, home: int, stay: float, alone: float
) -> tuple[float, int, int]:
    """The score, MAXLOC index and slot of row t's best choice on this rank."""
    best, choice, target = alone, NEW, NOWHERE
    if home != NOWHERE and stay >= best:
        best, choice, target = stay, STAY, home
    for place in range(unsigned(found.starts[t]), unsigned(found.starts[t + 1])):
        slot, score = np.uint32(found.pairs[place, 0]), found.scores[place]
        if score >= best and slot != home and (score > best or clusters[slot].age + 1 < choice):
            best, choice, target = score, clusters[slot].age + 1, signed(slot)
    return best, choice, target


@inline
def found_cluster(clusters: np.ndarray, free: np.ndarray, age: int) -> int:
    """Takes a slot from `free`, an int32 stack whose element 0 is its height."""
    slot = signed(free[free[0]])
    free[0] -= 1
    clusters[slot].age = age
    return slot


@inline
def move(store: Any, index: Any, slot: int, row: np.ndarray, length: int, step: int, visit: int) -> bool:
    """Adds the row to a cluster (step 1) or removes it (step -1). Was the cluster reshaped?"""
    reshaped = steps.shift(store, slot, row, length, step)
    if reshaped:
        store.clusters[slot].reshaped = max(visit, store.clusters[slot].reshaped)
    track(store, index, slot, step, reshaped)
    return reshaped


@inline
def track(store: Any, index: Any, slot: int, step: int, reshaped: bool) -> None:
    """Keeps an index true after a shift."""
    if index.members.places[slot] != NOWHERE:
        steps.follow(index, store, slot, step)
    elif reshaped:
        admit(index.members, slot)
        steps.enter(index, store, slot)
