"""Merges and splits clusters where that raises the profit."""

import numpy as np

from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.polish import best_merges, best_splits
from mpiclope.kernels.rule import powers
from mpiclope.methods.labelling import compacted

_ROUNDING = 1e-12  # a smaller relative gain may be none, and could go round in circles


class Reshaping:
    """Merges and splits. It leaves lone rows to the refining passes, whose moves cover them."""

    def __init__(self, transactions: Transactions, repulsion: float) -> None:
        self._transactions = transactions
        self._power = powers(repulsion, transactions.n_items + 1)
        # A cluster is known by the sum of its rows' numbers, so one that cannot gain is tried once.
        self._row_keys = np.random.default_rng(0).integers(2**63, size=len(transactions))
        self._unmergeable = self._unsplittable = np.empty(0, np.int64)

    def improved(self, labels: np.ndarray) -> np.ndarray | None:
        """After all merges that help, then a split of each cluster that it helps. None if nothing does."""
        changed = False
        while (merged := self._merged(labels)) is not None:
            labels, changed = merged, True
        split = self._split(labels)
        return labels if split is None and changed else split

    def _merged(self, labels: np.ndarray) -> np.ndarray | None:
        histograms, areas, worth, keys = self._measure(labels)
        sizes, settled = histograms.sizes.astype(float), np.isin(keys, self._unmergeable)
        fresh, old = np.flatnonzero((sizes > 1) & ~settled), np.flatnonzero((sizes > 1) & settled)
        partners, gains = np.full(len(sizes), -1), worth * _ROUNDING
        mark = np.full(self._transactions.n_items, -1)
        shape = histograms.starts, histograms.items, sizes, areas, worth, self._power
        best_merges(*shape, np.concatenate((fresh, old)), len(fresh), mark, partners, gains)
        self._unmergeable = keys[partners < 0]
        if partners.max(initial=-1) < 0:
            return None

        # Best first. An earlier merge changes the sums, so each is judged again.
        into, items = np.arange(len(sizes)), dict[int, set[int]]()
        for cluster in np.argsort(-gains, kind="stable"):
            if partners[cluster] < 0:
                continue
            one, other = _root(into, cluster), _root(into, partners[cluster])
            for own in {one, other} - items.keys():
                items[own] = set(
                    histograms.items[histograms.starts[own] : histograms.starts[own + 1]].tolist()
                )
            if len(items[one]) < len(items[other]):
                one, other = other, one
            width = len(items[one]) + len(items[other] - items[one])
            joined = (areas[one] + areas[other]) * (sizes[one] + sizes[other]) / self._power[width]
            if one != other and joined > worth[one] + worth[other]:
                items[one] |= items.pop(other)
                areas[one], sizes[one] = areas[one] + areas[other], sizes[one] + sizes[other]
                worth[one], into[other] = joined, one
        while (into[into] != into).any():
            into = into[into]
        return None if (into == np.arange(len(into))).all() else compacted(np.append(into, -1)[labels])

    def _split(self, labels: np.ndarray) -> np.ndarray | None:
        histograms, areas, worth, keys = self._measure(labels)
        source, leaves = self._transactions, np.zeros(len(labels), bool)
        first_rows = np.cumsum(np.bincount(labels + 1, minlength=1))
        members = source.starts, source.items, np.argsort(labels, kind="stable"), first_rows
        shape = histograms.starts, histograms.items, histograms.counts, areas, self._power
        clusters = np.flatnonzero((histograms.sizes > 3) & ~np.isin(keys, self._unsplittable))
        scratch = np.zeros((3, source.n_items), np.int64), np.empty(int(areas.max(initial=0)), np.int32)
        best_splits(*members, *shape, clusters, *scratch, worth * (1 + _ROUNDING), leaves)
        self._unsplittable = np.delete(keys, labels[leaves])
        return compacted(labels + len(keys) * leaves) if leaves.any() else None

    def _measure(self, labels: np.ndarray) -> tuple[Histograms, np.ndarray, np.ndarray, np.ndarray]:
        """The histograms, and each cluster's area, worth and key."""
        histograms = Histograms.of(self._transactions, labels)
        areas, keys = histograms.areas.astype(float), np.zeros(len(histograms) + 1, np.int64)
        np.add.at(keys, labels, self._row_keys)
        return histograms, areas, areas * histograms.sizes / self._power[histograms.widths], keys[:-1]


def _root(into: np.ndarray, cluster: int) -> int:
    while into[cluster] != cluster:
        cluster = into[cluster]
    return cluster
