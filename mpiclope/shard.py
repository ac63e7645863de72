"""The clusters that one rank holds. This owns the kernels' arrays, and grows them. It is all local."""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.histograms import Histograms
from mpiclope.kernels import visit, window
from mpiclope.kernels.steps import extended
from mpiclope.kernels.visit import Block, Candidates
from mpiclope.layouts import Layout, Rows

_FIRST_SLOTS = 256
_STALE = 0.7  # rebuild the index when less than this share of it still has to be probed


class _Memory(NamedTuple):
    """A block's candidates, as of its visit with this number."""

    visit: int
    starts: np.ndarray
    pairs: np.ndarray


class Shard:
    """Work goes a block at a time: `open`, then `decide` it alone or vote on its windows, then `close`."""

    def __init__(self, layout: Layout, histograms: Histograms, ages: np.ndarray, remembered: int) -> None:
        """Starts with these clusters in its first slots. Keeps at most `remembered` candidates a row."""
        self.layout, self.remembered = layout, remembered
        self.store = layout.empty_store().with_slots(max(_FIRST_SLOTS, 2 * len(ages)))
        self.store = self.store.with_room(len(histograms.items))
        if len(ages):
            held = self.store.clusters[: len(ages)]
            held["size"], held["area"], held["width"] = histograms.sizes, histograms.areas, histograms.widths
            held["age"] = ages
            visit.load(self.store, histograms.starts, layout.numbering[histograms.items], histograms.counts)
        self.index = self.layout.index.empty(self.store, 0)
        self._indexed_since = np.inf
        self._fresh: Any = None
        self._memories: dict[int, _Memory] = {}
        self._found = self._spare = _candidates(0, 0)
        self._retired_work = 0

    @property
    def worths(self) -> np.ndarray:
        clusters = self.store.clusters
        return clusters["worth"][clusters["size"] > 0]

    @property
    def work(self) -> int:
        """What all probes of the main index have cost."""
        return self._retired_work + int(self.index.members.work[0])

    def open(self, rows: Rows, first: int, first_visit: int, homes: np.ndarray, ages: np.ndarray) -> None:
        """Begins a visit to the block that starts at position `first`. Decisions go to `homes` and `ages`."""
        n_rows, clusters = len(homes), self.store.clusters
        memory = self._memories.pop(first, None) or _Memory(0, *_candidates(n_rows, 0)[:2])
        if len(self._found.starts) <= n_rows:
            self._found = _candidates(n_rows, 4 * n_rows)
        self._found.starts[0] = 0
        known = Candidates(memory.starts, memory.pairs, self._found.scores)
        self.block = Block(*rows, first_visit, homes, ages, known, self._found)
        self._first, self._forgot = first, False

        occupied = clusters["size"] > 0
        self._free = _stack(np.flatnonzero(~occupied))
        reshaped = np.flatnonzero(occupied & (clusters["reshaped"] >= memory.visit)).astype(np.int32)
        if memory.visit < self._indexed_since or len(reshaped) < _STALE * self.index.members.size[0]:
            self._make_room(0)
            visit.reindex(self.store, self.index, reshaped)
            self._indexed_since = memory.visit

    def close(self) -> None:
        """Remembers the block's candidates, unless they are too many: then it is probed in full next time."""
        n_rows = len(self.block.homes)
        starts = self._found.starts[: n_rows + 1]
        if not self._forgot and starts[-1] <= self.remembered * n_rows:
            pairs = self._found.pairs[: starts[-1]].copy()
            self._memories[self._first] = _Memory(self.block.first_visit, starts.copy(), pairs)

    def decide(self) -> None:
        """The whole block, for a rank that holds all clusters."""
        t, last = 0, len(self.block.homes)
        while t < last:
            self._make_slots(1)
            self._make_room(int(self.block.starts[last] - self.block.starts[t]))
            self._forget_if_many(t)
            self._make_candidates(self.block.known, self.index, t)
            t = visit.decide(self.store, self.index, self.block, self._free, t, last)

    def offer(self, ballot: window.Ballot, first: int, last: int) -> None:
        """A window's first round."""
        self._forget_if_many(first)
        self._vote(self.index, self.block, ballot, first, last, replay=False)

    def accept(
        self, ballot: window.Ballot, rows: np.ndarray, winners: np.ndarray, rank: int
    ) -> tuple[int, int]:
        """Takes MAXLOC's `winners` as the guesses. Returns how many changed, and the first row that did."""
        self._make_slots(len(rows) // len(ballot.loads) + 1 + int(ballot.loads.max() - ballot.loads[rank]))
        return window.accept(
            self.store.clusters, ballot, rows, winners, self._free, rank, self.block.first_visit
        )

    def replay(self, ballot: window.Ballot, start: int, first: int, last: int) -> None:
        """Redoes the window that began at row `start` from row `first` on, with the new guesses."""
        n_cells = 2 * int(self.block.starts[last] - self.block.starts[first])
        self._make_room(n_cells)
        if self._fresh is None or not self._fresh.has_room(self.store, n_cells):
            self._fresh = self.layout.index.empty(self.store, n_cells)
        if self._spare.starts.shape != self._found.starts.shape or len(self._spare.scores) < len(
            self._found.scores
        ):
            self._spare = _candidates(len(self._found.starts) - 1, len(self._found.scores))
        block, slots = self.block._replace(known=self._spare), np.empty(ballot.disturbed[0], np.int32)
        count = window.rewind(self.store, self.index, block, ballot, start, first, last, slots)
        visit.reindex(self.store, self._fresh, slots[:count])
        self._vote(self._fresh, block, ballot, first, last, replay=True)

    def _vote(
        self, probed: Any, block: Block, ballot: window.Ballot, first: int, last: int, replay: bool
    ) -> None:
        while (
            first := window.offer(self.store, self.index, probed, block, ballot, first, last, replay)
        ) < last:
            self._make_candidates(block.known, probed, first)
            block = block._replace(found=self._found)

    def _forget_if_many(self, t: int) -> None:
        if self._found.starts[t] > self.remembered * len(self.block.homes):
            self._found.starts[t], self._forgot = 0, True

    def _make_candidates(self, known: Candidates, probed: Any, t: int) -> None:
        starts, pairs, scores = self._found
        needed = starts[t] + known.starts[t + 1] - known.starts[t] + probed.members.size[0]
        if needed >= len(scores):
            self._found = Candidates(
                starts, extended(pairs, 2 * needed + 1), extended(scores, 2 * needed + 1)
            )
            self.block = self.block._replace(found=self._found)

    def _make_slots(self, count: int) -> None:
        if self._free[0] < count:
            old = len(self.store.clusters)
            self.store = self.store.with_slots(2 * old + count)
            added = np.arange(old, len(self.store.clusters))
            self._free = _stack(np.concatenate((self._free[self._free[0] : 0 : -1], added)))

    def _make_room(self, n_cells: int) -> None:
        """For the slots there now are, and so many more items."""
        self.store = self.store.with_room(n_cells)
        if not self.index.has_room(self.store, n_cells):
            members, self._retired_work = self.index.members, self.work
            self.index = self.layout.index.empty(self.store, n_cells)
            visit.reindex(self.store, self.index, members.slots[: members.size[0]])


def _candidates(n_rows: int, room: int) -> Candidates:
    return Candidates(np.zeros(n_rows + 1, np.int64), np.empty((room, 2), np.int32), np.empty(room))


def _stack(slots: np.ndarray) -> np.ndarray:
    """Its height, then the slots, with the first on top."""
    return np.concatenate(([len(slots)], slots[::-1]), dtype=np.int32)
