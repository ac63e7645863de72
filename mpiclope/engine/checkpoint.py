"""Checkpoints of a fit, written on a timer and when a signal asks the job to end.

A fit is a series of *phases*, such as choosing r, the passes and regrouping. Each keeps its latest state
under its own name, and a checkpoint has the states of all so far. A phase need not watch for signals: if it
does not come here within `_SECONDS_TO_ANSWER`, the process ends, and the last checkpoint stands.

Phases may lie within a named *part* of the work, such as a replica or a point of a sweep. Groups of ranks do
parts side by side, each at its own pace, and *meet* only when a checkpoint is due.
"""

from __future__ import annotations

import hashlib
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import astuple
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from mpiclope.core.errors import Stop
from mpiclope.core.signals import signals
from mpiclope.data.clustering import Pass, Progress
from mpiclope.data.moving import even_bounds, from_root, moved, spans_in_group, spans_of

if TYPE_CHECKING:
    from mpiclope.core.mpi import Groups, Ranks
    from mpiclope.data.rows import JobRows

log = logging.getLogger(__name__)
T = TypeVar("T")

_SECONDS_TO_ANSWER = 3
_MOST_SHARE = 0.01  # of the job's time goes to checkpoints, however short the interval or slow the disk
_PASSES = "passes"  # the phase's name
_OF_PART = ": "  # between the name of a part and that of a phase in it
PASS = np.dtype(
    [("moves", np.int64), ("profit", np.float64), ("n_clusters", np.int64), ("seconds", np.float64)]
)
_COUNTERS = ("position", "moves", "best_replica", "seconds")


class NoCheckpoints:
    """What the phases of a fit call, here to no effect.

    Methods are collective over the whole job or, in the work of `side_by_side`, over the group that does it.
    """

    def keep(self, phase: str, labels: np.ndarray | None = None, **values: Any) -> None:
        """Call it after each round. It writes a checkpoint if one is due, and stops all ranks on a signal.

        `values` are the numbers, texts and arrays that all ranks know, and `labels` are those of this rank's
        rows. They are not copied, so change none of them afterwards.
        """

    def recall(self, phase: str, rows: JobRows[Any] | None = None) -> dict[str, Any] | None:
        """What the phase last kept, on every rank. The key "labels" has those of this rank's `rows`."""
        return None

    def due(self) -> bool:
        """Whether to call `save` now."""
        return False

    def save(self, progress: Progress) -> None:
        """Writes the state of the passes, which is too costly to work out after every block."""

    def hold(self, progress: Progress) -> None:
        """Local. The passes have ended, and the checkpoints of later phases are to have this state."""

    def load(self, rows: JobRows[Any]) -> Progress | None:
        """The passes to resume, if there are any, with the labels of this rank's rows."""
        return None

    @contextmanager
    def within(self, part: str) -> Iterator[None]:
        """Local. The phases of the block belong to this part, and are forgotten at its end."""
        yield

    def side_by_side(self, groups: Groups, parts: Sequence[str], work: Callable[[int], T]) -> list[T]:
        """Group n % count does `work(n)` within the nth part. Each rank gets the results of its own group.

        The phases stay with that group, and in the checkpoints, until `forget`.
        """
        return groups.together(lambda: list(map(work, range(groups.number, len(parts), groups.count))))

    def forget(self, part: str) -> None:
        """Local."""


NO_CHECKPOINTS = NoCheckpoints()


class _Kept(NamedTuple):
    """A phase's latest state."""

    ranks: Ranks  # those that have it
    values: dict[str, Any]
    labels: np.ndarray | None  # this rank's run of them


