"""Repeats the RW-CLOPE paper's comparison, and writes its tables and plots.

mpiexec -n 2 python -m benchmarks.rw_clope [--only timings | comparison] [--data FOLDER] [-o FOLDER]
"""

import argparse
import itertools
import math
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np

from benchmarks.methods import DATA, public
from benchmarks.timing import print_table
from mpiclope import generate
from mpiclope.core.mpi import Ranks, world
from mpiclope.data.agreement import agreement
from mpiclope.data.dataset import Dataset
from mpiclope.data.histograms import Histograms
from mpiclope.data.rows import JobRows
from mpiclope.methods.search import search, warm_up
from mpiclope.options.fit import Settings
from mpiclope.report import look
from mpiclope.report.table import ReportTable

RESULTS = Path(__file__).parents[1] / "results" / "methods"
INPUTS = ("mushroom", "soybean")
REPULSIONS = [tenths / 10 for tenths in range(11, 40, 2)]
HEADLINE = 3.1, 24  # the r and D of the paper's own figures
TIMED_ROWS, TIMED_BLOCKS = 20_000, (3, 4)
METHODS = ("p-CLOPE", "shuffles", "RW-CLOPE")


class Fit(NamedTuple):
    data: str
    method: str
    orders: int  # D, or P!
    repulsion: float
    clusters: int
    passes: int
    equal_profit: float  # with each column weighted 1 / columns, as the paper scores CLOPE and p-CLOPE
    entropy_profit: float
    purity: float
    nmi: float


def settings_of(method: str, blocks: int, repulsion: float) -> Settings:
    orders = math.factorial(blocks)
    return {
        "CLOPE": Settings(repulsion),
        "p-CLOPE": Settings(repulsion, method="p-clope", blocks=blocks),
        "shuffles": Settings(repulsion, replicas=orders),
        "RW-CLOPE": Settings(repulsion, method="rw-clope", replicas=orders),
    }[method]


def entropy_profit(histograms: Histograms, item_columns: np.ndarray, repulsion: float) -> float:
    """RW-CLOPE's objective, for clusters that any method made."""
    shape = len(histograms), item_columns.max() + 1
    cells = np.ravel_multi_index((histograms.clusters, item_columns[histograms.items]), shape)

    def by_column(values: np.ndarray | None) -> np.ndarray:
        return np.bincount(cells, values, math.prod(shape)).reshape(shape)

    present = by_column(histograms.counts)
    shares = histograms.counts / present.ravel()[cells]
    weights = np.exp(by_column(shares * np.log(shares)))
    weights /= weights.sum(1, keepdims=True)
    areas, widths = (weights * present).sum(1), (weights * by_column(None)).sum(1)
    return float((areas * histograms.sizes / widths**repulsion).sum() / histograms.sizes.sum())


def measure(name: str, dataset: Dataset, method: str, blocks: int, repulsion: float) -> Fit:
    rows = dataset.transactions
    found = search(JobRows.of(Ranks(), rows), settings_of(method, blocks, repulsion)).clustering
    histograms, truth = Histograms.of(rows, found.labels), agreement(found.labels, dataset.truth.codes)
    columns = np.unique(rows.item_columns, return_inverse=True)[1]
    return Fit(
        *(name, method, math.factorial(blocks), repulsion, len(histograms), len(found.passes)),
        equal_profit=histograms.profit(repulsion) * float(columns.max() + 1) ** (repulsion - 1),
        entropy_profit=entropy_profit(histograms, columns, repulsion),
        purity=truth.purity,
        nmi=truth.nmi,
    )


def compare(ranks: Ranks, folder: Path, most_blocks: int) -> list[Fit]:
    """Collective: the fits are dealt to the ranks, and gathered on the root."""
    datasets = {name: public(folder, name) for name in INPUTS}
    variants = [("CLOPE", 1), *itertools.product(METHODS, range(1, most_blocks + 1))]
    cases = list(itertools.product(INPUTS, variants, REPULSIONS))[ranks.rank :: ranks.size]
    fits = [measure(name, datasets[name], *variant, repulsion) for name, variant, repulsion in cases]
    return sorted(itertools.chain(*ranks.gather(fits)))


