"""Records what each collective gives a rank, so that the rank can do its work again with no MPI.

Ranks that take turns on a core at every collective find their caches cold, and their CPU time is
far too high. A replay never waits. It repeats the recorded run because every choice follows from what
collectives returned.
"""

import pickle
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from time import thread_time
from typing import Any, TypeVar

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.records.study import Traffic

T = TypeVar("T")
# Each collective's kind, its result, and the bytes of its whole message, with the parts of all ranks.
Tape = list[tuple[str, bytes, int]]


def traffic_of(tape: Tape) -> Traffic:
    """Give it the root's tape, since only the root sees all of a scatter or a gather."""
    calls = Counter((kind, n_bytes) for kind, _, n_bytes in tape)
    return {
        kind: np.array([(size, count) for (of, size), count in calls.items() if of == kind])
        for kind in {kind for kind, _ in calls}
    }


class Recorder(Ranks):
    is_intercepted = True

    def __init__(self, comm: Any) -> None:
        super().__init__(comm)
        self.tape: Tape = []
        self._kept: dict[bytes, bytes] = {}  # every pass sends the same blocks of rows

    def scatter(self, values: Sequence[T]) -> T:
        own = super().scatter(values)
        self._count_sent(values)
        return own

    def alltoall(self, values: Sequence[T]) -> list[T]:
        received = super().alltoall(values)
        self._count_sent(values)
        return received

    def _count_sent(self, values: Sequence[object]) -> None:
        """A rank that deals receives next to nothing, so the last result understates the message."""
        kind, result, n_bytes = self.tape[-1]
        self.tape[-1] = kind, result, max(n_bytes, sum(map(_pickled_bytes, values)))

    def _in_place(self, kind: str, array: np.ndarray, call: Callable[[Any], object]) -> None:
        super()._in_place(kind, array, call)
        self.tape.append((kind, array.ravel().view(np.uint8).tobytes(), array.nbytes))

    def _pickled(self, kind: str, alone: Any, call: Callable[[Any], Any]) -> Any:
        result = super()._pickled(kind, alone, call)
        pickled = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
        self.tape.append((kind, self._kept.setdefault(pickled, pickled), len(pickled)))
        return result


def _pickled_bytes(value: object) -> int:
    """Counts the arrays inside the value without copying them."""
    buffers: list[pickle.PickleBuffer] = []
    text = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
    return len(text) + sum(buffer.raw().nbytes for buffer in buffers)


class Player(Ranks):
    """Local. Stands in for a recorded rank, and notes its CPU time from one collective to the next."""

    is_intercepted = True

    def __init__(self, recorded: Recorder) -> None:
        super().__init__()
        self.rank, self.size, self.is_root = recorded.rank, recorded.size, recorded.is_root
        self.comm = NotImplemented  # so that a collective that was not recorded fails, and is not skipped
        self._tape = iter(recorded.tape)
        self._rounds = array("d")
        self._since = thread_time()

    def finish(self) -> np.ndarray:
        """The CPU time of each round."""
        self._rounds.append(thread_time() - self._since)
        if next(self._tape, None):
            raise RuntimeError("the replay ended before its recording")
        return np.array(self._rounds)

    def _in_place(self, kind: str, array: np.ndarray, call: Callable[[Any], object]) -> None:
        result = self._next(kind)
        array.ravel().view(np.uint8).data[:] = result
        self._since = thread_time()

    def _pickled(self, kind: str, alone: Any, call: Callable[[Any], Any]) -> Any:
        result = pickle.loads(self._next(kind))
        self._since = thread_time()
        return result

    def _next(self, kind: str) -> bytes:
        self._rounds.append(thread_time() - self._since)
        recorded, result, _ = next(self._tape, ("nothing", b"", 0))
        if recorded != kind:
            raise RuntimeError(f"the replay called {kind} where its recording has {recorded}")
        return result
