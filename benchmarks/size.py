"""From a text file to HDF5 on two ranks, at one size and at ten times it."""

import tempfile
from pathlib import Path

from benchmarks.timing import command_cost, print_table
from mpiclope import generate
from mpiclope.records.run import Run

CENSUS_ROWS = 2_458_285  # as in US Census 1990
INPUTS = [
    ("census", ".csv", CENSUS_ROWS // 10, 3.1),
    ("census", ".csv", CENSUS_ROWS, 3.1),
    ("baskets", ".dat", 50_000, 2.0),
    ("baskets", ".dat", 500_000, 2.0),
]


def measure(kind: str, suffix: str, n_rows: int, repulsion: float, folder: Path) -> tuple[object, ...]:
    source, output = folder / f"rows{suffix}", folder / "run.h5"
    generate.write(kind, source, n_rows)
    whole, peak = command_cost("fit", source, "-r", repulsion, "-o", output, ranks=2)
    run = Run.load(output)
    peaks = peak, float(run.execution.peak_bytes[1]) / 2**20  # the file's figure for rank 0 omits the writing
    read = float(run.execution.seconds["read"][0])
    return kind, n_rows, run.n_clusters, len(run.clustering.passes), whole, read, run.fit_seconds, *peaks


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            [
                "Input",
                "Rows",
                "Clusters",
                "Passes",
                "Command, s",
                "Reading",
                "Clustering",
                "Rank 0, MB",
                "Rank 1, MB",
            ],
            (measure(*case, Path(folder)) for case in INPUTS),
        )
