"""An input that is ready to cluster, and what is kept of it in a result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from mpiclope.data.codebook import Codebook, Field
from mpiclope.data.columns import Column, Measure, column_names
from mpiclope.data.packed import Rows
from mpiclope.data.transactions import Transactions
from mpiclope.options.reading import ReadOptions


class Source(NamedTuple):
    name: str  # as it was given
    size: int  # in bytes; 0 for a pipe


@dataclass(frozen=True)
class InputDescription:
    """All of an input but the values that are clustered."""

    codebook: Codebook  # for the points of k-means it has columns, and no items
    truth: Column | None = None  # the known classes: its values are distinct, and code -1 is an unknown class
    identifiers: list[Column] = field(default_factory=list)  # columns that are carried to the labels file
    notes: list[str] = field(default_factory=list)  # what the reader decided and counted, a line each
    sources: list[Source] = field(default_factory=list)
    row_weights: np.ndarray | None = None
    profiles: list[Column | Measure] = field(default_factory=list)

    @classmethod
    def of_matrix(cls, width: int, names: Sequence[str] = ()) -> "InputDescription":
        fields = [Field(name, "numeric") for name in column_names(names, width)]
        return cls(Codebook(ReadOptions("table"), [], None, fields, len(names) > 0))

    @property
    def axes(self) -> list[str]:
        """The names of the columns that k-means clusters."""
        return [column.name for column in self.codebook.fields if column.role == "numeric"]

    def without_rows(self) -> "InputDescription":
        identifiers = [column.take(slice(0)) for column in self.identifiers]
        truth = None if self.truth is None else self.truth.take(slice(0))
        return replace(self, truth=truth, identifiers=identifiers, row_weights=None, profiles=[])


@dataclass(frozen=True)
class Dataset:
    """Transactions, followed by the fields of their `InputDescription`."""

    transactions: Rows
    codebook: Codebook
    truth: Column | None = None
    identifiers: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    unseen: np.ndarray | None = None  # int32 [rows]: items left out because a stored codebook lacks them
    row_weights: np.ndarray | None = None  # float64 [rows], finite and not negative
    # A `Column` here is like `truth`: its values are distinct, and the same on every rank.
    profiles: list[Column | Measure] = field(default_factory=list)

    @classmethod
    def of(cls, transactions: Transactions) -> "Dataset":
        """Items are named by their numbers."""
        columns = transactions.item_columns
        names = [] if columns is None else column_names([], int(columns.max(initial=-1)) + 1)
        options = ReadOptions(format="baskets" if columns is None else "table")
        fields = [Field(name, "category") for name in names]
        return cls(transactions, Codebook(options, range(transactions.n_items), columns, fields))

    def take(self, rows: slice) -> "Dataset":
        """Classes keep all their values."""

        def cut(column: Any) -> Any:
            if isinstance(column, Column):
                return replace(column, codes=column.codes[rows])
            return (
                column.take(rows) if isinstance(column, Measure) else None if column is None else column[rows]
            )

        singles = {
            name: cut(getattr(self, name)) for name in ("transactions", "truth", "unseen", "row_weights")
        }
        identifiers = [column.take(rows) for column in self.identifiers]
        return replace(self, identifiers=identifiers, profiles=list(map(cut, self.profiles)), **singles)

    @property
    def description(self) -> InputDescription:
        return InputDescription(
            self.codebook,
            self.truth,
            self.identifiers,
            self.notes,
            self.sources,
            self.row_weights,
            self.profiles,
        )

    def __len__(self) -> int:
        return len(self.transactions)
