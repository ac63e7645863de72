"""A run's items as people say them: bins in words, codes by their descriptions, and values in their order."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from mpiclope.core.text import NUMBER
from mpiclope.data.codebook import Codebook

_BIN = re.compile(r"\((.+), (.+)[\])]")
_IS_NUMBER = re.compile(NUMBER).match
_LONGEST_SCALE = 32  # a column with more numbers than this, and no bins, holds codes


class Scale(NamedTuple):
    """The values of a column that have an order, from the lowest up, with the two ends of each."""

    column: str
    items: list[int]
    lows: list[str]  # "" for the open end of the first bin
    highs: list[str]  # and of the last
    is_exact: bool = True  # False where the ends were rounded

    def span(self, first: int, last: int) -> str:
        """The values from one place to another, both included."""
        low, high = self.lows[first], self.highs[last]
        if low and high:
            return f"{self.column}={low}" if low == high else f"{self.column}={low} to {high}"
        if high:  # a bin includes its upper end, and many rows may have exactly that value
            return f"{self.column} {'up to' if self.is_exact else 'under'} {high}"
        return f"{self.column} over {low}" if low else f"{self.column} has a value"


class Words:
    def __init__(self, codebook: Codebook) -> None:
        self.codebook, self.is_table = codebook, codebook.item_columns is not None
        self.row = "row" if self.is_table else "basket"  # what a transaction is called

    @cached_property
    def items(self) -> list[str]:
        codebook = self.codebook
        if codebook.descriptions:
            uses = Counter(codebook.descriptions)
            return [
                (text if uses[text] == 1 else f"{text} ({code})") if text else code
                for code, text in zip(codebook.item_names, codebook.descriptions, strict=True)
            ]
        texts = list(codebook.item_names)
        for scale in self.scales.values():
            for place, item in enumerate(scale.items):
                texts[item] = scale.span(place, place)
        return texts

    @cached_property
    def columns(self) -> dict[int, list[int]]:
        """The items of each column of a table."""
        members = defaultdict(list)
        if self.codebook.item_columns is not None:
            for item, column in enumerate(self.codebook.item_columns.tolist()):
                members[column].append(item)
        return dict(members)

    @cached_property
    def scales(self) -> dict[int, Scale]:
        """By column: those that were cut into bins, and those of a few numbers, like answers from 1 to 5."""
        values, scales = self.codebook.values, {}
        for column, items in self.columns.items():
            name, role = self.codebook.fields[column][:2]
            if role == "numeric":
                scales[column] = _bins(name, items, values)
            elif len(items) <= _LONGEST_SCALE and all(_IS_NUMBER(values[item] or "0") for item in items):
                rising = sorted((item for item in items if values[item]), key=lambda at: float(values[at]))
                ends = [values[item].removesuffix(".0") for item in rising]
                if len(set(ends)) == len(ends):
                    scales[column] = Scale(name, rising, ends, ends)
        return scales

    def in_order(self, column: int) -> list[int]:
        """A column's items: its scale, then the others by their text."""
        scaled = self.scales[column].items if column in self.scales else []
        others = set(self.columns[column]).difference(scaled)
        return [*scaled, *sorted(others, key=lambda item: _natural(self.codebook.values[item]))]


def _bins(column: str, items: list[int], values: Sequence[str]) -> Scale:
    """A bin is stored as `(low, high]`. The column's other values are words that stood among its numbers."""
    ends = {item: found.groups() for item in items if (found := _BIN.fullmatch(values[item]))}
    rising = sorted(ends, key=lambda item: (ends[item][0] != "-inf", _natural(ends[item][0])))
    numbers = {end for pair in ends.values() for end in pair if _IS_NUMBER(end)}
    for digits in range(3, 18):  # as few as tell the edges apart
        said = {end: _rounded(float(end), digits) for end in numbers}
        if len(set(said.values())) == len(said):
            break
    is_exact = all(float(text.replace(",", "")) == float(end) for end, text in said.items())
    said |= {"-inf": "", "inf": ""}
    lows, highs = ([said.get(ends[item][side], ends[item][side]) for item in rising] for side in (0, 1))
    return Scale(column, rising, lows, highs, is_exact)


def _rounded(number: float, digits: int) -> str:
    """To so many digits, but never to less than a whole number. Years and clock times get no comma."""
    if not 10 ** (digits - 1) <= abs(number) < 1e15:
        return f"{number:.{digits}g}"
    return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:.0f}"


def _natural(text: str) -> tuple[bool, float, list[str]]:
    """A key that puts -5 before 2, `E2` before `E10`, and a missing value last."""
    padded = [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", text.casefold())]
    return not text, float(text) if _IS_NUMBER(text) else float("inf"), [*padded, text]
