"""Checkpoints of a fit, written on a timer and when a signal asks the job to end."""

from __future__ import annotations

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

import numpy as np

from mpiclope.core.errors import InputError, Interrupted
from mpiclope.data.clustering import Pass, Progress
from mpiclope.data.moving import from_root

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.rows import JobRows

log = logging.getLogger(__name__)

_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)
_TRY_AGAIN = 75  # EX_TEMPFAIL, on which the batch script requeues
_MOST_SHARE = 0.01  # of the job's time goes to checkpoints, however short the interval or slow the disk
_PASS = np.dtype(
    [("moves", np.int64), ("profit", np.float64), ("n_clusters", np.int64), ("seconds", np.float64)]
)


class Checkpoints:
    """A context manager that catches the signals. `load`, `due` and `save` are collective.

    `identity` says which input and settings a checkpoint is good for. Only the root touches `path`.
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
        self._ranks, self._path, self._identity, self._old_identity = ranks, path, identity, as_in_version_1
        self._every, self._resume = every, resume
        self._caught = self._agreed = 0

    def __enter__(self) -> Checkpoints:
        self._stored: Progress | None = None
        if found := self._ranks.from_root(self._read):
            self._take_up(*found)
        self._handlers = {number: signal.signal(number, self._catch) for number in _SIGNALS}
        self._next = monotonic() + self._every
        return self

    def __exit__(self, *_exception: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def load(self, rows: JobRows[Any]) -> Progress | None:
        """The fit to resume, if there is one, with the labels of this rank's rows."""
        from mpiclope.core.files import open_hdf5

        stored, self._stored = self._stored, None
        if stored is None:
            return None
        with open_hdf5(self._path) if self._ranks.is_root else nullcontext() as file:
            labels = from_root(self._ranks, stored.labels if file is None else file["labels"], rows.spans)
        return replace(stored, labels=labels)

    def due(self) -> bool:
        """A signal may reach only some ranks, and at different times, so they agree on it here."""
        with self._ranks.clock.phase("checkpoint"):
            wishes = np.array([self._caught, self._ranks.is_root and monotonic() >= self._next])
            self._ranks.allreduce(wishes, "MAX")
        self._agreed, self._asked = int(wishes[0]), monotonic()
        return bool(wishes.any())

    def save(self, progress: Progress) -> None:
        """Call it when `due` says so. If a signal was the reason, it then stops all ranks."""
        with self._ranks.clock.phase("checkpoint"):
            labels = progress.labels
            blocks = (labels[block] for block in self._ranks.memory.slices(len(labels)))
            self._ranks.stream_to_root(blocks, lambda everyones: self._write(progress, everyones))
        self._next = monotonic() + max(self._every, (monotonic() - self._asked) / _MOST_SHARE)

    def discard(self) -> None:
        """Local, for the root, once the result is stored."""
        self._path.unlink(missing_ok=True)

    def _catch(self, number: int, _frame: Any) -> None:
        if number == self._caught == signal.SIGINT:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        self._caught = number

    def _write(self, progress: Progress, labels: Iterator[np.ndarray]) -> None:
        from mpiclope.core.files import create_hdf5
        from mpiclope.records.hdf5 import append

        with create_hdf5(self._path, "checkpoint", sealed=True) as file:
            file.attrs.update(identity=self._identity, position=progress.position, moves=progress.moves)
            file.attrs.update(best_replica=progress.best_replica, seconds=progress.seconds)
            for block in labels:
                append(file, "labels", block)
            file["power"] = progress.lookup
            file["passes"] = np.array(
                [(each.moves, each.profit, each.n_clusters, each.seconds) for each in progress.passes], _PASS
            )
        if self._agreed:
            raise Interrupted(
                f"stopped by {signal.Signals(self._agreed).name} in pass {len(progress.passes) + 1}; "
                f"the same command with --resume continues from {self._path}",
                _TRY_AGAIN if self._agreed == signal.SIGUSR1 else 128 + self._agreed,
            )

    def _take_up(self, version: int, identity: str, stored: Progress) -> None:
        # Without `resume` too: a file that is not this fit's checkpoint must not be written over.
        if identity != (self._identity if version > 1 else self._old_identity()):
            self._ranks.refuse(
                f"the checkpoint {self._path} is of another fit ({identity}), "
                f"not of this one ({self._identity}): delete it, or choose another output"
            )
        if self._resume:
            log.info(f"resuming in pass {len(stored.passes) + 1} from {self._path}")
            self._stored = stored
        else:
            log.info(f"starting afresh; --resume would have continued from {self._path}")

    def _read(self) -> tuple[int, str, Progress] | None:
        """The file's format version, its identity, and all of the fit but the labels."""
        from mpiclope.core.files import is_sealed, open_hdf5

        if not self._path.exists():
            return None
        if not is_sealed(self._path):
            raise InputError(
                f"{self._path} is damaged, or is not a checkpoint: delete it, or choose another output"
            )
        with open_hdf5(self._path, "checkpoint") as file:
            passes = [Pass(*record) for record in file["passes"][()].tolist()]
            counters = (file.attrs[key].item() for key in ("position", "moves", "best_replica", "seconds"))
            stored = Progress(np.empty(0, np.int32), file["power"][()], passes, *counters)
            return file.attrs["format_version"], file.attrs["identity"], stored
