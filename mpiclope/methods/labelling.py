"""Small facts about labels, and samples of rows, which every method needs."""

from typing import NamedTuple

import numpy as np

from mpiclope.histograms import Histograms
from mpiclope.transactions import Transactions

FEWEST_ROWS = 5  # a cluster with fewer is too small to use


class Balance(NamedTuple):
    """Shares of the clustered rows."""

    largest: float  # in the largest cluster
    scattered: float  # in clusters too small to use

    @classmethod
    def of(cls, labels: np.ndarray) -> "Balance":
        sizes = np.bincount(labels[labels >= 0], minlength=1)
        rows = max(sizes.sum(), 1)
        return cls(float(sizes.max() / rows), float(sizes[sizes < FEWEST_ROWS].sum() / rows))

    @property
    def is_usable(self) -> bool:
        return self.largest < 0.8 and self.scattered < 0.1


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
