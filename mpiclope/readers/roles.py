"""What each column is for: as the options say, as a stored run had it, or as its values suggest."""

import re

import numpy as np

from mpiclope.errors import InputError
from mpiclope.readers.codebook import Codebook, Field, Role
from mpiclope.readers.columns import Column, Table, as_text, counted, listed, plain, shown
from mpiclope.readers.numbers import is_number, quantile_edges, value_numbers
from mpiclope.readers.options import DEFAULT_BINS, ReadOptions

NEARLY_ALL = 0.95
FEWEST_ROWS = 20  # in fewer, distinct values are no sign of an identifier
MOST_CODES = 32  # whole numbers with more values than this are a measure
MOST_STEPS = 10  # and so are fractions with more than this

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|no|nr|num|number|key|code|index|zip|postcode)\W*$)|[a-z](ID|Id|No|Code)$"
)
_CLUSTERED = ("category", "numeric", "basket", "item")


def given_roles(table: Table, options: ReadOptions) -> dict[int, Role]:
    """By position, for the columns that options name."""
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
        for position in (table.find(column) for column in columns if column is not None):
            if roles.setdefault(position, role) != role:
                name = shown(table.names[position])
                raise InputError(f"column {name} is given to both --{roles[position]} and --{role}")
    return roles


def choose_fields(table: Table, options: ReadOptions) -> tuple[list[Field], list[str]]:
    """A field for each column of a table, and notes on the choices that the user did not make."""
    given = given_roles(table, options)
    fields = [_field(column, given.get(at), at == 0, options) for at, column in enumerate(table.columns)]
    guessed = [at for at in range(len(fields)) if at not in given]
    if not any(field.role in _CLUSTERED for field in fields):
        if not guessed:
            raise InputError("no column is left to cluster")
        for at in guessed:
            fields[at] = Field(fields[at].name, "category")
    notes = []
    if names := [fields[at].name for at in guessed if fields[at].role == "id"]:
        notes.append(f"left out as an identifier: {listed(names)} (--category COL keeps it)")
    if names := [field.name for field in fields if field.role == "numeric"]:
        bins = options.bins or DEFAULT_BINS
        notes.append(
            f"cut into at most {bins} quantile bins: {listed(names)} (--category COL keeps the values)"
        )
    return fields, notes


def _field(column: Column, role: Role | None, is_first: bool, options: ReadOptions) -> Field:
    if role not in (None, "numeric") or (role is None and len(column.values) <= MOST_STEPS):
        return Field(column.name, role or "category")
    if role or (not column.nominal and _looks_numeric(column, options)):
        numbers = column.spread(value_numbers(column, options.decimal), np.nan)
        if role and np.isnan(numbers).all():
            raise InputError(f"column {shown(column.name)} is given to --numeric, but holds no numbers")
        role = role or _role_of_numbers(column, numbers, is_first)
        if role == "numeric" and options.bins != 0:
            return Field(column.name, role, quantile_edges(numbers, options.bins or DEFAULT_BINS))
        return Field(column.name, "id" if role == "id" else "category")
    return Field(column.name, "id" if nearly_all_distinct(column) else "category")


def _looks_numeric(column: Column, options: ReadOptions) -> bool:
    """Judged on values from all through the column. A few words, such as `NA`, may be among them."""
    if not column.is_text:
        return True
    places = range(0, len(column.values), len(column.values) // 100 + 1)
    texts = {as_text(column.values[place].as_py()) for place in places} - options.markers
    numbers = [text for text in texts if is_number(text)]
    padded = any(re.match(r"0\d+$", text) for text in numbers)  # 007 is a code
    return (
        bool(numbers)
        and not padded
        and len(texts) - len(numbers) <= max(2, len(texts) // 10) < 2 * len(numbers)
    )


def _role_of_numbers(column: Column, cells: np.ndarray, is_first: bool) -> Role:
    numbers = cells[np.isfinite(cells)]
    if not len(numbers):
        return "category"
    rising = bool((numbers[1:] > numbers[:-1]).all())
    ordered = numbers if rising else np.sort(numbers)
    distinct = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    if (ordered != np.rint(ordered)).any():
        return "numeric" if distinct > MOST_STEPS else "category"
    named_so = bool(_ID_NAME.search(column.name))
    if len(cells) >= FEWEST_ROWS and distinct >= NEARLY_ALL * len(cells):
        # Incomes are distinct too, but unlike serial numbers they are unordered and of any size.
        serial = rising or ordered[-1] - ordered[0] < 2 * distinct
        one_size = len(as_text(ordered[0])) == len(as_text(ordered[-1]))
        return (
            "id" if named_so or serial or (distinct == len(cells) and (is_first or one_size)) else "numeric"
        )
    return "numeric" if distinct > MOST_CODES and not named_so else "category"


def nearly_all_distinct(column: Column) -> bool:
    enough = NEARLY_ALL * len(column)
    if len(column) < FEWEST_ROWS or len(column.values) < enough:
        return False
    return column.distinct or len(column.values.unique()) >= enough


def stored_columns(table: Table, known: Codebook) -> list[Column | None]:
    """The table's column for each stored field: by name if both sides have names, or else by position.

    A column that was not clustered may be absent.
    """
    if table.named and known.named:
        by_name = {plain(column.name): column for column in table.columns}
        by_name |= {column.name: column for column in table.columns}
        columns = [by_name.get(field.name, by_name.get(plain(field.name))) for field in known.fields]
        pairs = zip(known.fields, columns, strict=True)
        if lacking := [field.name for field, column in pairs if column is None and field.role in _CLUSTERED]:
            raise InputError(f"the input lacks columns that the run was fitted on: {listed(lacking)}")
        return columns
    for absent in ((), ("truth",), ("truth", "ignore"), ("truth", "ignore", "id")):
        if sum(field.role not in absent for field in known.fields) == len(table.columns):
            present = iter(table.columns)
            return [None if field.role in absent else next(present) for field in known.fields]
    raise InputError(
        f"the input has {counted(len(table.columns), 'column')}, but the run had {len(known.fields)}"
    )
