"""Kernels that find each point's nearest centre among some candidates.

The least `squared_distance`, in float64, wins, and the lowest index wins a tie. Candidates are first screened
in float32, a tile of points at a time. If rounding could change a point's winner, float64 decides between
the candidates that came close.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.vectors import (
    FLOAT32_LANES,
    add_square,
    aligned_empty,
    in_all_lanes,
    load_vector,
    store_vector,
    where_less,
)
from mpiclope.kmeans.extent import Extent

_ROUNDING = np.float32(2.0**-24)
_UNDERFLOW = np.float32(1e-18)  # the square of a shorter distance would underflow in float32
_OVERFLOW = np.float32(1e38)  # about the largest square that a float32 holds


class Centres(NamedTuple):
    exact: np.ndarray  # float64 [k, d]
    rough: np.ndarray  # float32 [k, d], measured from the origin
    extent: Extent


class Matches(NamedTuple):
    """What `search` writes, for each of the rows it was given."""

    labels: np.ndarray  # int32
    runner_up: np.ndarray  # float32: no other candidate is nearer than this


class Tile(NamedTuple):
    """Scratch for as many points as a float32 vector has lanes."""

    points: np.ndarray  # float32 [d, lanes]
    squares: np.ndarray  # float32 [3, lanes]: to the best candidate, to the second best, to the origin
    screened: np.ndarray  # float32 [candidates, lanes]: the square to each
    winners: np.ndarray  # int32 [1, lanes]


def prepare(centres: np.ndarray, extent: Extent) -> Centres:
    with np.errstate(over="ignore"):
        rough = (centres - extent.origin).astype(np.float32, order="C")
    return Centres(centres.copy(), rough, extent)


def new_matches(rows: int) -> Matches:
    return Matches(np.empty(rows, np.int32), np.empty(rows, np.float32))


def new_tile(k: int, dimensions: int) -> Tile:
    rows = aligned_empty((4 + dimensions + k, FLOAT32_LANES), np.float32)
    rows[:] = 0  # lanes that hold no point are computed too
    return Tile(rows[4 : 4 + dimensions], rows[:3], rows[4 + dimensions :], rows[3:4].view(np.int32))


@inline
def squared_distance(points: np.ndarray, row: int, centres: np.ndarray, centre: int) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        gap = points[np.uintp(row), axis] - centres[np.uintp(centre), axis]
        total += gap * gap
    return total


@inline
def _nearest(
    points: np.ndarray, row: int, candidates: np.ndarray, centres: np.ndarray, tile: Tile, lane: int
) -> int:
    """In float64, among the candidates that the screen leaves in doubt."""
    winner, least, reach = candidates[0], np.inf, _range_of(tile, lane, tile.squares[0, lane])[1]
    for place in range(len(candidates)):
        if _range_of(tile, lane, min(tile.screened[place, lane], _OVERFLOW))[0] > reach:
            continue
        square = squared_distance(points, row, centres, candidates[place])
        if square < least:
            winner, least = candidates[place], square
    return winner


@inline
def _compete(tile: Tile, lead: Any, square: Any, candidates: np.ndarray, place: int) -> tuple[Any, Any, Any]:
    """The `lead` is the best square, the second best and the winners. No place past the last joins it."""
    if place >= len(candidates):
        return lead
    store_vector(tile.screened, place, square)
    best, second, winners = lead
    loser = where_less(best, square, square, best)
    return (
        where_less(best, square, best, square),
        where_less(second, loser, second, loser),
        where_less(square, best, in_all_lanes(candidates[np.uintp(place)]), winners),
    )


@inline
def _screen(tile: Tile, candidates: np.ndarray, rough: np.ndarray) -> None:
    """Four candidates at a time, since each sum must wait some cycles for its last addition."""
    zero, far = in_all_lanes(np.float32(0)), in_all_lanes(_OVERFLOW)
    lead, norm, last = (far, far, zero), zero, len(candidates) - 1
    for place in range(0, len(candidates), 4):
        a, b = candidates[np.uintp(place)], candidates[np.uintp(min(place + 1, last))]
        c, d = candidates[np.uintp(min(place + 2, last))], candidates[np.uintp(min(place + 3, last))]
        to_a = to_b = to_c = to_d = zero
        for axis in range(rough.shape[1]):
            values = load_vector(tile.points, axis)
            to_a = add_square(to_a, values - in_all_lanes(rough[np.uintp(a), axis]))
            to_b = add_square(to_b, values - in_all_lanes(rough[np.uintp(b), axis]))
            to_c = add_square(to_c, values - in_all_lanes(rough[np.uintp(c), axis]))
            to_d = add_square(to_d, values - in_all_lanes(rough[np.uintp(d), axis]))
        lead = _compete(tile, lead, to_a, candidates, place)
        lead = _compete(tile, lead, to_b, candidates, place + 1)
        lead = _compete(tile, lead, to_c, candidates, place + 2)
        lead = _compete(tile, lead, to_d, candidates, place + 3)
    for axis in range(rough.shape[1]):
        norm = add_square(norm, load_vector(tile.points, axis))
    store_vector(tile.squares, 0, lead[0])
    store_vector(tile.squares, 1, lead[1])
    store_vector(tile.squares, 2, norm)
    store_vector(tile.winners, 0, lead[2])


@inline
def _range_of(tile: Tile, lane: int, square: np.float32) -> tuple[np.float32, np.float32]:
    """The least and the most that a distance can be, if this is its screened square.

    With u the unit of rounding, a screened distance r from x is off by at most (d / 2 + 2) u r + 2 u |x|.
    Twice that is allowed, which also covers the rounding here, in float64, and in P-CLUSTER's updates.
    """
    relative, distance = np.float32(len(tile.points) + 8) * _ROUNDING, np.sqrt(square)
    absolute = np.float32(4) * _ROUNDING * np.sqrt(tile.squares[2, lane]) + _UNDERFLOW
    return distance - distance * relative - absolute, distance + distance * relative + absolute


@inline
def _bound_runners_up(tile: Tile) -> None:
    """Turn `squares[1]` into a distance that every loser surely exceeds, or 0 if the winner is in doubt."""
    for lane in range(FLOAT32_LANES):
        at_most = _range_of(tile, lane, tile.squares[0, lane])[1]
        at_least = _range_of(tile, lane, tile.squares[1, lane])[0]
        tile.squares[1, lane] = at_least if at_most < at_least else np.float32(0)


@lean_kernel
def search(
    points: np.ndarray,
    rows: np.ndarray,
    candidates: np.ndarray,
    centres: Centres,
    tile: Tile,
    matches: Matches,
) -> None:
    """Fill `matches` for these rows (uintp) of the points. The candidates (int32) ascend."""
    for first in range(0, len(rows), FLOAT32_LANES):
        used = min(FLOAT32_LANES, len(rows) - first)
        for lane in range(used):
            row = rows[np.uintp(first + lane)]
            for axis in range(points.shape[1]):
                tile.points[axis, lane] = points[row, axis] - centres.extent.origin[axis]
        _screen(tile, candidates, centres.rough)
        _bound_runners_up(tile)
        for lane in range(used):
            place = np.uintp(first + lane)
            matches.labels[place], matches.runner_up[place] = tile.winners[0, lane], tile.squares[1, lane]
            if tile.squares[1, lane] == 0:
                matches.labels[place] = _nearest(points, rows[place], candidates, centres.exact, tile, lane)


@lean_kernel
def measure(points: np.ndarray, labels: np.ndarray, centres: np.ndarray, squares: np.ndarray) -> None:
    """Fill `squares` with each point's squared distance to its own centre."""
    for row in range(len(points)):
        squares[row] = squared_distance(points, row, centres, labels[row])
