"""Counters that run in 512 clusters at once, on which the table index and the basket index both rest.

A *line* is 512 bits, one *lane* for each cluster of a group. Every item has a line that says which clusters
lack it. The lines of a row's items are added into a counter that has one line for each binary digit.
A cluster's count starts at the highest value less its budget, so it overflows exactly when the cluster has
missed too many items. The cluster is then *out*, which one more line records.
"""

from typing import Any

import numpy as np

from mpiclope.core.jit import inline
from mpiclope.kernels.bits import ONE, full_add, unsigned
from mpiclope.kernels.vectors import BIT_LANES, load_vector

ALL_BITS = ~unsigned(0)


@inline
def lane_of(place: int) -> tuple[int, int, int]:
    """A member's group, its word in that group's lines, and its bit in the word."""
    at = unsigned(place)
    return at // unsigned(BIT_LANES), at % unsigned(BIT_LANES) // unsigned(64), at % unsigned(64)


@inline
def set_start(lines: np.ndarray, first: int, apart: int, n_digits: int, place: int, budget: int) -> None:
    """Sets a member's lane in the counter whose digits, and then `out`, are `lines[first::apart]`.

    A budget of -1 starts out.
    """
    _, word, bit = lane_of(place)
    start = unsigned(max((1 << n_digits) - 1 - budget, 0))
    for digit in range(n_digits + 1):
        line = unsigned(first + digit * apart)
        lines[line, word] = lines[line, word] & ~(ONE << bit) | (start >> unsigned(digit) & ONE) << bit


@inline
def add_four(absent: np.ndarray, items: np.ndarray, first: int, twos: Any, ones: Any) -> tuple[Any, Any, Any]:
    """Adds the lines of `items[first:first + 4]` to the two lowest digits. Returns the carry and both."""
    at = unsigned(first)
    a, b, c, d = items[at], items[at + ONE], items[at + unsigned(2)], items[at + unsigned(3)]
    twos_a, ones = full_add(ones, load_vector(absent, a), load_vector(absent, b))
    twos_b, ones = full_add(ones, load_vector(absent, c), load_vector(absent, d))
    fours, twos = full_add(twos, twos_a, twos_b)
    return fours, twos, ones
