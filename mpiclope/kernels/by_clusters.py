"""One rank's part in deciding a window of rows at once, when the clusters are dealt across ranks.

Every rank scores its own clusters for each row as if no row moved, and *offers* its best. MAXLOC picks the
best offer, which becomes the row's *guess*. Each rank then makes the guessed moves, and offers again.
An offer depends only on the rows before it, so once no guess changes, the guesses are exactly what deciding
one row at a time would give. A round scores again only the *disturbed* clusters: those that a changed guess
names or used to name.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels import steps
from mpiclope.kernels.bits import signed, unsigned
from mpiclope.kernels.steps import CANDIDATE, NOWHERE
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
)

GUESS = np.dtype(
    [
        # These are the same on all ranks.
        ("threshold", np.float64),  # no new MAXLOC is needed while the guess scores above this and no other
        ("ceiling", np.float64),  # the most that a cluster which was not probed can score
        ("winner", np.int32),  # the guess, as the index that won the last MAXLOC
        ("founder", np.int32),  # the rank that starts the row's cluster if the guess is NEW; never changed
        ("in_doubt", np.bool_),  # the winner was under the ceiling, so the next round probes all clusters
        # These are this rank's own.
        ("choice", np.int32),  # its offer, as a MAXLOC index
        ("score", np.float64),  # its offer's score
        ("offered", np.int32),  # its offer's slot
        ("rival", np.float64),  # the best score among its clusters other than the guessed one
        ("wanted", np.int32),  # the slot in which the guess puts the row
        ("placed", np.int32),  # the slot that holds the row now
        ("founded", np.int32),  # the slot that is kept for the row's new cluster
    ],
    align=True,
)

_LEEWAY = 0.97  # the threshold, as a share of the winner's score; it changes the speed, never a label


class Guesses(NamedTuple):
    rows: np.ndarray  # GUESS [t]
    stays: np.ndarray  # float64 [t]: -DeltaRemove if its cluster is here, kept from pass to pass, or NaN
    unsettled: np.ndarray  # uint8 [t]: this rank has reason to think that the row's guess is wrong
    disturbed: np.ndarray  # int32: a stack of slots whose element 0 is its height
    loads: np.ndarray  # int64 [rank]: the clusters that each holds

    @classmethod
    def blank(cls, stays: np.ndarray, loads: np.ndarray) -> "Guesses":
        n_rows = len(stays)
        disturbed = np.zeros(2 * n_rows + 1, np.int32)
        return cls(np.empty(n_rows, GUESS), stays, np.empty(n_rows, np.uint8), disturbed, loads)


class Candidates(NamedTuple):
    """Row t has `found[starts[t]:starts[t + 1]]`. All are kept: a runner-up may win a later round."""

    starts: np.ndarray  # int64 [t + 1]
    found: np.ndarray  # CANDIDATE

    @classmethod
    def empty(cls, n_rows: int) -> "Candidates":
        return cls(np.zeros(n_rows + 1, np.int64), np.empty(n_rows, CANDIDATE))


@lean_kernel
def offer(
    store: Any,
    indexes: Any,
    n_indexes: int,
    block: Block,
    guesses: Guesses,
    old: Candidates,
    new: Candidates,
    first: int,
    last: int,
    replay: bool,
) -> int:
    """Makes offers for rows `first:last`. Returns the row reached, which is early if `new` is full.

    A `replay` makes the guessed moves as it goes. It probes only its last index, which holds the disturbed
    clusters, and takes the other candidates from the `old` round.
    """
    clusters, sifted = store.clusters, (first, first)
    for t in range(first, last):
        end = new.starts[t]
        if end + _room_needed(old, t, len(clusters), replay) > len(new.found):
            return t
        row, guess = block.cells[block.starts[t] : block.starts[t + 1]], guesses.rows[t]
        length, home = steps.length_of(store, row), signed(block.homes[t])
        if replay:
            end = _keep_undisturbed(clusters, old.found[old.starts[t] : old.starts[t + 1]], new.found, end)
        else:
            _open(guess, block, t)
        if guess.in_doubt and n_indexes > 1:
            known = end
            end = steps.probe(indexes[0], store, row, length, home, new.found, end)
            end = keep_untouched(clusters, block.since, new.found, known, end)
        index = indexes[n_indexes - 1]
        end, sifted = probe_in_turn(index, store, block, t, last, sifted, length, new.found, end)
        new.starts[t + 1], guess.in_doubt = end, False
        if home != NOWHERE and (
            clusters[home].disturbed
            if replay
            else clusters[home].touched >= block.since or np.isnan(guesses.stays[t])
        ):
            guesses.stays[t] = -steps.score_remove(store, home, row, length)
        found = new.found[new.starts[t] : end]
        guesses.unsettled[t] = _make_offer(
            guess, clusters, found, home, guesses.stays[t], store.rule.alone[length]
        )
        if guess.wanted != home:  # never in a first round, whose index sifts
            _shift(store, indexes, n_indexes, block, row, home, signed(guess.wanted))
        guess.placed = guess.wanted
    return last


@inline
def _shift(
    store: Any, indexes: Any, n_indexes: int, block: Block, row: np.ndarray, source: int, target: int
) -> None:
    """Moves a row from one slot to another, as far as that concerns this rank's disturbed clusters."""
    for slot, step in ((source, -1), (target, 1)):
        if slot != NOWHERE and store.clusters[slot].disturbed:
            move(store, indexes, n_indexes, n_indexes, block, slot, row, steps.length_of(store, row), step)


