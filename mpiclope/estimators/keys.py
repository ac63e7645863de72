"""The keys of long-form baskets, as X has them, so that labels can be joined back to it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from mpiclope.core.mpi import Ranks
from mpiclope.data.columns import Table
from mpiclope.data.dataset import InputDescription
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.carried import classes
from mpiclope.readers.formats.objects import parse_object

_Found = tuple[np.ndarray, np.ndarray] | None  # places among the texts that were asked for, and their cells


def basket_keys(
    ranks: Ranks, about: InputDescription, X: Any = None, own_only: bool = False
) -> np.ndarray | None:
    """Collective. All ranks' keys or `own_only`, as text if X has no columns. Several columns give tuples."""
    fields = [(at, field.name) for at, field in enumerate(about.codebook.fields) if field.role == "basket"]
    if not fields or len(about.identifiers) < len(fields):
        return None
    own = [np.array(column.cells().to_pylist(), object) for column in about.identifiers[: len(fields)]]
    keys = list(map(np.concatenate, zip(*([own] if own_only else ranks.allgather(own)), strict=True)))
    has_rows = _has_columns(X) and (own_only or ranks.is_root)
    for place, field in enumerate(fields):
        find = _finder(_column(X, *field), about.codebook.options) if has_rows else lambda _: None
        # A basket may be dealt to a rank that passed none of its lines, so each rank in turn asks all.
        for asker in range(ranks.size if own_only else 1):
            answers = list(filter(None, ranks.allgather(find(ranks.broadcast_object(keys[place], asker)))))
            if answers and (asker == ranks.rank or not own_only):
                found, cells = map(np.concatenate, zip(*answers, strict=True))
                keys[place] = np.empty(len(keys[place]), cells.dtype)
                keys[place][found] = cells
    return keys[0] if len(keys) == 1 else np.fromiter(zip(*keys, strict=True), object)


def _has_columns(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return X.ndim == 2 or bool(X.dtype.names)
    return hasattr(X, "shape") and hasattr(X, "columns")


def _column(X: Any, at: int, name: str) -> Any:
    """A table of X's own kind, with this column alone."""
    is_arrow, is_array = isinstance(X, pa.Table | pa.RecordBatch), isinstance(X, np.ndarray)
    names = list(map(str, X.column_names if is_arrow else (X.dtype.names or ()) if is_array else X.columns))
    at = names.index(name) if name in names else at
    if is_array and names:
        return X[names[at]][:, None]
    return X.select([at]) if is_arrow else getattr(X, "iloc", X)[:, [at]]


def _finder(column: Any, options: ReadOptions) -> Callable[[np.ndarray], _Found]:
    """Finds cells by the texts that they read as. A text has lost its cell's type and outer spaces."""
    table = parse_object(column, "table")
    assert isinstance(table, Table)
    read = classes(table.columns[0], options)
    lines = np.zeros(len(read.values) + 1, int)
    lines[read.codes] = np.arange(len(read))
    line_of = dict(zip(read.texts(), lines.tolist(), strict=False))

    def find(texts: np.ndarray) -> _Found:
        chosen = np.array([line_of.get(text, -1) for text in texts], int)
        found = np.flatnonzero(chosen >= 0)
        return (found, _cells(column, chosen[found])) if len(found) else None

    return find


def _cells(column: Any, lines: np.ndarray) -> np.ndarray:
    if isinstance(column, pa.Table | pa.RecordBatch):
        return np.asarray(column.column(0).take(lines))
    return np.asarray(getattr(column, "iloc", column)[lines, 0])
