"""Builds the k-d tree: each node is a span of the reordered points, with their box, sums and squared sums."""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.vectors import FLOAT64_LANES, load_vector, store_vector
from mpiclope.kmeans.extent import Extent, split

MAX_DEPTH = 64
_BLOCK = 128
_SAMPLE = 16  # points that choose a node's cut


class Tree(NamedTuple):
    """Node 0 is the root, and children come after their parent."""

    spans: np.ndarray  # int64 [nodes, 2]: start and stop, so their difference is the count
    left: np.ndarray  # int64 [nodes]: the first child, with the second next to it; 0 in a leaf
    low: np.ndarray  # float64 [nodes, d]
    high: np.ndarray  # float64 [nodes, d]
    coarse: np.ndarray  # float64 [nodes, d]: sums of coordinates, in the two parts that `split` gives
    fine: np.ndarray
    squares: np.ndarray  # float64 [nodes, d], measured from the node's mean, so that nothing cancels


def build(points: np.ndarray, extent: Extent, leaf_size: int) -> tuple[Tree, np.ndarray]:
    """Reorders the points in place, and needs at least one. Returns the tree and each point's former row."""
    order = np.arange(len(points))
    room = 8 * len(points) // leaf_size + 2 * MAX_DEPTH  # lopsided data that fills it gets larger leaves
    spans, left = np.empty((room, 2), np.int64), np.zeros(room, np.int64)
    pending = np.empty((MAX_DEPTH + 1, 2), np.int64)
    nodes = _grow(points, order, leaf_size, spans, left, pending, np.empty((2, _BLOCK), np.uintp))
    tree = Tree(spans[:nodes], left[:nodes], *np.empty((5, nodes, points.shape[1])))
    _summarise(points, extent.ceilings, tree)
    return tree, order


@inline
def _choose_cut(points: np.ndarray, start: int, stop: int, step: int) -> tuple[int, float]:
    """The middle of the longest side of the box round every step-th point. The axis is -1 if it has none."""
    widest, width, cut = -1, 0.0, 0.0
    for axis in range(points.shape[1]):
        low = high = points[start, axis]
        for row in range(start, stop, step):
            low, high = min(low, points[np.uintp(row), axis]), max(high, points[np.uintp(row), axis])
        if high - low > width:
            middle = (low + high) / 2
            widest, width, cut = axis, high - low, middle if middle < high else low
    return widest, cut


@inline
def _swap(points: np.ndarray, order: np.ndarray, a: np.uintp, b: np.uintp) -> None:
    order[a], order[b] = order[b], order[a]
    whole = points.shape[1] & -FLOAT64_LANES
    for axis in range(0, whole, FLOAT64_LANES):
        values = load_vector(points, (a, axis))
        store_vector(points, (a, axis), load_vector(points, (b, axis)))
        store_vector(points, (b, axis), values)
    for rest in range(points.shape[1] & (FLOAT64_LANES - 1)):
        last = np.uintp(whole + rest)
        points[a, last], points[b, last] = points[b, last], points[a, last]


@inline
def _list_strays(column: np.ndarray, rows: range, cut: float, below: bool, strays: np.ndarray) -> int:
    """List and count the rows on one side of the cut. A branch here would be mispredicted half the time."""
    found = 0
    for row in rows:
        strays[np.uintp(found)] = row
        found += (column[np.uintp(row)] <= cut) == below
    return found


@inline
def _partition(
    points: np.ndarray, order: np.ndarray, start: int, stop: int, axis: int, cut: float, lists: np.ndarray
) -> int:
    """Put the points up to the cut first, and return where the rest begin.

    Works inwards a block at a time, and swaps only the rows that are at the wrong end.
    """
    early, late = lists[0][:0], lists[1][:0]
    while start < stop:
        block = min(_BLOCK, stop - start)
        if len(early):
            rows = range(stop - 1, stop - block - 1, -1)
            late = lists[1][: _list_strays(points[:, axis], rows, cut, True, lists[1])]
            stop -= block
        else:
            rows = range(start, start + block)
            early = lists[0][: _list_strays(points[:, axis], rows, cut, False, lists[0])]
            start += block
        pairs = min(len(early), len(late))
        for pair in range(pairs):
            _swap(points, order, early[pair], late[pair])
        early, late = early[pairs:], late[pairs:]
    # One end may have strays left. They go next to the meeting place, which then moves past them.
    for stray in early[::-1]:
        start -= 1
        _swap(points, order, stray, np.uintp(start))
    for stray in late[::-1]:
        _swap(points, order, stray, np.uintp(start))
        start += 1
    return start


