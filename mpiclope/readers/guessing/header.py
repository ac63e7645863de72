"""Tells a header from rows of data."""

import math
import re
from collections import Counter
from dataclasses import replace
from itertools import accumulate, chain, takewhile, zip_longest

from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import plain
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.guessing.basket_cells import list_pieces
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, NULL_WORDS, Cells, Rows
from mpiclope.readers.numbers import is_number

_BY_NO_CHANCE = 1e-4  # a judgement: a first row that is less likely than this as data is a header
_UNLIKELY, _LIKELY = 2e-3, 5e-2  # for a row of words that are nowhere else: a header below, and data above
_MOST_COMPARED = 200  # columns
_ORANGE_TYPE = re.compile(r"[cdst]?|continuous|discrete|string|time|\S+( \S+)+")
_ORANGE_FLAGS = re.compile(r"(class|meta|ignore|[mi])?( ?\w+=(\\ |\S)+)*")  # a role, and any annotations
_YEAR = re.compile(r"(18|19|20)\d\d")
_SLOT_NAME = re.compile(
    r"(item|product|article|basket|transaction|t?id|col|column|field|v|count|date|customer)(s|\(s\))?[\W_]*(id|\d*)",
    re.I,
)


def names_columns(
    first: Cells, rest: Rows, options: ReadOptions, like: Codebook | None, sure: bool
) -> bool | None:
    """Whether a table's first row is its header, or None if nothing tells. `sure` demands strong evidence."""
    if _is_asked_for(first, options) or is_above_row_numbers(first, rest):
        return True
    if like is not None:
        names = set(map(plain, like.column_names))
        if not like.named:  # the earlier input had no header, so new values alone do not make one
            is_names = len(rest) >= ENOUGH_ROWS and len(set(first)) == len(first) > 2
            return is_names and _odds(first, rest, options) < _BY_NO_CHANCE
        if 2 * sum(plain(cell) in names for cell in first) >= min(len(names), len(first)):
            return True
        if len(like):
            return set(first).isdisjoint(like.values) and not all(map(is_number, filter(None, first)))
    return _looks_like_names(first[:_MOST_COMPARED], [row[:_MOST_COMPARED] for row in rest], options, sure)


def _looks_like_names(first: Cells, rest: Rows, options: ReadOptions, sure: bool) -> bool | None:
    # A second header row may repeat some of the names.
    has_second = bool(rest) and _odds(rest[0], rest[2:100], options) < _BY_NO_CHANCE
    odds, labels = _odds(first, rest[2 * has_second :], options), {row[0] for row in rest}
    is_above_row_names = len(first) > 1 and not first[0] and all(first[1:]) and all(labels)
    if rest and is_above_row_names and (odds <= 1 or len(labels) == len(rest) > 2 or _is_0_1_2(first)):
        return True
    if mark := options.split:
        lists = [cell for cell in first if mark in cell or len(first) == 1]
        if not _pieces([lists], mark).isdisjoint(_pieces(rest, mark)) or all(mark in cell for cell in first):
            return False
    if _is_0_1_2(first) and len(rest) * len(first) >= 12 and all("." in "".join(row) for row in rest):
        return True
    if not sure and len(first) > 2 and _is_0_1_2(first) and first not in rest:
        columns = [set(column) for column in zip(*rest, strict=False)][1:]  # the first may be an identifier
        recur = [cell in column for cell, column in zip(first[1:], columns, strict=False)]
        share_codes = sum(map(len, columns)) > len(set().union(*columns))
        if len(rest) >= ENOUGH_ROWS and (share_codes or not any(recur)):
            return None if all(recur) else True
        if len(first) > 3 and 1 < len(rest) < ENOUGH_ROWS:
            return None
    if _is_orange([first, *rest[:2]]) or (sure and names_slots(first, rest, options)):
        return True
    if sure and odds >= _BY_NO_CHANCE:
        is_new = not any(map(is_number, first)) and set(first).isdisjoint(chain.from_iterable(rest))
        return is_new and odds < _LIKELY and (odds < _UNLIKELY or None)
    if odds != 1:
        return odds < 1
    if mark and any(map(_SLOT_NAME.fullmatch, first)):
        return True
    return False if len(set(first)) < len(first) or all(map(is_number, first)) else None


