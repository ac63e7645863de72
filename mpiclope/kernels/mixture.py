"""The loops behind a mixture: counting items, scoring rows, and comparing histograms."""

import math

import numpy as np

from mpiclope.core.jit import inline, lean_kernel
from mpiclope.kernels.bits import unsigned

# A likelihood under exp(-16), about 1e-7, of the best one is left out of their sum. The value is a judgement.
_NEGLIGIBLE = -16.0


@lean_kernel
def count_by_item(
    holder_starts: np.ndarray,
    holders: np.ndarray,
    best: np.ndarray,
    second: np.ndarray,
    doubt: np.ndarray,
    tally: np.ndarray,
    starts: np.ndarray,
    clusters: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fills `starts`, `clusters` and `counts`: for each item, the clusters that hold it and how often.

    `holders` lists the rows that have each item. The share `doubt` of a row counts in its `second` cluster,
    and the rest in its `best`. An item with many rows gets an entry for every cluster, in order, which
    `score_rows` adds faster. `tally` is scratch, and must be all zeros.
    """
    end = 0
    for item in range(len(starts) - 1):
        rows = holders[holder_starts[item] : holder_starts[item + 1]]
        for row in rows:
            tally[best[row]] += 1 - doubt[row]
            if doubt[row]:
                tally[second[row]] += doubt[row]
        # A row counts in two clusters at most, so only a full list can have as many entries as clusters.
        in_full = 2 * len(rows) >= len(tally)
        for n in range(len(tally) if in_full else 2 * len(rows)):
            cluster = n if in_full else (second if n & 1 else best)[rows[n >> 1]]
            if in_full or tally[cluster]:
                clusters[end], counts[end], tally[cluster] = cluster, tally[cluster], 0
                end += 1
        starts[item + 1] = end


@lean_kernel
def score_rows(
    row_starts: np.ndarray,
    row_items: np.ndarray,
    starts: np.ndarray,
    clusters: np.ndarray,
    weights: np.ndarray,
    per_row: np.ndarray,
    per_item: np.ndarray,
    summed: bool,
    full: np.ndarray,
    scores: np.ndarray,
    best: np.ndarray,
    second: np.ndarray,
    results: np.ndarray,
) -> None:
    """Fills each row's `best` and `second` cluster. Among equals, the lower number comes first.

    `results[:, row]` gets their two scores and, if `summed`, the sum of all likelihoods divided by the best
    one. `full` and `scores` are scratch.
    """
    n_clusters = len(scores)
    for row in range(len(best)):
        length = n_full = 0
        scores[:] = 0
        for item in row_items[row_starts[row] : row_starts[row + 1]]:
            if not 0 <= item < len(starts) - 1:
                continue
            begin, end = starts[unsigned(item)], starts[unsigned(item + 1)]
            length += end > begin
            if end - begin == n_clusters:
                full[unsigned(n_full)] = begin
                n_full += 1
            else:
                for place in range(begin, end):
                    scores[unsigned(clusters[unsigned(place)])] += weights[unsigned(place)]
        _add_full_lists(weights, full[:n_full], scores)
        first = runner_up = 0
        top = next_best = -np.inf
        for cluster in range(n_clusters):
            score = scores[cluster] = scores[cluster] + per_row[cluster] + length * per_item[cluster]
            if score > top:
                first, top, runner_up, next_best = cluster, score, first, top
            elif score > next_best:
                runner_up, next_best = cluster, score
        total = 0.0
        for score in scores[: n_clusters * summed]:
            if score - top > _NEGLIGIBLE:
                total += math.exp(score - top)
        best[row], second[row] = first, runner_up
        results[0, row], results[1, row], results[2, row] = top, next_best, total


@inline
def _add_full_lists(weights: np.ndarray, begins: np.ndarray, scores: np.ndarray) -> None:
    """Adds the lists that have a weight for every cluster. Four share a loop, as starting one is costly."""
    for n in range(0, len(begins) - 3, 4):
        a, b, c, d = (
            weights[begins[n] :],
            weights[begins[n + 1] :],
            weights[begins[n + 2] :],
            weights[begins[n + 3] :],
        )
        for cluster in range(len(scores)):
            scores[cluster] += (a[cluster] + b[cluster]) + (c[cluster] + d[cluster])
    for begin in begins[len(begins) // 4 * 4 :]:
        a = weights[begin:]
        for cluster in range(len(scores)):
            scores[cluster] += a[cluster]


@lean_kernel
def pooling_gains(
    starts: np.ndarray,
    items: np.ndarray,
    counts: np.ndarray,
    pairs: np.ndarray,
    value: np.ndarray,
    tally: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Fills `gains`: how far the sum of `value[count]` over items rises when two histograms are added.

    `pairs` is [2, n]. It is fastest if pairs with the same first cluster come together. `tally` is scratch
    with an element for each item, and must be all zeros.
    """
    for pair in range(len(gains)):
        one, other = pairs[0, pair], pairs[1, pair]
        if pair == 0 or one != pairs[0, pair - 1]:
            for place in range(starts[one], starts[one + 1]):
                tally[items[place]] = counts[place]
        gain = 0.0
        for place in range(starts[other], starts[other + 1]):
            here, there = tally[items[place]], counts[place]
            gain += value[here + there] - value[here] - value[there]
        gains[pair] = gain
        if pair + 1 == len(gains) or one != pairs[0, pair + 1]:
            for place in range(starts[one], starts[one + 1]):
                tally[items[place]] = 0
