"""The check of the numbers that k-means is given, as points or as centres."""

from collections.abc import Sequence

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import shown

MOST_VALUE, LEAST_VALUE = 1e100, 1e-100  # limits on the largest one, so that sums of squares fit a float64


def check_values(values: np.ndarray, axes: Sequence[str], row: str = "row") -> None:
    if not values.size:
        raise InputError("there are no points: the input has no rows, or no column to cluster")
    largest = max(values.max(), -values.min())
    if not largest <= MOST_VALUE:
        at, axis = divmod(int(np.argmin(np.abs(values) <= MOST_VALUE)), values.shape[1])
        value = values[at, axis]
        fault = "the value is missing or NaN" if np.isnan(value) else f"{value:g} is beyond {MOST_VALUE:g}"
        fault = "the value is infinity" if np.isinf(value) else fault
        raise InputError(f"{row} {at + 1:,}, column {shown(axes[axis])}: {fault}")
    if 0 < largest < LEAST_VALUE:
        raise InputError(f"every value is below {LEAST_VALUE:g}, too small to square: change their unit")
