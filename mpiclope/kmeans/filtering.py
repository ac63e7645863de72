"""Kernels that pass the centres down the tree, and drop each where it can win no point of a node."""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kmeans.assign import DISTANCES, MOVES, Bounds, Scratch, Totals, assign
from mpiclope.kmeans.search import Centres
from mpiclope.kmeans.tree import MAX_DEPTH, Tree, count, mean


class Walk(NamedTuple):
    """Scratch for one descent, and what the hybrid algorithm remembers of the one before."""

    pending: np.ndarray  # int64 [MAX_DEPTH + 1, 3]: a node, its depth, and how many candidates it inherits
    candidates: np.ndarray  # int32 [MAX_DEPTH + 2, k]: those that the nodes at each depth inherit
    visited: np.ndarray  # int64 [nodes]: the last iteration that searched this leaf
    considered: np.ndarray  # uint8 [nodes, k / 8]: its candidates then, as bits


def new_walk(tree: Tree, k: int, hybrid: bool) -> Walk:
    candidates = np.empty((MAX_DEPTH + 2, k), np.int32)
    candidates[0] = np.arange(k)
    nodes = len(tree.left) if hybrid else 0
    pending = np.empty((MAX_DEPTH + 1, 3), np.int64)
    return Walk(pending, candidates, np.zeros(nodes, np.int64), np.zeros((nodes, k // 8 + 1), np.uint8))


@inline
def _farthest(low: np.ndarray, high: np.ndarray, centre: np.ndarray) -> float:
    total = 0.0
    for axis in range(len(centre)):
        gap = max(centre[axis] - low[axis], high[axis] - centre[axis])
        total += gap * gap
    return total


@inline
def _beyond(low: np.ndarray, high: np.ndarray, centre: np.ndarray, minimax: float) -> bool:
    """The paper's test: all of the box is farther from this centre than any of it is from another.

    Rounding never reverses a comparison, so this holds for computed distances too, with no margin.
    """
    total = 0.0
    for axis in range(len(centre)):
        gap = max(low[axis] - centre[axis], centre[axis] - high[axis], 0.0)
        total += gap * gap
    return total > minimax


@inline
def _dominated(
    low: np.ndarray, high: np.ndarray, centre: np.ndarray, leader: np.ndarray, minimax: float
) -> bool:
    """The tighter test: even the corner that most favours this centre is nearer to the leader."""
    own = leaders = 0.0
    for axis in range(len(centre)):
        lower, upper = low[axis], high[axis]
        corner = upper if centre[axis] > leader[axis] else lower
        own += (corner - centre[axis]) * (corner - centre[axis])
        leaders += (corner - leader[axis]) * (corner - leader[axis])
    # The margin keeps any centre that rounding could make tie with the leader.
    return own > leaders + (len(centre) + 4) * 2.0**-50 * minimax + 1e-300


@inline
def _prune(
    low: np.ndarray, high: np.ndarray, centres: np.ndarray, given: np.ndarray, kept: np.ndarray, corner: bool
) -> int:
    """Copy to `kept` the candidates that may win a point of the box, and return their number."""
    leader, minimax = given[0], np.inf
    for centre in given:
        farthest = _farthest(low, high, centres[centre])
        if farthest < minimax:
            leader, minimax = centre, farthest
    n_kept = 0
    for centre in given:
        kept[n_kept] = centre
        if corner:
            n_kept += not _dominated(low, high, centres[centre], centres[leader], minimax)
        else:
            n_kept += not _beyond(low, high, centres[centre], minimax)
    return n_kept


@inline
def _claim(tree: Tree, node: int, label: int, centres: Centres, labels: np.ndarray, totals: Totals) -> None:
    """Give a whole node to one cluster, without reading its points."""
    size = count(tree, node)
    totals.counts[label] += size
    for axis in range(centres.exact.shape[1]):
        gap = mean(tree, node, axis) - centres.exact[label, axis]
        totals.coarse[label, axis] += tree.coarse[node, axis]
        totals.fine[label, axis] += tree.fine[node, axis]
        totals.squares[label, axis] += tree.squares[node, axis] + size * gap * gap
    moves = 0
    for row in range(np.uintp(tree.spans[node, 0]), np.uintp(tree.spans[node, 1])):
        moves += labels[row] != label
        labels[row] = label
    totals.tally[MOVES] += moves


@inline
def _bounds_hold(walk: Walk, node: int, candidates: np.ndarray, iteration: int) -> bool:
    """Whether the leaf's bounds still hold, as they do if no candidate is new. Notes these candidates."""
    considered = walk.considered[node]
    hold = walk.visited[node] == iteration - 1
    for centre in candidates:
        hold &= considered[centre >> 3] >> (centre & 7) & 1 == 1
    for byte in range(len(considered)):
        considered[byte] = 0
    for centre in candidates:
        considered[centre >> 3] |= 1 << (centre & 7)
    walk.visited[node] = iteration
    return hold


@lean_kernel
def descend(
    points: np.ndarray,
    tree: Tree,
    walk: Walk,
    corner: bool,
    iteration: int,
    centres: Centres,
    labels: np.ndarray,
    bounds: Bounds,
    totals: Totals,
    scratch: Scratch,
) -> None:
    """`assign` for all the points of a tree. `corner` picks the tighter test."""
    pending = walk.pending
    pending[0, 0], pending[0, 1], pending[0, 2] = 0, 0, len(centres.exact)
    waiting = 1
    while waiting:
        waiting -= 1
        node, depth, n_given = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        given, kept = walk.candidates[depth][:n_given], walk.candidates[depth + 1]
        kept = kept[: _prune(tree.low[node], tree.high[node], centres.exact, given, kept, corner)]
        totals.tally[DISTANCES] += n_given * (1 + corner)
        if len(kept) == 1:
            _claim(tree, node, kept[0], centres, labels, totals)
        elif tree.left[node]:
            for child in range(tree.left[node], tree.left[node] + 2):
                pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = child, depth + 1, len(kept)
                waiting += 1
        else:
            start, stop = tree.spans[node, 0], tree.spans[node, 1]
            if len(bounds.runner_up) and not _bounds_hold(walk, node, kept, iteration):
                for row in range(start, stop):
                    bounds.runner_up[row] = 0
            assign(points, start, stop, kept, centres, labels, bounds, totals, scratch)
