"""One timed fit, from a data set to its record: what the command and the estimator both do."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

from mpiclope import methods
from mpiclope.dataset import Dataset
from mpiclope.execution import Execution
from mpiclope.histograms import Histograms
from mpiclope.mpi import Ranks
from mpiclope.run import Run
from mpiclope.settings import Settings


@dataclass(frozen=True)
class Fit:
    asked: Settings
    outcome: methods.Outcome
    seconds: float
    execution: Execution

    def record(self, dataset: Dataset, digest: str | None = None) -> Run:
        """On the root. It is a step of its own because it reads every transaction again."""
        return Run(
            asked=self.asked,
            settings=self.outcome.settings,
            clustering=self.outcome.clustering,
            histograms=Histograms.of(dataset.transactions, self.outcome.clustering.labels),
            mixture=self.outcome.mixture,
            codebook=dataset.codebook,
            execution=self.execution,
            fit_seconds=self.seconds,
            digest=dataset.digest if digest is None else digest,
            sources=dataset.sources,
            truth=dataset.truth,
            identifiers=dataset.identifiers,
            input_notes=dataset.notes,
            method_notes=list(self.outcome.notes),
        )


def fit(ranks: Ranks, dataset: Dataset | None, settings: Settings, **driver_keywords: Any) -> Fit:
    """Collective. Only the root passes `dataset`, and only its result has labels."""
    transactions = None if dataset is None else dataset.transactions
    methods.warm_up(ranks, transactions, settings)
    began = perf_counter()
    outcome = methods.search(ranks, transactions, settings, **driver_keywords)
    seconds = perf_counter() - began
    return Fit(settings, outcome, seconds, Execution.gather(ranks))
