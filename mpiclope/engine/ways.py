"""What the driver asks of a way of dividing a pass among ranks, and the simplest: the root does it all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.histograms import Histograms
from mpiclope.engine.layouts import EncodedRows, Layout
from mpiclope.engine.shard import Shard


class Start(NamedTuple):
    """Where a way takes over. The last three are the root's, and are empty on the other ranks."""

    ranks: Ranks
    layout: Layout
    n_rows: int
    window: int | None  # the rows to decide at a time; None adapts it
    block: Callable[[int, int], EncodedRows]  # encodes the rows at these positions in the order
    labels: np.ndarray  # int32 [position in the order]: clusters numbered from the oldest on, or -1
    histograms: Histograms


class Way(ABC):
    """Methods are collective."""

    name: str
    shard: Shard
    n_clusters: int
    effort = 0  # about the nanoseconds that one rank alone would have spent on the last block's probes
    copy_bytes = 0  # about the memory of one copy of all clusters, where some rank has one
    is_uneven = False  # whether it would gain from starting afresh

    @abstractmethod
    def visit(self, first: int, last: int) -> int:
        """Decides the block of rows at these positions in the order. Returns how many moved."""

    @abstractmethod
    def worths(self) -> np.ndarray:
        """On every rank, those of all clusters, in any order."""

    @abstractmethod
    def ages(self) -> np.ndarray:
        """On the root, the age of the cluster at each position in the order, or -1."""


class OnRoot(Way):
    """The root decides one row at a time, and the other ranks only hear how it went."""

    name = "root"

    def __init__(self, start: Start) -> None:
        self._start, self.n_clusters = start, len(start.histograms)
        self.shard = Shard(start.layout, start.histograms, np.arange(self.n_clusters), self.n_clusters)
        self._ages, self._homes = start.labels.copy(), start.labels.copy()
        self._ceilings, self._block = np.empty(len(start.labels)), cache(start.block)

    def visit(self, first: int, last: int) -> int:
        ranks, shard, ages = self._start.ranks, self.shard, self._ages[first:last]
        before, rows = ages.copy(), self._block(first, last)
        with ranks.clock.phase("score"):
            touched_share = shard.survey(first) / max(shard.n_held, 1)
            shard.open(
                rows, last - first, touched_share, self._homes[first:last], ages, self._ceilings[first:last]
            )
            shard.decide()
        news = np.array(
            [np.count_nonzero(ages != before), shard.n_held, shard.effort[0], shard.n_bytes, shard.next_visit]
        )
        ranks.broadcast(news)
        moves, self.n_clusters, self.effort, self.copy_bytes, shard.next_visit = news.tolist()
        return moves

    def worths(self) -> np.ndarray:
        return self._start.ranks.broadcast_object(self.shard.worths)

    def ages(self) -> np.ndarray:
        return self._ages
