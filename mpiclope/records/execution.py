"""Where a job ran and what each rank spent: the part that every kind of result file has."""

import os
import platform
import resource
import sys
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from mpiclope.core.mpi import Ranks, library_version
from mpiclope.records.hdf5 import arrays

_LIBRARIES = ("mpiclope", "numpy", "numba", "h5py", "mpi4py", "pyarrow")


class Spent(NamedTuple):
    """One rank's counters at one moment."""

    seconds: dict[str, float]
    collectives: dict[str, int]
    cpu_seconds: float
    until: float  # seconds since 1970

    @classmethod
    def so_far(cls, ranks: Ranks) -> "Spent":
        with ranks.clock.phase("other"):  # entering a phase brings the clock up to date
            return cls(dict(ranks.clock.seconds), dict(ranks.collectives), time.process_time(), time.time())


@dataclass(frozen=True)
class Execution:
    """Every list and array has one element a rank."""

    hosts: list[str]
    cpus: list[list[int]]  # those the rank was allowed to run on
    seconds: dict[str, np.ndarray]  # wall time by phase
    collectives: dict[str, np.ndarray]  # calls by kind
    cpu_seconds: np.ndarray  # of the whole process
    peak_bytes: np.ndarray  # resident memory
    versions: dict[str, str]
    finished: str  # ISO 8601, UTC

    @classmethod
    def gather(cls, ranks: Ranks, spent: Spent | None = None) -> "Execution":
        """Collective. Every rank gets the counters of all, as they are now or as `spent` has them."""
        spent = spent or Spent.so_far(ranks)
        everyone = ranks.allgather((platform.node(), _cpus(), _peak_bytes(), *spent))
        hosts, cpus, peak_bytes, seconds, collectives, cpu_seconds, until = zip(*everyone, strict=True)
        versions = {"python": platform.python_version()}
        versions |= {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
        if ranks.comm is not None:
            versions["mpi"] = library_version()
        return cls(
            hosts=list(hosts),
            cpus=list(cpus),
            seconds=_by_key(seconds),
            collectives=_by_key(collectives),
            cpu_seconds=np.array(cpu_seconds),
            peak_bytes=np.array(peak_bytes),
            versions=versions,
            finished=datetime.fromtimestamp(until[0], UTC).isoformat(timespec="seconds"),
        )

    @property
    def n_ranks(self) -> int:
        return len(self.hosts)

    @property
    def n_cores(self) -> int:
        """The CPUs that any rank may run on, over all hosts. More ranks than this have to take turns."""
        return len({(host, cpu) for host, cpus in zip(self.hosts, self.cpus, strict=True) for cpu in cpus})

    def save(self, parent: h5py.Group, writing: float = 0.0) -> None:
        """Writes the group `ranks`. Call it last, with the seconds spent `writing` the rest of the file."""
        parent.attrs["n_ranks"] = self.n_ranks
        group = parent.create_group("ranks")
        group.attrs["finished"] = self.finished
        group["hosts"] = self.hosts
        group["cpus"] = [",".join(map(str, cpus)) for cpus in self.cpus]
        group["cpu_seconds"], group["peak_bytes"] = self.cpu_seconds, self.peak_bytes
        group.create_group("seconds", track_order=True).update(self.seconds)
        group["seconds/write"][0] += writing
        group.create_group("collectives").update(self.collectives)
        group.create_group("versions", track_order=True).attrs.update(self.versions)

    @classmethod
    def load(cls, parent: h5py.Group) -> "Execution":
        group = parent["ranks"]
        return cls(
            hosts=list(group["hosts"].asstr()),
            cpus=[list(map(int, cpus.split(","))) for cpus in group["cpus"].asstr()],
            seconds=arrays(group["seconds"]),
            collectives=arrays(group["collectives"]),
            cpu_seconds=group["cpu_seconds"][:],
            peak_bytes=group["peak_bytes"][:],
            versions=dict(group["versions"].attrs),
            finished=group.attrs["finished"],
        )


def _by_key(by_rank: tuple[dict[str, Any], ...]) -> dict[str, np.ndarray]:
    keys = dict.fromkeys(key for values in by_rank for key in values)
    return {key: np.array([values.get(key, 0) for values in by_rank]) for key in keys}


def _cpus() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def _peak_bytes() -> int:
    if sys.platform == "linux":  # there, getrusage would count the parent process's peak as ours
        return 1024 * int(Path("/proc/self/status").read_bytes().split(b"VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