def time_census(ranks: Ranks) -> ReportTable:
    """Collective: each method on the root alone, and on all ranks."""
    transactions = generate.census_like(TIMED_ROWS)[: TIMED_ROWS * ranks.is_root]

    def timed(group: Ranks, settings: Settings) -> tuple[int, int, float]:
        warm_up(job := JobRows.of(group, transactions), settings)
        began = perf_counter()
        found = search(job, settings).clustering
        return len(found.ages), len(found.passes), perf_counter() - began

    rows = []
    for blocks, method in itertools.product(TIMED_BLOCKS, METHODS):
        settings = settings_of(method, blocks, HEADLINE[0])
        *counts, seconds = timed(ranks, settings)
        alone = ranks.from_root(partial(timed, Ranks(), settings))[-1]
        figures = (round(figure, 2) for figure in (alone, seconds, alone / seconds))
        rows.append([method, math.factorial(blocks), *counts, *figures])
    times = ["Seconds, 1 rank", f"Seconds, {ranks.size} ranks", "Speed-up"]
    return ReportTable(["Census-like", "D", "Clusters", "Passes", *times], rows)


@look.applied()
def plot(fits: list[Fit], path: Path) -> None:
    """Of one input. Each line is one D."""

    def curve(method: str, orders: int, field: str) -> np.ndarray:
        key = method, 1 if method == "CLOPE" else orders
        return np.array([getattr(fit, field) for fit in fits if (fit.method, fit.orders) == key])

    ratios = {
        "The paper's ratio: RW-CLOPE / CLOPE": ("RW-CLOPE", "entropy_profit", "CLOPE", "equal_profit"),
        "The paper's ratio: RW-CLOPE / p-CLOPE": ("RW-CLOPE", "entropy_profit", "p-CLOPE", "equal_profit"),
        "p-CLOPE / CLOPE": ("p-CLOPE", "equal_profit", "CLOPE", "equal_profit"),
        "Both weighted: RW-CLOPE / CLOPE": ("RW-CLOPE", "entropy_profit", "CLOPE", "entropy_profit"),
        "Both weighted: RW-CLOPE / p-CLOPE": ("RW-CLOPE", "entropy_profit", "p-CLOPE", "entropy_profit"),
        "Neither weighted: shuffles / p-CLOPE": ("shuffles", "equal_profit", "p-CLOPE", "equal_profit"),
    }
    figure, grid = look.subplots(4, 3, height=9.5, width=11, sharex=True)
    counts = sorted({fit.orders for fit in fits})
    for axes, (title, (top, top_field, bottom, bottom_field)) in zip(grid.flat, ratios.items(), strict=False):
        for orders in counts:
            ratio = curve(top, orders, top_field) / curve(bottom, orders, bottom_field)
            axes.plot(REPULSIONS, ratio, label=f"D = {orders}")
        axes.axhline(1, color=look.INK, linestyle="--", label="CLOPE, or a ratio of 1")
        axes.set_title(title)
    for row, (title, field) in zip(grid[2:], (("Purity", "purity"), ("NMI", "nmi")), strict=True):
        for axes, method in zip(row, METHODS[::-1], strict=True):
            for orders in counts:
                axes.plot(REPULSIONS, curve(method, orders, field))
            axes.plot(REPULSIONS, curve("CLOPE", 1, field), "--", color=look.INK)
            axes.set(title=f"{title}: {method}", ylim=(-0.03, 1.03))
    for axes in grid[-1]:
        axes.set_xlabel("r")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper left", ncols=len(counts) + 1)
    figure.savefig(path, metadata={"Date": None}, facecolor="white")


def write_comparison(fits: list[Fit], folder: Path) -> None:
    rounded = [[float(f"{cell:.6g}") if isinstance(cell, float) else cell for cell in fit] for fit in fits]
    ReportTable(Fit._fields, rounded).write_csv(folder / "fits.csv")
    for name in INPUTS:
        plot([fit for fit in fits if fit.data == name], folder / f"{name}.svg")
    repulsion, orders = HEADLINE
    shown = [fit for fit in fits if fit.orders == orders or fit.method == "CLOPE"]
    print_table(Fit._fields, [fit for fit in shown if fit.repulsion == repulsion])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("timings", "comparison"))
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of public data sets")
    parser.add_argument("-o", "--output", type=Path, default=RESULTS)
    parser.add_argument("--most-blocks", type=int, default=6, help="D goes up to its factorial")
    args, ranks = parser.parse_args(), world()
    with ranks.abort_on_failure():
        ranks.on_root(lambda: args.output.mkdir(parents=True, exist_ok=True))
        if args.only != "comparison":
            timings = time_census(ranks)
            ranks.on_root(lambda: timings.write_csv(args.output / "timings.csv"))
            ranks.on_root(lambda: print_table(timings.header, timings.rows))
        if args.only != "timings":
            fits = compare(ranks, args.data, args.most_blocks)
            ranks.on_root(lambda: write_comparison(fits, args.output))


if __name__ == "__main__":
    main()
