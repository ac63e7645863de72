"""One rank beside a compiled textbook loop, Weka's CLOPE and k-modes, from Python and as a command."""

import importlib.util
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.textbook import textbook
from benchmarks.timing import best_seconds, command_cost, matrix, print_table, process_cost
from mpiclope import CLOPE, generate
from mpiclope.data.transactions import Transactions

WEKA = Path("/usr/share/java/weka.jar")  # where Debian's package puts it
INPUTS = {
    "table, 22 columns": (lambda: generate.census_like(8000, columns=22, groups=20), 2.6),
    "letters": (lambda: generate.letters(5000), 3.0),
    "baskets": (lambda: generate.baskets(2000), 2.0),
    "census-like": (lambda: generate.census_like(10_000), 3.1),
    "census-like, large": (lambda: generate.census_like(300_000), 3.1),
    "baskets, large": (lambda: generate.baskets(100_000), 2.0),
}
# Rows times clusters, past which a peer would take minutes
MOST_FOR_TEXTBOOK, MOST_FOR_WEKA, MOST_FOR_KMODES = 5e7, 1.5e7, 1e6


def write_arff(rows: Transactions, path: Path) -> None:
    """Sparse, with one attribute for each item in use. Weka and mpiclope read the same file."""
    used, items = np.unique(rows.items, return_inverse=True)
    lines = ["@relation rows", *(f"@attribute i{item} {{0,1}}" for item in used), "@data"]
    for row in np.split(items, rows.starts[1:-1]):
        lines.append("{" + ",".join(f"{item} 1" for item in sorted(row.tolist())) + "}")
    path.write_text("\n".join(lines) + "\n")


def weka_seconds(path: Path, repulsion: float) -> float:
    return process_cost("java", "-cp", WEKA, "weka.clusterers.CLOPE", "-R", repulsion, "-t", path).seconds


def kmodes_seconds(rows: Transactions, n_clusters: int) -> float:
    from kmodes.kmodes import KModes

    table = rows.items.reshape(len(rows), -1)
    return best_seconds(lambda: KModes(n_clusters, init="Huang", n_init=1, random_state=0).fit(table))


def beside(ours: float, theirs: float | None) -> str:
    return "" if theirs is None else f"{theirs:.3g} ({theirs / ours:,.1f}x)"


def measure(name: str, rows: Transactions, repulsion: float, folder: Path) -> Iterator[object]:
    data = matrix(rows)
    model = CLOPE(repulsion).fit(data)
    ours, work = best_seconds(partial(CLOPE(repulsion).fit, data)), len(rows) * model.n_clusters_
    loop = kmodes = weka = None
    if work <= MOST_FOR_TEXTBOOK:
        assert np.array_equal(textbook(rows, repulsion), model.labels_), f"labels differ on {name}"
        loop = best_seconds(partial(textbook, rows, repulsion))
    if work <= MOST_FOR_KMODES and rows.item_columns is not None and importlib.util.find_spec("kmodes"):
        kmodes = kmodes_seconds(rows, model.n_clusters_)
    yield from (name, len(rows), model.n_clusters_, ours, beside(ours, loop), beside(ours, kmodes))

    path = folder / "rows.arff"
    write_arff(rows, path)
    command = min(
        command_cost("fit", path, "-r", repulsion, "-o", folder / "run.h5").seconds for _ in range(3)
    )
    if work <= MOST_FOR_WEKA and WEKA.exists() and shutil.which("java"):
        weka = weka_seconds(path, repulsion)
    yield from (command, beside(command, weka))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Input", "Rows", "Clusters", "`CLOPE.fit`, s", "Textbook loop", "k-modes", "Command, s", "Weka"],
            ([*measure(name, make(), r, Path(folder))] for name, (make, r) in INPUTS.items()),
        )
