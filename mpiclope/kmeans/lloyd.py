"""Lloyd's iterations across ranks: label the local points, sum once over all ranks, move the centres."""

from dataclasses import dataclass, replace

import numpy as np

from mpiclope.kmeans.assign import DISTANCES, MOVES, Totals
from mpiclope.kmeans.frame import frame_of
from mpiclope.kmeans.options import Options
from mpiclope.kmeans.seeding import plus_plus
from mpiclope.kmeans.share import Share, choose_algorithm, nearest
from mpiclope.mpi import Ranks


@dataclass(frozen=True)
class Clustering:
    """The last three have an element for each labelling: the iterations' own, and a closing one if the
    last iteration moved the centres."""

    labels: np.ndarray  # int32 [n]: each point's nearest centre
    centres: np.ndarray  # [k, d]
    sizes: np.ndarray  # int64 [k]
    squares: np.ndarray  # [k, d]: squared distances to the centre, summed along each axis
    algorithm: str
    n_iterations: int
    converged: bool
    moves: np.ndarray
    inertias: np.ndarray
    distances: np.ndarray  # how many were computed

    @property
    def inertia(self) -> float:
        return float(self.inertias[-1])


def cluster(
    ranks: Ranks, points: np.ndarray | None, options: Options, start: np.ndarray | None = None
) -> Clustering:
    """Collective. The root passes at least k finite float64 points, and k starting centres or None.

    Every rank gets the result, but `labels` is filled on the root only.
    """
    with ranks.clock.phase("prepare"):
        frame, centres = ranks.share(None if points is None else (frame_of(points), start))
        mine = _deal(ranks, points)
        if centres is None:
            centres = plus_plus(ranks, mine, frame, options.n_clusters, options.seed)
        if options.algorithm == "auto":
            options = replace(options, algorithm=choose_algorithm(mine, frame, centres, options))
        share = Share(mine, frame, options)

    totals, history = share.totals, []
    n_iterations, converged = 0, False
    while True:
        with ranks.clock.phase("score"):
            share.assign(centres)
        ranks.allreduce(share.buffer)
        moves = totals.tally[MOVES] if history else totals.counts.sum()
        history.append((int(moves), totals.squares.sum(), int(totals.tally[DISTANCES])))
        if converged or n_iterations == options.max_iterations:
            break
        n_iterations += 1
        if not moves:
            break
        with ranks.clock.phase("commit"):
            before, centres = centres, _means(totals, centres)
            allowed = options.tolerance and options.tolerance * _mean_variance(totals, before, centres)
            converged = bool(np.square(centres - before).sum() < allowed)

    with ranks.clock.phase("commit"):
        labels = _collect(ranks, share.labels())
    algorithms = ranks.allgather([options.algorithm] if len(mine) else [])
    return Clustering(
        labels,
        centres,
        totals.counts.astype(np.int64),
        totals.squares.copy(),
        ", ".join(sorted(set().union(*algorithms))),
        n_iterations,
        converged or not moves,
        *map(np.array, zip(*history, strict=True)),
    )


def predict(ranks: Ranks, points: np.ndarray | None, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Collective. On the root, which passes the points: their labels, and their distances to the centres."""
    mine = _deal(ranks, points)
    with ranks.clock.phase("score"):
        labels, squares = nearest(mine, centres, frame_of(centres))
    return _collect(ranks, labels), _collect(ranks, np.sqrt(squares))


def warm_up(ranks: Ranks, options: Options) -> None:
    """Collective. Compiles or loads the kernels that these options may need."""
    algorithm = "hybrid" if options.algorithm == "auto" else options.algorithm
    ranks.compile(lambda: cluster(Ranks(), np.eye(2), Options(2, algorithm=algorithm)))


def _deal(ranks: Ranks, points: np.ndarray | None) -> np.ndarray:
    """Consecutive rows to each rank. The root keeps a view of its own."""
    parts = None if points is None else np.array_split(points, ranks.size)
    received = ranks.scatter(parts and [None, *parts[1:]])
    return parts[0] if parts else received


def _collect(ranks: Ranks, values: np.ndarray) -> np.ndarray:
    parts = ranks.gather(values[:0] if ranks.is_root else values)
    return np.concatenate((values, *parts)) if ranks.is_root else values[:0]


def _means(totals: Totals, centres: np.ndarray) -> np.ndarray:
    """A centre stays where its cluster is empty, or has all its points exactly on it."""
    sums = totals.coarse + totals.fine
    return np.divide(sums, totals.counts[:, None], out=centres.copy(), where=totals.squares > 0)


def _mean_variance(totals: Totals, centres: np.ndarray, means: np.ndarray) -> float:
    counts = totals.counts[:, None]
    within = totals.squares.sum() - (counts * np.square(means - centres)).sum()
    between = (counts * np.square(means - np.average(means, 0, totals.counts))).sum()
    return (within + between) / counts.sum() / means.shape[1]
