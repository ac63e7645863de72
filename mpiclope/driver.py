"""Runs CLOPE's passes. Rank 0 owns the transactions and their order, and sends them out in blocks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from time import perf_counter
from typing import NamedTuple

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Clustering, Pass, Progress
from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.engine.checkpoint import Checkpoints
from mpiclope.engine.layouts import BasketLayout, Layout, Order, layout_for
from mpiclope.engine.pacing import Pacing, may_share
from mpiclope.kernels.numbering import by_age, by_first_appearance
from mpiclope.methods.replicas import Replicas
from mpiclope.options.fit import Settings
from mpiclope.partition import Partition

_LEAST_BLOCK, _MOST_BLOCK, _BLOCKS_A_PASS = 8192, 65536, 32
_LAST_VISIT = 2**31 - 3  # ages travel as MAXLOC's int
MAX_ROWS = 2**30


class Plan(NamedTuple):
    """What the root tells every rank before the first pass."""

    layout: Layout
    n_placed: int  # the rows of an order: all but the empty ones
    window: int | None


class Driver:
    """Methods are collective unless they say otherwise. Transactions, orders and labels are the root's."""

    def __init__(self, ranks: Ranks, transactions: Transactions | None, plan: Plan) -> None:
        self.ranks, self.transactions = ranks, transactions
        self.layout, self.n_steps = plan.layout, plan.n_placed
        self.pacing = Pacing(ranks.size, plan.n_placed, plan.window)
        self.most_held = 0
        self._block_rows = min(max(plan.n_placed // _BLOCKS_A_PASS, _LEAST_BLOCK), _MOST_BLOCK)
        self._block_rows += -self._block_rows % (plan.window or 1)
        with ranks.clock.phase("prepare"):
            self._rows = None if transactions is None else plan.layout.encode(transactions)

    def start(self, order: Order, labels: np.ndarray, histograms: Histograms | None = None) -> None:
        """Takes up the clusters of these labels, numbered from the oldest on, to visit rows in this order."""
        with self.ranks.clock.phase("prepare"):
            self._order = order
            if self.transactions is None:
                in_order = np.empty(self.n_steps, np.int32)
            else:
                in_order = labels.copy() if isinstance(order, range) else labels[order]
                histograms = Histograms.of(self.transactions, labels) if histograms is None else histograms
            self._partition = Partition(self.ranks, self.layout, histograms, in_order, self.pacing)

    def sweep(self, progress: Progress) -> Iterator[None]:
        """Visits the rest of the order. Pauses after each block, with the position and moves up to date."""
        while (first := progress.position) < self.n_steps:
            last = min(first - first % self._block_rows + self._block_rows, self.n_steps)
            if self._partition.needs_dealing or self._partition.next_visit + last - first > _LAST_VISIT:
                self.start(self._order, self.labels())
            rows = None if self._rows is None else self.layout.take(self._rows, self._order[first:last])
            progress.moves += self._partition.visit(rows, first, last)
            progress.position = last
            yield
        self.most_held = max(self.most_held, int(self._partition.loads[self.ranks.rank]))

    def outcome(self) -> tuple[float, int]:
        """The profit and the number of clusters."""
        return self._partition.total_worth() / max(self.n_steps, 1), self._partition.n_clusters

    def ages(self) -> np.ndarray:
        """Local. On the root, the age of each input row's cluster, or -1; elsewhere nothing."""
        if self.transactions is None:
            return np.empty(0, np.int32)
        if isinstance(self._order, range):
            return self._partition.ages
        ages = np.full(len(self.transactions), -1, np.int32)
        ages[self._order] = self._partition.ages
        return ages

    def labels(self) -> np.ndarray:
        """Local. `ages`, renumbered from 0 on."""
        return by_age(self.ages(), self._partition.n_clusters)


def cluster(
    ranks: Ranks,
    transactions: Transactions | None,
    settings: Settings,
    *,
    start: np.ndarray | None = None,
    on_pass: Callable[[int, Pass], None] | None = None,
    on_progress: Callable[[int, int, int], None] | None = None,
    checkpoints: Checkpoints | None = None,
) -> Clustering:
    """Collective. Passes until nothing moves. Only the root passes `transactions`, and only it gets labels.

    `start` is the root's labels to refine: -1 for a row not yet placed, and the lower, the older.
    The root calls `on_pass(number, record)` and `on_progress(number, steps done, steps)`.
    """
    progress = (checkpoints and checkpoints.load()) or Progress(_first_labels(transactions, start))
    plan, order = prepare(ranks, transactions, settings, progress.lookup)
    progress.lookup = plan.layout.lookup
    runner: Driver | Replicas
    if settings.n_blocks or settings.n_shuffles:
        runner = Replicas(ranks, transactions, settings, lambda group, rows: Driver(group, rows, plan))
    else:
        runner = Driver(ranks, transactions, plan)
    runner.start(order, progress.labels)
    passes = run_passes(runner, progress, settings.max_passes, on_pass, on_progress, checkpoints)
    labels, ages = by_first_appearance(runner.ages(), passes[-1].n_clusters)
    seniority, passes = ranks.broadcast_object((np.argsort(np.argsort(ages)), passes))
    held = ranks.allgather(runner.most_held)
    if isinstance(runner, Replicas):
        runner.free()
    return Clustering(labels, seniority, passes[-1].profit, passes, passes[-1].moves == 0, held)


def prepare(
    ranks: Ranks, transactions: Transactions | None, settings: Settings, lookup: np.ndarray | None = None
) -> tuple[Plan, Order]:
    """Collective. The plan, on every rank, and the order, on the root. `lookup` is a table to keep using."""

    def plan() -> Plan:
        assert transactions is not None and settings.repulsion is not None
        if len(transactions) > MAX_ROWS:
            raise InputError(f"at most {MAX_ROWS:,} transactions can be clustered, not {len(transactions):,}")
        layout = layout_for(transactions, settings.weighted)(transactions, settings.repulsion, lookup)
        return Plan(layout, len(order), settings.window)

    with ranks.clock.phase("prepare"):
        order = _order(transactions, settings)
        return ranks.from_root(plan), order


def run_passes(
    runner: Driver | Replicas,
    progress: Progress,
    max_passes: int,
    on_pass: Callable[[int, Pass], None] | None = None,
    on_progress: Callable[[int, int, int], None] | None = None,
    checkpoints: Checkpoints | None = None,
) -> list[Pass]:
    """Collective. Goes on from `progress` until a pass moves nothing, or the cap is reached."""
    passes, is_root = progress.passes, runner.ranks.is_root
    while not passes or (passes[-1].moves and len(passes) < max_passes):
        began = perf_counter() - progress.seconds
        for _ in runner.sweep(progress):
            if on_progress and is_root:
                on_progress(len(passes) + 1, progress.position, runner.n_steps)
            if checkpoints and checkpoints.due():
                checkpoints.save(replace(progress, labels=runner.labels(), seconds=perf_counter() - began))
        passes.append(Pass(progress.moves, *runner.outcome(), perf_counter() - began))
        progress = Progress(progress.labels, progress.lookup, passes)
        if on_pass and is_root:
            on_pass(len(passes), passes[-1])
    return passes


def warm_up(ranks: Ranks, transactions: Transactions | None, settings: Settings) -> None:
    """Collective. Compiles or loads the kernels that `cluster` will need, by fitting a few rows."""

    def needs() -> tuple[type[Layout], bool]:
        assert transactions is not None
        return layout_for(transactions, settings.weighted), may_share(ranks.size, len(transactions), None)

    layout, shares = ranks.from_root(needs)
    n_items = 1000 if layout is BasketLayout else 2
    rows = Transactions(np.arange(4), np.array([0, 1, 1], np.int32), n_items, np.zeros(n_items, np.int32))
    windows = [settings.window] if settings.window or not shares else [None, 2]

    def fit_each() -> None:
        for window in windows:
            tiny = replace(settings.single_order(), repulsion=2.0, window=window)
            cluster(Ranks(), rows, tiny, start=np.array([0, -1, -1]))

    ranks.compile(fit_each)


def _first_labels(transactions: Transactions | None, start: np.ndarray | None) -> np.ndarray:
    if transactions is None or start is None:
        return np.full(0 if transactions is None else len(transactions), -1, np.int32)
    placed = np.where(transactions.lengths > 0, start, -1).astype(np.int32)
    return by_age(placed, min(len(placed), int(placed.max(initial=-1)) + 1))


def _order(transactions: Transactions | None, settings: Settings) -> Order:
    """The rows that have items, in file order or shuffled."""
    if transactions is None:
        return range(0)
    filled = transactions.starts[1:] > transactions.starts[:-1]
    if settings.shuffle:
        return np.random.default_rng(settings.seed).permutation(np.flatnonzero(filled))
    return range(len(filled)) if filled.all() else np.flatnonzero(filled)
