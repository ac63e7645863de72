"""Threads for reading. The other ranks wait while one reads, so it may use several cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_THREADED_ROWS = 100_000  # with fewer rows, threads cost more than they save
_MOST_THREADS = 4  # each holds a parsed chunk ten times the size of its text, and more would wait for the GIL


def in_threads(work: Callable[[T], R], tasks: Iterable[T], rows: int = _THREADED_ROWS) -> Iterator[R]:
    """`map` in threads, which helps as Arrow and NumPy release the GIL. Few tasks run ahead, for memory."""
    if rows < _THREADED_ROWS:
        yield from map(work, tasks)
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, _MOST_THREADS)
    running: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > threads + 1:
                yield running.popleft().result()
        yield from (future.result() for future in running)
