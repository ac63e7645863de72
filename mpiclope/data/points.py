"""Numeric input, for k-means: what is kept of it, and the values that can be clustered."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, shown
from mpiclope.data.codebook import Codebook, Field
from mpiclope.data.columns import Column, column_names
from mpiclope.data.dataset import Source
from mpiclope.options.reading import ReadOptions

LARGEST, SMALLEST = 1e100, 1e-100  # of the largest value, so that squares and their sums fit a float64


@dataclass(frozen=True)
class Description:
    """All that is kept of an input."""

    codebook: Codebook  # with no items: what each column is for, and how the file was read
    sources: list[Source] = field(default_factory=list)
    truth: Column | None = None
    identifiers: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of_matrix(cls, width: int, names: Sequence[str] = ()) -> "Description":
        fields = [Field(name, "numeric") for name in column_names(names, width)]
        return cls(Codebook(ReadOptions("table"), [], None, fields, len(names) > 0))

    @property
    def axes(self) -> list[str]:
        """The names of the columns that are clustered."""
        return [column.name for column in self.codebook.fields if column.role == "numeric"]


def check_values(values: np.ndarray, axes: Sequence[str], row: str = "row") -> None:
    if not values.size:
        raise InputError("there are no points: the input has no rows, or no column to cluster")
    largest = max(values.max(), -values.min())
    if not largest <= LARGEST:
        at, axis = divmod(int(np.argmin(np.abs(values) <= LARGEST)), values.shape[1])
        value = values[at, axis]
        fault = "the value is missing or NaN" if np.isnan(value) else f"{value:g} is beyond {LARGEST:g}"
        fault = "the value is infinity" if np.isinf(value) else fault
        raise InputError(f"{row} {at + 1:,}, column {shown(axes[axis])}: {fault}")
    if 0 < largest < SMALLEST:
        raise InputError(f"every value is below {SMALLEST:g}, too small to square: change their unit")


def check_start(points: np.ndarray, k: int, start: np.ndarray | None) -> None:
    if k > len(points):
        raise InputError(f"cannot make {counted(k, 'cluster')} of {counted(len(points), 'point')}")
    if start is not None and start.shape != (k, points.shape[1]):
        raise InputError(
            f"the starting centres are {len(start):,} x {start.shape[1]:,}, "
            f"but {counted(k, 'cluster')} of these points need {k:,} x {points.shape[1]:,}"
        )
