"""Greedy k-means++ that reads the points a few times, not once for each centre.

A pool is drawn from all ranks with k-means++'s own odds, the squared distance to the nearest centre.
Centres are then picked from the pool. Each new one lowers the odds of points near it, so a pool point is
weighted by the share of its odds that it has kept. The draws do not depend on how the points are dealt.
"""

import math
from functools import partial

import numpy as np

from mpiclope.core.jit import lean_kernel
from mpiclope.core.mpi import Ranks
from mpiclope.kmeans.extent import Extent
from mpiclope.kmeans.labeller import nearest

# These three change the starting centres. They are judgements: no trial of other values is recorded.
_POOL = 4096
_MOST_FROM_A_POOL = 256
_SPENT = 1 / 8  # a new pool is drawn once the old has kept less than this share of its odds


def plus_plus(ranks: Ranks, points: np.ndarray, extent: Extent, k: int, seed: int) -> np.ndarray:
    """Collective: Each rank passes its own points. With under k distinct points, the last centre repeats."""
    rng = np.random.default_rng(seed)
    centres = fresh = _draw(ranks, points, np.ones(len(points)), rng.random(1))[0]
    odds = np.full(len(points), np.inf)
    while len(centres) < k:
        np.minimum(odds, nearest(points, fresh, extent)[1], out=odds)
        pool, pool_odds = _draw(ranks, points, odds, np.sort(rng.random(_POOL)))
        if not len(pool):
            return centres[np.minimum(np.arange(k), len(centres) - 1)]
        chances = rng.random((min(k - len(centres), _MOST_FROM_A_POOL), 2 + int(math.log(k))))
        fresh = ranks.from_root(partial(_pick, pool, pool_odds, chances))
        centres = np.concatenate((centres, fresh))
    return centres


def _draw(
    ranks: Ranks, points: np.ndarray, odds: np.ndarray, chances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Collective. Draws a point, with its odds, for each rising chance in [0, 1). None if all odds are 0."""
    running = np.cumsum(odds)
    edges = np.cumsum([0.0, *ranks.allgather(running[-1] if len(running) else 0.0)])
    marks = chances * edges[-1]
    mine = marks[(edges[ranks.rank] <= marks) & (marks < edges[ranks.rank + 1])] - edges[ranks.rank]
    # Rounding may carry a mark past the last point that has any odds.
    rows = np.searchsorted(running, np.minimum(mine, np.nextafter(running[-1:], 0)), "right")
    drawn, their_odds = zip(*ranks.allgather((points[rows], odds[rows])), strict=True)
    return np.concatenate(drawn), np.concatenate(their_odds)


def _pick(pool: np.ndarray, odds: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Each row of chances draws trial centres, and the one that lowers the inertia most is picked."""
    columns, kept = pool.T.copy(), np.ones(len(pool))
    after = np.empty((chances.shape[1], len(pool)))
    picked = []
    for trial_chances in chances:
        running = np.cumsum(kept)
        if running[-1] < _SPENT * len(pool):
            break
        trials = pool[np.searchsorted(running, trial_chances * running[-1], "right")]
        _try_centres(columns, odds, kept, trials, after)
        best = after.sum(axis=1).argmin()
        kept[:] = after[best]
        picked.append(trials[best])
    return np.array(picked)


@lean_kernel
def _try_centres(
    columns: np.ndarray, odds: np.ndarray, kept: np.ndarray, trials: np.ndarray, after: np.ndarray
) -> None:
    """Fill `after[t]` with what `kept` would be if trial t were a centre."""
    for trial in range(len(trials)):
        squares = after[trial]
        for place in range(len(kept)):
            squares[place] = 0
        for axis in range(len(columns)):
            value = trials[trial, axis]
            for place in range(len(kept)):
                squares[place] += (columns[axis, place] - value) * (columns[axis, place] - value)
        for place in range(len(kept)):
            squares[place] = min(kept[place], squares[place] / odds[place])
