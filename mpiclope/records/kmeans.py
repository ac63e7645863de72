"""One timed fit, its record, and its HDF5 file. docs/kmeans.md gives the layout."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from time import perf_counter

import h5py
import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.store import create_hdf5, open_hdf5
from mpiclope.core.text import counted
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Column
from mpiclope.data.dataset import Source
from mpiclope.data.points import Description, check_values
from mpiclope.options.kmeans import Options
from mpiclope.records.execution import Execution

_SAMPLE_ROWS, _SAMPLE_VALUES = 2000, 100_000


@dataclass(frozen=True)
class KMeansClustering:
    """The last three have an element for each labelling: one an iteration, and one more to close if the
    last iteration moved the centres."""

    labels: np.ndarray  # int32 [n]: each point's nearest centre
    centres: np.ndarray  # [k, d]
    sizes: np.ndarray  # int64 [k]
    squares: np.ndarray  # [k, d]: squared distances to the centre, summed along each axis
    mean: np.ndarray  # [d], of all points
    variance: np.ndarray  # [d]
    algorithm: str
    n_iterations: int
    converged: bool
    moves: np.ndarray
    inertias: np.ndarray
    distances: np.ndarray  # how many were computed

    @property
    def inertia(self) -> float:
        return float(self.inertias[-1])


@dataclass(frozen=True)
class KMeansRun:
    options: Options
    clustering: KMeansClustering
    input: Description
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

    def save(self, path: Path) -> None:
        began, about = perf_counter(), self.input
        with create_hdf5(path, "kmeans") as file:
            for name, value in vars(self.clustering).items():
                (file if isinstance(value, np.ndarray) else file.attrs)[name] = value
            file.attrs.update(
                n_clusters=self.options.n_clusters,
                inertia=self.clustering.inertia,
                fit_seconds=self.fit_seconds,
            )
            file.create_group("settings").attrs.update(asdict(self.options))
            file["sample"] = self.sample
            about.codebook.save(file.create_group("input"))
            file["input/sources"], file["input/notes"] = json.dumps(about.sources), json.dumps(about.notes)
            if about.truth is not None:
                about.truth.save(file.create_group("truth"))
            for number, column in enumerate(about.identifiers):
                column.save(file.create_group(f"identifiers/{number}"))
            self.execution.save(file, writing=perf_counter() - began)

    @classmethod
    def load(cls, path: Path) -> "KMeansRun":
        """Without the identifiers, which can take longer to read than all the rest."""
        with open_hdf5(path, "kmeans") as file:
            try:
                run = cls._read(file)
                found = run.clustering
                if not found.centres.shape == found.squares.shape == (len(found.sizes), len(run.input.axes)):
                    raise ValueError("its centres, clusters and columns do not match")
                check_values(found.centres, run.input.axes, "centre")
            except (KeyError, TypeError, ValueError) as error:
                raise InputError(f"{path} is damaged: {error.args[0]}") from error
        return run

    @classmethod
    def _read(cls, file: h5py.File) -> "KMeansRun":
        found = {
            field.name: file[field.name][:]
            if field.type is np.ndarray
            else field.type(file.attrs[field.name])  # type: ignore[operator]
            for field in fields(KMeansClustering)
        }
        about = Description(
            Codebook.load(file["input"]),
            [Source(*source) for source in json.loads(file["input/sources"][()])],
            Column.load(file["truth"]) if "truth" in file else None,
            notes=json.loads(file["input/notes"][()]),
        )
        options, seconds = Options(**file["settings"].attrs), float(file.attrs["fit_seconds"])
        return cls(
            options, KMeansClustering(**found), about, file["sample"][:], Execution.load(file), seconds
        )


def sample_rows(n_points: int, dimensions: int) -> np.ndarray:
    """Evenly spaced."""
    rows = min(n_points, _SAMPLE_ROWS, _SAMPLE_VALUES // dimensions + 2)
    return np.linspace(0, n_points - 1, rows).astype(int)
