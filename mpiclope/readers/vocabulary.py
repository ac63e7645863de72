"""Gives items their numbers, carrying on from a stored codebook if there is one."""

from collections import defaultdict
from collections.abc import Collection
from itertools import count

import numpy as np

from mpiclope.data.codebook import Codebook
from mpiclope.readers.guessing.sample import NULL_WORDS
from mpiclope.readers.spellings import meaning


class Vocabulary:
    """An item is a text within a column; in baskets all are in column 0. A missing cell's text is empty."""

    def __init__(self, known: Codebook | None) -> None:
        self.values: list[str] = [] if known is None else list(known.values)
        stored = None if known is None else known.item_columns
        self.columns: list[int] = [0] * len(self.values) if stored is None else stored.tolist()
        self.numbers: dict[int, dict[str, int]] = defaultdict(dict)
        for number, (column, value) in enumerate(zip(self.columns, self.values, strict=True)):
            self.numbers[column][value] = number
        self._by_meaning: dict[int, dict[str, int | None]] = {}

    def add(self, texts: Collection[str], column: int, in_order: bool = False) -> None:
        """New items are numbered in sorted order, so the numbers do not depend on the source's format."""
        numbers = self.numbers[column]
        new = [text for text in texts if text and not (numbers and self._find(text, column) is not None)]
        if not in_order:
            new.sort()
            if "".join(new).isdecimal():
                new.sort(key=len)
        new += [""] * ("" in texts and "" not in numbers)
        numbers.update(zip(new, count(len(self.values))))
        self.values += new
        self.columns += [column] * len(new)
        self._by_meaning.pop(column, None)

    def without_strange_gaps(self, texts: list[str], column: int) -> list[str]:
        """Words such as `NA` are missing unless they are items, since a fitted frame had NaN for them."""
        strange = {word for word in NULL_WORDS.intersection(texts) if self._find(word, column) is None}
        return ["" if text in strange else text for text in texts] if strange else texts

    def items(self, texts: list[str], column: int, gaps_count: bool = False) -> np.ndarray:
        """Each text's item, and last a missing cell's. -1 is none, and unseen texts get further numbers."""
        numbers, unseen = self.numbers[column], defaultdict[str, int](count(len(self.values)).__next__)
        items = [numbers.get(text) for text in [*texts, ""]]
        for at, text in enumerate([*texts, ""]) if None in items else ():
            if items[at] is None and text:
                items[at] = self._find(text, column)
            if items[at] is None:
                items[at] = unseen[text] if text or gaps_count else -1
        return np.array(items, np.int32)

    def _find(self, text: str, column: int) -> int | None:
        """The item with this text, or else the only one that means the same, as `1.0` does `1`."""
        if text in self.numbers[column]:
            return self.numbers[column][text]
        if column not in self._by_meaning:
            index = self._by_meaning[column] = {}
            for value, number in self.numbers[column].items():
                key = meaning(value)
                index[key] = None if key in index else number
        return self._by_meaning[column].get(meaning(text))
