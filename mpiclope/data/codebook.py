"""What each item number means, and how the input was read: all that is needed to read more of it alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from mpiclope.options.reading import ASIDE_OPTIONS, ReadOptions

Role = Literal[
    "category", "numeric", "multi", "basket", "item", "flag",
    "truth", "ignore", "id", "row_weights", "profile", "profile_sum", "item_name",
]  # fmt: skip
ITEM_ROLES = ("category", "numeric", "multi")  # the columns of a table whose cells become items
ASIDE_ROLES = ASIDE_OPTIONS  # the columns that are left out of the clustering


class Field(NamedTuple):
    """What became of one column of the input."""

    name: str
    role: Role
    edges: Sequence[float] = ()  # for a numeric column, the upper end of each bin but the last
    notation: str = "."  # the decimal mark of numbers, the style of dates, or the mark within a multi cell
    like_items: bool = False  # for a field beside baskets, whether its values occur as items too
    span: Sequence[float] = ()  # for a numeric column, its least and greatest number


@dataclass(frozen=True)
class Codebook:
    options: ReadOptions  # as the user gave them, and with what was guessed
    keys: list[str] | range | np.ndarray  # each item's text ("" if missing), or column in a sparse matrix
    item_columns: np.ndarray | None = None  # int32 [items], into `fields`; None for baskets
    fields: Sequence[Field] = ()
    named: bool = False  # whether the input named its columns
    matrix_width: int | None = None  # of the sparse matrix that was read, if one was
    descriptions: Sequence[str] = ()  # from --item-name, for each item; "" where the input has none

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def column_names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def row_columns(self) -> np.ndarray | None:
        """`item_columns` if a row has at most one item of each column. If not, the rows count as baskets."""
        return None if any(field.role == "multi" for field in self.fields) else self.item_columns

    @cached_property
    def values(self) -> list[str]:
        return self.keys if isinstance(self.keys, list) else list(map(str, self.keys))

    @cached_property
    def is_numbered(self) -> bool:
        """Whether item i is called i, as in a sparse matrix. A stored run has those numbers as text."""
        return isinstance(self.keys, range) or self.values == list(map(str, range(len(self))))

    @cached_property
    def item_names(self) -> list[str]:
        if self.item_columns is None:
            return self.values
        pairs = zip(self.item_columns.tolist(), self.values, strict=True)
        return [f"{self.fields[column].name}={value or '(missing)'}" for column, value in pairs]
