"""Clusters as a mixture of item distributions, which assigns rows by likelihood."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.transactions import Transactions

if TYPE_CHECKING:
    from mpiclope.kernels.mixture.scoring import Scorer


class Scores(NamedTuple):
    """One element a row."""

    best: np.ndarray  # int32: the likeliest component
    top: np.ndarray  # its score
    total: np.ndarray  # the sum of all likelihoods divided by the best one
    kin: np.ndarray  # the part of that sum from the components that have the best one's label


@dataclass(frozen=True)
class Mixture:
    """A row's score in a component starts at `per_row`. Each item adds its weight and its block's `per_item`.

    The score is the log of the component's share times the row's chance in it, less the log of its chance in
    one cluster of all rows. Item i has the weights `weights[starts[i]:starts[i + 1]]`, in the components at
    the same places of `components`, and a weight of 0 in the others. An item with no weight is ignored.
    """

    starts: np.ndarray  # int64 [items + 1]
    components: np.ndarray  # int32
    weights: np.ndarray  # float64
    per_row: np.ndarray  # float64 [K]
    per_item: np.ndarray  # float64 [blocks * K]
    labels: np.ndarray  # int32 [K]: the cluster that each component stands for
    blocks: np.ndarray | None = None  # int32 [items]: which K of `per_item` go with it. Version 1 has none

    def assign(self, transactions: Transactions) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest cluster (int32) and its probability, or -1 and NaN if no item is known."""
        scores = self.score(transactions)
        known = transactions.lengths > 0
        items = transactions.items
        if len(items) and not 0 <= items.min() <= items.max() < len(self.starts) - 1:
            seen = np.concatenate(([0], np.cumsum((items >= 0) & (items < len(self.starts) - 1))))
            known = np.diff(seen[transactions.starts]) > 0
        return np.where(known, self.labels[scores.best], -1), np.where(
            known, scores.kin / scores.total, np.nan
        )

    def probabilities(self, transactions: Transactions) -> np.ndarray:
        """[rows, clusters]. A row with no known item gets the clusters' shares of all rows."""
        every = np.empty((len(transactions), len(self.labels)))
        odds = np.exp(every - self.score(transactions, every).top[:, None])
        by_cluster = np.zeros((int(self.labels.max()) + 1, len(transactions)))
        np.add.at(by_cluster, self.labels, odds.T / odds.sum(1))
        return by_cluster.T

    def savings(self, transactions: Transactions) -> np.ndarray:
        """How many fewer bits each row takes with the mixture than with one cluster."""
        scores = self.score(transactions)
        return scores.top / math.log(2) + np.log2(scores.total)

    def score(self, transactions: Transactions, every: np.ndarray | None = None) -> Scores:
        """`every` [rows, K], if given, is filled with the scores in all components."""
        from mpiclope.kernels.mixture.scoring import score_rows

        n_rows = len(transactions)
        scores = Scores(np.empty(n_rows, np.int32), *np.empty((3, n_rows)))
        every = np.empty((1, len(self.labels))) if every is None else every
        score_rows(self.scorer(transactions), transactions.starts, transactions.items, every, *scores)
        return scores

    def only(self, kept: np.ndarray) -> "Mixture":
        """With these rising components alone. An item whose weights were all in others is ignored."""
        numbers = np.full(len(self.labels), -1, np.int32)
        numbers[kept] = np.arange(len(kept))
        components = numbers[self.components]
        stays, per_item = components >= 0, self.per_item.reshape(-1, len(self.labels))[:, kept].ravel()
        lists = starts_of(stays)[self.starts], components[stays], self.weights[stays]
        return Mixture(*lists, self.per_row[kept], per_item, numbers[kept], self.blocks)

    def scorer(self, transactions: Transactions) -> "Scorer":
        from mpiclope.kernels.mixture.scoring import Scorer

        per_item = self.per_item.reshape(-1, len(self.labels))
        scratch = np.empty(transactions.lengths.max(initial=0), np.int64)
        return Scorer(
            self.starts,
            self.components,
            self.weights,
            self.per_row,
            per_item,
            self._blocks,
            self.labels,
            scratch,
        )

    @cached_property
    def _blocks(self) -> np.ndarray:
        return np.zeros(len(self.starts) - 1, np.int32) if self.blocks is None else self.blocks
