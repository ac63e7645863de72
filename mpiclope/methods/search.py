"""The way into every fit. With a repulsion and nothing more to do, it loads none of the other methods."""

from typing import Any

import numpy as np

from mpiclope import driver
from mpiclope.data.clustering import Outcome
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.methods import replicas
from mpiclope.options.fit import Settings


def search(
    rows: JobRows[Rows], settings: Settings, weights: np.ndarray | None = None, **driver_keywords: Any
) -> Outcome:
    """Collective. Each rank passes the `weights` of its own rows, if any, and gets their labels."""
    if _is_plain(settings) and weights is None:
        return Outcome(replicas.cluster(rows, settings, **driver_keywords), settings)
    from mpiclope.methods import stages
    from mpiclope.methods.weights import WeightedRows

    return stages.run(WeightedRows.of(rows, weights), settings, **driver_keywords)


def warm_up(rows: JobRows[Rows], settings: Settings) -> None:
    """Collective. Compiles or loads the kernels that `search` needs for these settings."""
    driver.warm_up(rows, settings)
    if not _is_plain(settings):
        from mpiclope.methods import stages

        rows.ranks.compile(lambda: stages.warm_up(settings))


def _is_plain(settings: Settings) -> bool:
    return settings.repulsion is not None and settings.n_clusters is None and not settings.polish
