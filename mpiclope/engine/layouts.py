"""The three forms that transactions take for the kernels, and the choice among them.

The root builds a layout from the data's contents and sends it to all ranks. It carries the `lookup`, the
table of powers or logarithms, which another machine might round otherwise.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.packed import PackedTable, Rows
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.basket_index import BasketIndex
from mpiclope.kernels.baskets import BasketStore
from mpiclope.kernels.packed_rows import unpack_to_bits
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

MAX_WEIGHTED_ITEMS = 20_000  # every weighted score reads all of a cluster's counts
_WEIGHTED_BYTES_A_ROW = 24  # the table of logarithms, and its copies while it is sent to the ranks
_MARKED_WORDS = 384  # at a time, so that their marks stay in the nearest cache
_SAMPLED_CELLS = 1 << 13  # item frequencies only steer the speed, so a sample will do


class Contents(NamedTuple):
    """What a layout needs to know of all the rows."""

    n_rows: int
    lengths: np.ndarray  # those that occur, rising from 1
    frequencies: np.ndarray  # [item], in a sample
    item_columns: np.ndarray | None

    @classmethod
    def of(cls, rows: JobRows[Rows]) -> "Contents":
        """Collective."""
        own, lengths = rows.own, np.flatnonzero(rows.length_counts[1:]) + 1
        n_sampled = max(_SAMPLED_CELLS, 32 * own.n_items) * len(own) // max(len(rows), 1)
        frequencies = np.bincount(own.some_items(max(n_sampled, 64)), minlength=own.n_items)
        rows.ranks.allreduce(frequencies)
        return cls(len(rows), lengths if len(lengths) else np.array([1]), frequencies, own.item_columns)


class Layout(ABC):
    index: Any  # the kernels' index type
    numbering: np.ndarray  # int32 [item]: the kernels' number for it
    cell_type: type = np.int32
    row_cells = 0  # in every row, or 0 if that varies
    move_seconds = 80e-9  # a low figure for what a move takes one rank

    def __init__(self, contents: Contents, repulsion: float, lookup: np.ndarray | None = None) -> None:
        """A resumed fit passes the `lookup` that it began with."""
        lengths = contents.lengths
        n_widths = len(contents.frequencies) + lengths[-1] + 2
        self.lookup = power = powers(repulsion, n_widths) if lookup is None else lookup
        self.rule = Rule.of(power, lengths, lengths / power[lengths])
        self.numbering = _ranking(self._item_order(contents.frequencies))

    def _item_order(self, frequencies: np.ndarray) -> np.ndarray:
        return frequencies

    @abstractmethod
    def empty_store(self) -> Any: ...

    def bytes_of(self, n_clusters: int, total_width: int) -> int:
        """About the memory of a store with such clusters, and of its indexes."""
        return (2 * len(self.numbering) + 100) * n_clusters

    def bytes_in(self, store: Any, n_clusters: int) -> int:
        return self.bytes_of(n_clusters, 0)

    @abstractmethod
    def encode(self, transactions: Transactions) -> EncodedRows: ...

    def encode_block(self, rows: Rows, block: slice) -> EncodedRows:
        return self.encode(rows[block])


class TableLayout(Layout):
    index, cell_type = TableIndex, np.uint64

    def __init__(self, contents: Contents, repulsion: float, lookup: np.ndarray | None = None) -> None:
        super().__init__(contents, repulsion, lookup)
        self.row_cells = -(-len(self.numbering) // 64)

    def empty_store(self) -> TableStore:
        return TableStore.empty(self.rule, len(self.numbering))

    def encode(self, transactions: Transactions) -> EncodedRows:
        rows, marks = self._blank(len(transactions), 8)
        if rows.size:
            pack_rows(transactions.starts, transactions.items, self.numbering, marks, rows)
        return _ragged(rows)

    def encode_block(self, rows: Rows, block: slice) -> EncodedRows:
        if not isinstance(rows, PackedTable) or not self.row_cells:
            return super().encode_block(rows, block)
        words, packing = rows.words[block], rows.packing
        encoded, marks = self._blank(len(words), 2 * max(_MARKED_WORDS // self.row_cells, 1))
        bit_of = self.numbering[packing.items_of].view(np.uint32)
        bit_of[packing.fields["first"]] = len(marks) // 2
        unpack_to_bits(words, packing.fields, bit_of, marks, encoded)
        return _ragged(encoded)

    def _blank(self, n_rows: int, n_marked: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows to fill, and a zeroed byte for each bit of a few."""
        return np.empty((n_rows, self.row_cells), np.uint64), np.zeros(
            n_marked * 64 * self.row_cells, np.uint8
        )


class BasketLayout(Layout):
    index, move_seconds = BasketIndex, 500e-9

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

    def __init__(self, contents: Contents, repulsion: float, lookup: np.ndarray | None = None) -> None:
        assert contents.item_columns is not None
        _, self.columns, levels = np.unique(contents.item_columns, return_inverse=True, return_counts=True)
        self.lookup = xlogx = xlogx_table(contents.n_rows + 2) if lookup is None else lookup
        self.row_cells, lengths = len(levels), contents.lengths
        alone = new_cluster_scores(lengths, max(len(levels), 1), repulsion)
        self.rule = Rule.of(np.empty(0), lengths, alone)  # weighted widths are not whole, so no powers
        self.numbering = _ranking(self.columns) + self.columns.astype(np.int32)
        self.entropy = Entropy(repulsion, starts_of(levels + 1), xlogx)

    def empty_store(self) -> WeightedStore:
        return WeightedStore.empty(self.rule, self.entropy)

    def bytes_of(self, n_clusters: int, total_width: int) -> int:
        return 16 * len(self.numbering) * n_clusters

    def encode(self, transactions: Transactions) -> EncodedRows:
        rows = np.tile((self.entropy.firsts[1:] - 1).astype(np.int32), (len(transactions), 1))
        spread_rows(transactions.starts, transactions.items, self.columns, self.numbering, rows)
        return _ragged(rows)


def layout_for(rows: JobRows[Rows], weighted: bool) -> type[Layout]:
    """Collective."""
    n_items = rows.own.n_items
    if not weighted:
        # The table layout keeps a count of every item for every cluster. That must not dwarf the data,
        # even if each row is a cluster of its own.
        mean_length = rows.n_cells / max(len(rows), 1)
        return TableLayout if n_items <= max(256, 16 * mean_length) else BasketLayout
    if rows.own.item_columns is None:
        rows.ranks.refuse(
            "entropy weights take a table with one value in each cell: "
            "baskets have no columns, and a column of lists needs --category or --ignore"
        )
    if n_items > MAX_WEIGHTED_ITEMS:
        rows.ranks.refuse(
            f"entropy weights take at most {MAX_WEIGHTED_ITEMS:,} distinct values, "
            f"and this table has {n_items:,}"
        )
    n_bytes, purpose = _WEIGHTED_BYTES_A_ROW * len(rows), f"entropy weights on {len(rows):,} rows"
    rows.ranks.together(lambda: rows.ranks.memory.require(n_bytes, purpose, "pass --weights none"))
    return WeightedLayout


def _ragged(rows: np.ndarray) -> EncodedRows:
    return np.arange(len(rows) + 1) * rows.shape[1], rows.ravel()


def _ranking(keys: np.ndarray) -> np.ndarray:
    ranking = np.empty(len(keys), np.int32)
    ranking[np.argsort(keys, kind="stable")] = np.arange(len(keys))
    return ranking
