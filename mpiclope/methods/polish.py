"""Raises the profit past what single moves can reach: merge, split and refine until nothing helps."""

from collections.abc import Callable
from dataclasses import replace
from time import perf_counter

from mpiclope import driver
from mpiclope.data.clustering import Clustering
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.methods.reshaping import Reshaping
from mpiclope.options.fit import Settings


def polish(
    rows: JobRows[Rows],
    settings: Settings,
    clustering: Clustering,
    on_round: Callable[[], None] = lambda: None,
) -> Clustering:
    """Collective: the root merges and splits, and all refine. Each round is recorded as one more pass."""
    assert settings.repulsion is not None
    ranks, whole = rows.ranks, rows.gathered()
    reshaping, labels = Reshaping(whole.own[:], settings.repulsion), whole.fetch(clustering.labels, rows)
    while True:
        on_round()
        began = perf_counter()
        start = reshaping.improved(labels) if ranks.is_root else labels
        if ranks.broadcast_object(start is None):
            return replace(clustering, labels=rows.fetch(labels, whole))
        refined = driver.cluster(whole, settings, start=start)
        labels, moves = refined.labels, sum(done.moves for done in refined.passes)
        summary = replace(
            refined.passes[-1], moves=moves, seconds=ranks.broadcast_object(perf_counter() - began)
        )
        held = list(map(max, clustering.clusters_held, refined.clusters_held))
        clustering = replace(
            refined, passes=[*clustering.passes, summary], clusters_held=held, way=clustering.way
        )
