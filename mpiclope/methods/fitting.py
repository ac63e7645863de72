"""One timed fit, from a data set to its record: what the command and the estimator both do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Outcome
from mpiclope.data.dataset import Dataset
from mpiclope.data.histograms import Histograms
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.engine.layouts import layout_for
from mpiclope.methods.search import search, warm_up
from mpiclope.options.fit import Settings
from mpiclope.records.execution import Execution, Spent
from mpiclope.records.run import Run

_warmed: set[tuple[Settings, type]] = set()


@dataclass(frozen=True)
class Fit:
    asked: Settings
    outcome: Outcome
    seconds: float
    execution: Callable[[], Execution]  # local

    def record(self, dataset: Dataset) -> Run:
        """For the root, which owns the rows. It stands apart because it reads every transaction again."""
        return Run(
            asked=self.asked,
            settings=self.outcome.settings,
            clustering=self.outcome.clustering,
            histograms=Histograms.of(dataset.transactions, self.outcome.clustering.labels),
            mixture=self.outcome.mixture,
            input=dataset.description,
            execution=self.execution(),
            fit_seconds=self.seconds,
            digest=dataset.digest,
            method_notes=list(self.outcome.notes),
        )


def fit(ranks: Ranks, dataset: Dataset, settings: Settings, **driver_keywords: Any) -> Fit:
    """Collective. Each rank passes its part of the input, and gets the labels of those rows."""
    rows = JobRows.of(ranks, dataset.transactions)
    _warm_up(rows, settings)
    began = perf_counter()
    outcome = search(rows, settings, **driver_keywords)
    seconds = perf_counter() - began
    if ranks.comm is None:  # gathering needs no other rank then, so it can wait until someone asks
        return Fit(settings, outcome, seconds, partial(Execution.gather, ranks, Spent.so_far(ranks)))
    execution = Execution.gather(ranks)
    return Fit(settings, outcome, seconds, lambda: execution)


def _warm_up(rows: JobRows[Transactions], settings: Settings) -> None:
    """Keeps compiling out of the time. A lone process does it once, since it can outlast a small fit."""
    if rows.ranks.size == 1:
        need = settings, layout_for(rows.own, settings.weighted)
        if need in _warmed:
            return
        _warmed.add(need)
    warm_up(rows, settings)
