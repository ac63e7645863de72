"""The record of one k-means fit, and its HDF5 file. docs/kmeans.md gives the layout."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter

import numpy as np

from mpiclope.core.files import create_hdf5
from mpiclope.core.memory import Memory
from mpiclope.core.text import counted
from mpiclope.data.dataset import InputDescription
from mpiclope.data.labelled import LabelledRows, labelled_blocks
from mpiclope.data.points import check_values
from mpiclope.options.kmeans import KMeansSettings
from mpiclope.records.execution import Execution
from mpiclope.records.hdf5 import Keys, arrays, attributes, open_record
from mpiclope.records.inputs import SOURCE, load_input, save_input, save_rows
from mpiclope.records.soundness import check_rows

_DRAWN_ROWS, _DRAWN_VALUES = 2000, 100_000


@dataclass(frozen=True)
class KMeansClustering:
    """Every iteration labels the points, and they are labelled once more if the last moved the centres."""

    labels: np.ndarray  # int32 [n]: each point's nearest centre
    centres: np.ndarray  # [k, d]
    sizes: np.ndarray  # int64 [k]
    squares: np.ndarray  # [k, d]: squared distances to the centre, summed along each axis
    mean: np.ndarray  # [d], of all points
    variance: np.ndarray  # [d]
    algorithm: str
    n_iterations: int
    converged: bool
    moves: np.ndarray  # this and the next two have an element for each labelling
    inertias: np.ndarray
    distances: np.ndarray  # how many were computed

    @property
    def inertia(self) -> float:
        return float(self.inertias[-1])


_SETTINGS = Keys(KMeansSettings, "n_clusters max_iterations tolerance seed algorithm pruning leaf_size")
_CLUSTERING = Keys(
    KMeansClustering,
    "labels centres sizes squares mean variance algorithm n_iterations converged moves inertias distances",
)


@dataclass(frozen=True)
class KMeansRun:
    settings: KMeansSettings
    clustering: KMeansClustering
    input: InputDescription
    sample: np.ndarray  # the points at `sample_rows`, for the report's picture
    execution: Execution
    fit_seconds: float  # clustering alone: no reading, compiling or writing

    def warnings(self) -> list[str]:
        found, warnings = self.clustering, []
        if not found.converged:
            warnings.append(f"points were still moving after {counted(found.n_iterations, 'iteration')}")
        if empty := int(np.count_nonzero(found.sizes == 0)):
            cause = "lost every point" if found.inertia else "found no distinct point left"
            warnings.append(f"{counted(empty, 'cluster')} of {len(found.sizes):,} {cause}, and ended empty")
        return warnings

    def labelled(self, memory: Memory) -> Iterator[LabelledRows]:
        """The rows that this record has, which in a job are one rank's."""
        return labelled_blocks(memory, self.clustering.labels, self.input)

    def save(self, path: Path, blocks: Iterable[LabelledRows] | None = None) -> None:
        """The root of a job passes the `labelled` blocks of all ranks."""
        began, found = perf_counter(), self.clustering
        with create_hdf5(path, "kmeans") as file:
            for key, value in _CLUSTERING.of(found).items():
                if key != "labels":
                    (file if isinstance(value, np.ndarray) else file.attrs)[key] = value
            file.attrs.update(
                n_clusters=len(found.sizes), inertia=found.inertia, fit_seconds=self.fit_seconds
            )
            file.create_group("settings").attrs.update(_SETTINGS.of(self.settings))
            file["sample"] = self.sample
            save_input(file, "input", self.input)
            save_rows(file, blocks or self.labelled(Memory()))
            file["input/notes"] = json.dumps(self.input.notes)
            file["input/sources"] = json.dumps(list(map(SOURCE.list_of, self.input.sources)))
            self.execution.save(file, writing=perf_counter() - began)

    @classmethod
    def load(cls, path: Path) -> "KMeansRun":
        """Without the identifiers."""
        with open_record(path, "kmeans") as file:
            found = _CLUSTERING.build(arrays(file) | attributes(file))
            notes, sources = json.loads(file["input/notes"][()]), json.loads(file["input/sources"][()])
            about = load_input(file, "input", notes, sources)
            if not found.centres.shape == found.squares.shape == (len(found.sizes), len(about.axes)):
                raise ValueError("its centres, clusters and columns do not match")
            check_rows(found.labels, len(found.sizes), about)
            check_values(found.centres, about.axes, "centre")
            settings, seconds = _SETTINGS.build(file["settings"].attrs), float(file.attrs["fit_seconds"])
            return cls(settings, found, about, file["sample"][:], Execution.load(file), seconds)

    @staticmethod
    def load_model(path: Path) -> tuple[np.ndarray, InputDescription]:
        """The centres, and what says how to read more points."""
        run = KMeansRun.load(path)
        return run.clustering.centres, InputDescription(run.input.codebook)


def sample_rows(n_points: int, dimensions: int) -> np.ndarray:
    """The evenly spaced rows that a record keeps for the report's picture."""
    rows = min(n_points, _DRAWN_ROWS, _DRAWN_VALUES // dimensions + 2)
    return np.linspace(0, n_points - 1, rows).astype(int)
