"""The clusters from which the passes start or go on."""

from functools import cached_property

import numpy as np

from mpiclope.data.histograms import Histograms
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.engine.deck import Deck
from mpiclope.engine.layouts import Layout
from mpiclope.kernels.steps import NOWHERE


class Placement:
    """Methods and properties are collective. Histograms are counted in the form that a way asks for."""

    def __init__(self, rows: JobRows[Rows], labels: np.ndarray | None, earlier: Histograms) -> None:
        """`labels` are those of this rank's rows, numbered from the oldest cluster on; None if all are -1.

        The first clusters also hold the `earlier` ones' rows, which are not visited.
        """
        self._rows, self._labels, self._earlier = rows, labels, earlier

    @cached_property
    def n_clusters(self) -> int:
        return max(len(self._earlier), 0 if self._labels is None else len(self._rows.sizes(self._labels)))

    @cached_property
    def on_root(self) -> Histograms:
        earlier = self._earlier if self._rows.ranks.is_root else Histograms.empty()
        return (
            earlier if self._labels is None else earlier + self._rows.histograms(self._labels, on_root=True)
        )

    @cached_property
    def everywhere(self) -> Histograms:
        return self._earlier if self._labels is None else self._earlier + self._rows.histograms(self._labels)

    @cached_property
    def dealt(self) -> Histograms:
        """Rank p gets the clusters p, p + P, p + 2 P and so on."""
        ranks = self._rows.ranks
        earlier = self._earlier.take(np.arange(ranks.rank, len(self._earlier), ranks.size))
        return earlier if self._labels is None else earlier + self._rows.dealt_histograms(self._labels)

    def labels_in(self, deck: Deck) -> np.ndarray:
        """A new array, with those of the rows in this rank's hand."""
        if self._labels is None:
            return self._rows.ranks.memory.full(deck.n_own, NOWHERE, np.int32)
        return deck.deal(self._labels)

    def most_bytes(self, layout: Layout) -> int:
        """Of one copy of the clusters, without counting their items."""
        n_cells = self._rows.n_cells + len(self._earlier.items)
        return layout.bytes_of(self.n_clusters, min(n_cells, self.n_clusters * self._rows.own.n_items))

    def n_bytes(self, layout: Layout) -> int:
        return layout.bytes_of(self.n_clusters, sum(self._rows.ranks.allgather(len(self.dealt.items))))
