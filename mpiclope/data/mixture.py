"""Clusters as a mixture of item distributions, which assigns rows by likelihood."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mpiclope.data.transactions import Transactions


class Scores(NamedTuple):
    """One element a row."""

    best: np.ndarray  # int32: the likeliest component
    second: np.ndarray  # int32: the runner-up
    top: np.ndarray  # the score of the best
    next_best: np.ndarray
    total: np.ndarray  # the sum of all likelihoods divided by the best one; 0 unless `summed` is asked for


@dataclass(frozen=True)
class Mixture:
    """A row's log-likelihood in a component starts at `per_row`. Each item adds `per_item` and its weight.

    Item i has the weights `weights[starts[i]:starts[i + 1]]`, in the components at the same places of
    `components`, and a weight of 0 in the others. An item with no weight at all is ignored.
    """

    starts: np.ndarray  # int64 [items + 1]
    components: np.ndarray  # int32
    weights: np.ndarray  # float64
    per_row: np.ndarray  # float64 [K]
    per_item: np.ndarray  # float64 [K]
    labels: np.ndarray  # int32 [K]: the cluster that each component stands for

    def assign(self, transactions: Transactions) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest cluster (int32) and its probability, or -1 and NaN if no item is known."""
        scores = self.score(transactions, summed=True)
        known = transactions.lengths > 0
        items = transactions.items
        if len(items) and not 0 <= items.min() <= items.max() < len(self.starts) - 1:
            seen = np.concatenate(([0], np.cumsum((items >= 0) & (items < len(self.starts) - 1))))
            known = np.diff(seen[transactions.starts]) > 0
        return np.where(known, self.labels[scores.best], -1), np.where(known, 1 / scores.total, np.nan)

    def score(self, transactions: Transactions, *, summed: bool = False) -> Scores:
        from mpiclope.kernels.mixture import score_rows

        best, second = np.empty((2, len(transactions)), np.int32)
        results = np.empty((3, len(transactions)))
        scratch = np.empty(transactions.lengths.max(initial=0), np.int64), np.empty(len(self.labels))
        model = self.starts, self.components, self.weights, self.per_row, self.per_item
        score_rows(transactions.starts, transactions.items, *model, summed, *scratch, best, second, results)
        return Scores(best, second, *results)
