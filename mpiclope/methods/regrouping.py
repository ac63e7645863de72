"""Turns CLOPE's clusters into exactly K: merge and split by likelihood, and reassign the rows."""

from dataclasses import replace

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.data.histograms import Histograms
from mpiclope.data.mixture import Mixture, Scores
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.kernels.mixture import pooling_gains
from mpiclope.kernels.numbering import by_first_appearance
from mpiclope.methods.common import compacted, pooled, sample_size
from mpiclope.methods.likelihood import Membership, Sample

# These trade time for a better search, and so can change labels. They come from no theory: they are the
# values with which the public data sets of docs/methods.md were measured.
_SAMPLE_CELLS = 400_000
_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER = 1000, 30  # at least, however long the rows are
_FEWEST_SEEDS = 32  # of CLOPE's clusters; with fewer, a small K would start with most rows in one pool
_MOST_STEPS = 10  # of reassigning the rows, after each merge or split
_MOST_ROUNDS = 6  # of splitting and merging again
_WORK = 1.5e9  # additions over all steps, which is what limits the search when K is large
_ITEM_WORK = 16  # what a step costs for each item, beside one addition a cluster


def regroup(
    rows: JobRows[Rows], labels: np.ndarray, n_clusters: int, seed: int
) -> tuple[np.ndarray, Mixture]:
    """Collective. New labels 0..K-1 by first appearance, and the mixture whose `assign` gives them."""
    ranks, rng = rows.ranks, np.random.default_rng(seed)
    least = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_CLUSTER * n_clusters)
    places, sampled = rows.sample(sample_size(rows, _SAMPLE_CELLS, least), rng)
    if (sample := Sample(sampled)).distinct_rows < n_clusters:  # the rare rows may have been left out
        places, sampled = rows.sample(len(rows), rng)
        sample = Sample(sampled)
    seeds = rows.pick(labels, places)

    def estimate() -> Mixture:
        if sample.distinct_rows < n_clusters:
            raise InputError(
                f"cannot form {n_clusters:,} clusters from {sample.distinct_rows:,} different rows"
            )
        search = Regrouping(sample, rng)
        return search.filled(search.best(seeds, n_clusters), n_clusters)

    mixture = ranks.from_root(estimate)
    (components,) = rows.map(lambda block: mixture.assign(block)[:1])
    appearing = np.concatenate(ranks.allgather(by_first_appearance(components, n_clusters)[1]))
    numbers = np.argsort(by_first_appearance(appearing, n_clusters)[1]).astype(np.int32)
    return np.append(numbers, np.int32(-1))[components], replace(mixture, labels=numbers)


