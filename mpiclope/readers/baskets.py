"""Turns a chunk of a long table, a wide table or ragged rows into baskets, with other fields beside them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed, shown
from mpiclope.data.arrays import starts_of, to_arrow, to_numpy
from mpiclope.data.codebook import ASIDE_ROLES, Field
from mpiclope.data.columns import Baskets, Column, Table
from mpiclope.data.transactions import gathered
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.carried import classes
from mpiclope.readers.guessing.basket_cells import is_absent, list_pieces
from mpiclope.readers.numbers import cell_numbers
from mpiclope.readers.spellings import comparable_texts
from mpiclope.readers.stacking import stack_columns

_OF_FIRST_ROW = ("truth", "id", "row_weights", "profile")


def long_to_baskets(table: Table, fields: Sequence[Field], options: ReadOptions) -> Baskets:
    """The chunk's part of each basket, with the key's columns first beside it."""
    pairs = list(zip(fields, table.columns, strict=True))
    keys = [classes(column, options) for field, column in pairs if field.role == "basket"]
    beside = keys + [column for field, column in pairs if field.role in _OF_FIRST_ROW]
    for field, column in (pair for pair in pairs if pair[0].role == "profile_sum"):
        numbers = np.nan_to_num(cell_numbers(column, options, field.notation, None))
        beside.append(Column(column.name, np.arange(len(column)), to_arrow(numbers), distinct=False))
    by_role = {field.role: column for field, column in pairs}
    lines = Baskets(np.arange(len(table) + 1), by_role["item"], Table(beside, table.named))
    has_key = np.all([key.codes >= 0 for key in keys], axis=0)
    baskets = merged(lines if has_key.all() else lines.take(np.flatnonzero(has_key)), fields)
    keyless = ("row", f" with no {' or '.join(shown(key.name) for key in keys)} left out")
    tally = table.tally + Counter({keyless: int((~has_key).sum())})
    described = _descriptions(by_role["item"], by_role["item_name"], options) if options.item_name else {}
    return replace(baskets, tally=tally, descriptions=described)


def merged(baskets: Baskets, fields: Sequence[Field]) -> Baskets:
    """Baskets with one key become one, where the first was. It has the first values beside it, or sums."""
    roles, columns = {field.name: field.role for field in fields}, baskets.beside.columns
    keys, *more = (
        column.deduplicated().codes.astype(np.int64)
        for column in columns
        if roles.get(column.name) == "basket"
    )
    for codes in more:
        keys = np.unique(keys << 32 | codes, return_inverse=True)[1]
    rows, firsts = np.arange(len(keys)), np.full(int(keys.max(initial=-1)) + 1, len(keys))
    np.minimum.at(firsts, keys, rows)
    heads = firsts.take(keys)
    firsts = np.flatnonzero(heads == rows)
    starts, cells, ordered = baskets.starts, baskets.cells, heads
    if (heads[1:] < heads[:-1]).any():
        ordered, order = np.divmod(np.sort(heads * len(rows) + rows), len(rows))
        starts, places = gathered(starts, order)
        cells = replace(cells, codes=cells.codes[places])

    def of_basket(column: Column) -> Column:
        if roles.get(column.name) != "profile_sum":
            return column.take(firsts)
        sums = np.bincount(heads, to_numpy(column.values)[column.codes])[firsts].astype(float)
        return replace(column, codes=np.arange(len(sums)), values=to_arrow(sums))

    starts = starts[np.append(np.searchsorted(ordered, firsts), len(rows))]
    return Baskets(starts, cells, Table(list(map(of_basket, columns)), baskets.beside.named))


def _descriptions(items: Column, names: Column, options: ReadOptions) -> dict[str, str]:
    """The first one that each item has."""
    items, names = classes(items, options), classes(names, replace(options, fold_case=None))
    rows = np.flatnonzero((items.codes >= 0) & (names.codes >= 0))
    rows = rows[np.unique(items.codes[rows], return_index=True)[1]]
    return dict(zip(items.take(rows).cell_texts(), names.take(rows).cell_texts(), strict=True))


def table_to_baskets(table: Table, fields: Sequence[Field], options: ReadOptions) -> Baskets:
    """Each cell is an item, but an amount stands for its column's name."""
    if late := table.names[len(fields) :]:
        raise InputError(f"it has columns that its first rows lack: {listed(late)}")
    pairs = list(zip(fields, table.columns, strict=True))
    beside = Table([column for field, column in pairs if field.role in ASIDE_ROLES], table.named)
    columns = [(f.role, column.deduplicated()) for f, column in pairs if f.role not in ASIDE_ROLES]
    cells = stack_columns(
        [_present(column, options) if role == "flag" else column for role, column in columns]
    )
    codes = cells.codes.reshape(len(columns), -1).T
    is_filled = codes >= 0
    return Baskets(
        starts_of(is_filled.sum(axis=1)), replace(cells, codes=codes[is_filled]), beside, table.tally
    )


def _present(amounts: Column, options: ReadOptions) -> Column:
    texts = comparable_texts(amounts, options)
    if None in (absent := list(map(is_absent, texts))):
        word = shown(texts[absent.index(None)])
        raise InputError(f"column {shown(amounts.name)} has {word!r}, where a number, yes or no was expected")
    return amounts.renamed([None if is_none else amounts.name for is_none in absent])


def split_off_fields(baskets: Baskets, fields: Sequence[Field]) -> Baskets:
    """Takes the fields that are no items out of ragged rows."""
    aside = [at for at, field in enumerate(fields) if field.role in ASIDE_ROLES]
    if not (baskets.ordered and aside):
        return baskets
    is_item, lengths = np.ones(len(baskets.cells), bool), np.diff(baskets.starts)
    for at in aside:
        is_item[baskets.starts[:-1][lengths > at] + at] = False
    beside = Table([baskets.field(at, fields[at].name) for at in aside], bool(baskets.header))
    return replace(baskets.keeping(is_item), beside=beside)


def split_cells(cells: Column, mark: str) -> Baskets:
    """The items that each cell lists. A value is cut only once, and the last row is for missing cells."""
    cells = cells.deduplicated()
    values = Baskets.of_rows([*(list_pieces(text, mark) for text in cells.texts()), []])
    return values.take(np.where(cells.codes < 0, np.intp(len(values) - 1), cells.codes))
