"""The rows of one job, wherever they are.

Each rank owns a run of consecutive rows, in rank order, and a rank may own none. Anything that has an
element a row, such as labels, is held in the same way: each rank has the elements of its own rows. Code that
works through `JobRows` therefore runs the same lines on every rank, however the rows are spread. It also
stays within a rank's memory, since nothing here looks at more than a block of such an array at once.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from mpiclope.core.memory import BLOCK_ROWS
from mpiclope.core.mpi import Ranks
from mpiclope.data.histograms import Histograms, cluster_sizes
from mpiclope.data.moving import even_bounds, moved, spans_of
from mpiclope.data.packed import Rows
from mpiclope.data.transactions import Transactions

Part = TypeVar("Part", bound=Rows | np.ndarray, covariant=True)  # transactions, or the points of k-means
_BLOCK_CELLS = 1 << 20  # so that a block that was unpacked is still in the cache when it is used
_EVEN_ENOUGH = 1.1  # the most rows of one rank, over the mean; evening out less costs more than it gains


@dataclass(frozen=True)
class JobRows(Generic[Part]):
    """Methods and properties are collective unless they say otherwise."""

    ranks: Ranks
    own: Part
    bounds: np.ndarray  # int64 [ranks + 1]: rank p owns the job's rows bounds[p] to bounds[p + 1] - 1

    @staticmethod
    def of(ranks: Ranks, own: Any) -> "JobRows[Any]":
        return JobRows(ranks, own, np.cumsum([0, *ranks.allgather(len(own))]))

    def __len__(self) -> int:
        """Local. The rows of all ranks."""
        return int(self.bounds[-1])

    @property
    def first(self) -> int:
        """Local. The job's number for this rank's first row."""
        return int(self.bounds[self.ranks.rank])

    @property
    def spans(self) -> np.ndarray:
        """Local. Each rank's first row, and the row after its last."""
        return spans_of(self.bounds)

    @cached_property
    def block_rows(self) -> int:
        """Local. How many of this rank's rows to work on at a time."""
        own = self.own
        cells = own.size if isinstance(own, np.ndarray) else own.most_cells
        return min(max(_BLOCK_CELLS * len(own) // max(cells, 1), 1), BLOCK_ROWS)

    def slices(self, n_rows: int = BLOCK_ROWS) -> Iterator[slice]:
        """Local. This rank's rows, so many at a time. With no rows, it gives one empty slice."""
        return self.ranks.memory.slices(len(self.own), n_rows)

    def blocks(self, n_rows: int | None = None) -> Iterator[Any]:
        """Local. The rows themselves, as `Transactions` or points."""
        return (self.own[block] for block in self.slices(n_rows or self.block_rows))

    def spread_evenly(self) -> "JobRows[Part]":
        if np.diff(self.bounds).max() <= _EVEN_ENOUGH * len(self) / self.ranks.size:
            return self
        return self.head(len(self))

    def head(self, n_rows: int) -> "JobRows[Part]":
        """The job's first rows, spread evenly."""
        bounds = even_bounds(n_rows, self.ranks.size)
        return JobRows(self.ranks, moved(self.ranks, self.own, self.spans, spans_of(bounds)), bounds)

    def fetch(self, values: Any, source: "JobRows[Any]") -> Any:
        """The values of this rank's rows. Each rank passes those of the rows that it owns in `source`."""
        return moved(self.ranks, values, source.spans, self.spans)

    def map(self, work: Callable[[Any], tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
        """Runs local `work` on all blocks, with about as many rows for each rank.

        `work` returns arrays with an element for each row of its block. A rank gets those of its own rows.
        """
        even, results = self.spread_evenly(), list[np.ndarray]()
        for block in even.slices(even.block_rows):
            parts = work(even.own[block])
            results = results or [
                self.ranks.memory.empty((len(even.own), *part.shape[1:]), part.dtype) for part in parts
            ]
            for result, part in zip(results, parts, strict=True):
                result[block] = part
        return tuple(self.fetch(result, even) for result in results)

    def pick(self, values: Any, places: np.ndarray) -> Any:
        """On every rank, the `values` of the job's rows with these rising numbers."""
        low, high = np.searchsorted(places, [self.first, self.first + len(self.own)])
        return _joined(self.ranks.allgather(self._taken(values, places[low:high] - self.first)))

    @cached_property
    def length_counts(self: "JobRows[Rows]") -> np.ndarray:
        """How many rows have 0 items, how many have 1, and so on."""
        return _summed(self.ranks.allgather(self._own_length_counts))

    @property
    def n_filled(self: "JobRows[Rows]") -> int:
        """The rows that have an item."""
        return len(self) - int(self.length_counts[0])

    @property
    def n_cells(self: "JobRows[Rows]") -> int:
        """The items of all rows."""
        return int(self.length_counts @ np.arange(len(self.length_counts)))

    @cached_property
    def filled(self: "JobRows[Rows]") -> np.ndarray | None:
        """Local. The numbers of this rank's rows that have an item, or None if all have."""
        if not (n_empty := int(self._own_length_counts[0])):
            return None
        numbers, end = self.ranks.memory.empty(len(self.own) - n_empty, np.int32), 0
        for block in self.slices():
            found = np.flatnonzero(self.own.lengths_of(block)) + block.start
            numbers[end : (end := end + len(found))] = found
        return numbers

    @cached_property
    def filled_bounds(self: "JobRows[Rows]") -> np.ndarray:
        """`bounds`, counting only the rows that have an item."""
        return np.cumsum([0, *self.ranks.allgather(len(self.own if self.filled is None else self.filled))])

    @cached_property
    def digest(self: "JobRows[Rows]") -> str:
        """The input's identity. It depends on each row's place and items, and not on the spread."""
        from mpiclope.kernels.fingerprint import fingerprint

        own = sum(
            fingerprint((rows := self.own[block]).starts, rows.items, self.first + block.start)
            for block in self.slices(self.block_rows)
        )
        total, columns = sum(self.ranks.allgather(own)) % 2**64, self.own.item_columns
        about = f"{len(self)} {self.own.n_items} {total}".encode()
        return hashlib.sha256(about + (b"" if columns is None else columns.tobytes())).hexdigest()

    def digest_with(self: "JobRows[Rows]", weights: np.ndarray) -> str:
        """The identity of the input together with a float64 for each row."""
        from mpiclope.kernels.fingerprint import fingerprint

        halves = ((block.start, weights[block].copy().view(np.int32)) for block in self.slices())
        own = sum(fingerprint(np.arange(0, len(bits) + 1, 2), bits, self.first + at) for at, bits in halves)
        return hashlib.sha256(f"{self.digest} {sum(self.ranks.allgather(own)) % 2**64}".encode()).hexdigest()

    def sample(
        self: "JobRows[Rows]", n_rows: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, Transactions]:
        """On every rank, so many rows that have items, or all of those: their rising numbers, and the rows.

        Every rank passes an equal `rng`, so the draw does not depend on how the rows are spread.
        """
        (low, high), total = spans_of(self.filled_bounds)[self.ranks.rank], self.filled_bounds[-1]
        drawn = np.sort(rng.choice(total, n_rows, replace=False)) if n_rows < total else np.arange(total)
        own = drawn[(drawn >= low) & (drawn < high)] - low
        own = own if self.filled is None else self._taken(self.filled, own).astype(np.int64)
        places = _joined(self.ranks.allgather(own + self.first))
        return places, self.pick(self.own, places)

    def sizes(self, labels: np.ndarray) -> np.ndarray:
        """On every rank, the number of rows with each label from 0."""
        return _summed(self.ranks.allgather(self._own_sizes(labels)))

    def renumbered(self, labels: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Local. New labels, with `numbers[k]` for each k. -1 stays."""
        result, numbers = (
            self.ranks.memory.empty(len(labels), np.int32),
            np.append(numbers, -1).astype(np.int32),
        )
        for block in self.ranks.memory.slices(len(labels)):
            numbers.take(labels[block], out=result[block], mode="wrap")
        return result

    def by_first_appearance(
        self, labels: np.ndarray, most: int, n_kept: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """For labels below `most`: new ones that count up as they appear, and each one's old label.

        The first `n_kept` keep their numbers, whether they appear or not.
        """
        from mpiclope.kernels.numbering import note_first_rows

        first_rows = np.full(most, len(self), np.int64)
        first_rows[:n_kept] = -1
        for block in self.slices():
            note_first_rows(labels[block], self.first + block.start, first_rows)
        self.ranks.allreduce(first_rows, "MIN")
        old, numbers = np.argsort(first_rows, kind="stable"), np.empty(most, np.int32)
        numbers[old] = np.arange(most)
        return self.renumbered(labels, numbers), old[: np.count_nonzero(first_rows < len(self))]

    def histograms(self: "JobRows[Rows]", labels: np.ndarray, on_root: bool = False) -> Histograms:
        """The histograms of the clusters with these labels, on every rank or `on_root` alone."""
        own = self._own_histograms(labels)
        if self.ranks.size == 1:
            return own
        part = self._summed_over_ranks(own, np.array_split(np.arange(len(own)), self.ranks.size))
        return Histograms.joined((self.ranks.gather if on_root else self.ranks.allgather)(part))

    def dealt_histograms(self: "JobRows[Rows]", labels: np.ndarray) -> Histograms:
        """Rank p gets those of the clusters p, p + P, p + 2 P and so on."""
        own, size = self._own_histograms(labels), self.ranks.size
        return self._summed_over_ranks(own, [np.arange(rank, len(own), size) for rank in range(size)])

    def _own_histograms(self: "JobRows[Rows]", labels: np.ndarray) -> Histograms:
        """Of this rank's rows, with a place for every cluster of the job."""
        sizes = self._own_sizes(labels)
        sizes = np.pad(sizes, (0, max(self.ranks.allgather(len(sizes))) - len(sizes)))
        blocks = ((self.own[block], labels[block]) for block in self.slices(self.block_rows))
        return Histograms.of_blocks(blocks, sizes, self.own.n_items, self.own.most_cells)

    def _summed_over_ranks(self, own: Histograms, hands: Sequence[np.ndarray]) -> Histograms:
        parts = self.ranks.alltoall([own.take(hand) for hand in hands])
        return Histograms.total(parts)

    def _own_sizes(self, labels: np.ndarray) -> np.ndarray:
        return reduce(_padded_sum, (cluster_sizes(labels[block]) for block in self.slices(16 * BLOCK_ROWS)))

    @cached_property
    def _own_length_counts(self: "JobRows[Rows]") -> np.ndarray:
        counts = (np.bincount(self.own.lengths_of(block), minlength=1) for block in self.slices())
        return reduce(_padded_sum, counts)

    def _taken(self, values: Any, rows: np.ndarray) -> Any:
        return _joined([values[rows[some]] for some in self.ranks.memory.scattered(len(rows))])


def _padded_sum(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    shorter, longer = sorted((one, other), key=len)
    return np.concatenate((longer[: len(shorter)] + shorter, longer[len(shorter) :]))


def _summed(counts: list[np.ndarray]) -> np.ndarray:
    return reduce(_padded_sum, counts)


def _joined(parts: list[Any]) -> Any:
    """Arrays or transactions, end to end. If only one has rows, it is not copied."""
    parts = [part for part in parts if len(part)] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    return Transactions.joined(parts) if isinstance(parts[0], Transactions) else np.concatenate(parts)
