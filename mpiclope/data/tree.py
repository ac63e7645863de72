"""How a run's clusters merge, two at a time, into one: every coarser level without a refit."""

import math
from dataclasses import dataclass

import numpy as np

from mpiclope.data.quality import Gain


@dataclass(frozen=True)
class MergeTree:
    """Nodes 0..K-1 are the run's clusters. Merge m joins two nodes into node K + m."""

    merges: np.ndarray  # int32 [K - 1, 2]
    gains: np.ndarray  # float64 [K]: the held-out gain of 1, 2, ... K clusters, in bits a row
    errors: np.ndarray  # float64 [K]: their standard errors
    stability: np.ndarray  # float64 [2 K - 1]: each node's mean Jaccard index with its best match in a refit

    def __len__(self) -> int:
        return len(self.gains)

    def gain(self, n_clusters: int) -> Gain:
        return Gain(float(self.gains[n_clusters - 1]), float(self.errors[n_clusters - 1]))

    def kept(self, n_clusters: int) -> float:
        """The share of the best level's gain that this one keeps. It is NaN if no level gains anything."""
        best = float(self.gains.max())
        return float(self.gains[n_clusters - 1]) / best if best > 0 else math.nan

    def cut(self, n_clusters: int) -> np.ndarray:
        """The label that each of the run's clusters has at this level."""
        return level(self.merges[: len(self) - n_clusters], len(self))[0]

    def above(self, n_clusters: int) -> "MergeTree":
        """The tree whose leaves are the clusters of this level."""
        _, nodes, merges = above(self.merges, n_clusters)
        return MergeTree(merges, self.gains[:n_clusters], self.errors[:n_clusters], self.stability[nodes])

    def is_sound(self, n_clusters: int) -> bool:
        """Whether it is a tree of so many leaves, as one from a file may not be."""
        n_nodes = 2 * n_clusters - 1
        return bool(
            self.merges.shape == (n_clusters - 1, 2)
            and self.merges.dtype.kind == "i"
            and self.gains.shape == self.errors.shape == (n_clusters,)
            and self.stability.shape == (n_nodes,)
            and np.array_equal(np.sort(self.merges, axis=None), np.arange(n_nodes - 1))
            and (self.merges < np.arange(n_clusters, n_nodes)[:, None]).all()
        )


def level(merges: np.ndarray, n_leaves: int) -> tuple[np.ndarray, np.ndarray]:
    """After these merges: each leaf's group, numbered in the order of their first leaves, and its node."""
    tops = np.arange(n_leaves + len(merges))
    for step in reversed(range(len(merges))):
        tops[merges[step]] = tops[n_leaves + step]
    nodes, firsts, groups = np.unique(tops[:n_leaves], return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return np.argsort(order).astype(np.int32)[groups], nodes[order]


def above(merges: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The tree above a level: its leaf for each old leaf, the old number of each node, and its merges."""
    n_leaves, n_done = len(merges) + 1, len(merges) + 1 - n_clusters
    into, leaves = level(merges[:n_done], n_leaves)
    nodes = np.concatenate((leaves, np.arange(n_leaves + n_done, 2 * n_leaves - 1)))
    numbers = np.empty(2 * n_leaves - 1, np.int32)
    numbers[nodes] = np.arange(len(nodes))
    return into, nodes, numbers[merges[n_done:]]


def spans(merges: np.ndarray, n_leaves: int) -> np.ndarray:
    """[nodes, 2]: with the leaves in the order in which the tree is drawn, each node's first and last + 1."""
    widths, firsts, pairs = [1] * n_leaves, [0] * (n_leaves + len(merges)), merges.tolist()
    for one, other in pairs:
        widths.append(widths[one] + widths[other])
    for node, (one, other) in reversed(list(enumerate(pairs, n_leaves))):
        firsts[one], firsts[other] = firsts[node], firsts[node] + widths[one]
    return np.stack((firsts, np.add(firsts, widths)), axis=1)
