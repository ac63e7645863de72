"""Each cluster's item counts, kept sparse: 70,000 clusters of 16,000 items would not fit a dense table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.transactions import Transactions, gathered

_MOST_TALLIES, _BATCH = 1 << 24, 1 << 22  # counts and items; they bound the memory that counting takes


@dataclass(frozen=True)
class Histograms:
    """Cluster k holds `items[starts[k]:starts[k + 1]]`, in rising order, `counts[...]` times each.

    With row weights, counts and sizes are sums of weights, which may be float64.
    """

    starts: np.ndarray  # int64 [K + 1]
    items: np.ndarray  # int32
    counts: np.ndarray  # int32: how many of the cluster's transactions have the item
    sizes: np.ndarray  # int64 [K]: N, the cluster's transactions

    @classmethod
    def of(cls, transactions: Transactions, labels: np.ndarray) -> "Histograms":
        """From labels 0..K-1. Rows labelled -1 are left out."""
        from mpiclope.kernels.counting import count_items

        sizes = cluster_sizes(labels)
        return cls(
            *count_items(transactions.starts, transactions.items, transactions.n_items, labels, sizes), sizes
        )

    @classmethod
    def of_blocks(
        cls, blocks: Iterable[tuple[Transactions, np.ndarray]], sizes: np.ndarray, n_items: int, n_cells: int
    ) -> "Histograms":
        """`of`, for rows that come a block at a time, with their labels. They have about `n_cells` items."""
        from mpiclope.kernels.counting import listed, tally

        if not sizes.any():
            return cls.empty(len(sizes))
        if len(sizes) * n_items <= min(n_cells, _MOST_TALLIES):
            tallies = np.zeros((len(sizes), n_items), np.int32)
            for rows, labels in blocks:
                tally(rows.starts, rows.items, labels, tallies)
            return cls(*listed(tallies), sizes)
        # Adding a batch takes as long as the sum is large, so batches grow with it.
        total, batch = cls.empty(len(sizes)), list[tuple[Transactions, np.ndarray]]()
        for block in chain(blocks, [None]):
            batch += [block] if block else []
            if batch and (not block or sum(len(rows.items) for rows, _ in batch) > _BATCH + len(total.items)):
                parts, labels = zip(*batch, strict=True)
                total, batch = (
                    cls.total([total, cls.of(Transactions.joined(parts), np.concatenate(labels))]),
                    [],
                )
        return total

    @classmethod
    def empty(cls, n_clusters: int = 0) -> "Histograms":
        no_cells = np.empty(0, np.int32)
        return cls(np.zeros(n_clusters + 1, np.int64), no_cells, no_cells, np.zeros(n_clusters, np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Histograms"]) -> "Histograms":
        """The clusters of one part after those of another."""
        arrays = [(part.widths, part.items, part.counts, part.sizes) for part in (cls.empty(), *parts)]
        widths, *others = map(np.concatenate, zip(*arrays, strict=True))
        return cls(starts_of(widths), *others)

    @classmethod
    def total(cls, parts: Sequence["Histograms"]) -> "Histograms":
        """Cluster by cluster. Some parts may have more clusters than others."""
        filled = [part for part in parts if part.sizes.any()]
        if len(filled) < 2:
            only = filled[0] if filled else cls.empty()
            lacking = max(map(len, parts)) - len(only)
            return cls.joined([only, cls.empty(lacking)]) if lacking else only
        sizes = np.zeros(max(map(len, parts)), np.result_type(*(part.sizes for part in filled)))
        for part in filled:
            sizes[: len(part)] += part.sizes
        cells = np.concatenate([part.clusters << 32 | part.items for part in filled])
        return _summed(cells, np.concatenate([part.counts for part in filled]), sizes)

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, clusters: np.ndarray) -> "Histograms":
        """The given clusters, in that order."""
        starts, places = gathered(self.starts, clusters)
        return Histograms(starts, self.items[places], self.counts[places], self.sizes[clusters])

    def __add__(self, other: "Histograms") -> "Histograms":
        return self.total([self, other])

    def merged(self, into: np.ndarray) -> "Histograms":
        """With the rows of each cluster k in cluster `into[k]`. A cluster that gets no rows stays, empty."""
        sizes = np.zeros_like(self.sizes)
        np.add.at(sizes, into, self.sizes)
        return _summed(np.repeat(into.astype(np.int64) << 32, self.widths) | self.items, self.counts, sizes)

    def profit(self, repulsion: float) -> float:
        """CLOPE's, without entropy weights."""
        worths = self.areas * (self.sizes / np.maximum(self.widths, 1) ** float(repulsion))
        return float(worths.sum() / (self.sizes.sum() or 1))

    @property
    def widths(self) -> np.ndarray:
        """W: each cluster's distinct items."""
        return np.diff(self.starts)

    @property
    def areas(self) -> np.ndarray:
        """S: the summed lengths of each cluster's transactions."""
        return np.diff(np.concatenate(([0], np.cumsum(self.counts)))[self.starts])

    @property
    def clusters(self) -> np.ndarray:
        """The cluster of each element of `items` and `counts`."""
        return np.repeat(np.arange(len(self)), self.widths)


def cluster_sizes(labels: np.ndarray) -> np.ndarray:
    """The number of rows with each label from 0. Label -1 is left out."""
    return np.bincount(labels + 1, minlength=1)[1:]


def _summed(cells: np.ndarray, counts: np.ndarray, sizes: np.ndarray) -> Histograms:
    """Adds up the counts of equal cells. A cell is `cluster << 32 | item`."""
    order = np.argsort(cells, kind="stable")  # the cells come in sorted runs, which this sort only merges
    cells = cells[order]
    firsts = np.flatnonzero(np.diff(cells, prepend=-1))
    cells, counts = cells[firsts], np.add.reduceat(counts[order], firsts, dtype=counts.dtype)
    starts = np.searchsorted(cells, np.arange(len(sizes) + 1) << 32)
    return Histograms(starts, cells.astype(np.int32), counts, sizes)