class Checkpoints(NoCheckpoints, ExitStack):
    """A context manager that catches the signals. Only the root touches `path`.

    `identity` says which input and settings a checkpoint is good for.
    """

    def __init__(
        self,
        ranks: Ranks,
        path: Path,
        identity: str,
        every: float,
        resume: bool,
        as_in_version_1: Callable[[], str] = str,
    ) -> None:
        """`as_in_version_1` is collective, and gives the identity that such a checkpoint of this fit has."""
        super().__init__()
        self._ranks, self._path, self._identity, self._old_identity = ranks, path, identity, as_in_version_1
        self._every, self._resume = every, resume
        self._phases: dict[str, _Kept] = {}
        self._prefix = ""  # of the names of the present part's phases
        self._teams = [ranks]  # the job, and then each smaller group that this rank now works in
        self._agreed, self._has_stopped = 0, False

    def __enter__(self) -> Checkpoints:
        from mpiclope.records import checkpoint as record

        if found := self._ranks.from_root(lambda: record.load(self._path)):
            self._take_up(found)
        self._found = _fingerprint({name: kept.values for name, kept in self._phases.items()})
        self.enter_context(signals.catching())
        signals.checkpoint = self._path if self._phases else None
        signals.allow(_SECONDS_TO_ANSWER)
        self._next = monotonic() + self._every
        return self

    def keep(self, phase: str, labels: np.ndarray | None = None, **values: Any) -> None:
        self._hold(phase, labels, values)
        if self.due():
            self._checkpoint()

    def recall(self, phase: str, rows: JobRows[Any] | None = None) -> dict[str, Any] | None:
        if (kept := self._phases.get(self._prefix + phase)) is None:
            return None
        if rows is None or kept.labels is None:
            return dict(kept.values)
        return kept.values | {"labels": _respread(self._teams[-1], kept.labels, lambda _: rows.spans)}

    def due(self) -> bool:
        """A signal may reach only some ranks, and at different times, so they agree on it here."""
        team = self._teams[-1]
        with team.clock.phase("checkpoint"):
            wishes = np.array([signals.caught, team.is_root and monotonic() >= self._next])
            team.allreduce(wishes, "MAX")
        self._agreed, self._asked = int(wishes[0]), monotonic()
        if wishes.any() and team is self._ranks:
            signals.allow(math.inf)
        return bool(wishes.any())

    def save(self, progress: Progress) -> None:
        self.hold(progress)
        self._checkpoint()

    def hold(self, progress: Progress) -> None:
        counters = {name: getattr(progress, name) for name in _COUNTERS}
        passes = np.array(list(map(astuple, progress.passes)), PASS)
        self._hold(_PASSES, progress.labels, counters | {"power": progress.lookup, "passes": passes})

    def load(self, rows: JobRows[Any]) -> Progress | None:
        if (kept := self.recall(_PASSES, rows)) is None:
            return None
        passes = [Pass(*record) for record in kept["passes"].tolist()]
        return Progress(kept["labels"], kept["power"], passes, **{name: kept[name] for name in _COUNTERS})

    @contextmanager
    def within(self, part: str) -> Iterator[None]:
        with self._named(part):
            yield
        self.forget(part)

    def side_by_side(self, groups: Groups, parts: Sequence[str], work: Callable[[int], T]) -> list[T]:
        for number, part in enumerate(parts):
            for name in self._names_in(part):
                self._hand_over(name, groups, number % groups.count)

        def do(number: int) -> T:
            with self._named(parts[number]):
                return work(number)

        def do_all() -> list[T]:
            self._teams.append(groups.members)
            try:
                results = list(map(do, range(groups.number, len(parts), groups.count)))
            except Stop as stop:
                if groups.all_know_of(stop):
                    self._await_other_groups()
                raise
            self._await_other_groups()
            return results

        return groups.together(do_all)

    def forget(self, part: str) -> None:
        for name in self._names_in(part):
            del self._phases[name]

    def discard(self) -> None:
        """Local, for the root, once every output has been written."""
        signals.allow(math.inf)
        self._path.unlink(missing_ok=True)

    @contextmanager
    def _named(self, part: str) -> Iterator[None]:
        outer, self._prefix = self._prefix, self._prefix + part + _OF_PART
        try:
            yield
        finally:
            self._prefix = outer

    def _names_in(self, part: str) -> list[str]:
        return sorted(name for name in self._phases if name.startswith(self._prefix + part + _OF_PART))

    def _hold(self, phase: str, labels: np.ndarray | None, values: dict[str, Any]) -> None:
        self._phases[self._prefix + phase] = _Kept(self._teams[-1], values, labels)

    def _hand_over(self, name: str, groups: Groups, group: int) -> None:
        """A phase that was read from the checkpoint goes to the group that continues it."""
        team, values, labels = self._phases.pop(name)
        if labels is not None:
            labels = _respread(team, labels, lambda n_rows: spans_in_group(groups, group, n_rows))
        if group == groups.number:
            self._phases[name] = _Kept(groups.members, values, labels)

    def _await_other_groups(self) -> None:
        """This group has finished, and takes part in the checkpoints of those that have not."""
        self._teams.pop()
        while not self._has_stopped and _anyone(self._teams[-1], False):
            self._agreed, self._asked = 0, monotonic()
            self._checkpoint()

    def _checkpoint(self) -> None:
        """The present team calls it, and is joined by all others."""
        ranks, cost = self._ranks, monotonic() - self._asked
        with ranks.clock.phase("checkpoint"):
            for team in reversed(self._teams[:-1]):
                _anyone(team, True)
            signals.allow(math.inf)
            self._has_stopped, began = True, monotonic()  # unless it gets to the end
            self._store()
            most = np.array([max(self._agreed, signals.caught), cost + monotonic() - began])
            ranks.allreduce(most, "MAX")
        signals.checkpoint = self._path
        if most[0]:
            where = _place({name: kept.values for name, kept in self._phases.items()})
            stop = signals.stop(int(most[0]), f" {where}" if where.startswith("in pass") else "")
            stop.agreed = True
            raise stop
        signals.allow(_SECONDS_TO_ANSWER)
        self._has_stopped, self._next = False, monotonic() + max(self._every, most[1] / _MOST_SHARE)

    def _store(self) -> None:
        ranks, phases = self._ranks, self._phases.items()
        values = {name: kept.values for name, kept in phases if kept.ranks.is_root}
        for others in ranks.gather({} if ranks.is_root else values):
            values |= others
        blocks = (
            (name, kept.labels[block])
            for name, kept in phases
            if kept.labels is not None
            for block in ranks.memory.slices(len(kept.labels))
        )
        ranks.stream_to_root(blocks, lambda labels: self._write(values, labels))
        signals.has_progressed = ranks.from_root(lambda: _fingerprint(values) != self._found)

    def _write(self, values: dict[str, dict[str, Any]], labels: Iterator[tuple[str, np.ndarray]]) -> None:
        from mpiclope.records import checkpoint as record

        record.save(self._path, self._identity, values, labels)

    def _take_up(self, found: Any) -> None:
        from mpiclope.records import checkpoint as record

        ranks = self._ranks
        # Without `resume` too: a file that is not this fit's checkpoint must not be written over.
        if found.identity != (self._identity if found.version > 1 else self._old_identity()):
            ranks.refuse(
                f"the checkpoint {self._path} is of another fit ({found.identity}), "
                f"not of this one ({self._identity}): delete it, or choose another output"
            )
        if not self._resume:
            log.info(f"starting afresh; --resume would have continued from {self._path}")
            return
        log.info(f"resuming {_place(found.values)} from {self._path}")
        self._phases = {name: _Kept(ranks, values, None) for name, values in found.values.items()}
        for name, n_rows in found.n_labels.items():
            wanted, nothing = spans_of(even_bounds(n_rows, ranks.size)), np.empty(0, np.int32)
            with record.labels(self._path, name) if ranks.is_root else nullcontext(nothing) as stored:
                self._phases[name] = self._phases[name]._replace(labels=from_root(ranks, stored, wanted))


