"""An input that is ready to cluster, and its HDF5 form."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.core.store import create_hdf5, open_hdf5
from mpiclope.data.codebook import Codebook, Field
from mpiclope.data.columns import Column, column_names
from mpiclope.data.transactions import Transactions
from mpiclope.options.reading import ReadOptions


class Source(NamedTuple):
    name: str  # as it was given
    size: int  # in bytes; 0 for a pipe


@dataclass(frozen=True)
class Dataset:
    transactions: Transactions
    codebook: Codebook
    truth: Column | None = None  # its values are distinct, and -1 is an unknown class
    identifiers: list[Column] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was decided and counted, a line each
    sources: list[Source] = field(default_factory=list)
    unseen: np.ndarray | None = None  # int32 [rows]: items left out because a stored codebook lacks them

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
        none = slice(0)
        return replace(
            self,
            transactions=self.transactions[none],
            truth=None if self.truth is None else self.truth.take(none),
            identifiers=[column.take(none) for column in self.identifiers],
            unseen=None if self.unseen is None else self.unseen[none],
        )

    def __len__(self) -> int:
        return len(self.transactions)

    @property
    def item_names(self) -> list[str]:
        return self.codebook.item_names

    @cached_property
    def digest(self) -> str:
        """The input's identity: the SHA-256 of all that the clustering sees."""
        rows = self.transactions
        digest = hashlib.sha256(f"{len(rows)} {rows.n_items}".encode())
        for array in (rows.starts, rows.items, rows.item_columns):
            digest.update(b"" if array is None else array.data)
        return digest.hexdigest()

    def save(self, path: Path) -> None:
        with create_hdf5(path, "dataset") as file:
            file["starts"] = self.transactions.starts
            narrowest = np.min_scalar_type(self.transactions.n_items)
            items = file.create_dataset("items", len(self.transactions.items), narrowest)
            for block in _blocks(len(items)):
                items[block] = self.transactions.items[block].astype(narrowest)
            file["origin"] = json.dumps({"notes": self.notes, "sources": self.sources})
            self.codebook.save(file.create_group("codebook"))
            if self.truth is not None:
                self.truth.save(file.create_group("truth"))
            for number, column in enumerate(self.identifiers):
                column.save(file.create_group(f"identifiers/{number}"))

    @classmethod
    def load(cls, path: Path) -> "Dataset":
        with open_hdf5(path, "dataset") as file:
            codebook, origin = Codebook.load(file["codebook"]), json.loads(file["origin"][()])
            starts, items = file["starts"][:], np.empty(len(file["items"]), np.int32)
            # Kernels do not check bounds.
            sound = starts[0] == 0 and starts[-1] == len(items) and (np.diff(starts) >= 0).all()
            for block in _blocks(len(items)):
                items[block] = stored = file["items"][block]
                sound = sound and stored.max() < len(codebook)
            if not sound:
                raise InputError(f"{path} is damaged: encode its input again")
            return cls(
                Transactions(starts, items, len(codebook), codebook.item_columns),
                codebook,
                Column.load(file["truth"]) if "truth" in file else None,
                [Column.load(file[f"identifiers/{n}"]) for n in range(len(file.get("identifiers", ())))],
                origin["notes"],
                [Source(*source) for source in origin["sources"]],
            )


def _blocks(length: int, step: int = 1 << 20) -> list[slice]:
    """HDF5 converts types slowly, and NumPy would hold a second copy."""
    return [slice(at, at + step) for at in range(0, length, step)]
