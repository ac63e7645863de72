"""Each cluster's item counts, kept sparse: 70,000 clusters of 16,000 items would not fit a dense table."""

from dataclasses import dataclass

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.transactions import Transactions, gathered


@dataclass(frozen=True)
class Histograms:
    """Cluster k holds `items[starts[k]:starts[k + 1]]`, in rising order, `counts[...]` times each."""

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

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, clusters: np.ndarray) -> "Histograms":
        """The given clusters, in that order."""
        starts, places = gathered(self.starts, clusters)
        return Histograms(starts, self.items[places], self.counts[places], self.sizes[clusters])

    def __add__(self, other: "Histograms") -> "Histograms":
        """Cluster by cluster. Either may have more clusters than the other."""
        if not len(self) or not len(other):
            return self if len(self) else other
        cells = np.concatenate([part.clusters << 32 | part.items for part in (self, other)])
        sizes = np.zeros(max(len(self), len(other)), np.int64)
        for part in (self, other):
            sizes[: len(part)] += part.sizes
        return _summed(cells, np.concatenate((self.counts, other.counts)), sizes)

    def merged(self, into: np.ndarray) -> "Histograms":
        """With the rows of each cluster k in cluster `into[k]`. A cluster that gets no rows stays, empty."""
        sizes = np.zeros_like(self.sizes)
        np.add.at(sizes, into, self.sizes)
        return _summed(np.repeat(into.astype(np.int64) << 32, self.widths) | self.items, self.counts, sizes)

    @property
    def widths(self) -> np.ndarray:
        """W: each cluster's distinct items."""
        return np.diff(self.starts)

    @property
    def areas(self) -> np.ndarray:
        """S: the summed lengths of each cluster's transactions."""
        return np.diff(starts_of(self.counts)[self.starts])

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
    cells, counts = cells[firsts], np.add.reduceat(counts[order], firsts, dtype=np.int32)
    starts = np.searchsorted(cells, np.arange(len(sizes) + 1) << 32)
    return Histograms(starts, cells.astype(np.int32), counts, sizes)
