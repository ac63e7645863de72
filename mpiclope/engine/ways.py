"""What the driver asks of a way of dividing a pass among ranks, and the simplest: the root does it all."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from time import perf_counter_ns
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.histograms import Histograms
from mpiclope.engine.layouts import EncodedRows, Layout
from mpiclope.engine.shard import History, Shard


class Start(NamedTuple):
    """Where a way takes over. Only the root has the rows, their labels and the histograms."""

    ranks: Ranks
    layout: Layout
    n_rows: int
    window: int | None  # the rows to decide at a time; None adapts it
    is_free: bool  # no way was asked for, so the fastest may be found by timing
    block: Callable[[int, int], EncodedRows]  # encodes the rows at these positions in the order
    labels: np.ndarray  # int32 [position in the order]: clusters numbered from the oldest on, or -1
    histograms: Histograms
    history: History | None


def sorted_sum(worths: np.ndarray) -> float:
    """The same to the last bit, in whichever slots and on whichever ranks the clusters are."""
    return float(np.sort(worths).sum())


class Way(ABC):
    """Methods are collective."""

    name: str
    shard: Shard
    n_clusters: int
    seconds = 0.0  # of the last block, where the root did it alone
    copy_bytes = 0  # about the memory of one copy of all clusters, where some rank has one
    is_uneven = False  # whether it would gain from starting afresh

    @abstractmethod
    def visit(self, first: int, last: int) -> int:
        """Decides the block of rows at these positions in the order. Returns how many moved."""

    @abstractmethod
    def total_worth(self) -> float:
        """On every rank, the `sorted_sum` of all clusters' worths."""

    @abstractmethod
    def ages(self) -> np.ndarray:
        """On the root, the age of the cluster at each position in the order, or -1."""

    def history(self) -> History | None:
        """What lets the next way go on with the rows' ceilings. Without it, one pass probes all clusters."""
        return None


class OnRoot(Way):
    """The root decides one row at a time, and the other ranks only hear how it went."""

    name = "root"

    def __init__(self, start: Start) -> None:
        self._start, self.n_clusters = start, len(start.histograms) * start.ranks.is_root
        ages = np.arange(self.n_clusters)
        held = start.histograms if start.ranks.is_root else start.histograms.take(ages)
        self.shard = Shard(start.layout, held, ages, self.n_clusters)
        self._ages, self._homes = start.labels.copy(), start.labels.copy()
        self._ceilings, self._block = np.empty(len(start.labels)), cache(start.block)

    def visit(self, first: int, last: int) -> int:
        ranks, shard, ages = self._start.ranks, self.shard, self._ages[first:last]
        with ranks.clock.phase("prepare"):
            before, rows = ages.copy(), self._block(first, last)
        began = perf_counter_ns()
        with ranks.clock.phase("score"):
            touched_share = shard.survey(first) / max(shard.n_held, 1)
            shard.open(
                rows, last - first, touched_share, self._homes[first:last], ages, self._ceilings[first:last]
            )
            shard.decide()
        took, moves = perf_counter_ns() - began, int(np.count_nonzero(ages != before))
        news = np.array([moves, shard.n_held, shard.n_bytes, shard.next_visit, took])
        ranks.broadcast(news)
        moves, self.n_clusters, self.copy_bytes, shard.next_visit, took = news.tolist()
        self.seconds = took / 1e9
        return moves

    def total_worth(self) -> float:
        return self._start.ranks.broadcast_object(sorted_sum(self.shard.worths))

    def ages(self) -> np.ndarray:
        return self._ages

    def history(self) -> History:
        ranks, history = self._start.ranks, self.shard.history(self._ceilings)
        brief = ranks.broadcast_object(history._replace(ceilings=np.empty(0)))
        return history if ranks.is_root else brief
