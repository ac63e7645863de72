"""What surrounds the engine: predict, labels, the run file, batches, and the estimator's own overhead."""

import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from benchmarks.timing import best_seconds, command_cost, matrix, print_table
from mpiclope import CLOPE, driver, generate
from mpiclope.core.mpi import Ranks
from mpiclope.data.columns import Column
from mpiclope.data.labelled import LabelledRows
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.options.fit import Settings
from mpiclope.records.labels import write_labels

SMALL, LARGE = 1000, 1_000_000
FITTED = 100_000  # rows, which as baskets make about 70,000 clusters at r = 2
Row = tuple[object, ...]


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def scipy_predict(model: CLOPE, new: csr_array) -> np.ndarray:
    """The peer: every overlap from one sparse product, and every score in NumPy."""
    held = model.run_.histograms
    lengths = np.diff(new.indptr)[:, None]
    overlaps = (new @ (model.histograms_ > 0).astype(np.int32).T).toarray()
    power = np.arange(held.widths.max() + lengths.max() + 1.0) ** model.repulsion_
    grown = (held.areas + lengths) * (held.sizes + 1) / power[held.widths + lengths - overlaps]
    return (grown - held.areas * held.sizes / power[held.widths]).argmax(axis=1)


def in_python(kind: str, rows: Transactions, model: CLOPE, folder: Path) -> Iterator[Row]:
    """New rows come from the same planted groups as the fitted ones."""
    data = matrix(rows)
    model.fit(data[:FITTED])
    small, large, clusters = data[FITTED : FITTED + SMALL], data[FITTED:], model.n_clusters_
    model.predict(small)
    for new in (small[:1], small):
        yield (
            f"`predict`, {kind}",
            new.shape[0],
            clusters,
            best_seconds(lambda new=new: model.predict(new), 0.3),
            "",
        )
    yield f"`predict`, {kind}", LARGE, clusters, once(lambda: model.predict(large)), ""
    if model.n_clusters is None:
        yield f"SciPy's product, {kind}", SMALL, clusters, once(lambda: scipy_predict(model, small)), ""
        yield f"`save`, {kind}", FITTED, clusters, once(lambda: model.save(folder / "run.h5")), ""
        yield f"`load`, {kind}", FITTED, clusters, once(lambda: CLOPE.load(folder / "run.h5")), ""
        model.partial_fit(large[:10])
        yield f"`partial_fit`, {kind}", SMALL, clusters, once(lambda: model.partial_fit(small)), ""


def as_command(kind: str, suffix: str, repulsion: float, folder: Path) -> Iterator[Row]:
    whole, run, labels = folder / f"whole{suffix}", folder / "run.h5", folder / "labels.csv"
    generate.write(kind, whole, FITTED + LARGE)
    lines = whole.read_bytes().splitlines(keepends=True)
    header = lines[: len(lines) - FITTED - LARGE]
    old, small, large = (folder / f"{name}{suffix}" for name in ("old", "small", "large"))
    for path, part in ((old, lines[len(header) : -LARGE]), (small, lines[-SMALL:]), (large, lines[-LARGE:])):
        path.write_bytes(b"".join(header + part))
    command_cost("fit", old, "-r", repulsion, "-o", run)
    clusters = CLOPE.load(run).n_clusters_
    for path, n_rows, ranks in ((small, SMALL, 1), (large, LARGE, 1), (large, LARGE, 2)):
        cost = command_cost("predict", run, path, "--labels", labels, ranks=ranks)
        yield f"`mpiexec -n {ranks} mpiclope predict`, {kind}", n_rows, clusters, *cost


def labels_files(folder: Path) -> Iterator[Row]:
    labels = np.random.default_rng(0).integers(0, 70_000, LARGE, np.int32)
    keys = [Column.of_texts("customer", (f"C{number:07}" for number in range(LARGE)))]
    for path in (folder / "labels.csv", folder / "labels.parquet"):
        seconds = best_seconds(lambda path=path: write_labels(path, [LabelledRows(labels, keys)]), 0.5)
        yield f"`--labels {path.name}`", LARGE, "", seconds, ""


def overhead() -> Iterator[Row]:
    rows = generate.census_like(8000, columns=22, groups=20)
    data, settings = matrix(rows), Settings(2.6)
    clusters = CLOPE(2.6).fit(data).n_clusters_
    yield "`CLOPE.fit`", len(rows), clusters, best_seconds(lambda: CLOPE(2.6).fit(data).labels_), ""
    yield (
        "its engine alone",
        len(rows),
        clusters,
        best_seconds(lambda: driver.cluster(JobRows.of(Ranks(), rows), settings)),
        "",
    )


def measure(folder: Path) -> Iterator[Row]:
    yield from overhead()
    baskets = generate.baskets(FITTED + LARGE)
    yield from in_python("baskets", baskets, CLOPE(2), folder)
    yield from in_python("baskets by likelihood", baskets, CLOPE(2, n_clusters=30), folder)
    yield from in_python("census", generate.census_like(FITTED + LARGE), CLOPE(3.1), folder)
    yield from as_command("baskets", ".dat", 2, folder)
    yield from as_command("census", ".csv", 3.1, folder)
    yield from labels_files(folder)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        print_table(["Task", "Rows", "Clusters", "Seconds", "Peak MB"], measure(Path(name)))
