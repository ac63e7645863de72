"""Raises the profit past what single moves can reach: merge, split and refine until nothing helps."""

from dataclasses import astuple, replace
from time import perf_counter

import numpy as np

from mpiclope import driver
from mpiclope.data.clustering import Clustering, Pass
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.engine.checkpoint import NO_CHECKPOINTS, PASS, NoCheckpoints
from mpiclope.methods.reshaping import Reshaping
from mpiclope.options.fit import Settings

_PHASE = "polishing"


def polish(
    rows: JobRows[Rows],
    settings: Settings,
    clustering: Clustering,
    checkpoints: NoCheckpoints = NO_CHECKPOINTS,
) -> Clustering:
    """Collective. Each round is recorded as one more pass."""
    assert settings.repulsion is not None
    ranks, reshaping = rows.ranks, Reshaping(rows, settings.repulsion, checkpoints)
    if kept := checkpoints.recall(_PHASE, rows):
        reshaping.remember(kept)
        passes = [Pass(*done) for done in kept["passes"].tolist()]
        stored = {"labels": kept["labels"], "ages": kept["ages"], "converged": bool(kept["converged"])}
        clustering = replace(clustering, **stored, passes=passes, profit=passes[-1].profit)
    while True:
        checkpoints.keep(
            _PHASE,
            clustering.labels,
            ages=clustering.ages,
            converged=clustering.converged,
            passes=np.array(list(map(astuple, clustering.passes)), PASS),
            **reshaping.hopeless(),
        )
        began = perf_counter()
        with checkpoints.within("round"):
            if (start := reshaping.improved(clustering.labels)) is None:
                return clustering
            refined = driver.cluster(rows, settings, start=start, checkpoints=checkpoints)
        moves, seconds = (
            sum(done.moves for done in refined.passes),
            ranks.broadcast_object(perf_counter() - began),
        )
        passes = [*clustering.passes, replace(refined.passes[-1], moves=moves, seconds=seconds)]
        held = list(map(max, clustering.clusters_held, refined.clusters_held))
        clustering = replace(refined, passes=passes, clusters_held=held, way=clustering.way)
