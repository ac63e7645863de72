"""Which module presents which kind of file. Each is imported only when a file needs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.store import open_hdf5

# Each has `page(path) -> Page`.
PAGES = {
    "run": "mpiclope.report.run",
    "sweep": "mpiclope.report.sweep",
    "study": "mpiclope.report.study",
    "kmeans": "mpiclope.report.kmeans",
}
# Each has `listing(path, selection) -> dict`, which is the JSON, and `lines(listing)`, which is its text.
LISTINGS = {
    "run": "mpiclope.report.listing",
    "sweep": "mpiclope.report.sweep",
    "kmeans": "mpiclope.report.kmeans",
}


@dataclass(frozen=True)
class Selection:
    """What `show` was asked for."""

    top: int | None = None  # this many of the largest clusters; None for all
    clusters: tuple[int, ...] = ()  # or else exactly these
    items: int = 5  # for each cluster
    truth: bool = False  # the class table was asked for, so its absence is an error

    def among(self, by_size: Sequence[int] | np.ndarray) -> list[int]:
        """The labels to list, given all of them with the largest cluster first."""
        for label in self.clusters:
            if label >= len(by_size):
                raise InputError(f"there is no cluster {label}: the labels run from 0 to {len(by_size) - 1}")
        return list(dict.fromkeys(self.clusters)) or np.asarray(by_size)[: self.top].tolist()


def presenter(path: Path, modules: dict[str, str]) -> ModuleType:
    with open_hdf5(path, *modules) as file:
        kind = file.attrs["kind"]
    return import_module(modules[kind])
