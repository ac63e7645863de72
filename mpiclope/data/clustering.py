"""What CLOPE's passes produce."""

from dataclasses import dataclass, field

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


@dataclass
class Progress:
    """A fit under way: all that a checkpoint keeps. The arrays are on the root only."""

    labels: np.ndarray  # int32 [rows]: 0..K-1 from the oldest cluster on, -1 if in none
    lookup: np.ndarray | None = None  # the layout's, kept because another machine may round it otherwise
    passes: list[Pass] = field(default_factory=list)  # those finished
    position: int = 0  # how far the next has come, in rows or in replicas
    moves: int = 0  # its moves so far
    best_replica: int = -1  # its best so far
    seconds: float = 0.0  # its time so far
