"""Which way to divide the work, and how many rows to decide at once. Neither can change a label.

Both follow from counts that all ranks know, never from a clock, so ranks agree and runs repeat. Costs are in
about nanoseconds, the unit in which probes count their effort. They were fitted on the inputs of
`python -m benchmarks ranks`, between shared memory and loopback TCP.
"""

from mpiclope.core.memory import free_for_each_rank
from mpiclope.core.mpi import Ranks
from mpiclope.engine.ways import Way
from mpiclope.kernels.window_pace import MOVE, VISIT
from mpiclope.options.fit import Settings

_FEWEST_TO_DEAL = 10_000  # fewer rows are done before dealing them could pay
_DEAL, _DEAL_A_ROW = 5_000_000, 60  # counting the clusters, and sending them and the rows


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
            saving = (way.effort + VISIT * n_rows) * (1 - 1 / self._n_ranks) - MOVE * moves
            # A move means that every row will be visited again, and twice is a low guess.
            if moves and 2 * self._n_rows * saving / n_rows > _DEAL + _DEAL_A_ROW * self._n_rows:
                self.way = "rows"
