"""The way into every fit. With a repulsion and nothing more to do, it loads none of the other methods."""

from typing import Any

from mpiclope import driver
from mpiclope.data.clustering import Outcome
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
from mpiclope.methods import replicas
from mpiclope.options.fit import Settings


def search(rows: JobRows[Rows], settings: Settings, **driver_keywords: Any) -> Outcome:
    """Collective. Each rank gets the labels of its own rows."""
    if _is_plain(settings):
        return Outcome(replicas.cluster(rows, settings, **driver_keywords), settings)
    from mpiclope.methods import stages

    return stages.run(rows, settings, **driver_keywords)


def warm_up(rows: JobRows[Rows], settings: Settings) -> None:
    """Collective. Compiles or loads the kernels that `search` needs for these settings."""
    driver.warm_up(rows, settings)
    if not _is_plain(settings):
        from mpiclope.methods import stages

        rows.ranks.compile(lambda: stages.warm_up(settings))


def _is_plain(settings: Settings) -> bool:
    return settings.repulsion is not None and settings.n_clusters is None and not settings.polish
