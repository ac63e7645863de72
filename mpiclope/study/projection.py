"""Projects a fit's time on as many cores as ranks, from a run that may have had fewer.

A round is the work between two collectives. With a core for each rank it lasts as long as its
slowest rank, and CPU time says how long that is even when ranks take turns on a core.
"""

import math
import pickle
from array import array
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from time import perf_counter, thread_time
from typing import Any

import numpy as np

from mpiclope.mpi import SCORE_INDEX, Ranks

MESSAGE_BYTES = 16 * 8 ** np.arange(7)  # the sizes at which collectives are timed: 16 B to 4 MiB
_BATCHES = 5

Costs = dict[str, np.ndarray]  # by kind of collective: the seconds of a call at each of MESSAGE_BYTES
Traffic = dict[str, np.ndarray]  # by kind of collective: int64 [sizes, 2], bytes and calls


@dataclass(frozen=True)
class Trace:
    slowest_seconds: float  # the sum over rounds of the slowest rank's CPU time
    work_seconds: np.ndarray  # by rank: CPU time outside collectives
    traffic: Traffic


class TracedRanks(Ranks):
    """Notes this rank's CPU time in each round, from its creation until `finish`."""

    def __init__(self, comm: Any) -> None:
        super().__init__(comm)
        self.rounds = array("d")
        self._calls: Counter[tuple[str, int]] = Counter()
        self._since = thread_time()

    def finish(self) -> Trace:
        """Collective."""
        self.rounds.append(thread_time() - self._since)
        untraced = Ranks(self.comm)
        rounds = np.array(self.rounds)
        work_seconds = np.array(untraced.allgather(rounds.sum()))
        untraced.allreduce(rounds, "MAX")
        traffic = {
            kind: np.array([(size, calls) for (of, size), calls in (+self._calls).items() if of == kind])
            for kind in self.collectives
        }
        return Trace(float(rounds.sum()), work_seconds, traffic)

    def share(self, value: Any, root: int = 0) -> Any:
        """Blocks of rows travel this way, and their size is known only once they have arrived."""
        value = super().share(value, root)
        if self.size > 1:
            arrays: list[pickle.PickleBuffer] = []
            nbytes = len(pickle.dumps(value, 5, buffer_callback=arrays.append))
            self._calls["share", 0] -= 1
            self._calls["share", nbytes + sum(array.raw().nbytes for array in arrays)] += 1
            self._since = thread_time()
        return value

    def _collective(self, kind: str, nbytes: int = 0) -> AbstractContextManager[None]:
        self.rounds.append(thread_time() - self._since)
        self._calls[kind, nbytes] += 1
        self._waiting = super()._collective(kind, nbytes)
        return self

    def __enter__(self) -> None:
        self._waiting.__enter__()

    def __exit__(self, *failure: Any) -> None:
        self._waiting.__exit__(*failure)
        self._since = thread_time()


def measure_costs(comm: Any) -> Costs:
    """Collective. Only ranks with a core each give a meaningful answer."""
    costs: dict[str, list[float]] = {}
    for size in MESSAGE_BYTES:
        for kind, call in _calls_of_size(int(size)).items():
            calls = int(np.clip(2**20 // size, 2, 40))
            batches = [_seconds_per_call(comm, call, calls) for _ in range(_BATCHES)]
            costs.setdefault(kind, []).append(float(np.median(batches)))
    return {kind: np.array(seconds) for kind, seconds in costs.items()}


def collective_seconds(traffic: Traffic, ranks: int, costs: Costs, timed_on: int) -> float:
    """The cost of this traffic. Past the ranks it was timed on, it grows with the depth of a binary tree."""
    total = 0.0
    for kind, table in traffic.items():
        sizes, calls = table.T
        beyond = np.maximum(1, sizes / MESSAGE_BYTES[-1])
        total += float(calls @ (np.interp(sizes, MESSAGE_BYTES, costs[kind]) * beyond))
    return total * math.ceil(math.log2(ranks)) / math.ceil(math.log2(timed_on))


def _calls_of_size(size: int) -> dict[str, Callable[[Ranks], object]]:
    offers, numbers = np.zeros(size // SCORE_INDEX.itemsize, SCORE_INDEX), np.zeros(size // 8)
    return {
        "maxloc": lambda ranks: ranks.maxloc(offers),
        "allreduce": lambda ranks: ranks.allreduce(numbers),
        "broadcast": lambda ranks: ranks.broadcast(numbers),
        "share": lambda ranks: ranks.share(numbers),
        # These carry little, and state no size.
        "scatter": lambda ranks: ranks.scatter([None] * ranks.size if ranks.is_root else None),
        "gather": lambda ranks: ranks.gather(None),
        "allgather": lambda ranks: ranks.allgather(None),
    }


def _seconds_per_call(comm: Any, call: Callable[[Ranks], object], calls: int) -> float:
    """What a call takes, less what a trace of it already counts as work, such as the tracing itself."""
    ranks = Ranks(comm)
    ranks.allgather(None)
    start = perf_counter()
    for _ in range(calls):
        call(ranks)
    seconds = max(ranks.allgather(perf_counter() - start))
    traced = TracedRanks(comm)
    for _ in range(calls):
        call(traced)
    return (seconds - traced.finish().slowest_seconds) / calls
