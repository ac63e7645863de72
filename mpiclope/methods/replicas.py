"""p-CLOPE and RW-CLOPE: a pass tries many orders from the same clusters, and keeps the highest profit.

The ranks split into groups that each run one replica at a time, with an ordinary driver. A replica's
order follows from the seed, the pass and its number alone, so it does not matter which group runs it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mpiclope.data.clustering import Progress
from mpiclope.data.histograms import Histograms

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.transactions import Transactions
    from mpiclope.driver import Driver
    from mpiclope.engine.layouts import Order
    from mpiclope.options.fit import Settings


class _Result(NamedTuple):
    """The best is the greatest."""

    profit: float
    earliness: int  # minus the replica's number
    moves: int
    n_clusters: int
    group: int


class Replicas:
    """Stands in for a `Driver`, with a replica for a step. Methods are collective, as there."""

    def __init__(
        self,
        ranks: Ranks,
        transactions: Transactions | None,
        settings: Settings,
        make_driver: Callable[[Ranks, Transactions | None], Driver],
    ) -> None:
        self.ranks, self._settings = ranks, settings
        self.n_steps = settings.n_shuffles or math.factorial(settings.n_blocks)
        self._n_groups = min(ranks.size, self.n_steps)
        self._group = ranks.rank % self._n_groups
        self._leads = ranks.rank < self._n_groups
        self._leaders = ranks.split(int(self._leads))  # rank g among the leaders is the root of group g
        self._driver = make_driver(ranks.split(self._group), self._leaders.broadcast_object(transactions))

    @property
    def most_held(self) -> int:
        return self._driver.most_held

    def start(self, order: Order, labels: np.ndarray) -> None:
        self._order, self._labels = self._leaders.broadcast_object((np.asarray(order), labels))

    def sweep(self, progress: Progress) -> Iterator[None]:
        """Runs the rest of the replicas. Pauses each time that every group has run one."""
        transactions = self._driver.transactions
        histograms = None if transactions is None else Histograms.of(transactions, self._labels)
        # A checkpoint keeps only the number of the best so far, so it is run again.
        waiting = [progress.best_replica] * (progress.position > 0) + [
            *range(progress.position, self.n_steps)
        ]
        results: list[_Result] = []
        best_labels = self._labels
        for first in range(0, len(waiting), self._n_groups):
            batch, mine = waiting[first : first + self._n_groups], None
            if self._group < len(batch):
                mine = self._run(batch[self._group], len(progress.passes), histograms)
            results = [max(results + [result for result in self.ranks.allgather(mine) if result])]
            if results[0] == mine:
                best_labels = self._driver.labels()
            progress.position, progress.best_replica = (
                max(progress.position, batch[-1] + 1),
                -results[0].earliness,
            )
            yield
            if results[0].moves == 0:
                break  # clusters that one order leaves alone, every order does
        self._best = results[0]
        progress.moves = self._best.moves
        if self._leads:
            self._labels = self._leaders.broadcast_object(best_labels, root=self._best.group)

    def outcome(self) -> tuple[float, int]:
        return self._best.profit, self._best.n_clusters

    def labels(self) -> np.ndarray:
        """Local. On the root, those of the last finished pass; elsewhere nothing."""
        return self._labels if self.ranks.is_root else np.empty(0, np.int32)

    ages = labels

    def free(self) -> None:
        self._leaders.free()
        self._driver.ranks.free()

    def _run(self, replica: int, pass_number: int, histograms: Histograms | None) -> _Result:
        if self._settings.n_shuffles:
            order = np.random.default_rng([self._settings.seed, pass_number, replica]).permutation(
                self._order
            )
        else:
            blocks = np.array_split(self._order, self._settings.n_blocks)
            order = np.concatenate([blocks[block] for block in _permutation(len(blocks), replica)])
        self._driver.start(order, self._labels, histograms)
        progress = Progress(self._labels)
        for _ in self._driver.sweep(progress):
            pass
        profit, n_clusters = self._driver.outcome()
        return _Result(profit, -replica, progress.moves, n_clusters, self._group)


def _permutation(size: int, number: int) -> list[int]:
    """The one at this place in lexicographic order."""
    left = list(range(size))
    return [left.pop(number // math.factorial(n - 1) % n) for n in range(size, 0, -1)]
