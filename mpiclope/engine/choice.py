"""Chooses how the ranks divide the work, block by block. No choice can change a label.

What pays depends on the data, the CPUs and the network, so it is timed. Times reach this module through
collectives, and all ranks therefore choose alike.
"""

from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.engine.ways import Way
from mpiclope.options.fit import Settings

_FEWEST_TO_DEAL = 200_000  # items in all rows; fewer do not repay loading the kernels for dealt rows
_MOST_ON_ROOT = 64 << 20  # bytes of rows that the root may hold for all
_MOST_RISKED = 0.04  # the share of a fit's time that may be lost if dealing the rows gains nothing
# About the seconds that it loses then: in all, for each row, and for each byte of the clusters.
_DEALING, _DEALING_A_ROW, _DEALING_A_BYTE = 0.025, 20e-9, 1.5e-9
_LONGEST_PAUSE = 16  # blocks


class WayChoice:
    """Unless a way is asked for, rows are dealt, or the clusters once a copy would not fit on every rank.

    A small input starts on the root alone, and is dealt only when the fit is sure to be long.
    """

    def __init__(self, rows: JobRows[Rows], settings: Settings) -> None:
        """Collective. The methods are local."""
        self._n_rows, self._seconds, self._last_pace = rows.n_filled, 0.0, 0.0
        self.is_free = settings.way is None and rows.ranks.size > 1 and rows.n_cells >= _FEWEST_TO_DEAL
        is_large = self.is_free and 4 * rows.n_cells + 20 * self._n_rows > _MOST_ON_ROOT
        self.way = settings.way or ("rows" if is_large else "root")

    def divide_clusters(self) -> None:
        self.way, self.is_free = "clusters", False

    def after_block(self, way: Way, first: int, last: int, moves: int) -> None:
        if self.is_free and self.way == "root":
            pace = way.seconds / (last - first)
            # A row that moves brings another pass, and as a rule at least two.
            rows_to_come = self._n_rows - last + (2 * self._n_rows if moves else 0)
            to_come = rows_to_come * min(pace, self._last_pace)  # one slow block may be the system's doing
            self._seconds, self._last_pace = self._seconds + way.seconds, pace
            dealing = _DEALING + _DEALING_A_ROW * self._n_rows + _DEALING_A_BYTE * way.copy_bytes
            if dealing < min(_MOST_RISKED * (self._seconds + to_come), to_come / 8):
                self.way = "rows"


class Pauses:
    """Where dealt rows keep upsetting one another, as in sorted data, windows cost more than they save.

    They are then left off for a block, and for twice as many each time that they fail again.
    """

    def __init__(self) -> None:
        self._length = self._left = 0
        self._debt = 0.0

    def is_on(self) -> bool:
        """Ask once for each block."""
        self._left -= 1
        return self._left >= 0

    def after_windows(self, seconds: float, seconds_alone: float) -> None:
        """For one block: what its windows took, and what one rank would have."""
        # Some gain is carried over, so that one hold-up in a good run brings no pause.
        self._debt = max(self._debt + seconds - seconds_alone, -seconds_alone / 2)
        if self._debt > seconds_alone / 10:
            self._left = self._length = min(2 * self._length or 1, _LONGEST_PAUSE)
            self._debt = 0
        elif seconds < seconds_alone:
            self._length = 0
