"""Histograms for data with many items: a small hash table for each cluster, all in one arena.

DeltaRemove asks only which of a row's items have a count of 1. A wide cluster's table is too large for the
cache, so it is followed by one bit for each item, which answers that without hashing.
"""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.bits import hashed, prefetch, signed, unsigned
from mpiclope.kernels.rule import CLUSTER, Rule, delta_remove, rebudget, recount, worth
from mpiclope.kernels.steps import extended

# The hash tables use linear probing. An item whose count falls to 0 keeps its cell until a rebuild.
_TABLE = np.dtype([("start", np.int64), ("capacity", np.int32), ("taken", np.int32)], align=True)
_VACANT = -1


class BasketStore(NamedTuple):
    rule: Rule
    n_items: int
    clusters: np.ndarray  # CLUSTER [slot]
    budgets: np.ndarray  # int32 [slot, band]
    tables: np.ndarray  # _TABLE [slot]
    cells: np.ndarray  # int32 [cell, 2]: item and count
    totals: np.ndarray  # int64 [2]: the cells handed out, and the sum of all widths
    flipped: np.ndarray  # uint32 [1 + item]: how many items the last shift brought or took, and which
    rebudgeted: np.ndarray  # int32 [band]: what the last shift added to each budget

    @classmethod
    def empty(cls, rule: Rule, n_items: int) -> "BasketStore":
        budgets = np.zeros((0, len(rule.bands)), np.int32)
        arena = np.zeros(0, _TABLE), np.empty((0, 2), np.int32), np.zeros(2, np.int64)
        scratch = np.zeros(len(rule.alone), np.uint32), np.zeros(len(rule.bands), np.int32)
        return cls(rule, n_items, np.zeros(0, CLUSTER), budgets, *arena, *scratch)

    def with_slots(self, n_slots: int) -> "BasketStore":
        return self._replace(
            clusters=extended(self.clusters, n_slots),
            budgets=extended(self.budgets, n_slots, -1),
            tables=extended(self.tables, n_slots),
        )

    def with_room(self, n_cells: int) -> "BasketStore":
        """Makes room for adding `n_cells` items in the worst case. Only the part in use takes memory."""
        handed_out, widths = self.totals.tolist()
        # A rebuilt table has 2 cells an item, and is not rebuilt again until it has 50% more items.
        # Its bits take as many cells again at most.
        worst = 4 * widths + 16 * n_cells
        if handed_out + worst <= len(self.cells):
            return self
        roomier = self._replace(cells=np.empty((4 * widths + 2 * worst, 2), np.int32))
        _repack(self.cells, roomier.cells, self.tables, self.clusters, self.n_items, self.totals)
        return roomier

    def length_of(self, row: np.ndarray) -> int:
        return len(row)

    def score_remove(self, slot: int, row: np.ndarray, length: int) -> float:
        cluster, lost = self.clusters[slot], 0
        if cluster.size > 1:  # otherwise nothing is left, whatever the width
            lost = _count_lone(self.cells, self.tables[slot], self.n_items, row)
        return delta_remove(cluster, length, lost, self.rule.power)

    def shift(self, slot: int, row: np.ndarray, length: int, step: int) -> bool:
        cluster, table, n_flipped = self.clusters[slot], self.tables[slot], 0
        if step > 0 and 4 * (table.taken + length) > 3 * table.capacity:
            _rebuild(self.cells, self.cells, table, cluster.width + length, self.n_items, self.totals)
        _prefetch_row(self.cells, table, row)
        for place in range(length):
            self.flipped[unsigned(n_flipped + 1)] = row[place]
            n_flipped += _add(self.cells, table, self.n_items, row[place], step) == (step > 0)
        self.flipped[0] = n_flipped
        self.totals[1] += step * n_flipped
        recount(cluster, length, n_flipped, step, self.rule.power)
        return rebudget(cluster, self.budgets[slot], self.rule, self.rebudgeted) or n_flipped > 0

    def expect(self, slot: int, row: np.ndarray) -> None:
        _prefetch_row(self.cells, self.tables[unsigned(slot)], row)
        prefetch(self.budgets, slot)

    def expect_score(self, slot: int) -> None:
        prefetch(self.tables, slot)

    def fill(self, slot: int, items: np.ndarray, counts: np.ndarray) -> None:
        cluster = self.clusters[slot]
        _rebuild(self.cells, self.cells, self.tables[slot], len(items), self.n_items, self.totals)
        for place in range(len(items)):
            _add(self.cells, self.tables[slot], self.n_items, items[place], signed(counts[place]))
        self.totals[1] += len(items)
        cluster.worth = worth(cluster.area, cluster.size, cluster.width, self.rule.power)
        rebudget(cluster, self.budgets[slot], self.rule, self.rebudgeted)


