"""RW-CLOPE's scoring, in which each cluster weights the columns of a table by their entropy in it.

    H_j = -sum p ln p over column j's values        w_j = exp(-H_j) / sum_l exp(-H_l)
    S = sum_j w_j * (cells present in column j)     W = sum_j w_j * (distinct values of j)

Every score is worked out afresh from the integer counts, since running sums would drift. Items are
numbered column by column, each column's last standing for a missing cell, and a row has one of each.
"""

import math
from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel, not_inlined
from mpiclope.kernels.bits import ONE, lowest_bit, unsigned
from mpiclope.kernels.rule import CLUSTER, Rule
from mpiclope.kernels.steps import SPENT, Members, extended
from mpiclope.kernels.vectors import FLOAT32_LANES, aligned_empty, in_all_lanes, load_vector, not_above_zero

_VECTORS = 3  # an odd number, so that one member's terms use all sets of the cache
_GROUP = _VECTORS * FLOAT32_LANES  # members that are probed side by side


class Entropy(NamedTuple):
    repulsion: float
    firsts: np.ndarray  # int64 [column + 1]: each column's first item
    xlogx: np.ndarray  # float64 [count]


class WeightedStore(NamedTuple):
    rule: Rule
    entropy: Entropy
    clusters: np.ndarray  # CLUSTER [slot]; area and width are not kept
    counts: np.ndarray  # int32 [slot, item]

    @classmethod
    def empty(cls, rule: Rule, entropy: Entropy) -> "WeightedStore":
        return cls(rule, entropy, np.zeros(0, CLUSTER), np.zeros((0, entropy.firsts[-1]), np.int32))

    def with_slots(self, n_slots: int) -> "WeightedStore":
        return self._replace(clusters=extended(self.clusters, n_slots), counts=extended(self.counts, n_slots))

    def with_room(self, n_cells: int) -> "WeightedStore":
        return self

    def length_of(self, row: np.ndarray) -> int:
        length = 0
        for column in range(len(row)):
            length += row[column] + 1 < self.entropy.firsts[column + 1]
        return length

    def score_remove(self, slot: int, row: np.ndarray, length: int) -> float:
        cluster = self.clusters[slot]
        return _worth_with(self.entropy, self.counts[slot], cluster.size, row, -1) - cluster.worth

    def shift(self, slot: int, row: np.ndarray, length: int, step: int) -> bool:
        cluster = self.clusters[slot]
        cluster.size += step
        _count(self.counts[slot], row, step)
        cluster.worth = _worth(self.entropy, self.counts[slot], cluster.size)
        return True

    def fill(self, slot: int, items: np.ndarray, counts: np.ndarray) -> None:
        for place in range(len(items)):
            self.counts[slot, items[place]] = counts[place]
        self.clusters[slot].worth = _worth(self.entropy, self.counts[slot], self.clusters[slot].size)


