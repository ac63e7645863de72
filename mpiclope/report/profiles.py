"""What sets each cluster apart, from the stored histograms alone."""

from dataclasses import dataclass

import numpy as np

from mpiclope.histograms import Histograms


@dataclass(frozen=True)
class Traits:
    """Items of several clusters. The i-th cluster's are `starts[i]:starts[i + 1]`, the most telling first."""

    starts: np.ndarray
    items: np.ndarray
    counts: np.ndarray
    shares: np.ndarray  # of the cluster's transactions
    lifts: np.ndarray  # that share over the item's share of all transactions


class Profiles:
    def __init__(self, histograms: Histograms, n_items: int) -> None:
        self.histograms = histograms
        self.sizes, self.widths, self.areas = histograms.sizes, histograms.widths, histograms.areas
        self.heights = self.areas / self.widths
        self.rows = int(self.sizes.sum())
        self.overall = np.bincount(histograms.items, histograms.counts, n_items) / self.rows
        self.by_size = np.argsort(-self.sizes, kind="stable")

    def traits(self, clusters: np.ndarray, most: int) -> Traits:
        """Items that are no rarer in the cluster than overall, by share * ln(lift), then by share.

        Lift alone would favour an item that two rows have, and share alone one that every row has.
        """
        owners, places = self._cells(clusters)
        items, counts = self.histograms.items[places], self.histograms.counts[places]
        shares = counts / self.sizes[clusters][owners]
        lifts = shares / self.overall[items]
        kept = np.flatnonzero(lifts >= 1)
        kept = kept[np.lexsort((-counts[kept], -shares[kept] * np.log(lifts[kept]), owners[kept]))]
        found = np.bincount(owners[kept], minlength=len(clusters))
        kept = kept[_counting(found) < most]
        starts = np.concatenate(([0], np.cumsum(np.minimum(found, min(most, len(kept))))))
        return Traits(starts, items[kept], counts[kept], shares[kept], lifts[kept])

    def counts(self, cluster: int) -> tuple[np.ndarray, np.ndarray]:
        """One histogram: its items and how often each occurs."""
        span = slice(*self.histograms.starts[cluster : cluster + 2])
        return self.histograms.items[span], self.histograms.counts[span]

    def shares(self, clusters: np.ndarray, items: np.ndarray) -> np.ndarray:
        """[items, clusters]: the share of the cluster's transactions that have the item."""
        shares = np.zeros((len(items), len(clusters)))
        for column, cluster in enumerate(clusters):
            held, counts = self.counts(cluster)
            _, wanted, found = np.intersect1d(items, held, assume_unique=True, return_indices=True)
            shares[wanted, column] = counts[found] / self.sizes[cluster]
        return shares

    def telling_items(self, clusters: np.ndarray, most: int) -> np.ndarray:
        """Every cluster's first trait, then its second and so on, grouped by the cluster that named each."""
        traits = self.traits(clusters, most)
        in_turn = np.argsort(_counting(np.diff(traits.starts)), kind="stable")
        _, first_named = np.unique(traits.items[in_turn], return_index=True)
        return traits.items[np.sort(in_turn[np.sort(first_named)[:most]])]

    def _cells(self, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each histogram cell of these clusters: its cluster's position among them, and its place."""
        widths = self.widths[clusters]
        owners = np.repeat(np.arange(len(clusters)), widths)
        return owners, self.histograms.starts[clusters][owners] + _counting(widths)


def _counting(lengths: np.ndarray) -> np.ndarray:
    """0, 1, ... within each of consecutive runs of these lengths."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
