"""Estimates a mixture from labelled rows."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.histograms import Histograms
from mpiclope.data.mixture import Mixture, Scores
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.mixture import count_by_item

_GRAIN = 2.0**-20  # weights are multiples of it, so their sum is exact in any order of a row's items
_CERTAIN = 2.0**30  # beyond any log-likelihood


class Membership(NamedTuple):
    """Row t counts `doubt[t]` in cluster `second[t]`, and the rest in `best[t]`."""

    best: np.ndarray  # int32
    second: np.ndarray  # int32
    doubt: np.ndarray  # float64

    @classmethod
    def certain(cls, labels: np.ndarray) -> "Membership":
        best = labels.astype(np.int32)
        return cls(best, best, np.zeros(len(labels)))

    @classmethod
    def likely(cls, scores: Scores) -> "Membership":
        odds = np.exp(scores.next_best - scores.top)
        return cls(scores.best, scores.second, odds / (1 + odds))


class Counts(NamedTuple):
    """Histograms by item: item i occurs `counts[starts[i]:starts[i + 1]]` times in those `clusters`."""

    starts: np.ndarray
    clusters: np.ndarray
    counts: np.ndarray
    sizes: np.ndarray  # [K]
    frequencies: np.ndarray  # [items]: over all clusters
    binary: np.ndarray  # bool [items]: whether it is a yes or no of its own, and not one value of a column

    def mixture(self, *, given_length: bool = False, pinned: np.ndarray | None = None) -> Mixture:
        """Each item occurs in a cluster at its own Poisson rate, drawn towards its rate over all rows.

        Scores are relative to one such cluster of all rows. `given_length` makes a row's length no evidence.
        A `pinned` cluster holds copies of one row, and is to win that row and no other.
        """
        starts, clusters, counts, sizes, frequencies, binary = self
        rows, sizes = sizes.sum(), np.maximum(sizes, _GRAIN)
        length = frequencies.sum() / rows
        areas = np.bincount(clusters, counts, len(sizes))
        widths = np.bincount(clusters, np.minimum(counts, 1), len(sizes))

        # Each cluster is diluted with average rows: the minimax number for a rate, and one item
        # for each that was once new to it (Witten and Bell), which matters on sparse baskets.
        prior = np.sqrt(sizes) + widths / length
        added = prior[clusters] * np.repeat(frequencies / rows, np.diff(starts))
        weights = np.log1p(counts / added)
        per_row, per_item = np.log(sizes / rows), np.log(prior / (sizes + prior))
        lengths = (areas + prior * length) / (sizes + prior)
        if given_length:
            per_item -= np.log(lengths / length)
        else:
            per_row -= lengths - length
        if binary.any() and not given_length:  # Poisson's chance of absence is right only for rare items
            rates = (counts + added) / (sizes + prior)[clusters]
            rates *= np.repeat(binary, np.diff(starts)) & (counts > 0)
            absent = np.log(np.maximum(1 - rates, _GRAIN))
            weights -= absent
            per_row += np.bincount(clusters, absent + rates, len(sizes))
        if pinned is not None:  # its own row scores _CERTAIN / 2, and each item that differs costs _CERTAIN
            weights = np.where(pinned[clusters], 2 * _CERTAIN * (counts > 0), weights)
            per_item[pinned], per_row[pinned] = -_CERTAIN, _CERTAIN * (0.5 - widths[pinned])
        weights = np.rint(weights / _GRAIN) * _GRAIN
        return Mixture(starts, clusters, weights, per_row, per_item, np.arange(len(sizes), dtype=np.int32))


def mixture_of(histograms: Histograms, n_items: int, item_columns: np.ndarray | None = None) -> Mixture:
    """The mixture that these clusters estimate, for when their rows are gone."""
    by_item = np.argsort(histograms.items, kind="stable")
    starts = starts_of(np.bincount(histograms.items, minlength=n_items))
    clusters, counts = histograms.clusters[by_item].astype(np.int32), histograms.counts[by_item]
    frequencies = np.bincount(histograms.items, histograms.counts, n_items)
    return Counts(
        starts, clusters, counts, histograms.sizes, frequencies, _binary(n_items, item_columns)
    ).mixture()


class Sample:
    """Non-empty rows, indexed by item so that they can be counted again and again."""

    def __init__(self, rows: Transactions) -> None:
        self.rows = rows
        self.frequencies = np.bincount(rows.items, minlength=rows.n_items)
        self._binary = _binary(rows.n_items, rows.item_columns)
        self._holder_starts = starts_of(self.frequencies)
        by_item = np.argsort(rows.items.astype(np.min_scalar_type(rows.n_items)), kind="stable")
        self._holders = np.repeat(np.arange(len(rows), dtype=np.uint32), rows.lengths)[by_item]

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def kinds(self) -> np.ndarray:
        """A number from 0 for each row. Equal rows have the same number."""
        return np.unique(self.projected(np.random.default_rng(0), 2**62), return_inverse=True)[1]

    @property
    def distinct_rows(self) -> int:
        return int(self.kinds.max(initial=-1)) + 1

    def projected(self, rng: np.random.Generator, scale: int) -> np.ndarray:
        """Each row's sum of a random whole number for each item. It may wrap round."""
        numbers = rng.integers(-scale, scale, self.rows.n_items)
        return np.add.reduceat(numbers[self.rows.items], self.rows.starts[:-1])

    def count(self, members: Membership, n_clusters: int) -> Counts:
        room = np.minimum(2 * self.frequencies, n_clusters).sum()
        starts = np.zeros(self.rows.n_items + 1, np.int64)
        clusters, counts, tally = np.empty(room, np.int32), np.empty(room), np.zeros(n_clusters)
        count_by_item(self._holder_starts, self._holders, *members, tally, starts, clusters, counts)
        best, second, doubt = members
        sizes = np.bincount(best, 1 - doubt, n_clusters) + np.bincount(second, doubt, n_clusters)
        return Counts(
            starts, clusters[: starts[-1]], counts[: starts[-1]], sizes, self.frequencies, self._binary
        )


def _binary(n_items: int, item_columns: np.ndarray | None) -> np.ndarray:
    return np.ones(n_items, bool) if item_columns is None else np.bincount(item_columns)[item_columns] == 1
