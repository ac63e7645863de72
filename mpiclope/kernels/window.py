"""One rank's part in deciding a window of transactions at once.

Every rank scores the window as if nobody moved, and MAXLOC turns the offers into a guess for each row.
Each then replays the guesses on its own clusters and offers again. A row's offer depends only on the
rows before it, so guesses that no longer change are the decisions of the one-at-a-time rule.
A round redoes only the *disturbed* clusters: those that a changed guess names or used to name.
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
    move,
    start_cluster,
)

VOTE = np.dtype(
    [
        # The same on all ranks
        ("bar", np.float64),  # the guess stands while it clears this and no other rank's offer does
        ("ceiling", np.float64),  # of the clusters not probed
        ("guess", np.int32),  # the last MAXLOC's index
        ("founder", np.int32),  # the rank that founds its cluster if the guess is NEW; kept once chosen
        ("in_doubt", np.bool_),  # the winner was under the ceiling, so the next round probes all clusters
        # This rank's own
        ("choice", np.int32),  # the best offer's MAXLOC index
        ("score", np.float64),  # and its score
        ("rival", np.float64),  # the best score but for the guess's
        ("offered", np.int32),  # the best offer's slot
        ("wanted", np.int32),  # the slot in which the guess puts the row
        ("placed", np.int32),  # the slot that holds the row now
        ("founded", np.int32),  # the slot of the cluster that it may found
    ],
    align=True,
)

_BAR = 0.97  # of the winner's score, which may then drift a little without another MAXLOC


class Ballot(NamedTuple):
    votes: np.ndarray  # VOTE [t]
    stays: np.ndarray  # float64 [t]: -DeltaRemove, if its cluster is here; kept from pass to pass
    unsettled: np.ndarray  # uint8 [t]: this rank asks for a MAXLOC
    disturbed: np.ndarray  # int32: a stack of slots whose element 0 is its height
    loads: np.ndarray  # int64 [rank]: the clusters that each holds

    @classmethod
    def blank(cls, stays: np.ndarray, loads: np.ndarray) -> "Ballot":
        n_rows = len(stays)
        disturbed = np.zeros(2 * n_rows + 1, np.int32)
        return cls(np.empty(n_rows, VOTE), stays, np.empty(n_rows, np.uint8), disturbed, loads)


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
    ballot: Ballot,
    old: Candidates,
    new: Candidates,
    first: int,
    last: int,
    replay: bool,
) -> int:
    """Votes on rows `first:last`. Returns the row at which it stopped, early if `new` needs more room.

    A `replay` applies the guesses as it goes. Its last index holds the disturbed clusters, and the
    candidates among the rest are those of the `old` round.
    """
    clusters = store.clusters
    for t in range(first, last):
        end = new.starts[t]
        if end + _room_needed(old, t, len(clusters), replay) > len(new.found):
            return t
        row, vote = block.cells[block.starts[t] : block.starts[t + 1]], ballot.votes[t]
        length, home = steps.length_of(store, row), signed(block.homes[t])
        if replay:
            end = _keep_undisturbed(clusters, old.found[old.starts[t] : old.starts[t + 1]], new.found, end)
        else:
            _open(vote, block, t)
        for level in range(n_indexes):
            if level == n_indexes - 1 or (level == 0 and vote.in_doubt):
                known = end
                end = steps.probe(indexes[level], store, row, length, home, new.found, end)
                if level < n_indexes - 1:
                    end = _keep_untouched(clusters, block.since, new.found, known, end)
        new.starts[t + 1], vote.in_doubt = end, False
        if home != NOWHERE and (
            clusters[home].disturbed if replay else clusters[home].touched >= block.since
        ):
            ballot.stays[t] = -steps.score_remove(store, home, row, length)
        found = new.found[new.starts[t] : end]
        ballot.unsettled[t] = _cast(vote, clusters, found, home, ballot.stays[t], store.rule.alone[length])
        if vote.wanted != home:
            for slot, step in ((home, -1), (signed(vote.wanted), 1)):
                if slot != NOWHERE and clusters[slot].disturbed:
                    move(store, indexes, n_indexes, block, slot, row, length, step)
        vote.placed = vote.wanted
    return last


@inline
def _room_needed(old: Candidates, t: int, n_slots: int, replay: bool) -> int:
    """For two probes, and what is kept."""
    return 2 * n_slots + (old.starts[t + 1] - old.starts[t] if replay else 0)


@inline
def _open(vote: Any, block: Block, t: int) -> None:
    vote.guess, vote.founder, vote.in_doubt = STAY, -1, False
    vote.bar, vote.ceiling = block.ceilings[t], block.ceilings[t] if block.since else -np.inf
    vote.wanted = vote.placed = block.homes[t]


@inline
def _keep_undisturbed(clusters: np.ndarray, old: np.ndarray, found: np.ndarray, end: int) -> int:
    for place in range(len(old)):
        if not clusters[unsigned(old[place].slot)].disturbed:
            found[end] = old[place]
            end += 1
    return end


@inline
def _keep_untouched(clusters: np.ndarray, since: int, found: np.ndarray, first: int, last: int) -> int:
    """The touched ones are already listed, and may not now be as they were at this row."""
    for place in range(first, last):
        if clusters[found[place].slot].touched < since:
            found[first] = found[place]
            first += 1
    return first


@inline
def _cast(vote: Any, clusters: np.ndarray, found: np.ndarray, home: int, stay: float, alone: float) -> bool:
    """Records this rank's offer. Does it unsettle the guess?"""
    vote.score, vote.choice, vote.offered = best_offer(clusters, found, home, stay, alone)
    vote.rival = best_rival(found, signed(vote.wanted))
    if vote.choice == vote.guess:
        return not clears(vote.score, signed(vote.guess), vote.bar)
    if vote.wanted != NOWHERE or vote.guess == NEW or vote.bar == np.inf:
        return True
    return vote.choice != NEW and vote.score > vote.bar  # the guess's owner has weighed a new cluster itself


