"""Finds the columns that options name, and those that a stored run used."""

from collections.abc import Sequence

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, listed, shown
from mpiclope.data.codebook import Codebook, Role
from mpiclope.data.columns import Column, Table, find_columns, plain
from mpiclope.options.reading import ReadOptions

CLUSTERED = ("category", "numeric", "basket", "item")


def given_roles(names: Sequence[str], options: ReadOptions) -> dict[int, Role]:
    """The role of each column that an option names, by the column's position."""
    wishes: list[tuple[Role, tuple[str | None, ...]]] = [
        ("basket", (options.basket,)),
        ("item", (options.item,)),
        ("truth", (options.truth,)),
        ("ignore", options.ignore),
        ("id", options.id),
        ("category", options.category),
        ("numeric", options.numeric),
    ]
    roles: dict[int, Role] = {}
    for role, columns in wishes:
        named = [column for column in columns if column is not None]
        positions = [at for column in named for at in find_columns(column, names)]
        if role in ("basket", "item", "truth") and len(positions) > 1:
            raise InputError(f"--{role} takes one column")
        for position in positions:
            if roles.setdefault(position, role) != role:
                name = shown(names[position])
                raise InputError(f"column {name} is given to both --{roles[position]} and --{role}")
    return roles


def stored_columns(table: Table, known: Codebook) -> list[Column | None]:
    """The table's column for each stored field: by name if both sides have names, or else by position.

    A column that was not clustered may be absent.
    """
    if table.named and known.named:
        by_name = {plain(column.name): column for column in table.columns}
        by_name |= {column.name: column for column in table.columns}
        columns = [by_name.get(field.name, by_name.get(plain(field.name))) for field in known.fields]
        pairs = zip(known.fields, columns, strict=True)
        if lacking := [field.name for field, column in pairs if column is None and field.role in CLUSTERED]:
            raise InputError(f"the input lacks columns that the run was fitted on: {listed(lacking)}")
        return columns
    for absent in ((), ("truth",), ("truth", "ignore"), ("truth", "ignore", "id")):
        if sum(field.role not in absent for field in known.fields) == len(table.columns):
            present = iter(table.columns)
            return [None if field.role in absent else next(present) for field in known.fields]
    found = counted(len(table.columns), "column")
    raise InputError(f"the input has {found}, but the run had {len(known.fields)}")
