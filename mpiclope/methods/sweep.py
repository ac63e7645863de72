"""Fits at a range of repulsions, side by side."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from time import perf_counter
from typing import cast

import numpy as np

from mpiclope.data.agreement import job_agreement
from mpiclope.data.copies import Copies
from mpiclope.data.dataset import InputDescription
from mpiclope.data.packed import Rows
from mpiclope.data.quality import Balance
from mpiclope.data.rows import JobRows
from mpiclope.methods.search import search, warm_up
from mpiclope.methods.trials import Trials
from mpiclope.methods.weights import WeightedRows
from mpiclope.options.fit import Settings
from mpiclope.records.execution import Execution
from mpiclope.records.sweep import Sweep, SweepPoint

log = logging.getLogger(__name__)


def sweep(
    job: JobRows[Rows],
    about: InputDescription,
    settings: Settings,
    repulsions: Sequence[float],
    shuffles: int,
) -> tuple[Sweep, list[np.ndarray]]:
    """Collective. Every rank gets the sweep, and each point's labels for its own rows.

    Repulsions are dealt to groups of ranks, and each group holds a copy of the input.
    """
    warm_up(job, settings)
    ranks, copies = job.ranks, Copies(job, len(repulsions))
    groups, classes = copies.groups, None if about.truth is None else copies.of(about.truth.codes)
    weights = None if about.row_weights is None else copies.of(about.row_weights)
    trials = Trials(WeightedRows.of(copies.rows, weights), settings.seed)
    own_repulsions = repulsions[groups.number :: groups.count]

    def measure_own() -> Iterator[tuple[SweepPoint, np.ndarray]]:
        for number, repulsion in enumerate(own_repulsions, 1):
            yield _measure(
                copies.rows, weights, classes, trials, replace(settings, repulsion=repulsion), shuffles
            )
            log.info("r = %g done: %d of rank 0's %d", repulsion, number, len(own_repulsions))

    done, points, labels = groups.together(lambda: list(measure_own())), [], []
    for number in range(len(repulsions)):
        group = number % groups.count
        point, found = done.pop(0) if group == groups.number else (None, None)
        points.append(ranks.broadcast_object(point, group))
        labels.append(copies.back_from(group, found))
    groups.free()
    inputs = [source.name for source in about.sources]
    truth = None if about.truth is None else job_agreement(ranks, labels[0], about.truth.codes)
    origin = inputs, job.digest, Execution.gather(ranks)
    base_rate = truth.base_rate if truth else math.nan
    return Sweep(cast(list[SweepPoint], points), settings, shuffles, *origin, base_rate), labels


def _measure(
    rows: JobRows[Rows],
    weights: np.ndarray | None,
    classes: np.ndarray | None,
    trials: Trials,
    settings: Settings,
    shuffles: int,
) -> tuple[SweepPoint, np.ndarray]:
    """Collective in a group. The point, and the labels of this rank's rows."""
    began = perf_counter()
    outcome = search(rows, settings, weights)
    fit, seconds, likeness = outcome.clustering, perf_counter() - began, []
    for seed in np.random.default_rng(settings.seed).integers(2**63, size=shuffles):
        other = search(rows, replace(settings, shuffle=True, seed=int(seed)), weights)
        if alike := job_agreement(rows.ranks, fit.labels, other.clustering.labels):
            likeness.append(alike.ari)
    sizes = rows.sizes(fit.labels) if outcome.histograms is None else outcome.histograms.sizes
    balance, gain = Balance.of(sizes), trials.gain(settings)
    truth = None if classes is None else job_agreement(rows.ranks, fit.labels, classes)
    point = SweepPoint(
        repulsion=cast(float, settings.repulsion),
        n_clusters=len(fit.ages),
        profit=fit.profit,
        converged=fit.converged,
        largest=balance.largest,
        scattered=balance.scattered,
        score=gain.bits,
        score_error=gain.error,
        stability=float(np.mean(likeness)) if likeness else math.nan,
        purity=truth.purity if truth else math.nan,
        nmi=truth.nmi if truth else math.nan,
        seconds=seconds,
    )
    return point, fit.labels
