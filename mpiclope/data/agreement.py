"""How well clusters agree with known classes, from the non-zero cells of their table alone."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks

_ROWS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Agreement:
    rows: int  # those with both a cluster and a class, which alone count
    majority: int  # rows in their cluster's most common class
    commonest: int  # rows in the most common class of all
    ari: float  # adjusted Rand index
    nmi: float  # mutual information over the arithmetic mean of the two entropies

    @property
    def purity(self) -> float:
        return self.majority / self.rows

    @property
    def base_rate(self) -> float:
        """The purity of a single cluster."""
        return self.commonest / self.rows


class ClassTable(NamedTuple):
    """The non-zero cells of the table of clusters against classes, by cluster."""

    clusters: np.ndarray
    classes: np.ndarray
    counts: np.ndarray


def class_table(labels: np.ndarray, classes: np.ndarray) -> ClassTable:
    """Both are numbers from 0. -1 in either leaves a row out."""
    known = (labels >= 0) & (classes >= 0)
    cells, counts = np.unique(labels[known].astype(np.int64) << 32 | classes[known], return_counts=True)
    return ClassTable(cells >> 32, cells & 0xFFFFFFFF, counts)


def summed_tables(*tables: ClassTable) -> ClassTable:
    clusters, classes, counts = map(np.concatenate, zip(*tables, strict=True))
    cells, places = np.unique(clusters << 32 | classes, return_inverse=True)
    return ClassTable(cells >> 32, cells & 0xFFFFFFFF, np.bincount(places, counts).astype(np.int64))


def agreement(labels: np.ndarray, classes: np.ndarray) -> Agreement | None:
    """None if no row has both a cluster and a class."""
    return agreement_of(class_table(labels, classes))


def job_agreement(ranks: Ranks, labels: np.ndarray, classes: np.ndarray) -> Agreement | None:
    """Collective. `agreement`, where each rank passes the labels and classes of its own rows."""
    blocks = ranks.memory.slices(len(labels), _ROWS_AT_ONCE)
    own = reduce(summed_tables, (class_table(labels[block], classes[block]) for block in blocks))
    tables = ranks.gather(own)
    return ranks.from_root(lambda: agreement_of(summed_tables(*tables)))


def agreement_of(table: ClassTable) -> Agreement | None:
    cell_clusters, cell_classes, counts = table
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
    return Agreement(rows, int(majority), int(by_class.max()), ari, nmi)


def _pairs(counts: np.ndarray) -> int:
    counts = counts.astype(np.int64)
    return int((counts * (counts - 1) // 2).sum())


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