def _anyone(team: Ranks, wants_checkpoint: bool) -> bool:
    """Collective. A team's groups meet here, both those that want a checkpoint and those that are done."""
    wishes = np.array([int(wants_checkpoint)])
    team.allreduce(wishes, "MAX")
    return bool(wishes[0])


def _respread(ranks: Ranks, labels: np.ndarray, spans_for: Callable[[int], np.ndarray]) -> np.ndarray:
    """Collective. `spans_for` says, given the number of rows, which of them each rank is to have."""
    bounds = np.cumsum([0, *ranks.allgather(len(labels))])
    return moved(ranks, labels, spans_of(bounds), spans_for(int(bounds[-1])))


def _place(phases: dict[str, dict[str, Any]]) -> str:
    """Like "in pass 3" or "the polishing"."""
    name = ["work", *(name for name in phases if _OF_PART not in name)][-1]
    return f"in pass {len(phases[name]['passes']) + 1}" if name == _PASSES else f"the {name}"


def _fingerprint(phases: dict[str, dict[str, Any]]) -> bytes:
    """It changes with any work that was done, but not with the time that was spent."""
    total = hashlib.sha256()
    for phase, values in sorted(phases.items()):
        for key in sorted(values.keys() - {"seconds"}):
            total.update(f"{phase} {key}".encode() + np.asarray(values[key]).tobytes())
    return total.digest()
