"""Clusters dealt across ranks, and the Allreduce(MAXLOC) that picks each transaction's destination.

Only a cluster's owner holds its histogram. A new cluster goes to the rank that holds the fewest, and
all are dealt anew if those that vanish leave the ranks uneven.
"""

from functools import cache

import numpy as np

from mpiclope.core.mpi import SCORE_INDEX
from mpiclope.engine.shard import DISTURBED, Shard
from mpiclope.engine.ways import Start, Way, sorted_sum
from mpiclope.kernels import by_clusters
from mpiclope.kernels.by_clusters import Candidates, Guesses
from mpiclope.kernels.steps import NOWHERE, extended
from mpiclope.kernels.visit import NEW

_FEW_ROWS = 32  # sending all of them is cheaper than first agreeing which to send
_LEAST_WINDOW, _FIRST_WINDOW, _MOST_WINDOW = 64, 512, 4096


class Partition(Way):
    """Every method is collective. Every rank sees every row, and knows the age of its cluster."""

    name = "clusters"

    def __init__(self, start: Start) -> None:
        """Cluster k goes to slot k // P of rank k % P."""
        self._start, self._ranks, held, size = start, start.ranks, start.histograms, start.ranks.size
        hands = [np.arange(rank, len(held), size) for rank in range(size)]
        hand, ages, n_clusters = self._ranks.scatter([(held.take(hand), hand, len(held)) for hand in hands])
        self.shard = Shard(start.layout, hand, ages, n_clusters)
        self.loads = np.bincount(np.arange(n_clusters) % size, minlength=size)
        self.n_clusters, self._window = n_clusters, start.window or _FIRST_WINDOW
        self._ages = self._ranks.broadcast_object(start.labels).copy()
        slots, owners = np.divmod(self._ages, size)
        self._homes = np.where(owners == self._ranks.rank, slots, NOWHERE)  # the label -1 gives slot -1 too
        self._block = cache(start.block)
        self._ceilings, self._stays = np.full(start.n_rows, np.inf), np.empty(start.n_rows)

    def visit(self, first: int, last: int) -> int:
        ranks, shard, ages = self._ranks, self.shard, self._ages[first:last]
        rows = ranks.broadcast_object(self._block(first, last))
        before, n_touched = ages.copy(), np.array([shard.survey(first)])
        ranks.allreduce(n_touched)
        with ranks.clock.phase("commit"):
            by_row = self._homes[first:last], ages, self._ceilings[first:last]
            shard.open(rows, last - first, n_touched[0] / max(self.n_clusters, 1), *by_row)
            self._decide(self._stays[first:last])
        self.loads = np.where(np.arange(ranks.size) == ranks.rank, shard.n_held, 0)
        ranks.allreduce(self.loads)
        self.n_clusters = int(self.loads.sum())
        self.is_uneven = bool(np.ptp(self.loads) > 1 + self.loads.mean() / 4)
        return int(np.count_nonzero(ages != before))

    def total_worth(self) -> float:
        return sorted_sum(np.concatenate(self._ranks.allgather(self.shard.worths)))

    def ages(self) -> np.ndarray:
        return self._ages[: len(self._start.labels)]

    def _decide(self, stays: np.ndarray) -> None:
        block, n_rows = self.shard.block, len(stays)
        guesses = Guesses.blank(stays, self.loads)
        self._old, self._new = Candidates.empty(n_rows), Candidates.empty(n_rows)
        start = 0
        while start < n_rows:
            end = min(start + self._window, n_rows)
            self._settle(guesses, start, end)
            start = end
        clusters = self.shard.store.clusters
        by_clusters.commit(clusters, guesses, block.homes, block.ages, block.ceilings, block.first_visit)
        self._ranks.allreduce(block.ceilings, "MAX")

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
        if self._start.window is None:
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
