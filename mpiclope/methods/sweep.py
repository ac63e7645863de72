"""Fits at a range of repulsions, side by side."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np

from mpiclope.core.mpi import Groups, Ranks
from mpiclope.data.agreement import agreement
from mpiclope.data.dataset import Dataset
from mpiclope.data.quality import Balance
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.methods.search import search, warm_up
from mpiclope.methods.trials import Trials
from mpiclope.options.fit import Settings
from mpiclope.records.execution import Execution
from mpiclope.records.sweep import Sweep, SweepPoint

log = logging.getLogger(__name__)


def sweep(
    ranks: Ranks, dataset: Dataset, settings: Settings, repulsions: Sequence[float], shuffles: int
) -> tuple[Sweep, list[np.ndarray]]:
    """Collective. The root, which owns the input's rows, gets the sweep and each point's labels.

    Repulsions are dealt to groups of ranks, and the leader of each group holds the whole input.
    """
    rows, groups = JobRows.of(ranks, dataset.transactions), Groups(ranks, len(repulsions))
    warm_up(rows, settings)
    rows = rows.copied_to(groups)
    classes = groups.to_leaders(None if dataset.truth is None else dataset.truth.codes)
    trials, done = Trials(rows, settings.seed), []
    own_repulsions = repulsions[groups.number :: groups.count]
    for number, repulsion in enumerate(own_repulsions, 1):
        done += _measure(rows, classes, trials, replace(settings, repulsion=repulsion), shuffles)
        log.info("r = %g done: %d of rank 0's %d", repulsion, number, len(own_repulsions))
    groups.free()

    found = sorted((each for part in ranks.gather(done) for each in part), key=lambda each: each[0].repulsion)
    points, inputs = [point for point, _ in found], [source.name for source in dataset.sources]
    record = Sweep(points, settings, shuffles, inputs, dataset.digest, Execution.gather(ranks))
    return record, [labels for _, labels in found]


def _measure(
    rows: JobRows[Transactions], classes: np.ndarray | None, trials: Trials, settings: Settings, shuffles: int
) -> list[tuple[SweepPoint, np.ndarray]]:
    """Collective in a group. The list has the point and its labels on the leader, and is empty elsewhere."""
    began = perf_counter()
    fit = search(rows, settings).clustering
    seconds, likeness = perf_counter() - began, []
    for seed in np.random.default_rng(settings.seed).integers(2**63, size=shuffles):
        other = search(rows, replace(settings, shuffle=True, seed=int(seed)))
        if alike := agreement(fit.labels, other.clustering.labels):
            likeness.append(alike.ari)
    balance = Balance.of(rows.sizes(fit.labels))
    if not rows.ranks.is_root:
        return []
    probe, truth = trials.probe(settings), None if classes is None else agreement(fit.labels, classes)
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
