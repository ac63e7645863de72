"""The steps of a search in their order: choose r, fit, polish, regroup."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mpiclope import driver
from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Clustering, Progress
from mpiclope.data.histograms import Histograms
from mpiclope.data.mixture import Mixture
from mpiclope.data.quality import Balance
from mpiclope.data.transactions import Transactions
from mpiclope.engine.checkpoint import Checkpoints
from mpiclope.kernels.rule import powers
from mpiclope.methods.choose import Choice, choose
from mpiclope.methods.labelling import plain_profit
from mpiclope.methods.outcome import Outcome
from mpiclope.methods.polish import Reshaping, polish
from mpiclope.methods.regrouping import regroup
from mpiclope.methods.trials import Trials
from mpiclope.options.fit import Settings

_MOST_TRIES = 3
_ANY_REPULSION = 2.0  # for one row, which leaves nothing to choose


def search(
    ranks: Ranks, transactions: Transactions | None, asked: Settings, **driver_keywords: Any
) -> Outcome:
    """Collective. Only the main fit is checkpointed: the rest comes out the same when it is run again."""
    trials = ranks.from_root(lambda: _prepared(transactions, asked))
    choice = None if trials is None else choose(ranks, trials, asked)
    settings = choice.settings if choice else replace(asked, repulsion=asked.repulsion or _ANY_REPULSION)
    notes = [choice.reason] if choice else []

    clustering = fitted = driver.cluster(ranks, transactions, settings, **driver_keywords)
    if settings.polish:
        on_round = partial(_checkpoint, driver_keywords.get("checkpoints"), transactions, settings, fitted)
        clustering = polish(ranks, transactions, settings, fitted, on_round)
        notes.append(
            f"Polishing took the profit from {fitted.profit:.6g} to {clustering.profit:.6g}, "
            f"and the clusters from {len(fitted.ages):,} to {len(clustering.ages):,}."
        )
    outcome = Outcome(clustering, settings, None, tuple(notes))
    if choice is None and settings.n_clusters is None:
        return outcome

    finished = ranks.on_root(lambda: _finished(transactions, outcome, choice))
    shared = ranks.broadcast_object(finished and _without_labels(finished))
    return finished or shared


def warm_up(settings: Settings) -> None:
    """Runs each kernel that these settings need beside the driver's."""
    rows = Transactions(np.arange(5), np.arange(4, dtype=np.int32), 4)
    labels = np.array([0, 0, 1, 1], np.int32)
    if settings.polish:
        Reshaping(rows, _ANY_REPULSION).improved(labels)
    if settings.repulsion is None or settings.n_clusters is not None:
        regroup(rows, labels, 1, 0)


def _prepared(transactions: Transactions | None, settings: Settings) -> Trials | None:
    assert transactions is not None
    rows = np.count_nonzero(transactions.lengths)
    if settings.n_clusters is not None and settings.n_clusters > rows:
        raise InputError(f"cannot form {settings.n_clusters:,} clusters from {rows:,} rows with items")
    return Trials(transactions, settings.seed) if settings.repulsion is None and rows > 1 else None


def _checkpoint(
    checkpoints: Checkpoints | None, transactions: Transactions | None, settings: Settings, fitted: Clustering
) -> None:
    """Collective. Keeps the finished fit, so that a signal is heeded while it is being polished."""
    assert settings.repulsion is not None
    if checkpoints and checkpoints.due():
        power = None if transactions is None else powers(settings.repulsion, 2 * transactions.n_items + 2)
        by_age = np.append(fitted.ages, -1).astype(np.int32)[fitted.labels]
        checkpoints.save(Progress(by_age, power, fitted.passes))


def _finished(transactions: Transactions | None, outcome: Outcome, choice: Choice | None) -> Outcome:
    """Consolidated if that was asked for or is needed, with the held-out check if r was chosen."""
    clustering, settings, mixture, notes = outcome.clustering, outcome.settings, None, list(outcome.notes)
    assert transactions is not None and settings.repulsion is not None
    plan = choice.plan(clustering.labels) if choice else None
    if counts := plan.counts if plan else [settings.n_clusters or 1]:
        labels, mixture = _first_usable(transactions, clustering.labels, counts, settings.seed)
        count, why = len(mixture.labels), f": {plan.reason}" if plan and plan.reason else ""
        notes.append(
            f"Regrouped CLOPE's clusters by likelihood, from {len(clustering.ages):,} to {count:,}{why}."
        )
        profit = plain_profit(Histograms.of(transactions, labels), settings.repulsion)
        clustering = replace(clustering, labels=labels, ages=np.arange(count), profit=profit)
        settings = replace(settings, n_clusters=count)
    if choice and plan:
        notes += [choice.verdict(plan), f"For the same labels, pass: {' '.join(settings.options())}"]
    return Outcome(clustering, settings, mixture, tuple(notes))


def _first_usable(
    transactions: Transactions, labels: np.ndarray, counts: list[int], seed: int
) -> tuple[np.ndarray, Mixture]:
    """Of the first few counts. If none gives usable sizes, the data is like that, and the first stands."""
    tried = []
    for count in counts[:_MOST_TRIES]:
        tried.append(regroup(transactions, labels, count, seed))
        if Balance.of(tried[-1][0]).is_usable:
            return tried[-1]
    return tried[0]


def _without_labels(outcome: Outcome) -> Outcome:
    return replace(outcome, clustering=replace(outcome.clustering, labels=np.empty(0, np.int32)))
