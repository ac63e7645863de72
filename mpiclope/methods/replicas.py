"""p-CLOPE and RW-CLOPE: a pass tries many orders from the same clusters, and keeps the highest profit.

The ranks split into groups that each run one replica at a time, with an ordinary driver. A replica's
order follows from the seed, the pass and its number alone, so it does not matter which group runs it.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mpiclope import driver
from mpiclope.core.mpi import Groups
from mpiclope.data.clustering import Clustering, Progress
from mpiclope.data.histograms import Histograms
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.engine.layouts import Order
from mpiclope.options.fit import Settings


def cluster(rows: JobRows[Rows], settings: Settings, **keywords: Any) -> Clustering:
    """Collective. `driver.cluster`, with replicas if the settings ask for them."""
    has_replicas = settings.n_blocks or settings.n_shuffles
    return driver.cluster(rows, settings, runner_type=Replicas if has_replicas else driver.Driver, **keywords)


class _Result(NamedTuple):
    """Of one replica. As tuples compare, the best is the greatest."""

    profit: float
    earliness: int  # minus the replica's number, so that the first wins a tie
    moves: int
    n_clusters: int
    group: int


class Replicas:
    """Stands in for a Driver, and each step of its pass is a replica. Methods are collective, as there."""

    def __init__(self, rows: JobRows[Rows], setup: driver.Setup) -> None:
        self.ranks, self._settings = rows.ranks, setup.settings
        self.n_steps = self._settings.n_shuffles or math.factorial(self._settings.n_blocks)
        self._groups = Groups(self.ranks, self.n_steps)
        self._driver = driver.Driver(rows.copied_to(self._groups), setup)
        self.most_held = 0

    @property
    def way(self) -> str:
        return self._driver.way

    def start(self, order: Order, labels: np.ndarray) -> None:
        self._order, self._labels = self._groups.to_leaders((np.asarray(order), labels))

    def run_pass(self, progress: Progress) -> Iterator[None]:
        """Runs the rest of the replicas. Yields each time that every group has run one."""
        groups, histograms = self._groups, Histograms.of(self._driver.transactions, self._labels)
        waiting = list(range(progress.position, self.n_steps))
        if progress.position:  # a checkpoint keeps only the number of the best so far, so it runs again
            waiting.insert(0, progress.best_replica)
        best, best_labels = None, self._labels
        for first in range(0, len(waiting), groups.count):
            batch, mine = waiting[first : first + groups.count], None
            if groups.number < len(batch):
                mine = self._run(batch[groups.number], len(progress.passes), histograms)
            self._best = best = max(filter(None, [best, *self.ranks.allgather(mine)]))
            if best == mine:
                best_labels = self._driver.labels()
            progress.position, progress.best_replica = max(progress.position, batch[-1] + 1), -best.earliness
            yield
            if best.moves == 0:
                break  # if one order moves no row, then no order does
        progress.moves, self.most_held = self._best.moves, self._driver.most_held
        self._labels = groups.to_leaders(best_labels, self._best.group)

    def outcome(self) -> tuple[float, int]:
        return self._best.profit, self._best.n_clusters

    def labels(self) -> np.ndarray:
        """Local. Those of the last finished pass, for the root, which owns the job's rows."""
        return self._labels if self.ranks.is_root else self._labels[:0]

    ages = labels

    def close(self) -> None:
        self._groups.free()

    def _run(self, replica: int, pass_number: int, histograms: Histograms) -> _Result:
        if self._settings.n_shuffles:
            rng = np.random.default_rng([self._settings.seed, pass_number, replica])
            order = rng.permutation(self._order)
        else:
            blocks = np.array_split(self._order, self._settings.n_blocks)
            order = np.concatenate([blocks[block] for block in _permutation(len(blocks), replica)])
        self._driver.start(order, self._labels, histograms)
        progress = Progress(self._labels)
        for _ in self._driver.run_pass(progress):
            pass
        profit, n_clusters = self._driver.outcome()
        return _Result(profit, -replica, progress.moves, n_clusters, self._groups.number)


def _permutation(size: int, number: int) -> list[int]:
    """The one at this place in lexicographic order."""
    left = list(range(size))
    return [left.pop(number // math.factorial(n - 1) % n) for n in range(size, 0, -1)]
