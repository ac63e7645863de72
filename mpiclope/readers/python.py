"""Data that is already in Python: frames, arrays, lists, iterables of baskets and sparse matrices."""

import sys
from collections.abc import Iterable, Mapping, Set, Sized
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.data.arrays import number_values, starts_of, text_array, to_numpy
from mpiclope.data.codebook import Codebook
from mpiclope.data.columns import Baskets, Column, Table, as_text, column_names
from mpiclope.data.dataset import Dataset
from mpiclope.options.reading import NO_OPTIONS, ReadOptions
from mpiclope.readers.sparse import read_sparse
from mpiclope.readers.threads import in_threads
from mpiclope.readers.to_dataset import renumbered, to_dataset, with_stored
from mpiclope.readers.typed_columns import from_arrow, from_arrow_table, from_numbers


def read_python(
    data: Any, options: ReadOptions = NO_OPTIONS, *, known: Codebook | None = None, grow: bool = False
) -> Dataset:
    """`known` and `grow` are as for `files.read_files`. `data` is never written to."""
    if _is(data, "scipy.sparse", "sparray", "spmatrix"):
        dataset = read_sparse(data, options)
        if known is not None and not grow and known.matrix_width not in (None, data.shape[1]):
            raise InputError(
                f"the matrix has {data.shape[1]} columns, but the run was fitted on {known.matrix_width}"
            )
        return dataset if known is None else renumbered(dataset, known, grow)
    asked, options = options, with_stored(options, known)
    parsed = _parse(data, options.format)
    if known is not None and known.matrix_width and asked.format is None and isinstance(parsed, Table):
        from scipy.sparse import csr_array  # the dense form of what was fitted

        return read_python(csr_array(np.asarray(data, float)), asked, known=known, grow=grow)
    if isinstance(parsed, Baskets) and options.format in ("table", "long"):
        raise InputError("a table needs rows of one length, as lists or tuples")
    layout = "baskets" if isinstance(parsed, Baskets) else options.format or "table"
    return to_dataset(parsed, replace(options, format=layout), known, grow)


def to_table(data: Any) -> Table:
    parsed = _parse(data, "table")
    if isinstance(parsed, Baskets):
        raise InputError("a table needs rows of one length, as lists or tuples")
    return parsed


def _is(data: Any, module: str, *classes: str) -> bool:
    """A library that was never imported cannot have made the data."""
    return module in sys.modules and isinstance(
        data, tuple(getattr(sys.modules[module], name) for name in classes)
    )


def _parse(data: Any, layout: str | None) -> Table | Baskets:
    if _is(data, "polars", "LazyFrame"):
        data = data.collect()
    if isinstance(data, str | bytes | Mapping) or not (
        isinstance(data, Iterable) or hasattr(data, "__array__")
    ):
        raise InputError(f"expected a table, baskets or a sparse matrix, not {type(data).__name__}")
    if _is(data, "pandas", "DataFrame"):
        return _from_frame(data)
    if _is(data, "polars", "DataFrame") or isinstance(data, pa.Table | pa.RecordBatch):
        table = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
        return from_arrow_table(table.schema, table.columns, table.column_names)
    if _is(data, "polars", "Series"):
        data = data.to_list()
    elif hasattr(data, "__array__"):
        data = np.where(data.mask, None, data.data) if np.ma.is_masked(data) else np.asarray(data)
        if data.ndim == 2:
            return _from_matrix(data)
        if data.ndim != 1 or data.dtype.kind not in "OV":
            raise InputError(
                f"expected a 2-D array, not a {data.ndim}-D one: reshape your data to a row a record"
            )
        if data.dtype.names:
            return _table([_from_array(name, data[name]) for name in data.dtype.names], True)
    return _from_rows(list(data), layout)


def _table(columns: list[Column], named: bool) -> Table:
    if not columns:
        raise InputError("the table has no columns")
    return Table(columns, named)


def _from_frame(frame: Any) -> Table | Baskets:
    """A lone column of lists or sets holds baskets. Labels 0, 1, 2 name columns, but match by position."""
    named = not all(isinstance(label, Integral) for label in frame.columns)
    names = column_names(list(map(as_text, frame.columns)), frame.shape[1])
    series = {name: cells for name, (_, cells) in zip(names, frame.items(), strict=True)}
    lists = [
        name for name in names if len(frame) and isinstance(series[name].iloc[0], list | Set | np.ndarray)
    ]
    if len(lists) != 1:
        return _table(list(map(_from_series, names, series.values())), named)
    baskets = _from_rows(series.pop(lists[0]).tolist(), "baskets")
    assert isinstance(baskets, Baskets)
    return replace(baskets, beside=Table(list(map(_from_series, series, series.values())), named))


