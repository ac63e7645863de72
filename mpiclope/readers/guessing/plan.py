"""Combines the guesses at titles, header and format, which depend on one another, into one plan."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from mpiclope.core.errors import InputError
from mpiclope.data.codebook import ASIDE_ROLES, Codebook
from mpiclope.data.columns import column_names, find_columns
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.guessing import header as headers
from mpiclope.readers.guessing.row_format import full_rows_format, guess_format, is_long, padding_word
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, Cells, Rows, usual_width

_FORMAT_CELLS = 5000  # about so many cells are compared to guess the format; a judgement, for speed


class ReadingPlan(NamedTuple):
    format: str
    titles: int  # rows above the header, or above the data
    header: Cells  # empty if there is none
    first: int  # the first row of data


def plan(
    rows: Rows, after_blank: Sequence[bool], separator: str, options: ReadOptions, like: Codebook | None
) -> ReadingPlan:
    """Guesses from the first rows that are not blank. `after_blank` says which follow a blank line."""
    width, regular = usual_width(rows[len(rows) // 2 :])

    def format_from(top: int) -> str | None:
        body = rows[top + (len(rows) > top + ENOUGH_ROWS) :]
        return options.format or format_of(rows[top], body, separator, options)

    def is_header(at: int) -> bool | None:
        row, rest = rows[at], rows[at + 1 :]
        if guess == "baskets":
            stored = like.column_names[: len(row)] if like is not None and like.named else None
            return column_names(row, len(row)) == stored or headers.names_slots(row, rest, options)
        is_filled = 2 * sum(map(bool, row)) > sum(map(bool, rows[suspects]))
        is_whole = len(row) >= width - 1 and is_filled and (row[0] != "#" or len(row) == width)
        return is_whole and headers.names_columns(row, rest, options, like, guess is None and width > 1)

    suspects = headers.count_suspects(rows)
    guess = format_from(suspects)
    verdicts = {at: is_header(at) for at in range(suspects + 1)}
    titles = max((at for at in verdicts if verdicts[at]), default=None)
    if titles is None or options.header is False:
        in_table = guess != "baskets" and regular > 0.9 and width > 1
        titles = headers.count_bare_titles(rows, after_blank, suspects, in_table)
    if titles < suspects:
        guess = format_from(titles)
    named = options.header if options.header is not None else verdicts[titles]
    if named is None and guess != "baskets" and like is None:
        raise InputError("cannot tell whether the first row is a header: give --header or --no-header")
    header, first = rows[titles] if named else [], titles + bool(named)
    if header and guess != "baskets" and rows[first:]:
        first += headers.is_units(rows[first], rows[first + 1 :], options)
    guess = options.format or final_format(guess, header, rows[first:], separator)
    return ReadingPlan(guess, titles, header, first)


def format_of(first: Cells, body: Rows, separator: str | None, options: ReadOptions) -> str | None:
    """Guesses the format from a sample of cells, leaving out the columns that options set aside."""
    if options.missing == "item" or options.numeric:
        return "table"
    body = [row for row in body if not re.match(r"#( |$)", row[0])] or body
    if separator and body[1:] and not any(row[-1] for row in body[1:]) and usual_width(body[1:])[1] == 1:
        body = [row[: len(body[1]) - 1] for row in body]  # a separator ends every line
    names, aside = column_names(first, max(len(first), len(body[-1]))), set()
    for column in (column for role in ASIDE_ROLES for column in options.named_by(role)):
        with suppress(InputError):
            aside.update(find_columns(column, names))
    sample = list(body[:: math.ceil(len(body) / max(_FORMAT_CELLS // len(names), 2 * ENOUGH_ROWS))])
    if usual_width(sample)[1] == 1:
        sample += [row for row in body if len(row) != len(sample[0])][:1]
    markers = options.markers
    rows = [
        ["" if cell in markers else cell.removesuffix(".0") for at, cell in enumerate(row) if at not in aside]
        for row in sample
    ]
    rows = [row or [""] for row in rows]
    guess = guess_format(rows, separator)
    if guess != "baskets" and (word := padding_word(rows, separator)):
        raise InputError(
            f"its rows look like baskets padded with {word}: give --missing-value {word}, or --format table"
        )
    return guess


def final_format(guess: str | None, header: Cells, data: Rows, separator: str | None) -> str:
    """The final format, now that the header is known."""
    if not data:
        return guess or "table"
    if guess != "baskets" and (header or separator != " ") and is_long(header, data):
        return "long"
    if guess is None and header and not headers.are_slots(header):
        return "table"
    return guess or full_rows_format(data, separator)
