"""CLOPE's scoring rule, and the bound by which a cluster is known not to win.

Labels depend on the last bit of these expressions: keep their order, and never use a reciprocal.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import formula, inline
from mpiclope.kernels.bits import signed, unsigned

CLUSTER = np.dtype(
    [
        ("size", np.float64),  # N; 0 in a free slot
        ("area", np.float64),  # S
        ("worth", np.float64),  # S * N / W ** r
        ("width", np.int32),  # W
        ("age", np.int32),  # the number of the visit that founded it
        ("touched", np.int32),  # the first visit of the last block in which a row joined or left
        ("disturbed", np.bool_),  # its moves in this window have changed since it was last scored
        ("stale", np.bool_),  # it is disturbed, and by now may differ from how it was last scored
    ],
    align=True,
)

# Bounds are worked out for a band of similar lengths at once, which keeps a move cheap.
BAND = np.dtype([("shortest", np.int64), ("longest", np.int64), ("floor", np.float64)], align=True)
_BAND_RATIO = 1.125
_ROUNDING = 1 - 1e-12  # a margin that covers the rounding by which `attracts` and `delta_add` differ


class Rule(NamedTuple):
    power: np.ndarray  # float64 [width]: width ** r
    alone: np.ndarray  # float64 [length]: the score of a new cluster
    band_of: np.ndarray  # int32 [length]
    bands: np.ndarray  # BAND; `floor` is the least `alone` in it

    @classmethod
    def of(cls, power: np.ndarray, lengths: np.ndarray, scores: np.ndarray) -> "Rule":
        """For transactions of these rising lengths, whose new clusters get these scores."""
        alone, band_of = np.zeros(lengths[-1] + 1), np.zeros(lengths[-1] + 1, np.int32)
        bands: list[tuple[int, int, float]] = []
        for length, score in zip(lengths.tolist(), scores.tolist(), strict=True):
            if bands and length <= bands[-1][0] * _BAND_RATIO:
                bands[-1] = bands[-1][0], length, min(bands[-1][2], score)
            else:
                bands.append((length, length, score))
            alone[length], band_of[length] = score, len(bands) - 1
        return cls(power, alone, band_of, np.array(bands, BAND))


def powers(repulsion: float, count: int) -> np.ndarray:
    """From `math.pow`: numpy's own power differs from it in the last bit on some CPUs."""
    return np.array([math.pow(width, repulsion) for width in range(count)])


@formula
def worth(area: Any, size: Any, width: Any, power: np.ndarray) -> Any:
    """S * N / W ** r, for one cluster or for arrays of them. An empty cluster is worth 0."""
    return area * size / power[unsigned(np.maximum(width, 1))]


@inline
def delta_add(cluster: Any, length: int, misses: int, power: np.ndarray) -> float:
    """`misses` of the transaction's items are not yet in the cluster."""
    return worth(cluster.area + length, cluster.size + 1, cluster.width + misses, power) - cluster.worth


@inline
def list_candidate(
    found: np.ndarray, end: int, clusters: np.ndarray, slot: int, length: int, misses: int, power: np.ndarray
) -> int:
    candidate = found[unsigned(end)]
    candidate.slot, candidate.misses = slot, misses
    candidate.score = delta_add(clusters[unsigned(slot)], length, misses, power)
    return end + 1


@inline
def delta_remove(cluster: Any, length: int, lost: int, power: np.ndarray) -> float:
    """`lost` of the transaction's items occur in no other member."""
    return worth(cluster.area - length, cluster.size - 1, cluster.width - lost, power) - cluster.worth


@inline
def attracts(cluster: Any, band: Any, misses: int, power: np.ndarray) -> bool:
    """False only if a new cluster beats this one for every transaction of the band with so many misses."""
    grown = (cluster.area + band.longest) * (cluster.size + 1)
    return grown >= power[unsigned(cluster.width + misses)] * (cluster.worth + band.floor) * _ROUNDING


@inline
def recount(cluster: Any, length: int, flipped: int, step: int, power: np.ndarray) -> None:
    """One transaction has joined (step 1) or left (step -1), and `flipped` items came or went with it."""
    cluster.size += step
    cluster.area += step * length
    cluster.width += step * flipped
    cluster.worth = worth(cluster.area, cluster.size, cluster.width, power)


@inline
def rebudget(cluster: Any, budgets: np.ndarray, rule: Rule, changed: np.ndarray) -> bool:
    """Sets a cluster's budget for each band: the most misses with which it can win, or -1 if it cannot.

    It walks from the old value, which is seldom far off. It notes how each `changed`, and says if any did.
    """
    any_changed = False
    for band in range(len(budgets)):
        lengths = rule.bands[band]
        least = max(lengths.shortest - cluster.width, 0)  # any such row has at least so many misses
        budget = max(signed(budgets[band]), least - 1) if cluster.size else -1
        while budget >= least and not attracts(cluster, lengths, budget, rule.power):
            budget -= 1
        while (
            cluster.size and budget < lengths.longest and attracts(cluster, lengths, budget + 1, rule.power)
        ):
            budget += 1
        budget = budget if budget >= least else -1
        changed[band] = budget - budgets[band]
        any_changed |= budget != budgets[band]
        budgets[band] = budget
    return any_changed
