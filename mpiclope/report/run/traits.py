"""What sets each cluster apart, from the stored histograms alone."""

from dataclasses import dataclass

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.histograms import Histograms

TELLING = 0.01  # an item tells if share * ln(lift) reaches this, which 0.3% against 0.2% does not
BLOCK = 1 << 13  # histogram cells ranked at a time: sorting stays in cache, and memory small


@dataclass(frozen=True)
class Traits:
    """Items of several clusters. The i-th cluster's are `starts[i]:starts[i + 1]`, the most telling first."""

    starts: np.ndarray
    items: np.ndarray
    counts: np.ndarray
    shares: np.ndarray  # of the cluster's transactions
    lifts: np.ndarray  # that share over the item's share of all transactions


class Contrasts:
    """Each cluster's items beside those of all clustered rows. With row weights, counts are their sums."""

    def __init__(self, histograms: Histograms, n_items: int) -> None:
        self.histograms = histograms
        self.sizes, self.widths, self.areas = histograms.sizes, histograms.widths, histograms.areas
        self.rows = self.sizes.sum().item()
        totals = np.zeros(n_items, histograms.counts.dtype)
        np.add.at(totals, histograms.items, histograms.counts)  # bincount would copy both to 64 bits
        self.overall = totals / (self.rows or 1)
        self.by_size = np.argsort(-self.sizes, kind="stable")

    def traits(self, clusters: np.ndarray, most: int) -> Traits:
        """Each cluster's telling items by share * ln(lift), then its others by share.

        Lift alone would favour an item that two rows have, and share alone one that every row has.
        """
        cuts = np.flatnonzero(np.diff(np.cumsum(self.widths[clusters]) // BLOCK)) + 1
        blocks = [self._ranked(block, min(most, len(self.overall))) for block in np.split(clusters, cuts)]
        found, *columns = map(np.concatenate, zip(*blocks, strict=True))
        return Traits(starts_of(found), *columns)

    def _ranked(self, clusters: np.ndarray, most: int) -> tuple[np.ndarray, ...]:
        """How many traits each cluster has, then their items, counts, shares and lifts."""
        chosen = self.histograms.take(clusters)
        widths, owners, items, counts = chosen.widths, chosen.clusters, chosen.items, chosen.counts
        shares = counts / chosen.sizes[owners]
        lifts = shares / self.overall[items]
        scores = shares * np.log(lifts)
        # Telling items get a key above 0 and the others do not, so one sort ranks both groups.
        keys = np.where(scores >= TELLING, scores, shares - 1)
        kept = np.lexsort((-keys, owners))[places_in_runs(widths) < most]
        return np.minimum(widths, most), items[kept], counts[kept], shares[kept], lifts[kept]

    def shares(self, clusters: np.ndarray, items: np.ndarray) -> np.ndarray:
        """[items, clusters]: the share of the cluster's transactions that have the item."""
        chosen, lines = self.histograms.take(clusters), np.full(len(self.overall), -1)
        lines[items] = np.arange(len(items))
        counts = np.zeros((len(items) + 1, len(clusters)))  # the last line takes all the other items
        counts[lines[chosen.items], chosen.clusters] = chosen.counts
        return counts[:-1] / chosen.sizes

    def least_typical(self, cluster: int, items: np.ndarray, most: int = 3) -> list[int]:
        """Those of a row's items that have the lowest lifts in a cluster, if these are under 1."""
        span = slice(*self.histograms.starts[cluster : cluster + 2])
        held, counts = self.histograms.items[span], self.histograms.counts[span]
        items = np.sort(items[self.overall[items] > 0])
        places = np.searchsorted(held, items).clip(max=len(held) - 1)
        lifts = (held[places] == items) * counts[places] / self.sizes[cluster] / self.overall[items]
        return items[np.argsort(lifts, kind="stable")[: min(most, np.count_nonzero(lifts < 1))]].tolist()

    def telling_items(self, clusters: np.ndarray, most: int) -> np.ndarray:
        """Every cluster's first trait, then its second and so on, without repeats."""
        traits = self.traits(clusters, most)
        in_turn = np.argsort(places_in_runs(np.diff(traits.starts)), kind="stable")
        _, first_named = np.unique(traits.items[in_turn], return_index=True)
        return traits.items[in_turn[np.sort(first_named)[:most]]]


def places_in_runs(lengths: np.ndarray) -> np.ndarray:
    """0, 1, ... within each of consecutive runs of these lengths."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
