"""Opens an input, and cuts its text into blocks of whole rows that threads can parse side by side."""

import bz2
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from mpiclope.core.errors import InputError

MAX_ROW = 64 << 20
MAX_FIELD = 1 << 20
BLOCK = 4 << 20  # characters

_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}


class Block(NamedTuple):
    data: bytes  # UTF-8, with \n after every line
    line: int  # the number of its first line
    lines: int


@contextmanager
def opened(name: str) -> Iterator[io.BufferedReader]:
    """The bytes of a file or of standard input, unpacked. Errors inside the block get the input's name."""
    label = "standard input" if name == "-" else name
    try:
        with ExitStack() as stack:
            stream: Any = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))
            for magic, unpack in _UNPACKERS.items():
                if stream.peek(8).startswith(magic):
                    stream = stack.enter_context(unpack(stream))
            yield stream
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {label}: {getattr(error, 'strerror', None) or error}") from error


class Text:
    """Decoded text with any kind of line end, whose start can be looked at before it is cut into blocks."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._line = 1
        self._pending = b""
        self._ended = False
        self._read(BLOCK)
        self._pending = self._pending.removeprefix("\ufeff".encode())

    @classmethod
    @contextmanager
    def of(cls, stream: io.BufferedReader, encoding: str | None) -> Iterator["Text"]:
        file = io.TextIOWrapper(stream, encoding or "utf-8", "surrogateescape")
        try:
            yield cls(file)
        finally:
            file.detach()

    def head(self, size: int = 1 << 16, lines: int = 50) -> list[str]:
        """The whole lines in the first `size` bytes, or more, to make up `lines`."""
        while self._pending.count(b"\n", 0, size) < lines and size < MAX_ROW // 8:
            size *= 2
            if len(self._pending) < size:
                self._read(size)
        while b"\n" not in self._pending and not self._ended:
            self._read_on()
        end = max(self._pending.rfind(b"\n", 0, size), self._pending.find(b"\n")) + 1
        return [line.decode() for line in io.BytesIO(self._pending[:end]).readlines()]

    def skip(self, lines: int) -> None:
        self._pending = self._pending.split(b"\n", lines)[lines]
        self._line += lines

    def blocks(self, separator: str | None, size: int = BLOCK) -> Iterator[Block]:
        """The rest of the text. Given a `separator`, a line end between quotes is no place to cut."""
        separators = (" \t" if separator == " " else separator or "").encode()
        while self._pending or not self._ended:
            if len(self._pending) < size:
                self._read(size)
            end = self._pending.rfind(b"\n") + 1
            while separators and (quote := _open_quote(self._pending, end, separators)) is not None:
                end = self._pending.rfind(b"\n", 0, quote) + 1
            if end:
                data, self._pending = self._pending[:end], self._pending[end:]
                block = Block(data, self._line, int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10)))
                self._line += block.lines
                yield block
            elif self._pending and self._ended:
                raise InputError(f"line {self._line:,} opens a quote that is never closed")
            else:
                self._read_on()

    def _read_on(self) -> None:
        if len(self._pending) > MAX_ROW:
            raise InputError(
                f"line {self._line:,} is over the limit of {MAX_ROW >> 20} MB, or leaves a quote open"
            )
        self._read(BLOCK)

    def _read(self, size: int) -> None:
        if self._ended:
            return
        advice = "if the file is text, name its encoding, as in --encoding cp1252 or --encoding utf-16"
        try:
            text = self._file.read(size)
            data = text.encode()
        except UnicodeEncodeError as error:  # `surrogateescape` kept the bad byte in its place
            line = self._line + self._pending.count(b"\n") + text.count("\n", 0, error.start)
            byte, encoding = ord(text[error.start]) & 0xFF, self._file.encoding
            raise InputError(
                f"line {line:,} has a byte ({byte:#x}) that is not {encoding.upper()}: {advice}"
            ) from None
        except UnicodeError as error:
            raise InputError(f"the text is not {self._file.encoding} ({error}): check --encoding") from None
        self._pending += data
        if b"\0" in data:
            line = self._line + self._pending.count(b"\n", 0, self._pending.index(b"\0"))
            raise InputError(f"line {line:,} has a NUL byte: {advice}")
        self._ended = len(text) < size
        if self._ended and self._pending and not self._pending.endswith(b"\n"):
            self._pending += b"\n"


def _open_quote(data: bytes, end: int, separators: bytes) -> int | None:
    """Where the quote is that is still open at `end`, if one is.

    An odd run of quotes at the start of a field opens or closes one. Anywhere else it closes one or
    is a plain character (12" pizza), so none is open after it and the search can stop there.
    """
    toggles = []
    while (last := data.rfind(b'"', 0, end)) >= 0:
        end = last
        while end and data[end - 1] == ord('"'):
            end -= 1
        if (last - end) % 2 == 0:
            before = end
            while before and data[before - 1] == ord(" ") and b" " not in separators:
                before -= 1
            if before and data[before - 1] not in separators + b"\n":
                break
            toggles.append(end)
    return toggles[0] if len(toggles) % 2 else None
