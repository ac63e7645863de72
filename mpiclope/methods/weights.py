"""The rows of a job with their weights, which are counts if all are whole numbers.

Weights are held as whole *ticks*, so that their sums do not depend on the ranks.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mpiclope.data.histograms import Histograms
from mpiclope.data.packed import PackedTable, Rows
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions, kept_starts
from mpiclope.methods.duplicates import observations
from mpiclope.methods.sample import Draw

_TICK_BITS = 50  # all rows have under 2 ** 50 ticks, so that the parts of each still add up in an int64
_GRAIN = 2.0**-16  # of the weights in a draw


@dataclass(frozen=True)
class WeightedRows:
    """Methods and properties are collective unless they say otherwise."""

    rows: JobRows[Rows]
    ticks: np.ndarray | None = None  # int64 [own rows], 0 for an empty row. None: 1 for each other row
    tick: float | None = None  # its weight, or None if the ticks are counts

    @classmethod
    def of(cls, rows: JobRows[Rows], weights: np.ndarray | None) -> "WeightedRows":
        """Each rank passes the weights of its own rows, which are finite and not negative."""
        if weights is None:
            return cls(rows)
        facts = np.max([(weights[b].max(initial=0), (weights[b] % 1).any()) for b in rows.slices()], axis=0)
        rows.ranks.allreduce(facts, "MAX")
        bits = math.frexp(facts[0])[1] + len(rows).bit_length()
        tick = math.ldexp(1, max(bits - _TICK_BITS, -1074)) if facts[1] or bits > _TICK_BITS else None
        ticks = rows.ranks.memory.empty(len(weights), np.int64)
        for block in rows.slices():
            nearest = np.maximum(np.rint(weights[block] / (tick or 1)), weights[block] > 0)
            ticks[block] = nearest * (rows.own.lengths_of(block) > 0)
        weighted = cls(rows, ticks, tick)
        if rows.n_filled and not weighted.n_rows:
            rows.ranks.refuse("the weights of all rows are zero")
        return weighted

    @property
    def are_counts(self) -> bool:
        """Local."""
        return self.tick is None

    @property
    def n_rows(self) -> int:
        """The non-empty rows that have weight. A count stands for so many."""
        return self.rows.n_filled if self.ticks is None else int(self._totals[:, 0].sum())

    @property
    def mean_length(self) -> float:
        cells = self.rows.n_cells if self.ticks is None else int(self._totals[:, 1].sum())
        return cells / self.n_rows

    @cached_property
    def rows_a_tick(self) -> float:
        """Unequal weights are as much evidence as (sum of w) ** 2 / (sum of w ** 2) equal ones (Kish)."""
        if self.ticks is None or self.are_counts:
            return 1.0
        ticks, total, squares = self.ticks, 0, 0
        for block in self.rows.slices():
            whole = ticks[block].astype(object)
            total, squares = total + int(whole.sum()), squares + int((whole * whole).sum())
        totals, all_squares = zip(*self.rows.ranks.allgather((total, squares)), strict=True)
        return sum(totals) / sum(all_squares)

    def spread_evenly(self) -> "WeightedRows":
        even = self.rows.spread_evenly()
        return replace(
            self, rows=even, ticks=None if self.ticks is None else even.fetch(self.ticks, self.rows)
        )

    def blocks(self) -> Iterator[tuple[slice, Transactions, np.ndarray]]:
        """Local. Where some own rows are, the rows, and their ticks."""
        for block in self.rows.slices(self.rows.block_rows):
            rows = self.rows.own[block]
            yield block, rows, np.minimum(rows.lengths, 1) if self.ticks is None else self.ticks[block]

    def draw(self, n_rows: int, seed: int) -> Draw:
        """So many of the `n_rows`, or all. With counts, it is the draw that repeated rows would give."""
        rng = np.random.default_rng(seed)
        if self.ticks is None:
            places, rows = self.rows.sample(n_rows, rng)
        else:
            total = self.n_rows
            units = np.sort(rng.choice(total, n_rows, replace=False)) if n_rows < total else np.arange(total)
            own = np.concatenate(list(self._found(units))) + self.rows.first
            places = np.concatenate(self.rows.ranks.allgather(own))
            rows = self.rows.pick(self.rows.own, places)
        weights = np.ones(len(places))
        if not self.are_counts:
            weights = np.ceil(self.rows.pick(self.ticks, places) * (self.rows_a_tick / _GRAIN)) * _GRAIN
        order = rng.permutation(len(places))
        independent = self.rows.ranks.from_root(lambda: observations(rows, order))
        return Draw(places, rows, weights, order, independent, self.mean_length)

    def thinned(self, n_rows: int, seed: int) -> "WeightedRows":
        """With weight for no more than so many of the `n_rows`: one at random from each run of them."""
        if (step := -(-self.n_rows // n_rows)) == 1:
            return self
        units = np.arange(0, self.n_rows, step)
        units += np.random.default_rng(seed).integers(step, size=len(units))
        ticks = self.rows.ranks.memory.full(len(self.rows.own), 0, np.int64)
        for found in self._found(units):
            np.add.at(ticks, found, 1 if self.ticks is None or self.are_counts else self.ticks[found])
        return replace(self, ticks=ticks)

    def counted(self, labels: np.ndarray) -> np.ndarray:
        """Local. The labels, with -1 for the rows that have no weight."""
        if self.ticks is None:
            return labels
        counted = self.rows.ranks.memory.empty(len(labels), np.int32)
        for block in self.rows.slices():
            counted[block] = np.where(self.ticks[block] > 0, labels[block], -1)
        return counted

    def histograms(self, labels: np.ndarray) -> Histograms:
        """With sums of weights. They are float64, unless the weights are counts that an int32 can hold."""
        from mpiclope.kernels.mixture.coding import add_weighted_counts

        labels = self.counted(labels)
        held = self.rows.histograms(labels)
        if self.ticks is None:
            return held
        counts, sizes = np.zeros(len(held.items), np.int64), np.zeros(len(held) + 1, np.int64)
        for block, rows, ticks in self.blocks():
            add_weighted_counts(
                rows.starts, rows.items, labels[block], ticks, held.starts, held.items, counts
            )
            np.add.at(sizes, labels[block], ticks)
        for sums in counts, sizes:
            self.rows.ranks.allreduce(sums)
        if self.are_counts and sizes.sum() < 2**31:
            return replace(held, counts=counts.astype(np.int32), sizes=sizes[:-1])
        return replace(held, counts=counts * (self.tick or 1.0), sizes=sizes[:-1] * (self.tick or 1.0))

    def repeated(self) -> JobRows[Rows]:
        """A job with each row as often as it counts. Its ranks have the copies of their own rows."""
        if self.ticks is None:
            return self.rows
        own, memory = self.rows.own, self.rows.ranks.memory
        n_rows, n_cells = self._totals[self.rows.ranks.rank].tolist()
        if isinstance(own, PackedTable):
            words, lengths = (
                memory.empty((n_rows, own.words.shape[1]), np.uint32),
                memory.empty(n_rows, own.lengths.dtype),
            )
            for copies, sources in self._copies():
                words[copies], lengths[copies] = own.words[sources], own.lengths[sources]
            return JobRows.of(self.rows.ranks, replace(own, words=words, lengths=lengths))
        lengths, items, end = memory.empty(n_rows, np.int32), memory.empty(n_cells, np.int32), 0
        for copies, sources in self._copies():
            rows = own[sources]
            lengths[copies], items[end : (end := end + len(rows.items))] = rows.lengths, rows.items
        return JobRows.of(self.rows.ranks, replace(own, starts=kept_starts(memory, lengths), items=items))

    def of_first_copies(self, labels: np.ndarray) -> np.ndarray:
        """Local. From labels of the `repeated` rows, each row's first. A row with no copy gets -1."""
        if self.ticks is None:
            return labels
        firsts = self.rows.ranks.memory.full(len(self.ticks), -1, np.int32)
        for block, before, ends in self._runs():
            has_copies = self.ticks[block] > 0
            firsts[block][has_copies] = labels[(before + ends - self.ticks[block])[has_copies]]
        return firsts

    def _units(self, block: slice) -> np.ndarray:
        """Local. How many of the `n_rows` each of these rows stands for."""
        if self.ticks is None:
            return np.minimum(self.rows.own.lengths_of(block), 1, dtype=np.int64)
        return self.ticks[block] if self.are_counts else np.minimum(self.ticks[block], 1)

    @cached_property
    def _totals(self) -> np.ndarray:
        """[ranks, 2]: the units of each rank's rows, and their items."""
        own = np.zeros(2, np.int64)
        for block in self.rows.slices():
            own += self._units(block).sum(), (self._units(block) * self.rows.own.lengths_of(block)).sum()
        return np.array(self.rows.ranks.allgather(own))

    def _runs(self) -> Iterator[tuple[slice, int, np.ndarray]]:
        """Local. A block of rows, this rank's units before it, and where each row's units end within it."""
        before = 0
        for block in self.rows.slices():
            ends = np.cumsum(self._units(block))
            yield block, before, ends
            before += int(ends.max(initial=0))

    def _copies(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Local. Some of this rank's repeated rows, and the own row that each is a copy of."""
        for block, before, ends in self._runs():
            for some in self.rows.ranks.memory.slices(int(ends.max(initial=0)), self.rows.block_rows):
                sources = block.start + np.searchsorted(ends, np.arange(some.start, some.stop), "right")
                yield slice(before + some.start, before + some.stop), sources

    def _found(self, units: np.ndarray) -> Iterator[np.ndarray]:
        """The own rows that the job's units with these rising numbers belong to, some at a time."""
        units = units - self._totals[: self.rows.ranks.rank, 0].sum()
        for block, before, ends in self._runs():
            low, high = np.searchsorted(units, [before, before + ends.max(initial=0)])
            yield block.start + np.searchsorted(ends, units[low:high] - before, "right")
