"""What a user can ask of k-means, checked once for the command and the estimator."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from mpiclope.errors import InputError

ALGORITHMS = ("auto", "direct", "tree", "p-cluster", "hybrid")
PRUNINGS = ("corner", "minimax")
_INT32 = 2**31 - 1


@dataclass(frozen=True)
class Options:
    n_clusters: int
    max_iterations: int = 300
    tolerance: float = 0.0  # stop at a squared shift of the centres below this share of the mean variance
    seed: int = 0
    algorithm: str = "auto"
    pruning: str = "corner"
    leaf_size: int = 256  # screening a tile against a centre costs less than testing a box against it

    def __post_init__(self) -> None:
        if not isinstance(self.tolerance, Real) or not 0 <= self.tolerance < math.inf:
            raise InputError(f"the tolerance must be a number from 0, not {self.tolerance!r}")
        checked = {
            "n_clusters": whole_number("the number of clusters", self.n_clusters, 1, _INT32),
            "max_iterations": whole_number("the most iterations", self.max_iterations, 1, _INT32),
            "tolerance": float(self.tolerance),
            "seed": whole_number("the seed", self.seed, 0, 2**63 - 1),
            "algorithm": one_of("the algorithm", self.algorithm, ALGORITHMS),
            "pruning": one_of("the pruning", self.pruning, PRUNINGS),
            "leaf_size": whole_number("the leaf size", self.leaf_size, 1, _INT32),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def whole_number(what: str, value: object, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def one_of(what: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"{what} must be {' or '.join(choices)}, not {value!r}")
    return value.lower()
