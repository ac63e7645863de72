"""Combines the guesses at separator, titles, header and format, which depend on one another."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed
from mpiclope.data.codebook import ASIDE_ROLES, Codebook
from mpiclope.data.columns import Table, column_names, find_columns
from mpiclope.options.reading import DEFAULT_MARKERS, ReadOptions
from mpiclope.readers.guessing import header as headers
from mpiclope.readers.guessing.basket_cells import leading_fields
from mpiclope.readers.guessing.row_format import full_rows_format, guess_format, is_long, padding_word
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, Cells, Rows, python_rows, rows_of, usual_width
from mpiclope.readers.guessing.titles import count_bare_titles, count_suspects, is_prose, refuse_counts
from mpiclope.readers.numbers import is_number
from mpiclope.readers.spellings import R_MISSING, R_NOTE

_FORMAT_CELLS = 5000  # about so many cells are compared to guess the format; a judgement, for speed
_FORMAT_COLUMNS = 1000  # and of rows of one length, at most so many in each


def find_separator(lines: Sequence[str], name: str, like: Codebook | None) -> str:
    """The mark that cuts the most lines, most evenly. With no such mark, the file's suffix or a space."""
    lines = [line for line in lines[:200] if line.strip() and not line.startswith("# ")]
    text, scores = "".join(lines), {}
    for mark in (mark for mark in "\t;|," if mark in text):
        every = [row for _, row in python_rows(lines, mark)]
        rows = every[len(every) // 4 if len(every) > ENOUGH_ROWS else 0 :]  # below any title
        width, regular = usual_width(rows)
        cut, is_even = sum(len(row) > 1 for row in rows) / len(rows), width > 1 and regular > 0.9
        uncut = sum(len(row) == 1 for row in every) * is_even  # a mark within cells leaves the header whole
        # Where semicolons or tabs cut every row, the commas are decimal marks or inside the text.
        scores[mark] = (round(cut, 2), is_even, -uncut, mark in "\t;", width)
    best = max(scores, key=scores.__getitem__, default=" ")
    cut = scores[best][0] if scores else 0
    if best in " \t" and re.search(r"\d +[-.\d]", text):  # numbers between spaces, whatever the file's name
        words = "".join(lines[len(lines) // 2 :]).split()[:500]
        if sum(map(is_number, words)) >= (1 if scores else 2 / 3) * len(words) > 0:
            return " "
    if like is not None and like.options.separator and cut < 0.5:
        return like.options.separator
    suffix = re.search(r"\.(csv|tsv|tab)(\.\w+)?$", name.lower())
    if cut >= (0.05 if best == "," else 0.2) or (" " not in text and not suffix):
        return best
    return " " if not suffix else "," if suffix[1] == "csv" else "\t"


def find_header(
    rows: Rows,
    after_blank: Sequence[bool],
    separator: str,
    given: str | None,
    options: ReadOptions,
    like: Codebook | None,
) -> tuple[str | None, int, bool]:
    """The format as far as it shows, the number of titles, and whether a header follows them.

    `rows` are the first that are not blank, and `after_blank` says which follow a blank line.
    """
    width, regular = usual_width(rows[len(rows) // 2 :])

    def format_from(top: int) -> str | None:
        body = rows[top + (len(rows) > top + ENOUGH_ROWS) :]
        if not given and headers.is_above_row_numbers(rows[top], rows[top + 1 :]):
            return "table"
        return given or format_of(rows[top], body, separator, options)

    def is_header(at: int) -> bool | None:
        row, rest = rows[at], rows[at + 1 :]
        if guess == "baskets":
            stored = like.column_names[: len(row)] if like is not None and like.named else None
            return column_names(row, len(row)) == stored or headers.names_slots(row, rest, options)
        is_filled = 2 * sum(map(bool, row)) + (not row[0] and all(row[1:])) > sum(map(bool, rows[suspects]))
        is_whole = len(row) >= width - 1 and is_filled and (row[0] != "#" or len(row) == width)
        return is_whole and headers.names_columns(row, rest, options, like, guess is None and width > 1)

    asked = options.header if options.header_rows is None else options.header_rows > 0
    suspects = count_suspects(rows) if options.skip_rows is None else 0
    guess = format_from(suspects)
    verdicts = {at: is_header(at) for at in range(suspects + 1)}
    last_prose = max((at for at in range(suspects) if is_prose(rows[at], rows)), default=0)
    titles = max((at for at in verdicts if verdicts[at] and at >= last_prose), default=None)
    if titles is None or asked is False:
        in_table = guess != "baskets" and regular > 0.9 and width > 1
        titles = count_bare_titles(rows, after_blank, suspects, in_table)
    if not titles and options.skip_rows is None and like is None and not asked:
        refuse_counts(rows)
    if titles < suspects:
        guess = format_from(titles)
    named = verdicts[titles] if asked is None else asked
    if named is None and guess != "baskets" and like is None:
        raise InputError("cannot tell whether the first row is a header: give --header or --no-header")
    return guess, titles, bool(named)


def with_padding(rows: Rows, options: ReadOptions) -> tuple[ReadOptions, list[str]]:
    """The options, with R's `NA` as missing if it pads baskets, and a note. Other padding is refused."""
    rows = rows[: max(_FORMAT_CELLS // len(rows[0]), 2 * ENOUGH_ROWS)] if rows else rows
    word = rows and options.format in (None, "baskets") and padding_word(rows)
    if word == R_MISSING and options.missing_values is None:
        return replace(options, missing_values=(*DEFAULT_MARKERS, word)), [R_NOTE]
    if word and word not in options.markers and options.format is None:
        raise InputError(
            f"its rows look like baskets padded with {word}: "
            f"give --format baskets --missing-value {word}, or --format table"
        )
    return options, []


def format_of(first: Cells, body: Rows, separator: str | None, options: ReadOptions) -> str | None:
    """Guesses the format from a sample of cells, leaving out the columns that options set aside."""
    if options.missing == "item" or options.numeric or headers.names_measures(first, body):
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
        odd = [row for row in body if len(row) != len(sample[0])][:1]
        sample = sample + odd if odd else [row[:_FORMAT_COLUMNS] for row in sample]
    markers = options.markers
    rows = [
        ["" if cell in markers else cell.removesuffix(".0") for at, cell in enumerate(row) if at not in aside]
        for row in sample
    ]
    rows = [row or [""] for row in rows]
    guess = guess_format(rows, separator)
    leading = (
        leading_fields(rows)
        if guess == "table" and not all(row[-1] and len(row) == len(rows[0]) for row in rows)
        else []
    )
    if not leading or guess_format([row[len(leading) :] or [""] for row in rows], separator) != "baskets":
        return guess
    kept = [name for at, name in enumerate(names) if at not in aside]
    if "other" not in leading or usual_width(rows)[1] < 0.9 or headers.are_slots(kept[len(leading) :]):
        return "baskets"
    raise InputError(
        f"its rows look like baskets after {listed(kept[: len(leading)])}: "
        "give --format baskets to leave that out, or --format table"
    )


def typed_format(sample: Table, options: ReadOptions) -> tuple[ReadOptions, list[str]]:
    """The options with the format of a table whose header is known, and any note."""
    rows, header = rows_of(sample), sample.names if sample.named else []
    options, notes = with_padding(rows, options)
    # Full rows under names are never baskets, so most frames need no closer look.
    is_full = header and not headers.are_slots(header) and options.markers.isdisjoint(row[-1] for row in rows)
    guess = "table" if is_full or not rows else format_of(sample.names, rows, None, options)
    return replace(options, format=final_format(guess, header, rows, None)), notes


def final_format(guess: str | None, header: Cells, data: Rows, separator: str | None) -> str:
    """The final format, now that the header is known."""
    if not data:
        return guess or "table"
    if guess != "baskets" and is_long(header, data):
        return "long"
    if guess is None and header and not headers.are_slots(header):
        return "table"
    return guess or full_rows_format(data, separator)
