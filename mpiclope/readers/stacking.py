"""Joins columns end to end, and rows side by side."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from mpiclope.data.arrays import code_type, text_array, to_numpy
from mpiclope.data.columns import Column


def stack_columns(parts: Sequence[Column]) -> Column:
    """The parts' cells one after the other, under the first part's name."""
    if len(parts) == 1:
        return parts[0]
    if all(part.distinct and part.values.equals(parts[0].values) for part in parts):
        return replace(parts[0], codes=np.concatenate([part.codes for part in parts]))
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


def side_by_side(
    n_rows: int, starts: Sequence[np.ndarray | None], cells: Iterable[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The starts and cells of rows that are made of several parts. A part without starts has a cell a row."""
    singly = np.arange(n_rows + 1)
    bounds = [singly if own is None else own for own in starts]
    whole = sum(bounds, np.zeros(n_rows + 1, np.int64))
    joined, free = np.empty(whole[-1], np.int32), whole[:-1].copy()
    for own, part in zip(bounds, cells, strict=True):
        joined[np.repeat(free - own[:-1], lengths := np.diff(own)) + np.arange(len(part))] = part
        free += lengths
    return whole, joined
