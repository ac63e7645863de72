"""The held-out check: cluster some rows of a sample, and see how well that predicts the others."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mpiclope import driver
from mpiclope.core.mpi import Ranks
from mpiclope.data.packed import Rows
from mpiclope.data.quality import FEWEST_ROWS, Gain
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.methods.common import compacted, pooled, sample_size
from mpiclope.methods.likelihood import Membership, Sample
from mpiclope.methods.polish import polish
from mpiclope.methods.regrouping import Regrouping
from mpiclope.options.fit import Settings

# These trade time for a surer choice, and so can change labels. They come from no theory: they are the
# values with which the public data sets of docs/methods.md were measured.
_SAMPLE_CELLS = 150_000
_SAMPLE_ROWS = 1000  # at least, however long they are
_FOLDS = 5
_HELD_OUT_ROWS = 400  # a small input takes more folds to reach this
_PROBE_PASSES = 3
_STEPS = 5  # of reassigning the rows to the probe's clusters


class Probe(NamedTuple):
    repulsion: float
    labels: list[np.ndarray]  # of each fold's training rows
    gain: Gain
    is_settled: bool  # its last pass moved under 1% of the rows


class Fold(NamedTuple):
    rows: np.ndarray  # where the training rows are in the sample
    training: Sample
    held_out: Transactions

    def savings(self, labels: np.ndarray) -> np.ndarray:
        """The bits saved in naming each held-out row's items, given how many there are."""
        counts = self.training.count(Membership.certain(labels), labels.max() + 1)
        scores = counts.mixture(given_length=True).score(self.held_out, summed=True)
        return scores.top / math.log(2) + np.log2(scores.total)

    def baseline(self) -> np.ndarray:
        """The bits that each held-out item takes with one cluster. Unseen items are left out."""
        seen = self.training.frequencies[self.held_out.items]
        return -np.log2(seen[seen > 0] / len(self.training.rows.items))


class Trials:
    """Splits of a seeded sample into training and held-out rows. It needs two non-empty rows."""

    def __init__(self, job: JobRows[Rows], seed: int) -> None:
        """Collective. Every rank gets the same trials, and the methods are local."""
        rng = np.random.default_rng(seed)
        self.places, sampled = job.sample(sample_size(job, _SAMPLE_CELLS, _SAMPLE_ROWS), rng)
        rows = np.arange(len(sampled))
        fold_of = rng.permutation(len(rows)) % _FOLDS
        self._folds = []
        for fold in range(min(_FOLDS, len(rows), math.ceil(_HELD_OUT_ROWS * _FOLDS / len(rows)))):
            training, held_out = rows[fold_of != fold], rows[fold_of == fold]
            self._folds.append(Fold(training, Sample(sampled[training]), sampled[held_out]))
        self.held_out_rows = sum(len(fold.held_out) for fold in self._folds)
        self.baseline = float(sum(fold.baseline().sum() for fold in self._folds) / self.held_out_rows)
        self.is_sample = len(rows) < job.n_filled
        # Clusters too small to use get no credit. In a sample they look smaller still.
        self._fewest = max(2, round(FEWEST_ROWS * len(training) / job.n_filled))
        self._seed = seed

    @property
    def distinct_rows(self) -> int:
        """At least this many of the input's rows differ."""
        return max(fold.training.distinct_rows for fold in self._folds)

    def probe(self, settings: Settings) -> Probe:
        """The first passes of CLOPE, with the options that change which repulsion is right."""
        assert settings.repulsion is not None
        quick = replace(
            settings.single_order().for_any_ranks(), max_passes=min(settings.max_passes, _PROBE_PASSES)
        )
        labels = []
        for fold in self._folds:
            training = JobRows.of(Ranks(), fold.training.rows)
            clustering = driver.cluster(training, quick)
            if settings.polish:
                clustering = polish(training, quick, clustering)
            labels.append(clustering.labels)
        usable = [pooled(found, np.bincount(found) >= self._fewest) for found in labels]
        is_settled = clustering.passes[-1].moves < 0.01 * len(clustering.labels)
        return Probe(settings.repulsion, labels, self._gain(usable), is_settled)

    def gain_of(self, labels: np.ndarray, sizes: np.ndarray) -> Gain:
        """For a fit of all rows, from its labels at `places`. Having seen them all flatters it a little."""
        keep = sizes >= FEWEST_ROWS
        return self._gain([pooled(labels[fold.rows], keep) for fold in self._folds])

    def regrouped(self, probe: Probe, counts: Sequence[int]) -> dict[int, Gain]:
        """The gain at each of these falling numbers of clusters, merging down from the probe's."""
        steps: list[list[np.ndarray]] = [[] for _ in counts]
        for fold, labels in zip(self._folds, probe.labels, strict=True):
            search = Regrouping(fold.training, np.random.default_rng(self._seed))
            seeds = max(2 * min(counts), max(counts))
            scores = search.reassigned(search.grown(search.seeds(labels, seeds), seeds, _STEPS), _STEPS)
            for step, count in zip(steps, counts, strict=True):
                if len(np.unique(scores.best)) > count:
                    scores = search.reassigned(search.merged(scores, count), 2)
                step.append(compacted(scores.best))
        return {count: self._gain(step) for count, step in zip(counts, steps, strict=True)}

    def _gain(self, labels: list[np.ndarray]) -> Gain:
        bits = np.concatenate([fold.savings(own) for fold, own in zip(self._folds, labels, strict=True)])
        return Gain(float(bits.mean()), float(bits.std() / math.sqrt(len(bits))))
