"""Data that is already in Python: frames, arrays, lists, and iterables of baskets."""

import sys
from collections.abc import Iterable, Mapping, Set, Sized
from contextlib import suppress
from dataclasses import replace
from itertools import chain, filterfalse
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.mpi import Ranks
from mpiclope.data.arrays import number_values, starts_of, text_array, to_numpy
from mpiclope.data.columns import Baskets, Column, Parsed, Table, as_text, column_names
from mpiclope.readers.formats.typed_columns import from_arrow, from_arrow_table, from_numbers
from mpiclope.readers.parallel.threads import THREADED_ROWS, count_threads, in_threads


def is_from(data: Any, module: str, *classes: str) -> bool:
    """`isinstance` without importing the library: if it was never imported, it did not make the data."""
    return module in sys.modules and any(isinstance(data, getattr(sys.modules[module], c)) for c in classes)


def parse_object(data: Any, row_format: str | None, is_split: bool = False) -> Parsed:
    """`is_split` allows a row to be one string. `data` is never written to."""
    if is_from(data, "polars", "LazyFrame"):
        data = data.collect()
    is_collection = isinstance(data, Iterable) or hasattr(data, "__array__")
    if isinstance(data, str | bytes | Mapping) or not is_collection:
        raise InputError(f"expected a table, baskets or a sparse matrix, not {type(data).__name__}")
    if is_from(data, "pandas", "DataFrame"):
        return _from_frame(data, row_format)
    if is_from(data, "polars", "DataFrame") or isinstance(data, pa.Table | pa.RecordBatch):
        table = data.to_arrow() if hasattr(data, "to_arrow") else pa.table(data)
        return from_arrow_table(table, row_format)
    if is_from(data, "polars", "Series"):
        data = data.to_list()
    elif hasattr(data, "__array__"):
        data = np.where(data.mask, None, data.data) if np.ma.is_masked(data) else np.asarray(data)
        if data.ndim == 2:
            return from_matrix(data)
        if data.ndim != 1 or data.dtype.kind not in "OV" + "UT" * is_split:
            raise InputError(
                f"expected a 2-D array, not a {data.ndim}-D one: reshape your data to a row a record"
            )
        if data.dtype.names:
            return _table([_from_array(name, data[name]) for name in data.dtype.names], True)
    rows = list(data)
    if is_split and any(isinstance(row, str) for row in rows):
        return Table([_from_objects("col1", rows)], False)
    return _from_rows(rows, row_format)


def _table(columns: list[Column], named: bool) -> Table:
    if not columns:
        raise InputError("the table has no columns")
    return Table(columns, named)


def _from_frame(frame: Any, row_format: str | None) -> Parsed:
    """A single column of lists or sets holds baskets. Under integer labels, columns match by position."""
    named = not all(isinstance(label, Integral) for label in frame.columns)
    names = column_names(list(map(as_text, frame.columns)), frame.shape[1])
    series = {name: cells for name, (_, cells) in zip(names, frame.items(), strict=True)}
    objects = {name: cells for name, cells in series.items() if cells.dtype.kind == "O"}
    firsts = {name: next(filterfalse(_is_missing, cells.array), None) for name, cells in objects.items()}
    lists = [name for name, cell in firsts.items() if isinstance(cell, list | Set | np.ndarray)]
    if len(lists) != 1 or row_format == "table":
        return _table(list(map(_from_series, names, series.values())), named)
    baskets = _from_rows(series.pop(lists[0]).tolist(), "baskets")
    assert isinstance(baskets, Baskets)
    return replace(baskets, beside=Table(list(map(_from_series, series, series.values())), named))


def _from_series(name: str, series: Any) -> Column:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iufcbO":
        return _from_array(name, series.to_numpy())
    if series.dtype.kind in "iufM" or series.dtype.name.startswith(("str", "large_str")):
        return from_arrow(name, pa.array(series.array))
    codes, values = series.factorize()
    column = Column(name, codes, text_array(list(map(as_text, values.tolist()))), distinct=False)
    return replace(column.deduplicated(), nominal=series.dtype.name == "category")


def from_matrix(matrix: np.ndarray) -> Table:
    # Gathering one column of a tall matrix would pull all of it through the cache each time.
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    for at in range(0, len(matrix), 512):
        columns[:, at : at + 512] = matrix[at : at + 512].T
    pairs = zip(column_names([], len(columns)), columns, strict=True)
    threads = count_threads(Ranks()) if len(matrix) >= THREADED_ROWS else 1
    return _table(list(in_threads(lambda pair: _from_array(*pair), pairs, threads)), False)


def _from_array(name: str, cells: np.ndarray) -> Column:
    cells = np.ascontiguousarray(cells)
    if cells.dtype.kind == "c":
        raise InputError("Complex data not supported")
    if cells.dtype.kind in "iuf":
        return from_numbers(name, cells)
    if cells.dtype.kind == "U" and len(cells) and (codes := cells.view(np.uint32)).max() < 128:
        return _from_ascii(name, codes.astype(np.uint8).reshape(len(cells), -1))
    if cells.dtype.kind in "MbU":
        with suppress(UnicodeError):  # which the slower way names
            return from_arrow(name, pa.array(cells.astype("M8[us]") if cells.dtype.kind == "M" else cells))
    return _from_objects(name, cells.tolist())


def _from_ascii(name: str, letters: np.ndarray) -> Column:
    """From a matrix with a cell's letters in each row, padded with NULs. Arrow's own way is far slower."""
    cells = pa.Array.from_buffers(pa.binary(letters.shape[1]), len(letters), [None, pa.py_buffer(letters)])
    encoded = cells.dictionary_encode()
    texts = [value.rstrip(b"\0").decode() for value in encoded.dictionary.to_pylist()]
    return Column(name, to_numpy(encoded.indices), text_array(texts))


def _from_objects(name: str, cells: list[Any]) -> Column:
    """A column of any Python values. Two count as equal when their texts are."""
    try:
        codes, values = number_values(cells)
        # A dict takes True for 1 and False for 0, but their texts differ.
        if not {0, 1}.isdisjoint(values) and not {bool, np.bool_}.isdisjoint(map(type, cells)):
            codes, pairs = number_values(zip(map(type, cells), cells, strict=True))
            values = [value for _, value in pairs]
    except TypeError:  # a cell that cannot be hashed
        codes, values = np.arange(len(cells)), [c.tolist() if type(c) is np.ndarray else c for c in cells]
    texts = [v if type(v) is str else "" if _is_missing(v) else as_text(v) for v in values]
    return Column(name, codes, text_array(texts), distinct=False).deduplicated()


def _is_missing(value: Any) -> bool:
    is_nan = np.isscalar(value) and value != value
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _from_rows(rows: list[Any], row_format: str | None) -> Parsed:
    kinds = set(map(type, rows))
    if any(issubclass(kind, str | bytes) for kind in kinds):
        raise InputError(
            "a row must be a list or a set of values, not one string: give split=, or split it first"
        )
    if rows and all(issubclass(kind, Mapping) for kind in kinds):
        if row_format == "baskets":
            return _from_rows([[key for key in row if row[key]] for row in rows], row_format)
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
    if is_table and row_format != "baskets":
        names = column_names([], width)
        return _table([_from_objects(name, cells[at::width]) for at, name in enumerate(names)], False)
    return Baskets(starts_of(lengths), _from_objects("item", cells))


def _as_row(row: Any) -> list[Any]:
    if isinstance(row, Iterable):
        return list(row)
    if _is_missing(row):
        return []
    raise InputError(f"a row must be a list or a set of values, not {type(row).__name__}: reshape your data")
