"""Each row's best cluster under entropy weights.

A weighted score depends on how often a cluster has each of the row's values, and not just on how many it
lacks. So this uses the fit's own index, which finds the clusters that reach a floor. A high floor is quick
and settles most rows, and each lower one is tried only on the rows that are left.
"""

from typing import Any

import numpy as np

from mpiclope.core.jit import lean_kernel
from mpiclope.data.codebook import Codebook
from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.engine.layouts import Contents, WeightedLayout
from mpiclope.kernels import steps, visit
from mpiclope.kernels.bits import signed
from mpiclope.kernels.rule import Rule
from mpiclope.kernels.steps import CANDIDATE, NOWHERE, Members
from mpiclope.kernels.weighted import WeightedIndex, new_cluster_scores

_FLOOR_SHARES = (1.0, 0.6, 0.3, 0.0, -np.inf)  # of a new cluster's score; they change only the speed


class WeightedModel:
    """The clusters stand in slots from the oldest on."""

    def __init__(
        self, held: Histograms, ages: np.ndarray, codebook: Codebook, repulsion: float, xlogx: np.ndarray
    ) -> None:
        self._labels = np.argsort(ages)
        held = held.take(self._labels)
        no_rows = Contents(0, np.array([1]), np.zeros(len(codebook)), codebook.item_columns)
        self._layout = layout = WeightedLayout(no_rows, repulsion, xlogx)
        self._store = layout.empty_store().with_slots(len(held))
        self._store.clusters["size"] = held.sizes
        visit.load(self._store, held.starts, layout.numbering[held.items], held.counts)
        alone = new_cluster_scores(held.areas / held.sizes, len(layout.entropy.firsts) - 1, repulsion)
        self._floors = [share * min(alone, default=1.0) for share in _FLOOR_SHARES]
        self._indexes: dict[float, WeightedIndex] = {}

    def assign(self, rows: Transactions) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cluster by DeltaAdd, the oldest among equals, and that score. -1 and NaN if empty."""
        labels, scores = np.full(len(rows), -1, np.int32), np.full(len(rows), np.nan)
        encoded, found = self._layout.encode(rows), np.empty(len(self._labels), CANDIDATE)
        left = np.flatnonzero(rows.lengths)
        for floor in self._floors:
            _settle(self._store, self._index(floor), floor, encoded, left, found, (labels, scores))
            if not len(left := left[labels[left] < 0]):
                break
        labels[labels >= 0] = self._labels[labels[labels >= 0]]
        return labels, scores

    def _index(self, floor: float) -> WeightedIndex:
        if floor not in self._indexes:
            store = self._store._replace(rule=Rule.of(np.empty(0), np.array([1]), np.array([floor])))
            index = WeightedIndex.empty(Members.none(len(self._labels), np.zeros(1, np.int64)), store, 0)
            visit.reindex(store, index, np.arange(len(self._labels), dtype=np.int32))
            self._indexes[floor] = index
        return self._indexes[floor]


@lean_kernel
def _settle(
    store: Any, index: Any, floor: float, rows: tuple, left: np.ndarray, found: np.ndarray, results: tuple
) -> None:
    """Writes the slot and score of each row in `left` whose best score reaches the index's `floor`."""
    (starts, cells), (slots, scores) = rows, results
    for t in left:
        row = cells[starts[t] : starts[t + 1]]
        end = steps.probe(index, store, row, steps.length_of(store, row), signed(NOWHERE), found, signed(0))
        for candidate in found[:end]:  # they come in the order of their slots
            if candidate.score >= floor and (slots[t] < 0 or candidate.score > scores[t]):
                slots[t], scores[t] = candidate.slot, candidate.score