def is_above_row_numbers(first: Cells, rest: Rows) -> bool:
    """R's `write.table` numbers the rows, and gives that column no heading."""
    return len(rest) > 2 and all(
        len(row) == len(first) + 1 and row[0] == str(n) for n, row in enumerate(rest, 1)
    )


def _pieces(rows: Rows, mark: str) -> set[str]:
    return {piece.strip() for row in rows for cell in row for piece in list_pieces(cell, mark)} - {""}


def _is_0_1_2(row: Cells) -> bool:
    """Whether the row is pandas' header for unnamed columns: `0,1,2`, or `,0,1,2` above row labels."""
    names = list(row[not row[0] :])
    return len(names) > 1 and names == list(map(str, range(len(names))))


def _odds(row: Cells, below: Rows, options: ReadOptions) -> float:
    """The odds that the row is data like those below it. They are 1 if no column tells.

    A cell that fits its column speaks for data. One that is new to it speaks against, as far as the column
    seldom brings a new value, and most of all if it is a word above numbers.
    """
    copies, exponent = below.count(row), 0.0
    are_names = len(set(row)) == len(row) > 2 and not any(map(is_number, row))
    # Files that were joined repeat their header, but seldom, and never at once.
    if are_names and len(below) > ENOUGH_ROWS and 0 < copies < len(below) / 10 and row != below[0]:
        below, exponent = [other for other in below if other != row], -math.log(_LIKELY)
    gaps = options.markers | NULL_WORDS
    are_years = _counts_years(row) and not any(map(_counts_years, below[:ENOUGH_ROWS]))
    for cell, column in zip(row, zip_longest(*below, fillvalue=""), strict=False):
        counts = Counter(column)
        for gap in gaps - {cell}:
            del counts[gap]
        if cell in options.markers or not counts or (cell in gaps and cell not in counts):
            continue
        shape, shapes = cell if are_years else _shape(cell), set(map(_shape, list(counts)[:ENOUGH_ROWS]))
        size = counts.total()
        if cell in counts or (shape in shapes and "0" in shape and 4 * len(counts) > size):
            exponent -= math.log(_BY_NO_CHANCE)
        elif shapes == {"0"} and shape != "0":
            exponent -= 2 * math.log(size + 1)
        else:
            exponent += math.log(_novelty(counts))
    return math.exp(min(exponent, 100))


def _shape(cell: str) -> str:
    """All numbers have one shape, and so have a1 and a27."""
    return "0" if is_number(cell) else re.sub(r"\d+", "0", cell)


def _counts_years(row: Cells) -> bool:
    """Whether the row's numbers are a series of years, which head the columns of many statistics."""
    years = list(filter(is_number, row))
    is_series = sorted(set(years)) in (years, years[::-1])
    return len(years) > 2 and is_series and all(map(_YEAR.fullmatch, years))


def _novelty(counts: Counter[str]) -> float:
    """Good and Turing's estimate of the chance that the next value is a new one."""
    return (sum(count == 1 for count in counts.values()) + 1) / (counts.total() + 1)


def count_more(rows: Rows, options: ReadOptions, like: Codebook | None) -> int:
    """How many rows under the header `rows[0]` belong to it: units, questions or a question's answers."""
    if _is_orange(rows):
        return 2
    rows = [row[:_MOST_COMPARED] for row in rows[:110]]
    data, stored = list(filter(any, rows[3:])), (like is not None and like.options.header_rows) or 0

    def is_heading(at: int) -> bool:
        row = rows[at]
        unnamed = [cell for name, cell in zip(rows[0][1:], row[1:], strict=False) if not name]
        if (
            at == 1
            and not row[0]
            and all(other[0] for other in data)
            and ("Response" in row or (unnamed and all(unnamed)))
        ):
            return True
        if like is not None and at < stored:  # unless this file has fewer, and the row is data
            values = set(like.values)
            return 2 * sum(cell in values or is_number(cell) for cell in filter(None, row)) <= sum(
                map(bool, row)
            )
        below = list(filter(any, rows[at + 1 :]))[at == 1 :]
        return _odds(row, below, options) < _UNLIKELY

    return sum(1 for _ in takewhile(is_heading, range(1, min(len(rows), max(stored, 3)))))


