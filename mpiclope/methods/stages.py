"""The stages of a search in their order: judge on a draw, then make CLOPE's passes or apply the mixture."""

from dataclasses import replace
from typing import Any

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.clustering import Clustering, Outcome
from mpiclope.data.likelihood import Counts
from mpiclope.data.rows import JobRows
from mpiclope.data.transactions import Transactions
from mpiclope.data.tree import MergeTree
from mpiclope.driver import MAX_ROWS
from mpiclope.engine.checkpoint import NO_CHECKPOINTS, NoCheckpoints
from mpiclope.methods import replicas
from mpiclope.methods.choose import Choice, draw_for
from mpiclope.methods.polish import polish
from mpiclope.methods.refits import sample_size
from mpiclope.methods.regrouping import different_rows, filled, labelled, refined
from mpiclope.methods.reshaping import Reshaping
from mpiclope.methods.sample import Draw
from mpiclope.methods.weights import WeightedRows
from mpiclope.options.fit import Settings

_ANY_REPULSION = 2.0  # for one row, which leaves nothing to choose


def run(rows: WeightedRows, asked: Settings, **driver_keywords: Any) -> Outcome:
    """Collective. A resumed run repeats the quick work on the draw, which comes out the same."""
    ranks, checkpoints = rows.rows.ranks, driver_keywords.get("checkpoints", NO_CHECKPOINTS)
    if asked.repulsion is not None and asked.n_clusters is None:
        return _by_clope(rows, asked, **driver_keywords)
    if asked.n_clusters is not None and asked.n_clusters > rows.n_rows:
        ranks.refuse(f"cannot form {asked.n_clusters:,} clusters from {rows.n_rows:,} rows with items")
    if rows.n_rows < 2:
        once = WeightedRows(rows.rows, None if rows.ticks is None else np.sign(rows.ticks))
        return _by_clope(once, replace(asked, repulsion=asked.repulsion or _ANY_REPULSION), **driver_keywords)
    draw = draw_for(rows, asked)
    different = different_rows(rows, draw.rows, asked.n_clusters) if asked.n_clusters else None
    may_be_clope = not asked.n_clusters and rows.are_counts and rows.n_rows <= MAX_ROWS
    choice = Choice.make(rows, draw, asked, checkpoints, may_be_clope)
    if choice.favours_clope:
        outcome = _by_clope(rows, choice.settings, **driver_keywords)
        if tree := choice.clope_tree(outcome.clustering.labels, len(outcome.clustering.ages)):
            note = (
                "CLOPE's own clusters predict held-out rows best. "
                f"For the same labels, pass: {' '.join(choice.settings.options())}"
            )
            return replace(outcome, notes=(*outcome.notes, note), tree=tree)
    if any(refit.is_cut_short for refit in choice.refits):
        choice = Choice.make(rows, draw, choice.settings, checkpoints, may_be_clope=False)
    return _by_mixture(choice, different, checkpoints)


def warm_up(settings: Settings) -> None:
    """Local. Runs each kernel that these settings need beside the driver's."""
    few = JobRows.of(Ranks(), Transactions(np.arange(9), np.arange(8, dtype=np.int32) % 2, 2))
    if settings.polish:
        Reshaping(few, _ANY_REPULSION).improved(np.arange(8, dtype=np.int32) % 2)
    if settings.repulsion is None or settings.n_clusters is not None:
        rows = WeightedRows.of(few, np.ones(8))
        histograms = run(rows, Settings(_ANY_REPULSION, 2)).histograms
        assert histograms is not None
        refined(rows, Counts.of_histograms(histograms, np.zeros(2, np.int32)), 0, NO_CHECKPOINTS)


def _by_clope(rows: WeightedRows, settings: Settings, **driver_keywords: Any) -> Outcome:
    """Collective. CLOPE's passes, with each row as often as it counts."""
    ranks, notes = rows.rows.ranks, []
    if not rows.are_counts:
        ranks.refuse(
            "CLOPE counts whole rows, so with a repulsion alone the row weights must be whole numbers: "
            "leave out -r, or add -k, for the mixture model, which takes any weights"
        )
    if rows.n_rows > MAX_ROWS:
        ranks.refuse(f"at most {MAX_ROWS:,} transactions can be clustered, not {rows.n_rows:,}")
    repeated = rows.repeated()
    clustering = fitted = replicas.cluster(repeated, settings, **driver_keywords)
    if settings.polish:
        clustering = polish(repeated, settings, fitted, driver_keywords.get("checkpoints", NO_CHECKPOINTS))
        notes.append(
            f"Polishing took the profit from {fitted.profit:.6g} to {clustering.profit:.6g}, "
            f"and the clusters from {len(fitted.ages):,} to {len(clustering.ages):,}."
        )
    histograms = None if rows.ticks is None else repeated.histograms(clustering.labels)
    clustering = replace(clustering, labels=rows.of_first_copies(clustering.labels))
    return Outcome(clustering, settings, None, tuple(notes), histograms=histograms)


def _by_mixture(choice: Choice, different: Transactions | None, checkpoints: NoCheckpoints) -> Outcome:
    """Collective. With `different` rows, every cluster that was asked for gets one."""
    rows, settings, ranks = choice.rows, choice.settings, choice.rows.rows.ranks
    assert settings.repulsion is not None
    n_clusters, even = settings.n_clusters or choice.curve.best()[0], rows.spread_evenly()
    counts, other_refits = choice.mixture(n_clusters, checkpoints)
    if rows.n_rows > sample_size(n_clusters, rows.mean_length, rows.rows.own.n_items):
        counts = refined(even, counts, settings.seed, checkpoints)
    mixture = (
        ranks.from_root(counts.mixture) if different is None else filled(ranks, counts, different, n_clusters)
    )
    labels, mixture = labelled(even, mixture, checkpoints)
    histograms, labels = even.histograms(labels), rows.rows.fetch(labels, even.rows)
    tree = choice.mixture_tree(labels, len(histograms), other_refits)
    passes, way = choice.refits[0].passes, "rows" if ranks.size > 1 else "root"
    profit, held = histograms.profit(settings.repulsion), [len(tree)] * ranks.size
    clustering = Clustering(labels, np.arange(len(tree)), profit, passes, not passes[-1].moves, held, way)
    notes = _mixture_notes(settings, tree, choice.draw)
    return Outcome(clustering, replace(settings, n_clusters=len(tree)), mixture, notes, tree, histograms)


def _mixture_notes(settings: Settings, tree: MergeTree, draw: Draw) -> tuple[str, ...]:
    if len(tree) == 1 and settings.n_clusters is None:
        none = "No groups were found: no clusters predict held-out rows better than one cluster does."
        copies = " Most rows were taken for copies of others, which are no evidence. -k divides them anyway."
        return (none + copies * (2 * len(draw.observations) < len(draw.order)),)
    made = (
        "A mixture model made the clusters, by likelihood "
        f"and not by profit. CLOPE at r = {settings.repulsion:g} gave it a start."
    )
    if len(tree) == 1 or tree.gain(len(tree)).is_clear:
        return (made,)
    return (
        made,
        "They do NOT predict held-out rows better than one cluster does: they are an arbitrary cut.",
    )
