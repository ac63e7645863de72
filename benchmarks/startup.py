"""What a command costs before it has any work to do, with a warm kernel cache and with none."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.timing import Cost, command_cost, print_table, process_cost
from mpiclope import generate


def fastest(run: Callable[[], Cost]) -> float:
    return min(run().seconds for _ in range(5))


def measure(folder: Path) -> Iterator[tuple[str, float]]:
    table, baskets, output = folder / "shoppers.csv", folder / "baskets.dat", folder / "run.h5"
    generate.write("shoppers", table, 8000)
    generate.write("baskets", baskets, 20_000)
    fit = ("fit", table, "-r", 2.6, "-o", output)
    imports = "import numpy, numba, h5py, mpi4py.MPI"
    yield f"`{imports}`", fastest(lambda: process_cost(sys.executable, "-c", imports))
    yield "`mpiclope --help`", fastest(lambda: command_cost("--help"))
    yield "`fit -r 2.6`, a table of 8,000 rows", fastest(lambda: command_cost(*fit))
    yield "the same on 2 ranks", fastest(lambda: command_cost(*fit, ranks=2))
    first_runs = {
        "the table": (fit, None),
        "the table, with no `-r`": (("fit", table, "-o", output), None),
        "20,000 baskets on 2 ranks": (("fit", baskets, "-r", 2, "-o", output), 2),
    }
    for name, (words, ranks) in first_runs.items():
        with tempfile.TemporaryDirectory() as cache:
            yield f"first run: {name}", command_cost(*words, ranks=ranks, NUMBA_CACHE_DIR=cache).seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Command", "Seconds"], measure(Path(folder)))
