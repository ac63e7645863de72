"""Opens an input, and cuts its text into chunks of whole rows that can be parsed side by side."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from xopen import xopen

from mpiclope.core.errors import InputError, refusing
from mpiclope.readers.limits import LONG_ROW, MAX_ROW

CHUNK_SIZE = 2 << 20  # characters
HEAD_SIZE, HEAD_LINES = 1 << 16, 50
_ADVICE = "if the file is text, name its encoding, as in --encoding cp1252 or --encoding utf-16"


class TextChunk(NamedTuple):
    data: bytes  # UTF-8, with \n after every line
    first_line: Callable[[], int]  # in the middle of a file it must be counted, so only an error asks for it
    is_last: bool


class LineError(InputError):
    """Its arguments are a line of a chunk, counted from 0, and what is wrong with that line."""


@contextmanager
def counting_from(first_line: Callable[[], int]) -> Iterator[None]:
    try:
        yield
    except LineError as error:
        raise InputError(f"line {first_line() + error.args[0]:,} {error.args[1]}") from None


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Errors in the `with` get the input's name."""
    label = "standard input" if name == "-" else name
    with refusing(f"cannot read {label}"):
        try:
            yield
        except InputError as error:
            raise InputError(f"{label}: {error}") from None


def open_bytes(name: str, stack: ExitStack) -> Any:
    """The decompressed bytes of a file or of standard input, which `stack` closes."""
    source = sys.stdin if name == "-" else stack.enter_context(Path(name).open("rb"))  # noqa: SIM115
    # xopen trusts a suffix over the content, so it gets a file without a name. With threads it
    # may start another process, which is unsafe under MPI.
    nameless = stack.enter_context(open(source.fileno(), "rb", closefd=False))  # noqa: SIM115
    return stack.enter_context(xopen(nameless, "rb", threads=0))


@contextmanager
def decompressing() -> Iterator[None]:
    """Goes round each read of `open_bytes`, because the decompressors' errors have no common class."""
    try:
        yield
    except (OSError, UnicodeError, MemoryError):
        raise
    except Exception as error:
        raise OSError(str(error)) from error


def is_plain_file(stream: Any) -> bool:
    """Whether a stream from `open_bytes` is neither compressed nor a pipe."""
    return isinstance(getattr(stream, "raw", None), io.FileIO) and stream.seekable()


class TextReader:
    """Decoded text whose first lines can be looked at, and skipped, before the rest is cut into chunks."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.line = 1
        self._pending = b""
        self._ended = False
        self._read(HEAD_SIZE)
        # An encoding that the user names, such as utf-8 or utf-16-le, keeps the byte-order mark.
        self._pending = self._pending.removeprefix("\ufeff".encode())

    def head(self, size: int = 0) -> list[str]:
        """The whole lines in the first `size` bytes. The size is doubled until it holds enough lines."""
        size = size or HEAD_SIZE
        self._read(size - len(self._pending))
        while self._pending.count(b"\n", 0, size) < HEAD_LINES and size < MAX_ROW // 4:
            size *= 2
            self._read(size - len(self._pending))
        while b"\n" not in self._pending and not self._ended:
            self._read_on(len(self._pending))
        end = max(self._pending.rfind(b"\n", 0, size), self._pending.find(b"\n")) + 1
        return [line.decode() for line in io.BytesIO(self._pending[:end]).readlines()]

    def sample(self, separator: str | None, size: int = 0) -> TextChunk:
        """The whole rows of `head`, as a chunk."""
        data = "".join(self.head(size)).encode()
        if self._ended and len(data) == len(self._pending):
            data = data[: content_end(data, separator)]
            with counting_from(lambda: self.line):
                check_rows(data, separator)
            return TextChunk(data, partial(int, self.line), True)
        return TextChunk(data[: last_row_end(data, separator)], partial(int, self.line), False)

    def skip(self, lines: int) -> None:
        while lines and (step := min(lines, len(self.head()))):
            self._pending = self._pending.split(b"\n", step)[step]
            self.line, lines = self.line + step, lines - step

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

    def _read_on(self, row_size: int) -> None:
        if row_size > MAX_ROW:
            raise InputError(f"line {self.line:,} {LONG_ROW}")
        self._read(CHUNK_SIZE)

    def _read(self, size: int) -> None:
        if self._ended or size <= 0:
            return
        try:
            with decompressing():
                text = self._file.read(size)
            self._pending += (data := text.encode())
        except UnicodeDecodeError as error:
            encoding = self._file.encoding.upper().removesuffix("-SIG")
            raise InputError(f"{_place_of_bad_byte(self._file)} {bad_byte(error, encoding)}") from None
        except UnicodeError as error:
            raise InputError(f"the text is not {self._file.encoding} ({error}): check --encoding") from None
        if b"\0" in data:
            with counting_from(lambda: self.line):
                refuse_nul(self._pending)
        self._ended = len(text) < size
        if self._ended and self._pending and not self._pending.endswith(b"\n"):
            self._pending += b"\n"


def count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def bad_byte(error: UnicodeDecodeError, encoding: str) -> str:
    return f"has a byte ({error.object[error.start]:#x}) that is not {encoding}: {_ADVICE}"


def refuse_nul(data: bytes) -> None:
    """UTF-16 without a byte-order mark is often valid UTF-8, and would be misread."""
    if (at := data.find(b"\0")) >= 0:
        raise LineError(data.count(b"\n", 0, at), f"has a NUL byte: {_ADVICE}")


def _place_of_bad_byte(file: TextIO) -> str:
    """A failed read does not say how far it got, so the file is read again by lines. A pipe cannot be."""
    line = 0
    with suppress(OSError):
        try:
            with decompressing():
                file.seek(0)
                for _ in file:
                    line += 1
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "ignore")
            return f"line {line + len(f'{before}.'.encode().splitlines()):,}"
    return "it"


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
