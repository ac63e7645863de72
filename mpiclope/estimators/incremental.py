"""Adds a batch of rows to a run whose own rows are gone: their histograms are all that CLOPE needs."""

import hashlib
from dataclasses import replace
from time import perf_counter

import numpy as np

from mpiclope import driver
from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Clustering
from mpiclope.data.dataset import Dataset
from mpiclope.data.likelihood import mixture_of
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.prediction.predict import Predictor
from mpiclope.records.execution import Execution
from mpiclope.records.run import Run


def extend(ranks: Ranks, run: Run, batch: Dataset) -> Run:
    """Collective. Every rank passes the run and its part of the batch, and gets the whole new run."""
    began, rows, mixture = perf_counter(), JobRows.of(ranks, batch.transactions), run.mixture
    if mixture is None:
        placed = _by_profit(run, rows)
    else:
        placed = replace(run.clustering, labels=Predictor(run).predict(ranks, batch).labels)
    seconds, execution = perf_counter() - began, Execution.gather(ranks)
    histograms, profit = run.histograms + rows.histograms(placed.labels), placed.profit
    if mixture is not None:
        assert run.settings.repulsion is not None
        mixture = mixture_of(histograms, rows.own.n_items, rows.own.item_columns)
        profit = histograms.profit(run.settings.repulsion)
    labels = np.concatenate((run.labels, *ranks.allgather(placed.labels)))
    return replace(
        run,
        clustering=replace(placed, labels=labels, profit=profit),
        histograms=histograms,
        mixture=mixture,
        tree=run.tree if len(histograms) == run.n_clusters else None,
        input=replace(
            run.input, codebook=batch.codebook, truth=None, identifiers=[], row_weights=None, profiles=[]
        ),
        execution=execution,
        fit_seconds=run.fit_seconds + seconds,
        digest=hashlib.sha256(f"{run.digest} {rows.digest}".encode()).hexdigest(),
    )


def _by_profit(run: Run, rows: JobRows[Rows]) -> Clustering:
    """Collective. CLOPE's passes over these rows alone. The run's clusters keep their labels."""
    oldest_first = np.argsort(run.clustering.ages)
    placed = driver.cluster(rows, run.settings, earlier=run.histograms.take(oldest_first))
    labels = np.concatenate((oldest_first, np.arange(run.n_clusters, len(placed.ages)), [-1]), dtype=np.int32)
    ages = np.concatenate((run.clustering.ages, placed.ages[run.n_clusters :]))
    return replace(placed, labels=labels[placed.labels], ages=ages)
