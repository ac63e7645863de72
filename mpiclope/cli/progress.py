"""A fit's progress: one line that is redrawn on a terminal, and a line for each pass anywhere else."""

import logging
import os
import sys
from contextlib import ExitStack
from threading import RLock
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mpiclope.data.clustering import Pass

log = logging.getLogger(__name__)


class ProgressDisplay(ExitStack):
    """Leaving its `with` statement erases the line."""

    _bar: Any = None

    def on_pass(self, number: int, done: "Pass") -> None:
        counts = f"moves {done.moves:,}, clusters {done.n_clusters:,}"
        if self._bar is None:
            log.info("pass %d: %s, profit %.9g, %.3f s", number, counts, done.profit, done.seconds)
        else:
            self._bar.set_postfix_str(f"last pass: {counts}", refresh=False)

    def on_progress(self, number: int, rows_done: int, rows: int) -> None:
        if self._bar is not None:
            self._bar.desc, self._bar.total = f"pass {number}", rows
            self._bar.update(rows_done - self._bar.n)
        elif sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            from tqdm import tqdm
            from tqdm.contrib.logging import logging_redirect_tqdm

            tqdm.set_lock(RLock())  # its own lock may start a helper process, which is unsafe under MPI
            width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1  # a terminal may report 0
            look = {"bar_format": "{desc} [{bar:20}] {percentage:3.0f}%{postfix}", "ncols": width, "nrows": 2}
            bar = tqdm(desc=f"pass {number}", total=rows, initial=rows_done, miniters=0, leave=False, **look)
            self._bar = self.enter_context(bar)
            self.enter_context(logging_redirect_tqdm())
