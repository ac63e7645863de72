"""How much memory a rank may take, and where the arrays go that grow with the input."""

import math
import os
import resource
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.scratch import Scratch

BASE_BYTES = 320 << 20  # Python, the libraries, the kernels, and the blocks of rows that are being worked on
LEAST_LIMIT = 400 << 20
BLOCK_ROWS = 1 << 16
_SURELY_FREE = 32 << 20  # asking the system takes 14 ms, which a small job need not spend
_COPIED_AT_ONCE = 16 << 20  # bytes
_PICKED_AT_ONCE = 256  # rows
_FAULTS_A_TRIM = 64
_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


class Memory:
    """Of one rank. Methods are local.

    Every array that grows with the input comes from `empty` or `keep`, and is worked on a block at a time,
    with a `trim` after each. Such arrays get half of the `room`, and any beyond that go to scratch files.
    The other half is for the clusters, and for the few arrays that are of use only as a whole.
    """

    def __init__(self, limit: int | None = None, folder: Path | None = None, n_sharing: int = 1) -> None:
        """With no `limit` in bytes, it is an equal part of what the node's `n_sharing` ranks may take."""
        self.limit, self._n_sharing, self.scratch = limit, n_sharing, Scratch(folder)
        self._n_kept = 0  # bytes

    @cached_property
    def room(self) -> int:
        """The bytes that rows and clusters may take."""
        return _free_part(self._n_sharing) if self.limit is None else self.limit - BASE_BYTES

    def has_room_for(self, n_bytes: int) -> bool:
        """Whether clusters may take so much, beside the rows that are in memory now."""
        return self._is_within(self._n_kept + n_bytes, 1)

    def can_spare(self, n_bytes: int) -> bool:
        """Whether so much fits in the other half, and so however many rows are in memory."""
        return self._is_within(n_bytes, 0.5)

    def require(self, n_bytes: int, purpose: str, other_way: str) -> None:
        """Refuses work that needs more at once than this rank can spare."""
        if not self.can_spare(n_bytes):
            enough = math.ceil((BASE_BYTES + 2 * n_bytes) / 2**20)
            raise InputError(
                f"a rank has too little memory for {purpose}: raise --memory to {enough}M, or {other_way}"
            )

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> np.ndarray:
        shape = shape if isinstance(shape, tuple) else (shape,)
        n_bytes = int(math.prod(shape)) * np.dtype(dtype).itemsize
        if self._holds(n_bytes):
            return self._counted(np.empty(shape, dtype))
        return self.scratch.empty(shape, dtype, n_bytes)

    def full(self, n_rows: int, value: float, dtype: Any) -> np.ndarray:
        array = self.empty(n_rows, dtype)
        for block in self.slices(n_rows, _COPIED_AT_ONCE // array.itemsize):
            array[block] = value
        return array

    def keep(self, array: np.ndarray) -> np.ndarray:
        """The array itself if there is room for it, and otherwise a copy in a scratch file."""
        if self._holds(array.nbytes):
            return self._counted(array)
        copy = self.scratch.empty(array.shape, array.dtype, array.nbytes)
        for block in self.slices(len(array), max(_COPIED_AT_ONCE * len(array) // array.nbytes, 1)):
            copy[block] = array[block]
        return copy

    def slices(self, n_rows: int, step: int = BLOCK_ROWS) -> Iterator[slice]:
        """Cuts so many rows into blocks, and trims after each. With no rows, it gives one empty block."""
        for first in range(0, max(n_rows, 1), step):
            yield slice(first, min(first + step, n_rows))
            self.trim()

    def scattered(self, n_rows: int) -> Iterator[slice]:
        """`slices`, for picking rows here and there. Each may bring many pages of a scratch file with it.

        Rows that lie together, or are in memory, bring few. So it trims by the count of page faults.
        """
        step, trimmed_at = _PICKED_AT_ONCE if self.scratch.n_bytes else max(n_rows, 1), _page_faults()
        for first in range(0, max(n_rows, 1), step):
            yield slice(first, min(first + step, n_rows))
            if first + step >= n_rows or _page_faults() - trimmed_at > _FAULTS_A_TRIM:
                self.trim()
                trimmed_at = _page_faults()

    def trim(self) -> None:
        self.scratch.trim()

    def _holds(self, n_bytes: int) -> bool:
        return not n_bytes or self._is_within(self._n_kept + n_bytes, 0.5)

    def _is_within(self, n_bytes: int, share: float) -> bool:
        return (self.limit is None and n_bytes <= _SURELY_FREE) or n_bytes <= share * self.room

    def _counted(self, array: np.ndarray) -> np.ndarray:
        self._n_kept += array.nbytes
        weakref.finalize(array, self._forget, array.nbytes).atexit = False
        return array

    def _forget(self, n_bytes: int) -> None:
        self._n_kept -= n_bytes


def _page_faults() -> int:
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_minflt + usage.ru_majflt


def _free_part(n_sharing: int) -> int:
    """A rank's part of the node's free memory, or of what the job's limit leaves."""
    import psutil

    used = max(psutil.Process().memory_info().rss, BASE_BYTES)
    parts = [
        psutil.virtual_memory().available // n_sharing,
        *(most // n_sharing - used for most in _limits()),
    ]
    return max(min(parts), 2 * _SURELY_FREE)


def _limits() -> Iterator[int]:
    """Slurm's, which it does not always enforce, and those of this process's control groups."""
    with suppress(ValueError):  # Slurm writes plain numbers, so anything else is a user's wish for `srun`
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
