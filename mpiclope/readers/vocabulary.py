"""Gives items their numbers, carrying on from a stored codebook if there is one."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mpiclope.readers.codebook import Codebook
from mpiclope.readers.columns import Column, listed
from mpiclope.readers.options import ReadOptions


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

    def __len__(self) -> int:
        return len(self.values)

    def items(
        self, cells: Column, column: int = 0, gaps_count: bool = False, in_order: bool = False
    ) -> np.ndarray:
        """The item for each code of `cells`, with code -1 last; -1 where it adds none.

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
        numbers.update(zip(new, range(len(self), len(self) + len(new)), strict=True))
        self.values += new
        self.columns += [column] * len(new)
        return np.array([numbers.get(text, -1) for text in [*texts, ""]], np.int32)

    def case_notes(self, names: Sequence[str]) -> list[str]:
        clashes = []
        for column, numbers in self._numbers.items():
            if len(set(map(str.casefold, numbers))) < len(numbers):
                spellings = defaultdict(list)
                for text in numbers:
                    spellings[text.casefold()].append(text)
                place = f"{names[column]}=" if names else ""
                clashes += [place + "/".join(alike) for alike in spellings.values() if len(alike) > 1]
        note = (
            f"values that differ only in case stay distinct: {listed(clashes, 3)} (--fold-case merges them)"
        )
        return [note] if clashes else []


def comparable_texts(column: Column, options: ReadOptions) -> list[str]:
    """The column's values, folded if asked, and empty where they mean missing."""
    texts, markers = column.texts(), options.markers
    if options.fold_case:
        texts, markers = list(map(str.casefold, texts)), frozenset(map(str.casefold, markers))
    return ["" if text in markers else text for text in texts]


def classes(column: Column, options: ReadOptions) -> Column:
    """With distinct values, and -1 for every kind of missing."""
    column = column.deduplicated()
    return column.renamed([text or None for text in comparable_texts(column, options)])
