"""Converts between Arrow, NumPy and Python. pyarrow's own conversions import pandas, which takes 0.4 s."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from mpiclope.core.errors import InputError


def to_numpy(array: pa.Array) -> np.ndarray:
    """A read-only view of numbers, or a copy of booleans. What stands at a null is undefined."""
    if types.is_boolean(array.type):
        return _bits(array, 1)
    kind = "f" if types.is_floating(array.type) else "u" if types.is_unsigned_integer(array.type) else "i"
    dtype = f"{kind}{array.type.byte_width}"
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def filled(array: pa.Array, null: float) -> np.ndarray:
    """`to_numpy`, with `null` at the nulls."""
    return np.where(_bits(array, 0), to_numpy(array), null) if array.null_count else to_numpy(array)


def _bits(array: pa.Array, buffer: int) -> np.ndarray:
    packed = np.frombuffer(array.buffers()[buffer] or b"", np.uint8)
    return np.unpackbits(packed, bitorder="little")[array.offset : array.offset + len(array)].view(bool)


def to_arrow(numbers: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    data = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [bitmap, data])


def text_array(texts: Sequence[str]) -> pa.Array:
    try:
        encoded = list(map(str.encode, texts))
    except UnicodeEncodeError as error:
        raise InputError(f"the value {error.object[:40]!a} is not valid Unicode") from None
    offsets = pa.py_buffer(starts_of(np.fromiter(map(len, encoded), np.int64, len(encoded))))
    return pa.LargeStringArray.from_buffers(len(texts), offsets, pa.py_buffer(b"".join(encoded)))


def text_buffers(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and data of a large_string array, whose text i is `data[offsets[i]:offsets[i + 1]]`."""
    offsets = np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)
    return offsets, np.frombuffer(texts.buffers()[2] or b"", np.uint8, offsets[-1])


def are_tidy(texts: pa.Array) -> bool:
    """Whether the texts are surely ASCII, with no space at either end."""
    offsets, data = text_buffers(texts)
    ends = data.take(np.append(offsets[:-1], offsets[1:] - 1), mode="clip") if len(data) else data
    return bool(data.max(initial=0) < 128 and ends.min(initial=127) > ord(" "))


def starts_of(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def code_type(n_values: int) -> np.dtype:
    """The narrowest integer type that holds -1 to `n_values`."""
    return np.min_scalar_type(-max(n_values, 0) - 1)


def number_values(cells: Iterable[Hashable]) -> tuple[np.ndarray, list[Any]]:
    """A code for each cell, and the distinct values in order of first appearance."""
    codes: dict[Hashable, int] = defaultdict(count().__next__)
    return np.fromiter(map(codes.__getitem__, cells), np.int32), list(codes)
