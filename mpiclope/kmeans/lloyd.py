"""Lloyd's iterations across ranks: label the local points, sum once over all ranks, move the centres."""

import logging
from dataclasses import replace
from functools import cache
from time import perf_counter
from typing import NamedTuple

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.core.text import counted
from mpiclope.data.dataset import InputDescription
from mpiclope.data.rows import JobRows
from mpiclope.kmeans.assign import DISTANCES, MOVES, Totals
from mpiclope.kmeans.extent import extent_of
from mpiclope.kmeans.labeller import Labeller, check_room, choose_algorithm, nearest
from mpiclope.kmeans.seeding import plus_plus
from mpiclope.options.kmeans import KMeansSettings
from mpiclope.records.execution import Execution
from mpiclope.records.kmeans import KMeansClustering, KMeansRun, sample_rows

log = logging.getLogger(__name__)
_LOG_SECONDS = 5


class Problem(NamedTuple):
    settings: KMeansSettings
    points: np.ndarray  # finite float64 [n, d], of this rank
    about: InputDescription
    start: np.ndarray | None  # the first centres, or None for k-means++

    def check(self, n_points: int) -> None:
        k, dimensions = self.settings.n_clusters, self.points.shape[1]
        if k > n_points:
            raise InputError(f"cannot make {counted(k, 'cluster')} of {counted(n_points, 'point')}")
        if self.start is not None and self.start.shape != (k, dimensions):
            raise InputError(
                f"the starting centres are {len(self.start):,} x {self.start.shape[1]:,}, "
                f"but {counted(k, 'cluster')} of these points need {k:,} x {dimensions:,}"
            )

    def without_rows(self) -> "Problem":
        return self._replace(points=self.points[:0], about=self.about.without_rows())


def fit(ranks: Ranks, problem: Problem) -> KMeansRun:
    """Collective: `cluster`, warmed up and timed. Each rank's run has the labels of its own points."""
    settings, points, about, start = problem
    n_points = sum(ranks.allgather(len(points)))
    ranks.together(lambda: problem.check(n_points))
    ranks.compile(lambda: _warm_up(settings.algorithm))
    began = perf_counter()
    found = cluster(ranks, points, settings, start)
    seconds = perf_counter() - began
    sample = JobRows.of(ranks, points).pick(points, sample_rows(found.sizes.sum(), points.shape[1]))
    return KMeansRun(settings, found, about, sample, Execution.gather(ranks), seconds)


def cluster(
    ranks: Ranks, points: np.ndarray, settings: KMeansSettings, start: np.ndarray | None = None
) -> KMeansClustering:
    """Collective. Each rank passes the points that it owns, perhaps none, and gets their labels."""
    with ranks.clock.phase("prepare"):
        rows = JobRows.of(ranks, points)
        extent, even = extent_of(rows), rows.spread_evenly()
        mine = even.own
        ranks.together(lambda: check_room(even, settings))
        centres = plus_plus(even, extent, settings.n_clusters, settings.seed) if start is None else start
        if settings.algorithm == "auto":
            settings = replace(settings, algorithm=choose_algorithm(even, extent, centres, settings))
        received = mine.flags.writeable and not np.may_share_memory(mine, points)
        labeller = Labeller(even, extent, settings, may_reorder=received)

    totals = labeller.totals
    history: list[tuple[int, float, int]] = []
    n_iterations, settled, log_at = 0, False, perf_counter() + _LOG_SECONDS
    while True:
        with ranks.clock.phase("score"):
            labeller.assign(centres)
        ranks.allreduce(labeller.buffer)
        moves = int(totals.tally[MOVES] if history else totals.counts.sum())
        history.append((moves, totals.squares.sum(), int(totals.tally[DISTANCES])))
        if settled or n_iterations == settings.max_iterations:
            break
        n_iterations += 1
        if not moves:
            break
        with ranks.clock.phase("commit"):
            before, centres = centres, _means(totals, centres)
            if settings.tolerance:
                allowed = settings.tolerance * _moments(totals, before)[1].mean()
                settled = bool(np.square(centres - before).sum() <= allowed)
        if ranks.is_root and perf_counter() > log_at:
            log.info("iteration %d: moves %d, inertia %.9g", n_iterations, *history[-1][:2])
            log_at = perf_counter() + _LOG_SECONDS

    with ranks.clock.phase("commit"):
        labels = rows.fetch(labeller.labels(), even)
    # With `auto`, each rank has chosen an algorithm for its own points.
    algorithms = set(ranks.allgather(settings.algorithm if len(mine) else "")) - {""}
    clusters = centres, totals.counts.astype(np.int64), totals.squares.copy(), *_moments(totals, centres)
    course = " and ".join(sorted(algorithms)), n_iterations, settled or not moves
    return KMeansClustering(labels, *clusters, *course, *map(np.array, zip(*history, strict=True)))


def predict(ranks: Ranks, points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Collective. The nearest centre of each point that this rank passes, and the distance to it."""
    extent = extent_of(JobRows.of(Ranks(), centres))
    with ranks.clock.phase("score"):
        labels, squares = JobRows.of(ranks, points).map(lambda block: nearest(block, centres, extent))
    return labels, np.sqrt(squares)


@cache
def _warm_up(algorithm: str) -> None:
    for each in ("direct", "tree") if algorithm == "auto" else (algorithm,):
        cluster(Ranks(), np.eye(2), KMeansSettings(2, algorithm=each))


def _means(totals: Totals, centres: np.ndarray) -> np.ndarray:
    """A centre stays where its cluster is empty, or has all its points exactly on it."""
    sums = totals.coarse + totals.fine
    return np.divide(sums, totals.counts[:, None], out=centres.copy(), where=totals.squares > 0)


def _moments(totals: Totals, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of all points, along each axis."""
    means, shares = _means(totals, centres), totals.counts[:, None] / totals.counts.sum()
    fullest = means[totals.counts.argmax()]
    mean = fullest + (shares * (means - fullest)).sum(axis=0)  # exact for a constant column
    within = totals.squares / totals.counts.sum() - shares * np.square(means - centres)
    return mean, (np.maximum(within, 0) + shares * np.square(means - mean)).sum(axis=0)
