"""Runs CLOPE's passes. Rank 0 owns the transaction order."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Pass:
    moves: int
    profit: float
    n_clusters: int
    seconds: float


@dataclass(frozen=True)
class Clustering:
    labels: np.ndarray  # int32 [rows]: 0..K-1 by first appearance in the input, -1 for an empty row
    ages: np.ndarray  # int64 [K]: the lower, the older, which settles ties
    profit: float
    passes: list[Pass]
    converged: bool
    clusters_held: list[int]  # by rank: the most it held at the end of a pass
