"""The few lines that `fit` and `predict` end with."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from mpiclope.core.paths import STANDARD_STREAM, standard_output
from mpiclope.core.text import counted, printable
from mpiclope.data.agreement import agreement
from mpiclope.data.columns import Column
from mpiclope.data.dataset import Dataset, Source
from mpiclope.records.run import Run

if TYPE_CHECKING:
    from mpiclope.prediction.predict import Prediction

_TINY = 5  # a cluster with fewer rows is of little use


def print_summary(lines: Iterable[str], labels_destination: str | None) -> None:
    """To standard output, unless the labels went there."""
    text = "\n".join(map(printable, lines))
    if labels_destination == STANDARD_STREAM:
        print(text, file=sys.stderr)
    else:
        with standard_output():
            print(text)


def fit_lines(run: Run) -> Iterator[str]:
    clustering, sizes = run.clustering, run.histograms.sizes
    contents = f"{counted(len(run.labels), 'transaction')}, {counted(len(run.codebook), 'item')}"
    yield from input_lines(run.input.sources, contents, run.input.notes)
    yield from run.method_notes
    yield (
        f"{counted(run.n_clusters, 'cluster')} at r = {run.settings.repulsion:.12g}, "
        f"profit {clustering.profit:.9g}, {_ending(run)}"
    )
    yield (
        f"  the largest holds {sizes.max() / sizes.sum():.1%} of the rows; "
        f"{sizes[sizes < _TINY].sum() / sizes.sum():.1%} are in clusters of fewer than {_TINY}"
    )
    yield from truth_lines(run.labels, run.input.truth)
    execution, used = run.execution, np.count_nonzero(clustering.clusters_held)
    idle = f" ({used} held clusters)" if used < execution.n_ranks else ""
    yield (
        f"read in {execution.seconds['read'][0]:.3f} s, clustered in {run.fit_seconds:.3f} s "
        f"on {counted(execution.n_ranks, 'rank')}{idle}"
    )
    if execution.n_ranks > execution.n_cores:
        yield f"  the ranks had to share {counted(execution.n_cores, 'core')}: fewer would be faster"


def _ending(run: Run) -> str:
    count = len(run.clustering.passes)
    passes = f"{count} pass{'es' * (count != 1)}"
    if run.mixture is not None:  # the passes only seeded the regrouping, and need not have settled
        return f"regrouped after {passes}"
    if run.clustering.converged:
        return f"converged in {passes}"
    return f"not converged: stopped at the cap of {passes} (--max-passes)"


def prediction_lines(prediction: "Prediction", dataset: Dataset) -> Iterator[str]:
    labels, unseen = prediction.labels, prediction.unseen
    yield from input_lines(dataset.sources, counted(len(labels), "transaction"), dataset.notes)
    sizes = np.bincount(labels[labels >= 0])
    yield f"{counted(int(sizes.sum()), 'row')} placed in {counted(int(np.count_nonzero(sizes)), 'cluster')}"
    if unseen.any():
        rows = counted(int(np.count_nonzero(unseen)), "row")
        yield f"  {counted(int(unseen.sum()), 'unseen item')} left out, in {rows}"
    if unplaced := int(np.count_nonzero(labels < 0)):
        yield f"  {counted(unplaced, 'row')} with nothing known, labelled -1"
    yield from truth_lines(labels, dataset.truth)


def input_lines(sources: Sequence[Source], contents: str, notes: Sequence[str]) -> Iterator[str]:
    first = "standard input" if sources[0].name == STANDARD_STREAM else sources[0].name
    others = f" and {counted(len(sources) - 1, 'more file')}" if sources[1:] else ""
    yield f"{first}{others}: {contents}"
    yield from (f"  {note}" for note in notes)


def truth_lines(labels: np.ndarray, truth: Column | None) -> Iterator[str]:
    if truth is None:
        return
    if found := agreement(labels, truth.codes):
        yield (
            f"against {truth.name}: purity {found.majority:,} of {found.rows:,} ({found.purity:.2%}), "
            f"ARI {found.ari:.4f}, NMI {found.nmi:.4f}"
        )
    else:
        yield f"against {truth.name}: no row has both a cluster and a class"
