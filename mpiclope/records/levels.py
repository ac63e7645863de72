"""A run at a coarser level of its merge tree."""

from dataclasses import replace

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.data.likelihood import mixture_of
from mpiclope.records.run import Run


def at_level(run: Run, n_clusters: int | None) -> Run:
    """The run with its clusters merged into so many, or as it is for None. It predicts, and can be saved.

    A new row goes to its likeliest cluster of the fit, and gets the label that this has at the level.
    """
    if n_clusters is None or n_clusters == run.n_clusters:
        return run
    if run.tree is None:
        raise InputError(
            f"this run has no merge tree to take another number of clusters from: fit with -k {n_clusters}"
        )
    if not 1 <= n_clusters <= run.n_clusters:
        raise InputError(
            f"this run has levels of 1 to {run.n_clusters:,} clusters, not {n_clusters:,}"
            + (f": fit with -k {n_clusters}" if n_clusters > 0 else "")
        )
    mixture = run.mixture or mixture_of(run.histograms, len(run.codebook), run.codebook.row_columns)
    assert run.settings.repulsion is not None
    into = run.tree.cut(n_clusters)
    histograms = run.histograms.merged(into).take(np.arange(n_clusters))
    clustering = replace(
        run.clustering,
        labels=np.append(into, np.int32(-1))[run.labels],
        ages=np.arange(n_clusters),
        profit=histograms.profit(run.settings.repulsion),
    )
    return replace(
        run,
        clustering=clustering,
        histograms=histograms,
        mixture=replace(mixture, labels=into[mixture.labels]),
        tree=run.tree.above(n_clusters),
        names={},
    )
