"""Labels new rows with a stored run, by the rule that formed its clusters."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from mpiclope.assignment import assign
from mpiclope.dataset import Dataset
from mpiclope.methods.mixture import Mixture
from mpiclope.mpi import Ranks
from mpiclope.readers.packing import drop_unseen
from mpiclope.run import Run
from mpiclope.transactions import Transactions


@dataclass(frozen=True)
class Prediction:
    labels: np.ndarray  # int32; -1 for a row with no known item
    scores: np.ndarray  # DeltaAdd, or the probability where a mixture formed the clusters; NaN for -1
    unseen: np.ndarray  # how many of the row's items no cluster holds: they were left out


def predict(ranks: Ranks, run: Run | None, dataset: Dataset | None) -> Prediction:
    """Collective. Only the root passes the run and data read with its codebook, and gets any labels."""
    settings, mixture = ranks.share(run and (run.settings, run.mixture))
    rows, unseen = None, np.empty(0, np.int32)
    if run is not None and dataset is not None:
        rows, unseen = _only_held(dataset.transactions, run)
        unseen += 0 if dataset.unseen is None else dataset.unseen
    if mixture is not None:
        return Prediction(*_by_likelihood(ranks, mixture, rows), unseen)
    histograms, ages = (None, None) if run is None else (run.histograms, run.clustering.ages)
    return Prediction(*assign(ranks, histograms, ages, rows, settings), unseen)


def _only_held(rows: Transactions, run: Run) -> tuple[Transactions, np.ndarray]:
    """A codebook can name items that no row had, such as a sparse matrix's empty columns."""
    numbers = np.full(rows.n_items, rows.n_items, np.int32)
    numbers[run.histograms.items] = run.histograms.items
    if (numbers < rows.n_items).all():
        return rows, np.zeros(len(rows), np.int32)
    return drop_unseen(replace(rows, items=numbers[rows.items], n_items=rows.n_items + 1), rows.n_items)


def _by_likelihood(ranks: Ranks, mixture: Mixture, rows: Transactions | None) -> tuple[Any, Any]:
    """A mixture is small, so every rank has all of it and takes a share of the rows."""
    mine = ranks.scatter(None if rows is None else _split(rows, ranks.size))
    parts = ranks.gather(mixture.assign(mine)) or [(np.empty(0, np.int32), np.empty(0))]
    labels, scores = map(np.concatenate, zip(*parts, strict=True))
    return labels, scores


def _split(rows: Transactions, n_parts: int) -> list[Transactions]:
    cuts = [len(rows) * part // n_parts for part in range(n_parts + 1)]
    spans = (rows.starts[first : last + 1] for first, last in pairwise(cuts))
    return [replace(rows, starts=span - span[0], items=rows.items[span[0] : span[-1]]) for span in spans]
