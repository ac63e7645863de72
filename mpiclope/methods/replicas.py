"""p-CLOPE and RW-CLOPE: a pass tries many orders from the same clusters, and keeps the highest profit.

The ranks split into groups that each run one replica at a time, with an ordinary driver. A replica's
order follows from the seed, the pass and its number alone, so it does not matter which group runs it.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from mpiclope import driver
from mpiclope.data.clustering import Clustering, Progress
from mpiclope.data.copies import Copies
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.engine.checkpoint import NO_CHECKPOINTS, NoCheckpoints
from mpiclope.engine.order import Order, asked_sequence
from mpiclope.engine.placement import Placement
from mpiclope.options.fit import Settings


def cluster(rows: JobRows[Rows], settings: Settings, **keywords: Any) -> Clustering:
    """Collective. `driver.cluster`, with replicas if the settings ask for them."""
    if settings.n_blocks or settings.n_shuffles:
        keywords["runner_type"] = partial(Replicas, checkpoints=keywords.get("checkpoints", NO_CHECKPOINTS))
    return driver.cluster(rows, settings, **keywords)


class _Result(NamedTuple):
    """Of one replica. As tuples compare, the best is the greatest."""

    profit: float
    earliness: int  # minus the replica's number, so that the first wins a tie
    moves: int
    n_clusters: int
    group: int


class Replicas:
    """Stands in for a Driver, and each step of its pass is a replica. Methods are collective, as there."""

    def __init__(
        self, rows: JobRows[Rows], setup: driver.Setup, checkpoints: NoCheckpoints = NO_CHECKPOINTS
    ) -> None:
        self._rows, self._setup, self._checkpoints, settings = rows, setup, checkpoints, setup.settings
        self.n_steps, self.most_held = settings.n_shuffles or math.factorial(settings.n_blocks), 0
        self._copies = Copies(rows, self.n_steps)
        self._driver = driver.Driver(self._copies.rows, setup, reorders=True)

    @property
    def way(self) -> str:
        return self._driver.way

    def start(self, labels: np.ndarray | None) -> None:
        self._labels = (
            self._rows.ranks.memory.full(len(self._rows.own), -1, np.int32) if labels is None else labels
        )

    def run_pass(self, progress: Progress) -> Iterator[None]:
        """Runs the rest of the replicas. Yields each time that every group has run one."""
        ranks, copies, groups = self._rows.ranks, self._copies, self._copies.groups
        placement = Placement(copies.rows, copies.of(self._labels), self._setup.earlier)
        waiting = list(range(progress.position, self.n_steps))
        if progress.position:  # the best so far has only to be read from the checkpoint
            waiting.insert(0, progress.best_replica)
        best, best_labels, began = None, None, perf_counter() - progress.seconds
        while batch := waiting[: groups.count]:
            del waiting[: groups.count]
            lookup, seconds = self._setup.layout.lookup, perf_counter() - began
            self._checkpoints.hold(replace(progress, labels=self._labels, lookup=lookup, seconds=seconds))
            run = partial(self._run, batch, len(progress.passes), placement)
            own = self._checkpoints.side_by_side(groups, list(map(_part, batch)), run)
            mine, labels = own[0] if own else (None, None)
            self._best = best = max(filter(None, [best, *ranks.allgather(mine)]))
            best_labels = labels if best == mine else best_labels
            for loser in {*batch, progress.best_replica} - {-best.earliness}:
                self._checkpoints.forget(_part(loser))
            progress.position, progress.best_replica = max(progress.position, batch[-1] + 1), -best.earliness
            yield
            if best.moves == 0:
                break  # if one order moves no row, then no order does
        self._checkpoints.forget(_part(progress.best_replica))
        progress.moves, self.most_held = self._best.moves, self._driver.most_held
        self._labels = copies.back_from(self._best.group, best_labels)

    def outcome(self) -> tuple[float, int]:
        return self._best.profit, self._best.n_clusters

    def labels(self) -> np.ndarray:
        """Those of the last finished pass."""
        return self._labels

    def close(self) -> None:
        self._driver.close()
        self._copies.groups.free()

    def _run(
        self, batch: list[int], pass_number: int, placement: Placement, group: int
    ) -> tuple[_Result, np.ndarray]:
        """Collective in this group, which runs its replica of the batch, or the rest of it."""
        rows, checkpoints = self._copies.rows, self._checkpoints
        if progress := checkpoints.load(rows):
            placement = Placement(rows, progress.labels, self._setup.earlier)
        progress = progress or Progress(self._labels, lookup=np.empty(0))  # the pass has the real one
        self._driver.take_up(Order(rows, partial(self._sequence, batch[group], pass_number)), placement)
        for _ in self._driver.run_pass(progress):
            if checkpoints.due():
                checkpoints.save(replace(progress, labels=self._driver.labels()))
        labels, (profit, n_clusters) = self._driver.labels(), self._driver.outcome()
        checkpoints.hold(replace(progress, labels=labels))
        return _Result(profit, -batch[group], progress.moves, n_clusters, group), labels

    def _sequence(self, replica: int, pass_number: int) -> np.ndarray:
        """Local. The row at each position of this replica's order."""
        settings = self._setup.settings
        sequence = asked_sequence(self._driver.n_steps, settings)
        if settings.n_shuffles:
            np.random.default_rng([settings.seed, pass_number, replica]).shuffle(sequence)
            return sequence
        blocks = np.array_split(sequence, settings.n_blocks)
        return np.concatenate([blocks[turn] for turn in _permutation(len(blocks), replica)])


def _part(replica: int) -> str:
    return f"replica {replica}"


def _permutation(size: int, number: int) -> list[int]:
    """The one at this place in lexicographic order."""
    left = list(range(size))
    return [left.pop(number // math.factorial(n - 1) % n) for n in range(size, 0, -1)]
