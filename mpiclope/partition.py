"""Clusters dealt across ranks, and the Allreduce(MAXLOC) that picks each transaction's destination.

Only a cluster's owner holds its histogram. A new cluster goes to the rank that holds the fewest, and
all are dealt anew if those that vanish leave the ranks uneven.
"""

import numpy as np

from mpiclope.core.mpi import SCORE_INDEX
from mpiclope.engine.shard import DISTURBED
from mpiclope.engine.ways import Start, Way
from mpiclope.kernels import by_clusters
from mpiclope.kernels.by_clusters import Candidates, Guesses
from mpiclope.kernels.steps import NOWHERE, extended
from mpiclope.kernels.visit import NEW

_FEW_ROWS = 32  # sending all of them is cheaper than first agreeing which to send
_LEAST_WINDOW, _FIRST_WINDOW, _MOST_WINDOW = 64, 512, 4096


class Partition(Way):
    """Every method is collective. Slot s of rank p is seat s * P + p."""

    name = "clusters"

    def __init__(self, start: Start) -> None:
        size, n_clusters = start.ranks.size, start.placement.n_clusters
        super().__init__(start, start.placement.dealt, np.arange(start.ranks.rank, n_clusters, size))
        self.loads = np.array([len(range(rank, n_clusters, size)) for rank in range(size)])
        self._asked_window, self._window = start.window, start.window or _FIRST_WINDOW
        self._stays = start.ranks.memory.full(start.deck.n_own, np.nan, np.float64)

    def visit(self, first: int, last: int) -> int:
        """Every rank sees the whole block, and afterwards keeps what concerns the rows of its hand."""
        ranks, shard, kept = self._ranks, self.shard, (self._seats, self._ceilings, self._stays)
        with ranks.clock.phase("prepare"):
            rows, (before, ceilings, stays) = self._deck.whole(first, last, *kept)
            slots, owners = np.divmod(before, ranks.size)
            homes = np.where(owners == ranks.rank, slots, NOWHERE)  # the seat -1 gives slot -1 too
        n_touched = np.array([shard.survey(first)])
        ranks.allreduce(n_touched)
        with ranks.clock.phase("commit"):
            shard.open(rows, last - first, n_touched[0] / max(self.n_clusters, 1), homes, ceilings)
            self._decide(stays)
            is_here = homes != NOWHERE
            after = np.stack(
                (
                    np.where(is_here, homes * ranks.size + ranks.rank, NOWHERE),
                    ceilings,
                    np.where(is_here, stays, -np.inf),
                )
            )
            ranks.allreduce(after, "MAX")
            self._deck.keep_own(first, last, *zip(after, kept, strict=True))
        self.loads = np.where(np.arange(ranks.size) == ranks.rank, shard.n_held, 0)
        ranks.allreduce(self.loads)
        self.n_clusters = int(self.loads.sum())
        self.is_uneven = bool(np.ptp(self.loads) > 1 + self.loads.mean() / 4)
        return int(np.count_nonzero(after[0] != before))

    def _by_seat(self, by_slot: np.ndarray) -> np.ndarray:
        by_rank = self._ranks.allgather(by_slot)
        by_seat = np.full((max(map(len, by_rank)), len(by_rank)), -1, by_slot.dtype)
        for rank, own in enumerate(by_rank):
            by_seat[: len(own), rank] = own
        return by_seat.ravel()

    def _decide(self, stays: np.ndarray) -> None:
        block, n_rows = self.shard.block, len(stays)
        guesses = Guesses.blank(stays, self.loads)
        self._old, self._new = Candidates.empty(n_rows), Candidates.empty(n_rows)
        start = 0
        while start < n_rows:
            end = min(start + self._window, n_rows)
            self._settle(guesses, start, end)
            start = end
        by_clusters.commit(self.shard.store.clusters, guesses, block.homes, block.ceilings)

    def _settle(self, guesses: Guesses, start: int, end: int) -> None:
        """Rounds of offers and MAXLOC, until the guesses for rows `start:end` stand."""
        ranks, shard = self._ranks, self.shard
        with ranks.clock.phase("score"):
            self._offer(guesses, start, end, replay=False)
        first, rounds, changes = start, 0, 0
        while first < end:
            rounds += 1
            rows, offers = self._unsettled(guesses, first, end)
            if len(rows) == 0:
                break
            ranks.maxloc(offers)
            # Twice the items, as rows are taken back and then placed again.
            shard.make_room(int(np.count_nonzero(offers["index"] == NEW)), 2 * shard.n_cells(first, end))
            n_changed, redo, first = by_clusters.accept(
                shard.store.clusters, guesses, rows, offers, shard.free, ranks.rank, shard.block.first_visit
            )
            if n_changed == 0:
                break
            by_clusters.rewind(shard.store, *shard.indexes(), shard.block, guesses.rows, redo, end)
            shard.reindex(DISTURBED, guesses.disturbed[1 : guesses.disturbed[0] + 1])
            self._offer(guesses, redo, end, replay=True)
            changes += n_changed
        if self._asked_window is None:
            self._adapt(end - start, rounds, changes)

    def _offer(self, guesses: Guesses, first: int, last: int, replay: bool) -> None:
        """Local. The candidates that the last round found become the old ones."""
        shard, old, new = self.shard, self._new, self._old
        new.starts[first] = 0
        state = shard.store, *shard.indexes(replay), shard.block, guesses
        while (first := by_clusters.offer(*state, old, new, first, last, replay)) < last:
            new = new._replace(found=extended(new.found, 2 * (len(new.found) + len(shard.store.clusters))))
        self._old, self._new = old, new

    def _adapt(self, n_rows: int, rounds: int, changes: int) -> None:
        """Local. A long window has fewer rounds a row, but disturbs more clusters, which are probed again."""
        if rounds > 10 or changes > self.loads.sum() / 8:
            self._window = max(self._window // 2, _LEAST_WINDOW)
        elif rounds <= 6 and changes < self.loads.sum() / 20 and n_rows == self._window:
            self._window = min(2 * self._window, _MOST_WINDOW)

    def _unsettled(self, guesses: Guesses, first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose guess may be wrong in some rank's view, and this rank's offers for them."""
        if end - first > _FEW_ROWS:
            self._ranks.allreduce(guesses.unsettled[first:end], "BOR")
        else:
            guesses.unsettled[first:end] = 1
        rows, offers = np.empty(end - first, np.int64), np.empty(end - first, SCORE_INDEX)
        count = by_clusters.collect(guesses, first, end, rows, offers)
        return rows[:count], offers[:count]