def _is_orange(rows: Rows) -> bool:
    """Whether the second row gives types and the third roles, as in the files of Orange."""
    if len(rows) < 3 or not all(map(_ORANGE_FLAGS.fullmatch, rows[2])):
        return False
    are_types = all(map(_ORANGE_TYPE.fullmatch, rows[1])) and any(rows[1])
    return any(flags.startswith(("class", "meta")) for flags in rows[2]) or (are_types and not any(rows[2]))


def with_orange_roles(names: Cells, flags: Cells, options: ReadOptions) -> ReadOptions:
    """The options, with the class and the ignored columns that a third header row gives, unless they do."""
    given, found = set(map(plain, options.columns)), map(_ORANGE_FLAGS.fullmatch, flags)
    pairs = zip(names, found, strict=False)
    roles = {name: own[1] for name, own in pairs if name and own and own[1] and plain(name) not in given}
    truth = options.truth or next((name for name in roles if roles[name] == "class"), None)
    return replace(options, truth=truth, ignore=(*options.ignore, *(name for name in roles if name != truth)))


def joined(rows: Rows) -> Cells:
    """The columns' names. Where one heading of the first row spans columns, the second tells them apart."""
    if len(rows) < 2:
        return rows[0] if rows else []
    spanned = list(accumulate(rows[0], lambda before, name: name or before, initial=""))[1:]
    pairs = zip_longest(spanned, rows[1], fillvalue="")
    counts = Counter(spanned)
    return [name if counts[name] == 1 and name else f"{name} {more}".strip() for name, more in pairs]


def names_slots(first: Cells, rest: Rows, options: ReadOptions) -> bool:
    """Whether the first row of baskets is a header, such as `item1,item2`."""
    if _is_asked_for(first, options):
        return True
    counts, names = Counter(filter(None, chain.from_iterable(rest))), list(filter(None, first))
    is_padded = all(len(row) == len(first) for row in rest) and not all(row[-1] for row in rest)
    if is_padded and len(rest) >= ENOUGH_ROWS and _is_0_1_2(first):
        return True
    if not counts or not counts.keys().isdisjoint(names):
        return False
    if are_slots(names) or (len(names) > 2 and are_slots(names[1:])):
        return not any(map(_SLOT_NAME.fullmatch, counts))
    is_above_keys = len(rest) >= ENOUGH_ROWS and all(row[0].isdecimal() for row in rest)
    if is_above_keys and names[1:] and not any(map(is_number, names)):
        return True
    stems = {re.sub(r"\d+$", "#", name) for name in names[1:]}
    is_numbered = len(names) > 2 and len(stems) == 1 and not any(text[-1].isdecimal() for text in counts)
    return is_padded and all(first[1:]) and (is_numbered or _novelty(counts) ** len(names) < _BY_NO_CHANCE)


def are_slots(names: Cells) -> bool:
    return all(map(_SLOT_NAME.fullmatch, names))


def names_measures(first: Cells, rest: Rows) -> bool:
    """Whether the row gives each column of numbers a word of its own, as the slots of baskets never have."""
    stems = {re.sub(r"[\W\d_]+$", "", name) for name in first if not _SLOT_NAME.fullmatch(name)}
    return (
        2 * sum(len(stem) > 1 for stem in stems) > sum(map(bool, first)) > 1
        and all(len(row) == len(first) for row in rest)
        and all(map(is_number, set(chain.from_iterable(rest[:ENOUGH_ROWS])) - NULL_WORDS - {""}))
    )


def _is_asked_for(first: Cells, options: ReadOptions) -> bool:
    names = {plain(name) for column in options.columns for name in (column, *column.split(","))}
    return any(cell and not cell.isdecimal() and plain(cell) in names for cell in first)
