"""The transactions behind a study's cases."""

from collections.abc import Callable
from functools import cache, partial

from mpiclope import generate
from mpiclope.data.transactions import Transactions
from mpiclope.options.study import Case, Grid

_GENERATORS: dict[str, Callable[[int], Transactions]] = {
    "letters": generate.letters,
    # With only a few thousand clusters, one rank is so quick that they are not worth sharing out.
    "census": partial(generate.census_like, groups=30_000),
    "baskets": generate.baskets,
}


def row_source(grid: Grid, own: Transactions | None) -> Callable[[Case], Transactions]:
    """Each kind of data is made once, when first needed, and every case takes its first rows."""

    @cache
    def whole(data: str) -> Transactions:
        if own is not None and data not in _GENERATORS:
            return own
        return _GENERATORS[data](max(case.rows for case, _ in grid.points() if case.data == data))

    def rows_of(case: Case) -> Transactions:
        rows = whole(case.data)
        starts = rows.starts[: case.rows + 1]
        return Transactions(starts, rows.items[: starts[-1]], rows.n_items, rows.item_columns)

    return rows_of
