"""What the benchmarks share: stopwatches, an input form, and table printing."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mpiclope.data.transactions import Transactions

# Taken before a benchmark starts MPI here: a child must not inherit this process's MPI identity.
_ENVIRONMENT = dict(os.environ)


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory of the largest process


def matrix(rows: Transactions) -> csr_array:
    ones = np.ones(len(rows.items), np.int8)
    made = csr_array((ones, rows.items.copy(), rows.starts.astype(np.int32)), (len(rows), rows.n_items))
    made.sort_indices()
    return made


def best_seconds(work: Callable[[], object], budget: float = 2.0) -> float:
    """The fastest of as many runs as start within the budget."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process_cost(*command: object, **environment: str) -> Cost:
    """One run of a program. GNU time starts it, since a direct child would count our memory as its own."""
    with tempfile.NamedTemporaryFile("r") as peak:
        words = ["time", "-f", "%M", "-o", peak.name, *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(words, capture_output=True, text=True, env=_ENVIRONMENT | environment)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr}")
        return Cost(seconds, int(peak.read()) / 1024)


def launcher(ranks: int, program: str | None = None) -> list[str]:
    beside = shutil.which("mpiexec", path=Path(sys.executable).parent)
    return [program or beside or "mpiexec", "-n", str(ranks)]


def command_cost(*words: object, ranks: int | None = None, **environment: str) -> Cost:
    """One run of `mpiclope`, bare or on some ranks."""
    return process_cost(
        *(launcher(ranks, environment.get("MPIEXEC")) if ranks else []),
        sys.executable,
        "-m",
        "mpiclope",
        *words,
        **environment,
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(_text, row)), "|", flush=True)
    print()


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
