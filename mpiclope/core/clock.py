"""Wall time by phase."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

PHASES = ("read", "compile", "prepare", "score", "wait", "commit", "checkpoint", "write", "other")


class Clock:
    """Charges each moment to the innermost open phase, so the phases add up to the wall time."""

    def __init__(self) -> None:
        self.seconds = dict.fromkeys(PHASES, 0.0)
        self._current = "other"
        self._since = perf_counter()

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        outer = self.switch(name)
        try:
            yield
        finally:
            self.switch(outer)

    def recharge(self, name: str, seconds: float) -> None:
        """So much of the present phase was spent in this other one."""
        self.seconds[self._current] -= seconds
        self.seconds[name] += seconds

    def switch(self, name: str) -> str:
        """Leaves the present phase for this one, and returns its name. It costs less than `phase`."""
        now, previous = perf_counter(), self._current
        self.seconds[previous] += now - self._since
        self._current, self._since = name, now
        return previous
