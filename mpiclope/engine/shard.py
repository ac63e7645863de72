"""The clusters that one rank holds. This owns the kernels' arrays, and grows them. It is all local."""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.data.histograms import Histograms
from mpiclope.engine.layouts import EncodedRows, Layout
from mpiclope.kernels import visit
from mpiclope.kernels.steps import CANDIDATE, Members
from mpiclope.kernels.visit import Block

_FIRST_SLOTS = 256
_WORTH_AN_INDEX = 0.7  # a smaller index is built if it would have at most this share of the members
ALL, TOUCHED, DISTURBED = range(3)  # which clusters an index holds


class History(NamedTuple):
    """The rows' ceilings, and the times of last visits that give them their meaning."""

    ceilings: np.ndarray  # of this rank's own rows
    touched: np.ndarray  # of the clusters, from the oldest on
    last_visits: dict[int, int]  # by the position at which a block starts
    next_visit: int


class Shard:
    """Work goes a block of rows at a time: `survey` the clusters, `open` the block, and then decide it."""

    def __init__(self, layout: Layout, histograms: Histograms, ages: np.ndarray, first_visit: int) -> None:
        """Starts with these clusters in its first slots. Visits are numbered on from `first_visit`."""
        self.layout, self.next_visit = layout, first_visit
        self.store = layout.empty_store().with_slots(max(_FIRST_SLOTS, 2 * len(ages)))
        self.store = self.store.with_room(len(histograms.items))
        if len(ages):
            held = self.store.clusters[: len(ages)]
            held["size"], held["area"], held["width"] = histograms.sizes, histograms.areas, histograms.widths
            held["age"] = ages
            visit.load(self.store, histograms.starts, layout.numbering[histograms.items], histograms.counts)
        self.free = np.zeros(len(self.store.clusters) + 1, np.int32)  # a stack; element 0 is its height
        self._free_up(len(ages))
        self.effort = np.zeros(2, np.int64)  # of this block's probes
        self._n_held, self.last_visits = np.array([len(ages)]), dict[int, int]()
        self._indexes: dict[int, Any] = {}
        self._room = self._room_left = 0  # items that may be added, as last made room for and by now
        self.reindex(ALL, np.arange(len(ages), dtype=np.int32))

    @property
    def worths(self) -> np.ndarray:
        """This and the next two are for each slot that has been in use."""
        return self._used["worth"]

    @property
    def ages(self) -> np.ndarray:
        """An empty slot has -1."""
        return np.where(self._used["size"] > 0, self._used["age"], -1)

    @property
    def touched(self) -> np.ndarray:
        return self._used["touched"]

    @property
    def n_held(self) -> int:
        return int(self._n_held[0])

    @property
    def n_bytes(self) -> int:
        """About the memory that the clusters take, with their indexes."""
        return self.layout.bytes_in(self.store, self.n_held)

    @property
    def n_probed(self) -> int:
        """The members of the index that the open block's rows probe first."""
        return len(self._members(TOUCHED if TOUCHED in self._indexes else ALL))

    def resume(self, history: History) -> None:
        """For a new shard, whose clusters' ages count from 0."""
        held = self.store.clusters[: self.n_held]
        held["touched"] = history.touched[held["age"]]
        self.last_visits, self.next_visit = dict(history.last_visits), history.next_visit

    def survey(self, position: int) -> int:
        """How many clusters were touched since the block at this position in the order was last visited."""
        self._since, self.last_visits[position] = self.last_visits.get(position, 0), self.next_visit
        suspects = self._members(TOUCHED if TOUCHED in self._indexes and self._since else ALL)
        touched = np.empty(len(suspects), np.int32)
        self._touched = touched[
            : visit.survey(self.store.clusters, suspects, self._since, touched, self.free)
        ]
        return len(self._touched)

    def open(self, rows: EncodedRows, n_visits: int, touched_share: float, *by_row: np.ndarray) -> None:
        """`by_row` are a Block's homes and ceilings. If most clusters were touched, all are probed."""
        since = self._since if touched_share <= _WORTH_AN_INDEX else 0
        if since == 0:
            self._indexes.pop(TOUCHED, None)
        elif TOUCHED not in self._indexes or len(self._touched) < _WORTH_AN_INDEX * len(
            self._members(TOUCHED)
        ):
            self.reindex(TOUCHED, self._touched)
        self.block = Block._make((*rows, self.next_visit, since, *by_row, self._n_held))
        self.next_visit += n_visits
        self.effort[:] = 0

    def decide(self, first: int = 0) -> None:
        """The block from this row on, one row at a time, for a rank that holds all clusters."""
        t, last = first, len(self.block.homes)
        while t < last:
            self.make_room(1, self.n_cells(t, last))
            found = np.empty(len(self.store.clusters), CANDIDATE)
            t = visit.decide(self.store, *self.indexes(), self.block, found, self.free, t)

    def indexes(self, disturbed: bool = False) -> tuple[tuple[Any, ...], int]:
        """Those in use, and their number. The tuple always has three, so that a kernel is compiled once."""
        levels = ALL, TOUCHED, DISTURBED if disturbed else None
        used = [self._indexes[level] for level in levels if level in self._indexes]
        return (*used, *used[:1] * (3 - len(used))), len(used)

    def n_cells(self, first: int, last: int) -> int:
        return int(self.block.starts[last] - self.block.starts[first])

    def reindex(self, level: int, slots: np.ndarray, n_members: int = 0) -> None:
        """The index of disturbed clusters is kept small, and gets room for its `slots` or for `n_members`."""
        index, n_members = self._indexes.get(level), max(n_members, len(slots))
        if (
            index is None
            or not index.has_room(self.store, self._room)
            or n_members > len(index.members.slots)
        ):
            most = max(2 * n_members, _FIRST_SLOTS) if level == DISTURBED else 0
            members = Members.none(len(self.store.clusters), self.effort, most)
            self._indexes[level] = self.layout.index.empty(members, self.store, self._room)
        visit.reindex(self.store, self._indexes[level], slots)

    def make_room(self, n_clusters: int, n_cells: int) -> None:
        """Grows the store and the indexes for so many new clusters, and for adding so many items."""
        if self.free[0] < n_clusters:
            n_slots = len(self.store.clusters)
            self.store = self.store.with_slots(2 * n_slots + n_clusters)
            self.free = np.resize(self.free, len(self.store.clusters) + 1)
            self._free_up(n_slots)
            self._room_left = -1
        if n_cells > self._room_left:
            self._room = self._room_left = max(n_cells, len(self.block.cells))  # so that this is seldom
            self.store = self.store.with_room(self._room)
            for level, index in self._indexes.items():
                if not index.has_room(self.store, self._room):
                    self.reindex(level, self._members(level))
        self._room_left -= n_cells

    @property
    def _used(self) -> np.ndarray:
        return self.store.clusters[: self._members(ALL).max(initial=0) + 1]

    def _members(self, level: int) -> np.ndarray:
        members = self._indexes[level].members
        return members.slots[: members.size[0]]

    def _free_up(self, first: int) -> None:
        """Puts the slots from this one on at the bottom of the stack, so that low slots are used first."""
        slots = np.concatenate(
            (np.arange(len(self.store.clusters) - 1, first - 1, -1), self.free[1 : self.free[0] + 1])
        )
        self.free[0], self.free[1 : len(slots) + 1] = len(slots), slots
