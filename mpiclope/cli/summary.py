"""The few lines that `fit`, `kmeans` and `predict` end with."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mpiclope.cli.predicted import Totals
from mpiclope.core.mpi import Ranks
from mpiclope.core.paths import STANDARD_STREAM
from mpiclope.core.text import NUMBER, amount, counted
from mpiclope.data.agreement import Agreement, job_agreement
from mpiclope.data.columns import Column
from mpiclope.data.dataset import InputDescription
from mpiclope.data.quality import FEWEST_ROWS, Balance
from mpiclope.data.repeats import repeats_sentence
from mpiclope.data.tree import MergeTree
from mpiclope.records.kmeans import KMeansRun
from mpiclope.records.run import Run

_MANY_CLASSES = 50
_LEVELS_SHOWN = 4


def fit_lines(ranks: Ranks, run: Run) -> Iterator[str]:
    """Collective, as each rank has the labels of its own rows. Only the root's lines count."""
    n_rows = sum(ranks.allgather(len(run.labels)))
    clustering, (largest, scattered) = run.clustering, Balance.of(run.histograms.sizes)
    contents = f"{counted(n_rows, 'transaction')}, {counted(len(run.codebook), 'item')}"
    yield from _input_lines(run.input, contents)
    yield from run.method_notes
    if run.mixture is None:
        yield (
            f"{counted(run.n_clusters, 'cluster')} at r = {run.settings.repulsion:.12g}, "
            f"profit {clustering.profit:.9g}, {_ending(run)}"
        )
    else:
        yield f"{counted(run.n_clusters, 'cluster')} by a mixture model"
    if run.histograms.sizes.dtype.kind == "f":  # weights, which need not count rows
        yield f"  the largest holds {largest:.1%} of the weight"
    else:
        yield (
            f"  the largest holds {largest:.1%} of the rows; "
            f"{scattered:.1%} are in clusters of fewer than {FEWEST_ROWS}"
        )
    if run.tree is not None and len(run.tree) > 1:
        yield from _tree_lines(run.tree)
    if run.repeated_columns:
        yield repeats_sentence(run.repeated_columns)
    yield from _truth_lines(ranks, run.labels, run.input)
    if run.input.truth is not None and _is_measure(run.input.truth):
        yield "  each of its numbers counts as a class: --profile summarises a measure"
    yield from _timing_lines(run, _way_text(run))


def _tree_lines(tree: MergeTree) -> Iterator[str]:
    gain, stability = tree.gain(len(tree)), tree.stability[: len(tree)]
    yield f"  they save {gain.bits:.2f} +/- {gain.error:.2f} bits on a held-out row, against one cluster"
    fewer = np.unique(np.geomspace(2, len(tree), _LEVELS_SHOWN + 1).round().astype(int))[:-1]
    if gain.is_clear and len(fewer):
        kept = ", ".join(f"{n} keep {max(tree.kept(n), 0):.0%}" for n in fewer)
        yield f"  fewer keep part of that structure: {kept} (show -k N)"
    yield f"  stability in refits (0 to 1): median {np.median(stability):.2f}, lowest {stability.min():.2f}"


def _is_measure(truth: Column) -> bool:
    some = replace(truth, values=truth.values[:_MANY_CLASSES]).texts()
    return len(some) == _MANY_CLASSES and all(re.match(NUMBER, text) for text in some)


def _way_text(run: Run) -> str:
    clustering = run.clustering
    if clustering.way != "root":
        return f", by {clustering.way}"
    used = np.count_nonzero(clustering.clusters_held)
    return f" ({used} held clusters)" if used < run.execution.n_ranks else ""


def kmeans_lines(ranks: Ranks, run: KMeansRun) -> Iterator[str]:
    """Collective, as `fit_lines` is."""
    found, n_points = run.clustering, int(run.clustering.sizes.sum())
    yield from _input_lines(run.input, _points_text(n_points, run.input))
    yield (
        f"{counted(len(found.sizes), 'cluster')}, inertia {found.inertia:.9g}, "
        f"{'converged in' if found.converged else 'stopped after'} {counted(found.n_iterations, 'iteration')}"
    )
    yield from (f"  {warning}" for warning in run.warnings())
    distances = found.distances.mean() / n_points
    yield f"  by {found.algorithm}: {distances:,.2f} distances a point in each iteration"
    yield from _truth_lines(ranks, found.labels, run.input)
    yield from _timing_lines(run)


def kmeans_prediction_lines(totals: Totals, about: InputDescription) -> Iterator[str]:
    yield from _input_lines(about, _points_text(totals.n_rows, about))
    yield from [] if about.truth is None else [_agreement_line(about.truth.name, totals.agreement)]


def _points_text(n_points: int, about: InputDescription) -> str:
    return f"{counted(n_points, 'point')} in {counted(len(about.axes), 'dimension')}"


def _timing_lines(run: Run | KMeansRun, remark: str = "") -> Iterator[str]:
    execution = run.execution
    yield (
        f"read in {execution.seconds['read'][0]:.3f} s, clustered in {run.fit_seconds:.3f} s "
        f"on {counted(execution.n_ranks, 'rank')}{remark}"
    )
    if execution.n_ranks > execution.n_cores:
        yield f"  the ranks had to share {counted(execution.n_cores, 'core')}: fewer would be faster"


def _ending(run: Run) -> str:
    count = len(run.clustering.passes)
    passes = f"{count} pass{'es' * (count != 1)}"
    if run.clustering.converged:
        return f"converged in {passes}"
    return f"not converged: stopped at the cap of {passes} (--max-passes)"


def prediction_lines(totals: Totals, about: InputDescription) -> Iterator[str]:
    yield from _input_lines(about, counted(totals.n_rows, "transaction"))
    yield f"{counted(totals.n_placed, 'row')} placed in {counted(len(totals.clusters), 'cluster')}"
    if totals.n_unseen:
        rows = counted(totals.n_rows_with_unseen, "row")
        yield f"  {counted(totals.n_unseen, 'unseen item')} left out, in {rows}"
    if unplaced := totals.n_rows - totals.n_placed:
        yield f"  {counted(unplaced, 'row')} with nothing known, labelled -1"
    yield from [] if about.truth is None else [_agreement_line(about.truth.name, totals.agreement)]


def _input_lines(about: InputDescription, contents: str) -> Iterator[str]:
    sources = about.sources
    first = "standard input" if sources[0].name == STANDARD_STREAM else sources[0].name
    others = f" and {counted(len(sources) - 1, 'more file')}" if sources[1:] else ""
    yield f"{first}{others}: {contents}"
    yield from (f"  {note}" for note in about.notes)


def _truth_lines(ranks: Ranks, labels: np.ndarray, about: InputDescription) -> Iterator[str]:
    if (truth := about.truth) is not None:
        yield _agreement_line(truth.name, job_agreement(ranks, labels, truth.codes, about.row_weights))


def _agreement_line(name: str, found: Agreement | None) -> str:
    if found is None:
        return f"against {name}: no row has both a cluster and a class"
    return (
        f"against {name}: purity {amount(found.majority)} of {amount(found.rows)} ({found.purity:.2%}; "
        f"base rate {found.base_rate:.2%}), ARI {found.ari:.4f}, NMI {found.nmi:.4f}"
    )
