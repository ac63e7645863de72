"""The keys of long-form baskets, in the type that X has them, so that labels can be joined back to it."""

from typing import Any

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.data.dataset import InputDescription


def basket_keys(
    ranks: Ranks, about: InputDescription, X: Any = None, own_only: bool = False
) -> np.ndarray | None:
    """Collective. All ranks' keys or `own_only`, as text if there is no X. Several columns give tuples."""
    fields = [(at, field.name) for at, field in enumerate(about.codebook.fields) if field.role == "basket"]
    if not fields or len(about.identifiers) < len(fields):
        return None
    has_rows = X is not None and (own_only or ranks.is_root)
    typed = ranks.allgather([_kind(X, *field) for field in fields if has_rows])
    kinds = next(filter(None, typed), [np.dtype(object)] * len(fields))
    own = [np.array(column.cells().to_pylist(), object) for column in about.identifiers[: len(fields)]]
    texts = map(np.concatenate, zip(*([own] if own_only else ranks.allgather(own)), strict=True))
    keys = [cells.astype(kind) for cells, kind in zip(texts, kinds, strict=True)]
    return keys[0] if len(keys) == 1 else np.fromiter(zip(*keys, strict=True), object)


def _kind(X: Any, at: int, name: str) -> np.dtype:
    """The type of a column of numbers or dates, and else `object`."""
    if not hasattr(X, "shape"):
        return np.dtype(object)
    names = list(map(str, getattr(X, "columns", ())))
    at = names.index(name) if name in names else at
    cells = X.iloc[:, at] if hasattr(X, "iloc") else X[:, at]
    kind = np.asarray(cells).dtype
    return kind if kind.kind in "iufM" else np.dtype(object)
