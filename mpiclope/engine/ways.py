"""What the driver asks of a way of dividing a pass among ranks, and the simplest: the root does it all."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.histograms import Histograms
from mpiclope.engine.choice import FEWEST_TO_SIFT, may_sift
from mpiclope.engine.deck import Deck
from mpiclope.engine.layouts import Layout
from mpiclope.engine.placement import Placement
from mpiclope.engine.shard import History, Shard
from mpiclope.engine.windows import Windows

_TRIAL_PARTS = 8  # windows that have lost are tried on the first of so many parts of a block


class Start(NamedTuple):
    """Where a way takes over."""

    ranks: Ranks
    layout: Layout
    deck: Deck
    window: int | None  # the rows to decide at a time; None adapts it
    is_free: bool  # no way was asked for, so the fastest may be found by timing
    placement: Placement
    history: History | None


class Way(ABC):
    """Methods are collective. A cluster's *seat* is its slot, unless a way says otherwise."""

    name: str
    is_uneven = False  # whether it would gain from starting afresh

    def __init__(self, start: Start, held: Histograms, ages: np.ndarray) -> None:
        """This rank starts with these clusters, and cluster k is in seat k."""
        self._ranks, self._deck, self.n_clusters = start.ranks, start.deck, start.placement.n_clusters
        self.shard = Shard(start.layout, held, ages, self.n_clusters)
        self._seats = start.placement.labels_in(start.deck)  # this and the ceilings are for the hand's rows
        if start.history:
            self.shard.resume(start.history)
            self._ceilings = start.deck.deal(start.history.ceilings)
        else:
            self._ceilings = start.ranks.memory.full(start.deck.n_own, np.inf, np.float64)

    @abstractmethod
    def visit(self, first: int, last: int) -> int:
        """Decides the block of rows at these positions in the order. Returns how many moved."""

    def total_worth(self) -> float:
        """The same to the last bit, in whichever slots and on whichever ranks the clusters are."""
        return _sum_in_order(self._by_seat(self.shard.worths))

    def labels(self) -> np.ndarray:
        """Those of this rank's own rows, numbered from the oldest cluster on."""
        seats = self._oldest_first()
        numbers = np.full(seats.max(initial=-1) + 2, -1, np.int32)
        numbers[seats] = np.arange(len(seats))
        return self._deck.collect(self._seats, numbers)

    def history(self) -> History:
        """What lets the next way go on with the rows' ceilings. Without it, one pass probes all clusters."""
        touched = self._by_seat(self.shard.touched)[self._oldest_first()]
        return History(
            self._deck.collect(self._ceilings), touched, self.shard.last_visits, self.shard.next_visit
        )

    def _by_seat(self, by_slot: np.ndarray) -> np.ndarray:
        """On every rank. A seat that is no slot gets -1."""
        return by_slot

    def _oldest_first(self) -> np.ndarray:
        """The seats that have a cluster."""
        ages = self._by_seat(self.shard.ages)
        seats = np.flatnonzero(ages >= 0)
        return seats[np.argsort(ages[seats])]


class OnRoot(Way):
    """The root decides all rows, and the other ranks only hear how it went.

    It takes one row at a time, or windows of them while sifting gains more than their replays cost.
    """

    name = "root"

    def __init__(self, start: Start) -> None:
        super().__init__(start, held := start.placement.on_root, np.arange(len(held)))
        self._may_sift = may_sift(type(start.layout), start.deck.order.n_rows)

    def visit(self, first: int, last: int) -> int:
        ranks, shard, own = self._ranks, self.shard, self._deck.own(first, last)
        before = (homes := self._seats[own]).copy()
        with ranks.clock.phase("score"):
            touched_share = shard.survey(first) / max(shard.n_held, 1)
            shard.open(self._deck.rows(own), last - first, touched_share, homes, self._ceilings[own])
            n_done = 0
            if self._may_sift and shard.n_probed >= FEWEST_TO_SIFT and not self._windows.pauses.is_on():
                n_done = -(-len(homes) // (_TRIAL_PARTS if self._windows.pauses.have_lost else 1))
                self._windows.decide(n_done, 0)
            shard.decide(n_done)
        news = np.array([np.count_nonzero(homes != before), shard.n_held])
        ranks.broadcast(news)
        moves, self.n_clusters = news.tolist()
        return moves

    def total_worth(self) -> float:
        return self._ranks.broadcast_object(_sum_in_order(self.shard.worths))

    @cached_property
    def _windows(self) -> Windows:
        return Windows(Ranks(), self.shard, None, may_pause=True)

    def _by_seat(self, by_slot: np.ndarray) -> np.ndarray:
        return self._ranks.broadcast_object(by_slot)


def _sum_in_order(worths: np.ndarray) -> float:
    return float(np.sort(worths[worths > 0]).sum())
