"""The stages of a search in their order: choose r, make CLOPE's passes, polish, regroup."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Outcome
from mpiclope.data.mixture import Mixture
from mpiclope.data.packed import Rows
from mpiclope.data.quality import Balance
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.engine.checkpoint import NO_CHECKPOINTS
from mpiclope.methods import replicas
from mpiclope.methods.choose import Choice, choose
from mpiclope.methods.common import plain_profit
from mpiclope.methods.polish import polish
from mpiclope.methods.regrouping import regroup
from mpiclope.methods.reshaping import Reshaping
from mpiclope.methods.trials import Trials
from mpiclope.options.fit import Settings

_MOST_TRIES = 3  # of regrouping; a limit on time, as each one labels every row again
_ANY_REPULSION = 2.0  # for one row, which leaves nothing to choose


def run(rows: JobRows[Rows], asked: Settings, **driver_keywords: Any) -> Outcome:
    """Collective. Only the passes are checkpointed: the rest comes out the same when it is run again."""
    rows.ranks.together(partial(_check_count, asked.n_clusters, rows.n_filled))
    choice = None
    if asked.repulsion is None and rows.n_filled > 1:
        choice = choose(rows.ranks, Trials(rows, asked.seed), asked)
    settings = choice.settings if choice else replace(asked, repulsion=asked.repulsion or _ANY_REPULSION)
    notes = [choice.reason] if choice else []

    clustering = fitted = replicas.cluster(rows, settings, **driver_keywords)
    if settings.polish:
        clustering = polish(rows, settings, fitted, driver_keywords.get("checkpoints", NO_CHECKPOINTS))
        notes.append(
            f"Polishing took the profit from {fitted.profit:.6g} to {clustering.profit:.6g}, "
            f"and the clusters from {len(fitted.ages):,} to {len(clustering.ages):,}."
        )
    outcome = Outcome(clustering, settings, None, tuple(notes))
    return _regrouped(rows, outcome, choice) if choice or settings.n_clusters else outcome


def warm_up(settings: Settings) -> None:
    """Local. Runs each kernel that these settings need beside the driver's."""
    few = Transactions(np.arange(5), np.arange(4, dtype=np.int32), 4)
    labels = np.array([0, 0, 1, 1], np.int32)
    if settings.polish:
        Reshaping(JobRows.of(Ranks(), few), _ANY_REPULSION).improved(labels)
    if settings.repulsion is None or settings.n_clusters is not None:
        regroup(JobRows.of(Ranks(), few), labels, 1, 0)


def _check_count(n_clusters: int | None, n_filled: int) -> None:
    if n_clusters is not None and n_clusters > n_filled:
        raise InputError(f"cannot form {n_clusters:,} clusters from {n_filled:,} rows with items")


def _regrouped(rows: JobRows[Rows], outcome: Outcome, choice: Choice | None) -> Outcome:
    """Collective. Regroups if that was asked for or is needed. If r was chosen, adds the held-out check."""
    clustering, settings, mixture, notes = outcome.clustering, outcome.settings, None, list(outcome.notes)
    assert settings.repulsion is not None
    advice = choice.advise(rows, clustering.labels) if choice else None
    if counts := advice.counts if advice else [settings.n_clusters or 1]:
        labels, mixture = _first_usable(rows, clustering.labels, counts, settings.seed)
        count, why = len(mixture.labels), f": {advice.reason}" if advice and advice.reason else ""
        notes.append(
            f"Regrouped CLOPE's clusters by likelihood, from {len(clustering.ages):,} to {count:,}{why}."
        )
        profit = plain_profit(rows.histograms(labels), settings.repulsion)
        clustering = replace(clustering, labels=labels, ages=np.arange(count), profit=profit)
        settings = replace(settings, n_clusters=count)
    if choice and advice:
        notes += [choice.verdict(advice), f"For the same labels, pass: {' '.join(settings.options())}"]
    return Outcome(clustering, settings, mixture, tuple(notes))


def _first_usable(
    rows: JobRows[Rows], labels: np.ndarray, counts: list[int], seed: int
) -> tuple[np.ndarray, Mixture]:
    """Collective. Tries the first few counts. If none gives usable sizes, the first one stands."""
    tried = []
    for count in counts[:_MOST_TRIES]:
        tried.append(regroup(rows, labels, count, seed))
        if Balance.of(rows.sizes(tried[-1][0])).is_usable:
            return tried[-1]
    return tried[0]
