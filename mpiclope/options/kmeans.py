"""What a user can ask of k-means, checked once for the command and the estimator."""

import math
from dataclasses import dataclass
from numbers import Real

from mpiclope.core.errors import InputError
from mpiclope.options.checks import one_of, whole_number

ALGORITHMS = ("auto", "direct", "tree", "p-cluster", "hybrid")
PRUNINGS = ("corner", "minimax")


@dataclass(frozen=True)
class KMeansSettings:
    n_clusters: int
    max_iterations: int = 300
    tolerance: float = 0.0  # stop once the centres' squared shifts sum to this share of the mean variance
    seed: int = 0
    algorithm: str = "auto"
    pruning: str = "corner"
    leaf_size: int = 256  # large, since vectors compare points with a centre faster than a box is tested

    def __post_init__(self) -> None:
        if not isinstance(self.tolerance, Real) or not 0 <= self.tolerance < math.inf:
            raise InputError(f"the tolerance must be a number from 0, not {self.tolerance!r}")
        checked = {
            "n_clusters": whole_number("the number of clusters", self.n_clusters, 1),
            "max_iterations": whole_number("the most iterations", self.max_iterations, 1),
            "tolerance": float(self.tolerance),
            "seed": whole_number("the seed", self.seed, 0, 2**63 - 1),
            "algorithm": one_of("the algorithm", self.algorithm, ALGORITHMS),
            "pruning": one_of("the pruning", self.pruning, PRUNINGS),
            "leaf_size": whole_number("the leaf size", self.leaf_size, 1),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
