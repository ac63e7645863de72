"""Histograms for data with many items: a small hash table for each cluster, all in one arena."""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.bits import ONE, hashed, signed, unsigned
from mpiclope.kernels.rule import CLUSTER, Rule, delta_remove, rebudget, recount, worth
from mpiclope.kernels.steps import extended

COMMON_WORDS = 4
N_COMMON = 64 * COMMON_WORDS  # the commonest items are numbered first, and also kept as bits

# The hash tables use linear probing. An item whose count falls to 0 keeps its cell until a rebuild.
_TABLE = np.dtype([("start", np.int64), ("capacity", np.int32), ("taken", np.int32)], align=True)
_VACANT = -1


class BasketStore(NamedTuple):
    rule: Rule
    n_items: int
    clusters: np.ndarray  # CLUSTER [slot]
    common: np.ndarray  # uint64 [slot, COMMON_WORDS]
    budgets: np.ndarray  # int32 [slot, band]
    tables: np.ndarray  # _TABLE [slot]
    cells: np.ndarray  # int32 [cell, 2]: item and count
    totals: np.ndarray  # int64 [2]: the cells handed out, and the sum of all widths
    flipped: np.ndarray  # int32 [1 + item]: how many items the last shift brought or took, and which
    rebudgeted: np.ndarray  # bool [band]: the budgets that the last shift changed

    @classmethod
    def empty(cls, rule: Rule, n_items: int) -> "BasketStore":
        common, budgets = np.zeros((0, COMMON_WORDS), np.uint64), np.zeros((0, len(rule.bands)), np.int32)
        arena = np.zeros(0, _TABLE), np.empty((0, 2), np.int32), np.zeros(2, np.int64)
        scratch = np.zeros(len(rule.alone), np.int32), np.zeros(len(rule.bands), np.bool_)
        return cls(rule, n_items, np.zeros(0, CLUSTER), common, budgets, *arena, *scratch)

    def with_slots(self, n_slots: int) -> "BasketStore":
        return self._replace(
            clusters=extended(self.clusters, n_slots),
            common=extended(self.common, n_slots),
            budgets=extended(self.budgets, n_slots, -1),
            tables=extended(self.tables, n_slots),
        )

    def with_room(self, n_cells: int) -> "BasketStore":
        """Makes room for adding `n_cells` items in the worst case. Only the part in use takes memory."""
        handed_out, widths = self.totals.tolist()
        # A rebuilt table has 2 cells an item, and is not rebuilt again until it has 50% more items.
        worst = 2 * widths + 8 * n_cells
        if handed_out + worst <= len(self.cells):
            return self
        roomier = self._replace(cells=np.empty((2 * widths + 2 * worst, 2), np.int32))
        _repack(self.cells, roomier.cells, self.tables, self.clusters, self.totals)
        return roomier

    def length_of(self, row: np.ndarray) -> int:
        return len(row)

    def score_remove(self, slot: int, row: np.ndarray, length: int) -> float:
        cluster, lost = self.clusters[slot], 0
        if cluster.size > 1:  # otherwise nothing is left, whatever the width
            for place in range(length):
                lost += self.cells[_find(self.cells, self.tables[slot], row[place]), 1] == 1
        return delta_remove(cluster, length, lost, self.rule.power)

    def shift(self, slot: int, row: np.ndarray, length: int, step: int) -> bool:
        cluster, table, n_flipped = self.clusters[slot], self.tables[slot], 0
        if step > 0 and 4 * (table.taken + length) > 3 * table.capacity:
            _rebuild(self.cells, self.cells, table, cluster.width + length, self.totals)
        for place in range(length):
            if _add(self.cells, table, row[place], step) == (step > 0):
                _flip_common(self.common[slot], row[place])
                n_flipped += 1
                self.flipped[n_flipped] = row[place]
        self.flipped[0] = n_flipped
        self.totals[1] += step * n_flipped
        recount(cluster, length, n_flipped, step, self.rule.power)
        return rebudget(cluster, self.budgets[slot], self.rule, self.rebudgeted) or n_flipped > 0

    def fill(self, slot: int, items: np.ndarray, counts: np.ndarray) -> None:
        cluster = self.clusters[slot]
        _rebuild(self.cells, self.cells, self.tables[slot], len(items), self.totals)
        for place in range(len(items)):
            _add(self.cells, self.tables[slot], items[place], signed(counts[place]))
            _flip_common(self.common[slot], items[place])
        self.totals[1] += len(items)
        cluster.worth = worth(cluster.area, cluster.size, cluster.width, self.rule.power)
        rebudget(cluster, self.budgets[slot], self.rule, self.rebudgeted)


@inline
def _flip_common(common: np.ndarray, item: int) -> None:
    if item < N_COMMON:
        common[item >> 6] ^= ONE << unsigned(item & 63)


@inline
def _find(cells: np.ndarray, table: np.record, item: int) -> int:
    """The item's cell, or the vacant one where it would go."""
    place = hashed(item, table.capacity)
    while (
        cells[unsigned(table.start + place), 0] != item and cells[unsigned(table.start + place), 0] != _VACANT
    ):
        place = place + 1 if place + 1 < table.capacity else 0
    return table.start + place


@inline
def _add(cells: np.ndarray, table: np.record, item: int, count: int) -> int:
    """Returns the item's new count."""
    cell = unsigned(_find(cells, table, item))
    table.taken += cells[cell, 0] == _VACANT
    cells[cell, 0] = item
    cells[cell, 1] += count
    return cells[cell, 1]


@inline
def _rebuild(old: np.ndarray, new: np.ndarray, table: np.record, n_items: int, totals: np.ndarray) -> None:
    """Moves a table to the end of the `new` arena, half full once it has `n_items`."""
    first, last = table.start, table.start + table.capacity
    table.start, table.capacity, table.taken = totals[0], 2 * n_items, 0
    totals[0] += table.capacity
    for cell in range(table.start, totals[0]):
        new[cell, 0], new[cell, 1] = _VACANT, 0
    for cell in range(first, last):
        if old[cell, 1]:
            _add(new, table, old[cell, 0], signed(old[cell, 1]))


@lean_kernel
def _repack(
    old: np.ndarray, new: np.ndarray, tables: np.ndarray, clusters: np.ndarray, totals: np.ndarray
) -> None:
    totals[0] = 0
    for slot in range(len(tables)):
        _rebuild(old, new, tables[slot], signed(clusters[slot].width), totals)
