"""The merge tree of labelled clusters, its levels' held-out gains, and how alike two trees are. All local."""

import numpy as np

from mpiclope.data.quality import Curve
from mpiclope.data.tree import spans
from mpiclope.kernels.mixture.elementary import LN_2
from mpiclope.kernels.mixture.merging import match_nodes, score_levels
from mpiclope.kernels.mixture.sweeps import CodedRows
from mpiclope.methods.membership import MOST_CLUSTERS, Membership, columns
from mpiclope.methods.sample import Sample


def merges_of(sample: Sample, labels: np.ndarray) -> np.ndarray:
    """For labels that are all in use.

    Comparing every pair of thousands of clusters takes too long. So all but the largest first join the one
    of those that is likeliest for their first row, from the smallest up.
    """
    by_size = np.argsort(-np.bincount(labels, sample.coded.weights), kind="stable")
    large, small = np.sort(by_size[:MOST_CLUSTERS]), by_size[: MOST_CLUSTERS - 1 : -1]
    homes = np.full(len(by_size), -1)
    homes[large] = np.arange(len(large))
    nodes, merges = large.tolist(), []
    if len(small):
        firsts = sample.picks[np.unique(labels, return_index=True)[1][small]]
        homes[small] = Membership.of_labels(sample, homes[labels]).scores(sample.code(firsts)).argmax(1)
    for node, (leaf, home) in enumerate(zip(small.tolist(), homes[small].tolist(), strict=True), len(homes)):
        merges.append((nodes[home], leaf))
        nodes[home] = node
    numbers = np.append(nodes, np.arange(len(homes) + len(small), 2 * len(homes) - 1))
    upper = numbers[Membership.of_labels(sample, homes[labels]).merges()]
    return np.concatenate((np.reshape(merges, (-1, 2)), upper)).astype(np.int32)


def node_scores(sample: Sample, labels: np.ndarray, merges: np.ndarray, rows: CodedRows) -> np.ndarray:
    """[rows, nodes]: `Membership.scores` in all nodes of the tree over these labels."""
    bounds = spans(merges, len(merges) + 1)
    places, scores = bounds[labels, :1], []
    for first in range(0, len(bounds), MOST_CLUSTERS):
        low, high = bounds[first : first + MOST_CLUSTERS].T
        shares = columns(len(sample), len(low), np.float32)
        shares[:, : len(low)] = (low <= places) & (places < high)
        scores.append(Membership(sample, shares, len(low)).scores(rows))
    return np.hstack(scores)


def curve_of(sample: Sample, rows: CodedRows, scores: np.ndarray, merges: np.ndarray) -> Curve:
    """From held-out rows' `scores` in all nodes of a tree, the last of which is one cluster."""
    levels = np.empty((len(scores), len(merges) + 1))
    score_levels(np.ascontiguousarray(scores), merges, np.empty(scores.shape[1], bool), levels)
    # A node's size includes one row of prior, so the sizes of k nodes add up to k more than the sample's.
    sizes = np.log(sample.coded.weights.sum() + np.arange(1, levels.shape[1] + 1))
    savings = levels[:, ::-1] - sizes
    savings -= savings[:, :1].copy()
    savings /= LN_2
    savings[:, 1:] -= sample.saved_by_size(rows)[:, None]
    return Curve.of(savings, rows.weights)


def matches(
    labels: np.ndarray,
    merges: np.ndarray,
    their_labels: np.ndarray,
    their_merges: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Each node's highest Jaccard index with a node of their tree, or 0 if it has none of these rows."""
    bounds = spans(merges, len(merges) + 1)
    order = np.argsort(bounds[labels, 0], kind="stable")
    row_spans = np.searchsorted(bounds[labels[order], 0], bounds)
    found, (sizes, shared) = np.empty(len(bounds)), np.empty((2, 2 * len(their_merges) + 1))
    theirs = their_labels[order].astype(np.int32)
    match_nodes(theirs, weights[order], row_spans, their_merges, sizes, shared, found)
    return found
