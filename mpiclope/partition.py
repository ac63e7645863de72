"""Clusters dealt across ranks, and the Allreduce(MAXLOC) that picks each transaction's destination.

Only a cluster's owner holds its histogram. A new cluster goes to the rank that holds the fewest, and
all are dealt anew if those that vanish leave the ranks uneven.
"""

import numpy as np

from mpiclope.core.mpi import SCORE_INDEX, Ranks
from mpiclope.data.histograms import Histograms
from mpiclope.engine.layouts import EncodedRows, Layout
from mpiclope.engine.pacing import Pacing
from mpiclope.engine.shard import WORTH_AN_INDEX, Shard
from mpiclope.kernels import window
from mpiclope.kernels.steps import NOWHERE

_FEW_ROWS = 32  # sending all of them is cheaper than first agreeing which to send


class Partition:
    """Every method is collective. If the clusters are not `spread`, the root holds them all."""

    def __init__(
        self, ranks: Ranks, layout: Layout, held: Histograms, labels: np.ndarray, pacing: Pacing
    ) -> None:
        """Deals out the root's clusters, which are numbered from the oldest on: cluster k to rank k % P.

        The root's `labels` have an int32 for each position in the order, or -1.
        """
        self.ranks, self.layout, self.pacing, self.spread = ranks, layout, pacing, pacing.spread
        holders = ranks.size if self.spread else 1
        hands = [np.arange(rank, len(held) * (rank < holders), holders) for rank in range(ranks.size)]
        hand, ages, n_clusters = ranks.scatter(
            [(held.take(hand) if len(hand) < len(held) else held, hand, len(held)) for hand in hands]
        )
        self.shard = Shard(layout, hand, ages)
        self.loads = np.bincount(np.arange(n_clusters) % holders, minlength=ranks.size)
        self.next_visit = n_clusters  # later than every age
        self._last_visits: dict[int, int] = {}
        self.ages = labels = (
            ranks.broadcast_object(labels) if pacing.spread else labels
        )  # [position]: the age of its cluster
        self._holds = ranks.rank < holders
        self._stays = np.empty(len(labels))
        if self._holds:
            slots, owners = np.divmod(labels, holders) if self.spread else (labels, 0)
            self._homes = np.where(
                owners == ranks.rank, slots, NOWHERE
            )  # the label -1 divides to slot -1 too
            self._ceilings = np.full(len(labels), np.inf)

    @property
    def n_clusters(self) -> int:
        return int(self.loads.sum())

    @property
    def needs_dealing(self) -> bool:
        uneven = self.spread and self.loads.max() - self.loads.min() > 1 + self.loads.mean() / 4
        return uneven or self.spread != self.pacing.spread

    def visit(self, rows: EncodedRows, first: int, last: int) -> int:
        """Decides the root's block of `rows`, at positions `first:last`. Returns how many moved."""
        ranks, shard, ages = self.ranks, self.shard, self.ages[first:last]
        tally = np.zeros(3 + ranks.size, np.int64)
        if self._holds:
            rows, before = ranks.broadcast_object(rows) if self.spread else rows, ages.copy()
            with ranks.clock.phase("commit"):
                by_row = self._homes[first:last], ages, self._ceilings[first:last]
                shard.open(rows, self.next_visit, self._touched_since(first), *by_row)
                if self.spread:
                    self._decide_together(self._stays[first:last])
                else:
                    with ranks.clock.phase("score"):
                        shard.decide()
            tally[:3] = ranks.is_root * np.count_nonzero(ages != before), *shard.efforts
            tally[3 + ranks.rank] = shard.n_held
        ranks.allreduce(tally)
        self.loads = tally[3:]
        self.next_visit += last - first
        self.pacing.after_block(last - first, *tally[1:3].tolist())
        return int(tally[0])

    def total_worth(self) -> float:
        """Summed in sorted order, so that it is the same however the clusters are dealt."""
        worths = self.ranks.allgather(self.shard.worths)
        return float(np.sort(np.concatenate(worths)).sum())

    def _touched_since(self, first: int) -> int:
        """When this block was last visited; or 0, to probe all clusters, if most have changed since."""
        since, self._last_visits[first] = self._last_visits.get(first, 0), self.next_visit
        n_touched = np.array([self.shard.survey(since)])
        if self.spread:
            self.ranks.allreduce(n_touched)
        return since if n_touched[0] <= WORTH_AN_INDEX * self.n_clusters else 0

    def _decide_together(self, stays: np.ndarray) -> None:
        block, n_rows = self.shard.block, len(stays)
        guesses = window.Guesses.blank(stays, self.loads)
        start = 0
        while start < n_rows:
            end = min(start + self.pacing.window, n_rows)
            self._settle(guesses, start, end)
            start = end
        window.commit(
            self.shard.store.clusters, guesses, block.homes, block.ages, block.ceilings, block.first_visit
        )
        self.ranks.allreduce(block.ceilings, "MAX")

    def _settle(self, guesses: window.Guesses, start: int, end: int) -> None:
        """Rounds of offers and MAXLOC, until the guesses for rows `start:end` stand."""
        ranks, shard = self.ranks, self.shard
        with ranks.clock.phase("score"):
            shard.offer(guesses, start, end)
        first, rounds, changes = start, 0, 0
        while first < end:
            rounds += 1
            rows, offers = self._unsettled(guesses, first, end)
            if len(rows) == 0:
                break
            ranks.maxloc(offers)
            n_changed, redo, first = shard.accept(guesses, rows, offers, ranks.rank)
            if n_changed == 0:
                break
            shard.replay(guesses, redo, end)
            changes += n_changed
        self.pacing.after_window(end - start, rounds, changes, self.n_clusters)

    def _unsettled(self, guesses: window.Guesses, first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose guess may be wrong in some rank's view, and this rank's offers for them."""
        if end - first > _FEW_ROWS:
            self.ranks.allreduce(guesses.unsettled[first:end], "BOR")
        else:
            guesses.unsettled[first:end] = 1
        rows, offers = np.empty(end - first, np.int64), np.empty(end - first, SCORE_INDEX)
        count = window.collect(guesses, first, end, rows, offers)
        return rows[:count], offers[:count]
