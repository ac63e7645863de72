"""Copies rows about: chosen rows of a ragged array, and elements dealt to ranks in turn."""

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


def dealt(whole: np.ndarray, n_hands: int) -> list[np.ndarray]:
    """Element i goes to hand i % n_hands."""
    hands = np.empty((n_hands, -(-len(whole) // n_hands)), whole.dtype)
    for first in range(0, hands.shape[1], _TILE):
        tile = whole[first * n_hands : (first + _TILE) * n_hands]
        for turn, hand in enumerate(hands):
            taken = tile[turn::n_hands]
            hand[first : first + len(taken)] = taken
    return [hand[: len(range(turn, len(whole), n_hands))] for turn, hand in enumerate(hands)]


def interleaved(hands: Sequence[np.ndarray]) -> np.ndarray:
    """Undoes `dealt`."""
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
