"""The failures that are expected, and so end in one line and not in a traceback."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class Stop(Exception):
    """An orderly end before the work is done."""

    exit_code = 1
    agreed = False  # set once every rank is known to be raising it


class InputError(Stop, ValueError):
    """A path, an option or some data cannot be used. The message names the cause."""

    exit_code = 2


class Interrupted(Stop):
    """A signal asked the job to end."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code


@contextmanager
def refusing(what: str) -> Iterator[None]:
    """Turns an OSError into an InputError of one line: `what`, then the system's reason."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error).partition("\n")[0]
        raise InputError(f"{what}: {reason}") from error


@contextmanager
def running_out() -> Iterator[None]:
    """Turns a MemoryError into one line."""
    try:
        yield
    except MemoryError as error:
        raise Stop(
            "out of memory: give the job more, or say with --memory how much a rank really has"
        ) from error
