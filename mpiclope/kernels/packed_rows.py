"""Converts between rows of item numbers and the packed rows of `data/packed.py`."""

import numpy as np

from mpiclope.core.jit import lean_kernel
from mpiclope.kernels.bits import unsigned


@lean_kernel
def pack(
    starts: np.ndarray, items: np.ndarray, word_of: np.ndarray, bits_of: np.ndarray, words: np.ndarray
) -> None:
    """Sets the bits of each row's items in the zeroed uint32 [row, word] `words`."""
    for t in range(len(words)):
        for place in range(unsigned(starts[t]), unsigned(starts[t + 1])):
            item = np.uint32(items[place])
            words[unsigned(t), np.uint32(word_of[item])] |= bits_of[item]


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
