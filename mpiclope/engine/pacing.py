"""Which way to divide the work, and how many rows to decide at once. Neither can change a label.

Both follow from counts that all ranks know, never from a clock, so ranks agree and runs repeat. Costs are in
about nanoseconds, the unit in which probes count their effort. They were fitted on the inputs of
`python -m benchmarks ranks`, between shared memory and loopback TCP.
"""

import math

from mpiclope.core.memory import free_for_each_rank
from mpiclope.core.mpi import Ranks
from mpiclope.engine.ways import Way
from mpiclope.options.fit import Settings

_FEWEST_TO_DEAL = 10_000  # fewer rows are done before dealing them could pay
_VISIT = 25  # what a row costs besides its probe
_MOVE = 60  # what a move costs each rank when rows are dealt, over what it costs one rank alone
_DEAL, _DEAL_A_ROW = 5_000_000, 60  # counting the clusters, and sending them and the rows
_ROUND = 9_000  # Python's and MPI's part in one exchange between two ranks
_RECHECK = 15  # passing a row in a replay, besides its probe
_LEAST_WINDOW, _FIRST_WINDOW, _MOST_WINDOW = 32, 256, 1 << 16


class WayChoice:
    """Unless a way is asked for, the root works alone until dealing the rows would pay.

    Clusters are dealt instead once a copy of all of them would not fit on every rank.
    """

    def __init__(self, ranks: Ranks, settings: Settings, n_rows: int) -> None:
        """Collective."""
        self.way = settings.way or "root"
        self._n_ranks, self._n_rows = ranks.size, n_rows
        self.is_free = settings.way is None and ranks.size > 1 and n_rows >= _FEWEST_TO_DEAL
        self._memory = free_for_each_rank(ranks) if self.is_free else 0

    def after_block(self, way: Way, n_rows: int, moves: int) -> None:
        if not self.is_free:
            return
        if 2 * way.copy_bytes > self._memory:  # the arrays double as they grow
            self.way, self.is_free = "clusters", False
        elif self.way == "root":
            saving = (way.effort + _VISIT * n_rows) * (1 - 1 / self._n_ranks) - _MOVE * moves
            # A move means that every row will be visited again, and twice is a low guess.
            if moves and 2 * self._n_rows * saving / n_rows > _DEAL + _DEAL_A_ROW * self._n_rows:
                self.way = "rows"


class WindowPace:
    """For dealt rows: the length of a window, and whether windows pay at all."""

    def __init__(self, n_ranks: int, window: int | None) -> None:
        """A given `window` is kept, and always used."""
        self.window, self._adapts, self._n_ranks = window or _FIRST_WINDOW, window is None, n_ranks
        self._round = _ROUND * (1 + math.log2(max(n_ranks, 2))) / 2
        self._fixed = self._growing = self._gain = 0.0
        self._n_windows = self._n_rows = self._blocks_off = self._next_off = 0

    def after_proposals(self, n_rows: int, n_notes: int, effort: int, highest: int) -> None:
        """`effort` is that of all ranks together, and `highest` the busiest one's."""
        self._n_windows += 1
        self._n_rows += n_rows
        waste = self._round * (2 if n_notes else 1) + highest - effort / self._n_ranks
        self._fixed += waste
        self._gain += (effort + _VISIT * n_rows) * (1 - 1 / self._n_ranks) - _MOVE * n_notes - waste

    def after_replay(self, n_rows: int, n_notes: int, highest: int) -> None:
        waste = highest + _RECHECK * n_rows / self._n_ranks + (self._round if n_notes else 0)
        self._growing += waste
        self._gain -= waste

    def after_window(self) -> None:
        """A row's part of the fixed costs falls as windows lengthen, and its part of the replays' rises.

        Their sum is least where the two are equal.
        """
        if self._adapts and self._fixed + self._growing > 16 * self._round:
            factor = min(max((self._fixed / (self._growing + 1)) ** 0.3, 0.5), 2)
            self.window = int(min(max(self.window * factor, _LEAST_WINDOW), _MOST_WINDOW))
            self._fixed = self._growing = 0

    def uses_windows(self) -> bool:
        """Call it before each block. Where rows keep upsetting one another, windows cost more than they save.

        They are then left off for a block, and for twice as many each time that they fail again.
        """
        if self._gain:
            self._next_off = min(2 * self._next_off or 1, 8) if self._adapts and self._gain < 0 else 0
            self._blocks_off, self._gain = self._next_off, 0
        self._blocks_off -= 1
        return self._blocks_off < 0
