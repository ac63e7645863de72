"""What a user can ask of a fit, checked once for the command and the estimator."""

from dataclasses import dataclass

from mpiclope.errors import InputError

MAX_REPULSION = 20  # keeps width ** r inside float64 for any number of items


@dataclass(frozen=True)
class Settings:
    repulsion: float | None = None  # None: choose it from the data
    n_clusters: int | None = None
    max_passes: int = 100  # counts the first pass
    window: int | None = None  # None: adapt it, and share clusters out only where that pays
    shuffle: bool = False
    seed: int = 0
    method: str = "clope"
    blocks: int | None = None
    replicas: int | None = None
    weights: str | None = None  # None: the method's own
    polish: bool = False

    def __post_init__(self) -> None:
        if self.repulsion is not None and not 0 < self.repulsion <= MAX_REPULSION:
            raise InputError(
                f"the repulsion must be above 0 and at most {MAX_REPULSION}, not {self.repulsion}"
            )
