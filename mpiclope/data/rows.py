"""The rows of one job, wherever they are.

Each rank owns a run of consecutive rows, in rank order, and a rank may own none. Anything that has an
element a row, such as labels, is held in the same way: each rank has the elements of its own rows. Code that
works through `JobRows` therefore runs the same lines on every rank, however the rows are spread.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from operator import add
from typing import Any, Generic, TypeVar

import numpy as np

from mpiclope.core.mpi import Groups, Ranks
from mpiclope.data.histograms import Histograms, cluster_sizes
from mpiclope.data.transactions import Transactions

Part = TypeVar("Part", Transactions, np.ndarray)  # transactions, or the points of k-means
_BLOCK_ROWS = 1 << 16


@dataclass(frozen=True)
class JobRows(Generic[Part]):
    """Methods and properties are collective unless they say otherwise."""

    ranks: Ranks
    own: Part
    bounds: np.ndarray  # int64 [ranks + 1]: rank p owns the job's rows bounds[p] to bounds[p + 1] - 1

    @classmethod
    def of(cls, ranks: Ranks, own: Part) -> "JobRows[Part]":
        return cls(ranks, own, np.cumsum([0, *ranks.allgather(len(own))]))

    def __len__(self) -> int:
        """Local. The rows of all ranks."""
        return int(self.bounds[-1])

    @property
    def first(self) -> int:
        """Local. The job's number for this rank's first row."""
        return int(self.bounds[self.ranks.rank])

    def blocks(self, n_rows: int = _BLOCK_ROWS) -> Iterator[Part]:
        """Local. This rank's rows, so many at a time. With no rows, it gives one empty block."""
        return (self.own[first : first + n_rows] for first in range(0, max(len(self.own), 1), n_rows))

    def spread_evenly(self) -> "JobRows[Part]":
        return self._with_bounds(len(self) * np.arange(self.ranks.size + 1) // self.ranks.size)

    def gathered(self) -> "JobRows[Part]":
        """The same rows, all owned by the root: for a step that needs them in one place."""
        return self._with_bounds(len(self) * np.sign(np.arange(self.ranks.size + 1)))

    def copied_to(self, groups: Groups) -> "JobRows[Part]":
        """All the rows as a job of this rank's group, whose leader owns them."""
        return JobRows.of(groups.members, groups.to_leaders(self.gathered().own))

    def fetch(self, values: Any, source: "JobRows[Any]") -> Any:
        """The values of this rank's rows. Each rank passes those of the rows that it owns in `source`."""
        return _moved(self.ranks, values, source.bounds, self.bounds)

    def map(self, work: Callable[[Part], tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
        """Runs local `work` on all blocks, with an equal number of rows for each rank.

        `work` returns arrays with an element for each row of its block. A rank gets those of its own rows.
        """
        even = self.spread_evenly()
        results = zip(*map(work, even.blocks()), strict=True)
        return tuple(self.fetch(_joined(list(blocks)), even) for blocks in results)

    def pick(self, values: Any, places: np.ndarray) -> Any:
        """On every rank, the `values` of the job's rows with these rising numbers."""
        low, high = np.searchsorted(places, [self.first, self.first + len(self.own)])
        return _joined(self.ranks.allgather(values[places[low:high] - self.first]))

    @cached_property
    def n_filled(self: "JobRows[Transactions]") -> int:
        """The rows that have an item."""
        return sum(self.ranks.allgather(int(np.count_nonzero(self.own.lengths))))

    @cached_property
    def n_cells(self: "JobRows[Transactions]") -> int:
        """The items of all rows."""
        return sum(self.ranks.allgather(len(self.own.items)))

    def sample(
        self: "JobRows[Transactions]", n_rows: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Transactions]:
        """On every rank, so many rows that have items, or all of those: their rising numbers, and the rows.

        Every rank passes an equal `rng`, so the draw does not depend on how the rows are spread.
        """
        filled = np.flatnonzero(self.own.lengths)
        counts = self.ranks.allgather(len(filled))
        if n_rows < sum(counts):
            drawn = np.sort(rng.choice(sum(counts), n_rows, replace=False)) - sum(counts[: self.ranks.rank])
            filled = filled[drawn[(drawn >= 0) & (drawn < len(filled))]]
        places = _joined(self.ranks.allgather(filled + self.first))
        return places, self.pick(self.own, places)

    def sizes(self, labels: np.ndarray) -> np.ndarray:
        """On every rank, the number of rows with each label from 0."""
        counted = self.ranks.allgather(cluster_sizes(labels))
        longest = max(map(len, counted))
        return np.sum([np.pad(counts, (0, longest - len(counts))) for counts in counted], axis=0)

    def histograms(self: "JobRows[Transactions]", labels: np.ndarray) -> Histograms:
        """On every rank, the histograms of the clusters with these labels."""
        return reduce(add, self.ranks.allgather(Histograms.of(self.own, labels)))

    def _with_bounds(self, bounds: np.ndarray) -> "JobRows[Part]":
        return JobRows(self.ranks, _moved(self.ranks, self.own, self.bounds, bounds), bounds)


def _moved(ranks: Ranks, values: Any, old: np.ndarray, new: np.ndarray) -> Any:
    """Collective. From the owners under the `old` bounds to those under the `new`."""
    if np.array_equal(old, new):
        return values
    cuts = np.clip(new - old[ranks.rank], 0, len(values))
    return _joined(ranks.alltoall([values[first:last] for first, last in pairwise(cuts)]))


def _joined(parts: list[Any]) -> Any:
    """Arrays or transactions, end to end. If only one has rows, it is not copied."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    return Transactions.joined(parts) if isinstance(parts[0], Transactions) else np.concatenate(parts)
