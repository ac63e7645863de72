"""Fits at a range of repulsions, side by side, and their HDF5 file."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.agreement import agreement
from mpiclope.data.dataset import Dataset
from mpiclope.data.quality import Balance
from mpiclope.data.transactions import Transactions
from mpiclope.methods.search import search, warm_up
from mpiclope.methods.trials import Trials
from mpiclope.options.fit import Settings
from mpiclope.records.execution import Execution
from mpiclope.records.sweep import Sweep, SweepPoint

log = logging.getLogger(__name__)


def sweep(
    ranks: Ranks, dataset: Dataset | None, settings: Settings, repulsions: Sequence[float], shuffles: int
) -> tuple[Sweep, list[np.ndarray]] | None:
    """Collective: the root passes `dataset`, and gets the sweep and each point's labels.

    Repulsions are dealt to groups of ranks, and the first rank of each group holds the whole input.
    """
    n_groups = min(ranks.size, len(repulsions))
    copies = []
    if dataset is not None:
        given = dataset.transactions, None if dataset.truth is None else dataset.truth.codes
        copies = [given if rank < n_groups else (None, None) for rank in range(ranks.size)]
    warm_up(ranks, None if dataset is None else dataset.transactions, settings)
    transactions, classes = ranks.scatter(copies)
    trials = None if transactions is None else Trials(transactions, settings.seed)

    group, done = ranks.split(ranks.rank % n_groups), []
    share = repulsions[ranks.rank % n_groups :: n_groups]
    for number, repulsion in enumerate(share, 1):
        done += _measure(
            group, transactions, classes, trials, replace(settings, repulsion=repulsion), shuffles
        )
        log.info("r = %g done: %d of rank 0's %d", repulsion, number, len(share))
    group.free()

    found = sorted((each for part in ranks.gather(done) for each in part), key=lambda each: each[0].repulsion)
    execution = Execution.gather(ranks)
    if dataset is None:
        return None
    points, labels = map(list, zip(*found, strict=True))
    inputs = [source.name for source in dataset.sources]
    return Sweep(points, settings, shuffles, inputs, dataset.digest, execution), labels


def _measure(
    group: Ranks,
    transactions: Transactions | None,
    classes: np.ndarray | None,
    trials: Trials | None,
    settings: Settings,
    shuffles: int,
) -> list[Any]:
    """Collective in the group. A list of the point and its labels on the first rank, empty elsewhere."""
    began = perf_counter()
    fit = search(group, transactions, settings).clustering
    seconds, likeness = perf_counter() - began, []
    for seed in np.random.default_rng(settings.seed).integers(2**63, size=shuffles):
        other = search(group, transactions, replace(settings, shuffle=True, seed=int(seed)))
        if alike := agreement(fit.labels, other.clustering.labels):
            likeness.append(alike.ari)
    if trials is None:
        return []
    probe, balance = trials.probe(settings), Balance.of(fit.labels)
    truth = None if classes is None else agreement(fit.labels, classes)
    point = SweepPoint(
        repulsion=probe.repulsion,
        n_clusters=len(fit.ages),
        profit=fit.profit,
        converged=fit.converged,
        largest=balance.largest,
        scattered=balance.scattered,
        score=probe.gain.bits,
        score_error=probe.gain.error,
        stability=float(np.mean(likeness)) if likeness else math.nan,
        purity=truth.purity if truth else math.nan,
        nmi=truth.nmi if truth else math.nan,
        seconds=seconds,
    )
    return [(point, fit.labels)]
