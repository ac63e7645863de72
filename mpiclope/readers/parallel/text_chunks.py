"""Cuts a stream of text into chunks of whole rows, which can be parsed side by side in bounded memory."""

import io
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from mpiclope.readers.limits import LONG_ROW, MAX_ROW
from mpiclope.readers.streams import (
    LineError,
    TextChunk,
    TextReader,
    count_lines,
    counting_from,
    decoded,
    open_bytes,
)


class ChunkedText(TextReader):
    def sample(self, separator: str | None, size: int = 0) -> TextChunk:
        """The whole rows of `head`, as a chunk."""
        data = "".join(self.head(size)).encode()
        if self._ended and len(data) == len(self._pending):
            data = data[: content_end(data, separator)]
            with counting_from(lambda: self.line):
                check_rows(data, separator)
            return TextChunk(data, partial(int, self.line), True)
        return TextChunk(data[: last_row_end(data, separator)], partial(int, self.line), False)

    def chunks(self, separator: str | None, size: int) -> Iterator[TextChunk]:
        """The rest, without empty rows at its end. Given a `separator`, no chunk ends inside quotes."""
        while True:
            self._read(size - len(self._pending))
            filled = content_end(self._pending, separator)
            # The last row with content waits, in case it is the last of all.
            end = filled if self._ended else last_row_end(self._pending, separator, max(filled - 1, 0))
            if not end and not self._ended:
                self._read_on(max(filled, len(self._pending) // 8))
                continue
            data, self._pending = self._pending[:end], self._pending[end:]
            with counting_from(lambda: self.line):
                check_rows(data, separator)
            yield TextChunk(data, partial(int, self.line), self._ended)
            if self._ended:
                return
            self.line += count_lines(data)


def rest_of_pipe(
    stack: ExitStack, text: ChunkedText, separator: str | None, size: int
) -> Iterator[TextChunk]:
    """The chunks, after which `stack` closes the pipe."""
    with stack:
        yield from text.chunks(separator, size)


def rest_of_file(
    name: str, encoding: str, line: int, separator: str | None, size: int
) -> Iterator[TextChunk]:
    """The chunks from a line on. It opens the file anew, so any rank can call it."""
    with ExitStack() as stack:
        text = ChunkedText(decoded(open_bytes(name, stack), encoding))
        text.skip(line - 1)
        yield from text.chunks(separator, size)


def content_end(data: bytes, separator: str | None) -> int:
    """The end of the last line that has more than separators and spaces."""
    filled = len(data.rstrip(b" \t\r\n" + (separator or "").encode()))
    return filled and (data.find(b"\n", filled) + 1 or len(data))


def last_row_end(data: bytes, separator: str | None, end: int | None = None) -> int:
    """The end of the last whole row before `end`, or 0."""
    end = data.rfind(b"\n", 0, end) + 1
    while separator and (quote := _open_quote(data, end, separator)) is not None:
        end = data.rfind(b"\n", 0, quote) + 1
    return end


def check_rows(data: bytes, separator: str | None) -> None:
    """Refuses a chunk that has too long a line, or that ends inside quotes."""
    for line, text in enumerate(io.BytesIO(data) if len(data) > MAX_ROW else ()):
        if len(text) > MAX_ROW:
            raise LineError(line, LONG_ROW)
    if separator and (quote := _open_quote(data, len(data), separator)) is not None:
        raise LineError(data.count(b"\n", 0, quote), "opens a quote that is never closed")


def _open_quote(data: bytes, end: int, separator: str) -> int | None:
    """Where the quote is that is still open at `end`, if one is.

    An odd run of quotes at the start of a field opens or closes one. Anywhere else it closes one or
    is a plain character (12" pizza), so none is open after it and the search can stop there.
    """
    toggles, breaks = [], (" \t\r\n" if separator == " " else f"{separator}\r\n").encode()
    while (last := data.rfind(b'"', 0, end)) >= 0:
        end = last
        while end and data[end - 1] == ord('"'):
            end -= 1
        if (last - end) % 2 == 0:
            before = end
            while before and data[before - 1] == ord(" ") and separator != " ":
                before -= 1
            if before and data[before - 1] not in breaks:
                break
            toggles.append(end)
    return toggles[0] if len(toggles) % 2 else None
