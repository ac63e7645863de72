"""Fits at a range of repulsions, side by side."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple, cast

import numpy as np

from mpiclope.data.agreement import job_agreement
from mpiclope.data.clustering import Outcome
from mpiclope.data.copies import Copies
from mpiclope.data.dataset import InputDescription
from mpiclope.data.packed import Rows
from mpiclope.data.quality import Balance
from mpiclope.data.rows import JobRows
from mpiclope.engine.checkpoint import NO_CHECKPOINTS, NoCheckpoints
from mpiclope.methods.search import search, warm_up
from mpiclope.methods.trials import Trials
from mpiclope.methods.weights import WeightedRows
from mpiclope.options.fit import Settings
from mpiclope.records.execution import Execution
from mpiclope.records.sweep import Sweep, SweepPoint

log = logging.getLogger(__name__)
_PHASE = "point"


def sweep(
    job: JobRows[Rows],
    about: InputDescription,
    settings: Settings,
    repulsions: Sequence[float],
    shuffles: int,
    checkpoints: NoCheckpoints = NO_CHECKPOINTS,
) -> tuple[Sweep, list[np.ndarray]]:
    """Collective. Every rank gets the sweep, and each point's labels for its own rows.

    Repulsions are dealt to groups of ranks, and each group holds a copy of the input.
    """
    warm_up(job, settings)
    ranks, copies = job.ranks, Copies(job, len(repulsions))
    groups, classes = copies.groups, None if about.truth is None else copies.of(about.truth.codes)
    weights = None if about.row_weights is None else copies.of(about.row_weights)
    trials = Trials(WeightedRows.of(copies.rows, weights), settings.seed)
    fits = _Fits(copies.rows, weights, classes, trials, checkpoints)

    def measure(number: int) -> tuple[SweepPoint, np.ndarray]:
        measured = fits.measure(replace(settings, repulsion=repulsions[number]), shuffles)
        n_done, n_own = number // groups.count + 1, len(repulsions[:: groups.count])
        log.info("r = %g done: %d of rank 0's %d", repulsions[number], n_done, n_own)
        return measured

    checkpoints.keep("sweep")
    done = checkpoints.side_by_side(groups, [f"r = {r!r}" for r in repulsions], measure)
    points, labels = [], []
    for number in range(len(repulsions)):
        group = number % groups.count
        point, found = done.pop(0) if group == groups.number else (None, None)
        points.append(ranks.broadcast_object(point, group))
        labels.append(copies.back_from(group, found))
    groups.free()
    inputs = [source.name for source in about.sources]
    truth = (
        None if about.truth is None else job_agreement(ranks, labels[0], about.truth.codes, about.row_weights)
    )
    origin = inputs, job.digest, Execution.gather(ranks)
    base_rate = truth.base_rate if truth else math.nan
    return Sweep(cast(list[SweepPoint], points), settings, shuffles, *origin, base_rate), labels


class _Fits(NamedTuple):
    """What a group measures its points with. Methods are collective in the group."""

    rows: JobRows[Rows]
    weights: np.ndarray | None
    classes: np.ndarray | None
    trials: Trials
    checkpoints: NoCheckpoints

    def measure(self, settings: Settings, shuffles: int) -> tuple[SweepPoint, np.ndarray]:
        """The point, and the labels of this rank's rows."""
        ranks, known = self.rows.ranks, self.checkpoints.recall(_PHASE, self.rows) or self._first(settings)
        self.checkpoints.keep(_PHASE, **known)
        seeds = np.random.default_rng(settings.seed).integers(2**63, size=shuffles)
        for seed in seeds[len(known["likeness"]) :].tolist():
            other = self._fit(replace(settings, shuffle=True, seed=seed))
            alike = job_agreement(ranks, known["labels"], other.clustering.labels)
            known["likeness"] = np.append(known["likeness"], alike.ari if alike else math.nan)
            self.checkpoints.keep(_PHASE, **known)
        labels, likeness = known.pop("labels"), known.pop("likeness")
        truth = None if self.classes is None else job_agreement(ranks, labels, self.classes, self.weights)
        point = SweepPoint(
            repulsion=cast(float, settings.repulsion),
            stability=float(likeness.mean()) if shuffles else math.nan,
            purity=truth.purity if truth else math.nan,
            nmi=truth.nmi if truth else math.nan,
            **known,
        )
        return point, labels

    def _first(self, settings: Settings) -> dict[str, Any]:
        """What the fit in the asked order says of the point."""
        began = perf_counter()
        outcome = self._fit(settings)
        fit, seconds = outcome.clustering, perf_counter() - began
        sizes = self.rows.sizes(fit.labels) if outcome.histograms is None else outcome.histograms.sizes
        balance, gain = Balance.of(sizes), self.trials.gain(settings)
        return {
            "labels": fit.labels,
            "likeness": np.empty(0),  # to the fit of each shuffle so far
            "n_clusters": len(fit.ages),
            "profit": fit.profit,
            "converged": fit.converged,
            "largest": balance.largest,
            "scattered": balance.scattered,
            "score": gain.bits,
            "score_error": gain.error,
            "seconds": max(seconds, sum(done.seconds for done in fit.passes)),  # those before a resume too
        }

    def _fit(self, settings: Settings) -> Outcome:
        with self.checkpoints.within("fit"):
            return search(self.rows, settings, self.weights, checkpoints=self.checkpoints)
