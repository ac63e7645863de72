"""Cuts a plain UTF-8 file into pieces of whole rows, without reading it through.

A piece runs between the last row ends before two offsets. Whoever reads a piece finds both by looking back,
and so finds what its neighbours do. A quoted field has a limited size, which bounds the look.
"""

import codecs
import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mpiclope.readers.limits import MAX_FIELD, MAX_ROW
from mpiclope.readers.opened import Piece, TextFormat
from mpiclope.readers.parallel.text_chunks import check_rows, content_end, last_row_end, rest_of_file
from mpiclope.readers.streams import HEAD_SIZE, LineError, TextChunk, bad_byte, counting_from, refuse_nul


class _Body(NamedTuple):
    """The bytes of a file's rows, below its header and above any empty rows at its end."""

    path: Path
    start: int
    end: int
    separator: str | None  # None if quotes mean nothing


def file_pieces(name: str, encoding: str, first_line: int, form: TextFormat, may_seek: bool) -> list[Piece]:
    """Ranges of bytes where the file allows them, and otherwise the whole as one piece."""
    path, how = Path(name), (first_line, form.separator, form.chunk_size)
    ranges = _byte_ranges(path, *how) if may_seek and codecs.lookup(encoding).name.startswith("utf-8") else []
    return ranges or [Piece(path.stat().st_size, partial(rest_of_file, name, encoding, *how))]


def _byte_ranges(path: Path, first_line: int, separator: str | None, size: int) -> list[Piece]:
    """Pieces of about `size` bytes. There are none if lines end in a lone carriage return."""
    with path.open(encoding="latin-1", newline="") as text:  # a character is then a byte
        start = sum(map(len, islice(text, first_line - 1)))
    with path.open("rb") as file:
        head = file.read(HEAD_SIZE)
        if head.count(b"\r") > 2 * head.count(b"\n"):
            return []
        start = start or 3 * head.startswith("\ufeff".encode())
        body = _Body(path, start, _filled_end(file, start, separator), separator)
    count = (body.end - start) // size + 1
    cuts = [start + (body.end - start) * number // count for number in range(count + 1)]
    return [Piece(high - low, partial(_read, body, low, high), True) for low, high in pairwise(cuts)]


def _filled_end(file: BinaryIO, start: int, separator: str | None) -> int:
    end = os.fstat(file.fileno()).st_size
    while end > start:
        low = max(end - HEAD_SIZE, start)
        if filled := content_end(_between(file, low, end), separator):
            return low + filled - 1 + len(_rest_of_line(file, low + filled - 1))
        end = low
    return start


def _rest_of_line(file: BinaryIO, offset: int) -> bytes:
    file.seek(offset)
    return file.readline(MAX_ROW)


def _read(body: _Body, low: int, high: int) -> Iterator[TextChunk]:
    with body.path.open("rb") as file:
        start, end = (_row_end_before(file, body, offset) for offset in (low, high))
        data = _with_newlines(_between(file, start, max(start, end)))
    data += b"" if not data or data.endswith(b"\n") else b"\n"
    chunk = TextChunk(data, partial(_line_at, body.path, start), high == body.end)
    with counting_from(chunk.first_line):
        check_rows(data, body.separator)
        try:
            data.isascii() or data.decode()
        except UnicodeDecodeError as error:
            raise LineError(data.count(b"\n", 0, error.start), bad_byte(data[error.start], "UTF-8")) from None
        refuse_nul(data)
    yield chunk


def _row_end_before(file: BinaryIO, body: _Body, offset: int) -> int:
    """Each piece checks that it ends outside quotes. So a wrong answer for a broken file is an error."""
    if offset in (body.start, body.end):
        return offset
    for reach in HEAD_SIZE, 2 * MAX_FIELD, MAX_ROW + 1:
        low = max(offset - reach, body.start)
        data, skipped = _between(file, low, offset), 0
        if low > body.start and body.separator:
            if opener := b'"' in data and _opening_quote(body.separator).search(data):
                skipped = opener.start()
            elif reach <= MAX_FIELD:
                continue  # all of it may be within one field
        if (end := last_row_end(data[skipped:], body.separator)) or (low == body.start and not skipped):
            return low + skipped + end
    return offset  # in a row that is too long, which the piece that has its start refuses


def _opening_quote(separator: str) -> re.Pattern[bytes]:
    """A quote that closed a field would have a separator after it."""
    breaks = re.escape(separator.encode()) + rb"\r\n"
    return re.compile(rb'"(?<=[%b]")[^"\s%b]' % (breaks, breaks))


def _line_at(path: Path, offset: int) -> int:
    lines = 1
    with path.open("rb") as file:
        while (left := offset - file.tell()) > 0 and (data := file.read(min(left, MAX_ROW))):
            lines += _with_newlines(data + file.readline(left - len(data))).count(b"\n")
    return lines


def _between(file: BinaryIO, low: int, high: int) -> bytes:
    file.seek(low)
    return file.read(high - low)


def _with_newlines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data
