"""Carries the notes of `kernels/by_rows.py` between ranks: one Allgather a round, as a rule."""

import numpy as np

from mpiclope.core.mpi import Ranks
from mpiclope.kernels.by_rows import HEAD_BYTES, N_BYTES, NOTE_BYTES, Mail, read_heads
from mpiclope.kernels.steps import extended

_LEAST_LETTER = 512  # bytes; a shorter message is no quicker


class Post:
    """The inbox keeps all the letters of a window, since a row's move may be made again in any round."""

    def __init__(self, ranks: Ranks, cell_type: np.dtype) -> None:
        self._ranks = ranks
        self.inbox = self.outbox = Mail(np.zeros(0, np.int32), np.zeros(0, cell_type))
        self.make_room(0, 0)
        self.outbox.numbers[N_BYTES] = HEAD_BYTES
        self.offset = self.stride = self.end = (
            0  # in the inbox, rank p's last letter is at offset + p * stride
        )
        self._bytes_a_row = 0.0  # of the longest letter of the last window's first round

    def make_room(self, n_rows: int, row_bytes: int) -> None:
        """Local. For a note on each of so many rows, whose cells take these bytes in all."""
        self.outbox = _at_least(self.outbox, HEAD_BYTES + NOTE_BYTES * n_rows + row_bytes)

    def exchange(self, n_new_rows: int = 0) -> tuple[int, int, int]:
        """Collective. Returns the notes of all ranks, their total effort, and the highest effort.

        A window's first round gives its rows. Asking for the letters' lengths would take a collective of its
        own, so they are guessed, and sent again if one was cut short.
        """
        self.offset, size = 0 if n_new_rows else self.end, self._ranks.size
        longest = int(1.1 * self._bytes_a_row * n_new_rows) + _LEAST_LETTER
        self.stride = 0
        while longest > self.stride:
            self.stride = longest + -longest % 8
            self.end = self.offset + size * self.stride
            if self.end > self.inbox.numbers.nbytes or self.stride > self.outbox.numbers.nbytes:
                self.inbox, self.outbox = _at_least(self.inbox, self.end), _at_least(self.outbox, self.stride)
            letters, outbox = self.inbox.numbers[self.offset // 4 : self.end // 4], self.outbox.numbers
            self._ranks.exchange(outbox[: self.stride // 4], letters)
            longest, n_notes, effort, highest = read_heads(letters, self.stride, outbox)
        if n_new_rows:
            self._bytes_a_row = longest / n_new_rows
        return n_notes, effort, highest


def _at_least(mail: Mail, n_bytes: int) -> Mail:
    if n_bytes <= mail.numbers.nbytes:
        return mail
    numbers = extended(mail.numbers, n_bytes // 4 * 2)
    return Mail(numbers, numbers.view(mail.cells.dtype))
