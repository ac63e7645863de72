"""Works out how a file is written from its first rows. docs/input.md has the rules."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from mpiclope.core.errors import InputError
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import column_names, find_columns
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.guessing.header import (
    are_slots,
    count_bare_titles,
    count_suspects,
    is_units,
    names_columns,
    names_slots,
)
from mpiclope.readers.guessing.row_format import full_rows_format, guess_format, is_long, padding_word
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, Cells, Sample, usual_width

_LAYOUT_CELLS = 5000


class ReadingPlan(NamedTuple):
    format: str
    titles: int  # rows above the header, or above the data
    header: Cells  # empty if there is none
    first: int  # the first row of data


def plan(
    rows: Sample, after_blank: Sequence[bool], separator: str, options: ReadOptions, like: Codebook | None
) -> ReadingPlan:
    """For the first rows that are not blank. `like` describes input that these should resemble."""
    width, regular = usual_width(rows[len(rows) // 2 :])

    def layout_from(top: int) -> str | None:
        return options.format or layout_of(
            rows[top], rows[top + (len(rows) > top + ENOUGH_ROWS) :], separator, options
        )

    def is_header(at: int) -> bool | None:
        if layout == "baskets":
            is_stored = (
                like is not None
                and like.named
                and column_names(rows[at], len(rows[at])) == like.column_names[: len(rows[at])]
            )
            return is_stored or names_slots(rows[at], rows[at + 1 :], options)
        filled, below = (sum(map(bool, row)) for row in (rows[at], rows[suspects]))
        is_whole = (
            len(rows[at]) >= width - 1
            and 2 * filled > below
            and (rows[at][0] != "#" or len(rows[at]) == width)
        )
        sure = layout is None and width > 1
        return is_whole and names_columns(rows[at], rows[at + 1 :], options, like, sure)

    suspects = count_suspects(rows)
    layout = layout_from(suspects)
    verdicts = {at: is_header(at) for at in range(suspects + 1)}
    titles = max((at for at in verdicts if verdicts[at]), default=None)
    if titles is None or options.header is False:
        titles = count_bare_titles(
            rows, after_blank, suspects, layout != "baskets" and regular > 0.9 and width > 1
        )
    if titles < suspects:
        layout = layout_from(titles)
    named = options.header if options.header is not None else verdicts[titles]
    if named is None and layout != "baskets" and like is None:
        raise InputError("cannot tell whether the first row is a header: give --header or --no-header")
    header, first = rows[titles] if named else [], titles + bool(named)
    if header and layout != "baskets" and rows[first:] and is_units(rows[first], rows[first + 1 :], options):
        first += 1
    return ReadingPlan(
        options.format or settled(layout, header, rows[first:], separator), titles, header, first
    )


def layout_of(first: Cells, body: Sample, separator: str | None, options: ReadOptions) -> str | None:
    """`guess_format`, on some of the cells that could be items."""
    if options.missing == "item" or options.numeric:
        return "table"
    body = [row for row in body if not re.match(r"#( |$)", row[0])] or body
    if separator and body[1:] and not any(row[-1] for row in body[1:]) and usual_width(body[1:])[1] == 1:
        body = [row[: len(body[1]) - 1] for row in body]  # a separator ends every line
    names, aside = column_names(first, max(len(first), len(body[-1]))), set()
    for column in filter(None, (options.truth, *options.ignore, *options.id)):
        with suppress(InputError):
            aside.update(find_columns(column, names))
    sample = list(body[:: math.ceil(len(body) / max(_LAYOUT_CELLS // len(names), 2 * ENOUGH_ROWS))])
    if usual_width(sample)[1] == 1:
        sample += [row for row in body if len(row) != len(sample[0])][:1]
    markers = options.markers
    rows = [
        ["" if cell in markers else cell.removesuffix(".0") for at, cell in enumerate(row) if at not in aside]
        for row in sample
    ]
    rows = [row or [""] for row in rows]
    layout = guess_format(rows, separator)
    if layout != "baskets" and (word := padding_word(rows, separator)):
        raise InputError(
            f"its rows look like baskets padded with {word}: give --missing-value {word}, or --format table"
        )
    return layout


def settled(layout: str | None, header: Cells, data: Sample, separator: str | None) -> str:
    """The format, now that the header is known."""
    if not data:
        return layout or "table"
    if layout != "baskets" and (header or separator != " ") and is_long(header, data):
        return "long"
    if layout is None and header and not are_slots(header):
        return "table"
    return layout or full_rows_format(data, separator)
