"""Gives items their numbers, carrying on from a stored codebook if there is one."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import pyarrow as pa

from mpiclope.core.text import listed
from mpiclope.data.arrays import text_array, text_buffers
from mpiclope.data.codebook import Codebook, Role
from mpiclope.data.columns import MANY_VALUES, Column
from mpiclope.options.reading import ReadOptions

_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_SPELLINGS: list[tuple[str, str, Callable[[str], str]]] = [
    ("case", " (--fold-case merges them)", lambda text: _folded(text)),
    ("a full stop at the end", "", lambda text: text.rstrip(".")),
    ("a .0 at the end", " (pandas adds it where there are gaps)", lambda text: text.removesuffix(".0")),
]


class Vocabulary:
    """An item is a text within a column; in baskets all are in column 0. A missing cell's text is empty."""

    def __init__(self, options: ReadOptions, known: Codebook | None) -> None:
        self.options = options
        self.values: list[str] = [] if known is None else list(known.values)
        stored = None if known is None else known.item_columns
        self.columns: list[int] = [0] * len(self.values) if stored is None else stored.tolist()
        self._numbers: dict[int, dict[str, int]] = defaultdict(dict)
        for number, (column, value) in enumerate(zip(self.columns, self.values, strict=True)):
            self._numbers[column][value] = number

    def items(
        self, cells: Column, column: int = 0, gaps_count: bool = False, in_order: bool = False
    ) -> np.ndarray:
        """The item for each value of `cells`, and last the item for a missing cell. -1 means no item.

        New items are numbered in sorted order, so the numbers do not depend on the source's format.
        """
        texts = comparable_texts(cells, self.options)
        numbers = self._numbers[column]
        new = [text for text in dict.fromkeys(texts) if text and text not in numbers]
        if not in_order:
            new.sort()
            if "".join(new).isdecimal():
                new.sort(key=len)
        if gaps_count and "" not in numbers and ("" in texts or cells.codes.min(initial=0) < 0):
            new.append("")
        numbers.update(zip(new, count(len(self.values))))
        self.values += new
        self.columns += [column] * len(new)
        return np.array([numbers.get(text, -1) for text in [*texts, ""]], np.int32)

    def notes(self, names: Sequence[str]) -> list[str]:
        """Notes on values that may be one value spelled in two ways."""
        notes = []
        for difference, remedy, key in _SPELLINGS:
            clashes = [
                (f"{names[column]}=" if names else "") + "/".join(alike)
                for column, numbers in self._numbers.items()
                for alike in _clashes(numbers, key)
            ]
            if clashes:
                examples = listed(clashes, 3)
                notes.append(f"values that differ only in {difference} stay distinct: {examples}{remedy}")
        return notes


def _clashes(texts: Collection[str], key: Callable[[str], str]) -> list[list[str]]:
    if len(set(map(key, texts))) == len(texts):
        return []
    groups = defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    return [group for group in groups.values() if len(group) > 1]


def _folded(text: str) -> str:
    """In lower case, and with East Asian full-width letters as plain ones."""
    return text.lower() if text.isascii() else text.translate(_FULL_WIDTH_TO_ASCII).casefold()


def comparable_texts(column: Column, options: ReadOptions) -> list[str]:
    """The column's values, folded if asked, and empty where they mean missing."""
    texts, markers = column.texts(), options.markers
    if options.fold_case:
        texts, markers = list(map(_folded, texts)), frozenset(map(_folded, markers))
    return ["" if text in markers else text for text in texts]


def carried(columns: list[tuple[Role, Column]], options: ReadOptions) -> tuple[Column | None, list[Column]]:
    """The known classes, if any, and the identifiers."""
    truth = next((classes(column, options) for role, column in columns if role == "truth"), None)
    return truth, [identifier(column) for role, column in columns if role in ("basket", "id")]


def classes(column: Column, options: ReadOptions) -> Column:
    """The column with each text listed once, and with code -1 for everything that means missing."""
    if len(column.values) > MANY_VALUES and not options.fold_case:
        trimmed = identifier(column).deduplicated()
        if text_buffers(trimmed.values)[1].max(initial=0) < 128:  # ASCII, so there are no accents to compose
            for marker in options.markers:
                if (gaps := trimmed.holds(marker)) is not None:
                    trimmed = replace(trimmed, codes=np.where(gaps, -1, trimmed.codes))
            return trimmed.pruned()
    column = column.deduplicated()
    return column.renamed([text or None for text in comparable_texts(column, options)])


def identifier(column: Column) -> Column:
    """The column as trimmed text. It may have millions of values, so many are trimmed inside Arrow."""
    if len(column.values) <= MANY_VALUES or pa.types.is_floating(column.values.type):
        return replace(column, values=text_array(column.texts()), distinct=False)
    import pyarrow.compute as pc

    texts = column.values.cast(pa.large_string())
    trimmed = pc.utf8_trim_whitespace(texts)
    return replace(column, values=trimmed, distinct=column.distinct and trimmed.equals(texts))
