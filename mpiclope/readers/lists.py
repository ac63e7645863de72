"""Cells that hold a whole basket as text: `milk,eggs`, or `['milk', 'eggs']` as pandas writes a list."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.text import shown
from mpiclope.data.arrays import starts_of
from mpiclope.data.columns import Baskets, Column
from mpiclope.readers.roles import FEWEST_ROWS

_MARKS = ",;|"
_BRACKETS = ("[]", "{}")
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_SAMPLE = 1000


def split_cells(baskets: Baskets, mark: str) -> Baskets:
    """Each cell gives way to its pieces. A value is cut once, however many cells hold it."""
    cells = baskets.cells.deduplicated()
    values = Baskets.of_rows([*(_pieces(text, mark) for text in cells.texts()), []])  # the last is code -1
    lengths = np.diff(values.starts)[cells.codes]
    starts = starts_of(lengths)
    places = np.repeat(values.starts[:-1][cells.codes] - starts[:-1], lengths) + np.arange(starts[-1])
    return replace(baskets, starts=starts[baskets.starts], cells=values.cells.take(places))


def refuse_lists(columns: Iterable[Column]) -> None:
    """Taken whole, nearly every list would be a category of its own, and the clusters would mean nothing."""
    for column in columns:
        if column.is_text and (mark := _list_mark(column)):
            example = next(text for text in column.take(slice(_SAMPLE)).texts() if mark in text)
            raise InputError(
                f"cells such as {shown(example)!r} look like lists: "
                f"give --split {mark!r} (and --ignore for columns that hold no items), "
                "or --category COL to keep them whole"
            )


def _list_mark(column: Column) -> str | None:
    """Lists differ in length and share their pieces, unlike `Doe, Jane` or an address."""
    texts = column.take(slice(_SAMPLE)).texts()
    if len(texts) < FEWEST_ROWS:
        return None
    for mark in _MARKS:
        lists = [_pieces(text, mark) for text in texts]
        pieces = [piece.strip() for piece in chain.from_iterable(lists)]
        is_uneven = len(set(map(len, lists))) > 3 and len(pieces) > 2 * len(lists)
        if is_uneven and 2 * len(set(pieces)) < len(pieces):
            return mark
    return None


def _pieces(text: str, mark: str) -> list[str]:
    if text[:1] + text[-1:] in _BRACKETS:
        text = text[1:-1]
        if text.startswith(("'", '"')):
            return [single or double for single, double in _QUOTED.findall(text)]
    return text.split(mark)
