"""Joins what was parsed in pieces: Arrow chunks, blocks of a file, or several files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mpiclope.readers.arrays import code_type, filled, text_array, to_arrow, to_numpy
from mpiclope.readers.columns import Column, as_text


def from_arrow(name: str, array: pa.Array | pa.ChunkedArray) -> Column:
    """Null and NaN are missing. Integers and floats stay numbers, and all else becomes text."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if pa.types.is_dictionary(kind):
        values = from_arrow(name, array.dictionary)
        codes = (
            values.codes.take(filled(array.indices.cast(pa.int32()), 0), mode="clip") if len(values) else 0
        )
        codes = np.where(to_numpy(array.is_valid()), codes, -1)
        return replace(values, codes=codes).take(slice(None))
    if pa.types.is_floating(kind):
        return from_numbers(name, filled(array, np.nan))
    if pa.types.is_integer(kind) and not array.null_count:
        return from_numbers(name, to_numpy(array))
    if pa.types.is_null(kind):
        return Column(name, np.full(len(array), -1, np.int8), text_array([]))
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return Column.of_texts(name, ("" if cell is None else as_text(cell) for cell in array.to_pylist()))
    encoded = (array.cast(pa.large_string()) if pa.types.is_string_view(kind) else array).dictionary_encode()
    values = encoded.dictionary
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        values = values.cast(pa.large_string())
    elif not pa.types.is_integer(kind):
        values = text_array(list(map(as_text, values.to_pylist())))
    return Column(name, filled(encoded.indices, -1).astype(code_type(len(values))), values)


def from_numbers(name: str, numbers: np.ndarray) -> Column:
    """NaN is missing."""
    if numbers.dtype.kind == "f":
        numbers = numbers.astype(np.float64, copy=False)
        present = ~np.isnan(numbers)
        codes = np.where(present, np.cumsum(present, dtype=code_type(len(numbers))) - 1, -1)
        column = Column(name, codes, to_arrow(numbers if present.all() else numbers[present]), distinct=False)
        head = numbers[:1000]
        return column if 2 * len(np.unique(head)) > len(head) else column.deduplicated()
    low, high = (int(numbers.min()), int(numbers.max())) if len(numbers) else (0, 0)
    numbers = numbers.astype(numbers.dtype.newbyteorder("="), copy=False)
    if high - low < min(max(len(numbers), 100), np.iinfo(numbers.dtype).max):
        codes = (numbers - low).astype(code_type(high - low + 1), copy=False)
        values = np.arange(high - low + 1, dtype=numbers.dtype) + low
        return Column(name, codes, to_arrow(values)).take(slice(None))
    return Column(name, np.arange(len(numbers)), to_arrow(numbers), distinct=False)


def stack_columns(parts: Sequence[Column]) -> Column:
    """One after the other, under the first one's name."""
    if len(parts) == 1:
        return parts[0]
    lists = [part.values for part in parts]
    if len({values.type for values in lists}) > 1:
        lists = [part.values if part.is_text else text_array(part.texts()) for part in parts]
    values, distinct = pa.concat_arrays(lists), all(part.distinct for part in parts)
    if distinct:
        encoded = values.dictionary_encode()
        numbers, values = to_numpy(encoded.indices), encoded.dictionary
    else:
        numbers = np.arange(len(values), dtype=code_type(len(values)))
    codes = np.empty(sum(map(len, parts)), code_type(len(values)))
    row = first = 0
    for part in parts:
        renumbered = numbers[first : first + len(part.values)].astype(codes.dtype)
        codes[row : row + len(part)] = part.spread(renumbered, -1)
        row, first = row + len(part), first + len(part.values)
    return replace(parts[0], codes=codes, values=values, distinct=distinct)