@lean_kernel
def _grow(
    points: np.ndarray,
    order: np.ndarray,
    leaf_size: int,
    spans: np.ndarray,
    left: np.ndarray,
    pending: np.ndarray,
    lists: np.ndarray,
) -> int:
    """Split depth first, so that a subtree stays in the cache. Returns the number of nodes."""
    spans[0, 0], spans[0, 1] = 0, len(points)
    pending[0, 0] = pending[0, 1] = 0
    nodes = waiting = 1
    while waiting:
        waiting -= 1
        node, depth = pending[waiting, 0], pending[waiting, 1]
        start, stop = spans[node, 0], spans[node, 1]
        if stop - start <= leaf_size or depth == MAX_DEPTH or nodes + 2 > len(left):
            continue
        axis, cut = _choose_cut(points, start, stop, (stop - start) // _SAMPLE + 1)
        if axis < 0:
            axis, cut = _choose_cut(points, start, stop, 1)
        if axis < 0:
            continue
        middle = _partition(points, order, start, stop, axis, cut, lists)
        left[node] = nodes
        for span in ((start, middle), (middle, stop)):
            spans[nodes, 0], spans[nodes, 1] = span
            pending[waiting, 0], pending[waiting, 1] = nodes, depth + 1
            nodes += 1
            waiting += 1
    return nodes


@inline
def count(tree: Tree, node: int) -> int:
    return tree.spans[node, 1] - tree.spans[node, 0]


@inline
def mean(tree: Tree, node: int, axis: int) -> float:
    """Exact for equal values, which a sum and a division would not be."""
    if tree.low[node, axis] == tree.high[node, axis]:
        return tree.low[node, axis]
    return (tree.coarse[node, axis] + tree.fine[node, axis]) / count(tree, node)


@inline
def _summarise_leaf(points: np.ndarray, ceiling: float, tree: Tree, node: int, axis: int) -> None:
    rows = range(np.uintp(tree.spans[node, 0]), np.uintp(tree.spans[node, 1]))
    low, high = np.inf, -np.inf
    coarse_sum = fine_sum = squares = 0.0
    for row in rows:
        low, high = min(low, points[row, axis]), max(high, points[row, axis])
        coarse, fine = split(points[row, axis], ceiling)
        coarse_sum += coarse
        fine_sum += fine
    tree.low[node, axis], tree.high[node, axis] = low, high
    tree.coarse[node, axis], tree.fine[node, axis] = coarse_sum, fine_sum
    middle = mean(tree, node, axis)
    for row in rows:
        squares += (points[row, axis] - middle) * (points[row, axis] - middle)
    tree.squares[node, axis] = squares


@inline
def _merge_children(tree: Tree, node: int, axis: int) -> None:
    a, b = tree.left[node], tree.left[node] + 1
    tree.low[node, axis] = min(tree.low[a, axis], tree.low[b, axis])
    tree.high[node, axis] = max(tree.high[a, axis], tree.high[b, axis])
    tree.coarse[node, axis] = tree.coarse[a, axis] + tree.coarse[b, axis]
    tree.fine[node, axis] = tree.fine[a, axis] + tree.fine[b, axis]
    gap = mean(tree, a, axis) - mean(tree, b, axis)
    between = count(tree, a) / count(tree, node) * count(tree, b) * gap * gap
    tree.squares[node, axis] = tree.squares[a, axis] + tree.squares[b, axis] + between


@lean_kernel
def _summarise(points: np.ndarray, ceilings: np.ndarray, tree: Tree) -> None:
    for node in range(len(tree.left) - 1, -1, -1):
        for axis in range(points.shape[1]):
            if tree.left[node]:
                _merge_children(tree, node, axis)
            else:
                _summarise_leaf(points, ceilings[0, axis], tree, node, axis)
