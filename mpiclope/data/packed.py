"""A table's rows at rest, in a few bits a cell: a row of 68 columns takes about 30 bytes, and not 280."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.data.arrays import starts_of
from mpiclope.data.transactions import Transactions

_FIELD = np.dtype([(name, np.uint32) for name in ("word", "shift", "mask", "first")], align=True)
_WORD_BITS = 32


class Packing:
    """Each column has a field in one uint32 of the row. It holds a code from 1, or 0 for no value."""

    def __init__(self, item_columns: np.ndarray) -> None:
        self.item_columns = item_columns
        _, columns, levels = np.unique(item_columns, return_inverse=True, return_counts=True)
        self.fields = np.zeros(len(levels), _FIELD)
        self.fields["first"], taken = starts_of(levels + 1)[:-1], 0
        for field, n_bits in zip(self.fields, map(int.bit_length, levels.tolist()), strict=True):
            taken += -taken % _WORD_BITS if taken % _WORD_BITS + n_bits > _WORD_BITS else 0
            field["word"], field["shift"], field["mask"] = *divmod(taken, _WORD_BITS), (1 << n_bits) - 1
            taken += n_bits
        self.n_words, self.length_type = -(-taken // _WORD_BITS), np.min_scalar_type(len(levels))

        by_column, places = np.argsort(columns, kind="stable"), np.empty(len(columns), np.int64)
        places[by_column] = np.arange(len(columns)) + columns[by_column] + 1
        self.items_of = np.zeros(len(columns) + len(levels), np.int32)  # at a field's `first` plus its code
        self.items_of[places] = np.arange(len(columns))
        of_item = self.fields[columns]
        self.word_of = of_item["word"].copy()
        self.bits_of = (places - of_item["first"]).astype(np.uint32) << of_item["shift"]
        self.mask_of = of_item["mask"] << of_item["shift"]


@dataclass(frozen=True)
class PackedTable:
    """Stands in for the `Transactions` of a table. A row comes out with its items in the columns' order."""

    packing: Packing
    words: np.ndarray  # uint32 [row, word]
    lengths: np.ndarray  # of the packing's `length_type` [row]

    @classmethod
    def blank(cls, packing: Packing, n_rows: int) -> "PackedTable":
        """Rows without items, for `put_columns` to fill."""
        return cls(
            packing, np.zeros((n_rows, packing.n_words), np.uint32), np.zeros(n_rows, packing.length_type)
        )

    @classmethod
    def of(cls, packing: Packing, rows: Transactions) -> "PackedTable":
        from mpiclope.kernels.packed_rows import pack

        table = cls.blank(packing, len(rows))
        table.lengths[:] = rows.lengths
        if not pack(rows.starts, rows.items, packing.word_of, packing.bits_of, packing.mask_of, table.words):
            raise InputError("the input is damaged: a row has two values in one column")
        return table

    @property
    def item_columns(self) -> np.ndarray:
        return self.packing.item_columns

    @property
    def n_items(self) -> int:
        return len(self.item_columns)

    @property
    def most_cells(self) -> int:
        return len(self) * len(self.packing.fields)

    def __len__(self) -> int:
        return len(self.words)

    def lengths_of(self, rows: slice) -> np.ndarray:
        return self.lengths[rows]

    def some_items(self, count: int) -> np.ndarray:
        return self[:: max(self.most_cells // count, 1)].items

    def __getitem__(self, rows: slice | np.ndarray) -> Transactions:
        from mpiclope.kernels.packed_rows import unpack

        starts = starts_of(self.lengths[rows])
        items = np.empty(starts[-1] + 1, np.int32)
        unpack(np.ascontiguousarray(self.words[rows]), self.packing.fields, self.packing.items_of, items)
        return Transactions(starts, items[:-1], self.n_items, self.item_columns)

    def put_columns(self, first: int, codes: Sequence[np.ndarray], items: Sequence[np.ndarray]) -> None:
        """Fills the rows from `first` on, whose cell (t, c) holds `items[c][codes[c][t]]`. -1 is no item."""
        packing, n_rows, n_full = self.packing, len(codes[0]), 0
        words, lengths = np.zeros((packing.n_words, n_rows), np.uint32), self.lengths[first:][:n_rows]
        for cells, numbers in zip(codes, items, strict=True):
            if (item := numbers.max()) >= 0:
                bits = np.where(numbers < 0, 0, packing.bits_of[numbers]).take(cells, mode="wrap")
                words[packing.word_of[item]] |= bits
                if bits.min():
                    n_full += 1
                else:
                    lengths += bits != 0
        lengths += n_full
        self.words[first : first + n_rows] = words.T


Rows = Transactions | PackedTable  # whichever it is, taking some rows of it gives Transactions
