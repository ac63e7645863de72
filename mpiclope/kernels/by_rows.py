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
from mpiclope.kernels.letters import (
    HEAD_BYTES,
    HOME,
    N_CELLS,
    N_NOTES,
    NEW_SLOT,
    NOTE_BYTES,
    ROW,
    TARGET,
    Mail,
    write_note,
)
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
    probe_in_turn,
    start_cluster,
    vacate,
)

_AHEAD = 4  # a replay asks the cache for a move's cluster so many moves before it comes to it
_KEEPING, _RESCORING, _REDECIDING = 4, 10, 40  # efforts: the first two for a candidate, the last for a row

# What every rank knows of a row that has been guessed to move.
_MOVER = np.dtype([("first_cell", np.int64), ("n_cells", np.int32), ("home", np.int32)], align=True)

# What a rank keeps of each of its own rows while the window is open.
_STANDING = np.dtype(
    [
        ("stay", np.float64),  # -DeltaRemove; NaN until it is needed
        ("ceiling", np.float64),  # the most that a cluster which was not probed can score
        ("best", np.float64),  # the score of what it chose
        ("first", np.int32),  # its candidates are found[first:last]
        ("last", np.int32),
    ],
    align=True,
)


class Guesses(NamedTuple):
    """For one block. Its row t belongs to this rank if t % n_ranks == first_own, as own row t // n_ranks."""

    n_ranks: int
    first_own: int
    wanted: np.ndarray  # int32 [t]: the slot that the guess moves it to; NOWHERE if it stays
    placed: np.ndarray  # int32 [t]: `wanted` as it was when the moves were last made
    founded: np.ndarray  # int32 [t]: the slot that is kept for its new cluster, or NOWHERE
    turns: np.ndarray  # int32: how many rows the next replay moves or used to move, and then those, rising
    movers: np.ndarray  # _MOVER [t]
    standings: np.ndarray  # _STANDING [own row]
    disturbed: np.ndarray  # int32: a stack of slots whose element 0 is its height
    n_found: np.ndarray  # int64 [1]: the candidates that are kept for this window

    @classmethod
    def blank(cls, n_rows: int, n_ranks: int, first_own: int) -> "Guesses":
        wanted, placed, founded = np.full((3, n_rows), NOWHERE, np.int32)
        records = np.empty(n_rows, _MOVER), np.empty(n_rows // n_ranks + 1, _STANDING)
        disturbed, n_found = np.empty(2 * n_rows + 1, np.int32), np.zeros(1, np.int64)
        disturbed[0] = 0
        turns = np.zeros(n_rows + 2, np.int32)
        return cls(n_ranks, first_own, wanted, placed, founded, turns, *records, disturbed, n_found)


@not_inlined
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
    index, cells = indexes[n_indexes - 1], inbox.cells
    own = (first - guesses.first_own + guesses.n_ranks - 1) // guesses.n_ranks
    t, sifted = guesses.first_own + own * guesses.n_ranks, (own, own)
    turn, n_turns = 1, guesses.turns[0] if replay else 0
    while turn <= n_turns and guesses.turns[turn] < first:
        turn += 1
    last_own = (last - guesses.first_own + guesses.n_ranks - 1) // guesses.n_ranks
    while True:
        while turn <= n_turns and guesses.turns[unsigned(turn)] < t:
            moved = signed(guesses.turns[unsigned(turn)])
            _expect(store, guesses, cells, signed(guesses.turns[unsigned(min(turn + _AHEAD, n_turns))]))
            guesses.placed[unsigned(moved)] = guesses.wanted[unsigned(moved)]
            _shift(store, indexes, n_indexes, n_indexes - 1, block, guesses, cells, moved, 1)
            turn += 1
        if t >= last:
            return last
        standing, start = guesses.standings[unsigned(own)], guesses.n_found[0]
        if start + 3 * len(store.clusters) > len(found) - (standing.last - standing.first if replay else 0):
            return t
        row = block.cells[block.starts[unsigned(own)] : block.starts[unsigned(own + 1)]]
        length, home = steps.length_of(store, row), signed(block.homes[unsigned(own)])
        end = start
        if index.members.size[0]:
            end, sifted = probe_in_turn(index, store, block, own, last_own, sifted, length, found, start)
        if replay:
            may_differ = _catch_up(store, index, block, own, row, length, found, standing, start, end)
        else:
            index.members.effort[steps.SPENT] += _KEEPING * (end - start)
            may_differ = _open(store.clusters, block, own, standing, start, end)
        if may_differ:
            kind, target = _decide(store, indexes, block, own, row, length, found, standing, start)
            guesses.n_found[0] = max(start, standing.last)
            target = NOWHERE if kind == STAY else _own_slot(guesses, t) if kind == NEW else target
            if target != guesses.wanted[unsigned(t)]:
                write_note(outbox, t, home, target, row)
        own, t = own + 1, t + guesses.n_ranks


@inline
def _open(clusters: np.ndarray, block: Block, own: int, standing: Any, first: int, last: int) -> bool:
    """Keeps a row's first candidates. Says whether anything it depends on changed since the last pass."""
    standing.stay, standing.first, standing.last = np.nan, first, last
    standing.ceiling = block.ceilings[unsigned(own)] if block.since else -np.inf
    return (
        not block.since
        or last > first
        or clusters[np.uint32(block.homes[unsigned(own)])].touched >= block.since
    )


@inline
def _catch_up(
    store: Any,
    index: Any,
    block: Block,
    own: int,
    row: np.ndarray,
    length: int,
    found: np.ndarray,
    standing: Any,
    first: int,
    last: int,
) -> bool:
    """Brings a row's candidates up to this point of a replay, and says whether it may now choose otherwise.

    `found[first:last]` are those that the probe of the disturbed `index` has just listed.
    """
    home, places = signed(block.homes[unsigned(own)]), index.members.places
    end = steps.probe_logged(index, store, row, length, home, found, last)
    may_differ = home != NOWHERE and store.clusters[unsigned(home)].stale
    standing.stay, is_outdated = np.nan if may_differ else standing.stay, end > first
    for place in range(unsigned(standing.first), unsigned(standing.last)):
        candidate, slot = found[place], np.uint32(found[place].slot)
        if store.clusters[slot].stale:
            old = candidate.score
            is_outdated |= places[slot] != NOWHERE
            if places[slot] == NOWHERE:
                candidate.score = delta_add(
                    store.clusters[slot], length, signed(candidate.misses), store.rule.power
                )
            may_differ |= max(old, candidate.score) >= standing.best
            block.ceilings[unsigned(own)] = max(block.ceilings[unsigned(own)], candidate.score)
            index.members.effort[steps.SPENT] += _RESCORING
    if is_outdated:
        standing.first, standing.last = first, _carry_over(places, found, standing, last, end)
    index.members.effort[steps.SPENT] += (may_differ or is_outdated) * (
        _REDECIDING + 2 * (standing.last - standing.first)
    )
    return may_differ or is_outdated


@inline
def _carry_over(places: np.ndarray, found: np.ndarray, standing: Any, logged: int, end: int) -> int:
    """Appends the row's earlier candidates, unless they have `places` in the index or are `logged:end`."""
    fresh = found[logged:end]
    for place in range(unsigned(standing.first), unsigned(standing.last)):
        is_kept = places[np.uint32(found[place].slot)] == NOWHERE
        for other in range(len(fresh)):
            is_kept &= fresh[other].slot != found[place].slot
        found[unsigned(end)] = found[place]
        end += is_kept
    return end


@inline
def _decide(
    store: Any,
    indexes: Any,
    block: Block,
    own: int,
    row: np.ndarray,
    length: int,
    found: np.ndarray,
    standing: Any,
    spare: int,
) -> tuple[int, int]:
    """The row's best choice and its slot, as `best_offer` gives them. Sets its ceiling for the next pass."""
    home, alone = signed(block.homes[unsigned(own)]), store.rule.alone[unsigned(length)]
    if np.isnan(standing.stay):
        standing.stay = -steps.score_remove(store, home, row, length) if home != NOWHERE else -np.inf
    score, kind, target = best_offer(
        store.clusters, found[standing.first : standing.last], home, standing.stay, alone
    )
    if not clears(score, kind, standing.ceiling):
        _probe_untouched(store, indexes[0], block.since, row, length, home, found, standing, spare)
        score, kind, target = best_offer(
            store.clusters, found[standing.first : standing.last], home, standing.stay, alone
        )
    standing.best = score
    block.ceilings[unsigned(own)] = max(
        standing.ceiling, best_rival(found[standing.first : standing.last], target)
    )
    return kind, target


@not_inlined
def _probe_untouched(
    store: Any,
    index: Any,
    since: int,
    row: np.ndarray,
    length: int,
    home: int,
    found: np.ndarray,
    standing: Any,
    spare: int,
) -> None:
    """Adds the clusters under the row's ceiling to its candidates, which it moves to `found[spare:]`."""
    first = max(standing.first, spare)
    end = first + standing.last - standing.first
    for place in range(end - first):
        found[first + place] = found[standing.first + place]
    last = steps.probe(index, store, row, length, home, found, end)
    standing.first, standing.last, standing.ceiling = (
        first,
        keep_untouched(store.clusters, since, found, end, last),
        -np.inf,
    )


@inline
def _own_slot(guesses: Guesses, t: int) -> int:
    return NEW_SLOT if guesses.founded[unsigned(t)] == NOWHERE else signed(guesses.founded[unsigned(t)])


@inline
def _expect(store: Any, guesses: Guesses, cells: np.ndarray, t: int) -> None:
    mover, target = guesses.movers[unsigned(t)], signed(guesses.wanted[unsigned(t)])
    if target != NOWHERE:
        for slot in (signed(mover.home), target):
            if slot != NOWHERE and store.clusters[unsigned(slot)].disturbed:
                steps.expect(store, slot, cells[mover.first_cell : mover.first_cell + mover.n_cells])


@inline
def _shift(
    store: Any,
    indexes: Any,
    n_indexes: int,
    n_eager: int,
    block: Block,
    guesses: Guesses,
    cells: np.ndarray,
    t: int,
    step: int,
) -> None:
    """Makes row t's move (step 1) or takes it back (step -1), as far as it concerns disturbed clusters."""
    mover, target = guesses.movers[unsigned(t)], signed(guesses.placed[unsigned(t)])
    if target != NOWHERE:
        for slot, change in ((signed(mover.home), -step), (target, step)):
            if slot != NOWHERE and store.clusters[unsigned(slot)].disturbed:
                store.clusters[unsigned(slot)].stale = True
                row = cells[mover.first_cell : mover.first_cell + mover.n_cells]
                move(
                    store, indexes, n_indexes, n_eager, block, slot, row, steps.length_of(store, row), change
                )


@not_inlined
def accept(
    store: Any,
    indexes: Any,
    n_indexes: int,
    block: Block,
    guesses: Guesses,
    inbox: Mail,
    letters: tuple[int, int],
    free: np.ndarray,
    last: int,
    again: bool,
) -> int:
    """Makes all ranks' notes the guesses, and readies the clusters for a replay. Returns where that starts.

    `letters` are the offset and the stride at which they lie. If the window, which ends at row `last`, is to
    be replayed `again`, the disturbed clusters' moves are taken back first.
    """
    clusters, index, (offset, stride), first = store.clusters, indexes[n_indexes - 1], letters, last
    forget_disturbed(clusters, guesses.disturbed)
    for letter in range(offset, offset + guesses.n_ranks * stride, stride):
        first = min(first, _read_letter(clusters, guesses, inbox, letter, free, block.first_visit))
    for turn in range(_list_turns(guesses, first, last) * again, 0, -1):
        t = signed(guesses.turns[turn])
        _shift(store, indexes, n_indexes - 1, n_indexes - 1, block, guesses, inbox.cells, t, -1)
    vacate(index)
    # Rows can reuse their misses only in a cluster that they probed as it was before the window.
    for place in range(1, guesses.disturbed[0] + 1 if again or block.since else 0):
        slot = signed(guesses.disturbed[place])
        if again or clusters[slot].touched < block.since:
            clusters[slot].stale = True
            steps.admit(index.members, slot)
            steps.enter(index, store, slot)
    return first


@inline
def _list_turns(guesses: Guesses, first: int, last: int) -> int:
    """Spares every rank a visit to the other ranks' rows that stay. Returns how many are listed."""
    count = 0
    for t in range(unsigned(first), unsigned(last)):
        guesses.turns[unsigned(count + 1)] = t
        count += (guesses.wanted[t] != NOWHERE) | (guesses.placed[t] != NOWHERE)
    guesses.turns[0] = count
    return count


@inline
def _read_letter(
    clusters: np.ndarray, guesses: Guesses, inbox: Mail, letter: int, free: np.ndarray, first_visit: int
) -> int:
    """Returns the first row whose guess it changed."""
    first, at, cell_bytes = len(guesses.wanted), unsigned(letter + HEAD_BYTES), unsigned(inbox.cells.itemsize)
    for _ in range(inbox.numbers[letter // 4 + N_NOTES]):
        note, at = inbox.numbers[at // unsigned(4) :], at + unsigned(NOTE_BYTES)
        t, target = signed(note[ROW]), signed(note[TARGET])
        mover = guesses.movers[unsigned(t)]
        mover.first_cell, mover.n_cells, mover.home = at // cell_bytes, note[N_CELLS], note[HOME]
        if target == NEW_SLOT:
            target = guesses.founded[t] = start_cluster(clusters, free, first_visit + t)
        _change_guess(clusters, guesses, t, target)
        first, at = min(first, t), at + unsigned(note[N_CELLS]) * cell_bytes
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
