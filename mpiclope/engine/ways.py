"""What the driver asks of a way of dividing a pass among ranks, and the simplest: the root does it all."""

from abc import ABC, abstractmethod
from time import perf_counter_ns
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.engine.deck import Deck
from mpiclope.engine.layouts import Layout
from mpiclope.engine.placement import Placement
from mpiclope.engine.shard import History, Shard


class Start(NamedTuple):
    """Where a way takes over."""

    ranks: Ranks
    layout: Layout
    deck: Deck
    window: int | None  # the rows to decide at a time; None adapts it
    is_free: bool  # no way was asked for, so the fastest may be found by timing
    placement: Placement
    history: History | None


def sorted_sum(worths: np.ndarray) -> float:
    """The same to the last bit, in whichever slots and on whichever ranks the clusters are."""
    return float(np.sort(worths).sum())


class Way(ABC):
    """Methods are collective."""

    name: str
    shard: Shard
    n_clusters: int
    seats: np.ndarray  # int32 [row of the hand]: where its cluster is kept, or NOWHERE
    seconds = 0.0  # of the last block, where the root did it alone
    copy_bytes = 0  # about the memory of the clusters, where the root has them alone
    is_uneven = False  # whether it would gain from starting afresh

    @abstractmethod
    def visit(self, first: int, last: int) -> int:
        """Decides the block of rows at these positions in the order. Returns how many moved."""

    @abstractmethod
    def total_worth(self) -> float:
        """On every rank, the `sorted_sum` of all clusters' worths."""

    def ages(self) -> np.ndarray:
        """The age of the cluster in each seat, or -1. A seat is a slot, unless a way says otherwise."""
        return self.shard.ages

    def history(self) -> History | None:
        """What lets the next way go on with the rows' ceilings. Without it, one pass probes all clusters."""
        return None


class OnRoot(Way):
    """The root decides one row at a time, and the other ranks only hear how it went."""

    name = "root"

    def __init__(self, start: Start) -> None:
        self._ranks, self._deck, held = start.ranks, start.deck, start.placement.on_root
        self.n_clusters = start.placement.n_clusters
        self.shard = Shard(start.layout, held, np.arange(len(held)), self.n_clusters)
        self.seats = start.placement.labels_in(start.deck)
        self._ceilings = start.ranks.memory.empty(start.deck.n_own, np.float64)

    def visit(self, first: int, last: int) -> int:
        ranks, shard, own = self._ranks, self.shard, self._deck.own(first, last)
        began, before = perf_counter_ns(), self.seats[own].copy()
        with ranks.clock.phase("score"):
            touched_share = shard.survey(first) / max(shard.n_held, 1)
            shard.open(
                self._deck.rows(own), last - first, touched_share, self.seats[own], self._ceilings[own]
            )
            shard.decide()
        took, moves = perf_counter_ns() - began, int(np.count_nonzero(self.seats[own] != before))
        news = np.array([moves, shard.n_held, shard.n_bytes, shard.next_visit, took])
        ranks.broadcast(news)
        moves, self.n_clusters, self.copy_bytes, shard.next_visit, took = news.tolist()
        self.seconds = took / 1e9
        return moves

    def total_worth(self) -> float:
        return self._ranks.broadcast_object(sorted_sum(self.shard.worths))

    def history(self) -> History:
        history = self._ranks.broadcast_object(self.shard.history())
        return history._replace(ceilings=self._deck.collect(self._ceilings))
