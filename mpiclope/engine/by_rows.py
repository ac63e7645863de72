"""Rows dealt across ranks, each of which keeps a copy of all clusters. `kernels/by_rows.py` has the scheme.

All copies make the same moves in the same order, so a cluster has the same slot on every rank.
"""

import numpy as np

from mpiclope.engine.ways import Start, Way
from mpiclope.engine.windows import Windows


class ByRows(Way):
    """Every method is collective."""

    name = "rows"

    def __init__(self, start: Start) -> None:
        super().__init__(start, held := start.placement.everywhere, np.arange(len(held)))
        # A study records its collectives on ranks that may take turns, whose times say nothing.
        may_pause = start.is_free and not start.ranks.is_intercepted
        self._windows = Windows(start.ranks, self.shard, start.window, may_pause)

    def visit(self, first: int, last: int) -> int:
        with self._ranks.clock.phase("commit"):
            touched_share = self.shard.survey(first) / max(self.shard.n_held, 1)
            decide = self._in_full if self._windows.pauses.is_on() else self._in_windows
            moves = decide(first, last, touched_share)
        self.n_clusters = self.shard.n_held
        return moves

    def _in_windows(self, first: int, last: int, touched_share: float) -> int:
        own, first_own = self._deck.own(first, last), (self._ranks.rank - first) % self._ranks.size
        self.shard.open(
            self._deck.rows(own), last - first, touched_share, self._seats[own], self._ceilings[own]
        )
        return self._windows.decide(last - first, first_own)

    def _in_full(self, first: int, last: int, touched_share: float) -> int:
        """Every rank decides the whole block by itself. That is no quicker than one rank, but no slower."""
        rows, (before, ceilings) = self._deck.whole(first, last, self._seats, self._ceilings)
        self.shard.open(rows, last - first, touched_share, after := before.copy(), ceilings)
        with self._ranks.clock.phase("score"):
            self.shard.decide()
        self._deck.keep_own(first, last, (after, self._seats), (ceilings, self._ceilings))
        return int(np.count_nonzero(after != before))
