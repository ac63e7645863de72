"""A fit's progress: one line that is redrawn on a terminal, and a line a pass anywhere else."""

import logging
import os
import sys
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from mpiclope.data.clustering import Pass

log = logging.getLogger(__name__)
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 20


class Progress:
    def __init__(self) -> None:
        self._on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._last_pass = ""
        self._drawn = False
        self._due = 0.0

    def __enter__(self) -> Self:
        for handler in logging.root.handlers:
            handler.addFilter(self._erase)
        return self

    def __exit__(self, *exception: object) -> None:
        self._erase()
        for handler in logging.root.handlers:
            handler.removeFilter(self._erase)

    def on_pass(self, number: int, done: "Pass") -> None:
        counts = f"moves {done.moves:,}, clusters {done.n_clusters:,}"
        self._last_pass = f"  (last pass: {counts})"
        if not self._on_terminal:
            log.info("pass %d: %s, profit %.9g, %.3f s", number, counts, done.profit, done.seconds)

    def on_progress(self, number: int, rows_done: int, rows: int) -> None:
        if self._on_terminal and monotonic() >= self._due:
            self._due = monotonic() + _REDRAW_SECONDS
            share = rows_done / max(rows, 1)
            bar = "#" * int(share * _BAR_WIDTH)
            self._draw(f"pass {number} [{bar:<{_BAR_WIDTH}}] {share:4.0%}{self._last_pass}")

    def _erase(self, record: logging.LogRecord | None = None) -> bool:
        """Also a logging filter, so that a message never lands on top of the line."""
        if self._drawn:
            self._draw("")
        return True

    def _draw(self, line: str) -> None:
        self._drawn = bool(line)
        with suppress(OSError):  # a terminal that has gone must not end the fit
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r{line[: columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)
