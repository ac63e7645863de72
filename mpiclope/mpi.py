"""Everything that touches MPI. No other module imports mpi4py."""

import os
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from mpiclope.clock import Clock
from mpiclope.errors import InputError, Stop

T = TypeVar("T")

# MPI_DOUBLE_INT is a padded C struct: a packed dtype would be misread without an error.
SCORE_INDEX = np.dtype([("score", np.float64), ("index", np.int32)], align=True)

# Not SLURM_NTASKS, which a batch script inherits even when it starts one process.
_LAUNCHER_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")
_MOST_ELEMENTS = 1 << 30  # counts are C ints before MPI 4


@cache
def _mpi() -> ModuleType:
    """Loaded on first use, since a lone estimator never needs it. `world` starts it."""
    try:
        import mpi4py

        mpi4py.rc.initialize, mpi4py.rc.finalize = False, True
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"no MPI library could be loaded ({str(error).splitlines()[0]}): "
            "load your site's MPI module, or run `pip install mpich`"
        ) from error
    return MPI


def library_version() -> str:
    return " ".join(_mpi().Get_library_version().strip("\0").splitlines()[0].split())


def world() -> "Ranks":
    """All ranks of this job. Refuses a launcher that belongs to another MPI library."""
    name = next((name for name in _LAUNCHER_SIZES if name in os.environ), "")
    # MPICH would abort as it starts under Open MPI's launcher, without naming the cause.
    foreign = name == "OMPI_COMM_WORLD_SIZE" and _mpi().get_vendor()[0] == "MPICH"
    if not foreign and not _mpi().Is_initialized():
        # Or a bare Open MPI 4 process forks a daemon, which is slow, and aborts on a host with no network.
        os.environ.setdefault("OMPI_MCA_ess_singleton_isolated", "1")
        _mpi().Init_thread(_mpi().THREAD_MULTIPLE)  # at lower levels, waiting MPICH ranks never yield
    if foreign or (int(os.environ.get(name, 1)) > 1 and _mpi().COMM_WORLD.Get_size() == 1):
        raise InputError(
            f"the launcher started {os.environ[name]} processes ({name}) but {library_version()} sees one: "
            "use this library's own mpiexec, or srun --mpi=pmi2 for MPICH and --mpi=pmix for Open MPI"
        )
    return Ranks(_mpi().COMM_WORLD)


class Ranks:
    """A communicator whose collectives are timed and counted. With no `comm`, one process without MPI.

    Every public method is collective. The root is rank 0.
    """

    def __init__(self, comm: Any = None) -> None:
        self.comm = comm
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()
        self.is_root = self.rank == 0
        self.clock = Clock()
        self.collectives: Counter[str] = Counter()

    def split(self, group: int) -> "Ranks":
        """The ranks that name the same group, charged to this clock. `free` them after use."""
        ranks = Ranks(None if self.comm is None else self.comm.Split(group, self.rank))
        ranks.clock, ranks.collectives = self.clock, self.collectives
        return ranks

    def free(self) -> None:
        if self.comm is not None:
            self.comm.Free()

    def maxloc(self, offers: np.ndarray) -> None:
        """In place, the highest score of each SCORE_INDEX element; among equals, the lowest index."""
        if self.comm is not None:
            with self._collective("maxloc", offers.nbytes):
                self.comm.Allreduce(_mpi().IN_PLACE, [offers, _mpi().DOUBLE_INT], _mpi().MAXLOC)

    def allreduce(self, array: np.ndarray, operation: str = "SUM") -> None:
        """In place. `operation` is MPI's name for it: SUM, MAX, MIN or BOR."""
        if self.comm is not None:
            with self._collective("allreduce", array.nbytes):
                self.comm.Allreduce(_mpi().IN_PLACE, array, getattr(_mpi(), operation))

    def broadcast(self, array: np.ndarray, root: int = 0) -> None:
        """In place, for a contiguous array whose shape every rank knows."""
        if self.comm is not None:
            flat = array.reshape(-1)
            for first in range(0, len(flat), _MOST_ELEMENTS):
                part = flat[first : first + _MOST_ELEMENTS]
                with self._collective("broadcast", part.nbytes):
                    self.comm.Bcast(part, root)

    def share(self, value: Any, root: int = 0) -> Any:
        """The root's Python object, on every rank."""
        if self.size == 1:
            return value
        with self._collective("share"):
            return self._pickling().bcast(value, root)

    def scatter(self, values: Sequence[Any] | None) -> Any:
        """This rank's element of the root's list."""
        if values is not None and self.size == 1:
            return values[0]
        with self._collective("scatter"):
            return self._pickling().scatter(values)

    def gather(self, value: T) -> list[T]:
        """Every rank's object, in rank order, on the root; an empty list elsewhere."""
        if self.size == 1:
            return [value]
        with self._collective("gather"):
            return self._pickling().gather(value) or []

    def allgather(self, value: T) -> list[T]:
        if self.size == 1:
            return [value]
        with self._collective("allgather"):
            return self.comm.allgather(value)

    def together(self, work: Callable[[], T]) -> T:
        """Run local `work` on every rank. If it stops on any, the same Stop is raised on all."""
        result: Any = None
        stop = None
        try:
            result = work()
        except Stop as raised:
            stop = raised
        for raised_somewhere in self.allgather(stop):
            if raised_somewhere is not None:
                raised_somewhere.agreed = True
                raise raised_somewhere
        return result

    def on_root(self, work: Callable[[], T]) -> T | None:
        """`together`, where only the root has work and a result."""
        return self.together(work if self.is_root else lambda: None)

    def compile(self, warm_up: Callable[[], object]) -> None:
        """Run local `warm_up` on the root first, so that the others find its kernels in the cache."""
        with self.clock.phase("compile"):
            self.on_root(warm_up)
            self.together((lambda: None) if self.is_root else warm_up)

    @contextmanager
    def abort_on_failure(self) -> Iterator[None]:
        """Ends the job on an exception that the other ranks may not know of, or they would wait for good."""
        try:
            yield
        except BaseException as error:
            if self.size == 1 or (isinstance(error, Stop) and error.agreed):
                raise
            cause = f"{error}\n" if isinstance(error, Stop) else traceback.format_exc()
            print(f"mpiclope: rank {self.rank} failed: {cause}", end="", file=sys.stderr, flush=True)
            self.comm.Abort(1)

    def _collective(self, kind: str, nbytes: int = 0) -> AbstractContextManager[None]:
        self.collectives[kind] += 1
        return self.clock.phase("wait")

    def _pickling(self) -> Any:
        """Sends arrays inside objects without a copy, and past 2 GiB."""
        from mpi4py.util import pkl5

        return pkl5.Intracomm(self.comm)