@inline
def list_items(cells: np.ndarray, table: np.record, items: np.ndarray) -> int:
    """Lists a cluster's `items`, which needs one place to spare, and returns how many."""
    count = 0
    for cell in range(unsigned(table.start), unsigned(table.start + table.capacity)):
        items[unsigned(count)] = cells[cell, 0]
        count += cells[cell, 1] > 0
    return count


@inline
def count_lacked(cells: np.ndarray, table: np.record, row: np.ndarray) -> int:
    lacked = 0
    for place in range(len(row)):
        lacked += cells[unsigned(_find(cells, table, row[place])), 1] == 0
    return lacked


@inline
def prefetch_lone(store: BasketStore, slot: int, row: np.ndarray) -> None:
    """Asks the cache for what DeltaRemove will read."""
    table = store.tables[unsigned(slot)]
    if _bit_cells(table, store.n_items):
        for place in range(len(row)):
            prefetch(store.cells, signed(_bit_of(table, row[place])[0]))
    elif store.clusters[unsigned(slot)].size > 1:
        _prefetch_row(store.cells, table, row)


@inline
def _prefetch_row(cells: np.ndarray, table: np.record, row: np.ndarray) -> None:
    """Fetches the row's cells together. The searches alone would wait for each in turn."""
    for place in range(len(row)):
        prefetch(cells, table.start + hashed(row[place], table.capacity))


@inline
def _bit_cells(table: np.record, n_items: int) -> int:
    """The cells of bits that follow a table: none if they would be larger than the table itself."""
    n_cells = (n_items + 63) >> 6
    return n_cells if n_cells <= table.capacity else 0


@inline
def _bit_of(table: np.record, item: int) -> tuple[int, int, int]:
    """The cell, the half of it, and the bit that says whether the item has a count of 1."""
    return unsigned(table.start + table.capacity + (item >> 6)), unsigned(item >> 5 & 1), item & 31


@inline
def _count_lone(cells: np.ndarray, table: np.record, n_items: int, row: np.ndarray) -> int:
    """How many of the row's items have a count of 1."""
    count = 0
    if _bit_cells(table, n_items):
        for place in range(len(row)):
            cell, half, bit = _bit_of(table, row[place])
            count += cells[cell, half] >> bit & 1
    else:
        _prefetch_row(cells, table, row)
        for place in range(len(row)):
            count += cells[unsigned(_find(cells, table, row[place])), 1] == 1
    return count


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
def _add(cells: np.ndarray, table: np.record, n_items: int, item: int, count: int) -> int:
    """Returns the item's new count."""
    cell = unsigned(_find(cells, table, item))
    table.taken += cells[cell, 0] == _VACANT
    cells[cell, 0] = item
    total = cells[cell, 1] + count
    cells[cell, 1] = total
    if _bit_cells(table, n_items):
        cell, half, bit = _bit_of(table, item)
        cells[cell, half] = cells[cell, half] & ~(1 << bit) | (total == 1) << bit
    return total


@inline
def _rebuild(
    old: np.ndarray, new: np.ndarray, table: np.record, width: int, n_items: int, totals: np.ndarray
) -> None:
    """Moves a table to the end of the `new` arena, half full once it holds `width` items."""
    first, last = table.start, table.start + table.capacity
    table.start, table.capacity, table.taken = totals[0], 2 * width, 0
    totals[0] += table.capacity + _bit_cells(table, n_items)
    for cell in range(table.start, totals[0]):
        new[cell, 0], new[cell, 1] = _VACANT if cell < table.start + table.capacity else 0, 0
    for cell in range(first, last):
        if old[cell, 1]:
            _add(new, table, n_items, old[cell, 0], signed(old[cell, 1]))


@lean_kernel
def _repack(
    old: np.ndarray,
    new: np.ndarray,
    tables: np.ndarray,
    clusters: np.ndarray,
    n_items: int,
    totals: np.ndarray,
) -> None:
    totals[0] = 0
    for slot in range(len(tables)):
        _rebuild(old, new, tables[slot], signed(clusters[slot].width), n_items, totals)
