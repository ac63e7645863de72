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
from mpiclope.data.moving import moved
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.prediction.predict import Predictor
from mpiclope.records.execution import Execution
from mpiclope.records.run import Run


def extend(ranks: Ranks, run: Run, batch: Dataset, is_spread: bool) -> tuple[Run, np.ndarray]:
    """Collective. Each rank passes the run and its part of the batch. It gets the new run and the new labels.

    If the run's labels are spread over the ranks they stay so, and a rank gets those of its own part.
    """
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
    added = placed.labels if is_spread else np.concatenate(ranks.allgather(placed.labels))
    labels = _spread_after(ranks, run.labels, added) if is_spread else np.concatenate((run.labels, added))
    extended = replace(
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
    return extended, added


def _spread_after(ranks: Ranks, earlier: np.ndarray, added: np.ndarray) -> np.ndarray:
    """Collective. An even part of all earlier labels followed by all added ones."""
    first, second = JobRows.of(ranks, earlier), JobRows.of(ranks, added)
    bounds = (len(first) + len(second)) * np.arange(ranks.size + 1) // ranks.size
    wanted = np.stack((bounds[:-1], bounds[1:]), axis=1)
    halves = (first, wanted), (second, wanted - len(first))
    return np.concatenate(
        [moved(ranks, part.own, part.spans, spans.clip(0, len(part))) for part, spans in halves]
    )


def _by_profit(run: Run, rows: JobRows[Rows]) -> Clustering:
    """Collective. CLOPE's passes over these rows alone. The run's clusters keep their labels."""
    oldest_first = np.argsort(run.clustering.ages)
    placed = driver.cluster(rows, run.settings, earlier=run.histograms.take(oldest_first))
    labels = np.concatenate((oldest_first, np.arange(run.n_clusters, len(placed.ages)), [-1]), dtype=np.int32)
    ages = np.concatenate((run.clustering.ages, placed.ages[run.n_clusters :]))
    return replace(placed, labels=labels[placed.labels], ages=ages)