@lean_kernel
def collect(ballot: Ballot, first: int, last: int, rows: np.ndarray, offers: np.ndarray) -> int:
    """Lists the unsettled `rows`, with this rank's `offers` for MAXLOC. Returns how many."""
    count = 0
    for t in range(first, last):
        if ballot.unsettled[t]:
            rows[count] = t
            offers[count]["score"], offers[count]["index"] = ballot.votes[t].score, ballot.votes[t].choice
            count += 1
    return count


@lean_kernel
def accept(
    clusters: np.ndarray,
    ballot: Ballot,
    rows: np.ndarray,
    winners: np.ndarray,
    free: np.ndarray,
    rank: int,
    first_visit: int,
) -> tuple[int, int, int]:
    """Makes the winners the guesses.

    Returns how many rows need a replay, the first of them, and the first that needs another vote.
    """
    _calm(clusters, ballot.disturbed)
    count, first, unsure = 0, 0, 0
    for place in range(len(rows) - 1, -1, -1):
        t, guess, score = rows[place], signed(winners[place]["index"]), winners[place]["score"]
        vote = ballot.votes[t]
        if not clears(score, guess, vote.ceiling):
            vote.in_doubt, vote.ceiling, vote.bar = True, -np.inf, np.inf
            count, first, unsure = count + 1, t, t
            continue
        vote.bar = max(_BAR * score, vote.ceiling)
        if guess != vote.guess:
            if guess == NEW and vote.founder < 0:
                vote.founder = _least_loaded(ballot.loads)
                vote.founded = (
                    start_cluster(clusters, free, first_visit + t) if vote.founder == rank else NOWHERE
                )
            _change_guess(clusters, ballot, vote, guess)
            count, first, unsure = count + 1, t, t + 1
    return count, first, unsure


@inline
def _change_guess(clusters: np.ndarray, ballot: Ballot, vote: Any, guess: int) -> None:
    if guess == NEW or vote.guess == NEW:
        ballot.loads[vote.founder] += 1 if guess == NEW else -1
    vote.guess = guess
    vote.wanted = vote.founded if guess == NEW else vote.offered if guess == vote.choice else NOWHERE
    for slot in (vote.placed, vote.wanted):
        if slot != NOWHERE and not clusters[slot].disturbed:
            clusters[slot].disturbed = True
            ballot.disturbed[0] += 1
            ballot.disturbed[ballot.disturbed[0]] = slot


@inline
def _calm(clusters: np.ndarray, disturbed: np.ndarray) -> None:
    for place in range(1, disturbed[0] + 1):
        clusters[disturbed[place]].disturbed = False
    disturbed[0] = 0


@inline
def _least_loaded(loads: np.ndarray) -> int:
    least = 0
    for rank in range(len(loads)):
        if loads[rank] < loads[least]:
            least = rank
    return least


@lean_kernel
def rewind(
    store: Any, indexes: Any, n_indexes: int, block: Block, votes: np.ndarray, first: int, last: int
) -> None:
    """Takes the disturbed clusters back to how they were before row `first`."""
    for t in range(last - 1, first - 1, -1):
        home, placed = signed(block.homes[t]), signed(votes[t].placed)
        if placed != home:
            row = block.cells[block.starts[t] : block.starts[t + 1]]
            for slot, step in ((placed, -1), (home, 1)):
                if slot != NOWHERE and store.clusters[slot].disturbed:
                    move(store, indexes, n_indexes, block, slot, row, steps.length_of(store, row), step)


@lean_kernel
def commit(
    clusters: np.ndarray,
    ballot: Ballot,
    homes: np.ndarray,
    ages: np.ndarray,
    ceilings: np.ndarray,
    first_visit: int,
) -> None:
    """Records a block's decisions, and the ceilings of this rank's clusters."""
    _calm(clusters, ballot.disturbed)
    for t in range(len(homes)):
        vote = ballot.votes[t]
        ceilings[t] = max(vote.ceiling, vote.rival)
        if vote.guess != STAY:
            homes[t], ages[t] = vote.placed, first_visit + t if vote.guess == NEW else vote.guess - 1
