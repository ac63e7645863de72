"""Rows dealt across ranks, each of which keeps a copy of all clusters. `kernels/by_rows.py` has the scheme.

Position p of the order goes to rank p % P, so that every window, whatever its length, is spread evenly.
All copies make the same moves in the same order, so a cluster has the same slot on every rank.
"""

import numpy as np

from mpiclope.data.arrays import starts_of
from mpiclope.engine.choice import Pauses
from mpiclope.engine.layouts import EncodedRows
from mpiclope.engine.shard import Shard
from mpiclope.engine.ways import Start, Way, sorted_sum
from mpiclope.engine.windows import Windows
from mpiclope.kernels.ragged import dealt, interleaved, take_rows
from mpiclope.kernels.steps import NOWHERE

_MOVE_SECONDS = 60e-9  # a low figure for what a move takes one rank


class ByRows(Way):
    """Every method is collective."""

    name = "rows"

    def __init__(self, start: Start) -> None:
        self._ranks, self._block = start.ranks, start.block
        histograms = start.ranks.broadcast_object(start.histograms)
        self.n_clusters = len(histograms)
        self.shard = Shard(start.layout, histograms, np.arange(self.n_clusters), self.n_clusters)
        self._homes = start.ranks.alltoall(dealt(start.labels, start.ranks.size))[0]
        self._ceilings, self._hands = np.empty(len(self._homes)), dict[range, EncodedRows]()
        # A study records its collectives on ranks that may take turns, whose times say nothing.
        self._pauses, self._may_pause = Pauses(), start.is_free and not start.ranks.is_intercepted
        if start.history:
            self.shard.resume(start.history)
            self._ceilings = start.ranks.alltoall(dealt(start.history.ceilings, start.ranks.size))[0]
        self._no_rows = np.empty(0, np.int64), start.block(0, 0)[1]
        self._windows = Windows(start.ranks, self.shard, self._no_rows[1].dtype, start.window)

    def visit(self, first: int, last: int) -> int:
        ranks, shard, positions = self._ranks, self.shard, range(first, last)
        own = slice(*(len(range(ranks.rank, position, ranks.size)) for position in (first, last)))
        first_own, homes, ceilings = (ranks.rank - first) % ranks.size, self._homes[own], self._ceilings[own]
        whole = self._no_rows if positions in self._hands else self._deal(positions, first_own)
        with ranks.clock.phase("commit"):
            touched_share = shard.survey(first) / max(shard.n_held, 1)
            if self._pauses.is_on():
                moves = self._in_full(homes, ceilings, positions, touched_share)
            else:
                # Ages are looked up from the slots at the end, so windows never write the block's own.
                shard.open(self._hands[positions], len(positions), touched_share, homes, homes, ceilings)
                moves = self._in_windows(len(positions), first_own, whole)
        self.n_clusters, self.copy_bytes = shard.n_held, shard.n_bytes
        return moves

    def total_worth(self) -> float:
        return sorted_sum(self.shard.worths)

    def ages(self) -> np.ndarray:
        ages = np.where(self._homes != NOWHERE, self.shard.store.clusters["age"].copy()[self._homes], -1)
        return interleaved(self._ranks.gather(ages) or [ages[:0]])

    def _deal(self, positions: range, first_own: int) -> EncodedRows:
        """Every rank gets the whole block, since in a first pass all rows move, and keeps its own part."""
        with self._ranks.clock.phase("prepare"):
            starts, cells = self._block(positions.start, positions.stop)
            starts = starts if self._ranks.is_root else np.empty(len(positions) + 1, np.int64)
            self._ranks.broadcast(starts)
            cells = cells if self._ranks.is_root else np.empty(starts[-1], cells.dtype)
            self._ranks.broadcast(cells)
            self._hands[positions] = take_rows(
                starts, cells, np.arange(first_own, len(positions), self._ranks.size)
            )
        return starts, cells

    def _in_windows(self, n_rows: int, first_own: int, whole: EncodedRows) -> int:
        moves, scoring, in_all = self._windows.decide(n_rows, first_own, whole)
        if self._may_pause:
            nanoseconds = np.array([1e9 * scoring, 1e9 * in_all], np.int64)  # whose sums no order can change
            self._ranks.allreduce(nanoseconds)
            scoring, in_all = nanoseconds / 1e9
            self._pauses.after_windows(in_all / self._ranks.size, scoring + _MOVE_SECONDS * moves)
        return moves

    def _in_full(
        self, homes: np.ndarray, ceilings: np.ndarray, positions: range, touched_share: float
    ) -> int:
        """Every rank decides the whole block by itself. That is no quicker than one rank, but no slower."""
        rank, size = self._ranks.rank, self._ranks.size
        hands = self._ranks.allgather((*self._hands[positions], homes, ceilings))
        starts, cells, all_homes, all_ceilings = zip(
            *(hands[place % size] for place in positions[:size]), strict=True
        )
        joined = starts_of(np.concatenate(list(map(np.diff, starts)))), np.concatenate(cells)
        places = interleaved(np.array_split(np.arange(len(positions)), len(starts)))
        before, block_ceilings = interleaved(all_homes), interleaved(all_ceilings)
        after = before.copy()
        block = take_rows(*joined, places)
        self.shard.open(block, len(positions), touched_share, after, np.empty_like(after), block_ceilings)
        with self._ranks.clock.phase("score"):
            self.shard.decide()
        own = slice((rank - positions.start) % size, None, size)
        homes[:], ceilings[:] = after[own], block_ceilings[own]
        return int(np.count_nonzero(after != before))
