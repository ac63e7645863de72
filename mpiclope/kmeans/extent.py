"""Where the points lie and how large they are. The kernels use both to keep rounding out of the result."""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline
from mpiclope.data.rows import JobRows


class Extent(NamedTuple):
    origin: np.ndarray  # float64 [d]: float32 copies are measured from here, so far-off data loses no digits
    ceilings: np.ndarray  # float64 [1, d]: powers of two that no sum should reach, for `split`


def extent_of(rows: JobRows[np.ndarray]) -> Extent:
    """Collective. A sample is enough: a poor origin only costs time, and a poor ceiling ordinary rounding."""
    sample = np.sort(rows.pick(rows.own, np.arange(0, len(rows), len(rows) // 256 + 1)), axis=0)
    largest = np.maximum(-sample[0], sample[-1])
    largest[largest == 0] = largest.max()
    ceilings = np.ldexp(16.0, np.frexp(largest * len(rows))[1])
    return Extent(sample[len(sample) // 2].copy(), ceilings[None])


@inline
def split(value: Any, ceiling: Any) -> tuple[Any, Any]:
    """Splits a value into a coarse part, whose sums below the ceiling are exact, and the tiny rest.

    Summed apart, the two give the correctly rounded total in any order. So neither the tree nor the
    number of ranks moves a centre by a last digit, which would be enough to turn a tie.
    """
    coarse = (value + ceiling) - ceiling
    return coarse, value - coarse
