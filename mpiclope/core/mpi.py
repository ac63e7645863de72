"""Everything that touches MPI. No other module imports mpi4py."""

import ctypes
import math
import os
import pickle
import platform
import re
import sys
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from mpiclope.core import launcher
from mpiclope.core.clock import Clock
from mpiclope.core.errors import InputError, Stop
from mpiclope.core.memory import Memory
from mpiclope.core.signals import signals

T = TypeVar("T")

# MPI_DOUBLE_INT is a padded C struct: a packed dtype would be misread without an error.
SCORE_INDEX = np.dtype([("score", np.float64), ("index", np.int32)], align=True)

# With these, a waiting rank soon sleeps, where it would spin on a core that another needs. Open MPI does that
# by itself when it has more ranks than cores.
MPICH_GIVES_WAY = {
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "32",
}

_MOST_BYTES = 1 << 30  # in one message, since counts are C ints before MPI 4
_BYTES = ctypes.c_char * 2**40  # a view of memory that is long enough for any message
_SECONDS_TO_SPEAK = 0.5
_TAG = 31_415  # unlikely to be that of a message of the user's own program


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
    if launcher.is_alone_in_slurm_shell():
        return Ranks()  # MPI would take it for a task, and abort or wait for the others
    mpi, (size, variable) = _mpi(), launcher.size()
    is_mpich, has_pmix = mpi.get_vendor()[0] == "MPICH", _is_built_for_pmix(mpi.Get_library_version())
    # Unless it speaks PMIx, MPICH would abort as it starts under Open MPI's launcher, and name no cause.
    foreign = variable == launcher.OPEN_MPI and is_mpich and not has_pmix
    if not foreign and not mpi.Is_initialized():
        # Or a bare Open MPI 4 process forks a daemon, which is slow, and aborts on a host with no network.
        os.environ.setdefault("OMPI_MCA_ess_singleton_isolated", "1")
        if launcher.has_more_ranks_than_cpus():
            os.environ.update(MPICH_GIVES_WAY | os.environ)
        mpi.Init_thread(mpi.THREAD_MULTIPLE)  # at lower levels, waiting MPICH ranks never yield
        if is_mpich and sys.platform == "linux":
            _unlink_shared_memory()
    if foreign or (size > 1 and mpi.COMM_WORLD.Get_size() == 1):
        cure = "use this library's own mpiexec, or srun --mpi=pmi2 for MPICH and --mpi=pmix for Open MPI"
        if is_mpich and has_pmix:
            cure = "it was built for PMIx, so use Open MPI's mpiexec or srun --mpi=pmix"
        raise InputError(
            f"the launcher started {size} processes ({variable}) but {library_version()} sees one: {cure}"
        )
    if launcher.HYDRA in os.environ and size > 1:
        signals.exit = _exit_under_hydra
    return Ranks(mpi.COMM_WORLD)


def _is_built_for_pmix(mpich_version: str) -> bool:
    """MPICH's account of itself includes the options of its build."""
    return bool(re.search(r"--with-(pmix(?!=no\b)|pmi=pmix)", mpich_version))


def _unlink_shared_memory() -> None:
    """Collective. MPICH 5 names it after the job, and leaves it behind if ranks end without MPI_Finalize.

    A requeued job would then find the old contents under its name, and crash as it starts.
    """
    _mpi().COMM_WORLD.Barrier()  # every rank has mapped it
    for name in set(re.findall(rb"/dev/shm/mpich_\w+", Path("/proc/self/maps").read_bytes())):
        with suppress(OSError):
            Path(os.fsdecode(name)).unlink()


def _exit_under_hydra(status: int) -> None:
    """When one rank exits, Hydra kills the rest, and may report their status and not this one."""
    time.sleep(0 if signals.speaks else 0.9)  # the root goes first
    _abort_quietly(_mpi().COMM_WORLD, status)


