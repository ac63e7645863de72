"""Threads for reading, on the cores that no other rank needs."""

import os
import platform
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

from mpiclope.core.mpi import Ranks

T = TypeVar("T")
R = TypeVar("R")

THREADED_ROWS = 100_000  # with fewer rows, threads cost more than they save
_MOST_THREADS = 4  # more would wait for the GIL
_THREAD_BYTES = 128 << 20  # of a rank's room for each thread, whose chunk takes twenty times its text


def count_threads(ranks: Ranks) -> int:
    """Collective. This rank's part of the cores that it may run on."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
    places = ranks.allgather((platform.node(), cores))
    sharing = sum(node == platform.node() and not cores.isdisjoint(theirs) for node, theirs in places)
    affordable = _MOST_THREADS if ranks.memory.limit is None else ranks.memory.room // _THREAD_BYTES
    return max(min(len(cores) // sharing, affordable, _MOST_THREADS), 1)


def in_threads(work: Callable[[T], R], tasks: Iterable[T], threads: int) -> Iterator[R]:
    """`map` in threads, which helps as Arrow and NumPy release the GIL. Few tasks run ahead, for memory."""
    tasks = iter(tasks)
    first = list(islice(tasks, min(threads, 2)))
    has_company, tasks = len(first) > 1, chain(iter(first), tasks)
    del first
    if not has_company:
        yield from map(work, tasks)
        return
    running: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
