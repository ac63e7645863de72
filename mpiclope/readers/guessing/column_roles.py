"""Guesses which columns of a table are identifiers or measures, and not categories."""

import re

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed, shown
from mpiclope.data.arrays import has_distinct
from mpiclope.data.codebook import Field, Role
from mpiclope.data.columns import Column, Table, as_text
from mpiclope.options.reading import DEFAULT_BINS, ReadOptions
from mpiclope.readers.guessing.sample import ENOUGH_ROWS
from mpiclope.readers.numbers import decimal_mark, is_number, quantile_edges, sample_texts, value_numbers
from mpiclope.readers.roles import CLUSTERED, given_roles
from mpiclope.readers.threads import in_threads

NEARLY_ALL = 0.95  # a column with this fraction of distinct values may be an identifier
MOST_CODES = 32  # whole numbers with more distinct values than this are a measure
MOST_FRACTIONS = 10  # the same for numbers with fractions among them
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|no|nr|num|number|key|code|index|zip|postcode)\W*$)|[a-z](ID|Id|No|Code)$"
)


def choose_fields(table: Table, options: ReadOptions) -> tuple[list[Field], list[str]]:
    """A field for each column of a table, and notes on the choices that the user did not make."""
    given = given_roles(table.names, options)

    def choose(at: int) -> Field:
        return _field(table.columns[at], given.get(at), at == 0, options)

    fields = list(in_threads(choose, range(len(table.columns)), len(table)))
    guessed = [at for at in range(len(fields)) if at not in given]
    if not any(field.role in CLUSTERED for field in fields):
        if not guessed:
            raise InputError("no column is left to cluster")
        for at in guessed:
            fields[at] = Field(fields[at].name, "category")
    notes = []
    if names := [fields[at].name for at in guessed if fields[at].role == "id"]:
        notes.append(f"left out as an identifier: {listed(names)} (--category COL keeps it)")
    if names := [field.name for field in fields if field.role == "numeric"]:
        bins = options.bins or DEFAULT_BINS
        advice = "--category COL keeps the values"
        notes.append(f"cut into at most {bins} quantile bins: {listed(names)} ({advice})")
    return fields, notes


def _field(column: Column, role: Role | None, is_first: bool, options: ReadOptions) -> Field:
    if role not in (None, "numeric") or (role is None and len(column.values) <= MOST_FRACTIONS):
        return Field(column.name, role or "category")
    if role or (not column.nominal and _looks_numeric(column, options)):
        mark = decimal_mark(column, options)
        numbers = column.spread(value_numbers(column, mark, options), np.nan)
        if role and np.isnan(numbers).all():
            raise InputError(f"column {shown(column.name)} is given to --numeric, but holds no numbers")
        role = role or _role_of_numbers(column, numbers, is_first)
        if role == "numeric" and options.bins != 0:
            return Field(column.name, role, quantile_edges(numbers, options.bins or DEFAULT_BINS), mark)
        return Field(column.name, "id" if role == "id" else "category")
    return Field(column.name, "id" if column.is_text and _nearly_all_distinct(column) else "category")


def is_measure(column: Column, options: ReadOptions) -> bool:
    """Whether a column that is profiled has a mean, and not categories."""
    is_varied = len(column.deduplicated().values) > MOST_FRACTIONS
    return is_varied and not column.nominal and _looks_numeric(column, options)


def _looks_numeric(column: Column, options: ReadOptions) -> bool:
    """Whether the values are numbers, apart from a few words such as `NA`."""
    if not column.is_text:
        return True
    texts = sample_texts(column) - options.markers
    numbers = [text for text in texts if is_number(text)]
    padded = any(re.match(r"0\d+$", text) for text in numbers)  # 007 is a code
    return not padded and len(texts) - len(numbers) <= max(2, len(texts) // 10) < 2 * len(numbers)


def _role_of_numbers(column: Column, cells: np.ndarray, is_first: bool) -> Role:
    numbers = cells[np.isfinite(cells)]
    if not len(numbers):
        return "category"
    rising = bool((numbers[1:] > numbers[:-1]).all())
    ordered = numbers if rising else np.sort(numbers)
    distinct = 1 + np.count_nonzero(ordered[1:] != ordered[:-1])
    if (ordered != np.rint(ordered)).any():
        return "numeric" if distinct > MOST_FRACTIONS else "category"
    named_so = bool(ID_NAME.search(column.name))
    if len(cells) >= ENOUGH_ROWS and distinct >= NEARLY_ALL * len(cells):
        # Incomes are distinct too, but unlike serial numbers they are unordered and of any size.
        serial = rising or ordered[-1] - ordered[0] < 2 * distinct
        one_size = len(as_text(ordered[0])) == len(as_text(ordered[-1]))
        is_id = named_so or serial or (distinct == len(cells) and (is_first or one_size))
        return "id" if is_id else "numeric"
    return "numeric" if distinct > MOST_CODES and not named_so else "category"


def _nearly_all_distinct(column: Column) -> bool:
    """Whether nearly all filled cells differ. The column must be about half full or more."""
    if len(column) < ENOUGH_ROWS or len(column.values) < NEARLY_ALL * len(column) / 2:
        return False

    def has(count: float) -> bool:
        return len(column.values) >= count and (column.distinct or has_distinct(column.values, count))

    if has(NEARLY_ALL * len(column)):
        return True
    if (blank := column.holds("")) is None:
        return False
    return has(NEARLY_ALL * max(len(column) - blank.sum(), len(column) / 2, ENOUGH_ROWS))
