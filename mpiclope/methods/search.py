"""What goes before and after CLOPE's passes: choosing r, polishing, and exactly K clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from mpiclope.methods.outcome import Outcome

if TYPE_CHECKING:
    from mpiclope.core.mpi import Ranks
    from mpiclope.data.transactions import Transactions
    from mpiclope.options.fit import Settings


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
