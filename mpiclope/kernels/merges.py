"""Finds the merge that gains most for each cluster.

What a merge gains depends only on the two clusters' totals and on their *overlap*, the number of items that
both hold. So clusters are indexed a *panel* at a time, and one cluster's overlaps with a whole panel are
counted at once with vector additions. Only the few pairs that overlap enough to gain are then scored.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.bits import signed, unsigned
from mpiclope.kernels.counting import SparseCounts
from mpiclope.kernels.rule import worth

TOTALS = np.dtype([("size", np.float64), ("area", np.float64), ("width", np.int64), ("worth", np.float64)])

PANEL_SIZE = 1024  # the counters of so many clusters stay in the first-level cache
_COMMON = 64  # an item is common in a panel if at least one cluster in so many holds it
_MOST_IN_A_BYTE = 255


class Panel(NamedTuple):
    """Some clusters, indexed by item. A cluster's place in the panel is its *lane*."""

    clusters: np.ndarray  # int64 [lane]
    totals: np.ndarray  # TOTALS [lane]
    holders: SparseCounts  # by item: the lanes that hold it
    line_of: np.ndarray  # int64 [item]: its line in `held` if it is common, or -1
    held: np.ndarray  # uint8 [line, lane]: 1 if the cluster holds the item
    needed: np.ndarray  # int32 [lane], scratch: the least overlap with which a merge gains
    overlaps: np.ndarray  # int32 [lane], scratch
    pending: np.ndarray  # uint8 [lane], scratch: overlaps in common items, not yet added to `overlaps`

    @classmethod
    def of(cls, clusters: np.ndarray, totals: np.ndarray, holders: SparseCounts) -> "Panel":
        n_lanes, n_holders = len(clusters), np.diff(holders.starts)
        common = n_holders * _COMMON >= max(n_lanes, 2 * _COMMON)
        line_of = np.where(common, np.cumsum(common) - 1, -1)
        held, lines = np.zeros((np.count_nonzero(common), n_lanes), np.uint8), np.repeat(line_of, n_holders)
        held[lines[lines >= 0], holders.columns[lines >= 0]] = 1
        needed, overlaps = np.zeros((2, n_lanes), np.int32)
        return cls(clusters, totals, holders, line_of, held, needed, overlaps, np.zeros(n_lanes, np.uint8))


class Merges(NamedTuple):
    """The best merge found so far for each cluster."""

    partners: np.ndarray  # int64 [cluster]; -1 for none
    gains: np.ndarray  # float64 [cluster]; with no partner, the gain that a merge must exceed
    precedence: np.ndarray  # int64 [cluster]: of two partners that gain the same, the lower wins


@lean_kernel
def best_merges(
    panel: Panel,
    others: np.ndarray,
    histograms: SparseCounts,
    totals: np.ndarray,
    power: np.ndarray,
    best: Merges,
) -> None:
    """Updates `best` from every pair of a cluster in the panel and one of `others`.

    It is fastest when clusters with the same totals are neighbours, both in the panel and in `others`.
    """
    for place in range(len(others)):
        other = others[place]
        if place == 0 or not _alike(totals[other], totals[others[place - 1]]):
            _set_needed(panel, totals[other], power)
        _count_overlaps(panel, histograms.columns[histograms.starts[other] : histograms.starts[other + 1]])
        if not _any_enough(panel.overlaps, panel.needed):
            continue
        for lane in range(len(panel.clusters)):
            if panel.overlaps[lane] >= panel.needed[lane] and panel.clusters[lane] != other:
                gain = _gain(panel.totals[lane], totals[other], signed(panel.overlaps[lane]), power)
                _offer(best, other, panel.clusters[lane], gain)
                _offer(best, panel.clusters[lane], other, gain)


@inline
def _alike(one: Any, other: Any) -> bool:
    return one.size == other.size and one.area == other.area and one.width == other.width


@inline
def _gain(one: Any, other: Any, overlap: int, power: np.ndarray) -> float:
    # The table of powers ends at the number of items, which no two clusters together can exceed.
    width = min(one.width + other.width - overlap, len(power) - 1)
    return worth(one.area + other.area, one.size + other.size, width, power) - (one.worth + other.worth)


@inline
def _set_needed(panel: Panel, other: Any, power: np.ndarray) -> None:
    for lane in range(len(panel.needed)):
        if lane and _alike(panel.totals[lane], panel.totals[lane - 1]):
            panel.needed[lane] = panel.needed[lane - 1]
        else:
            panel.needed[lane] = _least_overlap(panel.totals[lane], other, power)


@inline
def _least_overlap(one: Any, other: Any, power: np.ndarray) -> int:
    """The least overlap with which the merge gains, by bisection. If none will do, one more than can be."""
    low, high = 0, min(one.width, other.width) + 1
    while low < high:
        middle = (low + high) >> 1
        gains = _gain(one, other, middle, power) > 0
        low, high = low if gains else middle + 1, middle if gains else high
    return low


@inline
def _count_overlaps(panel: Panel, items: np.ndarray) -> None:
    """Common items are counted in bytes, because a vector instruction adds four times as many of those."""
    overlaps, pending, holders = panel.overlaps, panel.pending, panel.holders
    for lane in range(len(overlaps)):
        overlaps[lane] = 0
    n_pending = 0
    for item in items:
        line = panel.line_of[item]
        if line < 0:
            for place in range(unsigned(holders.starts[item]), unsigned(holders.starts[item + 1])):
                overlaps[np.uint32(holders.columns[place])] += 1
            continue
        held = panel.held[line]
        for lane in range(len(pending)):
            pending[lane] += held[lane]
        n_pending += 1
        if n_pending % _MOST_IN_A_BYTE == 0:
            _add_pending(overlaps, pending)
    _add_pending(overlaps, pending)


@inline
def _add_pending(overlaps: np.ndarray, pending: np.ndarray) -> None:
    for lane in range(len(overlaps)):
        overlaps[lane] += pending[lane]
        pending[lane] = 0


@inline
def _any_enough(overlaps: np.ndarray, needed: np.ndarray) -> bool:
    """It has no early exit, so that it compiles to vector instructions."""
    found = False
    for lane in range(len(overlaps)):
        found |= overlaps[lane] >= needed[lane]
    return found


@inline
def _offer(best: Merges, cluster: int, partner: int, gain: float) -> None:
    rival = best.partners[cluster]
    if gain > best.gains[cluster] or (
        gain == best.gains[cluster] and rival >= 0 and best.precedence[partner] < best.precedence[rival]
    ):
        best.gains[cluster], best.partners[cluster] = gain, partner
