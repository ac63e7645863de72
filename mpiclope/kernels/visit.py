"""Visits to transactions: score this rank's clusters, and move the transaction.

A cluster that no row has joined or left scores what it scored a pass ago. So each row keeps a *ceiling*: the
best score, at its last visit, among the clusters that it did not choose. The next visit probes only the
clusters *touched* since then. If the best choice among those is under the ceiling, it probes them all.

Kernels take a tuple of `indexes`, of which the first `n_indexes` are in use. The first holds every cluster,
and each later one fewer. An index's place in the tuple is its *level*.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline, inline_source, lean_kernel
from mpiclope.kernels import steps
from mpiclope.kernels.bits import prefetch, signed, unsigned
from mpiclope.kernels.steps import NOWHERE, admit

# MAXLOC gives a tie to the lower index. A cluster's index is its age + 1, so these two put the
# choices in the rule's order: stay, then the oldest cluster, then a new one.
STAY = 0
NEW = 2**31 - 1
_AHEAD = 6  # rows
_FREED = -1  # the age of a slot that is back on the stack of free ones


class Block(NamedTuple):
    starts: np.ndarray  # int64 [t + 1]
    cells: np.ndarray  # row t is cells[starts[t]:starts[t + 1]], in the layout's form
    first_visit: int  # the number of the visit to row 0; a cluster's age is its founding visit's number
    since: int  # `first_visit` a pass ago; 0 if every cluster is to be probed, and ceilings do not count
    homes: np.ndarray  # int32 [t]: the slot of its cluster; NOWHERE if on another rank, or in none
    ceilings: np.ndarray  # float64 [t]
    n_held: np.ndarray  # int64 [1]: this rank's clusters


@lean_kernel
def decide(
    store: Any, indexes: Any, n_indexes: int, block: Block, found: np.ndarray, free: np.ndarray, first: int
) -> int:
    """Visits and moves the rows from `first` on, for a rank that holds all clusters.

    Returns the row at which it stopped, early if it ran out of `free` slots. `found` is scratch.
    """
    t, last, in_doubt = first, len(block.homes), False
    while t < last and free[0]:
        level, until = (0, t + 1) if in_doubt else (n_indexes - 1, last)
        t = _decide_rows(store, indexes, n_indexes, level, block, found, free, t, until)
        in_doubt = t < until
    return t


@inline_source
def _decide_rows(
    store: Any,
    indexes: Any,
    n_indexes: int,
    level: int,
    block: Block,
    found: np.ndarray,
    free: np.ndarray,
    first: int,
    last: int,
) -> int:
    """Probes one index, since picking it anew for each row is slow. Stops at a row that needs another."""
    clusters, index = store.clusters, indexes[level]
    for t in range(first, last):
        _look_ahead(index, store, block, t)
        row = block.cells[block.starts[t] : block.starts[t + 1]]
        length, home = steps.length_of(store, row), signed(block.homes[t])
        end = steps.probe(index, store, row, length, home, found, signed(0))
        if level and end == 0 and clusters[home].touched < block.since:
            continue  # nothing that it depends on has changed
        stay = -steps.score_remove(store, home, row, length) if home != NOWHERE else -np.inf
        score, choice, target = best_offer(clusters, found[:end], home, stay, store.rule.alone[length])
        ceiling = block.ceilings[t] if level else -np.inf
        if not clears(score, choice, ceiling) or (choice == NEW and free[0] == 0):
            return t
        block.ceilings[t] = max(ceiling, best_rival(found[:end], target))
        if choice != STAY:
            if choice == NEW:
                target = start_cluster(clusters, free, block.first_visit + t)
            for slot, step in ((home, -1), (target, 1)):
                if slot != NOWHERE:
                    move(store, indexes, n_indexes, n_indexes, block, slot, row, length, step)
            block.homes[t] = target
    return last


@inline
def probe_in_turn(
    index: Any,
    store: Any,
    block: Block,
    t: int,
    last: int,
    sifted: tuple[int, int],
    length: int,
    found: np.ndarray,
    end: int,
) -> tuple[int, tuple[int, int]]:
    """`probe` for row t. Unless the index is brief, no row may move until all before `last` have had a turn.

    `sifted` is the range of rows that the index has sifted: an empty one, or what the last call returned.
    """
    row, home = (
        block.cells[block.starts[unsigned(t)] : block.starts[unsigned(t + 1)]],
        signed(block.homes[unsigned(t)]),
    )
    if not index.members.is_brief:
        _look_ahead(index, store, block, t)
    if t >= sifted[1]:
        sifted = t, t + steps.sift(index, store, block.starts[t : last + 1], block.cells)
    if t < sifted[1]:
        return steps.probe_sifted(index, store, t - sifted[0], row, home, found, end), sifted
    return steps.probe(index, store, row, length, home, found, end), sifted


@inline
def _look_ahead(index: Any, store: Any, block: Block, t: int) -> None:
    """Asks the cache for what the visits after row t will read."""
    if t + _AHEAD < len(block.homes):
        prefetch(store.clusters, signed(block.homes[unsigned(t + _AHEAD)]))
        steps.expect_score(store, signed(block.homes[unsigned(t + _AHEAD)]))
        row = block.cells[block.starts[unsigned(t + 1)] : block.starts[unsigned(t + 2)]]
        steps.expect_probe(index, store, row, signed(block.homes[unsigned(t + 1)]))


@lean_kernel
def survey(clusters: np.ndarray, slots: np.ndarray, since: int, touched: np.ndarray, free: np.ndarray) -> int:
    """Lists those of the `slots` that were `touched` since this visit, and returns how many.

    Slots that have been emptied go back on the `free` stack.
    """
    n_touched = 0
    for place in range(len(slots)):
        cluster = clusters[np.uint32(slots[place])]
        if cluster.size:
            touched[unsigned(n_touched)] = slots[place]
            n_touched += cluster.touched >= since
        elif cluster.age != _FREED:
            cluster.age = _FREED
            free[0] += 1
            free[free[0]] = slots[place]
    return n_touched


@lean_kernel
def reindex(store: Any, index: Any, slots: np.ndarray) -> None:
    """Makes these int32 slots the index's only members."""
    vacate(index)
    for place in range(len(slots)):
        admit(index.members, signed(slots[place]))
        steps.enter(index, store, signed(slots[place]))


