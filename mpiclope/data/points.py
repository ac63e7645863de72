"""The check of the numbers that k-means is given, as points or as centres."""

from collections.abc import Sequence

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import shown

MOST_VALUE, LEAST_VALUE = 1e100, 1e-100  # limits on the largest one, so that sums of squares fit a float64


def check_values(values: np.ndarray, axes: Sequence[str], row: str = "row") -> None:
    check_scale(values.size, largest_value(values, axes, row))


def largest_value(values: np.ndarray, axes: Sequence[str], row: str = "row", first: int = 0) -> float:
    """Refuses one that is missing or too large. `first` rows come before these."""
    largest = float(np.maximum(values.max(initial=0), -values.min(initial=0)))
    if not largest <= MOST_VALUE:
        at, axis = divmod(int(np.argmin(np.abs(values) <= MOST_VALUE)), values.shape[1])
        value = values[at, axis]
        fault = "the value is missing or NaN" if np.isnan(value) else f"{value:g} is beyond {MOST_VALUE:g}"
        fault = "the value is infinity" if np.isinf(value) else fault
        raise InputError(f"{row} {first + at + 1:,}, column {shown(axes[axis])}: {fault}")
    return largest


def check_scale(n_values: int, largest: float) -> None:
    if not n_values:
        raise InputError("there are no points: the input has no rows, or no column to cluster")
    if 0 < largest < LEAST_VALUE:
        raise InputError(f"every value is below {LEAST_VALUE:g}, too small to square: change their unit")
