"""A hash of rows that ranks can work out apart and then add up."""

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.bits import unsigned

_ODD = unsigned(0x9E3779B97F4A7C15)  # 2 ** 64 over the golden ratio
_HALF = unsigned(32)


@lean_kernel
def fingerprint(starts: np.ndarray, items: np.ndarray, first_row: int) -> int:
    """The sum, wrapping round, of a hash of each row's number and its set of items."""
    total = unsigned(0)
    for t in range(len(starts) - 1):
        row = _stirred(~unsigned(first_row + t))
        for place in range(unsigned(starts[t]), unsigned(starts[t + 1])):
            row += _stirred(unsigned(items[place] + 1))
        total += _stirred(row)
    return total


@inline
def _stirred(word: int) -> int:
    word *= _ODD
    word = (word ^ word >> _HALF) * _ODD
    return word ^ word >> _HALF
