"""Lays a run's clusters out for the search that `kernels/best_cluster.py` explains."""

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.best_cluster import LOW_DIGITS, FixedClusters, Hits, best_clusters
from mpiclope.kernels.rule import CLUSTER, worth
from mpiclope.kernels.vectors import BIT_LANES, LANE_WORDS, aligned_empty


class UnweightedModel:
    def __init__(self, held: Histograms, ages: np.ndarray, n_items: int, power: np.ndarray) -> None:
        """`power` must reach the number of items that clusters hold, and rows may have no other items."""
        measures = np.stack((held.sizes, held.areas, held.widths))
        labels = np.lexsort((ages, *measures[::-1])).astype(np.int32)
        is_first = np.diff(measures[:, labels], prepend=0).any(axis=0)
        sizes, areas, widths = measures[:, labels[is_first]]
        shapes = np.zeros(len(sizes), CLUSTER)
        shapes["size"], shapes["area"], shapes["width"] = sizes, areas, widths
        shapes["worth"] = worth(areas, sizes, widths, power)
        by_shape = np.append(np.flatnonzero(is_first), len(held)), np.cumsum(is_first, dtype=np.int32) - 1
        self._n_groups = -(-len(held) // BIT_LANES)
        by_item = _by_item(held.items, np.argsort(labels)[held.clusters], n_items, self._n_groups)
        self._fixed = FixedClusters._make((shapes, *by_shape, ages[labels], labels, *by_item, power))

    def assign(self, rows: Transactions) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cluster by DeltaAdd, the oldest among equals, and that score. -1 and NaN if empty."""
        lengths, n_groups = rows.lengths, self._n_groups
        longest = int(lengths.max(initial=0))
        hits = Hits(
            np.empty(longest + 4, np.int64),
            aligned_empty((n_groups * max(longest.bit_length(), LOW_DIGITS) + 1, LANE_WORDS), np.uint64),
            np.empty(n_groups, np.int64),
            np.empty((longest + 1, n_groups)),
        )
        order = np.argsort(lengths, kind="stable")[np.count_nonzero(lengths == 0) :]
        labels, scores = np.full(len(rows), -1, np.int32), np.full(len(rows), np.nan)
        best_clusters(self._fixed, (rows.starts, rows.items), order, hits, labels, scores)
        return labels, scores


def _by_item(items: np.ndarray, slots: np.ndarray, n_items: int, n_groups: int) -> tuple[np.ndarray, ...]:
    """The fields of FixedClusters from `vector_of` to `holders`, where `slots[i]` holds `items[i]`."""
    n_holders = np.bincount(items, minlength=n_items)
    is_common = n_holders >= max(n_groups, 1)  # adding a vector costs about as much as counting one holder
    vector_of, common = np.cumsum(is_common) * is_common * n_groups, is_common[items]
    holds = aligned_empty(((int(is_common.sum()) + 1) * n_groups, LANE_WORDS), np.uint64)
    holds[:] = 0
    bits = vector_of[items[common]] * BIT_LANES + slots[common]
    np.add.at(holds.reshape(-1), bits >> 6, 1 << (bits & 63).astype(np.uint64))
    holders = np.sort(items[~common].astype(np.int64) << 32 | slots[~common]).astype(np.int32)
    return vector_of, holds, starts_of(n_holders * ~is_common), holders
