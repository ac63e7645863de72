"""One rank's part in deciding a window of rows at once, when every rank has a copy of all the clusters.

Each rank decides its own rows as if no other row of the window moved, and posts a *note* for each that would
move. Those are the first *guesses*. Every rank then makes all the guessed moves in order, and checks each of
its own rows as it passes it. If a row now decides otherwise, its new guess is posted, and the moves are made
again. A decision depends only on the rows before it, so once no guess changes, the guesses are exactly what
deciding one row at a time would give. A row that stays never leaves its rank.

A check looks only at the *disturbed* clusters: those that a changed guess names or used to name. Most of them
only gain or lose a row, and keep their items and budgets. A row's earlier candidates among those are scored
again from their misses, and only the rest are put in an index and probed.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel, not_inlined
from mpiclope.kernels import steps
from mpiclope.kernels.bits import signed, unsigned
from mpiclope.kernels.rule import delta_add
from mpiclope.kernels.steps import NOWHERE
from mpiclope.kernels.visit import (
    NEW,
    STAY,
    Block,
    best_offer,
    best_rival,
    clears,
    disturb,
    forget_disturbed,
    keep_untouched,
    move,
    start_cluster,
    vacate,
)

# A note is these four int32, followed by the row's cells.
_ROW, _HOME, _TARGET, _N_CELLS = range(4)
NOTE_BYTES = 16
_AHEAD = 4  # a replay asks the cache for a move's cluster so many rows before it comes to it
_NEW_SLOT = -2  # as a note's target: the row starts a cluster

# What every rank knows of a row that has been guessed to move.
MOVER = np.dtype([("first_cell", np.int64), ("n_cells", np.int32), ("home", np.int32)], align=True)

# What a rank keeps of each of its own rows while the window is open.
CHOICE = np.dtype(
    [
        ("stay", np.float64),  # -DeltaRemove; NaN until it is first needed
        ("ceiling", np.float64),  # the most that a cluster which was not probed can score
        ("first", np.int32),  # its candidates are found[first:last]
        ("last", np.int32),
    ],
    align=True,
)

# A rank's letter is these four int32, followed by its notes.
N_BYTES, N_NOTES, EFFORT = range(3)
HEAD_BYTES = 16
_MOST_EFFORT = 2**31 - 1


class Mail(NamedTuple):
    """Notes, as two views of the same bytes."""

    numbers: np.ndarray  # int32
    cells: np.ndarray  # of the layout's type


class Guesses(NamedTuple):
    """For one block. Its row t belongs to this rank if t % n_ranks == first_own, as own row t // n_ranks."""

    n_ranks: int
    first_own: int
    wanted: np.ndarray  # int32 [t]: the slot that the guess moves it to; NOWHERE if it stays
    placed: np.ndarray  # int32 [t]: `wanted` as it was when the moves were last made
    founded: np.ndarray  # int32 [t]: the slot that is kept for its new cluster, or NOWHERE
    movers: np.ndarray  # MOVER [t]
    choices: np.ndarray  # CHOICE [own row]
    disturbed: np.ndarray  # int32: a stack of slots whose element 0 is its height
    n_found: np.ndarray  # int64 [1]: the candidates that are kept for this window

    @classmethod
    def blank(cls, n_rows: int, n_ranks: int, first_own: int) -> "Guesses":
        slots = np.full((3, n_rows), NOWHERE, np.int32)
        records = np.empty(n_rows, MOVER), np.empty(n_rows // n_ranks + 1, CHOICE)
        disturbed = np.empty(3 * n_rows + 1, np.int32)
        disturbed[0] = 0
        return cls(
            n_ranks, first_own, slots[0], slots[1], slots[2], *records, disturbed, np.zeros(1, np.int64)
        )


@lean_kernel
def check(
    store: Any,
    indexes: Any,
    n_indexes: int,
    block: Block,
    guesses: Guesses,
    found: np.ndarray,
    inbox: Mail,
    outbox: Mail,
    first: int,
    last: int,
    replay: bool,
) -> int:
    """Decides this rank's rows among `first:last`, and posts a note for each whose guess is wrong.

    A `replay` makes the guessed moves as it goes, and its last index is of the disturbed clusters.
    Returns the row reached, which is early if `found` is full.
    """
    clusters, index = store.clusters, indexes[n_indexes - 1]
    own = (first - guesses.first_own + guesses.n_ranks - 1) // guesses.n_ranks
    next_own, t = guesses.first_own + own * guesses.n_ranks, first
    effort = index.members.effort[0]
    while True:
        while replay and t < min(next_own, last):
            if t + _AHEAD < last and guesses.wanted[unsigned(t + _AHEAD)] != NOWHERE:
                _expect(store, signed(guesses.wanted[unsigned(t + _AHEAD)]))
            if guesses.wanted[unsigned(t)] != guesses.placed[unsigned(t)] or guesses.wanted[unsigned(t)] >= 0:
                guesses.placed[t] = guesses.wanted[t]
                _shift(store, indexes, n_indexes, n_indexes - 1, block, guesses, inbox, t, 1)
            t += 1
        if next_own >= last:
            outbox.numbers[EFFORT] = min(index.members.effort[0] - effort, _MOST_EFFORT)
            return last
        t, choice, start = next_own, guesses.choices[unsigned(own)], guesses.n_found[0]
        if start + 3 * len(clusters) > len(found) - (choice.last - choice.first if replay else 0):
            return t
        row = block.cells[block.starts[unsigned(own)] : block.starts[unsigned(own + 1)]]
        length, home = steps.length_of(store, row), signed(block.homes[unsigned(own)])
        end = steps.probe(index, store, row, length, home, found, start) if index.members.size[0] else start
        if replay:
            noted, end = end, steps.probe_noted(index, store, row, length, home, found, end)
            if home != NOWHERE and clusters[unsigned(home)].stale:
                choice.stay = np.nan
                is_stale = True
            else:
                is_stale = end > start or _any_stale(clusters, found, choice)
            if is_stale:
                end = _carry_over(store, index.members.places, found, choice, length, noted, end)
        else:
            choice.stay, choice.first, choice.last = np.nan, 0, 0
            choice.ceiling = block.ceilings[unsigned(own)] if block.since else -np.inf
            is_stale = not block.since or end > start or clusters[unsigned(home)].touched >= block.since
        if is_stale:
            if np.isnan(choice.stay):
                choice.stay = -steps.score_remove(store, home, row, length) if home != NOWHERE else -np.inf
            alone = store.rule.alone[unsigned(length)]
            score, kind, target = best_offer(clusters, found[start:end], home, choice.stay, alone)
            if not clears(score, kind, choice.ceiling):
                end = _probe_untouched(store, indexes[0], block.since, row, length, home, found, end)
                score, kind, target = best_offer(clusters, found[start:end], home, choice.stay, alone)
                choice.ceiling = -np.inf
            block.ceilings[unsigned(own)] = max(choice.ceiling, best_rival(found[start:end], target))
            choice.first, choice.last, guesses.n_found[0] = start, end, end
            target = NOWHERE if kind == STAY else _own_slot(guesses, t) if kind == NEW else target
            if target != guesses.wanted[unsigned(t)]:
                _post(outbox, t, home, target, row)
        own, next_own = own + 1, next_own + guesses.n_ranks


@inline
def _expect(store: Any, slot: int) -> None:
    if store.clusters[unsigned(slot)].disturbed:
        steps.expect(store, slot)


@inline
def _any_stale(clusters: np.ndarray, found: np.ndarray, choice: Any) -> bool:
    any_stale = False
    for place in range(unsigned(choice.first), unsigned(choice.last)):
        any_stale |= clusters[np.uint32(found[place].slot)].stale
    return any_stale


@inline
def _carry_over(
    store: Any, places: np.ndarray, found: np.ndarray, choice: Any, length: int, noted: int, end: int
) -> int:
    """Appends the row's earlier candidates, unless they are in the index or in `found[noted:end]`."""
    fresh = found[noted:end]
    for place in range(unsigned(choice.first), unsigned(choice.last)):
        slot = np.uint32(found[place].slot)
        is_kept = places[slot] == NOWHERE
        for other in range(len(fresh)):
            is_kept &= fresh[other].slot != slot
        if is_kept:
            found[unsigned(end)] = found[place]
            if store.clusters[slot].stale:
                misses = signed(found[place].misses)
                found[unsigned(end)].score = delta_add(store.clusters[slot], length, misses, store.rule.power)
            end += 1
    return end


@not_inlined
def _probe_untouched(
    store: Any, index: Any, since: int, row: np.ndarray, length: int, home: int, found: np.ndarray, end: int
) -> int:
    return keep_untouched(
        store.clusters, since, found, end, steps.probe(index, store, row, length, home, found, end)
    )


@inline
def _own_slot(guesses: Guesses, t: int) -> int:
    return _NEW_SLOT if guesses.founded[unsigned(t)] == NOWHERE else signed(guesses.founded[unsigned(t)])


@inline
def _post(outbox: Mail, t: int, home: int, target: int, row: np.ndarray) -> None:
    head = outbox.numbers
    note = outbox.numbers[unsigned(head[N_BYTES]) // unsigned(4) :]
    note[_ROW], note[_HOME], note[_TARGET], note[_N_CELLS] = t, home, target, len(row)
    first_cell = unsigned(head[N_BYTES] + NOTE_BYTES) // unsigned(row.itemsize)
    for place in range(unsigned(len(row))):
        outbox.cells[first_cell + place] = row[place]
    head[N_BYTES] += NOTE_BYTES + len(row) * row.itemsize
    head[N_NOTES] += 1


@inline
def _shift(
    store: Any,
    indexes: Any,
    n_indexes: int,
    n_eager: int,
    block: Block,
    guesses: Guesses,
    inbox: Mail,
    t: int,
    step: int,
) -> None:
    """Makes row t's move (step 1) or takes it back (step -1), as far as it concerns disturbed clusters."""
    mover, target = guesses.movers[unsigned(t)], signed(guesses.placed[unsigned(t)])
    if target != NOWHERE:
        for slot, change in ((signed(mover.home), -step), (target, step)):
            if slot != NOWHERE and store.clusters[unsigned(slot)].disturbed:
                store.clusters[unsigned(slot)].stale = True
                row = inbox.cells[mover.first_cell : mover.first_cell + mover.n_cells]
                move(
                    store, indexes, n_indexes, n_eager, block, slot, row, steps.length_of(store, row), change
                )


@lean_kernel
def read_heads(letters: np.ndarray, stride: int, outbox: np.ndarray) -> tuple[int, int, int, int]:
    """Of all ranks' letters: the bytes of the longest, the notes, and the total and the highest effort.

    Unless a letter was cut short by the `stride`, the `outbox` is emptied for the next round.
    """
    longest = n_notes = total = highest = 0
    for head in range(0, len(letters), stride // 4):
        longest, n_notes = max(longest, letters[head + N_BYTES]), n_notes + letters[head + N_NOTES]
        total, highest = total + letters[head + EFFORT], max(highest, letters[head + EFFORT])
    if longest <= stride:
        outbox[N_BYTES], outbox[N_NOTES] = HEAD_BYTES, 0
    return longest, n_notes, total, highest


@lean_kernel
def accept(
    store: Any,
    indexes: Any,
    n_indexes: int,
    block: Block,
    guesses: Guesses,
    inbox: Mail,
    offset: int,
    stride: int,
    free: np.ndarray,
    last: int,
    again: bool,
) -> int:
    """Makes all ranks' notes the guesses, and readies the clusters for a replay. Returns where that starts.

    Rank p's letter is at byte `offset + p * stride` of the `inbox`. If the window,
    which ends at row `last`, is to be replayed `again`, its moves are taken back first.
    """
    clusters, first = store.clusters, last
    forget_disturbed(clusters, guesses.disturbed)
    for letter in range(offset, offset + guesses.n_ranks * stride, stride):
        at = letter + HEAD_BYTES
        for _ in range(inbox.numbers[letter // 4 + N_NOTES]):
            note = inbox.numbers[unsigned(at) // unsigned(4) :]
            t, at = signed(note[_ROW]), at + NOTE_BYTES
            mover = guesses.movers[unsigned(t)]
            mover.first_cell, mover.n_cells, mover.home = (
                at // inbox.cells.itemsize,
                note[_N_CELLS],
                note[_HOME],
            )
            if note[_TARGET] == _NEW_SLOT:
                note[_TARGET] = guesses.founded[t] = start_cluster(clusters, free, block.first_visit + t)
            _change_guess(clusters, guesses, t, signed(note[_TARGET]))
            first, at = min(first, t), at + mover.n_cells * inbox.cells.itemsize
    if again:
        for t in range(last - 1, first - 1, -1):
            _shift(store, indexes, n_indexes - 1, n_indexes, block, guesses, inbox, t, -1)
    # A cluster's misses can be reused only if the row has them from before the window, and so probed it.
    index = indexes[n_indexes - 1]
    vacate(index)
    for place in range(1, guesses.disturbed[0] + 1):
        slot = signed(guesses.disturbed[place])
        if again or clusters[slot].touched < block.since:
            clusters[slot].stale = True
            steps.admit(index.members, slot)
            steps.enter(index, store, slot)
    return first


@inline
def _change_guess(clusters: np.ndarray, guesses: Guesses, t: int, target: int) -> None:
    old, guesses.wanted[unsigned(t)] = guesses.wanted[unsigned(t)], target
    disturb(clusters, guesses.disturbed, signed(old))
    disturb(clusters, guesses.disturbed, target)
    if old == NOWHERE or target == NOWHERE:  # otherwise the row leaves its home as before
        disturb(clusters, guesses.disturbed, signed(guesses.movers[unsigned(t)].home))


@lean_kernel
def commit(clusters: np.ndarray, guesses: Guesses, homes: np.ndarray) -> int:
    """Ends a block: gives this rank's rows their new `homes`, and returns the moves of all ranks."""
    forget_disturbed(clusters, guesses.disturbed)
    for own in range(len(homes)):
        target = guesses.wanted[unsigned(guesses.first_own + own * guesses.n_ranks)]
        homes[own] = homes[own] if target == NOWHERE else target
    moves = 0
    for t in range(len(guesses.wanted)):
        moves += guesses.wanted[t] != NOWHERE
    return moves
