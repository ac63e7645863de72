"""What a user can ask of a fit, checked once for the command and the estimator."""

import math
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from mpiclope.core.errors import InputError
from mpiclope.options.checks import INT32_MAX, is_flag, one_of, whole_number

MAX_REPULSION = 20  # keeps width ** r inside float64 for any number of items
# A sweep's default. Near 1, a small step turns sparse baskets from one cluster into singletons.
REPULSIONS = (1.1, 1.2, 1.3, 1.4, 1.6, 1.8, 2.0, 2.3, 2.6, 3.0, 3.5, 4.0, 5.0, 6.0, 8.0)
METHODS = ("clope", "p-clope", "rw-clope")
WEIGHTS = ("none", "entropy")
DISTRIBUTIONS = ("auto", "clusters", "rows")
DEFAULT_BLOCKS = 4
DEFAULT_REPLICAS = 6

_RANGES = {
    "n_clusters": ("the number of clusters", 1, INT32_MAX),
    "max_passes": ("the most passes", 1, INT32_MAX),
    "window": ("the window", 1, INT32_MAX),
    "seed": ("the seed", 0, 2**63 - 1),
    "blocks": ("the number of blocks", 1, 8),  # 8! is 40,320 runs of every pass
    "replicas": ("the number of replicas", 1, math.factorial(8)),
}
_CHOICES = {
    "method": ("the method", METHODS),
    "weights": ("the weights", WEIGHTS),
    "distribute": ("distribute", DISTRIBUTIONS),
}
_SHORT_OPTIONS = {"repulsion": "-r", "n_clusters": "-k"}


@dataclass(frozen=True)
class Settings:
    """Once built, every field holds a plain Python value, whatever kind of number was passed."""

    repulsion: float | None = None  # None: choose it from the data
    n_clusters: int | None = None
    max_passes: int = 100  # counts the first pass
    window: int | None = None  # the rows that ranks decide at a time; None: adapt it
    shuffle: bool = False
    seed: int = 0
    method: str = "clope"
    blocks: int | None = None
    replicas: int | None = None
    weights: str | None = None  # None: the method's own
    polish: bool = False
    distribute: str = "auto"

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None or field.default is not None:
                object.__setattr__(self, field.name, _checked(field.name, value))
        if self.blocks is not None and self.method != "p-clope":
            raise InputError(f"only the method p-clope cuts the input into blocks, not {self.method}")
        if self.replicas is not None and self.method == "p-clope":
            raise InputError("p-clope takes no number of replicas: it runs one for each order of its blocks")
        if self.polish and self.weighted:
            raise InputError(
                "polishing raises the plain profit, and entropy weights another: "
                "leave out one of them (rw-clope has weights unless they are set to none)"
            )

    @property
    def weighted(self) -> bool:
        """Whether columns are weighted by their entropy."""
        return self.weights == "entropy" or (self.weights is None and self.method == "rw-clope")

    @property
    def way(self) -> str | None:
        """How the ranks must divide a pass, or None to take the fastest."""
        if self.distribute == "auto":
            return "clusters" if self.window else None
        return self.distribute

    @property
    def n_blocks(self) -> int:
        """The blocks whose every order a pass tries, or 0."""
        return self.blocks or (DEFAULT_BLOCKS if self.method == "p-clope" else 0)

    @property
    def n_shuffles(self) -> int:
        """The shuffles of the rows that a pass tries, or 0."""
        return self.replicas or (DEFAULT_REPLICAS if self.method == "rw-clope" else 0)

    def for_any_ranks(self) -> "Settings":
        """Without what only says how ranks divide the work, which changes no label."""
        return replace(self, window=None, distribute="auto")

    def single_order(self) -> "Settings":
        """The same objective, with one order of the rows in a pass."""
        weights = "entropy" if self.weighted else None
        return replace(self, method="clope", blocks=None, replicas=None, weights=weights)

    def options(self) -> list[str]:
        """The words that ask the command for these settings."""
        words = []
        for field in fields(self):
            value = getattr(self, field.name)
            if value != field.default:
                words.append(_SHORT_OPTIONS.get(field.name, "--" + field.name.replace("_", "-")))
                words += [] if value is True else [str(value)]
        return words


def _checked(name: str, value: Any) -> object:
    if name == "repulsion":
        if is_flag(value) or not isinstance(value, Real) or value <= 0 or not value <= MAX_REPULSION:
            raise InputError(f"the repulsion must be above 0 and at most {MAX_REPULSION}, not {value!r}")
        return float(value)
    if name in _RANGES:
        what, least, most = _RANGES[name]
        return whole_number(what, value, least, most)
    if name in _CHOICES:
        what, choices = _CHOICES[name]
        return one_of(what, value, choices)
    if not is_flag(value):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)
