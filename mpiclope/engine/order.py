"""The order in which a pass visits the rows that have items. The root decides it.

A row's place in the order is its *position*. Position p is dealt to hand p % H, where it is row p // H.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from mpiclope.core.memory import BLOCK_ROWS
from mpiclope.data.moving import from_root, spans_of
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.options.fit import Settings

Selection = slice | np.ndarray
_BYTES_A_ROW = 8  # the sequence and its inverse, which are written here and there and so are no use in a file


class Route(NamedTuple):
    """Some of a rank's own rows, on their way to one hand."""

    picks: Selection  # where they are in their piece
    places: Selection  # where they go in the hand


class Order:
    """Methods are collective."""

    def __init__(self, rows: JobRows[Rows], sequence: Callable[[], np.ndarray] | None = None) -> None:
        """The root calls `sequence` for the row at each position, counting only rows that have items.

        Without one, it is the input's order.
        """
        self.rows, self._positions, ranks = rows, None, rows.ranks
        self.n_rows, self._first = rows.n_filled, int(rows.filled_bounds[ranks.rank])
        if sequence:
            purpose = f"reordering {self.n_rows:,} rows"
            other_way = "keep their order, with no shuffles or replicas"
            ranks.on_root(lambda: ranks.memory.require(_BYTES_A_ROW * self.n_rows, purpose, other_way))
            positions = _inverse(sequence()) if ranks.is_root else np.empty(0, np.int32)
            self._positions = from_root(ranks, positions, spans_of(rows.filled_bounds))

    @classmethod
    def asked(cls, rows: JobRows[Rows], settings: Settings) -> "Order":
        return cls(rows, partial(asked_sequence, rows.n_filled, settings) if settings.shuffle else None)

    @property
    def is_of_input(self) -> bool:
        """Local. Whether the rows keep the order that they came in."""
        return self._positions is None

    def rounds(self, n_hands: int, n_rows: int) -> Iterator[tuple[slice, list[Route]]]:
        """Pieces of so many own rows, each with a route for every rank. All ranks get as many pieces."""
        rows, done = self.rows, 0
        n_pieces = max(rows.ranks.allgather(-(-len(rows.own) // n_rows)))
        for piece in rows.ranks.memory.slices(n_pieces * n_rows, n_rows):
            piece = slice(*piece.indices(len(rows.own))[:2])
            filled = None if rows.filled is None else np.flatnonzero(rows.own.lengths_of(piece))
            first, done = done, done + (piece.stop - piece.start if filled is None else len(filled))
            if self._positions is None:
                routes = _in_turn(range(self._first + first, self._first + done), n_hands)
            else:
                routes = _by_position(self._positions[first:done], n_hands)
            if filled is not None:
                routes = [Route(filled[picks], places) for picks, places in routes]
            yield piece, routes + [Route(slice(0), slice(0))] * (rows.ranks.size - n_hands)


def asked_sequence(n_rows: int, settings: Settings) -> np.ndarray:
    """Local. The row at each position: in the input's order, or shuffled."""
    sequence = np.arange(n_rows, dtype=np.int32)
    if settings.shuffle:
        np.random.default_rng(settings.seed).shuffle(sequence)
    return sequence


def in_hand(positions: range, hand: int, n_hands: int) -> slice:
    """Where this hand has its share of these positions."""
    return slice(*(len(range(hand, end, n_hands)) for end in (positions.start, positions.stop)))


def _in_turn(positions: range, n_hands: int) -> list[Route]:
    return [
        Route(slice((hand - positions.start) % n_hands, None, n_hands), in_hand(positions, hand, n_hands))
        for hand in range(n_hands)
    ]


def _by_position(positions: np.ndarray, n_hands: int) -> list[Route]:
    if n_hands == 1:
        return [Route(slice(None), positions)]
    places, hands = np.divmod(positions, n_hands)
    by_hand = np.argsort(hands.astype(np.min_scalar_type(n_hands)), kind="stable")
    ends = np.cumsum(np.bincount(hands, minlength=n_hands))
    return [Route(picks, places[picks]) for picks in np.split(by_hand, ends[:-1])]


def _inverse(sequence: np.ndarray) -> np.ndarray:
    positions = np.empty_like(sequence)
    for first in range(0, len(sequence), BLOCK_ROWS):
        rows = sequence[first : first + BLOCK_ROWS]
        positions[rows] = np.arange(first, first + len(rows), dtype=np.int32)
    return positions
