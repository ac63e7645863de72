"""A sample's rows shared out among clusters, and a search's moves: settle, split, merge. All local."""

import math
from functools import cached_property

import numpy as np

from mpiclope.data.likelihood import Counts
from mpiclope.data.tree import level
from mpiclope.kernels.mixture.coding import row_sums
from mpiclope.kernels.mixture.lanes import LANES
from mpiclope.kernels.mixture.merging import SLIGHT, merge_cheapest
from mpiclope.kernels.mixture.sweeps import (
    CodedRows,
    count_rows,
    log_likelihood,
    log_likelihoods,
    regroup_columns,
    sweep,
)
from mpiclope.kernels.vectors import aligned_empty
from mpiclope.methods.sample import Sample, lines_of

MOST_CLUSTERS = 256  # at a time. Memory and time grow with it for every row and item
ROUGH = 10, 5e-3  # the most sweeps while searching, and the share of the rows that may still move
_SURELY_BETTER = 2.0  # a rise in the summed log-likelihood that is seldom chance
_MOST_DOUBTFUL = 2000  # rows that count in several clusters, on which merges are judged
_SMOOTHINGS, _SMOOTHING_STEP = (1 / 128, 2), 4  # its range, and the factor between those that are tried
_NEAR_SWEEPS = 4  # between two in which a row looks at every cluster
_CELL_EFFORT, _ROW_EFFORT = 2, 20  # in a sweep, for each 16 clusters


class Effort:
    """A search's work so far, in about nanoseconds. It is counted and not timed, so it may steer it."""

    spent = 0


class Membership:
    """The share that each row of a sample has in each cluster. A row may have none yet."""

    def __init__(self, sample: Sample, shares: np.ndarray, n_clusters: int) -> None:
        self.sample, self.n_clusters, self._shares = sample, n_clusters, shares
        self.log_likelihood = -math.inf  # the mean, of a row given all the others, in the last sweep

    @classmethod
    def of_labels(cls, sample: Sample, labels: np.ndarray) -> "Membership":
        """The labels are for the first rows, and may be -1."""
        n_clusters = max(int(labels.max()) + 1, 1)
        shares = columns(len(sample), n_clusters, np.float32)
        shares[np.flatnonzero(labels >= 0), labels[labels >= 0]] = 1
        return cls(sample, shares, n_clusters)

    @property
    def labels(self) -> np.ndarray:
        return self._shares.argmax(1)

    @property
    def merit(self) -> tuple[int, float]:
        """What a search for a given number of clusters raises."""
        return self.n_clusters, self.log_likelihood

    @cached_property
    def _counts(self) -> np.ndarray:
        counts = columns(len(self.sample.priors), self.n_clusters, np.float64)
        counts += self.sample.priors[:, None]
        count_rows(self.sample.coded, self._shares, counts)
        return counts

    def counts(self) -> Counts:
        bare = self._counts[:, : self.n_clusters] - self.sample.priors[:, None]
        return Counts.of_table(bare, self.sample.items, self.sample.blocks, self.sample.smoothing)

    def settled(self, effort: Effort, most_sweeps: int, tolerance: float = 0) -> "Membership":
        """Sweeps in place until under this share of the rows moves. Drops the clusters that win no row."""
        members = self
        members._sweep(effort, most_sweeps, tolerance)
        while len(winners := np.flatnonzero(np.bincount(members.labels))) < members.n_clusters:
            members = members.only(winners)
            members._sweep(effort, 1, 0)
        return members

    def split(self, rng: np.random.Generator, n_clusters: int) -> "Membership":
        """Cuts clusters in two, the largest first, until there are so many."""
        if n_clusters <= self.n_clusters:
            return self
        return Membership.of_labels(self.sample, split(self.sample.coded, self.labels, n_clusters, rng))

    def tuned(self, held_out: CodedRows) -> "Membership":
        """With the smoothing, a step up or down at a time, at which these clusters predict best."""

        def fit(members: Membership) -> float:
            return log_likelihood(scores_in(members._counts, held_out), self.n_clusters, held_out.weights)

        best, record = self, fit(self)
        for step in 1 / _SMOOTHING_STEP, _SMOOTHING_STEP:
            while _SMOOTHINGS[0] <= best.sample.smoothing * step <= _SMOOTHINGS[1]:
                tried = best._smoothed(best.sample.smoothing * step, self._shares)
                if (its_fit := fit(tried)) <= record + _SURELY_BETTER:
                    break
                best, record = tried, its_fit
            if best is not self:
                break
        return best

    def lightly(self, n_clusters: int) -> "Membership":
        """With priors that weigh no more than one of so many clusters. Under more, young clusters starve."""
        mean_count = len(self.sample.coded.lines) / max(len(self.sample.items) * n_clusters, 1)
        smoothing = self.sample.smoothing
        while smoothing > max(mean_count, _SMOOTHINGS[0]):
            smoothing /= 2
        return self if smoothing == self.sample.smoothing else self._smoothed(smoothing, self._shares.copy())

    def only(self, clusters: np.ndarray) -> "Membership":
        return self._regrouped(lines_of(np.sort(clusters), self.n_clusters))

    def merges(self, n_clusters: int = 1) -> np.ndarray:
        """The merges, cheapest first, that leave so many clusters. `MergeTree` explains their numbers."""
        merges = np.empty((max(self.n_clusters - n_clusters, 0), 2), np.int32)
        if len(merges):
            sample, counts, width = self.sample, self._counts, self._shares.shape[1]
            doubtful = np.flatnonzero(self._shares[np.arange(len(sample)), self.labels] < 1 - SLIGHT)
            some = doubtful[:_MOST_DOUBTFUL]
            weights = sample.coded.weights[some] * (len(doubtful) / max(len(some), 1))
            model = counts.copy(), sample.priors, len(sample.items), self._shares[some], weights
            merge_cheapest(
                *model, np.empty_like(counts), np.empty((width, width)), np.arange(self.n_clusters), merges
            )
        return merges

    def merged(self, merges: np.ndarray) -> "Membership":
        return self._regrouped(level(merges, self.n_clusters)[0])

    def scores(self, rows: CodedRows) -> np.ndarray:
        """[rows, clusters]: the log of size * chance, for rows that are not of the sample."""
        return scores_in(self._counts, rows)[:, : self.n_clusters]

    def merged_scores(self, rows: CodedRows, merges: np.ndarray) -> np.ndarray:
        """`scores` in the cluster that each merge makes."""
        priors = self.sample.priors
        nodes = list(self._counts[:, : self.n_clusters].T.copy())
        counts = columns(len(priors), len(merges), np.float64)
        for step, (one, other) in enumerate(merges.tolist()):
            nodes.append(nodes[one] + nodes[other] - priors)
            counts[:, step], nodes[one], nodes[other] = nodes[-1], priors, priors
        return scores_in(counts, rows)[:, : len(merges)]

    def _sweep(self, effort: Effort, most_sweeps: int, tolerance: float) -> None:
        rows, width, is_firm = self.sample.coded, self._shares.shape[1], self.sample.is_firm
        state, scratch = (self._shares, self._counts, self.n_clusters), aligned_empty((4, width), np.float64)
        enough, is_calm = tolerance * rows.weights.sum(), False
        for done in range(most_sweeps):
            everywhere = is_calm or width == LANES or done % (_NEAR_SWEEPS + 1) == 0
            moved, summed = sweep(rows, *state, everywhere, is_firm, 2.0 * tolerance, scratch)
            self.log_likelihood = summed / rows.weights.sum()
            effort.spent += sweep_effort(self.sample, self.n_clusters)
            if (is_calm := moved < enough) and everywhere:
                break

    def _smoothed(self, smoothing: float, shares: np.ndarray) -> "Membership":
        twin = Membership(self.sample.smoothed(smoothing), shares, self.n_clusters)
        change = (twin.sample.priors - self.sample.priors)[:, None]
        twin._counts = np.add(self._counts, change, out=aligned_empty(self._counts.shape, np.float64))
        return twin

    def _regrouped(self, into: np.ndarray) -> "Membership":
        n_clusters, priors, into = int(into.max()) + 1, self.sample.priors, into.astype(np.int32)
        result = Membership(self.sample, columns(len(self.sample), n_clusters, np.float32), n_clusters)
        regroup_columns(self._shares, into, result._shares)
        # Counts are exact, so adding them up gives what counting the rows again would. Each brings a prior.
        result._counts = counts = columns(len(priors), n_clusters, np.float64)
        counts += priors[:, None] * (1 - np.bincount(into[into >= 0], minlength=counts.shape[1]))
        regroup_columns(self._counts, into, counts)
        return result


