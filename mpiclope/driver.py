"""Runs CLOPE's passes. Rank 0 owns the order of the transactions, and the others follow it block by block."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from time import perf_counter
from typing import NamedTuple, Protocol

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Clustering, Pass, Progress
from mpiclope.data.histograms import Histograms
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.engine.by_rows import ByRows
from mpiclope.engine.checkpoint import Checkpoints
from mpiclope.engine.choice import WayChoice
from mpiclope.engine.layouts import BasketLayout, EncodedRows, Layout, Order, layout_for
from mpiclope.engine.shard import History
from mpiclope.engine.ways import OnRoot, Start, Way
from mpiclope.kernels.numbering import by_age, by_first_appearance
from mpiclope.kernels.ragged import take_rows
from mpiclope.kernels.weighted import xlogx_table
from mpiclope.options.fit import Settings
from mpiclope.partition import Partition

_LEAST_BLOCK, _MOST_BLOCK, _BLOCKS_A_PASS = 8192, 65536, 32
_LAST_VISIT = 2**31 - 3  # a visit's number becomes a cluster's age, which MAXLOC sends as a C int
_FEWEST_TO_DEAL = 200_000  # items in all rows; fewer do not repay loading the kernels for dealt rows
MAX_ROWS = 2**30
_WAYS: dict[str, Callable[[Start], Way]] = {way.name: way for way in (OnRoot, ByRows, Partition)}
_NO_CLUSTERS = Histograms(
    np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int64)
)


class Setup(NamedTuple):
    """What every rank knows before the first pass."""

    settings: Settings
    layout: Layout
    n_filled: int  # the rows that have items, which are those that a pass visits
    earlier: Histograms  # clusters of rows that are not visited, from the oldest on
    memory: int | None  # the bytes that each rank may take; None if the job is too small to divide


class Runner(Protocol):
    """What `cluster` makes its passes with: a Driver, or the replicas that each have one."""

    n_steps: int
    most_held: int

    @property
    def way(self) -> str: ...
    def start(self, order: Order, labels: np.ndarray) -> None: ...
    def run_pass(self, progress: Progress) -> Iterator[None]: ...
    def outcome(self) -> tuple[float, int]: ...
    def ages(self) -> np.ndarray: ...
    def labels(self) -> np.ndarray: ...
    def close(self) -> None: ...


class Driver:
    """Methods are collective unless they say otherwise. The root owns all `rows`, with their labels."""

    def __init__(self, rows: JobRows[Rows], setup: Setup) -> None:
        self.ranks, self.transactions = rows.ranks, rows.own[:]
        self.layout, self.n_steps, self._earlier = setup.layout, setup.n_filled, setup.earlier
        self._window, self.most_held = setup.settings.window, 0
        self._choice = WayChoice(self.ranks.size, setup.settings, self.n_steps, setup.memory)
        self.way = self._choice.way
        self._block_rows = min(max(self.n_steps // _BLOCKS_A_PASS, _LEAST_BLOCK), _MOST_BLOCK)
        if self.way == "clusters":
            self._block_rows += -self._block_rows % (self._window or 1)
        self._encoded = cache(partial(self.layout.encode, self.transactions))

    def start(
        self,
        order: Order,
        labels: np.ndarray,
        histograms: Histograms | None = None,
        history: History | None = None,
    ) -> None:
        """Takes up the clusters of these labels, numbered from the oldest on, to visit rows in this order.

        A caller that has their `histograms` may pass them. A `history` keeps the rows' ceilings valid.
        """
        with self.ranks.clock.phase("prepare"):
            self._order = order = order if len(order) else range(0)
            in_order = labels[: len(order)] if isinstance(order, range) else labels[order]
            held = self._earlier + (histograms or Histograms.of(self.transactions, labels))
            block = partial(_block, self.layout, self.transactions, self._encoded, order)
            if self._choice.is_free:
                copy_bytes = self.layout.bytes_of(len(held), len(held.items))
                self._choice.make_room(self.ranks.broadcast_object(copy_bytes))
            for_all = self.ranks, self.layout, self.n_steps, self._window, self._choice.is_free
            vars(self).pop("_way", None)  # so that two sets of clusters are never held at once
            self.way = self._choice.way
            self._way = _WAYS[self.way](Start(*for_all, block, in_order, held, history))

    def run_pass(self, progress: Progress) -> Iterator[None]:
        """Visits the rest of the order. Yields after each block, with the position and moves up to date."""
        while (first := progress.position) < self.n_steps:
            last = min(first - first % self._block_rows + self._block_rows, self.n_steps)
            if self._way.is_uneven or self._way.shard.next_visit + last - first > _LAST_VISIT:
                self.start(self._order, self.labels())  # deals the clusters anew, and renumbers the ages
            elif self.way != self._choice.way:
                self.start(self._order, self.labels(), history=self._way.history())
            moves = self._way.visit(first, last)
            progress.moves, progress.position = progress.moves + moves, last
            self._choice.after_block(self._way, first, last, moves)
            yield
        self.most_held = max(self.most_held, self._way.shard.n_held)

    def outcome(self) -> tuple[float, int]:
        """The profit and the number of clusters."""
        n_placed = self.n_steps + int(self._earlier.sizes.sum())
        return self._way.total_worth() / max(n_placed, 1), self._way.n_clusters

    def ages(self) -> np.ndarray:
        """The age of each own row's cluster, or -1."""
        in_order = self._way.ages()
        if isinstance(self._order, range) and len(in_order) == len(self.transactions):
            return in_order
        ages = np.full(len(self.transactions), -1, np.int32)
        ages[self._order] = in_order
        return ages

    def labels(self) -> np.ndarray:
        """`ages`, renumbered from 0 on."""
        return by_age(_after(self._earlier, self.ages()), self._way.n_clusters)[len(self._earlier) :]

    def close(self) -> None:
        """A Driver holds nothing that needs freeing."""


