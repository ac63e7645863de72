"""Adds a batch of rows to a run whose own rows are gone: their histograms are all that CLOPE needs."""

import hashlib
from dataclasses import replace
from time import perf_counter
from typing import cast

import numpy as np

from mpiclope import driver
from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Clustering, Progress
from mpiclope.data.dataset import Dataset
from mpiclope.data.histograms import Histograms
from mpiclope.data.transactions import Transactions
from mpiclope.engine.layouts import Order
from mpiclope.kernels.numbering import by_age, by_first_appearance
from mpiclope.kernels.weighted import xlogx_table
from mpiclope.methods.labelling import plain_profit
from mpiclope.methods.likelihood import mixture_of
from mpiclope.prediction.predict import Predictor
from mpiclope.records.execution import Execution
from mpiclope.records.run import Run


def extend(ranks: Ranks, run: Run, batch: Dataset | None) -> Run:
    """Collective. Every rank passes the run, and gets the new one. The root's batch may have new items."""
    began = perf_counter()
    if run.mixture is None:
        placed = _by_profit(ranks, run, None if batch is None else batch.transactions)
    else:
        own = Dataset.read_on_root(ranks, lambda: cast(Dataset, batch))
        labels = Predictor(run).predict(ranks, own).labels
        placed = replace(run.clustering, labels=labels)
    seconds, execution = perf_counter() - began, Execution.gather(ranks)
    return ranks.broadcast_object(None if batch is None else _joined(run, batch, placed, seconds, execution))


def _joined(run: Run, batch: Dataset, placed: Clustering, seconds: float, execution: Execution) -> Run:
    rows, mixture, profit = batch.transactions, run.mixture, placed.profit
    histograms = run.histograms + Histograms.of(rows, placed.labels)
    if mixture is not None:
        assert run.settings.repulsion is not None
        mixture = mixture_of(histograms, rows.n_items, rows.item_columns)
        profit = plain_profit(histograms, run.settings.repulsion)
    return replace(
        run,
        clustering=replace(placed, labels=np.concatenate((run.labels, placed.labels)), profit=profit),
        histograms=histograms,
        mixture=mixture,
        input=replace(run.input, codebook=batch.codebook, truth=None, identifiers=[]),
        execution=execution,
        fit_seconds=run.fit_seconds + seconds,
        digest=hashlib.sha256(f"{run.digest} {batch.digest}".encode()).hexdigest(),
    )


def _by_profit(ranks: Ranks, run: Run, rows: Transactions | None) -> Clustering:
    """CLOPE's passes over these rows alone. The run's clusters keep their labels, and new ones follow."""
    settings, ages, n_old = run.settings, run.clustering.ages, run.n_clusters
    n_before = int(run.histograms.sizes.sum())
    table = xlogx_table(n_before + len(rows) + 2) if settings.weighted and rows is not None else None
    plan, order = driver.prepare(ranks, rows, settings, table)
    runner = _OnTop(ranks, rows, plan, run.histograms.take(np.argsort(ages)))
    progress = Progress(np.full(0 if rows is None else len(rows), -1, np.int32))
    runner.start(order, progress.labels)
    passes = driver.run_passes(runner, progress, settings.max_passes)
    profit, n_clusters = passes[-1].profit, passes[-1].n_clusters
    labels, ages = by_first_appearance(np.concatenate((ages, runner.labels()), dtype=np.int32), n_clusters)
    held = ranks.allgather(runner.most_held)
    return Clustering(labels[n_old:], ages.astype(np.int64), profit, passes, not passes[-1].moves, held)


class _OnTop(driver.Driver):
    """A driver whose oldest clusters also hold rows that it never visits, so they never empty."""

    def __init__(self, ranks: Ranks, rows: Transactions | None, plan: driver.Plan, base: Histograms) -> None:
        super().__init__(ranks, rows, plan)
        self._base = base

    def start(self, order: Order, labels: np.ndarray, histograms: Histograms | None = None) -> None:
        if self.transactions is not None:
            histograms = self._base + Histograms.of(self.transactions, labels)
        super().start(order, labels, histograms)

    def outcome(self) -> tuple[float, int]:
        n_placed = int(self._base.sizes.sum()) + self.n_steps
        return self._partition.total_worth() / max(n_placed, 1), self._partition.n_clusters

    def labels(self) -> np.ndarray:
        ages = np.concatenate((np.arange(len(self._base)), self.ages()), dtype=np.int32)
        return by_age(ages, self._partition.n_clusters)[len(self._base) :]
