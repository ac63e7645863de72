"""Tells a header, and any title lines above it, from rows of data."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, takewhile, zip_longest

from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import plain
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, NULL_WORDS, Cells, Rows, usual_width
from mpiclope.readers.numbers import is_number

_MOST_TITLES = 30
_BY_NO_CHANCE = 1e-4  # a judgement: a first row that is less likely than this as data is a header
_SLOT_NAME = re.compile(
    r"(item|product|article|basket|transaction|t?id|col|column|field|v)(s|\(s\))?[\W_]*(id|\d*)", re.I
)


def names_columns(
    first: Cells, rest: Rows, options: ReadOptions, like: Codebook | None, sure: bool
) -> bool | None:
    """Whether a table's first row is its header, or None if nothing tells. `sure` demands strong evidence."""
    if _is_asked_for(first, options):
        return True
    if like is not None:
        names = set(map(plain, like.column_names))
        if not like.named:  # the earlier input had no header, so new values alone do not make one
            familiar, chances = _compare(first, rest, options)
            is_names = len(rest) >= ENOUGH_ROWS and len(set(first)) == len(first) > 2
            return is_names and not familiar and math.prod(chances) < _BY_NO_CHANCE
        if 2 * sum(plain(cell) in names for cell in first) >= min(len(names), len(first)):
            return True
        if len(like):
            return set(first).isdisjoint(like.values)
    if not sure and len(first) > 2 and _is_0_1_2(first) and len(rest) >= ENOUGH_ROWS and first not in rest:
        columns = [set(column) for column in zip(*rest, strict=False)][1:]  # the first may be an identifier
        recur = [cell in column for cell, column in zip(first[1:], columns, strict=False)]
        if not first[0] or not any(recur):
            return True
        if sum(map(len, columns)) > len(set().union(*columns)):  # the columns share codes
            return None if all(recur) else True
    familiar, chances = _compare(first, rest, options)
    if familiar or sure:
        is_strange = len(chances) > 2 * familiar and math.prod(chances) < _BY_NO_CHANCE
        return is_strange or (sure and names_slots(first, rest, options))
    if chances:
        return True
    return False if len(set(first)) < len(first) or all(map(is_number, first)) else None


def _is_0_1_2(row: Cells) -> bool:
    """Whether the row is pandas' header for unnamed columns: `0,1,2`, or `,0,1,2` above row labels."""
    names = list(row[not row[0] :])
    return len(names) > 1 and names == list(map(str, range(len(names))))


def _compare(first: Cells, rest: Rows, options: ReadOptions) -> tuple[int, list[float]]:
    """How many of the row's cells fit their column, and for each new one its chance in a row of data."""
    if len(rest) > ENOUGH_ROWS and len(set(first)) == len(first) > 2 and rest.count(first) < len(rest) / 10:
        others = [row for row in rest if row != first]  # joined files repeat their header
        rest = rest if any(map(is_number, first)) else others
    familiar, chances = 0, []
    for cell, column in zip(first, zip_longest(*rest, fillvalue=""), strict=False):
        counts = Counter(column)
        for marker in options.markers:
            del counts[marker]
        if cell in options.markers or not counts:
            continue
        size = counts.total()
        is_numeric = cell not in counts and all(map(is_number, list(counts)[:ENOUGH_ROWS]))
        if cell in counts or (is_numeric and is_number(cell) and 4 * len(counts) > size):
            familiar += 1
        elif is_numeric and not is_number(cell):
            chances.append(1 / (size + 1) ** 2)
        elif len(counts) < size:
            chances.append(_novelty(counts))
    return familiar, chances


def _novelty(counts: Counter[str]) -> float:
    """Good and Turing's estimate of the chance that the next value is a new one."""
    return (sum(count == 1 for count in counts.values()) + 1) / (counts.total() + 1)


def is_units(row: Cells, rest: Rows, options: ReadOptions) -> bool:
    """Whether the row under a header gives units: it has words, and they stand above numbers."""
    words = set(row) - options.markers - NULL_WORDS
    if len(rest) < ENOUGH_ROWS or not words or any(map(is_number, row)):
        return False
    pairs = zip(row, zip(*rest[:ENOUGH_ROWS], strict=False), strict=False)
    above_numbers = any(cell in words and all(map(is_number, column)) for cell, column in pairs)
    return above_numbers and _compare(row, rest, options)[0] == 0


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
    if are_slots(names):
        return not any(map(_SLOT_NAME.fullmatch, counts))
    stems = {re.sub(r"\d+$", "#", name) for name in names[1:]}
    is_numbered = len(names) > 2 and len(stems) == 1 and not any(text[-1].isdecimal() for text in counts)
    return is_padded and all(first[1:]) and (is_numbered or _novelty(counts) ** len(names) < _BY_NO_CHANCE)


def are_slots(names: Cells) -> bool:
    return all(map(_SLOT_NAME.fullmatch, names))


def _is_asked_for(first: Cells, options: ReadOptions) -> bool:
    names = {plain(name) for column in options.columns for name in (column, *column.split(","))}
    return any(cell and not cell.isdecimal() and plain(cell) in names for cell in first)


def count_suspects(rows: Rows) -> int:
    """How many leading rows could be titles: they have an odd shape, and a first cell that never recurs."""
    later = rows[len(rows) // 2 :]
    width, few = usual_width(later)[0], min(2, max(map(len, later)) - 1)

    def is_odd(row: Cells) -> bool:
        cells = list(filter(None, row))
        is_misshapen = len(row) != width or len(cells) <= few or _is_prose(row, rows)
        return is_misshapen and (cells[0] == "#" or sum(cells[0] in other for other in rows) == 1)

    return sum(1 for _ in takewhile(is_odd, rows[: min(_MOST_TITLES, len(rows) - 1)]))


def count_bare_titles(rows: Rows, after_blank: Sequence[bool], suspects: int, in_table: bool) -> int:
    """How many suspects are titles when no header follows. They must stand out more than a rare basket."""
    is_long = len(rows) >= ENOUGH_ROWS
    for count in range(suspects, 0, -1):
        titles, is_apart = [list(filter(None, row)) for row in rows[:count]], after_blank[count]
        is_phrase = " " in " ".join(titles[0])
        is_narrow = all(len(cells) <= 2 for cells in titles)
        if (
            all(re.match(r"#( |$)", cells[0]) for cells in titles)
            or all(_is_prose(row, rows) for row in rows[:count])
            or (is_apart and is_long and is_phrase)
            or (in_table and is_narrow and is_apart)
            or (in_table and is_narrow and len(rows[0]) == 1 and (is_long or is_phrase))
        ):
            return count
    return 0


def _is_prose(row: Cells, rows: Rows) -> bool:
    """Whether the row is words above rows of whole numbers, and has another length than they have."""
    later = rows[len(rows) // 2 :][:ENOUGH_ROWS]
    is_comment = row[0].startswith(("#", "%", "@")) and len(rows) > 1
    if not is_comment and (len(rows) < ENOUGH_ROWS or is_number(row[0])):
        return False
    return any(len(other) != len(row) for other in later) and all(map(str.isdecimal, chain(*later)))
