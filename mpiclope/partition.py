"""Clusters dealt across ranks, and the Allreduce(MAXLOC) that picks each transaction's destination.

Only a cluster's owner holds its histogram. A new cluster goes to the rank that holds the fewest, and
all are dealt anew if those that vanish leave the ranks uneven.
"""

import numpy as np

from mpiclope.histograms import Histograms
from mpiclope.kernels import window
from mpiclope.kernels.steps import NOWHERE
from mpiclope.layouts import Layout, Rows
from mpiclope.mpi import SCORE_INDEX, Ranks
from mpiclope.pacing import Pacing
from mpiclope.shard import Shard

_REMEMBERED = 32  # candidates a transaction, over all ranks
_FEW_ROWS = 32  # sending all of them is cheaper than first agreeing which to send


class Partition:
    """Every method is collective. If the clusters are not `shared`, the root holds them all."""

    def __init__(
        self, ranks: Ranks, layout: Layout, histograms: Histograms | None, labels: np.ndarray, pacing: Pacing
    ) -> None:
        """Deals out the root's clusters, which are numbered from the oldest on.

        `labels` is an int32 for each position in the order, -1 for none, filled in on the root.
        """
        self.ranks, self.layout, self.pacing, self.shared = ranks, layout, pacing, pacing.shared
        holders = ranks.size if self.shared else 1
        self.shard, n_clusters = deal(ranks, layout, histograms, holders, max(_REMEMBERED // holders, 4))
        self.loads = np.bincount(np.arange(n_clusters) % holders, minlength=ranks.size)
        self.next_visit = n_clusters  # later than every age
        self.ages = labels  # [position]: the age of its cluster
        if self.shared:
            ranks.broadcast(labels)
            self._bars = np.full(len(labels), np.nan)
            self._homes = np.where(
                (labels >= 0) & (labels % holders == ranks.rank), labels // holders, NOWHERE
            )
        elif ranks.is_root:
            self._homes = labels.copy()

    @property
    def n_clusters(self) -> int:
        return int(self.loads.sum())

    @property
    def needs_dealing(self) -> bool:
        uneven = self.shared and self.loads.max() - self.loads.min() > 1 + self.loads.mean() / 4
        return uneven or self.shared != self.pacing.shared

    def visit(self, rows: Rows | None, first: int, last: int) -> int:
        """Decides the root's block of `rows`, at positions `first:last`. Returns how many moved."""
        ranks, shard, ages = self.ranks, self.shard, self.ages[first:last]
        tally = np.zeros(2 + ranks.size, np.int64)
        if self.shared or ranks.is_root:
            rows, before, work = ranks.share(rows) if self.shared else rows, ages.copy(), shard.work
            assert rows is not None
            with ranks.clock.phase("commit"):
                shard.open(rows, first, self.next_visit, self._homes[first:last], ages)
                if self.shared:
                    self._vote(first, last)
                else:
                    with ranks.clock.phase("score"):
                        shard.decide()
                shard.close()
            tally[:2] = ranks.is_root * np.count_nonzero(ages != before), shard.work - work
            tally[2 + ranks.rank] = np.count_nonzero(shard.store.clusters["size"])
        ranks.allreduce(tally)
        self.loads = tally[2:]
        self.next_visit += last - first
        self.pacing.after_block(last - first, int(tally[1]))
        return int(tally[0])

    def total_worth(self) -> float:
        """Summed in sorted order, so that it is the same however the clusters are dealt."""
        worths = self.ranks.gather(self.shard.worths)
        return self.ranks.share(float(np.sort(np.concatenate(worths)).sum()) if worths else None)

    def _vote(self, first: int, last: int) -> None:
        n_rows, block = last - first, self.shard.block
        ballot = window.Ballot.blank(self._bars[first:last], self.loads)
        start = 0
        while start < n_rows:
            end = min(start + self.pacing.window, n_rows)
            self._settle(ballot, start, end)
            start = end
        window.commit(self.shard.store.clusters, ballot, block.homes, block.ages, block.first_visit)

    def _settle(self, ballot: window.Ballot, start: int, end: int) -> None:
        """Rounds of offers and MAXLOC, until the guesses for rows `start:end` stand."""
        ranks, shard = self.ranks, self.shard
        with ranks.clock.phase("score"):
            shard.offer(ballot, start, end)
        first, rounds, changes = start, 0, 0
        while first < end:
            rounds += 1
            rows, offers = self._unsettled(ballot, first, end)
            if len(rows) == 0:
                break
            ranks.maxloc(offers)
            n_changed, first = shard.accept(ballot, rows, offers, ranks.rank)
            if n_changed == 0:
                break
            shard.replay(ballot, start, first, end)
            changes += n_changed
            first += 1  # nothing before it has changed, so it is final
        self.pacing.after_window(end - start, rounds, changes, self.n_clusters)

    def _unsettled(self, ballot: window.Ballot, first: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose guess any rank doubts, and this rank's offers for them."""
        if end - first > _FEW_ROWS:
            self.ranks.allreduce(ballot.unsettled[first:end], "BOR")
        else:
            ballot.unsettled[first:end] = 1
        rows, offers = np.empty(end - first, np.int64), np.empty(end - first, SCORE_INDEX)
        count = window.collect(ballot, first, end, rows, offers)
        return rows[:count], offers[:count]


def deal(
    ranks: Ranks, layout: Layout, histograms: Histograms | None, holders: int, remembered: int
) -> tuple[Shard, int]:
    """Collective. The root's cluster k, of age k, goes to slot k // holders of rank k % holders.

    Returns this rank's shard, and the number of clusters.
    """
    hands = None
    if histograms is not None:
        ages = [np.arange(rank, len(histograms) * (rank < holders), holders) for rank in range(ranks.size)]
        hands = [(histograms.take(held), held, len(histograms)) for held in ages]
    hand, held, n_clusters = ranks.scatter(hands)
    return Shard(layout, hand, held, remembered), n_clusters
