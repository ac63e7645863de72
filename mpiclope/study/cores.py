"""The physical cores that ranks really have, whatever the scheduler claims.

As a program it prints this process's seat, so that a launcher can be asked where it puts ranks.
"""

import json
import os
import platform
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

SEAT_MARK = "mpiclope-seat "


class Seat(NamedTuple):
    """Where one rank may run."""

    host: str
    cores: list[int]  # those in the rank's affinity, each named by its first hardware thread


def own_seat() -> Seat:
    if sys.platform != "linux":
        return Seat(platform.node(), list(range(os.cpu_count() or 1)))
    return Seat(platform.node(), sorted({_core_of(cpu) for cpu in os.sched_getaffinity(0)}))


def count_cores(seats: Sequence[Seat]) -> Counter[str]:
    """By host, the size of the union of its ranks' affinities."""
    return Counter(host for host, _ in {(seat.host, core) for seat in seats for core in seat.cores})


def oversubscribed(seats: Sequence[Seat]) -> bool:
    """Whether any host has more ranks than cores."""
    return not Counter(seat.host for seat in seats) <= count_cores(seats)


def choose_core(seats: Sequence[Seat], rank: int) -> int | None:
    """Ranks in turn take the first free core of their seat. None if this one finds them all taken."""
    taken: set[int | None] = set()
    for seat in seats[: rank + 1]:
        if seat.host == seats[rank].host:
            core = next((core for core in seat.cores if core not in taken), None)
            taken.add(core)
    return core


def pin(core: int | None) -> None:
    if core is not None and sys.platform == "linux":
        os.sched_setaffinity(0, {cpu for cpu in os.sched_getaffinity(0) if _core_of(cpu) == core})


def processor() -> str:
    if sys.platform == "linux":
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()


def _core_of(cpu: int) -> int:
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return int(siblings.read_text().replace("-", ",").split(",")[0]) if siblings.exists() else cpu


if __name__ == "__main__":
    sys.stdout.write(f"{SEAT_MARK}{json.dumps(own_seat())}\n")  # one write, so that ranks do not interleave
