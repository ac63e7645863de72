"""The three forms that transactions take for the kernels, and the choice among them.

The root builds a layout from the data and sends it to all ranks. It carries the `lookup`, the table of powers
or logarithms that the root computes for all, because another machine might round them otherwise.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.data.arrays import starts_of
from mpiclope.data.packed import Rows
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.basket_index import BasketIndex
from mpiclope.kernels.baskets import BasketStore
from mpiclope.kernels.rule import Rule, powers
from mpiclope.kernels.table import TableStore, pack_rows
from mpiclope.kernels.table_index import TableIndex
from mpiclope.kernels.weighted import (
    Entropy,
    WeightedIndex,
    WeightedStore,
    new_cluster_scores,
    spread_rows,
    xlogx_table,
)

EncodedRows = tuple[np.ndarray, np.ndarray]  # starts and cells: row t is cells[starts[t]:starts[t + 1]]
Order = range | np.ndarray  # row numbers

MAX_WEIGHTED_ITEMS = 20_000  # every weighted score reads all of a cluster's counts
_SAMPLED_CELLS = 1 << 13  # item frequencies only steer the speed, so a sample will do


class Layout(ABC):
    index: Any  # the kernels' index type
    numbering: np.ndarray  # int32 [item]: the kernels' number for it

    def __init__(
        self, transactions: Transactions, repulsion: float, lookup: np.ndarray | None = None
    ) -> None:
        """A resumed fit passes the `lookup` that it began with."""
        self.lengths = _distinct_lengths(transactions)
        n_widths = transactions.n_items + self.lengths[-1] + 2
        self.lookup = power = powers(repulsion, n_widths) if lookup is None else lookup
        self.rule = Rule.of(power, self.lengths, self.lengths / power[self.lengths])
        self.numbering = _ranking(self._item_order(_frequencies(transactions)))

    def _item_order(self, frequencies: np.ndarray) -> np.ndarray:
        return frequencies

    @abstractmethod
    def empty_store(self) -> Any: ...

    def bytes_of(self, n_clusters: int, total_width: int) -> int:
        """About the memory of a store with such clusters, and of its indexes."""
        return 4 * len(self.numbering) * n_clusters

    def bytes_in(self, store: Any, n_clusters: int) -> int:
        return self.bytes_of(n_clusters, 0)

    @abstractmethod
    def encode(self, transactions: Transactions) -> EncodedRows: ...


class TableLayout(Layout):
    index = TableIndex

    def empty_store(self) -> TableStore:
        return TableStore.empty(self.rule, len(self.numbering))

    def encode(self, transactions: Transactions) -> EncodedRows:
        rows = np.empty((len(transactions), -(-len(self.numbering) // 64)), np.uint64)
        marks = np.zeros(8 * 64 * rows.shape[1], np.uint8)
        if rows.size:
            pack_rows(transactions.starts, transactions.items, self.numbering, marks, rows)
        return _ragged(rows)


class BasketLayout(Layout):
    index = BasketIndex

    def _item_order(self, frequencies: np.ndarray) -> np.ndarray:
        return -frequencies

    def empty_store(self) -> BasketStore:
        return BasketStore.empty(self.rule, len(self.numbering))

    def bytes_of(self, n_clusters: int, total_width: int) -> int:
        return 400 * n_clusters + 50 * total_width

    def bytes_in(self, store: BasketStore, n_clusters: int) -> int:
        return self.bytes_of(n_clusters, int(store.totals[1]))

    def encode(self, transactions: Transactions) -> EncodedRows:
        return transactions.starts, self.numbering[transactions.items]


class WeightedLayout(Layout):
    index = WeightedIndex

    def __init__(
        self, transactions: Transactions, repulsion: float, lookup: np.ndarray | None = None
    ) -> None:
        assert transactions.item_columns is not None
        _, self.columns, levels = np.unique(
            transactions.item_columns, return_inverse=True, return_counts=True
        )
        self.lookup = xlogx = xlogx_table(len(transactions) + 2) if lookup is None else lookup
        self.lengths = _distinct_lengths(transactions)
        alone = new_cluster_scores(self.lengths, max(len(levels), 1), repulsion)
        self.rule = Rule.of(np.empty(0), self.lengths, alone)  # weighted widths are not whole, so no powers
        self.numbering = _ranking(self.columns) + self.columns.astype(np.int32)
        self.entropy = Entropy(repulsion, starts_of(levels + 1), xlogx)

    def empty_store(self) -> WeightedStore:
        return WeightedStore.empty(self.rule, self.entropy)

    def bytes_of(self, n_clusters: int, total_width: int) -> int:
        return 4 * super().bytes_of(n_clusters, total_width)

    def encode(self, transactions: Transactions) -> EncodedRows:
        rows = np.tile((self.entropy.firsts[1:] - 1).astype(np.int32), (len(transactions), 1))
        spread_rows(transactions.starts, transactions.items, self.columns, self.numbering, rows)
        return _ragged(rows)


def layout_for(transactions: Rows, weighted: bool) -> type[Layout]:
    if not weighted:
        # The table layout keeps a count of every item for every cluster. That must not dwarf the data,
        # even if each row is a cluster of its own.
        mean_length = transactions.most_cells / max(len(transactions), 1)
        return TableLayout if transactions.n_items <= max(256, 16 * mean_length) else BasketLayout
    if transactions.item_columns is None:
        raise InputError("entropy weights belong to a table's columns, and baskets have no columns")
    if transactions.n_items > MAX_WEIGHTED_ITEMS:
        raise InputError(
            f"entropy weights take at most {MAX_WEIGHTED_ITEMS:,} distinct values, "
            f"and this table has {transactions.n_items:,}"
        )
    return WeightedLayout


def _ragged(rows: np.ndarray) -> EncodedRows:
    return np.arange(len(rows) + 1) * rows.shape[1], rows.ravel()


def _distinct_lengths(transactions: Transactions) -> np.ndarray:
    lengths = np.flatnonzero(np.bincount(transactions.lengths)[1:]) + 1
    return lengths if len(lengths) else np.array([1])


def _frequencies(transactions: Transactions) -> np.ndarray:
    """Counts items in runs of cells spread over the input. Every nth cell might be all in one column."""
    items, n_runs = transactions.items, 32
    run = max(_SAMPLED_CELLS, 32 * transactions.n_items) // n_runs
    if len(items) > run * n_runs:
        items = items[: len(items) // n_runs * n_runs].reshape(n_runs, -1)[:, :run].ravel()
    return np.bincount(items, minlength=transactions.n_items)


def _ranking(keys: np.ndarray) -> np.ndarray:
    ranking = np.empty(len(keys), np.int32)
    ranking[np.argsort(keys, kind="stable")] = np.arange(len(keys))
    return ranking