def _abort_quietly(comm: Any, status: int) -> None:
    time.sleep(0.1)  # for the last line to get out
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    comm.Abort(status)


class Ranks:
    """A communicator whose collectives are timed and counted. With no `comm`, one process without MPI.

    Every public method is collective. The root is rank 0.
    """

    is_intercepted = False  # set by a subclass that must see every collective

    def __init__(self, comm: Any = None) -> None:
        self.comm = comm
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()
        self.is_root = self.rank == 0
        self.clock, self.memory = Clock(), Memory()
        self.collectives: Counter[str] = Counter()

    def split(self, group: int) -> "Ranks":
        """The ranks that name the same group, with their time and memory charged here."""
        ranks = Ranks(None if self.comm is None else self.comm.Split(group, self.rank))
        ranks.clock, ranks.memory, ranks.collectives = self.clock, self.memory, self.collectives
        return ranks

    def bound_memory(self, limit: int | None = None, scratch: Path | None = None) -> None:
        """To so many bytes for each rank. By default, the ranks of a node share what it has."""
        self.memory = Memory(limit, scratch, self.allgather(platform.node()).count(platform.node()))

    def maxloc(self, offers: np.ndarray) -> None:
        """In place, the highest score of each SCORE_INDEX element; among equals, the lowest index."""
        self._in_place(
            "maxloc",
            offers,
            lambda mpi: self.comm.Allreduce(mpi.IN_PLACE, [offers, mpi.DOUBLE_INT], mpi.MAXLOC),
        )

    def allreduce(self, array: np.ndarray, operation: str = "SUM") -> None:
        """In place. `operation` is MPI's name for it: SUM, MAX, MIN or BOR."""
        self._in_place(
            "allreduce", array, lambda mpi: self.comm.Allreduce(mpi.IN_PLACE, array, getattr(mpi, operation))
        )

    def exchange(self, own: np.ndarray, everyones: np.ndarray) -> None:
        """Fills `everyones` with each rank's `own`, in rank order. Both are contiguous."""
        self._in_place("exchange", everyones, lambda _: self.comm.Allgather(own, everyones))

    @contextmanager
    def compiled_exchange(self) -> Iterator[tuple[int, int, int]]:
        """`exchange` for a kernel: the address of MPI_Allgather, and the handles of MPI_BYTE and `comm`.

        A lone rank gets zeros.
        """
        if self.size == 1:
            yield 0, 0, 0
            return
        if not self.is_intercepted:
            allgather = ctypes.CDLL(_mpi().__file__).MPI_Allgather  # found in the library that mpi4py loaded
            yield _address(allgather), _signed(_mpi().BYTE.handle), _signed(self.comm.handle)
            return
        failures: list[BaseException] = []

        @ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_ssize_t] * 7)
        def stand_in(own: int, n_bytes: int, _kind: int, everyones: int, *_rest: int) -> int:
            try:
                self.exchange(_bytes_at(own, n_bytes), _bytes_at(everyones, self.size * n_bytes))
            except BaseException as failure:  # it cannot pass through the kernel
                failures.append(failure)
            return len(failures)

        try:
            yield _address(stand_in), 0, 0
        finally:
            if failures:
                raise failures[0]

    def broadcast(self, array: np.ndarray) -> None:
        """In place, from the root, for a contiguous array of under 2 ** 31 elements."""
        self._in_place("broadcast", array, lambda _: self.comm.Bcast(array))

    def broadcast_object(self, value: T, root: int = 0) -> T:
        """The root's value, on every rank. Result files count these calls under the name "share"."""
        return self._pickled("share", value, lambda comm: comm.bcast(value, root))

    def scatter(self, values: Sequence[T]) -> T:
        """This rank's element of the root's list."""
        return self._pickled("scatter", values[0], lambda comm: comm.scatter(values))

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in rank order, on the root; an empty list elsewhere."""
        return self._pickled("gather", [value], lambda comm: comm.gather(value) or [])

    def allgather(self, value: T) -> list[T]:
        return self._pickled("allgather", [value], lambda comm: comm.allgather(value))

    def alltoall(self, values: Sequence[T]) -> list[T]:
        """Sends element p to rank p, and returns what each rank sent here. A rank's own is not copied."""
        others = [None if rank == self.rank else value for rank, value in enumerate(values)]
        received = self._pickled("alltoall", others, lambda comm: _alltoall(comm, others))
        received[self.rank] = values[self.rank]
        return received

    def stream_to_root(self, parts: Iterable[T], consume: Callable[[Iterator[T]], object]) -> None:
        """The root runs local `consume` on the `parts` of all ranks, in rank order, one part at a time.

        If `consume` or any rank's `parts` stops, every rank raises that Stop.
        """
        if self.size == 1:
            return self.on_root(lambda: consume(iter(parts)))
        from mpi4py.util import pkl5

        comm = pkl5.Intracomm(self.comm)

        def send() -> None:
            try:
                for part in parts:
                    comm.ssend((part,), 0, _TAG)  # which waits, so that parts never pile up at the root
            except Stop as stop:
                comm.ssend(stop, 0, _TAG)
            else:
                comm.ssend(None, 0, _TAG)

        def received() -> Iterator[tuple[T] | Stop]:
            for rank in range(1, self.size):
                while isinstance(message := comm.recv(None, rank, _TAG), tuple):
                    yield message
                if message is not None:
                    yield message

        def receive() -> None:
            messages = received()
            try:
                consume(chain(parts, map(_opened, messages)))
            except Stop:
                deque(messages, 0)  # the other ranks wait until their parts are taken
                raise
            deque(map(_opened, messages), 0)

        return self.together(receive if self.is_root else send)

    def sleep_for_all(self) -> None:
        """A barrier at which a rank leaves its core to others. In MPI's own, it would spin."""
        if self.size > 1:
            arrival, began = self.comm.Ibarrier(), time.perf_counter()
            while not arrival.Test():
                time.sleep(min((time.perf_counter() - began) / 8, 0.005))  # a short wait stays short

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

    def refuse(self, reason: str) -> NoReturn:
        """For a fault that every rank has found."""
        error = InputError(reason)
        error.agreed = True
        raise error

    def on_root(self, work: Callable[[], object]) -> None:
        """Only the root runs local `work`, for its effect. If it stops, every rank raises that Stop."""
        self.together(work if self.is_root else lambda: None)

    def from_root(self, work: Callable[[], T]) -> T:
        """Only the root runs local `work`, and every rank gets its result, or its Stop."""
        return self.keep_on_root(work, lambda result: result)

    def keep_on_root(self, work: Callable[[], T], summary: Callable[[T], T]) -> T:
        """`from_root` for a large result: the other ranks get only its `summary`."""
        result = cast(T, self.together(work if self.is_root else lambda: None))
        brief = self.broadcast_object(summary(result) if self.is_root and self.size > 1 else result)
        return result if self.is_root else brief

    def compile(self, warm_up: Callable[[], object]) -> None:
        """Run local `warm_up` on all ranks. One that lacks a kernel waits for the root to cache it."""
        from mpiclope.core.kernel_cache import runs_from_cache

        with self.clock.phase("compile"):
            is_warm = self.together(warm_up if self.is_root else partial(runs_from_cache, warm_up))
            self.together((lambda: None) if self.is_root or is_warm else warm_up)

    @contextmanager
    def abort_on_failure(self) -> Iterator[None]:
        """Ends the job on an exception that the other ranks may not know of, or they would wait for good."""
        try:
            yield
        except BaseException as error:
            if self.size == 1 or (isinstance(error, Stop) and error.agreed):
                raise
            if not isinstance(error, Stop):
                cause = traceback.format_exc()
                print(f"mpiclope: rank {self.rank} failed: {cause}", end="", file=sys.stderr, flush=True)
                self.comm.Abort(1)
                raise
            # Many ranks may have the same fault, such as a full disk. The first to speak ends the others.
            time.sleep(_SECONDS_TO_SPEAK * math.log2(self.rank + 1))
            print(f"mpiclope: rank {self.rank}: {error}", file=sys.stderr, flush=True)
            _abort_quietly(self.comm, error.exit_code)

    def _in_place(self, kind: str, array: np.ndarray, call: Callable[[Any], object]) -> None:
        """Every collective that leaves its result in an array comes through here. `call` gets mpi4py.MPI."""
        if self.comm is not None:
            self.collectives[kind] += 1
            outer = self.clock.switch("wait")
            call(_mpi())
            self.clock.switch(outer)

    def _pickled(self, kind: str, alone: Any, call: Callable[[Any], Any]) -> Any:
        """Every collective on Python objects comes through here. `alone` is its result on one rank."""
        if self.size == 1:
            return alone
        from mpi4py.util import pkl5  # which sends the arrays inside objects uncopied, and past 2 GiB

        self.collectives[kind] += 1
        with self.clock.phase("wait"):
            return call(pkl5.Intracomm(self.comm))


