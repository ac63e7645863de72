"""Parsed input, before any item has a number: columns of coded cells, as a table or as baskets."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed
from mpiclope.data.arrays import (
    are_tidy,
    code_type,
    filled,
    number_values,
    starts_of,
    text_array,
    to_arrow,
    to_numpy,
)
from mpiclope.data.transactions import gathered

Tally = Counter[tuple[str, str]]  # what was counted in parsing, by a thing and the end of a note on it
MANY_VALUES = 20_000  # with more values, a Python loop costs more than importing pyarrow.compute


@dataclass(frozen=True)
class Column:
    """Cell i holds `values[codes[i]]`, or nothing where the code is -1. Every value is in some cell.

    Work is done once a value, not once a cell. Where few cells are alike, finding the equal ones
    would cost more than it saves, so `values` may repeat unless `distinct` is set.
    """

    name: str
    codes: np.ndarray  # signed integers [rows]
    values: pa.Array  # large_string or numbers, with no nulls
    distinct: bool = True
    nominal: bool = False  # its source declares it categorical
    private: bool = (
        False  # an identifier that the user did not name: it goes to the labels, and is never stored
    )

    @classmethod
    def of_texts(cls, name: str, cells: Iterable[str]) -> "Column":
        codes, values = number_values(cells)
        return cls(name, codes, text_array(values))

    @classmethod
    def filled_with(cls, name: str, text: str, n_rows: int) -> "Column":
        """The empty text leaves every cell missing."""
        return cls(
            name, np.full(n_rows, 0 if text else -1, np.int8), text_array([text] if text and n_rows else [])
        )

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def is_text(self) -> bool:
        return pa.types.is_large_string(self.values.type)

    def texts(self) -> list[str]:
        """The values, without spaces around them and with accents composed. A no-break space is a space."""
        if self.values.type == pa.float32():  # as a Python float, its 0.1 would have 17 digits
            return [as_text(float(str(value))) for value in to_numpy(self.values)]
        values = self.values.to_pylist()
        if not self.is_text:
            return list(map(as_text, values))
        if len(values) > 500 and are_tidy(self.values):
            return values
        return [text.strip() if text.isascii() else as_text(text) for text in values]

    def cell_texts(self) -> list[str]:
        """Each row's text, which is empty where the cell is missing."""
        return list(map([*self.texts(), ""].__getitem__, self.codes.tolist()))

    def cells(self) -> pa.Array:
        """Each row's text, or null."""
        values = self.values if self.is_text else text_array(self.texts())
        return values.take(to_arrow(self.codes, self.codes >= 0))

    def holds(self, text: str) -> np.ndarray | None:
        """Which cells have this text, or None if none has. A missing cell has the empty one."""
        if not self.is_text:
            matches = np.zeros(len(self.values), bool)
        elif len(self.values) <= MANY_VALUES:
            matches = np.array([value == text for value in self.texts()], bool)
        else:
            import pyarrow.compute as pc

            matches = to_numpy(pc.equal(pc.utf8_trim_whitespace(self.values), text_array([text])[0]))
        has_gaps = not text and self.codes.min(initial=0) < 0
        return self.spread(matches, not text) if has_gaps or matches.any() else None

    def spread(self, by_value: np.ndarray, missing: float) -> np.ndarray:
        """Turns an array with an element for each value into one with an element for each cell."""
        return np.append(by_value, by_value.dtype.type(missing)).take(self.codes)

    def deduplicated(self) -> "Column":
        if self.distinct:
            return self
        encoded = self.values.dictionary_encode()
        codes = self.spread(filled(encoded.indices, -1), -1)
        return replace(self, codes=codes, values=encoded.dictionary, distinct=True)

    def in_order(self) -> "Column":
        """With distinct values, in the order in which the cells first hold them."""
        column = self.deduplicated()
        encoded = to_arrow(column.codes, column.codes >= 0).dictionary_encode()
        codes = filled(encoded.indices, -1).astype(column.codes.dtype)
        return replace(column, codes=codes, values=column.values.take(encoded.dictionary))

    def renamed(self, texts: Sequence[str | None]) -> "Column":
        """The column with a new text for each value. Equal texts merge, and None makes a value missing."""
        codes, values = number_values(chain([None], texts))
        by_value = (codes[1:] - 1).astype(code_type(len(values)))
        return replace(self, codes=self.spread(by_value, -1), values=text_array(values[1:]), distinct=True)

    def pruned(self) -> "Column":
        return self.take(slice(None))

    def take(self, rows: np.ndarray | slice) -> "Column":
        """The cells of these rows, without the values that none of them holds."""
        codes = self.codes[rows]
        if not len(codes):  # which is asked of every column of a table, however wide
            return Column(self.name, codes, self.values[:0], self.distinct, self.nominal, self.private)
        if 16 * len(codes) < len(self.values):  # then the cost must not follow the number of values
            held, places = np.unique(np.append(codes, -1), return_inverse=True)
            return replace(
                self, codes=places[:-1].astype(np.int32) - 1, values=self.values.take(to_arrow(held[1:]))
            )
        used = np.zeros(len(self.values) + 1, bool)
        used[codes[:1000]] = True
        if not used[:-1].all():  # in most columns the first cells hold every value
            used[codes] = True
        if used[:-1].all():
            return replace(self, codes=codes)
        renumbered = np.cumsum(used, dtype=code_type(len(used))) - 1
        renumbered[-1] = -1
        kept = self.values.take(to_arrow(np.flatnonzero(used[:-1])))
        return replace(self, codes=renumbered[codes], values=kept)


