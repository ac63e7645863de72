"""Copies rows about: rows of a ragged array, and elements that were dealt to ranks in turn."""

from collections.abc import Sequence

import numpy as np

from mpiclope.core.jit import lean_kernel
from mpiclope.kernels.bits import unsigned

_TILE = 8192  # elements of each hand at a time, so that all hands' strides pass over the same cached memory


def take_rows(starts: np.ndarray, cells: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The starts and cells of these int64 rows, where row t is `cells[starts[t]:starts[t + 1]]`."""
    new_starts = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(starts[1:].take(rows) - starts.take(rows), out=new_starts[1:])
    taken = np.empty(new_starts[-1], cells.dtype)
    _copy(starts, cells, rows, new_starts, taken)
    return new_starts, taken


@lean_kernel
def put_rows(starts: np.ndarray, cells: np.ndarray, firsts: np.ndarray, whole: np.ndarray) -> None:
    """Copies each row t into `whole`, from the int64 `firsts[t]` on."""
    for t in range(len(firsts)):
        old, new = unsigned(starts[t]), unsigned(firsts[t])
        for place in range(unsigned(starts[t + 1]) - old):
            whole[new + place] = cells[old + place]


def interleaved(hands: Sequence[np.ndarray]) -> np.ndarray:
    """Element i comes from hand i % n_hands."""
    whole = np.empty(sum(map(len, hands)), hands[0].dtype)
    for first in range(0, len(hands[0]), _TILE):
        tile = whole[first * len(hands) : (first + _TILE) * len(hands)]
        for turn, hand in enumerate(hands):
            tile[turn :: len(hands)] = hand[first : first + _TILE]
    return whole


@lean_kernel
def _copy(
    starts: np.ndarray, cells: np.ndarray, rows: np.ndarray, new_starts: np.ndarray, taken: np.ndarray
) -> None:
    for t in range(len(rows)):
        old, new = unsigned(starts[unsigned(rows[t])]), unsigned(new_starts[t])
        for place in range(unsigned(new_starts[t + 1]) - new):
            taken[new + place] = cells[old + place]
