"""Runs CLOPE's passes. Rank 0 owns the order of the transactions, and the others follow it block by block."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from time import perf_counter
from typing import NamedTuple, Protocol

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.core.text import counted
from mpiclope.data.clustering import Clustering, Pass, Progress
from mpiclope.data.histograms import Histograms
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.engine.by_rows import ByRows
from mpiclope.engine.checkpoint import NO_CHECKPOINTS, NoCheckpoints
from mpiclope.engine.choice import WayChoice, may_sift
from mpiclope.engine.deck import Deck
from mpiclope.engine.layouts import BasketLayout, Contents, EncodedRows, Layout, layout_for
from mpiclope.engine.order import Order
from mpiclope.engine.placement import Placement
from mpiclope.engine.shard import History
from mpiclope.engine.ways import OnRoot, Start, Way
from mpiclope.kernels.weighted import xlogx_table
from mpiclope.options.fit import Settings
from mpiclope.partition import Partition

_LEAST_BLOCK, _MOST_BLOCK, _BLOCKS_A_PASS = 8192, 65536, 16
_LAST_VISIT = 2**31 - 3  # a visit's number becomes a cluster's age, which MAXLOC sends as a C int
MAX_ROWS = 2**30
_WAYS: dict[str, Callable[[Start], Way]] = {way.name: way for way in (OnRoot, ByRows, Partition)}
_NO_CLUSTERS = Histograms.empty()
_NO_LABELS = np.empty(0, np.int32)


class Setup(NamedTuple):
    """What every rank knows before the first pass."""

    settings: Settings
    layout: Layout
    earlier: Histograms  # clusters of rows that are not visited, from the oldest on


class Runner(Protocol):
    """What `cluster` makes its passes with: a Driver, or the replicas that each have one."""

    n_steps: int
    most_held: int

    @property
    def way(self) -> str: ...
    def start(self, labels: np.ndarray | None) -> None: ...
    def run_pass(self, progress: Progress) -> Iterator[None]: ...
    def outcome(self) -> tuple[float, int]: ...
    def labels(self) -> np.ndarray: ...
    def close(self) -> None: ...


class Driver:
    """Methods are collective. Labels are those of a rank's own rows, numbered from the oldest cluster on."""

    def __init__(self, rows: JobRows[Rows], setup: Setup, reorders: bool = False) -> None:
        """One that `reorders` its rows again and again keeps them encoded."""
        self._rows, self._ranks, (self._settings, self._layout, self._earlier) = rows, rows.ranks, setup
        self.n_steps, self.most_held = rows.n_filled, 0
        self._choice = WayChoice(rows, self._settings)
        self.way = self._choice.way
        self._block_rows = min(max(self.n_steps // _BLOCKS_A_PASS, _LEAST_BLOCK), _MOST_BLOCK)
        if self.way == "clusters":
            self._block_rows += -self._block_rows % (self._settings.window or 1)

        def encode(first: int, last: int) -> EncodedRows:
            starts, cells = setup.layout.encode_block(rows.own, slice(first, last))
            return (
                (rows.ranks.memory.keep(starts), rows.ranks.memory.keep(cells))
                if reorders
                else (starts, cells)
            )

        self._encode = cache(encode) if reorders else encode

    def start(self, labels: np.ndarray | None) -> None:
        """Takes up the clusters of these labels, to visit the rows in the order that was asked for."""
        with self._ranks.clock.phase("prepare"):
            self.take_up(
                Order.asked(self._rows, self._settings), Placement(self._rows, labels, self._earlier)
            )

    def take_up(self, order: Order, placement: Placement, history: History | None = None) -> None:
        """`start`, with any order. A `history` keeps the rows' ceilings valid."""
        ranks, choice, deck = self._ranks, self._choice, vars(self).get("_deck")
        self.close()  # so that two sets of rows or clusters are never held at once
        with ranks.clock.phase("prepare"):
            if choice.is_free and not history:  # with one, the last block has settled this
                may_not_fit = any(ranks.allgather(self._lacks_room(placement.most_bytes(self._layout))))
                if may_not_fit and any(ranks.allgather(self._lacks_room(placement.n_bytes(self._layout)))):
                    choice.divide_clusters()
            self.way, n_hands = choice.way, 1 if choice.way == "root" else ranks.size
            deck = deck if deck and (deck.order, deck.n_hands) == (order, n_hands) else None
            self._deck: Deck = deck or Deck(order, n_hands, self._layout, self._encode)
            start = Start(
                ranks, self._layout, self._deck, self._settings.window, choice.is_free, placement, history
            )
            self._way = _WAYS[self.way](start)

    def run_pass(self, progress: Progress) -> Iterator[None]:
        """Visits the rest of the order. Yields after each block, with the position and moves up to date."""
        while (first := progress.position) < self.n_steps:
            last = min(first - first % self._block_rows + self._block_rows, self.n_steps)
            if self._way.shard.next_visit + last - first > _LAST_VISIT:
                self._restart()  # which numbers the visits anew
            elif self._way.is_uneven or self.way != self._choice.way:
                self._restart(self._way.history())
            began = perf_counter()
            moves = self._way.visit(first, last)
            progress.moves, progress.position = progress.moves + moves, last
            self._after_block(first, last, moves, perf_counter() - began)
            yield
        self.most_held = max(self.most_held, self._way.shard.n_held)

    def outcome(self) -> tuple[float, int]:
        """The profit and the number of clusters."""
        n_placed = self.n_steps + int(self._earlier.sizes.sum())
        return self._way.total_worth() / max(n_placed, 1), self._way.n_clusters

    def labels(self) -> np.ndarray:
        return self._way.labels()

    def close(self) -> None:
        """Lets go of the rows and the clusters."""
        for name in "_way", "_deck":
            vars(self).pop(name, None)

    def _restart(self, history: History | None = None) -> None:
        with self._ranks.clock.phase("prepare"):
            self.take_up(self._deck.order, Placement(self._rows, self.labels(), self._earlier), history)

    def _lacks_room(self, n_bytes: int) -> bool:
        """Local. For clusters of this size, whose arrays double as they grow."""
        return not self._ranks.memory.has_room_for(2 * n_bytes)

    def _after_block(self, first: int, last: int, moves: int, seconds: float) -> None:
        self._ranks.memory.trim()
        n_bytes = self._way.shard.n_bytes
        n_copy_bytes = n_bytes * (self._ranks.size if self.way == "clusters" else 1)
        most = np.array(
            [
                seconds,
                n_copy_bytes,
                self._lacks_room(n_bytes),
                self._choice.is_free and self._lacks_room(n_copy_bytes),
            ]
        )
        self._ranks.allreduce(most, "MAX")
        seconds, n_copy_bytes, lacks_room, lacks_room_for_a_copy = most.tolist()
        if lacks_room_for_a_copy:
            self._choice.divide_clusters()
        elif lacks_room:
            self._refuse()
        self._choice.after_block(first, last, moves, seconds, n_copy_bytes)

    def _refuse(self) -> None:
        advice = "use more ranks" if self._settings.way != "rows" else "pass --distribute clusters"
        self._ranks.refuse(
            f"{counted(self._way.n_clusters, 'cluster')} so far do not fit in a rank's memory: "
            f"raise --memory, {advice}, or lower -r for fewer clusters"
        )


def cluster(
    rows: JobRows[Rows],
    settings: Settings,
    *,
    start: np.ndarray | None = None,
    earlier: Histograms = _NO_CLUSTERS,
    runner_type: Callable[[JobRows[Rows], Setup], Runner] = Driver,
    on_pass: Callable[[int, Pass], None] | None = None,
    on_progress: Callable[[int, int, int], None] | None = None,
    checkpoints: NoCheckpoints = NO_CHECKPOINTS,
) -> Clustering:
    """Collective. Makes passes until one moves nothing. Each rank gets the labels of its own rows.

    `start` has labels to refine: -1 for a row not yet placed, and otherwise the lower, the older.
    `earlier` has clusters of other rows, from the oldest on, for these to join. They keep their numbers.
    The root calls `on_pass(number, record)` and `on_progress(number, steps done, steps)`.
    """
    ranks, progress = rows.ranks, checkpoints.load(rows)
    with ranks.clock.phase("prepare"):
        layout = _layout(rows, settings, earlier, progress.lookup if progress else None)
        runner = runner_type(rows, Setup(settings, layout, earlier))
        runner.start(progress.labels if progress else None if start is None else _closed_up(rows, start))
    progress = replace(progress, labels=_NO_LABELS) if progress else Progress(_NO_LABELS)
    passes = progress.passes
    while not passes or (passes[-1].moves and len(passes) < settings.max_passes):
        began = perf_counter() - progress.seconds
        for _ in runner.run_pass(progress):
            if on_progress and ranks.is_root:
                on_progress(len(passes) + 1, progress.position, runner.n_steps)
            if checkpoints.due():
                seconds = perf_counter() - began
                checkpoints.save(
                    replace(progress, labels=runner.labels(), lookup=layout.lookup, seconds=seconds)
                )
        passes.append(Pass(progress.moves, *runner.outcome(), perf_counter() - began))
        progress = Progress(_NO_LABELS, passes=passes)
        if on_pass and ranks.is_root:
            on_pass(len(passes), passes[-1])

    labels, held = runner.labels(), ranks.allgather(runner.most_held)
    way, passes = ranks.broadcast_object((runner.way, passes))
    runner.close()
    checkpoints.hold(Progress(labels, layout.lookup, passes))
    labels, ages = rows.by_first_appearance(labels, passes[-1].n_clusters, n_kept=len(earlier))
    return Clustering(labels, ages, passes[-1].profit, passes, passes[-1].moves == 0, held, way)


def warm_up(rows: JobRows[Rows], settings: Settings) -> None:
    """Collective. Compiles or loads the kernels that `cluster` will need, by fitting a few rows."""
    layout = layout_for(rows, settings.weighted)
    n_items = 1000 if layout is BasketLayout else 2
    few = Transactions(np.arange(4), np.array([0, 1, 1], np.int32), n_items, np.zeros(n_items, np.int32))
    ways = [settings.distribute]
    if WayChoice(rows, settings).is_free:
        ways += ["rows", "clusters"] if layout is BasketLayout else ["rows"]  # tables seldom need the other
    elif settings.way is None and may_sift(layout, rows.n_filled):
        ways.append("rows")

    def fit_each() -> None:
        for way in ways:
            tiny = replace(settings, repulsion=2.0, distribute=way)
            cluster(JobRows.of(Ranks(), few), tiny, start=np.array([0, -1, -1]))

    rows.ranks.compile(fit_each)


def _layout(
    rows: JobRows[Rows], settings: Settings, earlier: Histograms, lookup: np.ndarray | None
) -> Layout:
    """Collective."""
    if len(rows) > MAX_ROWS:
        rows.ranks.refuse(f"at most {MAX_ROWS:,} transactions can be clustered, not {len(rows):,}")
    kind, contents = layout_for(rows, settings.weighted), Contents.of(rows)

    def build() -> Layout:
        assert settings.repulsion is not None
        if settings.weighted and len(earlier):  # the counts can pass the number of rows that are here
            return kind(contents, settings.repulsion, xlogx_table(len(rows) + int(earlier.sizes.sum()) + 2))
        return kind(contents, settings.repulsion, lookup)

    return rows.ranks.from_root(build)


def _closed_up(rows: JobRows[Rows], labels: np.ndarray) -> np.ndarray:
    """Collective. With -1 for a row that has no item, and with no unused numbers."""
    placed = rows.ranks.memory.empty(len(labels), np.int32)
    for block in rows.slices():
        placed[block] = np.where(rows.own.lengths_of(block) > 0, labels[block], -1)
    return rows.renumbered(placed, np.cumsum(rows.sizes(placed) > 0) - 1)