@inline
def _room_needed(old: Candidates, t: int, n_slots: int, replay: bool) -> int:
    """Two probes can each list every slot, and a replay also keeps the row's old candidates."""
    return 2 * n_slots + (old.starts[t + 1] - old.starts[t] if replay else 0)


@inline
def _open(guess: Any, block: Block, t: int) -> None:
    guess.winner, guess.founder, guess.in_doubt = STAY, -1, False
    guess.threshold, guess.ceiling = block.ceilings[t], block.ceilings[t] if block.since else -np.inf
    guess.wanted = guess.placed = block.homes[t]


@inline
def _keep_undisturbed(clusters: np.ndarray, old: np.ndarray, found: np.ndarray, end: int) -> int:
    for place in range(len(old)):
        if not clusters[unsigned(old[place].slot)].disturbed:
            found[end] = old[place]
            end += 1
    return end


@inline
def _make_offer(
    guess: Any, clusters: np.ndarray, found: np.ndarray, home: int, stay: float, alone: float
) -> bool:
    """Records this rank's offer, and says whether the row needs another MAXLOC."""
    guess.score, guess.choice, guess.offered = best_offer(clusters, found, home, stay, alone)
    guess.rival = best_rival(found, signed(guess.wanted))
    if guess.choice == guess.winner:
        return not clears(guess.score, signed(guess.winner), guess.threshold)
    if guess.wanted != NOWHERE or guess.winner == NEW or guess.threshold == np.inf:
        return True
    # A new cluster is no news: the rank that holds the guessed cluster has compared the two itself.
    return guess.choice != NEW and guess.score > guess.threshold


@lean_kernel
def collect(guesses: Guesses, first: int, last: int, rows: np.ndarray, offers: np.ndarray) -> int:
    """Lists the unsettled `rows`, with this rank's `offers` for MAXLOC. Returns how many."""
    count = 0
    for t in range(first, last):
        if guesses.unsettled[t]:
            rows[count] = t
            offers[count]["score"], offers[count]["index"] = guesses.rows[t].score, guesses.rows[t].choice
            count += 1
    return count


@lean_kernel
def accept(
    clusters: np.ndarray,
    guesses: Guesses,
    rows: np.ndarray,
    winners: np.ndarray,
    free: np.ndarray,
    rank: int,
    first_visit: int,
) -> tuple[int, int, int]:
    """Makes the winners the guesses.

    Returns how many rows need a replay, the first of them, and the first that needs another MAXLOC.
    """
    forget_disturbed(clusters, guesses.disturbed)
    count, first, unsure = 0, 0, 0
    for place in range(len(rows) - 1, -1, -1):
        t, winner, score = rows[place], signed(winners[place]["index"]), winners[place]["score"]
        guess = guesses.rows[t]
        if not clears(score, winner, guess.ceiling):
            guess.in_doubt, guess.ceiling, guess.threshold = True, -np.inf, np.inf
            count, first, unsure = count + 1, t, t
            continue
        guess.threshold = max(_LEEWAY * score, guess.ceiling)
        if winner != guess.winner:
            if winner == NEW and guess.founder < 0:
                guess.founder = _least_loaded(guesses.loads)
                guess.founded = (
                    start_cluster(clusters, free, first_visit + t) if guess.founder == rank else NOWHERE
                )
            _change_guess(clusters, guesses, guess, winner)
            count, first, unsure = count + 1, t, t + 1
    return count, first, unsure


@inline
def _change_guess(clusters: np.ndarray, guesses: Guesses, guess: Any, winner: int) -> None:
    if winner == NEW or guess.winner == NEW:
        guesses.loads[guess.founder] += 1 if winner == NEW else -1
    guess.winner = winner
    guess.wanted = guess.founded if winner == NEW else guess.offered if winner == guess.choice else NOWHERE
    disturb(clusters, guesses.disturbed, signed(guess.placed))
    disturb(clusters, guesses.disturbed, signed(guess.wanted))


@inline
def _least_loaded(loads: np.ndarray) -> int:
    least = 0
    for rank in range(len(loads)):
        if loads[rank] < loads[least]:
            least = rank
    return least


@lean_kernel
def rewind(
    store: Any, indexes: Any, n_indexes: int, block: Block, guessed: np.ndarray, first: int, last: int
) -> None:
    """Takes the disturbed clusters back to how they were before row `first`."""
    for t in range(last - 1, first - 1, -1):
        home, placed = signed(block.homes[t]), signed(guessed[t].placed)
        if placed != home:
            row = block.cells[block.starts[t] : block.starts[t + 1]]
            _shift(store, indexes, n_indexes, block, row, placed, home)


@lean_kernel
def commit(clusters: np.ndarray, guesses: Guesses, homes: np.ndarray, ceilings: np.ndarray) -> None:
    """Records a block's decisions, and the ceilings of this rank's clusters."""
    forget_disturbed(clusters, guesses.disturbed)
    for t in range(len(homes)):
        guess = guesses.rows[t]
        ceilings[t] = max(guess.ceiling, guess.rival)
        if guess.winner != STAY:
            homes[t] = guess.placed
