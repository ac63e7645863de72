"""Guesses what the cells of baskets hold, if not items: a row's key, yes or no, or a whole list."""

import re
from collections.abc import Iterable
from itertools import chain

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import shown
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Baskets, Column
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.guessing.sample import ENOUGH_ROWS, SNIFFED_ROWS, Rows, usual_width
from mpiclope.readers.numbers import sample_texts
from mpiclope.readers.stacking import stack_columns
from mpiclope.readers.vocabulary import comparable_texts

_MARKS = ",;|"
_BRACKETS = ("[]", "{}")
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_NO = frozenset(["", "0", "0.0", "false", "f", "no", "n"])
YES = frozenset(["1", "1.0", "true", "t", "yes", "y", "x"])


def refuse_lists(columns: Iterable[Column]) -> None:
    """Refuses cells like `milk,eggs`. Each would be a category of its own, and the clusters meaningless."""
    for column in columns:
        if column.is_text and (mark := _list_mark(column)):
            example = next(text for text in column.take(slice(SNIFFED_ROWS)).texts() if mark in text)
            raise InputError(
                f"cells such as {shown(example)!r} look like lists: "
                f"give --split {mark!r} (and --ignore for columns that hold no items), "
                "or --category COL to keep them whole"
            )


def _list_mark(column: Column) -> str | None:
    """The mark inside lists. Unlike `Doe, Jane` or addresses, they differ in length and share pieces."""
    texts = column.take(slice(SNIFFED_ROWS)).texts()
    if len(texts) < ENOUGH_ROWS:
        return None
    for mark in _MARKS:
        lists = [list_pieces(text, mark) for text in texts]
        pieces = [piece.strip() for piece in chain.from_iterable(lists)]
        is_uneven = len(set(map(len, lists))) > 3 and len(pieces) > 2 * len(lists)
        if is_uneven and 2 * len(set(pieces)) < len(pieces):
            return mark
    return None


def list_pieces(text: str, mark: str) -> list[str]:
    """The items of `milk,eggs`, or of `['milk', 'eggs']` as pandas writes a list."""
    if text[:1] + text[-1:] in _BRACKETS:
        text = text[1:-1]
        if text.startswith(("'", '"')):
            return [single or double for single, double in _QUOTED.findall(text)]
    return text.split(mark)


def mostly_among(column: Column, items: set[str]) -> bool:
    texts = sample_texts(column)
    return 2 * len(texts & items) > len(texts)


def starts_with_key(baskets: Baskets) -> bool:
    if not ENOUGH_ROWS <= len(baskets) <= len(baskets.cells.values) or np.diff(baskets.starts).min() == 0:
        return False
    if baskets.header and not baskets.header[0]:  # row labels, which may look like numbered items
        return len(baskets.field(0, "").values) == len(baskets)
    is_later = np.ones(len(baskets.cells), bool)
    is_later[baskets.starts[:-1]] = False
    return is_key(baskets.field(0, ""), [baskets.cells.take(is_later)])


def is_key(first: Column, later: list[Column], are_lists: bool = False) -> bool:
    """Whether the first field names its row: it never recurs, though the later fields mostly do."""
    if len(first) < ENOUGH_ROWS or len(first.values) < len(first):
        return False
    others = stack_columns(later)
    recur = are_lists or 2 * len(others.values) < len(others)
    return recur and set(first.texts()).isdisjoint(others.texts())


def are_flag_columns(columns: list[Column], options: ReadOptions) -> bool:
    is_plausible = len(columns) > 2 and all(len(column.values) < 9 for column in columns)
    return is_plausible and are_flags({text for each in columns for text in comparable_texts(each, options)})


def are_flags(texts: set[str]) -> bool:
    """Whether the texts are one spelling of yes, and otherwise only spellings of no."""
    others = {text.lower() for text in texts} - _NO
    return others <= YES and len({text.removesuffix(".0") for text in others}) == 1


def was_flag_table(known: Codebook) -> bool:
    return any(field.role == "flag" for field in known.fields)


def is_flag_table(rows: Rows, like: Codebook | None) -> bool:
    """Whether the cells say yes or no for each item, perhaps between a first key and a last class."""
    if like is not None and len(like):
        return was_flag_table(like)
    width, regular = usual_width(rows)
    inner, outer = ({cell for row in rows for cell in row[cells]} for cells in (slice(1, -1), slice(None)))
    return width > 2 and regular == 1 and (are_flags(outer) or (width > 3 and are_flags(inner)))
