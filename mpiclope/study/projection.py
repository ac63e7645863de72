"""Projects a fit's time on as many cores as ranks, from a run that may have had fewer.

A round is the work between two collectives. With a core for each rank it lasts as long as its
slowest rank, and CPU time says how long that is even when ranks take turns on a core.
"""

from collections.abc import Callable
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.mpi import SCORE_INDEX, Ranks
from mpiclope.records.study import MESSAGE_BYTES, Costs
from mpiclope.study.tape import Player, Recorder

_BATCHES = 5


class Trace(NamedTuple):
    slowest_seconds: float  # the sum over rounds of the slowest rank's CPU time
    work_seconds: np.ndarray  # by rank: CPU time outside collectives


def trace(recorded: Recorder, work: Callable[[Ranks], object], n_turns: int = 1) -> Trace:
    """Collective. Each rank replays its part of `work`, which is what was recorded.

    Ranks go in turns, so that each has a core while it plays. One that lost its core in the middle of a
    round would come back to cold caches, and be taken for that round's slowest.
    """
    ranks = Ranks(recorded.comm)
    for turn in range(n_turns):
        if turn == ranks.rank % n_turns:
            player = Player(recorded)
            work(player)
            rounds = player.finish()
        ranks.sleep_for_all()
    work_seconds = np.array(ranks.allgather(rounds.sum()))
    ranks.allreduce(rounds, "MAX")
    return Trace(float(rounds.sum()), work_seconds)


def measure_costs(comm: Any) -> Costs:
    """Collective. Only ranks with a core each give a meaningful answer."""
    costs: dict[str, list[float]] = {}
    for size in MESSAGE_BYTES:
        for kind, call in _calls_of_size(int(size), Ranks(comm).size).items():
            calls = int(np.clip(2**20 // size, 2, 40))
            batches = [_seconds_per_call(comm, call, calls) for _ in range(_BATCHES)]
            costs.setdefault(kind, []).append(float(np.median(batches)))
    return {kind: np.array(seconds) for kind, seconds in costs.items()}


def _calls_of_size(size: int, n_ranks: int) -> dict[str, Callable[[Ranks], object]]:
    """Where each rank has a part of the message, `size` is the bytes of all parts together."""
    offers, numbers = np.zeros(size // SCORE_INDEX.itemsize, SCORE_INDEX), np.zeros(size // 8)
    part = np.zeros(max(size // n_ranks, 1), np.uint8)
    parts, joined = [part.copy() for _ in range(n_ranks)], np.tile(part, n_ranks)
    return {
        "maxloc": lambda ranks: ranks.maxloc(offers),
        "allreduce": lambda ranks: ranks.allreduce(numbers),
        "broadcast": lambda ranks: ranks.broadcast(numbers),
        "share": lambda ranks: ranks.broadcast_object(numbers),  # the name that result files have for it
        "exchange": lambda ranks: ranks.exchange(part, joined),
        "scatter": lambda ranks: ranks.scatter(parts),
        "gather": lambda ranks: ranks.gather(part),
        "alltoall": lambda ranks: ranks.alltoall(parts),
        "allgather": lambda ranks: ranks.allgather(part),
    }


def _seconds_per_call(comm: Any, call: Callable[[Ranks], object], calls: int) -> float:
    """A call's wall time, less the part that a replay counts as work, such as reading the clock."""

    def batch(ranks: Ranks) -> None:
        for _ in range(calls):
            call(ranks)

    ranks, recorder = Ranks(comm), Recorder(comm)
    batch(recorder)
    counted = trace(recorder, batch).slowest_seconds
    start = perf_counter()
    batch(ranks)
    return (max(ranks.allgather(perf_counter() - start)) - counted) / calls
