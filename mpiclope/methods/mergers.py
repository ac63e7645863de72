"""Merges clusters where that raises the profit. Nothing here is collective."""

from typing import Any

import numpy as np

from mpiclope.data.histograms import Histograms
from mpiclope.engine.checkpoint import NO_CHECKPOINTS, NoCheckpoints
from mpiclope.kernels.counting import SparseCounts
from mpiclope.kernels.merges import PANEL_SIZE, TOTALS, Merges, Panel, best_merges
from mpiclope.kernels.rule import worth

# A smaller relative gain may be a rounding error, and taking it could go round in circles. The value is a
# judgement: some thousands of times the precision of a float64.
ROUNDING = 1e-12
_PHASE = "merging"


class Merger:
    """It knows a cluster by its key, and does not try again a pair that could not gain."""

    def __init__(self, n_items: int, power: np.ndarray, checkpoints: NoCheckpoints = NO_CHECKPOINTS) -> None:
        self._n_items, self._power, self.unmergeable = n_items, power, np.empty(0, np.int64)
        self._checkpoints = checkpoints

    def merged(self, histograms: Histograms, keys: np.ndarray) -> np.ndarray:
        """The cluster that each goes into, after all merges that help."""
        state: dict[str, Any] = {"merged_into": np.arange(len(histograms)), "unmergeable": self.unmergeable}
        if kept := self._checkpoints.recall(_PHASE):
            state, into, self.unmergeable = kept, kept["merged_into"], kept["unmergeable"]
            histograms, keys = histograms.merged(into), sums(into, keys, len(keys))
        while (into := self._merges(histograms, keys, state)) is not None:
            histograms, keys = histograms.merged(into), sums(into, keys, len(keys))
            state = {"merged_into": into[state["merged_into"]], "unmergeable": self.unmergeable}
        return state["merged_into"]

    def _merges(self, histograms: Histograms, keys: np.ndarray, state: dict[str, Any]) -> np.ndarray | None:
        """The cluster that each goes into, after one step of merging. None if no merge helps."""
        totals = totals_of(histograms, self._power)
        best = self._best_merges(histograms, totals, np.isin(keys, self.unmergeable), **state)
        self.unmergeable = keys[best.partners < 0]
        merging = _Merging(histograms, totals, self._power)
        willing = np.flatnonzero(best.partners >= 0)
        willing = willing[np.argsort(-best.gains[willing], kind="stable")]
        for cluster, partner in zip(willing.tolist(), best.partners[willing].tolist(), strict=True):
            merging.merge_if_it_helps(cluster, partner)
        into = merging.destinations()
        return None if np.array_equal(into, np.arange(len(into))) else into

    def _best_merges(
        self, histograms: Histograms, totals: np.ndarray, settled: np.ndarray, **state: Any
    ) -> Merges:
        """Two `settled` clusters are known not to gain from each other, so such pairs are left out.

        The `state` is kept after each panel, with the best so far. It has those already in a resumed step.
        """
        n_clusters = len(histograms)
        precedence = np.arange(n_clusters) + n_clusters * settled
        best = Merges(np.full(n_clusters, -1), totals["worth"] * ROUNDING, precedence)
        if n_done := state.get("n_done", 0):
            best.partners[:], best.gains[:] = state["partners"], state["gains"]
        state |= {"partners": best.partners, "gains": best.gains}
        order = np.lexsort((totals["width"], totals["area"], totals["size"], settled))
        order = order[histograms.sizes[order] > 0]
        unsettled = order[~settled[order]]
        for first in range(n_done, len(unsettled), PANEL_SIZE):
            clusters = unsettled[first : first + PANEL_SIZE]
            holders = counts_of(histograms.take(clusters)).transposed(self._n_items)
            panel = Panel.of(clusters, totals[clusters], holders)
            best_merges(panel, order[first:], counts_of(histograms), totals, self._power, best)
            state["n_done"] = first + len(clusters)
            self._checkpoints.keep(_PHASE, **state)
        return best


class _Merging:
    """Clusters that are merged a pair at a time. An earlier merge changes what a later one would gain."""

    def __init__(self, histograms: Histograms, totals: np.ndarray, power: np.ndarray) -> None:
        self._histograms, self._power = histograms, power
        self._sizes, self._areas, self._worths = (totals[name].copy() for name in ("size", "area", "worth"))
        self._into = np.arange(len(histograms))
        self._item_sets: dict[int, set[int]] = {}

    def merge_if_it_helps(self, cluster: int, partner: int) -> None:
        """Merges the clusters that these two have become part of. The wider one keeps its number."""
        one, other = self._destination(cluster), self._destination(partner)
        if one == other:
            return
        if len(self._items(one)) < len(self._items(other)):
            one, other = other, one
        items, added = self._items(one), self._items(other) - self._items(one)
        area, size = self._areas[one] + self._areas[other], self._sizes[one] + self._sizes[other]
        joined = worth(area, size, len(items) + len(added), self._power)
        if joined > self._worths[one] + self._worths[other]:
            items |= added
            del self._item_sets[other]
            self._areas[one], self._sizes[one], self._worths[one], self._into[other] = area, size, joined, one

    def destinations(self) -> np.ndarray:
        """The cluster that each has become part of."""
        into = self._into
        while (into[into] != into).any():
            into = into[into]
        return into

    def _destination(self, cluster: int) -> int:
        while self._into[cluster] != cluster:
            cluster = int(self._into[cluster])
        return cluster

    def _items(self, cluster: int) -> set[int]:
        if cluster not in self._item_sets:
            first, last = self._histograms.starts[cluster : cluster + 2]
            self._item_sets[cluster] = set(self._histograms.items[first:last].tolist())
        return self._item_sets[cluster]


def counts_of(histograms: Histograms) -> SparseCounts:
    return SparseCounts(histograms.starts, histograms.items, histograms.counts)


def sums(labels: np.ndarray, keys: np.ndarray, n_clusters: int) -> np.ndarray:
    """The sum of the keys with each label, wrapping round. Label -1 is left out."""
    sums = np.zeros(n_clusters + 1, np.int64)
    np.add.at(sums, labels, keys)
    return sums[:-1]


def totals_of(histograms: Histograms, power: np.ndarray) -> np.ndarray:
    totals = np.empty(len(histograms), TOTALS)
    totals["size"], totals["area"], totals["width"] = histograms.sizes, histograms.areas, histograms.widths
    totals["worth"] = worth(totals["area"], totals["size"], totals["width"], power)
    return totals