class WeightedIndex(NamedTuple):
    """With the row in it, a cluster's S is at most N + 1, so it beats a new one only if W is under a limit.

    W <= limit means sum_j exp(-H_j) * (distinct values of j - limit) <= 0. Each column's term depends only on
    the row's value there, so the terms are worked out beforehand and a probe adds them up.
    """

    members: Members
    terms: np.ndarray  # float32 [group, item, _GROUP]: the column's term if the row has this item

    @classmethod
    def empty(cls, members: Members, store: WeightedStore, n_cells: int) -> "WeightedIndex":
        n_slots, n_items = len(members.slots), store.counts.shape[1]
        return cls(members, aligned_empty((-(-n_slots // _GROUP), n_items, _GROUP), np.float32))

    def has_room(self, store: WeightedStore, n_cells: int) -> bool:
        return len(self.members.places) == len(store.clusters)

    def clear(self) -> None:
        """Nothing is to be done, because a probe reads only the members' terms."""

    def enter(self, store: WeightedStore, slot: int) -> None:
        _set_terms(self.terms, self.members.places[slot], store, slot)

    def follow(self, store: WeightedStore, slot: int, step: int) -> None:
        _set_terms(self.terms, self.members.places[slot], store, slot)

    def probe(
        self, store: WeightedStore, row: np.ndarray, length: int, home: int, found: np.ndarray, end: int
    ) -> int:
        size, first_found = self.members.size[0], end
        for first in range(0, size, _GROUP):
            left = (
                _within_limit(self.terms[first // _GROUP], row)
                & (ONE << unsigned(min(size - first, _GROUP))) - ONE
            )
            while left:
                slot = self.members.slots[unsigned(first) + lowest_bit(left)]
                left &= left - ONE
                if slot != home and store.clusters[slot].size:
                    cluster = store.clusters[slot]
                    found[end].slot = slot
                    found[end].score = (
                        _worth_with(store.entropy, store.counts[slot], cluster.size, row, 1) - cluster.worth
                    )
                    end += 1
        self.members.effort[SPENT] += len(row) * (size // 8 + 12 * (end - first_found))
        return end


def new_cluster_scores(lengths: np.ndarray, n_columns: int, repulsion: float) -> np.ndarray:
    shares = (lengths / n_columns).tolist()  # for a lone row, S and W are both its share of the columns
    return np.array([share / math.pow(share, repulsion) for share in shares])


def xlogx_table(size: int) -> np.ndarray:
    """count * ln(count) for every count below `size`."""
    return np.fromiter((count and count * math.log(count) for count in range(size)), np.float64, size)


@lean_kernel
def spread_rows(
    starts: np.ndarray, items: np.ndarray, columns: np.ndarray, numbering: np.ndarray, rows: np.ndarray
) -> None:
    """Writes each item's number to its column of the int32 [transaction, column] `rows`."""
    for t in range(len(rows)):
        for place in range(starts[t], starts[t + 1]):
            rows[t, columns[items[place]]] = numbering[items[place]]


@inline
def _within_limit(terms: np.ndarray, row: np.ndarray) -> int:
    """A bit for each member of a group whose terms for this row add up to 0 or less."""
    first = second = third = in_all_lanes(np.float32(0))
    for column in range(len(row)):
        place = _VECTORS * row[column]
        first, second = first + load_vector(terms, place), second + load_vector(terms, place + 1)
        third = third + load_vector(terms, place + 2)
    lanes = unsigned(FLOAT32_LANES)
    return not_above_zero(first) | not_above_zero(second) << lanes | not_above_zero(third) << lanes + lanes


@inline
def _count(counts: np.ndarray, row: np.ndarray, step: int) -> None:
    for column in range(len(row)):
        counts[row[column]] += step


@inline
def _column(entropy: Entropy, counts: np.ndarray, column: int) -> tuple[int, int, float]:
    """A column's cells present, its distinct values, and the sum of count * ln(count) over them."""
    cells, distinct, spread = 0, 0, 0.0
    for item in range(unsigned(entropy.firsts[column]), unsigned(entropy.firsts[column + 1] - 1)):
        cells += counts[item]
        distinct += counts[item] > 0
        spread += entropy.xlogx[np.uint32(counts[item])]
    return cells, distinct, spread


@inline
def _weight(xlogx: np.ndarray, cells: int, distinct: int, spread: float) -> float:
    """exp(-H), as H = (n ln n - sum c ln c) / n."""
    return math.exp((spread - xlogx[cells]) / cells) if distinct > 1 else 1.0


@not_inlined
def _worth(entropy: Entropy, counts: np.ndarray, size: float) -> float:
    total = area = width = 0.0
    for column in range(len(entropy.firsts) - 1):
        cells, distinct, spread = _column(entropy, counts, column)
        weight = _weight(entropy.xlogx, cells, distinct, spread)
        total += weight
        area += weight * cells
        width += weight * distinct
    return area / total * size / math.pow(width / total, entropy.repulsion) if size else 0.0


@inline
def _worth_with(entropy: Entropy, counts: np.ndarray, size: float, row: np.ndarray, step: int) -> float:
    _count(counts, row, step)
    worth = _worth(entropy, counts, size + step)
    _count(counts, row, -step)
    return worth


@not_inlined
def _set_terms(terms: np.ndarray, place: int, store: WeightedStore, slot: int) -> None:
    entropy, cluster, counts = store.entropy, store.clusters[slot], store.counts[slot]
    n_columns, floor, xlogx = len(entropy.firsts) - 1, np.inf, entropy.xlogx
    for band in range(len(store.rule.bands)):
        floor = min(floor, store.rule.bands[band].floor)
    most = (cluster.size + 1) ** 2 / max(cluster.worth + floor, 0.0)
    limit = min(math.pow(most * (1 + 1e-9), 1 / entropy.repulsion), float(len(counts)))
    limit *= 1 + 1e-4 + 1e-6 * n_columns  # a margin for the rounding of float32 sums
    group, lane = terms[place // _GROUP], place % _GROUP
    for column in range(n_columns):
        cells, distinct, spread = _column(entropy, counts, column)
        missing = entropy.firsts[column + 1] - 1
        group[missing, lane] = _weight(xlogx, cells, distinct, spread) * (distinct - limit)
        unseen = _weight(xlogx, cells + 1, distinct + 1, spread) * (distinct + 1 - limit)
        for item in range(entropy.firsts[column], missing):
            count, term = counts[item], unseen
            if count:
                grown = spread - xlogx[count] + xlogx[count + 1]
                term = _weight(xlogx, cells + 1, distinct, grown) * (distinct - limit)
            group[item, lane] = term
