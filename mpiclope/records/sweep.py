"""The record of a sweep, and its HDF5 file."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mpiclope.core.files import create_hdf5
from mpiclope.data.quality import Gain, as_good_as_any
from mpiclope.options.fit import Settings
from mpiclope.records.execution import Execution
from mpiclope.records.hdf5 import Keys, open_record
from mpiclope.records.run import SETTINGS


class SweepPoint(NamedTuple):
    """One fit. NaN stands for what was not measured."""

    repulsion: float
    n_clusters: int
    profit: float
    converged: bool
    largest: float  # the share of rows in the largest cluster
    scattered: float  # the share of rows in clusters too small to use
    score: float  # bits saved on a held-out row, by which `fit` chooses r
    score_error: float
    stability: float  # the mean adjusted Rand index between these labels and those of shuffled rows
    purity: float
    nmi: float
    seconds: float


SWEEP_POINT = Keys(
    SweepPoint,
    "repulsion n_clusters profit converged largest scattered score score_error stability purity nmi seconds",
)


@dataclass(frozen=True)
class Sweep:
    points: list[SweepPoint]
    settings: Settings
    shuffles: int
    inputs: list[str]
    digest: str
    execution: Execution
    base_rate: float = math.nan  # the purity of a single cluster, where the classes are known

    @property
    def best(self) -> SweepPoint:
        """The lowest repulsion whose score is within a standard error of the highest."""
        gains = {point.repulsion: Gain(point.score, point.score_error) for point in self.points}
        chosen = as_good_as_any(gains)[0]
        return next(point for point in self.points if point.repulsion == chosen)

    def save(self, path: Path, n_rows: int, blocks: Iterable[tuple[int, int, np.ndarray]]) -> None:
        """Each block has a point's number, the number of a row, and the labels from that row on."""
        with create_hdf5(path, "sweep") as file:
            file.attrs.update(settings=json.dumps(SETTINGS.of(self.settings)), shuffles=self.shuffles)
            file.attrs.update(inputs=json.dumps(self.inputs), digest=self.digest, base_rate=self.base_rate)
            file.create_group("points").update(SWEEP_POINT.columns_of(self.points))
            stored = file.create_dataset("labels", (len(self.points), n_rows), np.int32)
            for point, first, labels in blocks:
                stored[point, first : first + len(labels)] = labels
            self.execution.save(file)

    @classmethod
    def load(cls, path: Path) -> "Sweep":
        with open_record(path, "sweep") as file:
            return cls(
                points=SWEEP_POINT.from_columns(file["points"]),
                settings=SETTINGS.build(json.loads(file.attrs["settings"])),
                shuffles=int(file.attrs["shuffles"]),
                inputs=json.loads(file.attrs["inputs"]),
                digest=file.attrs["digest"],
                execution=Execution.load(file),
                base_rate=float(file.attrs.get("base_rate", math.nan)),
            )
