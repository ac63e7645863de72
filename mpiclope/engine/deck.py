"""The rows as the passes need them: encoded, put in their order, and dealt into hands.

Each rank encodes the rows that it owns and sends them to their hands, a bounded piece at a time. Rank p holds
hand p. With a hand for every rank, any run of positions is spread evenly, whatever its length.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.data.transactions import kept_starts
from mpiclope.engine.layouts import EncodedRows, Layout
from mpiclope.engine.order import Order, Selection, in_hand
from mpiclope.engine.regions import Regions
from mpiclope.kernels.ragged import interleaved, put_rows, take_rows

_VALUES_A_ROUND = 1 << 18
_MOST_BLOCKS_A_ROUND = 4  # of rows; with more ranks a round has more messages, and should be longer


class Deck:
    """Methods are collective unless they say otherwise."""

    def __init__(
        self, order: Order, n_hands: int, layout: Layout, encode: Callable[[int, int], EncodedRows]
    ) -> None:
        """`encode(first, last)` gives those of this rank's own rows in the layout's form."""
        self.order, self.n_hands, self._ranks = order, n_hands, order.rows.ranks
        self._width = layout.row_cells
        self.n_own = self.own(0, order.n_rows).stop  # the rows in this rank's hand
        a_round = order.rows.block_rows * min(self._ranks.size, _MOST_BLOCKS_A_ROUND)
        if self._width:  # a whole row can then travel as one value
            row = np.dtype((np.void, self._width * np.dtype(layout.cell_type).itemsize))
            hand = self._dealt(lambda piece: encode(piece.start, piece.stop)[1].view(row), row, a_round)
            self.cells: np.ndarray = hand.view(layout.cell_type)
            return
        memory = self._ranks.memory
        self._starts = kept_starts(memory, self._dealt(order.rows.own.lengths_of, np.int32, _VALUES_A_ROUND))
        self.cells = memory.empty(int(self._starts[-1]), layout.cell_type)
        self._deal_cells(encode, a_round)

    def own(self, first: int, last: int) -> slice:
        """Local. Where this rank's hand has its share of these positions."""
        rank = self._ranks.rank
        return in_hand(range(first, last), rank, self.n_hands) if rank < self.n_hands else slice(0, 0)

    def rows(self, own: slice) -> EncodedRows:
        """Local. These rows of the hand."""
        if self._width:
            starts = np.arange(0, self._width * (own.stop - own.start) + 1, self._width)
            return starts, self.cells[self._width * own.start : self._width * own.stop]
        starts = self._starts[own.start : own.stop + 1]
        return starts - starts[0], self.cells[starts[0] : starts[-1]]

    def whole(self, first: int, last: int, *by_row: np.ndarray) -> tuple[EncodedRows, list[np.ndarray]]:
        """On every rank, all rows at these positions, and their elements of arrays that were dealt."""
        own = self.own(first, last)
        hands = self._ranks.allgather((self.rows(own), [values[own] for values in by_row]))
        rows, values = zip(*(hands[(first + turn) % len(hands)] for turn in range(len(hands))), strict=True)
        starts = starts_of(interleaved([np.diff(hand_starts) for hand_starts, _ in rows]))
        cells = np.empty(starts[-1], self.cells.dtype)
        for turn, (hand_starts, hand_cells) in enumerate(rows):
            put_rows(hand_starts, hand_cells, starts[turn : -1 : len(rows)].copy(), cells)
        return (starts, cells), [interleaved(parts) for parts in zip(*values, strict=True)]

    def keep_own(self, first: int, last: int, *pairs: tuple[np.ndarray, np.ndarray]) -> None:
        """Local, after `whole`. Of each pair, this rank's elements of the first go back into the second."""
        for values, hand in pairs:
            hand[self.own(first, last)] = values[(self._ranks.rank - first) % self.n_hands :: self.n_hands]

    def deal(self, values: np.ndarray) -> np.ndarray:
        """From an element for each of this rank's own rows, one for each row of its hand."""
        return self._dealt(values.__getitem__, values.dtype, _VALUES_A_ROUND)

    def collect(self, values: np.ndarray, numbers: np.ndarray | None = None) -> np.ndarray:
        """Undoes `deal`, with `numbers[value]` for each value if given. A row with no item gets -1."""
        ranks, memory = self._ranks, self._ranks.memory
        result = memory.full(len(self.order.rows.own), -1, values.dtype)
        for piece, routes in self.order.rounds(self.n_hands, _VALUES_A_ROUND):
            parts = [
                self._picked(values, places) for places in ranks.alltoall([route.places for route in routes])
            ]
            parts = parts if numbers is None else [numbers.take(part, mode="wrap") for part in parts]
            for route, part in zip(routes, ranks.alltoall(parts), strict=True):
                result[piece][route.picks] = part
        return result

    def _dealt(self, values_of: Callable[[slice], np.ndarray], dtype: Any, a_round: int) -> np.ndarray:
        hand = self._ranks.memory.empty(self.n_own, dtype)
        regions = self._regions_for(hand)
        for piece, routes in self.order.rounds(self.n_hands, a_round):
            values = values_of(piece)
            parts = [(places, np.ascontiguousarray(values[picks])) for picks, places in routes]
            for places, part in self._ranks.alltoall(parts):
                if regions is None or isinstance(places, slice):
                    hand[places] = part
                else:
                    for _, picks, span in regions.appended(places):
                        hand[span] = part[picks]
        for span, places in regions or ():
            hand[places] = hand[span].copy()
        return hand

    def _deal_cells(self, encode: Callable[[int, int], EncodedRows], a_round: int) -> None:
        """`_dealt` for rows of any length, whose `_starts` are known."""
        starts, cells, regions = self._starts, self.cells, self._regions_for(self.cells)
        ends = self._picked(starts, regions.firsts).tolist() if regions else []  # of each region's cells
        for piece, routes in self.order.rounds(self.n_hands, a_round):
            encoded = encode(piece.start, piece.stop)
            parts = [(places, _taken(encoded, picks)) for picks, places in routes]
            for places, part in self._ranks.alltoall(parts):
                if isinstance(places, slice):
                    cells[starts[places.start or 0] :][: len(part[1])] = part[1]
                elif regions is None:
                    put_rows(*part, self._picked(starts, places), cells)
                else:
                    for region, picks, _ in regions.appended(places):
                        _, arrived = take_rows(*part, picks)
                        cells[ends[region] :][: len(arrived)] = arrived
                        ends[region] += len(arrived)
        for span, places in regions or ():
            arrived = cells[starts[span.start] : starts[span.stop]].copy()
            put_rows(starts_of(starts[places + 1] - starts[places]), arrived, starts[places], cells)

    def _regions_for(self, hand: np.ndarray) -> Regions | None:
        """Local. None if rows can go straight to their places."""
        memory = self._ranks.memory
        is_direct = self.order.is_of_input or not memory.scratch.holds(hand)
        return None if is_direct else Regions(memory, self.n_own, hand.nbytes)

    def _picked(self, values: np.ndarray, places: Selection) -> np.ndarray:
        """Local. A scratch file is read from its start to its end, so that each page is fetched once."""
        memory = self._ranks.memory
        if isinstance(places, slice) or not memory.scratch.holds(values):
            return values[places]
        rising, picked = np.argsort(places), np.empty(len(places), values.dtype)
        for some in memory.scattered(len(places)):
            picked[rising[some]] = values[places[rising[some]]]
        return picked


def _taken(rows: EncodedRows, picks: Selection) -> EncodedRows:
    n_rows = len(rows[0]) - 1
    if not isinstance(picks, slice):
        return take_rows(*rows, picks)
    numbers = range(n_rows)[picks]
    return (
        rows
        if len(numbers) == n_rows
        else take_rows(*rows, np.arange(numbers.start, numbers.stop, numbers.step))
    )
