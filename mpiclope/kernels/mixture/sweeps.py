"""Fits a mixture to a sample: each row in turn is shared out by how well the other rows predict it.

`counts` has a column for each cluster, padded to whole lanes. It has a line for each item, then one for the
total of each block, and last one for the clusters' sizes. All of them include their prior. `shares` is
float32 [rows, columns]: the part of each row that counts in each cluster. Priors, weights and shares are
multiples of powers of two, so that counts are exact however often a row is taken out and put back.
"""

from typing import Any, NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.bits import unsigned
from mpiclope.kernels.mixture.elementary import LN_2, exp, log, rounded
from mpiclope.kernels.mixture.lanes import (
    LANES,
    add,
    exponent,
    filled,
    larger,
    largest_of,
    load,
    mantissa,
    power_of_two,
    store,
    total_of,
)

SHARE_GRAIN = 2.0**-12
_FACTORS = 16  # so many ratios of counts can be multiplied within the range of a float64
_NEVER = -1e15  # the exponent of a likelihood of 0


class CodedRows(NamedTuple):
    """Row t has the items with the lines `lines[starts[t]:starts[t + 1]]`."""

    starts: np.ndarray  # int64 [rows + 1]
    lines: np.ndarray  # int32
    weights: np.ndarray  # float64 [rows]
    in_basket: np.ndarray  # float64 [rows]: how many of its items are of the basket block
    totals: np.ndarray  # int32 [items]: the line of the item's block. The basket block's is the first
    in_prior: np.ndarray  # float64 [items]: what a row of weight 1 that has the item adds to its prior


@inline
def _likelihood(
    rows: CodedRows, t: int, counts: np.ndarray, column: int, weight: float, own: Any
) -> tuple[Any, Any]:
    """The mantissa and exponent of size * chance of the row, as if it had not been counted.

    It has `own` in these clusters' counts, and `weight` in the frequencies that the priors come from.
    The product takes the place of a logarithm for every item and cluster.
    """
    basket, own_basket = len(rows.totals), own * rows.in_basket[t]
    product, doublings = load(counts, (len(counts) - 1, column)) - own, filled(0.0)
    end = rows.starts[t + 1]
    for first in range(rows.starts[t], end, _FACTORS):
        divisor = filled(1.0)
        for place in range(first, min(first + _FACTORS, end)):
            line = rows.lines[unsigned(place)]
            total = rows.totals[unsigned(line)]
            product = product * (load(counts, (line, column)) - own - weight * rows.in_prior[unsigned(line)])
            divisor = divisor * (load(counts, (total, column)) - (own_basket if total == basket else own))
        product = product / divisor
        product, doublings = mantissa(product), doublings + exponent(product)
    return mantissa(product), doublings + exponent(product)


@inline
def _count(rows: CodedRows, t: int, counts: np.ndarray, column: int, part: Any) -> None:
    basket = len(rows.totals)
    for place in range(rows.starts[t], rows.starts[t + 1]):
        line = rows.lines[unsigned(place)]
        total = rows.totals[unsigned(line)]
        add(counts, (line, column), part)
        if total != basket:
            add(counts, (total, column), part)
    add(counts, (basket, column), part * rows.in_basket[t])
    add(counts, (len(counts) - 1, column), part)


@lean_kernel
def count_rows(rows: CodedRows, shares: np.ndarray, counts: np.ndarray) -> None:
    """Adds the rows to `counts`."""
    for t in range(len(shares)):
        for column in range(0, shares.shape[1], LANES):
            share = load(shares, (t, column))
            if largest_of(share) > 0:
                _count(rows, t, counts, column, share * rows.weights[t])


@lean_kernel
def sweep(
    rows: CodedRows,
    shares: np.ndarray,
    counts: np.ndarray,
    n_clusters: int,
    everywhere: bool,
    is_firm: bool,
    slight: float,
    scratch: np.ndarray,
) -> tuple[float, float]:
    """Updates `shares` and `counts`. Returns the weight that moved, and the rows' summed log-likelihood.

    Unless `everywhere`, a row looks only at the lanes in which it has a share. `scratch` is [4, columns].
    If `is_firm`, likelihoods count to the fourth power, so that the likeliest cluster all but stands alone.
    Shares that would change by no more than `slight` stay, which spares counting them again.
    """
    mantissas, exponents, padding, looked_at = scratch[0], scratch[1], scratch[2], scratch[3]
    for column in range(len(padding)):
        padding[column] = 0 if column < n_clusters else _NEVER
    moved = log_likelihood = 0.0
    for t in range(len(shares)):
        weight, highest, n_looks = rows.weights[t], filled(_NEVER), 0
        for column in range(0, n_clusters, LANES):
            share = load(shares, (t, column))
            if everywhere or largest_of(share) > 0:
                product, doublings = _likelihood(rows, t, counts, column, weight, share * weight)
                doublings = doublings + load(padding, (column,))
                store(mantissas, (column,), product)
                store(exponents, (column,), doublings)
                highest, looked_at[n_looks] = larger(highest, doublings), column
                n_looks += 1
        top, summed = largest_of(highest), filled(0.0)
        for look in range(n_looks):
            at = (int(looked_at[look]),)
            odds = load(mantissas, at) * power_of_two(load(exponents, at) - top)
            if is_firm:
                odds = (odds * odds) * (odds * odds)
            store(mantissas, at, odds)
            summed = summed + odds
        total = total_of(summed)
        log_likelihood += weight * (log(total) / (4 if is_firm else 1) + top * LN_2)
        for look in range(n_looks):
            column = int(looked_at[look])
            share = rounded(load(mantissas, (column,)) * (1 / (total * SHARE_GRAIN))) * SHARE_GRAIN
            change = share - load(shares, (t, column))
            distance = total_of(larger(change, 0.0 - change))
            if distance > slight:
                store(shares, (t, column), share)
                _count(rows, t, counts, column, change * weight)
                moved += weight * distance / 2
    return moved, log_likelihood


@lean_kernel
def log_likelihoods(rows: CodedRows, counts: np.ndarray, results: np.ndarray) -> None:
    """Fills `results` [rows, columns] with log(size * chance of the row), for rows that are not counted."""
    for t in range(len(results)):
        for column in range(0, results.shape[1], LANES):
            product, doublings = _likelihood(rows, t, counts, column, 0.0, filled(0.0))
            store(results, (t, column), log(product) + doublings * LN_2)


@lean_kernel
def regroup_columns(old: np.ndarray, into: np.ndarray, new: np.ndarray) -> None:
    """Adds column k of `old` to column `into[k]` of `new`, unless that is -1."""
    for line in range(len(old)):
        for column in range(len(into)):
            if old[line, column] and into[column] >= 0:
                new[line, unsigned(into[column])] += old[line, column]


@lean_kernel
def log_likelihood(scores: np.ndarray, n_clusters: int, weights: np.ndarray) -> float:
    """Of all rows in the mixture, but for a constant, from their `log_likelihoods` in its clusters."""
    summed = 0.0
    for t, weight in enumerate(weights):
        top, total = -np.inf, 0.0
        for score in scores[t, :n_clusters]:
            top = max(top, score)
        for score in scores[t, :n_clusters]:
            if score > top - 16:
                total += exp(score - top)
        summed += weight * (top + log(total))
    return summed
