"""Greedy k-means++ that reads the points a few times, not once for each centre.

A pool is drawn from all ranks with k-means++'s own odds, the squared distance to the nearest centre.
Centres are then picked from the pool. Each new one lowers the odds of points near it, so a pool point is
weighted by the share of its odds that it has kept. The draws do not depend on how the points are dealt.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from mpiclope.core.jit import lean_kernel
from mpiclope.data.rows import JobRows
from mpiclope.kmeans.extent import Extent
from mpiclope.kmeans.labeller import nearest

# These three change the starting centres. They are judgements: no trial of other values is recorded.
_POOL = 4096
_MOST_FROM_A_POOL = 256
_SPENT = 1 / 8  # a new pool is drawn once the old has kept less than this share of its odds


def plus_plus(rows: JobRows[np.ndarray], extent: Extent, k: int, seed: int) -> np.ndarray:
    """Collective. With under k distinct points, the last centre repeats."""
    ranks, rng = rows.ranks, np.random.default_rng(seed)
    odds = ranks.memory.full(len(rows.own), 1, np.float64)
    centres = fresh = _draw(rows, odds, rng.random(1))[0]
    while len(centres) < k:
        for block in rows.slices(rows.block_rows):
            before = odds[block] if len(centres) > 1 else np.inf
            np.minimum(before, nearest(rows.own[block], fresh, extent)[1], out=odds[block])
        pool, pool_odds = _draw(rows, odds, np.sort(rng.random(_POOL)))
        if not len(pool):
            return centres[np.minimum(np.arange(k), len(centres) - 1)]
        chances = rng.random((min(k - len(centres), _MOST_FROM_A_POOL), 2 + int(math.log(k))))
        fresh = ranks.from_root(partial(_pick, pool, pool_odds, chances))
        centres = np.concatenate((centres, fresh))
    return centres


def _draw(rows: JobRows[np.ndarray], odds: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Collective. Draws a point, with its odds, for each rising chance in [0, 1). None if all odds are 0."""
    ranks, total = rows.ranks, max(running[-1] for _, running in _running_sums(rows, odds))
    edges = np.cumsum([0.0, *ranks.allgather(total)])
    marks = chances * edges[-1]
    mine = marks[(edges[ranks.rank] <= marks) & (marks < edges[ranks.rank + 1])] - edges[ranks.rank]
    # Rounding may carry a mark past the last point that has any odds.
    mine, parts = np.minimum(mine, np.nextafter(total, 0)), []
    for block, running in _running_sums(rows, odds):
        here = mine[(running[0] <= mine) & (mine < running[-1])]
        picks = np.searchsorted(running[1:], here, "right")
        parts.append((rows.own[block][picks], odds[block][picks]))
    drawn, their_odds = zip(*chain(*ranks.allgather(parts)), strict=True)
    return np.concatenate(drawn), np.concatenate(their_odds)


def _running_sums(rows: JobRows[np.ndarray], odds: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Local. Each block, with the sum of this rank's odds before each of its points, and after the last."""
    running = np.zeros(1)
    for block in rows.slices(rows.block_rows):
        running = np.concatenate((running[-1:], odds[block])).cumsum()
        yield block, running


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
