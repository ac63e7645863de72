"""The clusters that one rank holds. This owns the kernels' arrays, and grows them. It is all local."""

from typing import Any

import numpy as np

from mpiclope.data.histograms import Histograms
from mpiclope.engine.layouts import EncodedRows, Layout
from mpiclope.kernels import visit, window
from mpiclope.kernels.steps import CANDIDATE, Members, extended
from mpiclope.kernels.visit import Block
from mpiclope.kernels.window import Candidates, Guesses

_FIRST_SLOTS = 256
WORTH_AN_INDEX = 0.7  # a smaller index is built if it would have at most this share of the members


class Shard:
    """Work goes a block at a time: `open` it, then `decide` it alone or `offer` for its windows."""

    def __init__(self, layout: Layout, histograms: Histograms, ages: np.ndarray) -> None:
        """Starts with these clusters in its first slots."""
        self.layout = layout
        self.store = layout.empty_store().with_slots(max(_FIRST_SLOTS, 2 * len(ages)))
        self.store = self.store.with_room(len(histograms.items))
        if len(ages):
            held = self.store.clusters[: len(ages)]
            held["size"], held["area"], held["width"] = histograms.sizes, histograms.areas, histograms.widths
            held["age"] = ages
            visit.load(self.store, histograms.starts, layout.numbering[histograms.items], histograms.counts)
        self.efforts = np.zeros(2, np.int64)  # of this block's first probes, and of its replays
        self._n_held = np.array([len(ages)])
        self._indexes: dict[str, Any] = {}  # of "all" clusters, the "touched" and the "disturbed"
        self._reindex("all", np.arange(len(ages), dtype=np.int32))

    @property
    def worths(self) -> np.ndarray:
        clusters = self.store.clusters
        return clusters["worth"][clusters["size"] > 0]

    @property
    def n_held(self) -> int:
        return int(self._n_held[0])

    def survey(self, since: int) -> int:
        """How many clusters were touched since this visit. Comes before `open`."""
        n_slots = len(self.store.clusters)
        touched, self._free = np.empty(n_slots, np.int32), np.empty(n_slots + 1, np.int32)
        self._touched = touched[: visit.survey(self.store.clusters, since, touched, self._free)]
        return len(self._touched)

    def open(self, rows: EncodedRows, first_visit: int, since: int, *by_row: np.ndarray) -> None:
        """Begins a visit to a block. The arguments are the fields of a Block, up to `ceilings`."""
        index = self._indexes.get("touched")
        if since == 0:
            self._indexes.pop("touched", None)
        elif index is None or len(self._touched) < WORTH_AN_INDEX * index.members.size[0]:
            self._reindex("touched", self._touched)
        self._levels = ["all", "touched"] if since else ["all"]
        self.block = Block._make((*rows, first_visit, since, *by_row, self._n_held))
        self.efforts[:] = 0
        self._old: Candidates | None = None
        self._new: Candidates | None = None

    def decide(self) -> None:
        """The whole block, for a rank that holds all clusters."""
        t, last = 0, len(self.block.homes)
        while t < last:
            self._make_slots(1)
            self._make_room(self._cells(t, last))
            found = np.empty(len(self.store.clusters), CANDIDATE)
            t = visit.decide(self.store, *self._in_use(self._levels), self.block, found, self._free, t)

    def offer(self, guesses: Guesses, first: int, last: int) -> None:
        """A window's first round."""
        self._offer_all(self._levels, guesses, first, last, replay=False)

    def accept(
        self, guesses: Guesses, rows: np.ndarray, winners: np.ndarray, rank: int
    ) -> tuple[int, int, int]:
        """Takes MAXLOC's `winners` as the guesses, as `window.accept` does."""
        self._make_slots(int(np.count_nonzero(winners["index"] == visit.NEW)))
        return window.accept(
            self.store.clusters, guesses, rows, winners, self._free, rank, self.block.first_visit
        )

    def replay(self, guesses: Guesses, first: int, last: int) -> None:
        """Redoes the window from row `first` on, with the new guesses."""
        n_cells = 2 * self._cells(first, last)  # rows are taken back, and placed again
        self._make_room(n_cells)
        window.rewind(self.store, *self._in_use(self._levels), self.block, guesses.rows, first, last)
        self._reindex("disturbed", guesses.disturbed[1 : guesses.disturbed[0] + 1], n_cells)
        self._offer_all([*self._levels, "disturbed"], guesses, first, last, replay=True)

    def _offer_all(self, levels: list[str], guesses: Guesses, first: int, last: int, replay: bool) -> None:
        old, new = (
            self._new or Candidates.empty(len(guesses.rows)),
            self._old or Candidates.empty(len(guesses.rows)),
        )
        new.starts[first] = 0
        state = self.store, *self._in_use(levels), self.block, guesses
        while (first := window.offer(*state, old, new, first, last, replay)) < last:
            new = new._replace(found=extended(new.found, 2 * (len(new.found) + len(self.store.clusters))))
        self._old, self._new = old, new

    def _in_use(self, levels: list[str]) -> tuple[tuple[Any, ...], int]:
        """The indexes and their number. The tuple always has three, so that a kernel is compiled once."""
        indexes = [self._indexes[level] for level in levels]
        return (*indexes, *indexes[:1] * (3 - len(indexes))), len(indexes)

    def _cells(self, first: int, last: int) -> int:
        return int(self.block.starts[last] - self.block.starts[first])

    def _reindex(self, level: str, slots: np.ndarray, n_cells: int = 0) -> None:
        if level not in self._indexes or not self._indexes[level].has_room(self.store, n_cells):
            effort = self.efforts[1:] if level == "disturbed" else self.efforts[:1]
            members = Members.none(len(self.store.clusters), effort)
            self._indexes[level] = self.layout.index.empty(members, self.store, n_cells)
        visit.reindex(self.store, self._indexes[level], slots)

    def _make_slots(self, count: int) -> None:
        if self._free[0] < count:
            old = len(self.store.clusters)
            self.store = self.store.with_slots(2 * old + count)
            added = np.arange(len(self.store.clusters) - 1, old - 1, -1)
            free = self._free[1 : self._free[0] + 1]
            self._free = np.concatenate(([len(added) + len(free)], added, free), dtype=np.int32)

    def _make_room(self, n_cells: int) -> None:
        """Grows the store and the indexes to fit the present slots, and so many more items."""
        self.store = self.store.with_room(n_cells)
        for level in self._levels:
            index = self._indexes[level]
            if not index.has_room(self.store, n_cells):
                self._reindex(level, index.members.slots[: index.members.size[0]], n_cells)
