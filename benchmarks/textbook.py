"""The published CLOPE loop, compiled: every transaction against every cluster, in every pass."""

import numpy as np
from numba import njit

from mpiclope.data.transactions import Transactions
from mpiclope.kernels.rule import powers


def textbook(rows: Transactions, repulsion: float) -> np.ndarray:
    """Labels for rows none of which is empty."""
    power = powers(repulsion, rows.n_items + 1)
    homes = _passes(rows.starts, rows.items, rows.n_items, power)
    _, firsts, clusters = np.unique(homes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[clusters]


@njit(error_model="numpy")
def _passes(starts: np.ndarray, items: np.ndarray, n_items: int, power: np.ndarray) -> np.ndarray:
    homes = np.full(len(starts) - 1, -1, np.int32)
    counts, totals = np.zeros((16, n_items), np.int32), np.zeros((16, 3), np.int64)  # N, S, W
    n_clusters, moved = 0, True
    while moved:
        moved = False
        for t, home in enumerate(homes):
            row = items[starts[t] : starts[t + 1]]
            best, target = -np.inf, home
            if home >= 0:
                best = -_change(counts[home], totals[home], row, -1, power)
            for cluster in range(n_clusters + 1):  # the last is the new one
                if cluster != home and (totals[cluster, 0] or cluster == n_clusters):
                    gain = _change(counts[cluster], totals[cluster], row, 1, power)
                    if gain > best:
                        best, target = gain, cluster
            if target != home:
                if home >= 0:
                    _shift(counts[home], totals[home], row, -1)
                _shift(counts[target], totals[target], row, 1)
                homes[t], moved = target, True
                n_clusters += target == n_clusters
                if n_clusters == len(counts):
                    counts = np.vstack((counts, np.zeros_like(counts)))
                    totals = np.vstack((totals, np.zeros_like(totals)))
    return homes


@njit(error_model="numpy", inline="always")
def _change(counts: np.ndarray, totals: np.ndarray, row: np.ndarray, step: int, power: np.ndarray) -> float:
    size, area, width = totals[0], totals[1], totals[2]
    before = area * size / power[width] if size else 0.0
    for item in row:
        width += step * (counts[item] == (step < 0))
    return ((area + step * len(row)) * (size + step) / power[width] if size + step else 0.0) - before


@njit
def _shift(counts: np.ndarray, totals: np.ndarray, row: np.ndarray, step: int) -> None:
    totals[0] += step
    totals[1] += step * len(row)
    for item in row:
        counts[item] += step
        totals[2] += step * (counts[item] == (step > 0))
