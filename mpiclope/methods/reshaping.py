"""Merges and splits clusters where that raises the profit. Nothing here is collective."""

import numpy as np

from mpiclope.data.histograms import Histograms, cluster_sizes
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.counting import SparseCounts, rows_by_cluster
from mpiclope.kernels.merges import PANEL_SIZE, TOTALS, Merges, Panel, best_merges
from mpiclope.kernels.rule import powers, worth
from mpiclope.kernels.splits import LEAST_PART, ClusterRows, SplitScratch, best_splits
from mpiclope.methods.common import compacted

# A smaller relative gain may be a rounding error, and taking it could go round in circles. The value is a
# judgement: some thousands of times the precision of a float64.
_ROUNDING = 1e-12


class Reshaping:
    """Merges and splits. It leaves clusters of one row to the refining passes, whose moves cover them.

    Each row has a random key, and a cluster's key is the sum of its rows' keys. So a cluster that could not
    gain is recognised in later rounds, whatever its label has become, and is not tried again.
    """

    def __init__(self, transactions: Transactions, repulsion: float) -> None:
        self._transactions = transactions
        self._power = powers(repulsion, transactions.n_items + 1)
        self._row_keys = np.random.default_rng(0).integers(2**63, size=len(transactions))
        self._unmergeable = self._unsplittable = np.empty(0, np.int64)

    def improved(self, labels: np.ndarray) -> np.ndarray | None:
        """After all merges that help, then a split of each cluster that it helps. None if nothing does."""
        sizes = cluster_sizes(labels)
        # From here on, only the clusters of two rows or more are numbered. Cluster k has `label_of[k]`.
        label_of = np.flatnonzero(sizes > 1)
        numbers = np.full(len(sizes) + 1, -1, np.int32)
        numbers[label_of] = np.arange(len(label_of))
        before = numbers[labels]

        histograms = Histograms.of(self._transactions, before)
        keys, merged_into = _sums(before, self._row_keys, len(label_of)), np.arange(len(label_of))
        while (into := self._merges(histograms, keys)) is not None:
            histograms, keys, merged_into = (
                histograms.merged(into),
                _sums(into, keys, len(keys)),
                into[merged_into],
            )
        after = np.append(merged_into, -1)[before]
        leaves = self._splits(histograms, keys, after)
        if not leaves.any() and np.array_equal(before, after):
            return None
        return compacted(np.where(after < 0, labels, label_of[after]) + len(sizes) * leaves)

    def _merges(self, histograms: Histograms, keys: np.ndarray) -> np.ndarray | None:
        """The cluster that each goes into, after one step of merging. None if no merge helps."""
        totals = self._totals(histograms)
        best = self._best_merges(histograms, totals, settled=np.isin(keys, self._unmergeable))
        self._unmergeable = keys[best.partners < 0]
        merging = _Merging(histograms, totals, self._power)
        willing = np.flatnonzero(best.partners >= 0)
        willing = willing[np.argsort(-best.gains[willing], kind="stable")]
        for cluster, partner in zip(willing.tolist(), best.partners[willing].tolist(), strict=True):
            merging.merge_if_it_helps(cluster, partner)
        into = merging.destinations()
        return None if np.array_equal(into, np.arange(len(into))) else into

    def _best_merges(self, histograms: Histograms, totals: np.ndarray, settled: np.ndarray) -> Merges:
        """Two `settled` clusters are known not to gain from each other, so such pairs are left out."""
        n_clusters = len(histograms)
        precedence = np.arange(n_clusters) + n_clusters * settled
        best = Merges(np.full(n_clusters, -1), totals["worth"] * _ROUNDING, precedence)
        order = np.lexsort((totals["width"], totals["area"], totals["size"], settled))
        order = order[histograms.sizes[order] > 0]
        unsettled = order[~settled[order]]
        for first in range(0, len(unsettled), PANEL_SIZE):
            clusters = unsettled[first : first + PANEL_SIZE]
            holders = _counts(histograms.take(clusters)).transposed(self._transactions.n_items)
            panel = Panel.of(clusters, totals[clusters], holders)
            best_merges(panel, order[first:], _counts(histograms), totals, self._power, best)
        return best

    def _splits(self, histograms: Histograms, keys: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Marks the rows that leave their cluster in its best split, where that helps."""
        source, totals = self._transactions, self._totals(histograms)
        clusters = np.flatnonzero((histograms.sizes >= 2 * LEAST_PART) & ~np.isin(keys, self._unsplittable))
        members = ClusterRows(*rows_by_cluster(labels, histograms.sizes), source.starts, source.items)
        scratch = SplitScratch.with_room(source.n_items, len(source), int(totals["area"].max(initial=0)))
        to_beat, leaves = totals["worth"] * (1 + _ROUNDING), np.zeros(len(labels), bool)
        best_splits(clusters, members, _counts(histograms), totals, self._power, to_beat, scratch, leaves)
        self._unsplittable = np.delete(keys, labels[leaves])
        return leaves

    def _totals(self, histograms: Histograms) -> np.ndarray:
        totals = np.empty(len(histograms), TOTALS)
        totals["size"], totals["area"], totals["width"] = (
            histograms.sizes,
            histograms.areas,
            histograms.widths,
        )
        totals["worth"] = worth(totals["area"], totals["size"], totals["width"], self._power)
        return totals


class _Merging:
    """Clusters that are merged a pair at a time. An earlier merge changes what a later one would gain."""

    def __init__(self, histograms: Histograms, totals: np.ndarray, power: np.ndarray) -> None:
        self._histograms, self._power = histograms, power
        self._sizes, self._areas, self._worths = (totals[name].copy() for name in ("size", "area", "worth"))
        self._into = np.arange(len(histograms))
        self._item_sets: dict[int, set[int]] = {}

    def merge_if_it_helps(self, cluster: int, partner: int) -> None:
        """Merges the clusters that these two have become part of. The wider one keeps its number."""
        one, other = self._destination(cluster), self._destination(partner)
        if one == other:
            return
        if len(self._items(one)) < len(self._items(other)):
            one, other = other, one
        items, added = self._items(one), self._items(other) - self._items(one)
        area, size = self._areas[one] + self._areas[other], self._sizes[one] + self._sizes[other]
        joined = worth(area, size, len(items) + len(added), self._power)
        if joined > self._worths[one] + self._worths[other]:
            items |= added
            del self._item_sets[other]
            self._areas[one], self._sizes[one], self._worths[one], self._into[other] = area, size, joined, one

    def destinations(self) -> np.ndarray:
        """The cluster that each has become part of."""
        into = self._into
        while (into[into] != into).any():
            into = into[into]
        return into

    def _destination(self, cluster: int) -> int:
        while self._into[cluster] != cluster:
            cluster = int(self._into[cluster])
        return cluster

    def _items(self, cluster: int) -> set[int]:
        if cluster not in self._item_sets:
            first, last = self._histograms.starts[cluster : cluster + 2]
            self._item_sets[cluster] = set(self._histograms.items[first:last].tolist())
        return self._item_sets[cluster]


def _counts(histograms: Histograms) -> SparseCounts:
    return SparseCounts(histograms.starts, histograms.items, histograms.counts)


def _sums(labels: np.ndarray, keys: np.ndarray, n_clusters: int) -> np.ndarray:
    """The sum of the keys with each label, wrapping round. Label -1 is left out."""
    sums = np.zeros(n_clusters + 1, np.int64)
    np.add.at(sums, labels, keys)
    return sums[:-1]