def cluster(
    rows: JobRows[Rows],
    settings: Settings,
    *,
    start: np.ndarray | None = None,
    earlier: Histograms = _NO_CLUSTERS,
    runner_type: Callable[[JobRows[Rows], Setup], Runner] = Driver,
    on_pass: Callable[[int, Pass], None] | None = None,
    on_progress: Callable[[int, int, int], None] | None = None,
    checkpoints: Checkpoints | None = None,
) -> Clustering:
    """Collective. Makes passes until one moves nothing. Each rank gets the labels of its own rows.

    `start` has labels to refine: -1 for a row not yet placed, and otherwise the lower, the older.
    `earlier` has clusters of other rows, from the oldest on, for these to join. They keep their numbers.
    The root calls `on_pass(number, record)` and `on_progress(number, steps done, steps)`.
    """
    ranks, whole = rows.ranks, rows.gathered()
    whole = replace(whole, own=(own := whole.own[:]))
    start = None if start is None else whole.fetch(start, rows)
    progress = (checkpoints and checkpoints.load(whole)) or Progress(_first_labels(own, start))
    with ranks.clock.phase("prepare"):
        order = _order(own, settings)
        layout, n_filled = ranks.from_root(lambda: (_layout(own, settings, earlier, progress), len(order)))
    runner = runner_type(whole, Setup(settings, layout, n_filled, earlier, _memory(rows, settings)))
    runner.start(order, progress.labels)
    passes = progress.passes
    while not passes or (passes[-1].moves and len(passes) < settings.max_passes):
        began = perf_counter() - progress.seconds
        for _ in runner.run_pass(progress):
            if on_progress and ranks.is_root:
                on_progress(len(passes) + 1, progress.position, runner.n_steps)
            if checkpoints and checkpoints.due():
                seconds = perf_counter() - began
                checkpoints.save(
                    replace(progress, labels=runner.labels(), lookup=layout.lookup, seconds=seconds)
                )
        passes.append(Pass(progress.moves, *runner.outcome(), perf_counter() - began))
        progress = Progress(progress.labels, passes=passes)
        if on_pass and ranks.is_root:
            on_pass(len(passes), passes[-1])

    labels, ages = by_first_appearance(_after(earlier, runner.ages()), passes[-1].n_clusters)
    seniority = np.empty(len(ages), np.int64)
    seniority[np.argsort(ages)] = np.arange(len(ages))
    ages, passes = ranks.broadcast_object((seniority, passes))
    held, way = ranks.allgather(runner.most_held), ranks.broadcast_object(runner.way)
    runner.close()
    own_labels = rows.fetch(labels[len(earlier) :], whole)
    return Clustering(own_labels, ages, passes[-1].profit, passes, passes[-1].moves == 0, held, way)


