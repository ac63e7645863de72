"""The default fit, -k beside its peers, and --polish. It needs the public data sets, and says so if not.

python -m benchmarks.methods [default | k | polish]... [--seeds N] [--data FOLDER]
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.timing import best_seconds, print_table
from mpiclope import generate
from mpiclope.core.mpi import Ranks
from mpiclope.data.agreement import agreement
from mpiclope.data.clustering import Outcome
from mpiclope.data.dataset import Dataset
from mpiclope.data.quality import Balance
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.methods.search import search, warm_up
from mpiclope.options.fit import Settings
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.files import read_files

DATA = Path(__file__).parents[2] / "shared" / "data"
LABELLED = {
    "mushroom": ("agaricus-lepiota.data", {"truth": "1"}),
    "soybean": ("soybean-large.data", {"truth": "1"}),
    "votes": ("house-votes-84.data", {"truth": "1"}),
    "zoo": ("zoo.data", {"truth": "18", "ignore": "1"}),
    "splice": ("splice.arff", {"truth": "62", "ignore": "1"}),
}
PUBLIC = LABELLED | {
    "adult": ("adult.data.gz", {"truth": "15"}),
    "census head": ("USCensus1990.head.txt", {}),
    "supermarket": ("supermarket.arff", {"truth": "217"}),
    "medical": ("medical.arff", {}),
    "groceries": ("groceries.csv", {}),
    "invoices": ("online-retail/*.csv", {"basket": "InvoiceNo", "item": "StockCode"}),
    "connect": ("connect.dat.gz", {}),
    "retail": ("retail.dat.gz", {}),
    "churn": ("churn.csv.gz", {}),
    "bfi": ("bfi.csv.gz", {}),
    "nass": ("nass.csv.gz", {"ignore": "weight"}),
    "flights": ("flights.csv.gz", {}),
    "military": ("military.csv.gz", {}),
}
# Li, Le and Wang, Algorithms 8 (2015), on mushroom with ? kept as an item.
AGG_CLOPE = {1.2: 731.0381, 1.4: 300.6443, 1.6: 123.7143, 1.8: 50.9582, 2.0: 21.7069}
AGG_CLOPE |= {2.2: 10.4227, 2.6: 2.5242, 2.8: 1.2429, 3.0: 0.6141, 3.4: 0.1499}


def public(folder: Path, name: str, **more: str) -> Dataset:
    pattern, options = PUBLIC[name]
    dataset = read_files(list(map(str, sorted(folder.glob(pattern)))), ReadOptions(**options, **more))
    return replace(dataset, transactions=dataset.transactions[:])


def fit(transactions: Transactions, budget: float = 0.5, **options: object) -> tuple[Outcome, float]:
    """The outcome, and the best time of the runs that start within the budget."""
    settings, outcomes = Settings(**options), []
    warm_up(JobRows.of(Ranks(), transactions), settings)
    seconds = best_seconds(
        lambda: outcomes.append(search(JobRows.of(Ranks(), transactions), settings)), budget
    )
    return outcomes[0], seconds


def default_table(folder: Path) -> None:
    inputs = {name: lambda name=name: public(folder, name).transactions for name in PUBLIC if folder.is_dir()}
    inputs["census-like"] = partial(generate.census_like, 300_000)
    inputs["generated baskets"] = partial(generate.baskets, 100_000)

    def rows() -> Iterator[list[object]]:
        for name, read in inputs.items():
            transactions = read()
            outcome, seconds = fit(transactions)
            count, balance = len(outcome.tree), Balance.of(np.bincount(outcome.clustering.labels + 1)[1:])
            gain, stability = outcome.tree.gain(count), np.median(outcome.tree.stability[:count])
            made_by = "mixture" if outcome.mixture else f"-r {outcome.settings.repulsion}"
            figures = f"{balance.largest:.0%}", f"{gain.bits:.2f}", f"{stability:.2f}"
            yield [name, len(transactions), made_by, count, *figures, seconds]

    figures = ["Clusters", "In the largest", "Gain, bits", "Median stability"]
    print_table(["No -r", "Rows", "Made by", *figures, "Seconds"], rows())


def k_table(folder: Path, seeds: int) -> None:
    peers = {name: peer for name, (module, peer) in PEERS.items() if find_spec(module)}
    means = []

    def rows() -> Iterator[list[object]]:
        for name in LABELLED:
            dataset = public(folder, name)
            transactions, classes = dataset.transactions, dataset.truth.codes
            count = int(classes.max()) + 1
            ours = [fit(transactions, 0.3, n_clusters=count, seed=seed) for seed in range(seeds)]
            runs = [[(outcome.clustering.labels, seconds) for outcome, seconds in ours]]
            runs += [
                [_timed(peer, transactions, count, seed) for seed in range(seeds)] for peer in peers.values()
            ]
            # A row with no items has no cluster of ours, so it counts for nobody.
            classes = np.where(transactions.lengths > 0, classes, -1)
            nmi = [np.mean([agreement(labels, classes).nmi for labels, _ in run]) for run in runs]
            means.append(nmi)
            times = [float(np.mean([seconds for _, seconds in run])) for run in runs]
            yield [name, count, *(f"{value:.3f}" for value in nmi), *times]
        yield ["mean", "", *(f"{value:.3f}" for value in np.mean(means, axis=0)), *[""] * len(means[0])]

    names = ["mpiclope", *peers]
    print_table(
        ["-k", "K", *(f"NMI, {name}" for name in names), *(f"Seconds, {name}" for name in names)], rows()
    )


def polish_table(folder: Path) -> None:
    mushroom = public(folder, "mushroom", missing="item").transactions
    cases = [("mushroom", mushroom, repulsion, profit) for repulsion, profit in AGG_CLOPE.items()]
    cases.append(("retail", public(folder, "retail").transactions, 2.0, ""))

    def rows() -> Iterator[list[object]]:
        for name, transactions, repulsion, published in cases:
            plain, _ = fit(transactions, 1e-9, repulsion=repulsion)
            polished, seconds = fit(transactions, 0.2, repulsion=repulsion, polish=True)
            profits = (f"{outcome.clustering.profit:.5f}" for outcome in (plain, polished))
            yield [name, repulsion, *profits, str(published), len(polished.clustering.ages), seconds]

    print_table(["--polish", "r", "Profit before", "After", "Agg-CLOPE", "Clusters", "Seconds"], rows())


def codes_of(transactions: Transactions) -> np.ndarray:
    """Peers take a table of codes from 0, with -1 for a missing cell."""
    columns = transactions.item_columns
    cells = np.full((len(transactions), columns.max() + 1), -1)
    owners = np.repeat(np.arange(len(cells)), transactions.lengths)
    cells[owners, columns[transactions.items]] = transactions.items
    used = [column for column in cells.T if column.max() >= 0]
    return np.stack([np.unique(column, return_inverse=True)[1] - (column.min() < 0) for column in used], 1)


def _timed(peer: Callable, transactions: Transactions, count: int, seed: int) -> tuple[np.ndarray, float]:
    codes = codes_of(transactions)
    began = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        labels = peer(codes, count, seed)
    return labels.astype(int), time.perf_counter() - began


def _kmodes(codes: np.ndarray, count: int, seed: int) -> np.ndarray:
    from kmodes.kmodes import KModes

    return KModes(count, init="Huang", n_init=5, random_state=seed).fit_predict(codes)


def _one_hot_kmeans(codes: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans

    one_hot = np.hstack([column[:, None] == np.arange(column.max() + 1) for column in codes.T])
    return KMeans(count, n_init=10, random_state=seed).fit_predict(one_hot.astype(float))


def _latent_classes(codes: np.ndarray, count: int, seed: int) -> np.ndarray:
    from stepmix import StepMix

    cells = np.where(codes < 0, np.nan, codes)
    model = StepMix(count, measurement="categorical_nan", n_init=5, random_state=seed, progress_bar=0)
    return model.fit(cells).predict(cells)


PEERS = {
    "kmodes": ("kmodes", _kmodes),
    "one-hot k-means": ("sklearn", _one_hot_kmeans),
    "latent classes": ("stepmix", _latent_classes),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="default|k|polish")
    parser.add_argument("--seeds", type=int, default=1, help="to average -k and its peers over")
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of public data sets")
    args = parser.parse_args()
    tables = {"default": default_table, "k": partial(k_table, seeds=args.seeds), "polish": polish_table}
    for table in args.tables or tables:
        if args.data.is_dir() or table == "default":
            tables[table](args.data)
        else:
            print(f"The {table} table needs the public data sets: name their folder with --data.\n")
