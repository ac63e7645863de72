"""One rank's slow corners: the whole of `CLOPE.fit`, with a digest of the labels.

python -m benchmarks.corners [INPUT...] [--data FOLDER]

It uses only the public interface, so it can time another checkout: run this file with that on PYTHONPATH.
"""

import argparse
import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import best_seconds, matrix, print_table
from mpiclope import CLOPE, generate

DATA = Path(__file__).parents[2] / "shared" / "data"
FLIGHTS = "flights.csv.gz"
FLIGHTS_IGNORED = (
    *("year", "dep_time", "sched_dep_time", "arr_time", "sched_arr_time", "flight", "tailnum"),
    *("air_time", "distance", "minute", "time_hour"),
)
_WARM_UP_ROWS = 5000

Fit = tuple[CLOPE, Any]  # an estimator and its input


def categories(cells: np.ndarray, repulsion: float, polish: bool = False) -> Fit:
    names = [f"column{number}" for number in range(cells.shape[1])]
    return CLOPE(repulsion, category=names, polish=polish), pd.DataFrame(cells, columns=names)


def five_valued(*more_levels: int) -> Fit:
    random = np.random.default_rng(0)
    columns = [random.integers(levels, size=200_000) for levels in (*[5] * 9, *more_levels)]
    return categories(np.column_stack(columns), 2.6)


def twelve_columns(n_rows: int, polish: bool) -> Fit:
    return categories(generate.census_like(n_rows, columns=12).items.reshape(n_rows, 12), 4.0, polish)


def flights(path: Path, *kept: str) -> Fit:
    frame = pd.read_csv(path, usecols=lambda name: name in kept or name not in FLIGHTS_IGNORED)
    return CLOPE(2.5, category=kept), frame


def inputs(data: Path) -> dict[str, Callable[[], Fit]]:
    made: dict[str, Callable[[], Fit]] = {
        "five-valued": five_valued,
        "five-valued-and-code": partial(five_valued, 30_000),
        "baskets-870-items": lambda: (CLOPE(1.5), matrix(generate.baskets(100_000, items=870, groups=2000))),
        "baskets-r1.2": lambda: (CLOPE(1.2), matrix(generate.baskets(500_000))),
        "polish-30k": partial(twelve_columns, 30_000, polish=True),
        "polish-300k": partial(twelve_columns, 300_000, polish=True),
        "no-polish-300k": partial(twelve_columns, 300_000, polish=False),
    }
    if (path := data / FLIGHTS).exists():
        made |= {"flights": partial(flights, path), "flights-tailnum": partial(flights, path, "tailnum")}
    return made


def measure(name: str, model: CLOPE, X: Any) -> tuple[object, ...]:
    model.fit(X[:_WARM_UP_ROWS])  # compiles or loads the kernels
    seconds = best_seconds(lambda: model.fit(X), budget=4)
    digest = hashlib.sha256(model.labels_.tobytes()).hexdigest()[:8]
    return (
        name,
        X.shape[0],
        model.repulsion_,
        model.n_clusters_,
        model.n_iter_,
        f"{model.profit_:.8g}",
        digest,
        seconds,
    )


def chosen(parser: argparse.ArgumentParser, names: list[str], made: dict[str, Any], data: Path) -> list[str]:
    """The inputs that were named, or all of them."""
    if unknown := set(names) - set(made):
        parser.error(f"{min(unknown)} is not one of {', '.join(made)}")
    if not names and not (data / FLIGHTS).exists():
        print(f"Flights are left out: name the folder of {FLIGHTS} with --data.\n")
    return names or list(made)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", nargs="*", metavar="INPUT")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of public data sets")
    args = parser.parse_args()
    made = inputs(args.data)
    names = chosen(parser, args.inputs, made, args.data)
    print_table(
        ["Input", "Rows", "r", "Clusters", "Passes", "Profit", "Labels", "Seconds"],
        (measure(name, *made[name]()) for name in names),
    )


if __name__ == "__main__":
    main()