def _opened(message: tuple[T] | Stop) -> T:
    if isinstance(message, Stop):
        raise message
    return message[0]


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _signed(handle: int) -> int:
    """Some of MPICH's handles come as numbers past 2 ** 63, for which numba would compile a kernel again."""
    return ctypes.c_ssize_t(handle).value


def _bytes_at(address: int, count: int) -> np.ndarray:
    return np.frombuffer(memoryview(_BYTES.from_address(address)), np.uint8, count)


def _alltoall(comm: Any, values: list[Any]) -> list[Any]:
    """As pkl5's, but it receives into NumPy's memory, whose huge pages are several times quicker to fill."""
    outgoing: list[list[pickle.PickleBuffer]] = [[] for _ in values]
    pickles = [
        pickle.dumps(value, 5, buffer_callback=sent.append)
        for value, sent in zip(values, outgoing, strict=True)
    ]
    arrays = [[np.frombuffer(buffer.raw(), np.uint8) for buffer in sent] for sent in outgoing]
    heads = comm.alltoall([(text, list(map(len, sent))) for text, sent in zip(pickles, arrays, strict=True)])
    incoming = [[np.empty(size, np.uint8) for size in sizes] for _, sizes in heads]
    requests = [
        start(array[first : first + _MOST_BYTES], rank, _TAG)
        for start, by_rank in ((comm.Irecv, incoming), (comm.Isend, arrays))
        for rank, parts in enumerate(by_rank)
        for array in parts
        for first in range(0, len(array), _MOST_BYTES)
    ]
    _mpi().Request.Waitall(requests)
    return [pickle.loads(text, buffers=parts) for (text, _), parts in zip(heads, incoming, strict=True)]


class Groups:
    """The ranks, split for jobs that run side by side. Rank p is in group p % count."""

    def __init__(self, ranks: Ranks, n_jobs: int) -> None:
        """Collective, as the methods are."""
        self._ranks, self.n_ranks, self.count = ranks, ranks.size, min(ranks.size, n_jobs)
        self.number = ranks.rank % self.count
        self.members = ranks.split(self.number)

    def together(self, work: Callable[[], T]) -> T:
        """`Ranks.together`, for `work` that is collective in a group.

        A Stop that only one member knows of is left to abort the job, since the others are waiting for it.
        """
        try:
            result = work()
        except Stop as stop:
            if self.all_know_of(stop):
                self._ranks.together(partial(_opened, stop))
            raise
        return self._ranks.together(lambda: result)

    def all_know_of(self, stop: Stop) -> bool:
        """Local. Whether every member of this group is raising it."""
        return stop.agreed or self.members.size == 1

    def free(self) -> None:
        if self.members.comm is not None:
            self.members.comm.Free()
