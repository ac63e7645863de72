"""Turns a long table, a wide table or ragged rows into baskets of items, with other fields beside them."""

from dataclasses import replace

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, shown
from mpiclope.data.arrays import starts_of
from mpiclope.data.codebook import ASIDE_ROLES, Codebook, Field, Role
from mpiclope.data.columns import Baskets, Table, column_names
from mpiclope.data.transactions import gathered
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.guessing.basket_cells import (
    YES,
    are_flag_columns,
    is_key,
    list_pieces,
    mostly_among,
    starts_with_key,
    was_flag_table,
)
from mpiclope.readers.numbers import cell_numbers
from mpiclope.readers.roles import given_roles
from mpiclope.readers.stacking import stack_columns
from mpiclope.readers.typed_columns import from_numbers
from mpiclope.readers.vocabulary import classes

_OF_FIRST_ROW = ("truth", "id", "row_weights", "profile")
WithFields = tuple[Baskets, list[Field]]  # the fields say what became of each column of the input


def long_to_baskets(table: Table, options: ReadOptions, known: Codebook | None) -> WithFields:
    """Rows with one key make a basket. Its other fields are those of its first row."""
    if options.basket is None and len(table.columns) != 2:
        raise InputError("the long format needs --basket COL and --item COL")
    chosen = options if options.basket else replace(options, basket=table.names[0], item=table.names[1])
    roles = _roles(table, chosen, known)
    key_at, item_at = (next(at for at in roles if roles[at] == role) for role in ("basket", "item"))
    key = classes(table.columns[key_at], options)
    rows = np.flatnonzero(key.codes >= 0)
    keys = key.codes[rows].astype(np.intp)
    firsts = np.full(len(key.values), len(table))
    np.minimum.at(firsts, keys, rows)
    # Sorting by a basket's first row puts the baskets in order of first appearance.
    heads = firsts.take(keys)
    order = rows if (heads[1:] >= heads[:-1]).all() else np.sort(heads * len(table) + rows) % len(table)
    lengths = np.bincount(keys, minlength=len(firsts))[np.argsort(firsts)]
    firsts.sort()
    carried = [table.columns[at].take(firsts) for at in roles if roles[at] in _OF_FIRST_ROW]
    for column in (table.columns[at] for at in roles if roles[at] == "profile_sum"):
        sums = np.bincount(keys, np.nan_to_num(cell_numbers(column, options)[rows]))
        carried.append(from_numbers(column.name, sums[key.codes[firsts]]))
    notes = [*table.notes, f"baskets by {shown(key.name)}, of {shown(table.names[item_at])}"]
    if len(rows) < len(table):
        notes.append(f"{counted(len(table) - len(rows), 'row')} with no {shown(key.name)} left out")
    beside = Table([key.take(firsts), *carried], table.named)
    baskets = Baskets(starts_of(lengths), table.columns[item_at].take(order), beside, notes)
    return baskets, _fields(table, roles, "ignore")


def table_to_baskets(table: Table, options: ReadOptions, known: Codebook | None) -> WithFields:
    """Each cell is an item. But if all cells say yes or no, each yes stands for its column's name."""
    roles, notes = _roles(table, options, known), list(table.notes)
    columns = [column.deduplicated() for at, column in enumerate(table.columns) if at not in roles]
    if not columns:
        raise InputError("no column is left to cluster")
    may_have_key = known is None and not options.category and len(columns) > 1 and 0 not in roles
    if may_have_key and is_key(columns[0], columns[1:], bool(options.split)):
        roles[0] = "id"
        notes.append(_key_note(columns.pop(0).name))
    has_flags = are_flag_columns(columns, options) if known is None else was_flag_table(known)
    if has_flags:
        notes.append("cells say yes or no, so the columns are the items")
        for at, column in enumerate(columns):
            columns[at] = column.renamed([column.name if t.lower() in YES else None for t in column.texts()])
    cells = stack_columns(columns)
    cells = replace(cells, codes=cells.codes.reshape(len(columns), -1).T.ravel())
    beside = Table([table.columns[at] for at in roles], table.named)
    baskets = Baskets(np.arange(len(table) + 1) * len(columns), cells, beside, notes)
    return baskets, _fields(table, roles, "flag" if has_flags else "item")


