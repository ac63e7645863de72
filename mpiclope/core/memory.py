"""How much memory a rank may still take."""

import os
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mpiclope.core.mpi import Ranks

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def free_for_each_rank(ranks: Ranks) -> int:
    """Collective. In bytes: an equal part of what its node has left, on the node where that is least."""
    hosts, free = zip(*ranks.allgather((platform.node(), _free_here())), strict=True)
    return min(left // hosts.count(host) for host, left in zip(hosts, free, strict=True))


def _free_here() -> int:
    """The node's free memory, or what the job's limit leaves, counting this process's use against it."""
    import psutil  # takes 14 ms, which a lone rank need not spend

    used = psutil.Process().memory_info().rss
    return max(min([psutil.virtual_memory().available, *(limit - used for limit in _limits())]), 0)


def _limits() -> Iterator[int]:
    """Slurm's, which it does not always enforce, and those of this process's control groups."""
    megabytes = int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or (
        int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * int(os.environ.get("SLURM_CPUS_ON_NODE", 0))
    )
    if megabytes:
        yield megabytes << 20
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for folder in group, *group.parents:
                with suppress(OSError, ValueError):  # no such controller, or the word "max"
                    file = "memory.limit_in_bytes" if controllers else "memory.max"
                    yield int((_CGROUPS / controllers / folder / file).read_text())
