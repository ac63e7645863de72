"""Transactions as the clustering sees them: rows of item numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mpiclope.core.memory import Memory
from mpiclope.data.arrays import starts_of

_RUNS = 32


@dataclass(frozen=True)
class Transactions:
    """Row t is `items[starts[t]:starts[t + 1]]`: distinct items in any order, perhaps none.

    Arrays are contiguous and writable, so that each kernel is compiled for one signature.
    """

    starts: np.ndarray  # int64 [rows + 1], from 0
    items: np.ndarray  # int32, each in range(n_items)
    n_items: int
    item_columns: np.ndarray | None = None  # int32 [n_items]: each item's column; None for baskets

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def most_cells(self) -> int:
        return len(self.items)

    def lengths_of(self, rows: slice) -> np.ndarray:
        return self.starts[1:][rows] - self.starts[:-1][rows]

    def some_items(self, count: int) -> np.ndarray:
        """About so many, in runs spread over the rows. Every nth cell might be all in one column."""
        if len(self.items) <= count:
            return self.items
        return self.items[: len(self.items) // _RUNS * _RUNS].reshape(_RUNS, -1)[:, : count // _RUNS].ravel()

    def __getitem__(self, rows: slice | np.ndarray) -> "Transactions":
        """A slice of consecutive rows, whose items are a view, or a copy of the rows with these numbers."""
        if isinstance(rows, slice):
            first, last, _ = rows.indices(len(self))
            starts = self.starts[first : last + 1]
            return replace(self, starts=starts - starts[0], items=self.items[starts[0] : starts[-1]])
        starts, places = gathered(self.starts, rows)
        return replace(self, starts=starts, items=self.items[places])

    @staticmethod
    def joined(parts: Sequence["Transactions"]) -> "Transactions":
        starts = starts_of(np.concatenate([part.lengths for part in parts]))
        return replace(parts[0], starts=starts, items=np.concatenate([part.items for part in parts]))


def kept_lengths(memory: Memory, rows: Transactions) -> np.ndarray:
    """`lengths` as int32, within the rank's memory."""
    lengths = memory.empty(len(rows), np.int32)
    for block in memory.slices(len(rows)):
        lengths[block] = rows.lengths_of(block)
    return lengths


def kept_starts(memory: Memory, lengths: np.ndarray) -> np.ndarray:
    """`starts_of`, within the rank's memory."""
    starts = memory.empty(len(lengths) + 1, np.int64)
    starts[0] = 0
    for block in memory.slices(len(lengths)):
        starts[1:][block] = starts[block.start] + np.cumsum(lengths[block], dtype=np.int64)
    return starts


def gathered(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For these rows of a ragged array: their new starts, and the old place of each element."""
    lengths = starts[rows + 1] - starts[rows]
    new_starts = starts_of(lengths)
    return new_starts, np.repeat(starts[rows] - new_starts[:-1], lengths) + np.arange(new_starts[-1])
