"""Chooses how the ranks divide the work, block by block. No choice can change a label.

What pays depends on the data, the CPUs and the network, so it is timed. Times reach this module through
collectives, and all ranks therefore choose alike.
"""

from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.engine.layouts import Layout, TableLayout
from mpiclope.options.fit import Settings

_FEWEST_TO_DEAL = 200_000  # items in all rows; fewer do not repay loading the kernels for dealt rows
_MOST_ON_ROOT = 64 << 20  # bytes of rows that the root may hold for all
# About the seconds that changing the way takes: in all, for each row, and for each byte of the clusters.
_DEALING, _DEALING_A_ROW, _DEALING_A_BYTE = 0.025, 20e-9, 1.5e-9
_MOST_RISKED = 1 / 8  # the share of a fit's time that a change may take
# A *pace* is the seconds for a row. Dealing rows gains nothing at a quick one. At a slow one, clusters
# that have outgrown the caches may gain more from being dealt themselves, since that divides their index too.
_QUICK_PACE, _SLOW_PACE = 0.15e-6, 2.5e-6
_CACHED_BYTES = 64 << 20
_MOVE_PACE = 0.4e-6  # what a row that moves adds to the quick pace, since every rank makes the move
_TRIAL_LEEWAY = 1.2  # the pace rises by itself while a first pass adds clusters
_LONGEST_PAUSE = 16  # blocks
FEWEST_TO_SIFT = 1500  # clusters; among fewer, a lone rank gains nothing from windows
_FEWEST_ROWS_TO_SIFT = 1 << 16  # fewer do not repay loading the kernels for windows


def may_sift(layout: type[Layout], n_rows: int) -> bool:
    """Whether a lone rank may come to decide these rows in windows."""
    return layout is TableLayout and n_rows >= _FEWEST_ROWS_TO_SIFT


class WayChoice:
    """Unless a way is asked for, it deals rows, or clusters while that is quicker or a copy would not fit.

    A small input starts on the root alone, and is dealt only when the fit is sure to be long.
    """

    def __init__(self, rows: JobRows[Rows], settings: Settings) -> None:
        """Collective. The methods are local."""
        self._n_rows, self._seconds, self._paces = rows.n_filled, 0.0, list[float]()
        self.is_free = settings.way is None and rows.ranks.size > 1 and rows.n_cells >= _FEWEST_TO_DEAL
        is_large = self.is_free and 4 * rows.n_cells + 20 * self._n_rows > _MOST_ON_ROOT
        self.way = settings.way or ("rows" if is_large else "root")
        self._pace_by_rows = 0.0  # when the clusters were tried, which is done once

    def divide_clusters(self) -> None:
        """For good, since a copy of them would not fit."""
        self.way, self.is_free = "clusters", False

    def after_block(self, first: int, last: int, moves: int, seconds: float, n_copy_bytes: float) -> None:
        self._seconds += seconds
        self._paces.append(seconds / (last - first))
        if not self.is_free or len(self._paces) < 2:
            return
        pace = min(self._paces[-2:])  # one slow block may be the system's doing
        # A row that moves brings another pass, and as a rule at least two.
        to_come = pace * (self._n_rows - last + (2 * self._n_rows if moves else 0))
        dealing = _DEALING + _DEALING_A_ROW * self._n_rows + _DEALING_A_BYTE * n_copy_bytes
        way, n_changes = self.way, _MOST_RISKED * to_come / dealing  # that the rest of the fit can afford
        has_outgrown = pace > _SLOW_PACE and n_copy_bytes > _CACHED_BYTES
        if way == "root" and pace > _QUICK_PACE + _MOVE_PACE * moves / (last - first) and n_changes > 1:
            way = "rows"
        elif way == "rows" and has_outgrown and n_changes > 2 and not self._pace_by_rows:
            way, self._pace_by_rows = "clusters", pace
        elif way == "clusters":
            has_lost = len(self._paces) == 2 and pace > _TRIAL_LEEWAY * self._pace_by_rows
            has_sped_up = pace < 0.8 * _SLOW_PACE and moves and dealing < _MOST_RISKED * self._seconds
            way = "rows" if has_lost or has_sped_up else way
        if way != self.way:
            self.way, self._paces = way, []


class Pauses:
    """Where rows keep upsetting one another, as in sorted data, windows cost more than they save.

    They are then left off for a block, and for twice as many each time that they fail again.
    """

    def __init__(self) -> None:
        self._length = self._left = 0
        self._debt = 0.0

    @property
    def have_lost(self) -> bool:
        """Whether windows have brought a pause since they last gained."""
        return self._length > 0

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
