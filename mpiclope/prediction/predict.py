"""Labels new rows with a stored run, by the rule that formed its clusters."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.dataset import Dataset
from mpiclope.data.mixture import Mixture
from mpiclope.data.transactions import Transactions
from mpiclope.engine.layouts import BasketLayout, layout_for
from mpiclope.prediction.assignment import assign
from mpiclope.prediction.basket_search import BasketSearch
from mpiclope.readers.packing import drop_unseen
from mpiclope.records.run import Run


@dataclass(frozen=True)
class Prediction:
    labels: np.ndarray  # int32; -1 for a row with no known item
    scores: np.ndarray  # DeltaAdd, or the probability where a mixture formed the clusters; NaN for -1
    unseen: np.ndarray  # how many of the row's items no cluster holds: they were left out


class Predictor:
    """A run, and what is worth keeping from one prediction to the next."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._is_held = np.zeros(len(run.codebook), bool)
        self._is_held[run.histograms.items] = True

    def known_rows(self, dataset: Dataset) -> tuple[Transactions, np.ndarray]:
        """Without the items that no cluster holds, and how many each row has lost since it was parsed.

        The codebook may name such items: a sparse matrix's empty columns, or those that a batch brought.
        """
        rows, n_known = dataset.transactions, len(self._is_held)
        if not self._is_held.all():
            numbers = np.full(rows.n_items, n_known, np.int32)
            numbers[:n_known][self._is_held] = np.flatnonzero(self._is_held)
            rows = replace(rows, items=numbers[rows.items], n_items=n_known + 1)
        rows, lost = drop_unseen(rows, n_known)
        return rows, lost if dataset.unseen is None else lost + dataset.unseen

    def model_for(self, rows: Transactions) -> Mixture | BasketSearch | None:
        """One that every rank can hold whole. None leaves the rows to the fit's own index."""
        run = self.run
        if run.mixture is None and run.n_clusters and layout_for(rows, run.settings.weighted) is BasketLayout:
            return self._basket_search
        return run.mixture

    @cached_property
    def _basket_search(self) -> BasketSearch:
        run = self.run
        assert run.settings.repulsion is not None
        return BasketSearch.of(run.histograms, run.clustering.ages, len(run.codebook), run.settings.repulsion)


def predict(ranks: Ranks, predictor: Predictor | None, dataset: Dataset | None) -> Prediction:
    """Collective. Only the root passes the arguments and gets labels. The data has the run's codebook."""
    rows = histograms = ages = plan = None
    unseen = np.empty(0, np.int32)
    if predictor is not None and dataset is not None:
        rows, unseen = predictor.known_rows(dataset)
        histograms, ages = predictor.run.histograms, predictor.run.clustering.ages
        plan = predictor.run.settings, predictor.model_for(rows)
    settings, model = ranks.broadcast_object(plan)
    if model is None:
        return Prediction(*assign(ranks, histograms, ages, rows, settings), unseen)
    return Prediction(*_in_parts(ranks, model, rows), unseen)


def _in_parts(ranks: Ranks, model: Mixture | BasketSearch, rows: Transactions | None) -> tuple[Any, Any]:
    """Each rank assigns an equal share of the rows."""
    mine = ranks.scatter([] if rows is None else _split(rows, ranks.size))
    if ranks.size > 1:
        ranks.compile(lambda: model.assign(mine.take(np.arange(0))))
    parts = ranks.gather(model.assign(mine)) or [(np.empty(0, np.int32), np.empty(0))]
    labels, scores = map(np.concatenate, zip(*parts, strict=True))
    return labels, scores


def _split(rows: Transactions, n_parts: int) -> list[Transactions]:
    cuts = [len(rows) * part // n_parts for part in range(n_parts + 1)]
    spans = (rows.starts[first : last + 1] for first, last in pairwise(cuts))
    return [replace(rows, starts=span - span[0], items=rows.items[span[0] : span[-1]]) for span in spans]
