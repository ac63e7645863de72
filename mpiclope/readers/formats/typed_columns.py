"""Makes columns from Arrow and NumPy arrays, whose cells have a type and need no parsing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mpiclope.data.arrays import code_type, filled, starts_of, text_array, to_arrow, to_numpy
from mpiclope.data.columns import Baskets, Column, Parsed, Table, as_text, column_names
from mpiclope.readers.stacking import stack_columns


def from_arrow(name: str, array: pa.Array | pa.ChunkedArray) -> Column:
    """Null and NaN are missing. Integers and floats stay numbers, and all else becomes text."""
    kind = array.type
    if isinstance(array, pa.ChunkedArray):
        return stack_columns([from_arrow(name, chunk) for chunk in array.chunks or [pa.nulls(0)]])
    if pa.types.is_dictionary(kind):
        values = from_arrow(name, array.dictionary).deduplicated()
        indices = filled(array.indices.cast(pa.int32()), -1)
        codes = np.append(values.codes, values.codes.dtype.type(-1))[indices]
        return replace(values, codes=codes).pruned()
    if pa.types.is_floating(kind):
        return from_numbers(name, filled(array, np.nan))
    if pa.types.is_integer(kind) and not array.null_count:
        return from_numbers(name, to_numpy(array))
    if pa.types.is_null(kind):
        return Column.filled_with(name, "", len(array))
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return Column.of_texts(name, ("" if cell is None else as_text(cell) for cell in array.to_pylist()))
    if pa.types.is_temporal(kind):
        array = _written_times(array)
    if pa.types.is_string(kind):  # pyarrow 17 cannot cast a string_view, which is coded as any other type
        array = array.cast(pa.large_string())
    if pa.types.is_large_string(array.type) and not array.null_count and len(array[:1000].unique()) > 900:
        return Column(name, np.arange(len(array), dtype=np.int32), array, distinct=False)
    encoded = array.dictionary_encode()
    values = encoded.dictionary
    if not (pa.types.is_large_string(values.type) or pa.types.is_integer(kind)):
        values = text_array(list(map(as_text, values.to_pylist())))
    return Column(name, filled(encoded.indices, -1).astype(code_type(len(values))), values)


def _written_times(times: pa.Array) -> pa.Array:
    """As pandas writes them to CSV, but in UTC. Python's own types cannot hold nanoseconds."""
    import pyarrow.compute as pc

    if pa.types.is_duration(times.type):
        return times.cast(pa.duration("us"), safe=False)
    naive = times.cast(pa.timestamp(times.type.unit)) if pa.types.is_timestamp(times.type) else times
    return pc.replace_substring_regex(naive.cast(pa.large_string()), r" 00:00:00(\.0+)?$|\.0+$", "")


def from_numbers(name: str, numbers: np.ndarray) -> Column:
    """A column of numbers, in which NaN is missing."""
    if numbers.dtype.kind == "f":
        numbers = numbers.astype(np.float32 if numbers.itemsize == 4 else np.float64, copy=False)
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
        return Column(name, codes, to_arrow(values)).pruned()
    return Column(name, np.arange(len(numbers)), to_arrow(numbers), distinct=False)


def from_arrow_table(table: pa.Table, row_format: str | None, nominal: Sequence[bool] = ()) -> Parsed:
    """A single column of lists holds baskets, unless a table is asked for."""
    names = column_names(list(map(as_text, table.column_names)), table.num_columns)
    nominal = nominal or [pa.types.is_dictionary(kind) for kind in table.schema.types]
    lists = [at for at, kind in enumerate(table.schema.types) if hasattr(kind, "value_field")]
    lists = [] if row_format == "table" else lists
    others = (at for at in range(len(names)) if [at] != lists)
    columns = [replace(from_arrow(names[at], table.column(at)), nominal=nominal[at]) for at in others]
    if len(lists) != 1:
        return Table(columns, True)
    import pyarrow.compute as pc

    rows = table.column(lists[0])
    lengths = [filled(chunk, 0) for chunk in pc.list_value_length(rows).chunks]
    starts = starts_of(np.concatenate([np.empty(0, int), *lengths]))
    return Baskets(starts, from_arrow("item", pc.list_flatten(rows)), Table(columns, True))
