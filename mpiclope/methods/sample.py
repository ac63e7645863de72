"""The rows that a search works on: a draw from the job, and parts of it made ready for the kernels."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mpiclope.data.histograms import Histograms
from mpiclope.data.likelihood import GRAIN, SMOOTHING, Counts, blocks_of, priors_of, saturation
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.mixture.coding import code_rows, tally_items
from mpiclope.kernels.mixture.sweeps import CodedRows
from mpiclope.kernels.ragged import take_rows

N_FOLDS = 6  # so that 2, 3 or 6 ranks share them evenly
_MOST_LINES = 1 << 15  # unless the rows are so long that they need more
_LINES_A_CELL = 8  # of a mean row, in that case


class Draw(NamedTuple):
    """Non-empty rows of a job, the same on every rank. A *pick* is the number of one of them here."""

    places: np.ndarray  # their numbers in the job, which never fall
    rows: Transactions
    weights: np.ndarray  # float64, and multiples of 2 ** -16
    order: np.ndarray  # all picks, shuffled
    observations: np.ndarray  # those of them that are independent, and so can test each other
    mean_length: float  # of the job's rows

    def fold(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """The picks to train on, and those that are held out."""
        held_out = np.s_[number::N_FOLDS]
        return np.delete(self.observations, held_out), self.observations[held_out].copy()

    def take(self, picks: np.ndarray) -> Transactions:
        starts, items = take_rows(self.rows.starts, self.rows.items, picks)
        return replace(self.rows, starts=starts, items=items)


class Sample:
    """Picked rows to fit a mixture to. Each item that tells has a line of counts, the basket's first."""

    is_firm = False  # whether a row is to count almost wholly in its likeliest cluster

    def __init__(self, draw: Draw, picks: np.ndarray, smoothing: float = SMOOTHING) -> None:
        self.draw, self.picks, rows = draw, picks, draw.rows
        holders, frequencies = np.zeros(rows.n_items, np.int64), np.zeros(rows.n_items)
        tally_items(rows.starts, rows.items, picks, draw.weights, holders, frequencies)
        self.blocks = blocks_of(rows.n_items, rows.item_columns)
        items = _telling_items(holders, max(_MOST_LINES, _LINES_A_CELL * holders.sum() // len(picks)))
        self.items = items[np.argsort(self.blocks[items], kind="stable")]
        self._line_of = lines_of(self.items, rows.n_items)
        # Only the blocks that have a line get a total, but the basket's always has the first.
        blocks = np.unique(np.append(0, self.blocks[self.items]), return_inverse=True)[1][1:]
        self._totals = (len(items) + blocks).astype(np.int32)
        self._frequencies, self._in_basket = frequencies[self.items], frequencies[self.items[blocks == 0]]
        self._smooth(smoothing)
        self.coded = self.code(picks)

    def __len__(self) -> int:
        return len(self.picks)

    def smoothed(self, smoothing: float) -> "Sample":
        twin = copy(self)
        twin._smooth(smoothing)
        twin.coded = self.coded._replace(in_prior=twin._in_prior)
        return twin

    def firm(self) -> "Sample":
        twin = copy(self)
        twin.is_firm = True
        return twin

    def _smooth(self, smoothing: float) -> None:
        blocks = self._totals - len(self.items)
        priors = priors_of(self._frequencies, blocks, smoothing)
        self.smoothing, self._in_prior = smoothing, priors / self._frequencies
        self.priors = np.concatenate((priors, np.maximum(np.bincount(blocks, priors, 1), GRAIN), [1.0]))

    def code(self, picks: np.ndarray) -> CodedRows:
        """Any rows of the draw, without the items that have no line here."""
        rows = self.draw.rows
        starts, in_basket = np.empty(len(picks) + 1, np.int64), np.empty(len(picks))
        lines = np.empty(rows.lengths[picks].sum(), np.int32)
        code_rows(
            rows.starts, rows.items, picks, self._line_of, len(self._in_basket), starts, lines, in_basket
        )
        weights = self.draw.weights[picks]
        return CodedRows(starts, lines[: starts[-1]], weights, in_basket, self._totals, self._in_prior)

    def counts(self, labels: np.ndarray) -> Counts:
        """Of these clusters of the sample's rows, without their weights."""
        held = Histograms.of(
            Transactions(self.coded.starts, self.coded.lines, len(self.items)), labels.astype(np.int32)
        )
        return Counts(
            self.items[held.items], held.clusters, held.counts, held.sizes, self.blocks, self.smoothing
        )

    def saved_by_size(self, rows: CodedRows) -> np.ndarray:
        """The bits that each row saves in one cluster whose chances follow the size of the basket."""
        if self._saturation is None:
            return np.zeros(len(rows.weights))
        sizes, kinds, bits = self._saturation
        bands = np.minimum(np.searchsorted(sizes, rows.in_basket), len(sizes) - 1)
        owners = np.repeat(np.arange(len(bands)), np.diff(rows.starts))
        return np.bincount(owners, bits[bands[owners], kinds[rows.lines]], len(bands))

    @cached_property
    def _saturation(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        if len(self._in_basket) < 2:
            return None
        sizes, kinds, bits = saturation(self._in_basket, self.coded.in_basket, self.coded.weights)
        # The lines of a table's columns get a kind of their own, which saves nothing.
        return (
            sizes,
            np.pad(kinds, (0, len(self.items) - len(kinds)), constant_values=-1),
            np.pad(bits, ((0, 0), (0, 1))),
        )


def lines_of(items: np.ndarray, n_items: int) -> np.ndarray:
    """Each item's place among these, or -1."""
    lines = np.full(n_items, -1, np.int32)
    lines[items] = np.arange(len(items))
    return lines


def _telling_items(holders: np.ndarray, most: int) -> np.ndarray:
    """The items that most rows hold. One that a single row holds links no rows."""
    items = np.flatnonzero(holders > 1)
    return items if len(items) <= most else np.sort(items[np.argsort(-holders[items], kind="stable")[:most]])
