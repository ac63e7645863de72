"""Checkpoints of a fit, written on a timer and when a signal asks the job to end.

A fit is a series of *phases*, such as choosing r, the passes and regrouping. Each keeps its latest state
under its own name, and a checkpoint has the states of all so far. A phase need not watch for signals: if it
does not come here within `_SECONDS_TO_ANSWER`, the process ends, and the last checkpoint stands.
"""

from __future__ import annotations

import hashlib
import logging
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import astuple
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from mpiclope.core.signals import signals
from mpiclope.data.clustering import Pass, Progress
from mpiclope.data.moving import even_bounds, from_root, moved, spans_of

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.rows import JobRows

log = logging.getLogger(__name__)

_SECONDS_TO_ANSWER = 3
_MOST_SHARE = 0.01  # of the job's time goes to checkpoints, however short the interval or slow the disk
_PASSES = "passes"  # the phase's name
PASS = np.dtype(
    [("moves", np.int64), ("profit", np.float64), ("n_clusters", np.int64), ("seconds", np.float64)]
)
_COUNTERS = ("position", "moves", "best_replica", "seconds")


def is_signalled(ranks: Ranks) -> bool:
    """Collective, also for a group of the job's ranks, which can then drop its work to join a checkpoint."""
    caught = np.array([signals.caught])
    ranks.allreduce(caught, "MAX")
    signals.caught = signals.caught or int(caught[0])
    return bool(caught[0])


class NoCheckpoints:
    """What the phases of a fit call, here to no effect. Every method is collective over the whole job."""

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
    def passes_as(self, phase: str) -> Iterator[None]:
        """Local. For a later phase that makes passes too. They are kept under this name until they end."""
        yield


NO_CHECKPOINTS = NoCheckpoints()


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
        self._values: dict[str, dict[str, Any]] = {}  # by phase
        self._labels: dict[str, np.ndarray] = {}
        self._agreed, self._passes = 0, _PASSES

    def __enter__(self) -> Checkpoints:
        from mpiclope.records import checkpoint as record

        if found := self._ranks.from_root(lambda: record.load(self._path)):
            self._take_up(found)
        self._found = _fingerprint(self._values)
        self.enter_context(signals.catching())
        signals.checkpoint = self._path if self._values else None
        signals.allow(_SECONDS_TO_ANSWER)
        self._next = monotonic() + self._every
        return self

    def keep(self, phase: str, labels: np.ndarray | None = None, **values: Any) -> None:
        self._hold(phase, labels, values)
        if self.due():
            self._checkpoint("")

    def recall(self, phase: str, rows: JobRows[Any] | None = None) -> dict[str, Any] | None:
        if phase not in self._values:
            return None
        if rows is None or phase not in self._labels:
            return dict(self._values[phase])
        held = spans_of(np.cumsum([0, *self._ranks.allgather(len(self._labels[phase]))]))
        return self._values[phase] | {"labels": moved(self._ranks, self._labels[phase], held, rows.spans)}

    def due(self) -> bool:
        """A signal may reach only some ranks, and at different times, so they agree on it here."""
        with self._ranks.clock.phase("checkpoint"):
            wishes = np.array([signals.caught, self._ranks.is_root and monotonic() >= self._next])
            self._ranks.allreduce(wishes, "MAX")
        self._agreed, self._asked = int(wishes[0]), monotonic()
        if wishes.any():
            signals.allow(math.inf)
        return bool(wishes.any())

    def save(self, progress: Progress) -> None:
        self.hold(progress)
        self._checkpoint(f" in pass {len(progress.passes) + 1}" if self._passes == _PASSES else "")

    def hold(self, progress: Progress) -> None:
        counters = {name: getattr(progress, name) for name in _COUNTERS}
        passes = np.array(list(map(astuple, progress.passes)), PASS)
        self._hold(self._passes, progress.labels, counters | {"power": progress.lookup, "passes": passes})

    def load(self, rows: JobRows[Any]) -> Progress | None:
        if (kept := self.recall(self._passes, rows)) is None:
            return None
        passes = [Pass(*record) for record in kept["passes"].tolist()]
        return Progress(kept["labels"], kept["power"], passes, **{name: kept[name] for name in _COUNTERS})

    @contextmanager
    def passes_as(self, phase: str) -> Iterator[None]:
        self._passes = phase
        yield
        self._passes = _PASSES
        del self._values[phase], self._labels[phase]

    def discard(self) -> None:
        """Local, for the root, once every output has been written."""
        signals.allow(math.inf)
        self._path.unlink(missing_ok=True)

    def _hold(self, phase: str, labels: np.ndarray | None, values: dict[str, Any]) -> None:
        self._values[phase] = values
        self._labels.pop(phase, None)
        if labels is not None:
            self._labels[phase] = labels

    def _checkpoint(self, where: str) -> None:
        ranks = self._ranks
        with ranks.clock.phase("checkpoint"):
            blocks = (
                (phase, labels[block])
                for phase, labels in self._labels.items()
                for block in ranks.memory.slices(len(labels))
            )
            ranks.stream_to_root(blocks, self._write)
            signals.has_progressed = ranks.from_root(lambda: _fingerprint(self._values) != self._found)
        signals.checkpoint = self._path
        if self._agreed:
            stop = signals.stop(self._agreed, where)
            stop.agreed = True
            raise stop
        signals.allow(_SECONDS_TO_ANSWER)
        self._next = monotonic() + max(self._every, (monotonic() - self._asked) / _MOST_SHARE)

    def _write(self, labels: Iterator[tuple[str, np.ndarray]]) -> None:
        from mpiclope.records import checkpoint as record

        record.save(self._path, self._identity, self._values, labels)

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
        self._values = found.values
        phase = list(found.values)[-1]
        where = f"in pass {len(found.values[phase]['passes']) + 1}" if phase == _PASSES else f"the {phase}"
        log.info(f"resuming {where} from {self._path}")
        for phase, n_rows in found.n_labels.items():
            wanted, nothing = spans_of(even_bounds(n_rows, ranks.size)), np.empty(0, np.int32)
            with record.labels(self._path, phase) if ranks.is_root else nullcontext(nothing) as stored:
                self._labels[phase] = from_root(ranks, stored, wanted)


def _fingerprint(phases: dict[str, dict[str, Any]]) -> bytes:
    """It changes with any work that was done, but not with the time that was spent."""
    total = hashlib.sha256()
    for phase, values in phases.items():
        for key in sorted(values.keys() - {"seconds"}):
            total.update(f"{phase} {key}".encode() + np.asarray(values[key]).tobytes())
    return total.digest()
