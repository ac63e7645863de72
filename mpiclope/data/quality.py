"""How useful clusters are: their sizes, and how well they predict rows that they never saw."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

# The limits here are judgements of what an analyst can use, and were not fitted to any data.
FEWEST_ROWS = 5  # a cluster with fewer is too small to use


class Balance(NamedTuple):
    """Shares of the clustered rows."""

    largest: float  # in the largest cluster
    scattered: float  # in clusters too small to use

    @classmethod
    def of(cls, sizes: np.ndarray) -> "Balance":
        rows = max(sizes.sum(), 1)
        return cls(float(sizes.max(initial=0) / rows), float(sizes[sizes < FEWEST_ROWS].sum() / rows))

    @property
    def is_usable(self) -> bool:
        return self.largest < 0.8 and self.scattered < 0.1


@dataclass(frozen=True)
class Gain:
    """How many fewer bits a held-out row takes to describe with the clusters than with one cluster."""

    bits: float
    error: float  # the standard error of `bits`

    @property
    def is_clear(self) -> bool:
        return self.bits > max(2 * self.error, 0.005)  # a smaller gain would print as 0.00


Number = TypeVar("Number", int, float)


def as_good_as_any(gains: Mapping[Number, Gain]) -> list[Number]:
    """Those whose gain is within a standard error of the best, from the lowest up."""
    best = max(gains.values(), key=lambda gain: gain.bits)
    return sorted(number for number, gain in gains.items() if gain.bits >= best.bits - best.error)
