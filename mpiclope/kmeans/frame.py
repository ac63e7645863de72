"""Where the data lies and how large it is: what keeps rounding out of the result."""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline


class Frame(NamedTuple):
    origin: np.ndarray  # float64 [d]: float32 coordinates start here, so that an offset costs no digits
    ceilings: np.ndarray  # float64 [1, d]: powers of two that no sum should reach, for `split`


def frame_of(points: np.ndarray) -> Frame:
    """From a sample, which is enough: a poor origin costs time, and a poor ceiling an ordinary rounding."""
    sample = np.sort(points[:: len(points) // 256 + 1], axis=0)
    largest = np.maximum(-sample[0], sample[-1])
    largest[largest == 0] = largest.max()
    ceilings = np.ldexp(16.0, np.frexp(largest * len(points))[1])
    return Frame(sample[len(sample) // 2].copy(), ceilings[None])


@inline
def split(value: Any, ceiling: Any) -> tuple[Any, Any]:
    """A coarse part, on a grid where every sum below the ceiling is exact, and the tiny rest.

    Summed apart, they give the correctly rounded total in any order. So neither the tree nor the number
    of ranks moves a centre by a last digit, which would be enough to turn a tie.
    """
    coarse = (value + ceiling) - ceiling
    return coarse, value - coarse
