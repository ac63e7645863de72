"""Builds the merge tree of a mixture's clusters, and scores its levels. `sweeps.py` explains the arrays."""

from typing import Any

import numpy as np

from mpiclope.core.jit import inline, lean_kernel, not_inlined
from mpiclope.kernels.mixture.elementary import exp, log
from mpiclope.kernels.mixture.lanes import LANES, add, filled, larger, load, store

SLIGHT = 0.02  # of a row: a count or share below this adds next to nothing to the loss of a merge


@inline
def _fit(count: Any, prior: Any) -> Any:
    """The summed log of a count with its prior, as each row that is in it sees it: less that row."""
    return (count - prior) * log(larger(count - 1.0, prior))


@not_inlined
def _fill_fits(counts: np.ndarray, priors: np.ndarray, fits: np.ndarray, column: int) -> None:
    for line in range(len(counts)):
        store(fits, (line, column), _fit(load(counts, (line, column)), filled(priors[line])))


@not_inlined
def _fill_losses(
    counts: np.ndarray,
    priors: np.ndarray,
    fits: np.ndarray,
    n_item_lines: int,
    shares: np.ndarray,
    weights: np.ndarray,
    one: int,
    losses: np.ndarray,
) -> None:
    """What the sample's log-likelihood would lose if cluster `one` joined each of the first ones.

    That has the `_fit` of each count, which is subtracted for the total of a block, and the entropy of the
    rows' shares. Only the lines and rows in which `one` has a part are looked at.
    """
    losses[:] = 0
    for line in range(len(counts)):
        count = counts[line, one] - priors[line]
        if count > SLIGHT:
            sign = -1.0 if n_item_lines <= line < len(counts) - 1 else 1.0
            apart, prior = fits[line, one], filled(priors[line])
            for column in range(0, len(losses), LANES):
                joined = _fit(load(counts, (line, column)) + count, prior)
                loss = load(fits, (line, column)) + apart - joined
                add(losses, (column,), sign * loss)
    for t in range(len(shares)):
        share = np.float64(shares[t, one])
        if SLIGHT < share < 1 - SLIGHT:
            apart = share * log(share)
            for column in range(0, len(losses), LANES):
                other = load(shares, (t, column))
                loss = (other + share) * log(other + share) - other * log(other) - apart
                add(losses, (column,), weights[t] * loss)


@not_inlined
def _cheapest_pair(losses: np.ndarray, nodes: np.ndarray) -> tuple[int, int]:
    least, pair = np.inf, (0, 0)
    for other in range(len(nodes)):
        for one in range(other if nodes[other] >= 0 else 0):
            if losses[other, one] < least and nodes[one] >= 0:
                least, pair = losses[other, one], (one, other)
    return pair


@lean_kernel
def merge_cheapest(
    counts: np.ndarray,
    priors: np.ndarray,
    n_item_lines: int,
    shares: np.ndarray,
    weights: np.ndarray,
    fits: np.ndarray,
    losses: np.ndarray,
    nodes: np.ndarray,
    merges: np.ndarray,
) -> None:
    """Fills `merges`: each joins the two nodes that lose least, and merge m makes node K + m.

    `nodes` comes as 0..K-1. It, `counts` and `shares` are used up. `fits`, shaped as `counts`, and
    `losses` [columns, columns] are scratch.
    """
    for column in range(0, len(nodes), LANES):
        _fill_fits(counts, priors, fits, column)
    for one in range(1, len(nodes)):
        lower = losses[one, : -(-one // LANES) * LANES]
        _fill_losses(counts, priors, fits, n_item_lines, shares, weights, one, lower)
    for step in range(len(merges)):
        one, other = _cheapest_pair(losses, nodes)
        merges[step, 0], merges[step, 1] = nodes[one], nodes[other]
        nodes[one], nodes[other] = len(nodes) + step, -1
        for line in range(len(counts)):
            count = counts[line, other] - priors[line]
            if count:
                counts[line, one] += count
                fits[line, one] = _fit(counts[line, one], priors[line])
        for t in range(len(shares)):
            shares[t, one] += shares[t, other]
        _fill_losses(counts, priors, fits, n_item_lines, shares, weights, one, losses[one])
        for later in range(one + 1, len(nodes)):
            losses[later, one] = losses[one, later]


@not_inlined
def _summed(scores: np.ndarray, is_live: np.ndarray) -> tuple[float, float]:
    """The highest live score, and the sum of the live likelihoods divided by the highest."""
    top, total = -np.inf, 0.0
    for node in range(len(is_live)):
        if is_live[node]:
            top = max(top, scores[node])
    for node in range(len(is_live)):
        if is_live[node] and scores[node] > top - 40:
            total += exp(scores[node] - top)
    return top, total


@lean_kernel
def score_levels(scores: np.ndarray, merges: np.ndarray, is_live: np.ndarray, levels: np.ndarray) -> None:
    """Fills `levels[t, m]`: the log of row t's summed likelihoods after m merges, from each node's `scores`.

    A merge changes three terms of the sum. It is made anew only where that would overflow or cancel.
    `is_live` is scratch with an element for each node.
    """
    n_leaves = len(is_live) - len(merges)
    for t in range(len(levels)):
        own = scores[t]
        for node in range(len(is_live)):
            is_live[node] = node < n_leaves
        top, total = _summed(own, is_live)
        levels[t, 0] = top + log(total)
        for step in range(len(merges)):
            one, other, joined = merges[step, 0], merges[step, 1], n_leaves + step
            is_live[one], is_live[other], is_live[joined] = False, False, True
            levels[t, step + 1] = levels[t, step]
            if max(own[one], own[other], own[joined]) > top - 40:
                total += exp(min(own[joined] - top, 40.0)) - exp(own[one] - top) - exp(own[other] - top)
                if not 1e-3 < total < 1e3:
                    top, total = _summed(own, is_live)
                levels[t, step + 1] = top + log(total)


@lean_kernel
def match_nodes(
    theirs: np.ndarray,
    weights: np.ndarray,
    row_spans: np.ndarray,
    merges: np.ndarray,
    sizes: np.ndarray,
    shared: np.ndarray,
    matches: np.ndarray,
) -> None:
    """Fills `matches[n]`: the highest Jaccard index of rows `row_spans[n]` with a node of another tree.

    That tree has the `merges`, and each row in the leaf `theirs`. `sizes` and `shared` are scratch by node.
    """
    _weigh_nodes(theirs, weights, merges, sizes)
    for n in range(len(matches)):
        first, last = row_spans[n, 0], row_spans[n, 1]
        _weigh_nodes(theirs[first:last], weights[first:last], merges, shared)
        size, best = shared[len(shared) - 1], 0.0
        for node in range(len(shared)):
            if shared[node]:
                best = max(best, shared[node] / (size + sizes[node] - shared[node]))
        matches[n] = best


@not_inlined
def _weigh_nodes(leaves: np.ndarray, weights: np.ndarray, merges: np.ndarray, sizes: np.ndarray) -> None:
    sizes[:] = 0
    for t, leaf in enumerate(leaves):
        sizes[leaf] += weights[t]
    for step in range(len(merges)):
        sizes[len(merges) + 1 + step] = sizes[merges[step, 0]] + sizes[merges[step, 1]]