class Regrouping:
    """Moves that raise the likelihood of a sample's labels. Labels are always 0..K-1, all in use."""

    def __init__(self, sample: Sample, rng: np.random.Generator) -> None:
        self.sample, self._rng = sample, rng
        counts = np.arange(len(sample) + 1.0)
        self._n_log_n = counts * np.log(np.maximum(counts, 1))

    def best(self, labels: np.ndarray, n_clusters: int) -> np.ndarray:
        """Merge down to K. Then, while it helps, split every cluster and merge down again."""
        steps = int(_WORK / (len(self.sample.rows.items) * (2 * n_clusters + _ITEM_WORK)))
        rounds = min(steps // (2 * _MOST_STEPS), _MOST_ROUNDS)
        steps = int(np.clip(steps // 2, 1, _MOST_STEPS))
        start = self.grown(self.seeds(labels, 2 * n_clusters), n_clusters, steps)
        record, failures = (0, -np.inf), 0
        for _ in range(1 + rounds):
            scores = self.reassigned(self.merged(self.reassigned(start, steps), n_clusters), steps, hard=True)
            found = compacted(scores.best)
            merit = int(found.max()), scores.top.mean()
            failures = failures + 1 if merit <= (record[0], record[1] + 1e-3) else 0
            if merit > record:
                record, labels = merit, found
            if failures == 2:
                break
            start = self.split(labels)
        return labels

    @staticmethod
    def seeds(labels: np.ndarray, count: int) -> np.ndarray:
        """This many of the largest clusters, and one of all other rows."""
        places = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        return pooled(labels, places < max(count, _FEWEST_SEEDS))

    def grown(self, labels: np.ndarray, n_clusters: int, steps: int) -> np.ndarray:
        """Split until there are K clusters or more, or the halves no longer keep their rows."""
        while (before := labels.max()) + 1 < n_clusters:
            labels = compacted(self.reassigned(self.split(labels), steps).best)
            if labels.max() <= before:
                break
        return labels

    def split(self, labels: np.ndarray) -> np.ndarray:
        """Cut each cluster at its mean along a random direction, which favours its widest spread."""
        heights = self.sample.projected(self._rng, 2**20)
        return compacted(
            2 * labels + (heights > (np.bincount(labels, heights) / np.bincount(labels))[labels])
        )

    def reassigned(self, labels: np.ndarray, steps: int, *, hard: bool = False) -> Scores:
        """Expectation-maximisation. Unless `hard`, a row counts partly in its runner-up cluster."""
        members, n_clusters = Membership.certain(labels), labels.max() + 1
        for step in range(steps):
            scores = self.sample.count(members, n_clusters).mixture().score(self.sample.rows)
            if (hard or step) and np.mean(scores.best != members.best) < 1e-3:
                break
            members = Membership.certain(scores.best) if hard else Membership.likely(scores)
        return scores

    def merged(self, scores: Scores, n_clusters: int) -> np.ndarray:
        """Merges down to K. Of the pairs that compete for a row, those that lose least are joined."""
        labels = compacted(scores.best)
        numbers = np.zeros(max(scores.best.max(), scores.second.max()) + 1, np.int64)
        numbers[scores.best] = labels
        rivals = np.stack((labels, numbers[scores.second]))
        while (count := int(labels.max()) + 1) > n_clusters:
            chain = np.arange(count - 1)  # neighbouring labels count as rivals too, so a pair always exists
            low, high = np.hstack((rivals, (chain, chain + 1)))
            keys = np.unique((np.minimum(low, high) * count + np.maximum(low, high))[low != high])
            rivals = np.stack(np.divmod(keys, count))
            into = _joined(rivals, self.merge_losses(labels, rivals), count, -((n_clusters - count) // 3))
            labels, rivals = into[labels], into[rivals].astype(np.int64)
        return labels

    def filled(self, labels: np.ndarray, n_clusters: int) -> Mixture:
        """A mixture in which each component wins a row. An idle one is pinned to an ill-fitting row."""
        kinds, pinned = self.sample.kinds, np.zeros(n_clusters, bool)
        while True:
            mixture = self.sample.count(Membership.certain(labels), n_clusters).mixture(pinned=pinned)
            scores = mixture.score(self.sample.rows)
            idle = np.flatnonzero(np.bincount(scores.best, minlength=n_clusters) == 0)
            if not len(idle):
                return mixture
            # Pinned rows score highest, so they are never taken again.
            worst_first = kinds[np.argsort(scores.top, kind="stable")]
            outliers = worst_first[np.sort(np.unique(worst_first, return_index=True)[1])[: len(idle)]]
            homes = np.full(self.sample.distinct_rows, -1)
            homes[outliers], pinned[idle] = idle, True
            labels = np.where(homes[kinds] >= 0, homes[kinds], scores.best)

    def merge_losses(self, labels: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """A cluster's log-likelihood is the sum of n log n over its items, plus (N - S) log N."""
        histograms = Histograms.of(self.sample.rows, labels)
        gains, tally = np.empty(pairs.shape[1]), np.zeros(self.sample.rows.n_items, np.int32)
        pooling_gains(
            histograms.starts, histograms.items, histograms.counts, pairs, self._n_log_n, tally, gains
        )
        sizes, areas = histograms.sizes[pairs], histograms.areas[pairs]
        apart = ((sizes - areas) * np.log(sizes)).sum(0)
        return apart - (sizes - areas).sum(0) * np.log(sizes.sum(0)) - gains


def _joined(pairs: np.ndarray, losses: np.ndarray, n_clusters: int, most: int) -> np.ndarray:
    """Each cluster's new number after joining the cheapest pairs, where they do not overlap."""
    into, taken = np.arange(n_clusters), set[int]()
    for one, other in pairs.T[np.argsort(losses, kind="stable")[: 2 * most]].tolist():
        if len(taken) < 2 * most and taken.isdisjoint((one, other)):
            taken.update((one, other))
            into[other] = one
    return compacted(into)
