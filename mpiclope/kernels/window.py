"""One rank's part in deciding a window of transactions at once.

Every rank scores the window as if nobody moved, and MAXLOC turns the offers into a guess for each row.
Each then replays the guesses on its own clusters and offers again. A row's offer depends only on the
rows before it, so guesses that no longer change are the decisions of the one-at-a-time rule.
A round redoes only the *disturbed* clusters: those that a changed guess names or used to name.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.jit import inline, lean_kernel
from mpiclope.kernels import steps
from mpiclope.kernels.bits import signed, unsigned
from mpiclope.kernels.steps import NOWHERE
from mpiclope.kernels.visit import (
    NEW,
    STAY,
    Block,
    Candidates,
    best_offer,
    found_cluster,
    has_room,
    move,
    score_candidates,
    track,
)

VOTE = np.dtype(
    [
        ("score", np.float64),  # this rank's best offer
        ("stay", np.float64),  # -DeltaRemove, if its cluster is here
        ("choice", np.int32),  # the offer's MAXLOC index
        ("offered", np.int32),  # the offer's slot
        ("guess", np.int32),  # the last MAXLOC's index: the same on all ranks
        ("wanted", np.int32),  # the slot in which the guess puts the row
        ("placed", np.int32),  # the slot that holds the row now
        ("founder", np.int32),  # the rank that founds its cluster if the guess is NEW; kept once chosen
        ("founded", np.int32),  # and that cluster's slot
    ],
    align=True,
)

# A row is settled while its guess scores above a bar, and every other rank's offer below it.
# Any bar is right if all ranks use the same. This one lets the winner's score drift a little.
_BAR = 0.97


class Ballot(NamedTuple):
    votes: np.ndarray  # VOTE [t]
    bars: np.ndarray  # float64 [t]: the same on all ranks, and kept between passes; NaN at first
    unsettled: np.ndarray  # uint8 [t]: this rank asks for a MAXLOC
    disturbed: np.ndarray  # int32: a stack of slots whose element 0 is its height
    loads: np.ndarray  # int64 [rank]: the clusters that each holds

    @classmethod
    def blank(cls, bars: np.ndarray, loads: np.ndarray) -> "Ballot":
        n_rows = len(bars)
        return cls(
            np.empty(n_rows, VOTE),
            bars,
            np.empty(n_rows, np.uint8),
            np.zeros(2 * n_rows + 1, np.int32),
            loads,
        )


@lean_kernel
def offer(
    store: Any, index: Any, fresh: Any, block: Block, ballot: Ballot, first: int, last: int, replay: bool
) -> int:
    """Votes on rows `first:last`. Returns the row at which it stopped, early if candidates need room.

    The first round probes `index`, and passes it as `fresh` too. A `replay` applies the guesses as it
    goes, and probes `fresh`: the disturbed clusters that this window has reshaped.
    """
    clusters = store.clusters
    for t in range(first, last):
        if not has_room(block.known, block.found, fresh.members.size[0], t):
            return t
        row, vote = block.cells[block.starts[t] : block.starts[t + 1]], ballot.votes[t]
        length, home = steps.length_of(store, row), signed(block.homes[t])
        if not replay:
            vote.guess, vote.wanted, vote.placed, vote.founder = STAY, home, home, -1
        score_candidates(store, fresh, row, length, home, block.known, block.found, t, not replay)
        if home != NOWHERE and (not replay or clusters[home].disturbed):
            vote.stay = -steps.score_remove(store, home, row, length)
        alone = store.rule.alone[length]
        vote.score, vote.choice, vote.offered = best_offer(clusters, block.found, t, home, vote.stay, alone)
        ballot.unsettled[t] = not _is_settled(vote, ballot.bars[t])
        if vote.wanted != home:
            for slot, step in ((home, -1), (signed(vote.wanted), 1)):
                if slot != NOWHERE and clusters[slot].disturbed:
                    reshaped = move(store, index, slot, row, length, step, block.first_visit + t)
                    if t + 1 < last:
                        track(store, fresh, slot, step, reshaped)
        vote.placed = vote.wanted
    return last


@inline
def _is_settled(vote: np.record, bar: float) -> bool:
    if vote.choice == vote.guess:
        return vote.score >= bar
    if vote.wanted != NOWHERE or vote.guess == NEW:
        return False
    # The guess's owner has weighed a new cluster itself.
    return vote.score < bar or (vote.choice == NEW and not np.isnan(bar))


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
) -> tuple[int, int]:
    """Makes the winners the guesses. Returns how many changed, and the first row that did."""
    _calm(clusters, ballot.disturbed)
    n_changed, first_changed = 0, 0
    for place in range(len(rows) - 1, -1, -1):
        t, guess = rows[place], winners[place]["index"]
        vote = ballot.votes[t]
        ballot.bars[t] = _BAR * winners[place]["score"]
        if guess == vote.guess:
            continue
        n_changed, first_changed = n_changed + 1, t
        if guess == NEW and vote.founder < 0:
            vote.founder = _least_loaded(ballot.loads)
            vote.founded = found_cluster(clusters, free, first_visit + t) if vote.founder == rank else NOWHERE
        if guess == NEW or vote.guess == NEW:
            ballot.loads[vote.founder] += 1 if guess == NEW else -1
        vote.guess = guess
        vote.wanted = vote.founded if guess == NEW else vote.offered if guess == vote.choice else NOWHERE
        for slot in (vote.placed, vote.wanted):
            if slot != NOWHERE and not clusters[slot].disturbed:
                clusters[slot].disturbed = True
                ballot.disturbed[0] += 1
                ballot.disturbed[ballot.disturbed[0]] = slot
    return n_changed, first_changed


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
    store: Any, index: Any, block: Block, ballot: Ballot, since: int, first: int, last: int, slots: np.ndarray
) -> int:
    """Takes the disturbed clusters back to row `first`, and copies the candidates `found` to `known`.

    Lists in `slots` those of them reshaped since the window began at row `since`. Returns how many.
    """
    clusters = store.clusters
    for t in range(last - 1, first - 1, -1):
        home, placed = signed(block.homes[t]), signed(ballot.votes[t].placed)
        if placed != home:
            row = block.cells[block.starts[t] : block.starts[t + 1]]
            for slot, step in ((placed, -1), (home, 1)):
                if slot != NOWHERE and clusters[slot].disturbed:
                    move(store, index, slot, row, steps.length_of(store, row), step, block.first_visit + t)
    _copy(block.found, block.known, first, last)
    count = 0
    for place in range(1, ballot.disturbed[0] + 1):
        slots[count] = ballot.disturbed[place]
        count += clusters[slots[count]].reshaped >= block.first_visit + since
    return count


@inline
def _copy(source: Candidates, target: Candidates, first: int, last: int) -> None:
    for t in range(unsigned(first), unsigned(last + 1)):
        target.starts[t] = source.starts[t]
    for place in range(unsigned(source.starts[first]), unsigned(source.starts[last])):
        target.pairs[place, 0], target.pairs[place, 1] = source.pairs[place, 0], source.pairs[place, 1]
        target.scores[place] = source.scores[place]


@lean_kernel
def commit(
    clusters: np.ndarray, ballot: Ballot, homes: np.ndarray, ages: np.ndarray, first_visit: int
) -> None:
    """Records a block's decisions."""
    _calm(clusters, ballot.disturbed)
    votes = ballot.votes
    for t in range(len(homes)):
        guess = votes[t].guess
        if guess != STAY:
            homes[t], ages[t] = votes[t].placed, first_visit + t if guess == NEW else guess - 1
