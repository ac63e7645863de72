"""SciPy sparse matrices: a row is a basket of the columns where it is not zero."""

from dataclasses import replace
from typing import Any

import numpy as np

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.data.codebook import Codebook
from mpiclope.data.dataset import Dataset
from mpiclope.data.transactions import Transactions
from mpiclope.options.reading import ReadOptions
from mpiclope.readers.parallel.own_rows import agreed_width

_OPTIONS = ReadOptions(format="baskets")
_MOST_UNUSED_COLUMNS = 1 << 16


def read_sparse(ranks: Ranks, matrix: Any, options: ReadOptions) -> Dataset:
    """Collective. The items of a clean CSR matrix are its own `indices`, never copied or written to."""
    from scipy.sparse import csr_array, issparse

    width = agreed_width(ranks, matrix)
    matrix = matrix if issparse(matrix) else csr_array(matrix if len(matrix) else (0, width))
    rows = ranks.together(lambda: _clean(matrix, options))
    items, keys = rows.indices[: rows.nnz], range(width)
    codebook = Codebook(_OPTIONS, keys, matrix_width=width)
    n_entries = sum(ranks.allgather(len(items)))
    if width > max(n_entries, _MOST_UNUSED_COLUMNS):  # hashed features would cost memory
        used = np.unique(np.concatenate(ranks.allgather(np.unique(items))))
        items, codebook = used.searchsorted(items), replace(codebook, keys=used)
    starts, items = np.require(rows.indptr, np.int64, ["C", "W"]), np.require(items, np.int32, ["C", "W"])
    return Dataset(Transactions(starts, items, len(codebook)), codebook)


def _clean(matrix: Any, options: ReadOptions) -> Any:
    if options.columns or options.format not in (None, "baskets") or options.missing == "item":
        raise InputError("a sparse matrix is read as baskets, a column an item: table options do not apply")
    if matrix.ndim != 2:
        raise InputError(f"a sparse input needs 2 dimensions, not {matrix.ndim}")
    rows, width = matrix.tocsr(), matrix.shape[1]
    if (rows.indptr[1:] < rows.indptr[:-1]).any() or not _in_bounds(rows.indices[: rows.nnz], width):
        raise InputError("the sparse matrix is damaged: its indices do not fit its shape")
    if not (rows.has_canonical_format and _all_present(rows.data[: rows.nnz])):
        rows = rows.copy()
        rows.sum_duplicates()
        rows.data[rows.data != rows.data] = 0
        rows.eliminate_zeros()
    return rows


def _in_bounds(indices: np.ndarray, width: int) -> bool:
    """Neither SciPy nor the kernels check this. Viewed as unsigned, a negative index is a huge one."""
    return not len(indices) or int(indices.view(f"u{indices.itemsize}").max()) < width


def _all_present(data: np.ndarray) -> bool:
    """Whether there is no zero and no NaN. A positive minimum shows that in one pass."""
    return not len(data) or bool(data.min() > 0 or (data.all() and (data == data).all()))
