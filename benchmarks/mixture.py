"""The mixture model on planted groups, over seeds and row orders, and beside StepMix.

python -m benchmarks.mixture [planted | seeds | stepmix]... [--data FOLDER]
"""

import argparse
import itertools
import math
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.methods import DATA, codes_of, fit, public
from benchmarks.timing import print_table
from mpiclope import CLOPE
from mpiclope.data.agreement import agreement
from mpiclope.data.arrays import starts_of
from mpiclope.data.transactions import Transactions

Planted = tuple[Transactions, np.ndarray, np.ndarray]  # rows, their groups, and the true model's guesses
_ONCE = 1e-9  # as a budget of seconds
_CLOSE, _MOST_STARTS = 0.01, 20  # StepMix's leeway in the mean log-likelihood, and its starts to get there


def table(n_rows: int, n_groups: int, n_columns: int, evenness: float) -> Planted:
    """Latent classes with four values a column. The more even their chances, the more alike the groups."""
    rng = np.random.default_rng(0)
    groups, chances = (
        rng.integers(n_groups, size=n_rows),
        rng.dirichlet([evenness] * 4, (n_groups, n_columns)),
    )
    cells = (rng.random((n_rows, n_columns, 1)) > chances.cumsum(2)[groups, :, :3]).sum(2)
    items = (cells + 4 * np.arange(n_columns)).ravel().astype(np.int32)
    columns = np.repeat(np.arange(n_columns, dtype=np.int32), 4)
    rows = Transactions(np.arange(n_rows + 1) * n_columns, items, len(columns), columns)
    return rows, groups, _likeliest(rows, chances.reshape(n_groups, -1))


def baskets(n_rows: int, n_groups: int, n_items: int, length: int) -> Planted:
    """Two picks in five are among a group's 200 favourites, and the others follow Zipf's law."""
    rng = np.random.default_rng(0)
    groups, popular = rng.integers(n_groups, size=n_rows), 1 / np.arange(1, n_items + 1)
    chances = np.tile(0.6 * popular / popular.sum(), (n_groups, 1))
    for own in chances:
        own[rng.choice(n_items, 200, replace=False)] += 0.4 / 200
    bounds = chances.cumsum(1)[:, :-1]
    picks = [np.unique(bounds[group].searchsorted(rng.random(1 + rng.poisson(length)))) for group in groups]
    rows = Transactions(starts_of(list(map(len, picks))), np.concatenate(picks).astype(np.int32), n_items)
    return rows, groups, _likeliest(rows, chances)


def _likeliest(rows: Transactions, chances: np.ndarray) -> np.ndarray:
    return np.argmax(
        [np.add.reduceat(np.log(own + 1e-300)[rows.items], rows.starts[:-1]) for own in chances], 0
    )


def planted_table(_folder: Path) -> None:
    shapes = [
        *(
            (table, shape)
            for shape in [(3000, 1, 12, 1), (5000, 8, 20, 2), (100_000, 100, 30, 0.5), (500, 5, 20_000, 2)]
        ),
        *(
            (baskets, shape)
            for shape in [
                (10_000, 1, 1000, 8),
                (100_000, 80, 5000, 14),
                (50_000, 50, 20_000, 5),
                (500, 9, 100_000, 4000),
            ]
        ),
    ]

    def rows() -> Iterator[list[object]]:
        for make, shape in shapes:
            transactions, groups, guesses = make(*shape)
            (free, seconds), (given, _) = (fit(transactions, _ONCE, n_clusters=k) for k in (None, shape[1]))
            found = guesses, given.clustering.labels, free.clustering.labels
            indices = (f"{agreement(labels, groups).ari:.3f}" for labels in found)
            length = len(transactions.items) // len(transactions)
            yield [make.__name__, shape[0], length, shape[1], *indices, len(free.tree), seconds]

    indices = ["ARI, true model", "ARI, -k", "ARI, default"]
    print_table(["Planted", "Rows", "Items a row", "Groups", *indices, "Clusters", "Seconds"], rows())


def seeds_table(folder: Path) -> None:
    def rows() -> Iterator[list[object]]:
        for name in "churn", "bfi", "nass", "adult":
            transactions, runs = public(folder, name).transactions, []
            for seed in range(6):
                order = np.random.default_rng(seed).permutation(len(transactions))
                labels = fit(transactions[order], _ONCE, n_clusters=5, seed=seed)[0].clustering.labels
                runs.append(labels[np.argsort(order)])
            indices = [agreement(*pair).ari for pair in itertools.combinations(runs, 2)]
            yield [name, f"{np.mean(indices):.3f}", f"{min(indices):.3f}"]

    print_table(["-k 5, six seeds and orders", "Mean ARI of a pair", "Lowest"], rows())


def stepmix_table(folder: Path) -> None:
    """StepMix gets one start after another, until one comes close to our log-likelihood."""
    from stepmix import StepMix

    def timed(model: Any, cells: np.ndarray) -> tuple[float, float]:
        began = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            model.fit(cells)
        return time.process_time() - began, model.score(cells)

    def rows() -> Iterator[list[object]]:
        for name, k in ("votes", 2), ("votes", 5), ("soybean", 5), ("churn", 5), ("bfi", 5):
            codes = codes_of(public(folder, name).transactions)
            cells = np.where(codes < 0, math.nan, codes)[(codes >= 0).any(1)]
            ours = CLOPE(n_clusters=k, category=range(1, cells.shape[1] + 1))
            ours.fit(cells)  # which loads the kernels
            seconds, score = timed(ours, cells)
            n_starts, their_seconds, their_score = 0, 0.0, -math.inf
            while their_score < score - _CLOSE and n_starts < _MOST_STARTS:
                theirs = StepMix(k, measurement="categorical_nan", random_state=n_starts, progress_bar=0)
                spent, reached = timed(theirs, cells)
                n_starts, their_seconds, their_score = (
                    n_starts + 1,
                    their_seconds + spent,
                    max(their_score, reached),
                )
            ratio = f"{their_seconds / seconds:.1f}"
            yield [name, k, f"{score:.3f}", seconds, f"{their_score:.3f}", n_starts, their_seconds, ratio]

    of_stepmix = ["StepMix's", "Its starts", "Its CPU seconds", "Over ours"]
    print_table(["Input", "Clusters", "Log-likelihood", "CPU seconds", *of_stepmix], rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="planted|seeds|stepmix")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of public data sets")
    args = parser.parse_args()
    tables = {"planted": planted_table, "seeds": seeds_table, "stepmix": stepmix_table}
    for name in args.tables or tables:
        if args.data.is_dir() or name == "planted":
            tables[name](args.data)
        else:
            print(f"The {name} table needs the public data sets: name their folder with --data.\n")