def _from_series(name: str, series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iufcbO":
        return _from_array(name, series.to_numpy())
    if series.dtype.kind in "iuf" or series.dtype.name.startswith(("str", "large_str")):
        return from_arrow(name, pa.array(series.array))
    codes, values = series.factorize()
    column = Column(name, codes, text_array(list(map(as_text, values.tolist()))), distinct=False)
    return replace(column.deduplicated(), nominal=series.dtype.name == "category")


def _from_matrix(matrix: np.ndarray) -> Table:
    # Gathering one column of a tall matrix would pull all of it through the cache each time.
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    for at in range(0, len(matrix), 512):
        columns[:, at : at + 512] = matrix[at : at + 512].T
    pairs = zip(column_names([], len(columns)), columns, strict=True)
    return _table(list(in_threads(lambda pair: _from_array(*pair), pairs, len(matrix))), False)


def _from_array(name: str, cells: np.ndarray) -> Column:
    cells = np.ascontiguousarray(cells)
    if cells.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if cells.dtype.kind in "iuf":
        return from_numbers(name, cells)
    if cells.dtype.kind == "b":
        return Column(name, cells.astype(np.int8), text_array(["False", "True"])).take(slice(None))
    if cells.dtype.kind == "U" and len(cells) and (codes := cells.view(np.uint32)).max() < 128:
        return _from_ascii(name, codes.astype(np.uint8).reshape(len(cells), -1))
    return _from_objects(name, cells.tolist())


def _from_ascii(name: str, letters: np.ndarray) -> Column:
    """Rows of letters that are padded with NULs."""
    cells = pa.Array.from_buffers(pa.binary(letters.shape[1]), len(letters), [None, pa.py_buffer(letters)])
    encoded = cells.dictionary_encode()
    texts = [value.rstrip(b"\0").decode() for value in encoded.dictionary.to_pylist()]
    return Column(name, to_numpy(encoded.indices), text_array(texts))


def _from_objects(name: str, cells: list[Any]) -> Column:
    """Values are equal when their texts are."""
    try:
        codes, values = number_values(cells)
        # To a dict, True is 1 and False is 0.
        if not {0, 1}.isdisjoint(values) and not {bool, np.bool_}.isdisjoint(map(type, cells)):
            codes, pairs = number_values(zip(map(type, cells), cells, strict=True))
            values = [value for _, value in pairs]
    except TypeError:  # a cell that cannot be hashed
        codes, values = np.arange(len(cells)), cells
    texts = [
        value if type(value) is str else "" if _is_missing(value) else as_text(value) for value in values
    ]
    return Column(name, codes, text_array(texts), distinct=False).deduplicated()


def _is_missing(value: Any) -> bool:
    return (
        value is None
        or type(value).__name__ in ("NAType", "NaTType")
        or (np.isscalar(value) and value != value)
    )


def _from_rows(rows: list[Any], layout: str | None) -> Table | Baskets:
    kinds = set(map(type, rows))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        raise InputError("a row must be a list or a set of values, not one string: split it first")
    if rows and all(issubclass(kind, Mapping) for kind in kinds):
        if layout == "baskets":
            return _from_rows([[key for key in row if row[key]] for row in rows], layout)
        keys = list(dict.fromkeys(chain.from_iterable(rows)))
        names = column_names(list(map(as_text, keys)), len(keys))
        pairs = zip(names, keys, strict=True)
        return _table([_from_objects(name, [row.get(key) for row in rows]) for name, key in pairs], True)
    if not all(issubclass(kind, Sized) for kind in kinds):
        rows = [row if isinstance(row, Sized) else _as_row(row) for row in rows]
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    cells = list(chain.from_iterable(rows))
    width = int(lengths.max(initial=0))
    is_table = width and lengths.min() == width and not any(issubclass(kind, Set) for kind in kinds)
    if is_table and layout != "baskets":
        names = column_names([], width)
        return _table([_from_objects(name, cells[at::width]) for at, name in enumerate(names)], False)
    return Baskets(starts_of(lengths), _from_objects("item", cells))


def _as_row(row: Any) -> list[Any]:
    if isinstance(row, Iterable):
        return list(row)
    if _is_missing(row):
        return []
    raise InputError(f"a row must be a list or a set of values, not {type(row).__name__}: reshape your data")
