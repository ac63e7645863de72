"""Converts between rows of item numbers and the packed rows of `data/packed.py`."""

import numpy as np

from mpiclope.core.jit import lean_kernel
from mpiclope.kernels.bits import take_marks, unsigned


@lean_kernel
def pack(
    starts: np.ndarray,
    items: np.ndarray,
    word_of: np.ndarray,
    bits_of: np.ndarray,
    mask_of: np.ndarray,
    words: np.ndarray,
) -> bool:
    """Puts each row's items in the zeroed uint32 [row, word] `words`. False if two are of one column."""
    clashes = np.uint32(0)
    for t in range(len(words)):
        for place in range(unsigned(starts[t]), unsigned(starts[t + 1])):
            item = np.uint32(items[place])
            word = np.uint32(word_of[item])
            clashes |= words[unsigned(t), word] & mask_of[item]
            words[unsigned(t), word] |= bits_of[item]
    return clashes == 0


@lean_kernel
def unpack(words: np.ndarray, fields: np.ndarray, items_of: np.ndarray, items: np.ndarray) -> None:
    """Lists the items of all rows. A missing cell is written and then overwritten, so leave a place spare."""
    end = unsigned(0)
    for t in range(len(words)):
        row = words[t]
        for column in range(len(fields)):
            field = fields[column]
            code = row[field.word] >> field.shift & field.mask
            items[end] = items_of[unsigned(field.first + code)]
            end += unsigned(code != 0)


@lean_kernel
def unpack_to_bits(
    words: np.ndarray, fields: np.ndarray, bit_of: np.ndarray, marks: np.ndarray, rows: np.ndarray
) -> None:
    """`unpack` and then `table.pack_rows`, without listing the items. `bit_of` is indexed as `items_of` is.

    Only the first half of `marks` is read. A missing cell's bit lies in the second, which saves a branch.
    """
    n_marks = unsigned(64 * rows.shape[1])
    at_once = len(marks) // (2 * 64 * rows.shape[1])
    for first in range(0, len(rows), at_once):
        some, n_rows = words[first:], unsigned(min(at_once, len(rows) - first))
        for column in range(len(fields)):
            word, shift, mask = fields[column].word, fields[column].shift, fields[column].mask
            bits = bit_of[fields[column].first :]
            for t in range(n_rows):
                marks[t * n_marks + bits[some[t, word] >> shift & mask]] = 255
        for t in range(n_rows):
            for place in range(unsigned(rows.shape[1])):
                rows[unsigned(first) + t, place] = take_marks(marks, t * unsigned(rows.shape[1]) + place)
