"""One fold's search for the mixture, on its training rows. It is local unless it says otherwise."""

import math
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Clustering, Pass
from mpiclope.data.quality import Curve
from mpiclope.data.tree import above
from mpiclope.engine.checkpoint import NoCheckpoints
from mpiclope.kernels.mixture.sweeps import CodedRows
from mpiclope.methods.hierarchy import curve_of, merges_of, node_scores
from mpiclope.methods.membership import (
    MOST_CLUSTERS,
    ROUGH,
    Effort,
    Membership,
    sweep_effort,
    wider,
)
from mpiclope.methods.reassigning import N_STEPS, reassigned
from mpiclope.methods.sample import Draw, Sample
from mpiclope.methods.trials import clustered, judged
from mpiclope.options.fit import Settings

# These trade time for a better search, and so can change labels. They come from no theory.
_FIRST_CELLS, _FIRST_ROWS = 400_000, (500, 40_000)  # of the smallest sample, and the range of its rows
_ROWS_A_CLUSTER = 30, 400  # the range in a larger one
_CELLS_BY_CLUSTERS = 50_000_000  # which sets the rows within that range
_SPARSE_CELLS = 600_000  # the most that short rows of many items are given
_FEWEST_SEEDED = 50  # rows, where they are so long that CLOPE gets only some of the sample
_MOST_SEEDS = 64
_MOST_ROUNDS, _PROGRESS = 8, 0.01  # of splitting; and the share by which each must raise the score
_JUDGING_SWEEPS = 2  # as much effort as it takes to build and score a tree
_GROWTH = 1.3  # the least by which a sample grows
_SHRINK = 0.75  # the share of the clusters that a step down keeps
_DESCENT_EFFORT = 150_000_000  # of all such steps
# Bounds on memory: a sample's items, its rows times clusters, and held-out rows times the nodes of a tree.
_MOST_CELLS, _MOST_SHARES, _MOST_SCORES = 4_000_000, 10_000_000, 2_000_000


def sample_size(n_clusters: int, mean_length: float, n_items: int = 0) -> int:
    """The rows that a search for so many clusters takes, if the input has them.

    With `n_items`, short rows of many items get more: up to a cell for each item of each cluster.
    """
    first = np.clip(_FIRST_CELLS / mean_length, *_FIRST_ROWS)
    each = np.clip(_CELLS_BY_CLUSTERS / n_clusters**2 / mean_length, *_ROWS_A_CLUSTER)
    sparse = min(n_items * n_clusters, _SPARSE_CELLS) / mean_length
    most = min(_MOST_CELLS / mean_length, _MOST_SHARES / wider(min(n_clusters, MOST_CLUSTERS)))
    return int(max(first, min(max(each * n_clusters, sparse), most), 2 * n_clusters))


