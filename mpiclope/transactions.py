"""Transactions as the clustering sees them: rows of item numbers."""

from dataclasses import dataclass

import numpy as np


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

    def take(self, rows: np.ndarray) -> "Transactions":
        """The given rows, in that order."""
        starts, places = gathered(self.starts, rows)
        return Transactions(starts, self.items[places], self.n_items, self.item_columns)


def gathered(starts: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For these rows of a ragged array: their new starts, and the old place of each element."""
    lengths = starts[rows + 1] - starts[rows]
    new_starts = np.concatenate(([0], np.cumsum(lengths)))
    return new_starts, np.repeat(starts[rows] - new_starts[:-1], lengths) + np.arange(new_starts[-1])