@inline
def vacate(index: Any) -> None:
    steps.clear(index)
    for place in range(index.members.size[0]):
        index.members.places[index.members.slots[place]] = NOWHERE
    index.members.size[0] = 0


@lean_kernel
def load(store: Any, starts: np.ndarray, items: np.ndarray, counts: np.ndarray) -> None:
    """Gives the first slots these histograms. Their sizes, areas and widths are already set."""
    for slot in range(len(starts) - 1):
        first, last = starts[slot], starts[slot + 1]
        steps.fill(store, slot, items[first:last], counts[first:last])


@inline
def clears(score: float, choice: int, ceiling: float) -> bool:
    """Whether this choice beats any cluster that scores at most `ceiling`. Only staying wins a tie."""
    return score > ceiling or (score == ceiling and choice == STAY)


@inline
def best_offer(
    clusters: np.ndarray, found: np.ndarray, home: int, stay: float, alone: float
) -> tuple[float, int, int]:
    """The score, MAXLOC index and slot of the best choice on this rank."""
    best, choice, target = alone, NEW, NOWHERE
    if home != NOWHERE and stay >= best:
        best, choice, target = stay, STAY, home
    for place in range(len(found)):
        slot, score = unsigned(found[place].slot), found[place].score
        if score >= best and (score > best or clusters[slot].age + 1 < choice):
            best, choice, target = score, clusters[slot].age + 1, signed(slot)
    return best, choice, target


@inline
def best_rival(found: np.ndarray, target: int) -> float:
    best = -np.inf
    for place in range(len(found)):
        score = found[place].score if found[place].slot != target else best
        best = score if score > best else best  # the built-in max is slower, as it looks for NaN
    return best


@inline
def start_cluster(clusters: np.ndarray, free: np.ndarray, age: int) -> int:
    """Takes a slot from `free`, an int32 stack whose element 0 is its height."""
    slot = signed(free[free[0]])
    free[0] -= 1
    clusters[slot].age = age
    return slot


@inline_source
def move(
    store: Any,
    indexes: Any,
    n_indexes: int,
    n_eager: int,
    block: Block,
    slot: int,
    row: np.ndarray,
    length: int,
    step: int,
) -> None:
    """Adds the row to a cluster (step 1) or removes it (step -1).

    The cluster enters the first `n_eager` indexes in any case, and the rest if its items or budgets change.
    """
    reshaped = steps.shift(store, slot, row, length, step)
    cluster = store.clusters[slot]
    is_news, cluster.touched = reshaped or cluster.touched != block.first_visit, block.first_visit
    if cluster.size == (step > 0):
        block.n_held[0] += step
    for level in range(n_indexes if is_news else 0):
        index = indexes[level]
        if index.members.places[slot] != NOWHERE:
            if reshaped:
                steps.follow(index, store, slot, step)
        elif level < n_eager or (reshaped and not steps.log_shift(index, store, slot)):
            admit(index.members, slot)
            steps.enter(index, store, slot)


@inline
def disturb(clusters: np.ndarray, disturbed: np.ndarray, slot: int) -> None:
    """Marks a cluster, if there is one, and lists it on the stack of `disturbed` slots."""
    if slot != NOWHERE and not clusters[unsigned(slot)].disturbed:
        clusters[unsigned(slot)].disturbed = True
        disturbed[0] += 1
        disturbed[unsigned(disturbed[0])] = slot


@inline
def forget_disturbed(clusters: np.ndarray, disturbed: np.ndarray) -> None:
    for place in range(1, disturbed[0] + 1):
        cluster = clusters[np.uint32(disturbed[place])]
        cluster.disturbed = cluster.stale = False
    disturbed[0] = 0


@inline
def keep_untouched(clusters: np.ndarray, since: int, found: np.ndarray, first: int, last: int) -> int:
    """Drops the touched clusters: they are listed already, and may now hold later rows of the window."""
    for place in range(first, last):
        if clusters[found[place].slot].touched < since:
            found[first] = found[place]
            first += 1
    return first
