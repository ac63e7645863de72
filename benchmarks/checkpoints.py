"""What checkpoints cost a fit: python -m benchmarks.checkpoints

The cost is clocked inside the fit, since it is smaller than the noise between two fits. It covers
agreeing on a checkpoint after each block, numbering the labels, and the synced write.
"""

import sys
import tempfile
from pathlib import Path
from time import perf_counter

from benchmarks.timing import launcher, print_table, process_cost
from mpiclope import driver, generate
from mpiclope.cli.checkpoints import SECONDS
from mpiclope.core import mpi
from mpiclope.data.clustering import Progress
from mpiclope.data.rows import JobRows
from mpiclope.engine.checkpoint import Checkpoints
from mpiclope.options.fit import Settings

INPUTS = {
    "census-like, 1,000,000 rows": (lambda: generate.census_like(1_000_000), Settings(3.1)),
    "baskets, 200,000 rows": (lambda: generate.baskets(200_000), Settings(1.6)),
}


class Clocked(Checkpoints):
    spent, written = 0.0, 0

    def due(self) -> bool:
        self._began = perf_counter()
        due = super().due()
        self.spent += 0 if due else perf_counter() - self._began
        return due

    def save(self, progress: Progress) -> None:
        super().save(progress)
        self.spent += perf_counter() - self._began
        self.written += 1


def measure(folder: Path) -> None:
    """Collective. The root appends a line for each fit."""
    ranks = mpi.world()
    for name, (make, settings) in INPUTS.items():
        rows = JobRows.of(ranks, ranks.keep_on_root(make, lambda whole: whole[:0]))
        driver.warm_up(rows, settings)
        for every in SECONDS, 0:
            with (checkpoints := Clocked(ranks, folder / "checkpoint", name, every, resume=False)):
                began = perf_counter()
                driver.cluster(rows, settings, checkpoints=checkpoints)
                seconds = perf_counter() - began
            if ranks.is_root:
                checkpoints.discard()
                share = f"{checkpoints.spent / seconds:.2%}"
                cells = (
                    name,
                    ranks.size,
                    every,
                    f"{seconds:.2f}",
                    checkpoints.written,
                    f"{checkpoints.spent:.4f}",
                    share,
                )
                with (folder / "rows").open("a") as lines:
                    print(*cells, sep="\t", file=lines)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for ranks in 1, 2:
            process_cost(
                *launcher(ranks), sys.executable, "-m", "mpi4py", "-m", "benchmarks.checkpoints", folder
            )
        header = "Input", "Ranks", "--checkpoint-every", "Fit, s", "Written", "Checkpoints, s", "Share"
        print_table(header, (line.split("\t") for line in Path(folder, "rows").read_text().splitlines()))


if __name__ == "__main__":
    measure(Path(sys.argv[1])) if sys.argv[1:] else main()