def split_off_fields(baskets: Baskets, options: ReadOptions, known: Codebook | None) -> WithFields:
    """Takes the fields that options name, and a leading key, out of ragged rows."""
    if baskets.beside.columns:  # the file's format has already set them apart
        roles = _roles(baskets.beside, options, known)
        return baskets, _fields(baskets.beside, roles, "id")
    if not baskets.ordered:
        if options.columns:
            raise InputError(f"there is no column {options.columns[0]!r}: the input is baskets alone")
        return baskets, []
    lengths, notes = np.diff(baskets.starts), list(baskets.notes)
    width = max(int(lengths.max(initial=0)) if options.columns else 1, len(baskets.header))
    names = column_names(baskets.header, width)
    roles = given_roles(names, options)
    if known is not None and not roles and known.options.format == "baskets":
        roles, names = _stored_positions(baskets, known), known.column_names
    elif known is None and 0 not in roles and starts_with_key(baskets):
        roles[0] = "id"
        notes.append(_key_note(names[0]))
    roles = {at: role for at, role in roles.items() if role != "category"}
    if not roles:
        return baskets, [Field(name, "item") for name in names if baskets.header]
    is_item = np.ones(len(baskets.cells), bool)
    for at in roles:
        is_item[baskets.starts[:-1][lengths > at] + at] = False
    beside = Table([baskets.field(at, names[at]) for at in roles], bool(baskets.header))
    kept = baskets.keeping(is_item)
    items = set(kept.cells.texts())
    fields = [Field(name, "item") for name in names[: max(max(roles) + 1, len(baskets.header))]]
    for (at, role), column in zip(roles.items(), beside.columns, strict=True):
        fields[at] = Field(names[at], role, like_items=mostly_among(column, items))
    return replace(kept, beside=beside, notes=notes), fields


def _fields(table: Table, roles: dict[int, Role], default: Role) -> list[Field]:
    return [Field(name, roles.get(at, default)) for at, name in enumerate(table.names)]


def _roles(table: Table, options: ReadOptions, known: Codebook | None) -> dict[int, Role]:
    """The roles that options give, and those that a stored run gave to columns that are here."""
    roles = given_roles(table.names, options)
    if known is not None and known.options.format == options.format:
        stored = {field.name: field.role for field in known.fields if field.role in ASIDE_ROLES}
        for at, name in enumerate(table.names):
            if name in stored and not (stored[name] == "truth" and options.truth):
                roles.setdefault(at, stored[name])
    return {at: role for at, role in roles.items() if role != "category"}


def _stored_positions(baskets: Baskets, known: Codebook) -> dict[int, Role]:
    """The positions that held no items in the fitted rows, except where the new rows have items there."""
    roles = {at: field.role for at, field in enumerate(known.fields) if field.role in ASIDE_ROLES}
    items = set(known.values) if roles else set()
    for at in list(roles):
        if not known.fields[at].like_items and mostly_among(baskets.field(at, ""), items):
            del roles[at]
    return roles


def _key_note(name: str) -> str:
    return f"left out as an identifier: {shown(name)} (--category 1 keeps it)"


def split_cells(baskets: Baskets, mark: str) -> Baskets:
    """Replaces each cell by the items that it lists. A value is cut once, however many cells hold it."""
    cells = baskets.cells.deduplicated()
    values = Baskets.of_rows([*(list_pieces(text, mark) for text in cells.texts()), []])  # [] is for -1
    starts, places = gathered(values.starts, np.where(cells.codes < 0, np.intp(len(values) - 1), cells.codes))
    return replace(baskets, starts=starts[baskets.starts], cells=values.cells.take(places))
