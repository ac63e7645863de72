"""Decides from a sample of baskets which of their fields are items, and what the others are."""

from itertools import chain, zip_longest

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed
from mpiclope.data.codebook import ASIDE_ROLES, Codebook, Field, Role
from mpiclope.data.columns import Baskets, Parsed, Table, column_names, plain
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.guessing import basket_cells as cells
from mpiclope.readers.guessing.sample import Cells, rows_of
from mpiclope.readers.roles import given_roles

_MOST_NAMED = 1000  # fields of a row without a header that an option can name


def basket_fields(
    sample: Parsed, options: ReadOptions, known: Codebook | None
) -> tuple[list[Field], list[str]]:
    """A field for each column, and notes on the guesses. Ragged rows have items after their last field."""
    if isinstance(sample, Baskets) and not sample.ordered:  # the input's format sets the other fields apart
        if options.columns and not sample.beside.columns:
            raise InputError(f"there is no column {options.columns[0]!r}: the input is baskets alone")
        roles = column_roles(sample.beside, options, known)
        carried = [name for at, name in enumerate(sample.beside.names) if at not in roles]
        notes = [f"left out, and carried to the labels: {listed(carried)}"] * bool(carried)
        return [Field(name, roles.get(at, "id")) for at, name in enumerate(sample.beside.names)], notes
    rows = [["" if cell in options.markers else cell for cell in row] for row in rows_of(sample)]
    if isinstance(sample, Table):
        names, named = sample.names, sample.named
    else:
        width = max(min(max(map(len, rows), default=1), _MOST_NAMED), len(sample.header))
        names, named = column_names(sample.header, width), bool(sample.header)
    columns: dict[int, Cells] = dict.fromkeys(range(len(names)), ())
    columns |= zip(columns, zip_longest(*rows, fillvalue=""), strict=False)
    items = set() if known is None else set(known.values)
    roles = _stored_roles(names, named, columns, options, known) | given_roles(names, options)
    open_ = {at: column for at, column in columns.items() if at not in roles}
    default: Role = "item"
    if options.split:
        kept = [at for at in roles if roles[at] == "item"] or cells.list_columns(open_, options.split)
        others = [at for at in open_ if at not in kept]
    elif isinstance(sample, Table) and (cells.was_flag_table(known) if known else cells.are_amounts(open_)):
        default, fitting = "flag", cells.amount_columns(open_)
        others = [at for at in open_ if at not in fitting and names[at] not in items]
    else:
        free = [
            [cell.removesuffix(".0") for at, cell in enumerate(row) if roles.get(at) not in ASIDE_ROLES]
            for row in rows
        ]
        others = [at for at in columns if roles.get(at) not in ASIDE_ROLES][
            : len(cells.leading_fields(free, items))
        ]
        has_row_names = named and names[0] in ("col1", "Unnamed: 0") and len(set(columns[0])) == len(rows)
        others = [at for at in others or [0] * has_row_names if at in open_]
        if known is None and not options.category and all(len(row) == 1 for row in free):
            texts = set(chain.from_iterable(free))
            if mark := cells.list_mark(texts):
                raise cells.lists_error(texts, mark)
    roles = {at: role for at, role in roles.items() if role in ASIDE_ROLES}
    roles |= {at: "id" if len(set(columns[at])) >= 0.95 * len(rows) else "ignore" for at in others}
    if isinstance(sample, Table) and len(roles) == len(names):
        raise InputError("no column is left to cluster")
    if isinstance(sample, Baskets):
        names = names[: max(max(roles, default=-1) + 1, len(sample.header))]
    sampled = {cell for row in rows for at, cell in enumerate(row) if at not in roles} if roles else set()
    fields = [
        Field(name, roles[at], like_items=_mostly_among(columns[at], sampled))
        if at in roles
        else Field(name, default)
        for at, name in enumerate(names)
    ]
    notes = ["the columns are the items, present where a cell says yes or is not zero"] * (default == "flag")
    for role, reason in ("id", "an identifier"), ("ignore", "no item"):
        if left := [names[at] for at in others if roles[at] == role]:
            notes.append(f"left out as {reason}: {listed(left)} (--category COL keeps it)")
    return fields, notes


def column_roles(table: Table, options: ReadOptions, known: Codebook | None) -> dict[int, Role]:
    """The roles that options give, and those that a stored run gave to columns that are here."""
    roles = _stored_roles(table.names, True, {}, options, known) | given_roles(table.names, options)
    return {at: role for at, role in roles.items() if role != "category"}


def _stored_roles(
    names: Cells, named: bool, columns: dict[int, Cells], options: ReadOptions, known: Codebook | None
) -> dict[int, Role]:
    """By name, or else by position, except where the new rows have items in a place that had none."""
    if known is None or known.options.format != options.format:
        return {}
    wanted = {*ASIDE_ROLES, *["item"] * bool(options.split and not options.basket)} - {
        options.truth and "truth"
    }
    if named and (known.named or not columns):
        stored = {plain(field.name): field.role for field in known.fields if field.role in wanted}
        return {at: stored[plain(name)] for at, name in enumerate(names) if plain(name) in stored}
    items = set(known.values)
    return {
        at: field.role
        for at, field in enumerate(known.fields[: len(names)])
        if field.role in wanted and (field.like_items or not _mostly_among(columns[at], items))
    }


def _mostly_among(column: Cells, items: set[str]) -> bool:
    return 2 * len(set(column) & items) > len(set(column))
