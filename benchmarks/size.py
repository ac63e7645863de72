"""Whole commands on a large census-like CSV file: their time on 1 and 2 ranks, and their memory.

python -m benchmarks.size [--only commands|peaks|bounded]
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Cost, command_cost, print_table
from mpiclope.records.run import Run

CENSUS_ROWS = 2_458_285  # as in US Census 1990
MANY_ROWS, BOUND = 25_000_000, "600M"
REPEATS = 3
Row = tuple[object, ...]


def census(folder: Path, n_rows: int) -> Path:
    if not (path := folder / f"{n_rows}.csv").exists():
        command_cost("generate", "census", "-n", n_rows, "-o", path)
    return path


def commands(folder: Path) -> Iterator[Row]:
    """The bare command and 2 ranks take turns, so that a busy moment does not fall on one alone."""
    source, run, labels = census(folder, CENSUS_ROWS), folder / "run.h5", folder / "labels.csv"
    lines = {
        "`fit`": ("fit", source, "-o", run),
        "`predict` with that run": ("predict", run, source),
        "`fit -r 3.1`": ("fit", source, "-r", 3.1, "-o", run),
        "`predict` with that": ("predict", run, source),
    }
    for name, words in lines.items():
        costs: dict[int | None, list[Cost]] = {None: [], 2: []}
        written = set()
        for ranks in [*costs] * REPEATS:
            costs[ranks].append(command_cost(*words, "--labels", labels, ranks=ranks))
            written.add(hash(labels.read_bytes()))
        assert len(written) == 1, f"labels differ: {name}"
        one, two = map(min, costs.values())
        yield name, one.seconds, two.seconds, one.seconds / two.seconds, one.megabytes, two.megabytes


def peaks(folder: Path) -> Iterator[Row]:
    source, run = census(folder, CENSUS_ROWS), folder / "run.h5"
    words, found = ("fit", source, "-r", 3.1, "-o", run, "--labels", folder / "labels.csv"), {}
    for ranks in 1, 2, 4, 8:
        found[ranks] = command_cost(*words, ranks=ranks).megabytes
    slope, constant = np.polyfit([CENSUS_ROWS / ranks for ranks in found], list(found.values()), 1)
    yield *found.values(), float(constant), float(slope * 2**20)


def bounded(folder: Path) -> Iterator[Row]:
    source, run, first = census(folder, MANY_ROWS), folder / "run.h5", None
    for options in (), ("--memory", BOUND, "--scratch", folder):
        cost = command_cost("fit", source, "-r", 3.1, "-o", run, "--labels", folder / "labels.csv", *options)
        done = Run.load(run)
        first = first or done
        assert np.array_equal(done.labels, first.labels), "labels differ"
        parts = float(done.execution.seconds["read"][0]), done.fit_seconds
        yield (
            BOUND if options else "default",
            done.n_clusters,
            len(done.clustering.passes),
            cost.seconds,
            *parts,
            cost.megabytes,
        )


TABLES = {
    commands: [
        "Command, with `--labels`",
        "Bare, s",
        "2 ranks, s",
        "Speed-up",
        "Bare, MB",
        "A rank of 2, MB",
    ],
    peaks: ["1 rank, MB", "2", "4", "8", "Fitted constant, MB", "Bytes for each own row"],
    bounded: ["`--memory`", "Clusters", "Passes", "Command, s", "Reading", "Clustering", "Peak, MB"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[table.__name__ for table in TABLES])
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        for table, header in TABLES.items():
            if only in (None, table.__name__):
                print_table(header, table(Path(folder)))
