"""Two ranks beside one: the time of the clustering alone, as the run file records it.

The serial share is Karp and Flatt's. The speed-up on 16 ranks is a projection from it by Amdahl's law.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.size import CENSUS_ROWS
from benchmarks.timing import command_cost, print_table
from mpiclope import generate
from mpiclope.data.dataset import Dataset
from mpiclope.data.transactions import Transactions
from mpiclope.records.inputs import save_dataset
from mpiclope.records.run import Run

INPUTS = {
    "table, 22 columns": (lambda: generate.census_like(8000, columns=22, groups=20), 2.6),
    "census-like": (lambda: generate.census_like(300_000), 3.1),
    "census-like, full size": (lambda: generate.census_like(CENSUS_ROWS), 3.1),
    "census-like, 30,000 groups": (lambda: generate.census_like(400_000, groups=30_000), 3.1),
    "24 columns, few rows alike": (lambda: generate.census_like(200_000, columns=24, groups=10**6), 3.1),
    "baskets": (lambda: generate.baskets(50_000), 2.0),
    "baskets, large": (lambda: generate.baskets(200_000), 2.0),
}


def measure(name: str, rows: Transactions, repulsion: float, folder: Path) -> tuple[object, ...]:
    source, output = folder / "rows.h5", folder / "run.h5"
    save_dataset(source, Dataset.of(rows))
    runs: dict[int, list[Run]] = {1: [], 2: []}
    for n_ranks in (1, 2, 1, 2):
        command_cost("fit", source, "-r", repulsion, "-o", output, ranks=n_ranks)
        runs[n_ranks].append(Run.load(output))
    one, two = (min(repeats, key=lambda run: run.fit_seconds) for repeats in runs.values())
    assert np.array_equal(one.labels, two.labels), f"labels differ on {name}"
    speed_up, holders = one.fit_seconds / two.fit_seconds, int(np.count_nonzero(two.clustering.clusters_held))
    serial = min(max(2 / speed_up - 1, 0), 1)
    scaling = (f"{serial:.0%}", 1 / (serial + (1 - serial) / 16)) if holders > 1 else ("", "")
    return name, len(rows), one.n_clusters, holders, one.fit_seconds, two.fit_seconds, speed_up, *scaling


if __name__ == "__main__":
    header = [
        "Input",
        "Rows",
        "Clusters",
        "Ranks used",
        "1 rank, s",
        "2 ranks, s",
        "Speed-up",
        "Serial share",
    ]
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            [*header, "Projected on 16"],
            (measure(name, make(), r, Path(folder)) for name, (make, r) in INPUTS.items()),
        )
