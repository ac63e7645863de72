"""`show`, `report` and `export`, as whole commands, on a small run and on two of a million rows.

The large runs have their rows dealt to clusters at random. That is harder than a real fit:
rows with little in common make the widest histograms, and so the most to read and rank.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.timing import command_cost, print_table
from mpiclope import generate
from mpiclope.data.columns import Column, Measure
from mpiclope.data.dataset import Dataset
from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.records.run import Run

ROWS = 1_000_000
COMMANDS = (
    "show",
    "show --all",
    "show --json",
    "report",
    "report --export",
    "export --clusters",
    "export --labels",
)
OUTPUTS = {"--export": "", "--clusters": ".clusters.csv", "--labels": ".labels.csv"}  # and their suffixes


def dealt(run: Run, transactions: Transactions, n_clusters: int) -> Run:
    """`run`, had it put these rows in this many clusters. They have classes, and two columns to profile."""
    random = np.random.default_rng(0)
    labels = random.permutation(np.arange(len(transactions), dtype=np.int32) % n_clusters)
    return replace(
        run,
        clustering=replace(run.clustering, labels=labels, ages=np.arange(n_clusters)),
        histograms=Histograms.of(transactions, labels),
        input=replace(
            Dataset.of(transactions).description,
            truth=Column.of_texts("class", map(str, random.integers(20, size=len(labels)).tolist())),
            profiles=[
                Measure("spend", random.lognormal(size=len(labels))),
                Column.of_texts("left", random.choice(["yes", "no"], len(labels)).tolist()),
            ],
        ),
    )


def measure(name: str, path: Path) -> list[object]:
    run, cells = Run.load(path), []
    for command in COMMANDS:
        verb, *options = command.split()
        if options and options[-1] in OUTPUTS:
            options.append(str(path.with_suffix(OUTPUTS[options[-1]])))
        cost = command_cost(verb, path, *options)
        if cost.seconds < 2:  # short enough for noise to matter
            cost = min(cost, command_cost(verb, path, *options))
        cells.append(f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB")
    return [name, len(run.labels), run.n_clusters, *cells, path.with_suffix(".html").stat().st_size // 1000]


def rows(folder: Path) -> Iterator[list[object]]:
    small, large = folder / "small.h5", folder / "large.h5"
    generate.write("shoppers", folder / "shoppers.csv", 5000, truth=True)
    command_cost("fit", folder / "shoppers.csv", "--truth", "segment", "-r", 2, "-o", small)
    yield measure("shoppers", small)
    for name, make, n_clusters in (
        ("census-like", generate.census_like, 5000),
        ("baskets", generate.baskets, 70_000),
    ):
        dealt(Run.load(small), make(ROWS), n_clusters).save(large)
        yield measure(name, large)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        header = ["Run", "Rows", "Clusters", *(f"`{command}`" for command in COMMANDS), "Page, kB"]
        print_table(header, rows(Path(temporary)))
