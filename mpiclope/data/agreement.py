"""How well clusters agree with known classes, from the non-zero cells of their table alone."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Agreement:
    rows: int  # those with both a cluster and a class, which alone count
    majority: int  # rows in their cluster's most common class
    ari: float  # adjusted Rand index
    nmi: float  # mutual information over the arithmetic mean of the two entropies

    @property
    def purity(self) -> float:
        return self.majority / self.rows


def class_table(labels: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cluster, class and row count of each non-zero cell, by cluster. -1 in either leaves a row out."""
    known = (labels >= 0) & (classes >= 0)
    n_classes = int(classes.max(initial=0)) + 1
    cells, counts = np.unique(labels[known].astype(np.int64) * n_classes + classes[known], return_counts=True)
    return cells // n_classes, cells % n_classes, counts


def agreement(labels: np.ndarray, classes: np.ndarray) -> Agreement | None:
    """Both are numbers from 0, or -1. None if no row has both."""
    cell_clusters, cell_classes, counts = class_table(labels, classes)
    rows = int(counts.sum())
    if not rows:
        return None
    by_cluster, by_class = (np.bincount(cells, counts) for cells in (cell_clusters, cell_classes))
    majority = np.maximum.reduceat(counts, np.flatnonzero(np.diff(cell_clusters, prepend=-1))).sum()

    # Python's integers, since products of pair counts pass 2**63 at about 100,000 rows.
    both, clustered, classed, pairs = (_pairs(n) for n in (counts, by_cluster, by_class, np.array([rows])))
    scale = (clustered + classed) * pairs - 2 * clustered * classed
    ari = 2 * (both * pairs - clustered * classed) / scale if scale else 1.0

    apart = _entropy(by_cluster) + _entropy(by_class)
    nmi = 2 * max(apart - _entropy(counts), 0.0) / apart if apart else 1.0
    return Agreement(rows, int(majority), ari, nmi)


def _pairs(counts: np.ndarray) -> int:
    counts = counts.astype(np.int64)
    return int((counts * (counts - 1) // 2).sum())


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
