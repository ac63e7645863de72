"""Joins what was parsed in pieces: the chunks of a file or of an Arrow array, or several files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mpiclope.core.errors import InputError
from mpiclope.core.text import listed
from mpiclope.data.arrays import code_type, starts_of, text_array, to_numpy
from mpiclope.data.columns import Baskets, Column, Table, plain


def stack_columns(parts: Sequence[Column]) -> Column:
    """The parts' cells one after the other, under the first part's name."""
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


def stack_baskets(parts: Sequence[Baskets]) -> Baskets:
    starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
    return replace(parts[0], starts=starts, cells=stack_columns([part.cells for part in parts]))


def stack_tables(parts: Sequence[Table], sources: Sequence[str]) -> Table:
    """Columns are matched by name where both tables have names, and else by position."""
    first, matched = parts[0], [parts[0].columns]
    for part, source in zip(parts[1:], sources[1:], strict=True):
        columns = part.columns
        if first.named and part.named and part.names != first.names:
            by_name = {plain(column.name): column for column in columns}
            if lacking := [name for name in first.names if plain(name) not in by_name]:
                raise InputError(f"{source} lacks columns that {sources[0]} has: {listed(lacking)}")
            columns = [by_name[plain(name)] for name in first.names]
        if len(part.columns) != (width := len(first.columns)):
            raise InputError(f"{source} has {len(part.columns)} columns, but {sources[0]} has {width}")
        matched.append(columns)
    return replace(first, columns=[stack_columns(column) for column in zip(*matched, strict=True)])
