"""An input that is ready to cluster, and what is kept of it in a result."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.codebook import Codebook, Field
from mpiclope.data.columns import Column, Measure, column_names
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

    transactions: Transactions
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

    @staticmethod
    def read_on_root(ranks: Ranks, read: Callable[[], "Dataset"]) -> "Dataset":
        """Collective. The root runs local `read` and owns every row. The others get all but the rows."""
        with ranks.clock.phase("read"):
            return ranks.keep_on_root(read, Dataset.without_rows)

    def without_rows(self) -> "Dataset":
        unseen = None if self.unseen is None else self.unseen[:0]
        about = self.description
        return replace(
            self,
            transactions=self.transactions[:0],
            truth=None if about.truth is None else _without_cells(about.truth),
            identifiers=[column.take(slice(0)) for column in about.identifiers],
            unseen=unseen,
            row_weights=None if self.row_weights is None else self.row_weights[:0],
            profiles=[
                _without_cells(c) if isinstance(c, Column) else c.take(slice(0)) for c in self.profiles
            ],
        )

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

    @cached_property
    def digest(self) -> str:
        """The input's identity: the SHA-256 of all that the clustering sees."""
        rows = self.transactions
        digest = hashlib.sha256(f"{len(rows)} {rows.n_items}".encode())
        for array in (rows.starts, rows.items, rows.item_columns):
            digest.update(b"" if array is None else array.data)
        return digest.hexdigest()


def _without_cells(column: Column) -> Column:
    return replace(column, codes=column.codes[:0])
