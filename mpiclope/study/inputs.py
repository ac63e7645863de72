"""The transactions behind a study's cases."""

from collections.abc import Callable
from functools import cache, partial

from mpiclope import generate
from mpiclope.core.mpi import Ranks
from mpiclope.data.packed import Rows
from mpiclope.data.rows import JobRows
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


def row_source(ranks: Ranks, grid: Grid, users_rows: JobRows[Rows] | None) -> Callable[[Case], JobRows[Rows]]:
    """The function is collective. Each kind of data is made once, and every case takes its first rows.

    They are spread evenly, as they are after a file has been read. `users_rows` is None if there is no input.
    """

    @cache
    def whole(data: str) -> JobRows[Rows]:
        if users_rows is not None and data == OWN_INPUT:
            return users_rows
        n_rows = max(case.rows for case, _ in grid.points() if case.data == data)
        return JobRows.of(ranks, ranks.keep_on_root(lambda: _GENERATORS[data](n_rows), lambda rows: rows[:0]))

    return lambda case: whole(case.data).head(case.rows)
