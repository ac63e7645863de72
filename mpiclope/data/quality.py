"""How useful clusters are: their sizes, and how well they predict rows that they never saw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

# The limits here are judgements of what an analyst can use, and were not fitted to any data.
FEWEST_ROWS = 5  # a cluster with fewer is too small to use
_PRICE = 0.1  # how much more gain twice as many clusters must bring
_ERRORS = 2  # standard errors, by which a gain must exceed 0
_SLIGHT = 0.005  # bits; a smaller gain would print as 0.00


class Balance(NamedTuple):
    """Shares of the clustered rows."""

    largest: float  # in the largest cluster
    scattered: float  # in clusters too small to use

    @classmethod
    def of(cls, sizes: np.ndarray) -> "Balance":
        rows = sizes.sum() or 1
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
        return self.score(1) > 0

    def score(self, n_clusters: int) -> float:
        """What every choice is made by: the gain that is sure, less a price for its clusters."""
        sure = self.bits - max(_ERRORS * self.error, _SLIGHT)
        return max(sure, 0) / (1 + _PRICE) ** math.log2(n_clusters)


class Curve(NamedTuple):
    """Sums over held-out rows of weight w, which save s bits. Element k is for k + 1 clusters."""

    w: float
    ww: float
    ws: np.ndarray
    wws: np.ndarray
    wwss: np.ndarray

    @classmethod
    def of(cls, savings: np.ndarray, weights: np.ndarray) -> "Curve":
        """From savings [rows, levels]."""
        squares = weights * weights
        ws, wws = (np.einsum("t,tk->k", w, savings) for w in (weights, squares))
        return cls(weights.sum(), squares.sum(), ws, wws, np.einsum("t,tk,tk->k", squares, savings, savings))

    @classmethod
    def pooled(cls, curves: Sequence["Curve"], n_levels: int = 0) -> "Curve":
        """A curve that ends before another, or before `n_levels`, stays at its last level."""
        levels = np.arange(max(n_levels, *(len(curve.ws) for curve in curves)))
        padded = [(w, ww, *(sums.take(levels, mode="clip") for sums in rest)) for w, ww, *rest in curves]
        return cls._make(map(sum, zip(*padded, strict=True)))

    @property
    def bits(self) -> np.ndarray:
        return self.ws / self.w

    @property
    def errors(self) -> np.ndarray:
        bits = self.bits
        return np.sqrt(np.maximum(self.wwss - 2 * bits * self.wws + bits * bits * self.ww, 0)) / self.w

    @property
    def gains(self) -> list[Gain]:
        return list(map(Gain, self.bits.tolist(), self.errors.tolist()))

    def best(self) -> tuple[int, float]:
        """The number of clusters with the highest score, and that score. Among equals, the lowest."""
        scores = [gain.score(n_clusters) for n_clusters, gain in enumerate(self.gains, 1)]
        return int(np.argmax(scores)) + 1, max(scores)


Number = TypeVar("Number", int, float)


def as_good_as_any(gains: Mapping[Number, Gain]) -> list[Number]:
    """Those whose gain is within a standard error of the best, from the lowest up."""
    best = max(gains.values(), key=lambda gain: gain.bits)
    return sorted(number for number, gain in gains.items() if gain.bits >= best.bits - best.error)
