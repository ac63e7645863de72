"""What goes before and after CLOPE's passes: choosing r, polishing, and exactly K clusters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mpiclope.clustering import Clustering
    from mpiclope.methods.mixture import Mixture
    from mpiclope.mpi import Ranks
    from mpiclope.settings import Settings
    from mpiclope.transactions import Transactions


@dataclass(frozen=True)
class Outcome:
    clustering: Clustering
    settings: Settings  # with what was chosen filled in: a fit with these gives the same labels
    mixture: Mixture | None = None  # what assigned the rows by likelihood; None if the profit did
    notes: tuple[str, ...] = ()  # sentences for the summary


def search(
    ranks: Ranks, transactions: Transactions | None, settings: Settings, **driver_keywords: Any
) -> Outcome:
    """Collective. Only the root passes `transactions`, and only its Clustering has labels."""
    from mpiclope import driver  # not above: reading a stored Mixture must not load numba

    if _is_plain(settings):
        return Outcome(driver.cluster(ranks, transactions, settings, **driver_keywords), settings)
    from mpiclope.methods import steps

    return steps.search(ranks, transactions, settings, **driver_keywords)


def warm_up(ranks: Ranks, transactions: Transactions | None, settings: Settings) -> None:
    """Collective. Compiles or loads the kernels that `search` needs for these settings."""
    from mpiclope import driver

    driver.warm_up(ranks, transactions, settings)
    if not _is_plain(settings):
        from mpiclope.methods import steps

        ranks.compile(lambda: steps.warm_up(settings))


def _is_plain(settings: Settings) -> bool:
    return settings.repulsion is not None and settings.n_clusters is None and not settings.polish
