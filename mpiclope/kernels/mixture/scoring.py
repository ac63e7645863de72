"""Scores rows with a finished mixture, whose lists of weights are sparse. `data/mixture.py` explains them."""

import math
from typing import NamedTuple

import numpy as np

from mpiclope.core.jit import inline, lean_kernel, not_inlined
from mpiclope.kernels.bits import unsigned
from mpiclope.kernels.mixture.elementary import exp

# A likelihood under exp(-16), about 1e-7, of the best one is left out of their sum. The value is a judgement.
_NEGLIGIBLE = -16.0
PARTS = 1024  # of a row


class Scorer(NamedTuple):
    """A mixture's arrays, and scratch."""

    starts: np.ndarray
    components: np.ndarray
    weights: np.ndarray
    per_row: np.ndarray
    per_item: np.ndarray  # [blocks, K]
    blocks: np.ndarray
    labels: np.ndarray
    full: np.ndarray  # int64 scratch, as long as the longest row


@not_inlined
def _score(scorer: Scorer, items: np.ndarray, scores: np.ndarray) -> int:
    """Fills `scores` for one row, and returns the best component. Among equals, that is the lowest."""
    starts, components, weights, per_row, per_item, blocks, _, full = scorer
    length = n_full = 0
    scores[:] = 0
    for item in items:
        if not 0 <= item < len(starts) - 1:
            continue
        begin, end = starts[unsigned(item)], starts[unsigned(item + 1)]
        block = blocks[unsigned(item)]
        if end > begin and block:
            for component in range(len(scores)):
                scores[component] += per_item[unsigned(block), component]
        else:
            length += end > begin
        if end - begin == len(scores):
            full[unsigned(n_full)] = begin
            n_full += 1
        else:
            for place in range(begin, end):
                scores[unsigned(components[unsigned(place)])] += weights[unsigned(place)]
    _add_full_lists(weights, full[:n_full], scores)
    for component in range(len(scores)):
        scores[component] = scores[component] + per_row[component] + length * per_item[0, component]
    best, top = 0, -np.inf
    for component in range(len(scores)):
        if scores[component] > top:
            best, top = component, scores[component]
    return best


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
def score_rows(
    scorer: Scorer,
    starts: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    best: np.ndarray,
    top: np.ndarray,
    total: np.ndarray,
    kin: np.ndarray,
) -> None:
    """Fills the last four, which `data.mixture.Scores` explains.

    `scores` is [rows, K] to keep every score, or [1, K] as scratch.
    """
    for t in range(len(best)):
        own = scores[min(t, len(scores) - 1)]
        best[t] = _score(scorer, items[starts[t] : starts[t + 1]], own)
        highest, label, summed, alike = own[best[t]], scorer.labels[best[t]], 0.0, 0.0
        for component, score in enumerate(own):
            if score - highest > _NEGLIGIBLE:
                odds = math.exp(score - highest)
                summed += odds
                alike += odds * (scorer.labels[component] == label)
        top[t], total[t], kin[t] = highest, summed, alike


@lean_kernel
def add_expected_counts(
    scorer: Scorer,
    starts: np.ndarray,
    items: np.ndarray,
    weights: np.ndarray,
    lines: np.ndarray,
    odds: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Shares each row out by probability, in whole `PARTS`, and adds those times its weight to `counts`.

    Both are int64. Item i has the line `lines[i]` of counts, or none if that is -1. The last line has the
    sizes. `odds` [K] is scratch.
    """
    for t in range(len(weights)):
        if not weights[t]:
            continue
        row = items[starts[t] : starts[t + 1]]
        top, total = odds[_score(scorer, row, odds)], 0.0
        for component in range(len(odds)):
            gap = odds[component] - top
            odds[component] = exp(gap) if gap > _NEGLIGIBLE else 0.0
            total += odds[component]
        scale = PARTS / total
        for component in range(len(odds)):
            part = np.int64(odds[component] * scale + 0.5) * weights[t]
            if part:
                counts[len(counts) - 1, component] += part
                for item in row:
                    line = lines[unsigned(item)]
                    if line >= 0:
                        counts[unsigned(line), component] += part
