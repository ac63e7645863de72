"""k-means beside scikit-learn and faiss on one core, on two ranks, and through each command."""

import os

# Before any library loads: one thread each, and the BLAS kernels that suit this CPU.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from sklearn import cluster

import mpiclope
from benchmarks.alsabti import ITERATIONS, TABLE_2, cubes, paper_points, random_start
from benchmarks.timing import best_seconds, command_cost, print_table

Row = list[object]


def faiss_fits(points: np.ndarray, start: np.ndarray) -> list[Callable[[], object]]:
    """One, if faiss is installed: on every point, already in float32, and without the labels."""
    if not find_spec("faiss"):
        return []
    import faiss

    points, start = points.astype(np.float32), start.astype(np.float32)
    model = faiss.Kmeans(points.shape[1], len(start), niter=ITERATIONS, max_points_per_centroid=len(points))
    return [partial(model.train, points, init_centroids=start)]


def one_core() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    inputs = {name: paper_points(name) for name in TABLE_2} | {
        "R12, spread 0.25": cubes(256_000, 6, 0.25),
        "uniform, 8-d": rng.random((100_000, 8)),
        "cubes, 32-d": cubes(100_000, 32, 0.05),
        "normal, 32-d": rng.normal(size=(100_000, 32)),
        "5% ones, 100-d": (rng.random((30_000, 100)) < 0.05).astype(float),
    }
    for name, points in inputs.items():
        for k in (64, 128):
            start = random_start(points, k)
            ours = mpiclope.KMeans(k, init=start, max_iter=ITERATIONS).fit(points)
            theirs = cluster.KMeans(k, init=start, n_init=1, max_iter=ITERATIONS, tol=0)
            fits = [partial(ours.fit, points), partial(theirs.fit, points), *faiss_fits(points, start)]
            # In turns, so that a busy spell slows all alike.
            own, *peers = np.min(
                [[best_seconds(fit, 0.1) for fit in fits] for _ in range(3)], axis=0
            ).tolist()
            cells = [value for peer in peers for value in (peer * 1e3, peer / own)]
            yield [name, k, ours.algorithm_, own * 1e3, *cells, *[""] * (4 - len(cells))]


def defaults() -> Iterator[Row]:
    """k-means++ and every iteration until nothing moves, then `predict`."""
    for name, points, k in (
        ("1,000 x 4", cubes(1000, 4, 0.1), 8),
        ("DS1", paper_points("DS1"), 100),
        ("R12", paper_points("R12"), 128),
        ("50,000 x 32", cubes(50_000, 32, 0.5), 64),
    ):
        models = mpiclope.KMeans(k), cluster.KMeans(k, tol=0, random_state=0)
        fits = [best_seconds(partial(model.fit, points), 0.5) * 1e3 for model in models]
        predictions = [best_seconds(partial(model.predict, points), 0.2) * 1e3 for model in models]
        iterations = " / ".join(str(model.n_iter_) for model in models)
        yield [name, k, *fits, iterations, models[0].inertia_ / models[1].inertia_, *predictions]


def two_ranks(folder: Path) -> Iterator[Row]:
    """`fit_seconds` includes dealing the points out, building the trees and gathering the labels."""
    source, start, run = folder / "points.npy", folder / "start.npy", folder / "run.h5"

    def seconds(ranks: int) -> float:
        command_cost("kmeans", source, "--init", start, "--iterations", ITERATIONS, "-o", run, ranks=ranks)
        with h5py.File(run) as file:
            return file.attrs["fit_seconds"]

    for dimensions, spread, k in ((2, 0.05, 64), (6, 0.05, 64), (6, 0.05, 128), (6, 0.25, 64)):
        np.save(source, points := cubes(5_000_000, dimensions, spread))
        np.save(start, random_start(points, k))
        one, two = np.min([(seconds(1), seconds(2)) for _ in range(2)], axis=0).tolist()
        yield [f"5,000,000 x {dimensions}, spread {spread}", k, one, two, one / two]


def commands(folder: Path) -> Iterator[Row]:
    run, sources = folder / "run.h5", [folder / f"points.{kind}" for kind in ("npy", "parquet", "csv")]
    for rows in (1000, 1_000_000):
        np.save(sources[0], points := cubes(rows, 6, 0.05))
        parquet.write_table(table := pa.table(dict(zip("abcdef", points.T, strict=True))), sources[1])
        csv.write_csv(table, sources[2])
        jobs = [("kmeans", source, "-k", 64, "--iterations", ITERATIONS, "-o", run) for source in sources]
        jobs += [("predict", run, sources[2], "--labels", folder / "labels.csv"), ("show", run)]
        jobs += [("report", run, "-o", folder / "run.html")]
        yield [rows, *(command_cost(*job).seconds for job in jobs)]


def main() -> None:
    warnings.simplefilter("ignore")  # a random start may empty a cluster
    peers = ["scikit-learn, ms", "Ratio", "faiss, ms", "Ratio"]
    print_table(["Data, 10 iterations", "k", "Algorithm", "mpiclope, ms", *peers], one_core())
    fits = ["fit, ms", "scikit-learn, ms", "Iterations", "Inertia ratio", "predict, ms", "scikit-learn, ms"]
    print_table(["Data, to convergence", "k", *fits], defaults())
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Data, 10 iterations", "k", "1 rank, s", "2 ranks, s", "Speed-up"], two_ranks(Path(folder))
        )
        jobs = ["kmeans .npy", "kmeans Parquet", "kmeans CSV", "predict CSV", "show", "report"]
        print_table(["Rows of 6, k = 64", *(f"{job}, s" for job in jobs)], commands(Path(folder)))


if __name__ == "__main__":
    main()
