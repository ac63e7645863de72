"""How likely new rows are, for any run."""

import math
from typing import NamedTuple

import numpy as np

from mpiclope.data.likelihood import blocks_of, mixture_of, overall_chances
from mpiclope.data.mixture import Mixture
from mpiclope.data.transactions import Transactions
from mpiclope.records.run import Run


class Chances(NamedTuple):
    """Methods take rows that have only items which some cluster holds."""

    mixture: Mixture
    item_bits: np.ndarray  # what each item takes with one cluster
    unseen_bits: float  # what any other item takes: as much as one that a single row in all held

    @classmethod
    def of(cls, run: Run) -> "Chances":
        """A run that has no mixture of today's kind gets the one that its histograms estimate."""
        held, n_items, columns = run.histograms, len(run.codebook), run.codebook.row_columns
        mixture = run.mixture
        if mixture is None or mixture.blocks is None:
            mixture = mixture_of(held, n_items, columns)
        chances = overall_chances(np.bincount(held.items, held.counts, n_items), blocks_of(n_items, columns))
        item_bits = -np.log2(chances, out=np.zeros(n_items), where=chances > 0)
        return cls(mixture, item_bits, max(math.log2(held.sizes.sum() + 1), item_bits.max(initial=0) + 1))

    def bits(self, rows: Transactions) -> np.ndarray:
        """Minus the binary logarithm of each row's chance."""
        owners = np.repeat(np.arange(len(rows)), rows.lengths)
        return np.bincount(owners, self.item_bits[rows.items], len(rows)) - self.mixture.savings(rows)

    def surprise(self, bits: np.ndarray, n_known: np.ndarray, n_unseen: np.ndarray) -> np.ndarray:
        """The mean bits of each row's items, so that long rows do not stand out. NaN for an empty row."""
        n_items = n_known + n_unseen
        return (bits + n_unseen * self.unseen_bits) / np.where(n_items > 0, n_items, np.nan)