def warm_up(rows: JobRows[Rows], settings: Settings) -> None:
    """Collective. Compiles or loads the kernels that `cluster` will need, by fitting a few rows."""
    layout = rows.ranks.from_root(lambda: layout_for(rows.own, settings.weighted))
    n_items = 1000 if layout is BasketLayout else 2
    few = Transactions(np.arange(4), np.array([0, 1, 1], np.int32), n_items, np.zeros(n_items, np.int32))
    may_change = _memory(rows, settings) is not None

    def fit_each() -> None:
        for way in ("auto", "rows") if may_change else (settings.distribute,):
            tiny = replace(settings, repulsion=2.0, distribute=way)
            cluster(JobRows.of(Ranks(), few), tiny, start=np.array([0, -1, -1]))

    rows.ranks.compile(fit_each)


def _memory(rows: JobRows[Rows], settings: Settings) -> int | None:
    """Collective. It is measured on the whole job, since groups of replicas may be on one node."""
    may_choose = settings.way is None and rows.ranks.size > 1 and rows.n_cells >= _FEWEST_TO_DEAL
    return min(rows.ranks.allgather(rows.ranks.memory.room)) if may_choose else None


def _layout(
    transactions: Transactions, settings: Settings, earlier: Histograms, progress: Progress
) -> Layout:
    assert settings.repulsion is not None
    if len(transactions) > MAX_ROWS:
        raise InputError(f"at most {MAX_ROWS:,} transactions can be clustered, not {len(transactions):,}")
    lookup = progress.lookup
    if settings.weighted and len(earlier):  # the counts can pass the number of rows that are here
        lookup = xlogx_table(len(transactions) + int(earlier.sizes.sum()) + 2)
    return layout_for(transactions, settings.weighted)(transactions, settings.repulsion, lookup)


def _block(
    layout: Layout,
    transactions: Transactions,
    encoded: Callable[[], EncodedRows],
    order: Order,
    first: int,
    last: int,
) -> EncodedRows:
    """In file order, rows are encoded a block at a time, so that the root need not keep those it deals."""
    if isinstance(order, range):
        return layout.encode(transactions[first:last])
    return take_rows(*encoded(), order[first:last])


def _after(earlier: Histograms, ages: np.ndarray) -> np.ndarray:
    """Puts a row for each earlier cluster first, so that it keeps its number even if no row joins it."""
    return np.concatenate((np.arange(len(earlier), dtype=np.int32), ages)) if len(earlier) else ages


def _first_labels(transactions: Transactions, start: np.ndarray | None) -> np.ndarray:
    if start is None:
        return np.full(len(transactions), -1, np.int32)
    placed = np.where(transactions.lengths > 0, start, -1).astype(np.int32)
    return by_age(placed, min(len(placed), int(placed.max(initial=-1)) + 1))


def _order(transactions: Transactions, settings: Settings) -> Order:
    """The rows that have items, in file order or shuffled."""
    filled = transactions.starts[1:] > transactions.starts[:-1]
    if settings.shuffle:
        return np.random.default_rng(settings.seed).permutation(np.flatnonzero(filled))
    return range(len(filled)) if filled.all() else np.flatnonzero(filled)
