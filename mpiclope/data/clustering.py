"""What CLOPE's passes produce."""

from dataclasses import dataclass, field

import numpy as np

from mpiclope.data.histograms import Histograms
from mpiclope.data.mixture import Mixture
from mpiclope.data.tree import MergeTree
from mpiclope.options.fit import Settings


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
    way: str = "root"  # how the ranks divided the last pass: by "rows", by "clusters", or not at all


@dataclass(frozen=True)
class Outcome:
    """Of a whole search, which may choose r before the passes and regroup after them."""

    clustering: Clustering
    settings: Settings  # with what was chosen filled in
    mixture: Mixture | None = None  # what assigned the rows by likelihood; None if the profit did
    notes: tuple[str, ...] = ()  # sentences for the summary
    tree: MergeTree | None = None
    histograms: Histograms | None = None  # with the rows' weights, on every rank. None: not counted yet


@dataclass
class Progress:
    """A fit under way: all that a checkpoint keeps. The root has the labels of all rows."""

    labels: np.ndarray  # int32 [rows]: 0..K-1 from the oldest cluster on, -1 if in none
    lookup: np.ndarray | None = None  # powers or logarithms, kept because another machine may round them
    passes: list[Pass] = field(default_factory=list)  # those finished
    position: int = 0  # how far the next has come, in rows or in replicas
    moves: int = 0  # its moves so far
    best_replica: int = -1  # its best so far
    seconds: float = 0.0  # its time so far