@dataclass(frozen=True)
class Measure:
    """A column of numbers."""

    name: str
    numbers: np.ndarray  # float64 [rows], with NaN for a missing cell

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray | slice) -> "Measure":
        return Measure(self.name, self.numbers[rows])


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    named: bool  # False: the names are made up from the positions
    tally: Tally = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, rows: np.ndarray | slice) -> "Table":
        return Table([column.take(rows) for column in self.columns], self.named)


@dataclass(frozen=True)
class Baskets:
    """Row t is the cells `starts[t]:starts[t + 1]`, which may repeat or be blank."""

    starts: np.ndarray
    cells: Column
    beside: Table = field(default_factory=lambda: Table([], False))  # fields of a row that are not items
    tally: Tally = field(default_factory=Counter)
    header: Sequence[str] = ()
    ordered: bool = False  # whether a cell's position in its row can mean anything
    descriptions: dict[str, str] = field(default_factory=dict)  # by the item's text

    @classmethod
    def of_rows(cls, rows: Sequence[Sequence[str]]) -> "Baskets":
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls(starts_of(lengths), Column.of_texts("item", chain.from_iterable(rows)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def take(self, rows: np.ndarray | slice) -> "Baskets":
        starts, places = gathered(
            self.starts, np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        )
        cells, beside = self.cells.take(places), self.beside.take(rows)
        return Baskets(starts, cells, beside, header=self.header, ordered=self.ordered)

    def field(self, position: int, name: str) -> Column:
        """Every row's cell at this position."""
        places = self.starts[:-1] + position
        present = places < self.starts[1:]
        codes = np.full(len(self), -1, self.cells.codes.dtype)
        codes[present] = self.cells.codes[places[present]]
        return replace(self.cells, name=name, codes=codes).pruned()

    def keeping(self, cells: np.ndarray) -> "Baskets":
        """With only the cells that this mask marks."""
        starts = self.starts - np.searchsorted(np.flatnonzero(~cells), self.starts)
        return replace(self, starts=starts, cells=self.cells.take(cells))


Parsed = Table | Baskets


def as_text(value: Any) -> str:
    """A value as a file would hold it. 7.0 becomes 7, because one gap turns integers into floats."""
    if type(value) is str and value.isascii():
        return value.strip()
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < 1e16:
        value = int(value)
    elif isinstance(value, bytes):
        try:
            value = value.decode()
        except UnicodeDecodeError:
            raise InputError(f"the value {value[:40]!r} is not UTF-8: decode its column to text") from None
    return unicodedata.normalize("NFC", str(value).strip()).replace("\u00a0", " ")


def column_names(header: Sequence[str], width: int) -> list[str]:
    """A distinct name for each column. A third column without a heading is called `col3`."""
    names: dict[str, None] = {}
    for position in range(width):
        name = (header[position] if position < len(header) else "") or f"col{position + 1}"
        while name in names:
            name += f".{position + 1}"
        names[name] = None
    return list(names)


def plain(name: str) -> str:
    """A column's name as it is compared: without case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", as_text(name).casefold())


def find_column(wanted: str, names: Sequence[str]) -> int:
    """The position of the column with this name or, failing that, this number."""
    if wanted in names:
        return names.index(wanted)
    alike = [position for position, name in enumerate(names) if plain(name) == plain(wanted)]
    if len(alike) > 1:
        raise InputError(f"{wanted!r} could be column {alike[0] + 1} or {alike[1] + 1}: give its number")
    if alike:
        return alike[0]
    if wanted.strip().isdecimal():
        if 1 <= int(wanted) <= len(names):
            return int(wanted) - 1
        raise InputError(f"there is no column {wanted}: columns are numbered from 1 to {len(names)}")
    close = get_close_matches(wanted, names, 1)
    hint = f"did you mean {close[0]!r}?" if close else f"the columns are {listed(names, 12)}"
    raise InputError(f"there is no column {wanted!r}: {hint}")


def find_columns(wanted: str, names: Sequence[str]) -> list[int]:
    """`find_column`, or several as in `age,sex` or `3-7`."""
    if plain(wanted) in map(plain, names):
        return [find_column(wanted, names)]
    positions: list[int] = []
    for part in wanted.split(","):
        span = re.fullmatch(r"(\d+)-(\d+)", part.strip())
        ends = [find_column(end, names) for end in (span.groups() if span else [part])]
        positions += range(min(ends), max(ends) + 1)
    return positions
