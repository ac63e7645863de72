"""Rows dealt across ranks, each of which keeps a copy of all clusters. `kernels/by_rows.py` has the scheme.

Position p of the order goes to rank p % P, so that every window, whatever its length, is spread evenly.
All copies make the same moves in the same order, so a cluster has the same slot on every rank.
"""

import numpy as np

from mpiclope.core.jit import undispatched
from mpiclope.engine.layouts import EncodedRows
from mpiclope.engine.pacing import WindowPace
from mpiclope.engine.post import Post
from mpiclope.engine.shard import DISTURBED, Shard
from mpiclope.engine.ways import Start, Way
from mpiclope.kernels import by_rows
from mpiclope.kernels.by_rows import Guesses
from mpiclope.kernels.ragged import dealt, interleaved, take_rows
from mpiclope.kernels.steps import CANDIDATE, NOWHERE, extended

STATS = []


class ByRows(Way):
    """Every method is collective."""

    name = "rows"

    def __init__(self, start: Start) -> None:
        self._ranks, size = start.ranks, start.ranks.size
        histograms = start.ranks.broadcast_object(start.histograms)
        self.n_clusters = len(histograms)
        self.shard = Shard(start.layout, histograms, np.arange(self.n_clusters), self.n_clusters)
        self.shard.reindex(DISTURBED, np.empty(0, np.int32))
        self._homes = start.ranks.alltoall(dealt(start.labels, size))[0]
        self._block, self._hands = start.block, dict[range, EncodedRows]()
        self._ceilings, self._found = np.empty(len(self._homes)), np.empty(0, CANDIDATE)
        self._pace, self._post = WindowPace(size, start.window), Post(start.ranks, start.block(0, 0)[1].dtype)
        self._check, self._accept = undispatched(by_rows.check), undispatched(by_rows.accept)

    def visit(self, first: int, last: int) -> int:
        ranks, shard = self._ranks, self.shard
        own = range(*(len(range(ranks.rank, position, ranks.size)) for position in (first, last)))
        hand = (
            self._own_rows(range(first, last)),
            self._homes[own.start : own.stop],
            self._ceilings[own.start : own.stop],
        )
        with ranks.clock.phase("commit"):
            touched_share = shard.survey(first) / max(shard.n_held, 1)
            decide = self._in_windows if self._pace.uses_windows() else self._in_full
            moves = decide(*hand, range(first, last), touched_share)
        self.n_clusters, self.copy_bytes = shard.n_held, shard.n_bytes
        return moves

    def worths(self) -> np.ndarray:
        return self.shard.worths

    def ages(self) -> np.ndarray:
        ages = np.where(self._homes != NOWHERE, self.shard.store.clusters["age"].copy()[self._homes], -1)
        return interleaved(self._ranks.gather(ages) or [ages[:0]])

    def _own_rows(self, positions: range) -> EncodedRows:
        """The root deals a block's rows when the first pass comes to it."""
        if positions not in self._hands:
            with self._ranks.clock.phase("prepare"):
                starts, cells = self._block(positions.start, positions.stop)
                size = self._ranks.size
                turns = [
                    np.arange((rank - positions.start) % size, len(starts) - 1, size) for rank in range(size)
                ]
                self._hands[positions] = self._ranks.alltoall(
                    [take_rows(starts, cells, rows) for rows in turns]
                )[0]
        return self._hands[positions]

    def _in_windows(
        self,
        rows: EncodedRows,
        homes: np.ndarray,
        ceilings: np.ndarray,
        positions: range,
        touched_share: float,
    ) -> int:
        size, n_rows = self._ranks.size, len(positions)
        self.shard.open(rows, n_rows, touched_share, homes, homes, ceilings)
        self._post.make_room(len(homes), rows[1].nbytes)
        guesses, first = Guesses.blank(n_rows, size, (self._ranks.rank - positions.start) % size), 0
        while first < n_rows:
            last = min(first + self._pace.window, n_rows)
            self._settle(guesses, first, last)
            first = last
        return by_rows.commit(self.shard.store.clusters, guesses, homes)

    def _settle(self, guesses: Guesses, first: int, last: int) -> None:
        """Rounds of checking rows and exchanging notes, until no guess for rows `first:last` changes."""
        shard, post, pace, switch = self.shard, self._post, self._pace, self._ranks.clock.switch
        guesses.n_found[0], again = 0, False
        switch("score")
        self._check_rows(guesses, first, last, replay=False)
        n_notes, effort, highest = post.exchange(last - first)
        pace.after_proposals(last - first, n_notes, effort, highest)
        switch("commit")
        STATS.append(0)
        while n_notes:
            STATS[-1] += 1
            shard.make_room(
                n_notes, 2 * post.end // post.inbox.cells.itemsize
            )  # moves are undone, then redone
            state = shard.store, *shard.indexes(disturbed=True), shard.block, guesses
            first = self._accept(*state, post.inbox, post.offset, post.stride, shard.free, last, again)
            self._check_rows(guesses, first, last, replay=True)
            (n_notes, _, highest), again = post.exchange(), True
            pace.after_replay(last - first, n_notes, highest)
        pace.after_window()

    def _check_rows(self, guesses: Guesses, first: int, last: int, replay: bool) -> None:
        """Local."""
        shard, mail = self.shard, (self._post.inbox, self._post.outbox)
        state = shard.store, *shard.indexes(replay), shard.block, guesses
        while (first := self._check(*state, self._found, *mail, first, last, replay)) < last:
            self._found = extended(self._found, 2 * (len(self._found) + 3 * len(shard.store.clusters)))

    def _in_full(
        self,
        rows: EncodedRows,
        homes: np.ndarray,
        ceilings: np.ndarray,
        positions: range,
        touched_share: float,
    ) -> int:
        """Every rank decides the whole block by itself. That is no quicker than one rank, but no slower."""
        rank, size = self._ranks.rank, self._ranks.size
        hands = self._ranks.allgather((*rows, homes, ceilings))
        starts, cells, all_homes, all_ceilings = zip(
            *(hands[place % size] for place in positions[:size]), strict=True
        )
        joined = np.cumsum(np.concatenate([[0], *map(np.diff, starts)])), np.concatenate(cells)
        places = interleaved(np.array_split(np.arange(len(positions)), len(starts)))
        before, block_ceilings = interleaved(all_homes), interleaved(all_ceilings)
        after = before.copy()
        block = take_rows(*joined, places)
        self.shard.open(block, len(positions), touched_share, after, np.empty_like(after), block_ceilings)
        with self._ranks.clock.phase("score"):
            self.shard.decide()
        own = slice((rank - positions.start) % size, None, size)
        homes[:], ceilings[:] = after[own], block_ceilings[own]
        return int(np.count_nonzero(after != before))