class Judged(NamedTuple):
    """Clusters of a fold's training rows, with their merge tree."""

    labels: np.ndarray  # by pick: the row's leaf, or -1 if it was not looked at
    merges: np.ndarray
    curve: Curve
    smoothing: float

    def at(self, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
        """`labels` and `merges` with the leaves at this level, or at the finest."""
        into, _, merges = above(self.merges, min(n_clusters, len(self.merges) + 1))
        return np.append(into, -1)[self.labels], merges


class Refit(NamedTuple):
    """What one fold gave."""

    found: Judged
    seeds: Curve | None  # of CLOPE's own clusters, if they could be the result
    passes: list[Pass]  # CLOPE's
    effort: int
    is_cut_short: bool  # whether the mixture was given up for CLOPE's own clusters


class Fold:
    """Its results follow from the draw, the settings and its number alone."""

    def __init__(self, draw: Draw, settings: Settings, number: int) -> None:
        self._draw, self._settings, self._number, self._effort = draw, settings, number, Effort()
        self._rng = np.random.default_rng([settings.seed, number])
        self._training, self._held_out = draw.fold(number)

    def refit(self, may_be_clope: bool) -> Refit:
        asked, (sample, seeded, clope) = self._settings.n_clusters, self._started()
        is_cut_short = may_be_clope and self._exceeds_a_mixture(seeded, clope.labels)
        n_seeds = wider(asked) if asked else _MOST_SEEDS
        members = Membership.of_labels(sample, _largest(clope.labels, n_seeds)).lightly(n_seeds)
        members = members.settled(self._effort, 1)
        if is_cut_short:
            found = self._judged(members)[1]
        elif asked:
            found = self._settled_at(*self._climbed(members), asked)[1]
        else:
            found = self._descended(*self._climbed(members))
        seeds = (
            judged(seeded.smoothed(found.smoothing), clope.labels, self._held_out) if may_be_clope else None
        )
        return Refit(found, seeds, clope.passes, self._effort.spent, is_cut_short)

    def refit_many(self, ranks: Ranks, checkpoints: NoCheckpoints, n_clusters: int) -> Refit:
        """Collective. `refit` for more than `MOST_CLUSTERS`."""
        sample, _, clope = self._started()
        labels, seed = _largest(clope.labels, n_clusters), self._settings.seed
        labels = reassigned(ranks, checkpoints, sample, labels, n_clusters, seed, self._number)[0]
        found = self._judged_labels(sample, labels, merges_of(sample, labels))
        return Refit(found, None, clope.passes, N_STEPS * sweep_effort(sample, n_clusters), False)

    def _started(self) -> tuple[Sample, Sample, Clustering]:
        """The first sample, the part of it that CLOPE gets, and CLOPE's clusters of that part."""
        draw, asked = self._draw, self._settings.n_clusters
        sample = Sample(draw, self._training[: sample_size(asked or 1, draw.mean_length)])
        n_seeded = max(int(_FIRST_CELLS / draw.mean_length), _FEWEST_SEEDED, asked or 0)
        seeded = sample if len(sample) <= n_seeded else Sample(draw, sample.picks[:n_seeded])
        return sample, seeded, clustered(seeded, self._settings)

    def _exceeds_a_mixture(self, sample: Sample, labels: np.ndarray) -> bool:
        """Whether CLOPE's clusters are tight, and score higher than as many of them as a mixture can have.

        Tight clusters save more bits than it takes to name one of them.
        """
        if (count := int(labels.max()) + 1) <= MOST_CLUSTERS:
            return False
        gain = judged(sample, labels, self._held_out).gains[0]
        if gain.bits < math.log2(count):
            return False
        largest = judged(sample, _largest(labels, MOST_CLUSTERS), self._held_out).gains[0]
        return gain.score(count) > largest.score(MOST_CLUSTERS)

    def refit_clope(self, drawn: np.ndarray, merges: np.ndarray) -> Judged:
        """CLOPE's clusters of the training rows, but the curve of this tree over these labels of the draw."""
        sample = Sample(self._draw, self._training)
        own, labels = clustered(sample, self._settings).labels, np.full(len(drawn), -1)
        labels[sample.picks] = own
        found = self._judged_labels(sample, drawn[sample.picks], merges)
        return found._replace(labels=labels, merges=merges_of(sample, own))

    def _climbed(self, members: Membership) -> tuple[Membership, Judged]:
        """Splits, and merges down to the best level or the one asked for, for as long as its score rises."""
        asked, record = self._settings.n_clusters, -math.inf
        members = members.split(self._rng, wider(asked or 1))
        for _ in range(_MOST_ROUNDS):
            wide, found = self._judged(members.settled(self._effort, *ROUGH))
            n_clusters, score = (asked, found.curve.bits[:asked][-1]) if asked else found.curve.best()
            # To tell how many groups sparse rows have takes as many of them as the last fit gets.
            n_rows = sample_size(n_clusters, self._draw.mean_length, 0 if asked else self._draw.rows.n_items)
            picks = self._training[: n_rows if score else None]
            grows = len(picks) > _GROWTH * len(wide.sample)
            if score > record:
                best = wide, found
            if not grows and score <= record + _PROGRESS * max(record, 0):
                break
            record, members = max(record, score), _at(wide, found, n_clusters) if score else wide
            if grows:
                larger = Sample(self._draw, picks, found.smoothing)
                members = Membership.of_labels(larger, members.labels).settled(self._effort, 1)
            if score:
                members = members.lightly(wider(n_clusters)).split(self._rng, wider(n_clusters))
            else:  # more rows and more sweeps may still show faint groups
                members = members.lightly(members.n_clusters).settled(self._effort, *ROUGH)
        return best

    def _descended(self, members: Membership, found: Judged) -> Judged:
        """Where clusters overlap, a level of the tree does worse than a fit of so many. So fit fewer."""
        best, (level, record), most = found, found.curve.best(), self._effort.spent + _DESCENT_EFFORT
        is_cheap = 4 * ROUGH[0] * sweep_effort(members.sample, members.n_clusters) < _DESCENT_EFFORT
        n_clusters = min(level + level // 2 + 2, members.n_clusters - 1) if is_cheap else level
        while n_clusters > 1 and self._effort.spent < most:
            members, found = self._settled_at(members, found, n_clusters)
            tried, score = found.curve.best()
            if score > record:
                best, level, record = found, tried, score
            if n_clusters < level:
                break
            n_clusters = int(_SHRINK * members.n_clusters)
        return best

    def _settled_at(self, members: Membership, found: Judged, n_clusters: int) -> tuple[Membership, Judged]:
        return self._judged(_at(members, found, n_clusters).settled(self._effort, *ROUGH))

    def _judged(self, members: Membership) -> tuple[Membership, Judged]:
        """With the smoothing that suits them."""
        held_out = self._held_out[: _MOST_SCORES // (2 * members.n_clusters)]
        members = members.tuned(members.sample.code(held_out[: max(len(held_out) // 4, 1000)]))
        rows, merges = members.sample.code(held_out), members.merges()
        self._effort.spent += _JUDGING_SWEEPS * sweep_effort(members.sample, members.n_clusters)
        scores = np.hstack((members.scores(rows), members.merged_scores(rows, merges)))
        return members, self._result(members.sample, members.labels, merges, rows, scores)

    def _judged_labels(self, sample: Sample, labels: np.ndarray, merges: np.ndarray) -> Judged:
        rows = sample.code(self._held_out[: max(_MOST_SCORES // (2 * len(merges) + 1), 100)])
        return self._result(sample, labels, merges, rows, node_scores(sample, labels, merges, rows))

    def _result(
        self, sample: Sample, labels: np.ndarray, merges: np.ndarray, rows: CodedRows, scores: np.ndarray
    ) -> Judged:
        """From the `scores` that the first held-out `rows` have in each node."""
        leaves = np.full(len(self._draw.order), -1, np.int32)
        leaves[sample.picks] = labels
        leaves[self._held_out[: len(scores)]] = scores[:, : len(merges) + 1].argmax(1)
        return Judged(leaves, merges, curve_of(sample, rows, scores, merges), sample.smoothing)


def _at(members: Membership, found: Judged, n_clusters: int) -> Membership:
    return members.merged(found.merges[: max(members.n_clusters - n_clusters, 0)])


def _largest(labels: np.ndarray, count: int) -> np.ndarray:
    """So many of the largest clusters, numbered by size. Other rows get -1."""
    places = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    return np.where(places < count, places, -1)[labels]
