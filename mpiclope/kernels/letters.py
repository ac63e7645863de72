"""What ranks tell one another when rows are dealt. In each round a rank sends one *letter* to all.

A letter is a head and then *notes*. A note says where a row is now guessed to go, and ends with the row's
cells. Letters travel through a function that the kernel is handed, since going back to Python for every
round would cost more than a short window takes.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mpiclope.core.jit import inline
from mpiclope.kernels.bits import unsigned

N_BYTES, N_NOTES, N_NEW, EFFORT = range(4)  # the int32 of a head
ROW, HOME, TARGET, N_CELLS = range(4)  # the int32 of a note
HEAD_BYTES = NOTE_BYTES = 16
NEW_SLOT = -2  # as a note's target: the row starts a cluster


class Mail(NamedTuple):
    """Letters, as two views of the same bytes."""

    numbers: np.ndarray  # int32
    cells: np.ndarray  # of the layout's type

    def with_room(self, n_bytes: int) -> "Mail":
        if n_bytes <= self.numbers.nbytes:
            return self
        numbers = np.zeros(n_bytes // 4 * 2, np.int32)
        numbers[: len(self.numbers)] = self.numbers
        return Mail(numbers, numbers.view(self.cells.dtype))


class Courier(NamedTuple):
    """Addresses of C functions, and the handles that they take."""

    allgather: int  # (own, n_bytes, kind, everyones, n_bytes, kind, group), which returns 0; none if alone
    kind: int
    group: int
    clock_gettime: int
    clock: int
    timespec: np.ndarray  # int64 [2], scratch


@inline
def write_note(outbox: Mail, t: int, home: int, target: int, row: np.ndarray) -> None:
    head = outbox.numbers
    note = head[unsigned(head[N_BYTES]) // unsigned(4) :]
    note[ROW], note[HOME], note[TARGET], note[N_CELLS] = t, home, target, len(row)
    first_cell = unsigned(head[N_BYTES] + NOTE_BYTES) // unsigned(row.itemsize)
    for place in range(unsigned(len(row))):
        outbox.cells[first_cell + place] = row[place]
    head[N_BYTES] += NOTE_BYTES + len(row) * row.itemsize
    head[N_NOTES] += 1
    head[N_NEW] += target == NEW_SLOT


@inline
def exchange(courier: Courier, outbox: Mail, inbox: Mail, offset: int, stride: int) -> bool:
    """Rank p's letter, cut to `stride` bytes, arrives at byte `offset + p * stride`. False if it fails."""
    if not courier.allgather:
        for place in range(unsigned(stride // 4)):
            inbox.numbers[unsigned(offset // 4) + place] = outbox.numbers[place]
        return True
    own, everyones = np.int64(outbox.numbers.ctypes.data), np.int64(inbox.numbers.ctypes.data) + offset
    return (
        _call(courier.allgather, (own, stride, courier.kind, everyones, stride, courier.kind, courier.group))
        == 0
    )


@inline
def read_heads(letters: np.ndarray, stride: int) -> tuple[int, int, int, int, int]:
    """Of all letters: the most bytes, the notes, the new clusters, and the total and the highest effort."""
    longest = n_notes = n_new = total = highest = 0
    for head in range(0, len(letters), stride // 4):
        longest, n_notes = max(longest, letters[head + N_BYTES]), n_notes + letters[head + N_NOTES]
        total, highest = total + letters[head + EFFORT], max(highest, letters[head + EFFORT])
        n_new += letters[head + N_NEW]
    return longest, n_notes, n_new, total, highest


@inline
def seconds_now(courier: Courier) -> float:
    _call(courier.clock_gettime, (courier.clock, np.int64(courier.timespec.ctypes.data)))
    return courier.timespec[0] + 1e-9 * courier.timespec[1]


@intrinsic
def _call(_typing: Any, function: Any, words: Any) -> Any:
    """Calls a C function that returns an int. On 64-bit machines, ints and pointers are passed alike."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        values = [builder.extract_value(args[1], place) for place in range(words.count)]
        kind = ir.FunctionType(ir.IntType(32), [value.type for value in values])
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), values)

    return types.int32(function, words), emit
