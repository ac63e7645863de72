"""Lloyd's iterations across ranks: label the local points, sum once over all ranks, move the centres."""

import logging
from dataclasses import replace
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.dataset import InputDescription
from mpiclope.kmeans.assign import DISTANCES, MOVES, Totals
from mpiclope.kmeans.frame import frame_of
from mpiclope.kmeans.seeding import plus_plus
from mpiclope.kmeans.share import Share, choose_algorithm, nearest
from mpiclope.options.kmeans import KMeansSettings
from mpiclope.records.execution import Execution
from mpiclope.records.kmeans import KMeansClustering, KMeansRun, sample_rows

log = logging.getLogger(__name__)
_LOG_SECONDS = 5
_MESSAGE_VALUES = 1 << 19


def fit(
    ranks: Ranks,
    points: np.ndarray | None,
    about: InputDescription | None,
    options: KMeansSettings,
    start: np.ndarray | None,
) -> KMeansRun | None:
    """Collective: `cluster`, warmed up and timed. The root passes the data, and alone gets the record."""
    ranks.compile(lambda: _warm_up(options.algorithm))
    began = perf_counter()
    found = cluster(ranks, points, options, start)
    seconds = perf_counter() - began
    execution = Execution.gather(ranks)
    if points is None or about is None:
        return None
    return KMeansRun(options, found, about, points[sample_rows(*points.shape)], execution, seconds)


def cluster(
    ranks: Ranks, points: np.ndarray | None, options: KMeansSettings, start: np.ndarray | None = None
) -> KMeansClustering:
    """Collective. The root passes at least k finite float64 points, and k starting centres or None.

    Every rank gets the result, but `labels` is filled on the root only.
    """
    with ranks.clock.phase("prepare"):
        frame, centres = ranks.broadcast_object(None if points is None else (frame_of(points), start))
        mine = _deal(ranks, points)
        if centres is None:
            centres = plus_plus(ranks, mine, frame, options.n_clusters, options.seed)
        if options.algorithm == "auto":
            options = replace(options, algorithm=choose_algorithm(mine, frame, centres, options))
        share = Share(mine, frame, options, owned=ranks.size > 1)

    totals = share.totals
    history: list[tuple[int, float, int]] = []
    n_iterations, settled, log_at = 0, False, perf_counter() + _LOG_SECONDS
    while True:
        with ranks.clock.phase("score"):
            share.assign(centres)
        ranks.allreduce(share.buffer)
        moves = int(totals.tally[MOVES] if history else totals.counts.sum())
        history.append((moves, totals.squares.sum(), int(totals.tally[DISTANCES])))
        if settled or n_iterations == options.max_iterations:
            break
        n_iterations += 1
        if not moves:
            break
        with ranks.clock.phase("commit"):
            before, centres = centres, _means(totals, centres)
            if options.tolerance:
                allowed = options.tolerance * _moments(totals, before)[1].mean()
                settled = bool(np.square(centres - before).sum() <= allowed)
        if ranks.is_root and perf_counter() > log_at:
            log.info("iteration %d: moves %d, inertia %.9g", n_iterations, *history[-1][:2])
            log_at = perf_counter() + _LOG_SECONDS

    with ranks.clock.phase("commit"):
        labels = _collect(ranks, share.labels(), np.min_scalar_type(len(centres)))
    # Each rank chooses for its own points.
    algorithms = set(ranks.allgather(options.algorithm if len(mine) else "")) - {""}
    clusters = centres, totals.counts.astype(np.int64), totals.squares.copy(), *_moments(totals, centres)
    course = " and ".join(sorted(algorithms)), n_iterations, settled or not moves
    return KMeansClustering(labels, *clusters, *course, *map(np.array, zip(*history, strict=True)))


def predict(ranks: Ranks, points: np.ndarray | None, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Collective. On the root, which passes the points: their labels, and their distances to the centres."""
    mine = _deal(ranks, points)
    with ranks.clock.phase("score"):
        labels, squares = nearest(mine, centres, frame_of(centres))
    return _collect(ranks, labels), _collect(ranks, np.sqrt(squares))


@cache
def _warm_up(algorithm: str) -> None:
    for each in ("direct", "tree") if algorithm == "auto" else (algorithm,):
        cluster(Ranks(), np.eye(2), KMeansSettings(2, algorithm=each))


def _deal(ranks: Ranks, points: Any) -> np.ndarray:
    """A copy of consecutive rows for each rank. A lone rank keeps the array itself."""
    if ranks.size == 1:
        return points
    parts = np.array_split(points, ranks.size) if ranks.is_root else []
    shapes = ranks.broadcast_object([part.shape for part in parts])
    mine = np.empty(shapes[ranks.rank])
    # Small messages reuse one buffer, which spares a second copy's page faults and memory.
    step = _MESSAGE_VALUES // mine.shape[1] + 1
    for first in range(0, shapes[0][0], step):
        pieces = [part[first : first + step] for part in parts]
        received = ranks.scatter([None, *pieces[1:]])
        mine[first : first + step] = pieces[0] if ranks.is_root else received
    return mine


def _collect(ranks: Ranks, values: np.ndarray, sent_as: np.dtype | None = None) -> np.ndarray:
    """Every rank's values, on the root. Labels travel faster in the narrowest type that holds them."""
    others = ranks.gather(values[:0] if ranks.is_root else np.asarray(values, sent_as))[1:]
    if not ranks.is_root:
        return values[:0]
    return np.concatenate((values, *others), dtype=values.dtype) if others else values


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
