"""Records what each collective gives a rank, so that the rank can do its share again with no MPI.

Ranks that take turns on a core at every collective find their caches cold, and their CPU time is
far too high. A replay never waits. It repeats the recorded run because the driver decides by counts alone.
"""

import pickle
from array import array
from collections import Counter
from collections.abc import Callable
from time import thread_time
from typing import Any

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.records.study import Traffic

Tape = list[tuple[str, bytes]]  # each collective's kind and result


def traffic_of(tape: Tape) -> Traffic:
    calls = Counter((kind, len(result)) for kind, result in tape)
    return {
        kind: np.array([(size, count) for (of, size), count in calls.items() if of == kind])
        for kind in {kind for kind, _ in calls}
    }


class Recorder(Ranks):
    def __init__(self, comm: Any) -> None:
        super().__init__(comm)
        self.tape: Tape = []
        self._kept: dict[bytes, bytes] = {}  # every pass sends the same blocks of rows

    def _in_place(self, kind: str, array: np.ndarray, call: Callable[[Any], object]) -> None:
        super()._in_place(kind, array, call)
        self.tape.append((kind, array.ravel().view(np.uint8).tobytes()))

    def _pickled(self, kind: str, alone: Any, call: Callable[[Any], Any]) -> Any:
        result = super()._pickled(kind, alone, call)
        pickled = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
        self.tape.append((kind, self._kept.setdefault(pickled, pickled)))
        return result


class Player(Ranks):
    """Local. Stands in for a recorded rank, and notes its CPU time from one collective to the next."""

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
        recorded, result = next(self._tape, ("nothing", b""))
        if recorded != kind:
            raise RuntimeError(f"the replay called {kind} where its recording has {recorded}")
        return result
