"""Finds the columns that options name, and those that a stored run used."""

from collections.abc import Sequence
from typing import cast

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, listed, shown
from mpiclope.data.codebook import ASIDE_ROLES, Codebook, Role
from mpiclope.data.columns import Column, Table, find_columns, plain
from mpiclope.options.reading import COLUMN_OPTIONS, ReadOptions, flag_of

CLUSTERED = ("category", "numeric", "basket", "item")


def given_roles(names: Sequence[str], options: ReadOptions) -> dict[int, Role]:
    """The role of each column that an option names, by the column's position."""
    roles: dict[int, Role] = {}
    for role in cast(Sequence[Role], COLUMN_OPTIONS):
        positions = [at for column in options.named_by(role) for at in find_columns(column, names)]
        if isinstance(getattr(options, role), str) and len(positions) > 1:
            raise InputError(f"{flag_of(role)} takes one column")
        for position in positions:
            if roles.setdefault(position, role) != role:
                both = f"{flag_of(roles[position])} and {flag_of(role)}"
                raise InputError(f"column {shown(names[position])} is given to both {both}")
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
    for absent in ((), ("truth",), ("truth", "ignore"), ("truth", "ignore", "id"), ASIDE_ROLES):
        if sum(field.role not in absent for field in known.fields) == len(table.columns):
            present = iter(table.columns)
            return [None if field.role in absent else next(present) for field in known.fields]
    found = counted(len(table.columns), "column")
    raise InputError(f"the input has {found}, but the run had {len(known.fields)}")
