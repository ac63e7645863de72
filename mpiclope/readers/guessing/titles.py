"""Tells the lines above a header or the data: titles, prose, and counts of what follows."""

import re
from collections.abc import Sequence
from itertools import chain, takewhile

from mpiclope.core.errors import InputError
from mpiclope.core.text import counted
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, Cells, Rows, usual_width
from mpiclope.readers.numbers import is_number

_MOST_TITLES = 100
_MOST_COUNTS = 3  # of rows, columns and entries
_WORDIER = 4  # a judgement: a cell with so many times the words of any in the data is prose
_SENTENCE = re.compile(r"( [^\W\d]+){3}[.:!]$")


def count_suspects(rows: Rows) -> int:
    """How many leading rows could be titles: prose, or an odd shape with a first cell that never recurs."""
    later = rows[len(rows) // 2 :]
    width, few = usual_width(later)[0], min(2, max(map(len, later)) - 1)

    def is_odd(row: Cells) -> bool:
        cells = list(filter(None, row))
        is_bare = len(cells) <= few and cells != row[1:]  # row names have no heading
        is_new = cells[0] == "#" or sum(cells[0] in other for other in rows) == 1
        return (is_new and (len(row) != width or is_bare)) or is_prose(row, rows)

    return sum(1 for _ in takewhile(is_odd, rows[: min(_MOST_TITLES, len(rows) - 1)]))


def count_bare_titles(rows: Rows, after_blank: Sequence[bool], suspects: int, in_table: bool) -> int:
    """How many suspects are titles when no header follows. They must stand out more than a rare basket."""
    is_long = len(rows) >= ENOUGH_ROWS
    for count in range(suspects, 0, -1):
        titles, is_apart = [list(filter(None, row)) for row in rows[:count]], after_blank[count]
        is_phrase = " " in " ".join(titles[0])
        is_narrow = in_table and all(len(cells) <= 2 for cells in titles)
        if (
            all(re.match(r"#( |$)", cells[0]) for cells in titles)
            or is_prose(rows[count - 1], rows)
            or (is_apart and (is_narrow or (is_long and is_phrase)))
            or (is_narrow and len(rows[0]) == 1 and (is_long or is_phrase))
        ):
            return count
    return 0


def is_prose(row: Cells, rows: Rows) -> bool:
    """Whether the row differs from the data in length, and in ending a sentence or being far wordier."""
    later = rows[len(rows) // 2 :][: 5 * ENOUGH_ROWS]
    is_comment = row[0].startswith(("#", "%", "@")) and len(rows) > 1
    if not (is_comment or len(rows) >= ENOUGH_ROWS) or all(len(other) == len(row) for other in later):
        return False
    if _SENTENCE.search(" ".join(row)) and not any(other[-1].endswith(tuple(".:!")) for other in later):
        return True
    cells = set(chain.from_iterable(later)) - {""}
    most = 0 if all(map(is_number, cells)) else max(len(cell.split()) for cell in cells)
    return not is_number(row[0]) and len(row[0].split()) > _WORDIER * most


def refuse_counts(rows: Rows) -> None:
    """Some files start with their sizes. Those are the number of rows, or far above any number in them."""
    top = list(takewhile(lambda row: len(row) <= _MOST_COUNTS, rows[:_MOST_COUNTS]))
    if not top or len(rows) < ENOUGH_ROWS or usual_width(rows)[1] == 1:
        return
    cells = set(chain.from_iterable(rows[_MOST_COUNTS:])) - {""}
    if not all(re.fullmatch(r"\d{1,18}", cell) for cell in chain(cells, *top)):
        return
    largest = max(map(int, cells))
    for count, row in reversed(list(enumerate(top, 1))):
        if int(row[0]) > 2 * largest or int(row[0]) == len(rows) - count:
            raise InputError(
                f"it seems to start with {counted(count, 'line')} of counts: "
                f"give --skip-rows {count}, or --skip-rows 0 if all is data"
            )
