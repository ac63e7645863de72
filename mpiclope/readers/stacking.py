"""Joins what was parsed in pieces: the chunks of a file or of an Arrow array, or several files."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from mpiclope.data.arrays import code_type, starts_of, text_array, to_numpy
from mpiclope.data.columns import Column, Table, Tally


def stack_columns(parts: Sequence[Column]) -> Column:
    """The parts' cells one after the other, under the first part's name."""
    if len(parts) == 1:
        return parts[0]
    lists = [part.values for part in parts if len(part.values)] or [parts[0].values]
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


def stacked(parts: Sequence[Any]) -> Any:
    """Tables, or baskets, with the same columns."""
    if len(parts) == 1:
        return parts[0]
    first, tally = parts[0], sum((part.tally for part in parts), Tally())
    if isinstance(first, Table):
        columns = zip(*(part.columns for part in parts), strict=True)
        return Table(list(map(stack_columns, columns)), first.named, tally)
    starts = starts_of(np.concatenate([np.diff(part.starts) for part in parts]))
    cells, beside = stack_columns([part.cells for part in parts]), stacked([part.beside for part in parts])
    described = dict(ChainMap(*(part.descriptions for part in parts)))
    return replace(first, starts=starts, cells=cells, beside=beside, tally=tally, descriptions=described)
