"""Kernels that label a span of points and add it to the clusters' totals: direct, or by P-CLUSTER."""

from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.vectors import FLOAT64_LANES, add_square, aligned_empty, load_vector, store_vector
from mpiclope.kmeans.extent import split
from mpiclope.kmeans.search import Centres, Matches, Tile, new_matches, new_tile, search, squared_distance

MOVES, DISTANCES = range(2)
_CHUNK = 512  # rows that are searched, and then summed while still in the cache


class Totals(NamedTuple):
    """One iteration's result. All are views of one float64 buffer, for one Allreduce."""

    counts: np.ndarray  # [k]
    coarse: np.ndarray  # [k, d]: sums of coordinates, in the two parts that `split` gives
    fine: np.ndarray
    squares: np.ndarray  # [k, d], measured from the centre
    tally: np.ndarray  # [2]: MOVES and DISTANCES


class Bounds(NamedTuple):
    """Distances by which P-CLUSTER skips points. The other algorithms leave `runner_up` empty."""

    runner_up: np.ndarray  # float64 [n]: no candidate but the point's own centre is nearer than this
    shifts: np.ndarray  # float64 [k]: how far each centre has just moved
    safe: np.ndarray  # float64 [k]: within this of a centre, no other is as near


class Scratch(NamedTuple):
    rows: np.ndarray
    tile: Tile
    matches: Matches


def new_totals(k: int, dimensions: int) -> tuple[np.ndarray, Totals]:
    buffer = aligned_empty((3 * k * dimensions + k + 2,), np.float64)
    coarse, fine, squares = buffer[: -k - 2].reshape(3, k, dimensions)
    return buffer, Totals(buffer[-k - 2 : -2], coarse, fine, squares, buffer[-2:])


def new_scratch(k: int, dimensions: int) -> Scratch:
    return Scratch(np.empty(_CHUNK, np.uintp), new_tile(k, dimensions), new_matches(_CHUNK))


@inline
def _two_longest(shifts: np.ndarray, candidates: np.ndarray) -> tuple[float, float]:
    longest = second = 0.0
    for centre in candidates:
        second = max(second, min(longest, shifts[centre]))
        longest = max(longest, shifts[centre])
    return longest, second


@inline
def _stays(square: float, row: int, label: int, bounds: Bounds, longest: float, second: float) -> bool:
    """Whether a point must keep its centre. First lowers its bound by the most that another centre moved."""
    bounds.runner_up[row] -= second if bounds.shifts[np.uintp(label)] == longest else longest
    reach = max(bounds.runner_up[row], bounds.safe[np.uintp(label)])
    return square < reach * reach


@inline
def _add(points: np.ndarray, row: int, label: np.uintp, centres: Centres, totals: Totals) -> None:
    totals.counts[label] += 1
    whole = points.shape[1] & -FLOAT64_LANES
    for axis in range(0, whole, FLOAT64_LANES):
        values = load_vector(points, (row, axis))
        gaps = values - load_vector(centres.exact, (label, axis))
        coarses, fines = split(values, load_vector(centres.extent.ceilings, (0, axis)))
        store_vector(totals.coarse, (label, axis), load_vector(totals.coarse, (label, axis)) + coarses)
        store_vector(totals.fine, (label, axis), load_vector(totals.fine, (label, axis)) + fines)
        store_vector(
            totals.squares, (label, axis), add_square(load_vector(totals.squares, (label, axis)), gaps)
        )
    for rest in range(points.shape[1] & (FLOAT64_LANES - 1)):
        last = np.uintp(whole + rest)
        value = points[row, last]
        gap = value - centres.exact[label, last]
        coarse, fine = split(value, centres.extent.ceilings[0, last])
        totals.coarse[label, last] += coarse
        totals.fine[label, last] += fine
        totals.squares[label, last] += gap * gap


@lean_kernel
def assign(
    points: np.ndarray,
    start: int,
    stop: int,
    candidates: np.ndarray,
    centres: Centres,
    labels: np.ndarray,
    bounds: Bounds,
    totals: Totals,
    scratch: Scratch,
) -> None:
    """Writes `labels`, `bounds.runner_up` and `totals`, for the rows from start to stop."""
    bounded = len(bounds.runner_up) > 0
    longest, second = _two_longest(bounds.shifts, candidates) if bounded else (0.0, 0.0)
    moves = searched = 0
    for first in range(start, stop, _CHUNK):
        chunk = range(np.uintp(first), np.uintp(min(first + _CHUNK, stop)))
        doubtful = 0
        for row in chunk:
            scratch.rows[np.uintp(doubtful)] = row
            doubtful += 1
            if bounded:
                label = labels[row]
                square = squared_distance(points, row, centres.exact, label)
                doubtful -= _stays(square, row, label, bounds, longest, second)
        search(points, scratch.rows[:doubtful], candidates, centres, scratch.tile, scratch.matches)
        searched += doubtful
        for place in range(doubtful):
            row = scratch.rows[place]
            moves += labels[row] != scratch.matches.labels[place]
            labels[row] = scratch.matches.labels[place]
            if bounded:
                bounds.runner_up[row] = scratch.matches.runner_up[place]
        for row in chunk:
            _add(points, row, np.uintp(labels[row]), centres, totals)
    totals.tally[MOVES] += moves
    totals.tally[DISTANCES] += searched * len(candidates) + bounded * (stop - start)
