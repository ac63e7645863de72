"""How many dealt rows to decide at once. It follows from counts that all ranks know, and changes no label.

Part of what a window wastes is fixed: its exchanges, the wait for the busiest rank, and warming the cache
for a sift. The rest grows faster than the window, since more moves disturb more clusters for more rows.
For each row, the sum of the two is least where they are equal.
Costs are in about nanoseconds, the unit in which probes count their effort.
"""

import math
from typing import Any

import numpy as np

from mpiclope.core.jit import inline

_EXCHANGE = 5000  # between two ranks; it takes about half that in shared memory, and twice that over TCP
_ROUND = 300  # what beginning one takes
_PASSING = 15  # what a replay spends on a row that it finds unaffected
_MOST_EFFORT = 4e6  # of one rank in a window, which also bounds the candidates that it has to keep
_LEAST_WINDOW, _FIRST_WINDOW, _MOST_WINDOW = 32, 256, 1 << 16

PACE = np.dtype(
    [
        ("window", np.int64),
        ("least", np.int64),
        ("most", np.int64),
        ("n_ranks", np.int64),
        ("exchange", np.float64),  # what one costs
        ("is_sparse", np.bool_),  # this window has so few moves that a shorter one might have had none
        ("fixed", np.float64),  # the two kinds of waste, since the window last changed
        ("growing", np.float64),
    ],
    align=True,
)


def new_pace(n_ranks: int, window: int | None) -> Any:
    """A given `window` is kept, up to the longest."""
    lengths = (min(window, _MOST_WINDOW),) * 3 if window else (_FIRST_WINDOW, _LEAST_WINDOW, _MOST_WINDOW)
    exchange = _EXCHANGE * (n_ranks - 1).bit_length() + _ROUND
    return np.array([(*lengths, n_ranks, exchange, False, 0, 0)], PACE)[0]


@inline
def after_proposals(pace: Any, n_notes: int, effort: int, highest: int, warming: int) -> None:
    """`effort` is that of all ranks together, and `highest` the busiest one's."""
    pace.fixed += pace.exchange * (2 if n_notes else 1) + warming + highest - effort / pace.n_ranks
    pace.growing += max(highest - _MOST_EFFORT, 0)
    pace.is_sparse = n_notes <= 2


@inline
def after_replay(pace: Any, n_rows: int, n_notes: int, highest: int) -> None:
    passing = _PASSING * n_rows / pace.n_ranks if pace.is_sparse else 0
    pace.growing += highest + passing + (pace.exchange if n_notes else 0)
    pace.is_sparse = True  # a shorter window might have needed no further round


@inline
def after_window(pace: Any) -> None:
    if pace.fixed + pace.growing > 16 * pace.exchange:
        # Square roots round alike on every machine, and all ranks must come to the same window.
        factor = min(max(math.sqrt(math.sqrt(pace.fixed / (pace.growing + 1))), 0.5), 2.0)
        pace.window = min(max(int(pace.window * factor + 0.5), pace.least), pace.most)
        pace.fixed = pace.growing = 0