def sweep_effort(sample: Sample, n_clusters: int) -> int:
    return (_CELL_EFFORT * len(sample.coded.lines) + _ROW_EFFORT * len(sample)) * -(-n_clusters // LANES)


def wider(n_clusters: int) -> int:
    """How many clusters to split so many into, before they are merged again. One set of lanes costs least."""
    return max(min(2 * n_clusters, MOST_CLUSTERS), n_clusters + LANES // 2, LANES)


def split(rows: CodedRows, labels: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Labels for so many clusters, if the rows differ enough. Clusters next in number are often related.

    A cluster is cut at its mean along a random direction, which favours its widest spread.
    """
    for _ in range(n_clusters.bit_length() + 2):
        labels = np.unique(labels, return_inverse=True)[1]
        sizes = np.bincount(labels)
        if len(sizes) >= n_clusters:
            break
        heights = row_sums(rows.starts, rows.lines, rng.integers(-(2**20), 2**20, len(rows.totals)))
        is_upper = heights > (np.bincount(labels, heights) / sizes)[labels]
        can_part = np.bincount(labels, is_upper) > 0
        is_cut = np.argsort(np.argsort(-sizes * can_part, kind="stable")) < n_clusters - len(sizes)
        labels = 2 * labels + (is_upper & is_cut[labels])
    return np.unique(labels, return_inverse=True)[1]


def scores_in(counts: np.ndarray, rows: CodedRows) -> np.ndarray:
    scores = np.empty((len(rows.weights), counts.shape[1]))
    log_likelihoods(rows, counts, scores)
    return scores


def columns(n_lines: int, n_clusters: int, dtype: type) -> np.ndarray:
    """Zeros, with a column for each cluster and as many more as fill the last lanes."""
    table = aligned_empty((n_lines, -(-n_clusters // LANES) * LANES), dtype)
    table.fill(0)
    return table
