"""How the command answers USR1, TERM and INT.

A thread waits for them, so the answer does not depend on what the main thread is doing. It ends the process
at once, unless a fit has asked for time in which to write a checkpoint.
"""

import math
import os
import select
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread
from time import monotonic
from typing import Any, NoReturn

from mpiclope.core.errors import Interrupted

_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)
_TRY_AGAIN = 75  # EX_TEMPFAIL, on which the batch script requeues


class Signals:
    """A process has one set of handlers, so there is one of these: `signals`. All of it is local."""

    def __init__(self) -> None:
        self.caught = 0  # the signal's number, once one has come
        self.speaks = True  # whether this process tells the user why the job ended
        self.has_progressed = False  # whether a checkpoint has work that this job did not find in it
        self.checkpoint: Path | None = None  # one that --resume would continue from
        self.unfinished: set[Path] = set()  # files to delete if the process ends now
        self.exit: Callable[[int], object] = os._exit  # ends the process with this status
        self._seconds, self._since = 0.0, 0.0

    def watch(self) -> None:
        """Takes charge of the signals for the rest of the process."""
        heard, told = os.pipe()
        os.set_blocking(told, False)
        Thread(target=self._wait, args=(heard,), name="signals", daemon=True).start()
        signal.set_wakeup_fd(told, warn_on_full_buffer=False)
        _handle(self._catch)

    def ignore(self) -> None:
        """For when the command has finished. A late signal must not have it run again."""
        self.allow(math.inf)
        _handle(signal.SIG_IGN)

    def allow(self, seconds: float) -> None:
        """The main thread has so long to answer, from the signal or from now, whichever is later."""
        self._seconds, self._since = seconds, monotonic()

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Sets `caught` on a signal, even in a program that has not called `watch`."""
        handlers = _handle(self._catch)
        try:
            yield
        finally:
            self._restore(handlers)

    @contextmanager
    def raising(self) -> Iterator[None]:
        """A signal raises `Interrupted` in the block, which can then end the processes that it started."""

        def interrupt(number: int, _frame: Any) -> NoReturn:
            raise KeyboardInterrupt(number)  # which no library takes for an error of its own

        self.allow(math.inf)
        handlers = _handle(interrupt)
        try:
            yield
        except KeyboardInterrupt as interruption:
            raise self.stop(*interruption.args) from None
        finally:
            self._restore(handlers)
            self.allow(0)

    def stop(self, number: int = signal.SIGINT, where: str = "") -> Interrupted:
        """What to tell the user, and the exit status."""
        said = f"stopped by {signal.Signals(number).name}{where}"
        status = _TRY_AGAIN if number == signal.SIGUSR1 else 128 + number
        if status == _TRY_AGAIN and "SLURM_RESTART_COUNT" in os.environ and not self.has_progressed:
            return Interrupted(f"{said} with no progress since it was requeued: raise the time limit")
        if self.checkpoint:
            said += f"; the same command with --resume continues from {self.checkpoint}"
        return Interrupted(said, status)

    def _catch(self, number: int, _frame: Any) -> None:
        self.caught = number

    def _restore(self, handlers: dict[int, Any]) -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if self._catch not in handlers.values():
            vars(self).update(vars(Signals()))  # the program is not ours, and may run another command

    def _wait(self, heard: int) -> None:
        while (first := os.read(heard, 1)[0]) not in _SIGNALS:
            pass
        self.caught, arrival = first, monotonic()
        while monotonic() < max(arrival, self._since) + self._seconds:
            if select.select([heard], [], [], 0.02)[0] and os.read(heard, 1)[0] == first == signal.SIGINT:
                break  # a second Ctrl-C does not wait
        self._end(self.stop(first))

    def _end(self, stop: Interrupted) -> None:
        for path in list(self.unfinished):
            with suppress(OSError):
                path.unlink()
        with suppress(OSError):
            if self.speaks:
                start = "\r\x1b[K" if os.isatty(2) else ""  # over a progress bar
                os.write(2, f"{start}mpiclope: {stop}\n".encode(sys.getfilesystemencoding(), "replace"))
        self.exit(stop.exit_code)


def _handle(handler: Any) -> dict[int, Any]:
    """Returns the handlers that it replaced."""
    return {number: signal.signal(number, handler) for number in _SIGNALS}


signals = Signals()
