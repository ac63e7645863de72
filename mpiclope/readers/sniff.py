"""Works out a file's separator, title and header from its first rows. docs/input.md has the rules."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, takewhile, zip_longest
from typing import NamedTuple

from mpiclope.errors import InputError
from mpiclope.readers.blocks import python_rows
from mpiclope.readers.codebook import Codebook
from mpiclope.readers.columns import column_names, find_column, plain
from mpiclope.readers.layout import Rows, full_rows_format, guess_format, is_long, usual_width
from mpiclope.readers.numbers import is_number
from mpiclope.readers.options import ReadOptions
from mpiclope.readers.roles import FEWEST_ROWS

SAMPLE_ROWS = 1000
_LAYOUT_CELLS = 8000
_MOST_TITLES = 30
_BY_NO_CHANCE = 1e-4
_SLOT_NAME = re.compile(
    r"(?:item|product|article|basket|transaction|t?id|col|column|field|v)(?:\(?s\)?)?[\W_]*(?:id|\d*)", re.I
)


class Plan(NamedTuple):
    format: str
    titles: int  # rows above the header or the data
    header: Sequence[str]  # empty if there is none


def find_separator(lines: Sequence[str], name: str, like: Codebook | None) -> str:
    """The mark that cuts the most lines, most evenly. Failing any, spaces, unless the name says CSV."""
    lines = [line for line in lines[:SAMPLE_ROWS] if line.strip() and not line.startswith("# ")]
    text, scores = "".join(lines), {}
    for mark in (mark for mark in "\t;|," if mark in text):
        rows = [row for _, row in python_rows(lines[:200], mark)]
        width, regular = usual_width(rows[len(rows) // 4 :])
        cut = sum(len(row) > 1 for row in rows) / len(rows)
        # Where semicolons or tabs cut every row, the commas are decimal marks or inside the text.
        scores[mark] = (round(cut, 1), width > 1 and regular > 0.9, mark in "\t;", width)
    best = max(scores, key=scores.__getitem__, default=None)
    stored = like and like.options.separator
    if stored and (best is None or scores[best][0] < 0.5):
        return stored
    suffix = re.search(r"\.(csv|tsv|tab)(\.\w+)?$", name.lower())
    is_fimi = (
        len(lines) > 1
        and bool(re.fullmatch(r"[-\d \t\n]*", "".join(lines[len(lines) // 2 :])))
        and " " in text
    )
    if is_fimi and not re.search(r"\t \d|\d \t", text) and re.search(r"\d \d", text):
        return " "
    if best and (scores[best][0] >= 0.2 or " " not in text or (suffix and best == ",")):
        return best
    return " " if not suffix else "," if suffix[1] == "csv" else "\t"


def plan(
    rows: Rows, after_blank: Sequence[bool], separator: str, options: ReadOptions, like: Codebook | None
) -> Plan:
    """For the first rows that are not blank. `like` describes input that this should resemble."""
    width, regular = usual_width(rows[len(rows) // 2 :])
    suspects = _possible_titles(rows, width)
    body = rows[suspects + 1 :] or rows[suspects:]
    layout = options.format or layout_of(rows[suspects], body, separator, options, may_be_data=True)

    def is_header(at: int) -> bool | None:
        if layout == "baskets":
            return _names_slots(rows[at], rows[at + 1 :], options)
        is_whole = len(rows[at]) >= width - 1 and (at == suspects or sum(map(bool, rows[at])) > 1)
        return is_whole and _names_columns(rows[at], rows[at + 1 :], options, like, layout is None)

    titles = next((at for at in range(suspects, -1, -1) if is_header(at)), None)
    if titles is None or options.header is False:
        in_table = layout != "baskets" and regular > 0.9 and width > 1
        titles = _bare_titles(rows, after_blank, suspects, in_table)
    named = is_header(titles) if options.header is None else options.header
    if named is None and like is None:
        raise InputError("cannot tell whether the first row is a header: give --header or --no-header")
    header, data = rows[titles] if named else [], rows[titles + bool(named) :]
    return Plan(options.format or settled(layout, header, data, separator), titles, header)


def layout_of(
    first: Sequence[str], body: Rows, separator: str | None, options: ReadOptions, may_be_data: bool = False
) -> str | None:
    """`guess_format`, on the cells that could be items."""
    if options.missing == "item" or options.numeric:
        return "table"
    body = [row for row in body if not row[0].startswith("#")] or body
    if may_be_data and len(body) < FEWEST_ROWS and first not in body[:1] and usual_width(body)[1] < 1:
        body = [first, *body]
    names, aside = column_names(first, max(len(first), len(body[0]))), set()
    for column in filter(None, (options.truth, *options.ignore, *options.id)):
        with suppress(InputError):
            aside.add(find_column(column, names))
    markers = options.markers
    if separator and len(body) > 1 and not any(row[-1] for row in body) and usual_width(body)[1] == 1:
        body = [row[:-1] for row in body]  # a separator ends every line
    sample = list(body[:: math.ceil(len(body) / max(_LAYOUT_CELLS // len(names), 2 * FEWEST_ROWS))])
    sample += [row for row in body if len(row) != len(sample[0])][: usual_width(sample)[1] == 1]
    rows = [
        ["" if cell in markers else cell for at, cell in enumerate(row) if at not in aside] for row in sample
    ]
    if (
        may_be_data
        and len(rows) < FEWEST_ROWS
        and usual_width(body)[1] == 1
        and abs(len(first) - len(body[0])) > 1 - (separator == " ")
    ):
        return "baskets"
    return guess_format([row or [""] for row in rows], separator)


def settled(layout: str | None, header: Sequence[str], data: Rows, separator: str | None) -> str:
    """The format, now that the header is known."""
    if not data:
        return layout or "table"
    if layout != "baskets" and (header or separator != " ") and is_long(header, data):
        return "long"
    if layout is None and header and not all(map(_SLOT_NAME.fullmatch, header)):
        return "table"
    return layout or full_rows_format(data, separator)


def _possible_titles(rows: Rows, width: int) -> int:
    """How many leading rows are of another shape than the rest, and start with a text that no other has."""
    filled = sorted(sum(map(bool, row)) for row in rows[len(rows) // 2 :][:50])
    usual, counts = filled[len(filled) // 2], Counter(chain.from_iterable(rows))

    def is_odd(row: Sequence[str]) -> bool:
        cells = list(filter(None, row))
        return counts[cells[0]] == 1 and (
            len(row) != width or len(cells) <= min(2, usual - 1) or _is_prose(row, rows)
        )

    return sum(1 for _ in takewhile(is_odd, rows[: min(_MOST_TITLES, len(rows) - 1)]))


def _is_prose(row: Sequence[str], rows: Rows) -> bool:
    """Words above a file of nothing but whole numbers."""
    later = chain.from_iterable(rows[len(rows) // 2 :][:FEWEST_ROWS])
    return (
        len(rows) >= FEWEST_ROWS
        and not row[0].isdecimal()
        and all(cell.isdecimal() for cell in later)
        and len(row) != len(rows[-1])
    )


def _bare_titles(rows: Rows, after_blank: Sequence[bool], suspects: int, in_table: bool) -> int:
    """With no header below it, a title must stand out: a rare basket is no title."""
    for count in range(suspects, 0, -1):
        titles = [list(filter(None, row)) for row in rows[:count]]
        is_apart = after_blank[count] and len(rows) >= FEWEST_ROWS and " " in " ".join(titles[0])
        is_narrow = (
            in_table
            and all(len(cells) <= 2 for cells in titles)
            and (after_blank[count] or len(rows[0]) == 1)
        )
        if is_apart or is_narrow or all(row[0].startswith("#") and in_table for row in titles):
            return count
        if all(_is_prose(row, rows) for row in rows[:count]):
            return count
    return 0


def _is_asked_for(first: Sequence[str], options: ReadOptions) -> bool:
    names = {plain(column) for column in options.columns if not column.isdecimal()}
    return not names.isdisjoint(map(plain, first))


def _names_columns(
    first: Sequence[str], rest: Rows, options: ReadOptions, like: Codebook | None, must_be_sure: bool
) -> bool | None:
    """Whether a table's first row is its header. None if nothing tells."""
    if _is_asked_for(first, options):
        return True
    if like is not None:
        names = set(map(plain, like.column_names))
        if not like.named or 2 * sum(plain(cell) in names for cell in first) >= min(len(names), len(first)):
            return like.named
        if len(like):  # a stored run: values that it knows are data
            return set(first).isdisjoint(like.values)
    rest = (
        [row for row in rest if row != first]
        if len(set(first)) == len(first) > 1 and len(rest) > FEWEST_ROWS
        else rest
    )
    familiar, odds = 0, []  # for each cell that is new to its column, the chance of that in a row of data
    for cell, column in zip(first, zip_longest(*rest, fillvalue=""), strict=False):
        counts = Counter(value for value in column if value not in options.markers)
        if cell in options.markers or not counts:
            continue
        is_numeric = all(map(is_number, list(counts)[:FEWEST_ROWS]))
        if cell in counts or (is_numeric and is_number(cell) and 4 * len(counts) > counts.total()):
            familiar += 1
        elif is_numeric and not is_number(cell):
            odds.append(1 / (counts.total() + 1) ** 2)
        elif len(counts) < counts.total():  # Good and Turing's estimate
            odds.append((sum(n == 1 for n in counts.values()) + 1) / (counts.total() + 1))
    if familiar or must_be_sure:
        return (len(odds) > 2 * familiar and math.prod(odds) < _BY_NO_CHANCE) or (
            must_be_sure and _names_slots(first, rest, options)
        )
    if odds:
        return True
    return False if len(set(first)) < len(first) or all(map(is_number, first)) else None


def _names_slots(first: Sequence[str], rest: Rows, options: ReadOptions) -> bool:
    """Whether the first row of baskets is a header, such as `item1,item2`."""
    if _is_asked_for(first, options):
        return True
    counts, names = Counter(filter(None, chain.from_iterable(rest))), list(filter(None, first))
    if not counts or not counts.keys().isdisjoint(names):
        return False
    if all(map(_SLOT_NAME.fullmatch, names)):
        return not any(map(_SLOT_NAME.fullmatch, counts))
    is_padded = all(len(row) == len(first) for row in rest) and not all(row[-1] for row in rest)
    novelty = (sum(n == 1 for n in counts.values()) + 1) / counts.total()
    return is_padded and all(first[1:]) and (novelty ** len(names) < _BY_NO_CHANCE or _is_numbered(first))


def _is_numbered(names: Sequence[str]) -> bool:
    stems = {re.sub(r"\d+$", "", name) for name in names[1:]}
    return len(names) > 2 and len(stems) == 1 and all(name[-1].isdecimal() for name in names[1:])
