"""Rebuilds the data of Alsabti, Ranka and Singh, and their tables 2 and 3 as results/kmeans/tables.md."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.timing import best_seconds, print_table
from mpiclope.core.mpi import Ranks
from mpiclope.kmeans.lloyd import cluster
from mpiclope.options.kmeans import KMeansSettings

ITERATIONS = 10
STARTS = 3
AS_PUBLISHED = {"pruning": "minimax", "leaf_size": 64}
COMPARED = ("p-cluster", "tree", "hybrid")

# As published: FRT, FRD and ADC.
TABLE_2 = {
    "DS1": (10.27, 54.72, 1.10),
    "DS2": (9.81, 43.25, 1.50),
    "DS3": (9.90, 52.90, 1.23),
    "R4": (20.94, 139.80, 0.46),
    "R8": (10.18, 24.15, 2.69),
    "R12": (4.01, 5.85, 11.10),
}
# As published: the ADC of the COMPARED, at k = 16, 64 and 128.
TABLE_3 = {
    "DS1": ((4.66, 0.51, 0.51), (6.59, 0.96, 0.99), (9.80, 1.39, 1.49)),
    "DS2": ((3.51, 0.25, 0.25), (5.55, 0.64, 0.66), (8.28, 1.48, 1.56)),
    "DS3": ((4.02, 0.41, 0.42), (7.83, 1.08, 1.12), (7.99, 1.87, 1.98)),
    "R4": ((5.39, 0.32, 0.32), (4.04, 0.46, 0.49), (5.78, 1.27, 1.22)),
    "R8": ((5.73, 1.87, 2.13), (7.62, 2.68, 3.19), (8.57, 3.92, 3.85)),
    "R12": ((7.12, 7.68, 6.58), (10.70, 11.10, 8.63), (12.00, 15.92, 9.56)),
}


def paper_points(name: str, seed: int = 0) -> np.ndarray:
    """In random order."""
    rng = np.random.default_rng(seed)
    if name.startswith("R"):
        return cubes(256_000, int(name[1:]) // 2, 0.05, seed)
    steps = np.arange(100)
    sizes, radii = np.full(100, 1000), np.full(100, np.sqrt(2))
    if name == "DS1":
        centres = 1 + 4 * np.column_stack(np.divmod(steps, 10))
    elif name == "DS2":
        centres = np.column_stack((2 * np.pi * steps, 25 * np.sin(2 * np.pi * steps / 25)))
    else:
        centres, sizes, radii = (
            rng.uniform(0, 100, (100, 2)),
            rng.uniform(0, 2000, 100),
            rng.uniform(0, 4, 100),
        )
    homes = rng.choice(100, 100_000, p=sizes / sizes.sum())
    return centres[homes] + rng.normal(size=(len(homes), 2)) * radii[homes, None] / np.sqrt(2)


def cubes(n_points: int, dimensions: int, spread: float, seed: int = 0) -> np.ndarray:
    """128 uniform cubes around random places in the unit cube. The size of the i-th goes as i."""
    rng = np.random.default_rng(seed)
    sizes = np.arange(1, 129)
    homes = rng.choice(128, n_points, p=sizes / sizes.sum())
    return rng.random((128, dimensions))[homes] + rng.uniform(-spread, spread, (n_points, dimensions))


def random_start(points: np.ndarray, k: int, seed: int = 0) -> np.ndarray:
    return points[np.random.default_rng([k, seed]).choice(len(points), k, replace=False)]


def measure(name: str, k: int, **options: Any) -> tuple[float, float]:
    """Distances a point in an iteration, and seconds with the tree's building: means over the starts."""
    points, asked = paper_points(name), KMeansSettings(k, ITERATIONS, **options)
    runs = [partial(cluster, Ranks(), points, asked, random_start(points, k, seed)) for seed in range(STARTS)]
    counts = [run().distances[:ITERATIONS].mean() / len(points) for run in runs]
    return float(np.mean(counts)), float(np.mean([best_seconds(run, 0.1) for run in runs]))


def table_2() -> Iterator[list[object]]:
    for name, published in TABLE_2.items():
        direct = measure(name, 64, algorithm="direct")
        trees = measure(name, 64, algorithm="tree", **AS_PUBLISHED), measure(name, 64, algorithm="tree")
        ours = [(direct[1] / seconds, direct[0] / count, count) for count, seconds in trees]
        yield [name, *chain.from_iterable(zip(published, *ours, strict=True))]


def table_3() -> Iterator[list[object]]:
    for name, by_k in TABLE_3.items():
        for k, published in zip((16, 64, 128), by_k, strict=True):
            ours = [measure(name, k, algorithm=each, **AS_PUBLISHED)[0] for each in COMPARED]
            yield [name, k, *chain.from_iterable(zip(published, ours, strict=True))]


def main() -> None:
    folder = Path(__file__).parents[1] / "results" / "kmeans"
    folder.mkdir(parents=True, exist_ok=True)
    figures = product(("FRT", "FRD", "ADC"), ("paper", "here", "defaults"))
    headings = {
        "Table 2: the tree at k = 64": (["Data", *map(" ".join, figures)], table_2()),
        "Table 3: ADC": (["Data", "k", *map(" ".join, product(COMPARED, ("paper", "here")))], table_3()),
    }
    with redirect_stdout(io.StringIO()) as text:
        print("# The paper's tables, rebuilt\n\n[README.md](README.md) explains the columns.\n")
        for title, (header, rows) in headings.items():
            print(f"## {title}\n")
            print_table(header, ([f"{c:.2f}" if isinstance(c, float) else c for c in row] for row in rows))
    (folder / "tables.md").write_text(text.getvalue().rstrip() + "\n")
    print(text.getvalue())


if __name__ == "__main__":
    main()
