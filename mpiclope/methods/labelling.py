"""Small facts about labels, and samples of rows, which every method needs."""

import numpy as np

from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions


def compacted(labels: np.ndarray) -> np.ndarray:
    """The same order of labels, with the unused numbers closed up. -1 stays."""
    numbers = np.cumsum(np.bincount(labels + 1, minlength=1)[1:] > 0) - 1
    return np.append(numbers, -1).astype(np.int32)[labels]


def pooled(labels: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Every cluster that `keep` does not mark goes into one."""
    return compacted(np.where(keep[labels], labels, len(keep)))


def plain_profit(histograms: Histograms, repulsion: float) -> float:
    worth = histograms.areas * (histograms.sizes / histograms.widths.astype(float) ** repulsion)
    return float(worth.sum() / max(histograms.sizes.sum(), 1))


def sampled_rows(transactions: Transactions, items: int, least: int, rng: np.random.Generator) -> np.ndarray:
    """Non-empty rows in their input order: enough to hold about this many items, and `least` or more."""
    rows = np.flatnonzero(transactions.lengths)
    wanted = max(least, items * len(rows) // max(len(transactions.items), 1))
    return rows if wanted >= len(rows) else np.sort(rng.choice(rows, wanted, replace=False))
