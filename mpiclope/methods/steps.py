"""The steps of a search in their order: choose r, fit, polish, consolidate."""

from dataclasses import replace
from typing import Any

import numpy as np

from mpiclope import driver
from mpiclope.errors import InputError
from mpiclope.histograms import Histograms
from mpiclope.methods import Outcome, choose
from mpiclope.methods.consolidate import consolidate
from mpiclope.methods.labelling import Balance, plain_profit
from mpiclope.methods.mixture import Mixture
from mpiclope.methods.polish import Reshaping, polish
from mpiclope.methods.trials import Probe, Trials
from mpiclope.mpi import Ranks
from mpiclope.settings import Settings
from mpiclope.transactions import Transactions

_MOST_TRIES = 3
_ANY_REPULSION = 2.0  # for one row, which leaves nothing to choose


def search(
    ranks: Ranks, transactions: Transactions | None, asked: Settings, **driver_keywords: Any
) -> Outcome:
    """Collective. Only the main fit is checkpointed: the rest comes out the same when it is run again."""
    trials = ranks.share(ranks.on_root(lambda: _prepared(transactions, asked)))
    settings, probe, notes = replace(asked, repulsion=asked.repulsion or _ANY_REPULSION), None, []
    if trials is not None:
        probe, reason = choose.choose_repulsion(ranks, trials, asked)
        settings, notes = replace(asked, repulsion=probe.repulsion), [reason]

    clustering = driver.cluster(ranks, transactions, settings, **driver_keywords)
    if settings.polish:
        plain, clustering = clustering, polish(ranks, transactions, settings, clustering)
        notes.append(
            f"Polishing took the profit from {plain.profit:.6g} to {clustering.profit:.6g}, "
            f"and the clusters from {len(plain.ages):,} to {len(clustering.ages):,}."
        )
    outcome = Outcome(clustering, settings, None, tuple(notes))
    if trials is None and settings.n_clusters is None:
        return outcome

    finished = ranks.on_root(lambda: _finished(transactions, outcome, trials, probe))
    shared = ranks.share(finished and _relabelled(finished, np.empty(0, np.int32)))
    return finished or shared


def warm_up(settings: Settings) -> None:
    """Runs each kernel that these settings need beside the driver's."""
    rows = Transactions(np.arange(5), np.arange(4, dtype=np.int32), 4)
    labels = np.array([0, 0, 1, 1], np.int32)
    if settings.polish:
        Reshaping(rows, _ANY_REPULSION).improved(labels)
    if settings.repulsion is None or settings.n_clusters is not None:
        consolidate(rows, labels, 1, 0)


def _prepared(transactions: Transactions | None, settings: Settings) -> Trials | None:
    assert transactions is not None
    rows = np.count_nonzero(transactions.lengths)
    if settings.n_clusters is not None and settings.n_clusters > rows:
        raise InputError(f"cannot form {settings.n_clusters:,} clusters from {rows:,} rows with items")
    return Trials(transactions, settings.seed) if settings.repulsion is None and rows > 1 else None


def _finished(
    transactions: Transactions | None, outcome: Outcome, trials: Trials | None, probe: Probe | None
) -> Outcome:
    """Consolidated if that was asked for or is needed, with the held-out check if r was chosen."""
    assert transactions is not None
    clustering, settings, mixture, notes = outcome.clustering, outcome.settings, None, list(outcome.notes)
    assert settings.repulsion is not None
    counts, gain, reason = [settings.n_clusters] if settings.n_clusters else [], None, ""
    if trials is not None and probe is not None:
        if counts:
            gain = trials.consolidated(probe, counts)[counts[0]]
        else:
            counts, gain, reason = choose.plan_regrouping(trials, probe, clustering.labels)
    if counts:
        labels, mixture = _first_usable(transactions, clustering.labels, counts, settings.seed)
        count, profit = (
            len(mixture.labels),
            plain_profit(Histograms.of(transactions, labels), settings.repulsion),
        )
        regrouped = f"Regrouped CLOPE's clusters by likelihood, from {len(clustering.ages):,} to {count:,}"
        notes.append(f"{regrouped}: {reason}." if reason else f"{regrouped}.")
        clustering = replace(clustering, labels=labels, ages=np.arange(count), profit=profit)
        settings = replace(settings, n_clusters=count)
    if trials is not None and gain is not None:
        notes += [choose.verdict(trials, gain), f"For the same labels, pass: {' '.join(settings.options())}"]
    return Outcome(clustering, settings, mixture, tuple(notes))


def _first_usable(
    transactions: Transactions, labels: np.ndarray, counts: list[int], seed: int
) -> tuple[np.ndarray, Mixture]:
    """Of the first few counts. If none gives usable sizes, the data is like that, and the first stands."""
    tried = []
    for count in counts[:_MOST_TRIES]:
        tried.append(consolidate(transactions, labels, count, seed))
        if Balance.of(tried[-1][0]).is_usable:
            return tried[-1]
    return tried[0]


def _relabelled(outcome: Outcome, labels: np.ndarray) -> Outcome:
    return replace(outcome, clustering=replace(outcome.clustering, labels=labels))
