"""Finds the clusters of a fit without a repulsion, or with a number of clusters, by one score.

Clusters are fitted to a draw less one fold, and predict that fold. `Gain.score` turns the bits that they save
into the score. It picks r, the number of clusters, and whether CLOPE's own clusters or a mixture's are best.
"""

from dataclasses import dataclass, replace
from statistics import median_high

import numpy as np

from mpiclope.data.likelihood import Counts
from mpiclope.data.quality import Curve
from mpiclope.data.transactions import Transactions
from mpiclope.data.tree import MergeTree
from mpiclope.engine.checkpoint import NoCheckpoints
from mpiclope.kernels.numbering import note_first_rows
from mpiclope.methods.finishing import finish, finish_many
from mpiclope.methods.hierarchy import matches, merges_of
from mpiclope.methods.membership import MOST_CLUSTERS
from mpiclope.methods.refits import Fold, Judged, Refit, sample_size
from mpiclope.methods.sample import N_FOLDS, Draw, Sample
from mpiclope.methods.sharing import as_needed, side_by_side
from mpiclope.methods.trials import best_repulsion
from mpiclope.methods.weights import WeightedRows
from mpiclope.options.fit import Settings

PHASE = "search"
_EFFORT = 300_000_000  # once the refits have taken this much, no further pair of them begins


@dataclass(frozen=True)
class Choice:
    """What the folds say. Methods are collective, and every rank has the same."""

    rows: WeightedRows
    draw: Draw
    settings: Settings  # with the repulsion
    refits: list[Refit]

    @classmethod
    def make(
        cls, rows: WeightedRows, draw: Draw, asked: Settings, checkpoints: NoCheckpoints, may_be_clope: bool
    ) -> "Choice":
        ranks, n_folds, refits = rows.rows.ranks, min(N_FOLDS, len(draw.observations)), list[Refit]()
        if checkpoints.recall("passes") and checkpoints.recall(PHASE) is None:
            ranks.refuse(
                "the checkpoint is of an earlier version, which chose its clusters otherwise: delete it"
            )
        settings = replace(asked, repulsion=asked.repulsion or best_repulsion(ranks, draw, asked))
        checkpoints.keep(PHASE)
        folds, n_clusters = [Fold(draw, settings, number) for number in range(n_folds)], asked.n_clusters or 0
        for refit in (
            (fold.refit_many(ranks, checkpoints, n_clusters) for fold in folds)
            if n_clusters > MOST_CLUSTERS
            else as_needed(ranks, lambda fold: fold.refit(may_be_clope), folds)
        ):
            refits.append(refit)
            checkpoints.keep(PHASE)
            is_spent = sum(each.effort for each in refits) >= _EFFORT
            if len(refits) % 2 == 0 and (is_spent or any(each.is_cut_short for each in refits)):
                break
        return cls(rows, draw, settings, refits)

    @property
    def curve(self) -> Curve:
        """Local."""
        return Curve.pooled([refit.found.curve for refit in self.refits], self.settings.n_clusters or 0)

    @property
    def favours_clope(self) -> bool:
        """Local. Whether CLOPE's own clusters are allowed, and did as well as the mixture at its best."""
        if not (seeds := [refit.seeds for refit in self.refits if refit.seeds]):
            return False
        score = Curve.pooled(seeds).gains[0].score(max(refit.passes[-1].n_clusters for refit in self.refits))
        return score > 0 and score >= self.curve.best()[1]

    def mixture(self, n_clusters: int, checkpoints: NoCheckpoints) -> tuple[Counts, list[Judged]]:
        """The best that any refit leads to with no rows held out, and what the other refits found."""
        found = [refit.found for refit in self.refits]
        picks = self.draw.order[: sample_size(n_clusters, self.draw.mean_length, self.draw.rows.n_items)]
        sample = Sample(self.draw, picks, median_high(each.smoothing for each in found))
        starts = [each.at(n_clusters)[0][picks] for each in found[: None if n_clusters > 1 else 1]]
        ranks, seed = self.rows.rows.ranks, self.settings.seed
        if n_clusters > MOST_CLUSTERS:
            winner, counts = finish_many(ranks, checkpoints, sample, starts, n_clusters, seed)
        else:
            winner, counts = finish(ranks, sample, starts, n_clusters, self.curve.gains[n_clusters - 1], seed)
        return counts, found[:winner] + found[winner + 1 :]

    def mixture_tree(self, labels: np.ndarray, n_clusters: int, refits: list[Judged]) -> MergeTree:
        """For these labels of all rows. The gains are the folds', and the refits say what is stable."""
        drawn, merges = self._merges(labels, n_clusters)
        return self._tree(drawn, merges, self.curve, refits)

    def clope_tree(self, labels: np.ndarray, n_clusters: int) -> MergeTree | None:
        """For CLOPE's labels of all rows, or None if they score lower than the mixture after all."""
        if n_clusters > len(self.draw.observations):  # too many for the draw to judge
            return None
        drawn, merges = self._merges(labels, n_clusters)

        def retry(fold: int) -> Judged:
            return Fold(self.draw, self.settings, fold).refit_clope(drawn, merges)

        refits = side_by_side(self.rows.rows.ranks, retry, range(len(self.refits)))
        curve = Curve.pooled([refit.curve for refit in refits])
        if curve.gains[-1].score(n_clusters) < self.curve.best()[1]:
            return None
        return self._tree(drawn, merges, curve, refits)

    def _merges(self, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
        """The labels of the draw, and the merges. A cluster that the draw missed brings its first row."""
        job, draw = self.rows.rows, self.draw
        drawn = job.pick(labels, draw.places)
        missed = np.flatnonzero(np.bincount(drawn, minlength=n_clusters) == 0)
        if len(missed):
            firsts, counted = np.full(n_clusters, len(job), np.int64), self.rows.counted(labels)
            for block in job.slices():
                note_first_rows(counted[block], job.first + block.start, firsts)
            job.ranks.allreduce(firsts, "MIN")
            rows = Transactions.joined([draw.rows, job.pick(job.own, firsts[missed])])
            draw = draw._replace(rows=rows, weights=np.pad(draw.weights, (0, len(missed)), constant_values=1))
        leaves = np.concatenate((drawn, missed))
        # Each cluster's first row is among the picks, which are no more than the search took.
        taken = draw.order[: sample_size(n_clusters, draw.mean_length)]
        picks = np.union1d(taken, np.unique(leaves, return_index=True)[1])
        return drawn, job.ranks.from_root(lambda: merges_of(Sample(draw, picks), leaves[picks]))

    def _tree(self, drawn: np.ndarray, merges: np.ndarray, curve: Curve, refits: list[Judged]) -> MergeTree:
        n_clusters = len(merges) + 1

        def compare(refit: Judged) -> np.ndarray:
            theirs, their_merges = refit.at(n_clusters)
            seen = theirs >= 0
            return matches(drawn[seen], merges, theirs[seen], their_merges, self.draw.weights[seen])

        stability = np.mean(side_by_side(self.rows.rows.ranks, compare, refits), axis=0)
        return MergeTree(merges, curve.bits[:n_clusters], curve.errors[:n_clusters], stability)


def draw_for(rows: WeightedRows, settings: Settings) -> Draw:
    """Collective. As many rows as the search may come to need."""
    counts = [settings.n_clusters] if settings.n_clusters else range(8, MOST_CLUSTERS + 1, 8)
    mean_length, n_items = rows.mean_length, rows.rows.own.n_items
    return rows.draw(max(sample_size(count, mean_length, n_items) for count in counts), settings.seed)
