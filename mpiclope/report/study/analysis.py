"""From a study's records to speed-up, efficiency, serial fraction, balance and projection."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mpiclope.options.study import Point
from mpiclope.records.study import MESSAGE_BYTES, Costs, Measurement, Study, Traffic

PROJECTION_TOLERANCE = 0.15
MAIN_PHASES = ("score", "wait", "commit", "prepare")
# In these each rank has a part of the message. The other collectives pass all of it along a tree.
_IN_PARTS = ("exchange", "allgather", "gather", "scatter", "alltoall")


class Spread(NamedTuple):
    median: float
    least: float
    most: float

    @classmethod
    def of(cls, repeats: np.ndarray) -> "Spread":
        return cls(float(np.median(repeats)), float(repeats.min()), float(repeats.max()))

    def over(self, other: "Spread") -> "Spread":
        """The ratio of the medians, and the widest range that any two repeats give."""
        return Spread(self.median / other.median, self.least / other.most, self.most / other.least)

    def times(self, factor: float) -> "Spread":
        return Spread(*(value * factor for value in self))


_EXACTLY_ONE = Spread(1.0, 1.0, 1.0)


@dataclass(frozen=True)
class Scaling:
    """One measured point. Its `seconds` are wall time if every rank had a core, and projected if not."""

    point: Point
    measurement: Measurement
    projection: Spread | None
    one_rank: Spread | None  # the wall time of the one-rank run that `Case.on` compares it with

    @property
    def wall(self) -> Spread:
        return Spread.of(self.measurement.seconds)

    @property
    def projected(self) -> bool:
        return self.measurement.oversubscribed

    @property
    def seconds(self) -> Spread | None:
        return self.projection if self.projected else self.wall

    @property
    def speed_up(self) -> Spread | None:
        if self.point.ranks == 1:
            return _EXACTLY_ONE
        return self.one_rank and self.seconds and self.one_rank.over(self.seconds)

    @property
    def efficiency(self) -> Spread | None:
        return self.speed_up and self.speed_up.times(1 / self.point.ranks)

    @property
    def serial_fraction(self) -> Spread | None:
        """Karp and Flatt's: the fraction that, run serially, would give this speed-up by Amdahl's law."""
        if self.point.ranks == 1 or not self.speed_up:
            return None
        ideal = 1 / self.point.ranks
        median, most, least = ((1 / speed_up - ideal) / (1 - ideal) for speed_up in self.speed_up)
        return Spread(median, least, most)

    @property
    def idle_ranks(self) -> int:
        return int(np.count_nonzero(self.measurement.clusters_held == 0))

    @property
    def phase_seconds(self) -> dict[str, np.ndarray]:
        """Each rank's wall time, with the lesser phases counted as other."""
        seconds = self.measurement.execution.seconds
        rest = np.sum([times for phase, times in seconds.items() if phase not in MAIN_PHASES], axis=0)
        return {phase: seconds[phase] for phase in MAIN_PHASES} | {"other": rest}

    @property
    def command_seconds(self) -> dict[str, float]:
        """The parts of the whole command, in its median repeat."""
        measurement, seconds = self.measurement, self.measurement.execution.seconds
        parts = {
            "Reading": float(seconds["read"].max()),
            "Clustering": measurement.fit_seconds,
            "Storing the run": float(seconds["write"][0]),
        }
        whole = np.sort(measurement.seconds)[len(measurement.seconds) // 2]
        return parts | {"Start-up, labels and exit": float(whole) - sum(parts.values())}

    @property
    def balance(self) -> Spread:
        """The mean rank's CPU time outside collectives, as a fraction of the busiest rank's."""
        work = self.measurement.work_seconds
        return Spread.of(work.mean(axis=1) / work.max(axis=1) if len(work) else np.ones(1))

    @property
    def projection_error(self) -> float | None:
        """Relative to the measured time. None unless the point has both."""
        if self.projected or not self.projection:
            return None
        return self.projection.median / self.wall.median - 1


def analyse(study: Study) -> dict[Point, Scaling]:
    scalings = {}
    for point, measurement in study.measured.items():
        alone = study.measured.get(point.case.on(1))
        one_rank = Spread.of(alone.seconds) if alone else None
        scalings[point] = Scaling(point, measurement, _project(study, point), one_rank)
    return scalings


def weak_efficiency(scaling: Scaling, one_rank: Scaling) -> Spread | None:
    """`one_rank` had as many rows as each rank of `scaling`."""
    if scaling is one_rank:
        return _EXACTLY_ONE
    return scaling.seconds and one_rank.wall.over(scaling.seconds)


def _project(study: Study, point: Point) -> Spread | None:
    """None on one rank, for the whole command, and if no collective was timed on ranks with a core each."""
    timed_on = max((ranks for ranks in study.costs if ranks <= point.ranks), default=None)
    if timed_on is None or point.is_command:
        return None
    measurement = study.measured[point]
    messages = collective_seconds(measurement.traffic, point.ranks, study.costs[timed_on], timed_on)
    return Spread.of(measurement.slowest_seconds + messages)


def collective_seconds(traffic: Traffic, ranks: int, costs: Costs, timed_on: int) -> float:
    """The cost of this traffic on so many ranks, from costs that were timed on `timed_on` ranks.

    Latency grows with the depth of a binary tree, and so does all of a message that is passed on whole.
    Of a message in parts, (P - 1) / P passes through a rank.
    """
    deeper = math.ceil(math.log2(ranks)) / math.ceil(math.log2(timed_on))
    fuller = (1 - 1 / ranks) / (1 - 1 / timed_on)
    total = 0.0
    for kind, table in traffic.items():
        sizes, calls = table.T
        seconds = np.interp(sizes, MESSAGE_BYTES, costs[kind]) * np.maximum(1, sizes / MESSAGE_BYTES[-1])
        latency = np.minimum(seconds, costs[kind][0])
        transfer = (seconds - latency) * (fuller if kind in _IN_PARTS else deeper)
        total += float(calls @ (latency * deeper + transfer))
    return total
