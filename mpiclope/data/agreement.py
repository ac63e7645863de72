"""How well clusters agree with known classes, from the non-zero cells of their table alone."""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks

_ROWS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Agreement:
    rows: float  # those with both a cluster and a class, which alone count. With row weights, their sum
    majority: float  # rows in their cluster's most common class
    commonest: float  # rows in the most common class of all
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
    counts: np.ndarray  # int64, or float64 for sums of weights that are not all whole


def class_table(labels: np.ndarray, classes: np.ndarray, weights: np.ndarray | None = None) -> ClassTable:
    """Both are numbers from 0. -1 in either leaves a row out, as does a weight of 0."""
    known = (labels >= 0) & (classes >= 0)
    if weights is not None:
        known &= weights > 0
        return summed_tables(ClassTable(labels[known].astype(np.int64), classes[known], weights[known]))
    cells, counts = np.unique(labels[known].astype(np.int64) << 32 | classes[known], return_counts=True)
    return ClassTable(cells >> 32, cells & 0xFFFFFFFF, counts)


def summed_tables(*tables: ClassTable) -> ClassTable:
    clusters, classes, counts = map(np.concatenate, zip(*tables, strict=True))
    cells, places = np.unique(clusters << 32 | classes, return_inverse=True)
    sums, are_counts = np.bincount(places, counts), not (counts % 1).any() and counts.sum() < 2**53
    return ClassTable(cells >> 32, cells & 0xFFFFFFFF, sums.astype(np.int64) if are_counts else sums)


def agreement(labels: np.ndarray, classes: np.ndarray) -> Agreement | None:
    """None if no row has both a cluster and a class."""
    return agreement_of(class_table(labels, classes))


def job_agreement(
    ranks: Ranks, labels: np.ndarray, classes: np.ndarray, weights: np.ndarray | None = None
) -> Agreement | None:
    """Collective. `agreement`, where each rank passes the labels, classes and any weights of its own rows."""

    def table_of(block: slice) -> ClassTable:
        return class_table(labels[block], classes[block], None if weights is None else weights[block])

    tables = ranks.gather(
        reduce(summed_tables, map(table_of, ranks.memory.slices(len(labels), _ROWS_AT_ONCE)))
    )
    return ranks.from_root(lambda: agreement_of(summed_tables(*tables)))


def agreement_of(table: ClassTable) -> Agreement | None:
    cell_clusters, cell_classes, counts = table
    rows = counts.sum().item()
    if not rows:
        return None
    by_cluster, by_class = (
        np.bincount(cells, counts).astype(counts.dtype) for cells in (cell_clusters, cell_classes)
    )
    majority = np.maximum.reduceat(counts, np.flatnonzero(np.diff(cell_clusters, prepend=-1))).sum()

    both, clustered, classed, pairs = (
        _pairs(n, rows) for n in (counts, by_cluster, by_class, np.array([rows]))
    )
    scale = (clustered + classed) * pairs - 2 * clustered * classed
    ari = 2 * (both * pairs - clustered * classed) / scale if scale else 1.0

    apart = _entropy(by_cluster) + _entropy(by_class)
    nmi = 2 * max(apart - _entropy(counts), 0.0) / apart if apart else 1.0
    return Agreement(rows, majority.item(), by_class.max().item(), ari, nmi)


def _pairs(counts: np.ndarray, total: float) -> float:
    """For survey weights, whose scale does not matter, it is the share of all pairs."""
    if counts.dtype.kind == "f":
        return float(((counts / total) ** 2).sum())
    # Python's integers, since products of pair counts pass 2**63 at about 100,000 rows.
    return sum(count * (count - 1) // 2 for count in counts.tolist())


def _entropy(counts: np.ndarray) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
