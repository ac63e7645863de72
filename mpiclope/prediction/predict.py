"""Labels new rows with a stored run, by the rule that formed its clusters."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.dataset import Dataset
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.kernels.rule import powers
from mpiclope.kernels.weighted import xlogx_table
from mpiclope.prediction.chances import Chances
from mpiclope.prediction.unweighted import UnweightedModel
from mpiclope.prediction.weighted import WeightedModel
from mpiclope.readers.packing import drop_unseen
from mpiclope.records.run import Run

Model = UnweightedModel | WeightedModel


class Prediction(NamedTuple):
    labels: np.ndarray  # int32; -1 for a row with no known item
    scores: np.ndarray  # DeltaAdd, or the probability where a mixture formed the clusters; NaN for -1
    unseen: np.ndarray  # how many of the row's items no cluster holds: they were left out
    surprise: np.ndarray | None = None  # bits an item: the higher, the worse the row fits any cluster


class Predictor:
    """Builds a run's model at the first prediction, and keeps it. `Run.without_rows` is all that it needs."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._model: Model | None = None
        self._is_held = np.zeros(len(run.codebook), bool)
        self._is_held[run.histograms.items] = True

    def predict(self, ranks: Ranks, dataset: Dataset, surprise: bool = False) -> Prediction:
        """Collective. Each rank passes its own rows, read with the run's codebook, and gets their results."""
        model = self._run.mixture or self._model_with(ranks.from_root(lambda: self._lookup))
        chances = ranks.from_root(lambda: self._chances) if surprise else None

        def label(block: Transactions) -> tuple[np.ndarray, ...]:
            known, lost = self._known(block)
            return *model.assign(known), lost, *((chances.bits(known), known.lengths) if chances else ())

        if ranks.size > 1:
            ranks.compile(lambda: label(dataset.transactions[:0]))
        rows = JobRows.of(ranks, dataset.transactions)
        labels, scores, unseen, *more = rows.map(label)
        for block in rows.slices():
            unseen[block] += 0 if dataset.unseen is None else dataset.unseen[block]
            if chances:
                more[0][block] = chances.surprise(more[0][block], more[1][block], unseen[block])
        return Prediction(labels, scores, unseen, *more[:1])

    def probabilities(self, dataset: Dataset) -> np.ndarray:
        """Local. [rows, clusters]."""
        mixture = self._run.mixture or self._chances.mixture
        return self._each(dataset, mixture.probabilities)

    def log_likelihoods(self, dataset: Dataset) -> np.ndarray:
        """Local. Natural logarithms, of each row without its unseen items."""
        return self._each(dataset, self._chances.bits) * -math.log(2)

    def _each(self, dataset: Dataset, work: Callable[[Transactions], np.ndarray]) -> np.ndarray:
        return JobRows.of(Ranks(), dataset.transactions).map(lambda block: (work(self._known(block)[0]),))[0]

    @cached_property
    def _chances(self) -> Chances:
        return Chances.of(self._run)

    @cached_property
    def _lookup(self) -> np.ndarray:
        """The powers or logarithms. All ranks use the root's, as another machine might round otherwise."""
        settings = self._run.settings
        assert settings.repulsion is not None
        if settings.weighted:
            return xlogx_table(self._run.histograms.sizes.max(initial=0) + 2)
        return powers(settings.repulsion, int(self._is_held.sum()) + 1)

    def _model_with(self, lookup: np.ndarray) -> Model:
        if self._model is None:
            run = self._run
            clusters = run.histograms, run.clustering.ages
            if run.settings.weighted:
                assert run.settings.repulsion is not None
                self._model = WeightedModel(*clusters, run.codebook, run.settings.repulsion, lookup)
            else:
                self._model = UnweightedModel(*clusters, len(run.codebook), lookup)
        return self._model

    def _known(self, rows: Transactions) -> tuple[Transactions, np.ndarray]:
        """The rows without the items that no cluster holds, and how many each has lost.

        The codebook may name such items: a sparse matrix's empty columns, or those that a batch brought.
        """
        n_known = len(self._is_held)
        if not self._is_held.all():
            numbers = np.full(rows.n_items, n_known, np.int32)
            numbers[:n_known][self._is_held] = np.flatnonzero(self._is_held)
            rows = replace(rows, items=numbers[rows.items], n_items=n_known + 1)
        return drop_unseen(rows, n_known)
