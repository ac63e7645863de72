"""Threads and memory while reading. The other ranks wait for rank 0, so it uses every core it may."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

TALL = 100_000
MOST_THREADS = 4  # each holds a parsed block of ten times its text, and more would wait for the GIL


def in_threads(work: Callable[[T], R], tasks: Iterable[T], rows: int = TALL) -> Iterator[R]:
    """`map`, taking few tasks ahead, if so many rows repay threads. Arrow and NumPy free the GIL."""
    if rows < TALL:
        yield from map(work, tasks)
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, MOST_THREADS)
    running: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > threads + 1:
                yield running.popleft().result()
        yield from (future.result() for future in running)
