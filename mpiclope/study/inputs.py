"""The transactions behind a study's cases."""

from collections.abc import Callable
from functools import cache, partial

from mpiclope import generate
from mpiclope.data.transactions import Transactions
from mpiclope.options.study import OWN_INPUT, Case, Grid

_GENERATORS: dict[str, Callable[[int], Transactions]] = {
    "letters": generate.letters,
    "tall": generate.census_like,
    "census": partial(generate.census_like, groups=30_000),
    # So few groups that even the rarest has hundreds of rows in the first point of the weak series.
    "fixed": partial(generate.census_like, groups=50),
    "baskets": generate.baskets,
}


def row_source(grid: Grid, users_rows: Transactions | None) -> Callable[[Case], Transactions]:
    """Each kind of data is made once, when first needed, and every case takes its first rows.

    `users_rows` is None if the user gave no input.
    """

    @cache
    def whole(data: str) -> Transactions:
        if users_rows is not None and data == OWN_INPUT:
            return users_rows
        return _GENERATORS[data](max(case.rows for case, _ in grid.points() if case.data == data))

    return lambda case: whole(case.data)[: case.rows]
