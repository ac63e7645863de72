"""One timed fit, from a data set to its record: what the command and the estimator both do."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

from mpiclope.data.clustering import Outcome
from mpiclope.data.dataset import InputDescription
from mpiclope.data.packed import Rows
from mpiclope.data.repeats import repeated_columns
from mpiclope.data.rows import JobRows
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
    spent: Spent | None  # by a lone process, which may ask for the record much later

    def record(self, rows: JobRows[Rows], about: InputDescription, on_root: bool = False) -> Run:
        """Collective. It stands apart because it reads every transaction again.

        Each rank's record has its own rows. It has the histograms too, unless only `on_root` should.
        """
        with rows.ranks.clock.phase("write"):
            histograms = self.outcome.histograms or rows.histograms(self.outcome.clustering.labels, on_root)
            digest = rows.digest
        return Run(
            asked=self.asked,
            settings=self.outcome.settings,
            clustering=self.outcome.clustering,
            histograms=histograms,
            mixture=self.outcome.mixture,
            input=about,
            execution=Execution.gather(rows.ranks, self.spent),
            fit_seconds=self.seconds,
            digest=digest,
            method_notes=list(self.outcome.notes),
            tree=self.outcome.tree,
            repeated_columns=repeated_columns(rows, about.codebook),
        )


def fit(rows: JobRows[Rows], settings: Settings, **keywords: Any) -> Fit:
    """Collective. Each rank gets the labels of its own rows. `keywords` are those of `search`."""
    _warm_up(rows, settings)
    began = perf_counter()
    outcome = search(rows, settings, **keywords)
    spent = Spent.so_far(rows.ranks) if rows.ranks.comm is None else None
    return Fit(settings, outcome, perf_counter() - began, spent)


def _warm_up(rows: JobRows[Rows], settings: Settings) -> None:
    """Keeps compiling out of the time. A lone process does it once, since it can outlast a small fit."""
    if rows.ranks.size == 1:
        need = settings, layout_for(rows, settings.weighted)
        if need in _warmed:
            return
        _warmed.add(need)
    warm_up(rows, settings)
