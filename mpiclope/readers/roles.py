"""Finds the columns that options name, and those that a stored run used."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted, listed, shown
from mpiclope.data.codebook import ASIDE_ROLES, ITEM_ROLES, Codebook, Role
from mpiclope.data.columns import Table, find_columns, plain
from mpiclope.options.reading import COLUMN_OPTIONS, ReadOptions, flag_of

LACKING = "the input lacks columns that the run was fitted on: "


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


def unused_columns(names: Sequence[str], options: ReadOptions, like: Codebook | None) -> set[int]:
    """The columns that need no parsing: those that are ignored, and in the long format most others."""
    stored = {plain(field.name): field.role for field in (like.fields if like else ())}
    roles = {at: stored.get(plain(name)) for at, name in enumerate(names)} | given_roles(names, options)
    unused = ("ignore", None) if options.basket and like is None else ("ignore",)
    return {at for at, role in roles.items() if role in unused}


def stored_places(table: Table, known: Codebook) -> list[int | None]:
    """The table's column for each stored field: by name if both sides have names, or else by position.

    A column that was not clustered may be absent.
    """
    if table.named and known.named:
        # pandas has its own name for a column with no heading.
        unnamed = [at for at, name in enumerate(table.names) if name in (f"col{at + 1}", f"Unnamed: {at}")]
        by_name = {name: at for at in unnamed for name in (f"col{at + 1}", f"Unnamed: {at}")}
        by_name |= {plain(name): at for at, name in enumerate(table.names)}
        by_name |= {name: at for at, name in enumerate(table.names)}
        places = [by_name.get(field.name, by_name.get(plain(field.name))) for field in known.fields]
        pairs = zip(known.fields, places, strict=True)
        if lacking := [field.name for field, at in pairs if at is None and field.role in ITEM_ROLES]:
            raise InputError(LACKING + listed(lacking))
        return places
    for absent in ((), ("truth",), ("truth", "ignore"), ("truth", "ignore", "id"), ASIDE_ROLES):
        if sum(field.role not in absent for field in known.fields) == len(table.columns):
            present = iter(range(len(table.columns)))
            return [None if field.role in absent else next(present) for field in known.fields]
    found = counted(len(table.columns), "column")
    raise InputError(f"the input has {found}, and should have {len(known.fields)}")


def with_stored(options: ReadOptions, known: Codebook | None) -> ReadOptions:
    """The options for reading more data like a stored run's. Any that would change its items is refused."""
    if known is None:
        return options
    stored = known.options
    # Columns get their roles from the stored fields, and each file shows its own header and separator.
    own = (*ASIDE_ROLES, "category", "numeric", "header", "header_rows", "skip_rows", "separator")
    merged = options.over(replace(stored, **dict.fromkeys(own)))  # type: ignore[arg-type]
    if (merged.format == "table") != (stored.format == "table"):
        raise InputError(f"the run was fitted on --format {stored.format}, so it cannot take {merged.format}")
    fitted = replace(stored, missing=stored.missing or "skip")
    for name in options.given().keys() & {"category", "numeric", "multi", "bins", "missing", "fold_case"}:
        if getattr(options, name) != getattr(fitted, name):
            raise InputError(f"{flag_of(name)} cannot differ from what the run was fitted with")
    return replace(merged, multi=(), split=None) if merged.multi else merged
