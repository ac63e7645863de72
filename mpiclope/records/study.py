"""The study's HDF5 file. Each change replaces it whole, so a study may be cut short at any moment."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mpiclope.core.files import create_hdf5, edit_hdf5
from mpiclope.options.study import Case, Grid, Point
from mpiclope.records.execution import Execution
from mpiclope.records.hdf5 import Keys, arrays, attributes, open_record

Traffic = dict[str, np.ndarray]  # by kind of collective: int64 [sizes, 2], bytes and calls
MESSAGE_BYTES = 16 * 8 ** np.arange(7)  # the sizes at which collectives are timed: 16 B to 4 MiB
Costs = dict[str, np.ndarray]  # by kind of collective: the seconds of a call at each of MESSAGE_BYTES


@dataclass(frozen=True)
class Measurement:
    seconds: np.ndarray  # by repeat: wall time of the clustering on the slowest rank, or of the command
    label_digests: list[str]  # of the repeats' labels, each distinct one once
    profit: float
    n_clusters: int
    passes: int
    cores: int
    oversubscribed: bool
    way: str  # how the ranks divided the last pass: "root", "rows" or "clusters"
    clusters_held: np.ndarray  # by rank
    slowest_seconds: np.ndarray  # by replay (see study/projection.py); empty on one rank
    work_seconds: np.ndarray  # [replays, ranks]: CPU time outside collectives
    traffic: Traffic
    execution: Execution  # of the repeat with the median time
    environment: dict[str, str]
    fit_seconds: float = 0.0  # where the whole command was timed, the clustering in its median repeat


_CASE = Keys(Case, "data rows repulsion window distribute")
_GRID = Keys(
    Grid, "series ranks repeats letters scale own own_name own_digest ways strong_inputs weak_inputs"
)
_MEASUREMENT = Keys(
    Measurement,
    "profit n_clusters passes cores oversubscribed way seconds clusters_held slowest_seconds work_seconds "
    "fit_seconds",
)
_INPUTS = ("strong_inputs", "weak_inputs")
# Version 1 did not store these parts of its grid, which were the same in every study.
_GRID_OF_VERSION_1: dict[str, Any] = {
    "ways": ["auto"],
    **{key: [["census", 128_000, 3.1], ["baskets", 96_000, 2.0]] for key in _INPUTS},
}


@dataclass(frozen=True)
class Study:
    grid: Grid
    creator: str
    measured: dict[Point, Measurement]
    started: set[Point]  # those begun, but neither finished nor known to have failed
    failed: dict[Point, str]
    costs: dict[int, Costs]  # by rank count, where ranks had a core each

    def pending(self) -> list[Point]:
        ended = self.measured.keys() | self.failed.keys()
        return [point for point in self.grid.points() if point not in ended]

    def pending_fits(self, ranks: int) -> list[Point]:
        """Those that a job of so many ranks can time from within."""
        return [point for point in self.pending() if point.ranks == ranks and not point.is_command]

    def disagreements(self) -> list[Case]:
        """The inputs whose labels depend on the rank count, the way, the window or the repeat."""
        digests = defaultdict(set)
        for point, measurement in self.measured.items():
            digests[point.case.plain].update(measurement.label_digests)
        return [case for case, found in digests.items() if len(found) > 1]


def create_study(path: Path, grid: Grid) -> None:
    with create_hdf5(path, "study") as file:
        file.attrs["grid"] = _grid_text(grid)
        file.create_group("points")
        file.create_group("collective_seconds")


def load_study(path: Path) -> Study:
    with open_record(path, "study") as file:
        grid = _read_grid(file.attrs["grid"])
        study = Study(grid, file.attrs["creator"], {}, set(), {}, {})
        for point in grid.points():
            group = file["points"].get(point.name)
            state = group and group.attrs["state"]
            if state == "measured":
                study.measured[point] = _read_measurement(group)
            elif state == "failed":
                study.failed[point] = group.attrs["error"]
            elif state == "started":
                study.started.add(point)
        study.costs.update({int(ranks): arrays(costs) for ranks, costs in file["collective_seconds"].items()})
        if file.attrs["format_version"] == 1:
            _count_whole_scatters(study)
    return study


def mark(path: Path, points: Iterable[Point], state: str, **more: str) -> None:
    """Sets these points to "pending", "started" or "failed"."""
    with edit_hdf5(path) as file:
        for point in points:
            _new_point(file, point, state).attrs.update(more)


def save_measurement(path: Path, point: Point, measurement: Measurement) -> None:
    with edit_hdf5(path) as file:
        group = _new_point(file, point, "measured")
        for key, value in _MEASUREMENT.of(measurement).items():
            (group if isinstance(value, np.ndarray) else group.attrs)[key] = value
        group.attrs["label_digests"] = " ".join(measurement.label_digests)
        group.create_group("traffic").update(measurement.traffic)
        group.create_group("environment").attrs.update(measurement.environment)
        measurement.execution.save(group)


def save_costs(path: Path, ranks: int, costs: Costs) -> None:
    with edit_hdf5(path) as file:
        file.create_group(f"collective_seconds/{ranks}").update(costs)


def _new_point(file: h5py.File, point: Point, state: str) -> h5py.Group:
    file["points"].pop(point.name, None)
    group = file["points"].create_group(point.name)
    case = point.case._replace(window=point.case.window or 0)
    group.attrs.update(_CASE.of(case), n_ranks=point.ranks, state=state)
    return group


def _grid_text(grid: Grid) -> str:
    stored = _GRID.of(grid)
    inputs = {key: list(map(_CASE.list_of, stored[key])) for key in _INPUTS}
    return json.dumps(stored | inputs | {"own": grid.own and _CASE.list_of(grid.own)})


def _read_grid(text: str) -> Grid:
    stored = _GRID_OF_VERSION_1 | json.loads(text)
    stored |= {key: list(map(_read_case, stored[key])) for key in _INPUTS}
    stored["own"] = stored["own"] and _read_case(stored["own"])
    return _GRID.build({key: tuple(value) if type(value) is list else value for key, value in stored.items()})


def _read_case(values: list[Any]) -> Case:
    """The lists of version 1 end before `distribute`."""
    return _CASE.build(dict(zip(_CASE.fields, values, strict=False)))


def _count_whole_scatters(study: Study) -> None:
    """Version 1 sized a scatter by one rank's part, and the projection needs the bytes of all parts."""
    for point, measurement in study.measured.items():
        if "scatter" in measurement.traffic:
            measurement.traffic["scatter"][:, 0] *= point.ranks
    for ranks, costs in study.costs.items():
        costs["scatter"] = np.interp(MESSAGE_BYTES / ranks, MESSAGE_BYTES, costs["scatter"])


def _read_measurement(group: h5py.Group) -> Measurement:
    stored = attributes(group) | arrays(group)
    # Version 1 stored no way, and knew no other than these two.
    dealt = stored["window"] or np.count_nonzero(stored["clusters_held"]) > 1
    return _MEASUREMENT.build(
        {"way": "clusters" if dealt else "root"} | stored,
        label_digests=group.attrs["label_digests"].split(),
        traffic=arrays(group["traffic"]),
        execution=Execution.load(group),
        environment=dict(group["environment"].attrs),
    )
